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
from bbtf.data.formats.files import File, reading, unpacked_size
from bbtf.data.formats.frames import open_frame
from bbtf.data.formats.layout import SAMPLE_ROWS, find_layout, refuse_totals
from bbtf.data.names import LABEL_NAMES, listed, name_key
from bbtf.data.table import Table
from bbtf.errors import InputError

log = logging.getLogger(__name__)


def open_workbook(file: File, known: Collection[str]) -> Table:
    """The sheet that is asked for, or else the first visible one whose header has the most `known` or label names."""
    path, wanted = Path(file), {*map(name_key, known), *LABEL_NAMES}
    merges = path.suffix.lower() != ".ods"  # Calamine can't tell which cells of an .ods are merged.
    with reading(path, CalamineError), path.open("rb") as stream:
        if zipfile.is_zipfile(path):
            limits.check(str(path), "bytes when unpacked", unpacked_size(path), limits.UNPACKED_WORKBOOK_BYTES)
        book = CalamineWorkbook.from_filelike(stream)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if file.sheet is not None:
            names = [name for name in book.sheet_names if name_key(name) == name_key(file.sheet)]
            if not names:
                raise InputError(f"{path} has no sheet {file.sheet!r} (--sheet), only {listed(book.sheet_names, 20)}.")

        def fitness(sheet: CalamineSheet) -> tuple[int, bool]:
            limits.check(str(path), "cells", sheet.width * sheet.height, limits.WORKBOOK_CELLS)
            rows = [[str(cell).strip() for cell in row] for row in sheet.to_python(nrows=SAMPLE_ROWS)]
            header = find_layout(str(path), rows, known).header if any(map(any, rows)) else None
            return len(wanted.intersection(map(name_key, header or ()))) * (sheet.height > 1), sheet.width > 1

        sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
        sheet = max((sheet for sheet in sheets if sheet.width), key=fitness, default=None)
    if sheet is None or sheet.start is None:
        raise InputError(f"{path} is empty.")
    if len(names) > 1:
        log.info("%s: reading the sheet %r. To choose another, pass --sheet.", path, sheet.name)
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
