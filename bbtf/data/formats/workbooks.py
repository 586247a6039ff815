"""Spreadsheets."""

import logging
import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from bbtf.data import limits
from bbtf.data.formats.files import reading, unpacked_size
from bbtf.data.formats.frames import open_frame
from bbtf.data.formats.layout import SAMPLE_ROWS, find_layout, refuse_totals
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
    limits.check(str(path), "cells", sheet.width * sheet.height, limits.WORKBOOK_CELLS)
    if len(names) > 1:
        log.info("%s: reading the sheet %r.", path, sheet.name)
    cells = ([_value(cell) for cell in row] for row in (_unmerged(sheet) if merges else sheet.to_python()))
    rows = {number: row for number, row in enumerate(cells, sheet.start[0] + 1) if row.count(None) < len(row)}
    first = [["" if cell is None else str(cell) for cell in row] for row in list(rows.values())[:SAMPLE_ROWS]]
    layout = find_layout(str(path), first, known)
    numbers = list(rows)[layout.skipped_rows :]
    frame = pd.DataFrame([rows[number] for number in numbers], columns=range(sheet.width), dtype=object)
    table = open_frame(str(path), frame, rows=np.array(numbers))
    for last in list(table.read((), "."))[-1:]:
        refuse_totals(str(path), last)
    return replace(table, header=layout.header, is_array=False)


def _unmerged(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged with those below it gives its value to each of their rows."""
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _value(cell: object) -> float | str | None:
    """A number, or else the text that a CSV would hold."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return str(cell).upper() if isinstance(cell, bool) else str(cell).strip() or None
