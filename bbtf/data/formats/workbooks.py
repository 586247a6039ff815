"""Spreadsheets. A sheet is written out as CSV in memory, so that it is read by the same rules."""

import csv
import io
import logging
import zipfile
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from bbtf.data import limits
from bbtf.data.formats.delimited import open_delimited
from bbtf.data.formats.files import reading, unpacked_size
from bbtf.data.table import Table
from bbtf.errors import InputError

log = logging.getLogger(__name__)


def open_workbook(path: Path, known: Collection[str]) -> Table:
    """The first visible sheet that is more than a note."""
    merges = path.suffix.lower() != ".ods"  # Calamine can't tell which cells of an .ods are merged.
    with reading(path, CalamineError), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            limits.check(str(path), "bytes when unpacked", unpacked_size(path), limits.UNPACKED_WORKBOOK_BYTES)
        book = CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheet = None
        for name in names:
            candidate = book.get_sheet_by_name(name, load_merged_cells=merges)
            if candidate.width > (sheet.width if sheet else 0):
                sheet = candidate
            if candidate.width > 1:
                break
    if sheet is None or sheet.start is None:
        raise InputError(f"{path} is empty.")
    if len(names) > 1:
        log.info("%s: reading the sheet %r.", path, sheet.name)
    text = io.StringIO()
    text.write("\n" * sheet.start[0])  # Messages then count rows as the sheet does.
    writer = csv.writer(text)
    for row in _rows(sheet) if merges else sheet.to_python():
        writer.writerow(map(_spell, row))
        limits.check(str(path), "bytes or more as text", text.tell(), limits.UNPACKED_WORKBOOK_BYTES)
    content = text.getvalue().encode()
    return open_delimited(str(path), lambda: nullcontext((io.BytesIO(content),) * 2), len(content), known, ",")


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged with those below it gives its value to each of their rows."""
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _spell(cell: object) -> object:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return cell
