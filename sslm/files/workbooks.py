"""Workbooks, which calamine parses, and columns of Python values as Arrow's."""

import contextlib
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sslm.errors import InputError
from sslm.files.cells import fold
from sslm.files.source import HEAD_ROWS, Options, Rows, Source, Wanted, find_header, listing

CELLS_A_BATCH = 1 << 20


def open_workbook(path: Path, wanted: Wanted, options: Options) -> Source:
    """Open the sheet that was named, or else the one whose header holds the wanted columns."""
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            names = [name for name in workbook.sheet_names if fold(name) == fold(options.sheet or name)]
            if not names:
                known = listing(workbook.sheet_names)
                raise InputError(f"{path} has no sheet {options.sheet!r}, only {known}.", "sheet")
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of merged cells
                sheets = [workbook.get_sheet_by_name(name) for name in names]
    except calamine.CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error
    candidates = []
    for sheet in sheets:
        rows = itertools.islice(sheet.iter_rows(), HEAD_ROWS) if sheet.height else ()
        head = [[_cell_text(cell) or "" for cell in row] for row in rows]
        if any(cell.strip() for row in head for cell in row):
            candidates.append((sheet, *find_header(path, head, wanted, options)))
    if not candidates:
        raise InputError(f"{path} is empty.")
    sheet, header, header_row, matches = max(candidates, key=lambda candidate: candidate[-1])
    if matches and len(rivals := [rival.name for rival, *_, count in candidates if count == matches]) > 1:
        message = f"{path} has such a table on the sheets {listing(rivals)}. Choose one with --sheet."
        raise InputError(message, "sheet")
    table = arrow_table(header, itertools.islice(sheet.iter_rows(), header_row, None))
    read = in_batches(table, np.arange(len(table)) + header_row + 1)
    description, first_column = f"workbook, sheet {sheet.name!r}", (sheet.start or (0, 0))[1] + 1
    return Source(
        path, header, read, description, header_row=header_row, sheet=sheet.name, first_column=first_column
    )


def in_batches(table: pa.Table, numbers: Any) -> Callable[[], Iterator[Rows]]:
    """`Source.read` for a table that is in memory."""
    size = max(CELLS_A_BATCH // max(table.num_columns, 1), 1)
    parts = [slice(start, start + size) for start in range(0, len(table), size)]
    return lambda: (Rows(table[part], np.asarray(numbers[part])) for part in parts)


def arrow_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> pa.Table:
    """Rows of Python values, converted a batch at a time to save memory."""
    rows, parts = iter(rows), []
    while batch := list(itertools.islice(rows, max(CELLS_A_BATCH // len(header), 1))):
        parts.append([_column(cells) for cells in zip(*batch, strict=True)])
    return pa.table([_joined(column) for column in zip(*parts, strict=True)], names=header if parts else [])


def _joined(parts: Sequence[pa.Array]) -> pa.ChunkedArray:
    """Give a column's parts one type: text if they differ, and integers if they are all whole."""
    kinds = {part.type for part in parts if part.null_count < len(part)}
    kind = kinds.pop() if len(kinds) == 1 else pa.string()
    if kind == pa.string():
        parts = [part if part.type == kind else _texts(part.to_pylist()) for part in parts]
    column = pa.chunked_array([part if part.type == kind else pa.nulls(len(part), kind) for part in parts])
    with contextlib.suppress(pa.ArrowInvalid):
        return column.cast(pa.int64()) if kind == pa.float64() else column
    return column


def _texts(cells: Sequence[Any]) -> pa.Array:
    return pa.array([_cell_text(cell) for cell in cells], pa.string())


def _column(cells: Sequence[Any]) -> pa.Array:
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    # Whole numbers too long for a float, and lists of anything but numbers, stay text.
    with contextlib.suppress(pa.ArrowException, OverflowError):
        if kinds <= {int, float}:
            return pa.array(values, pa.float64())
        if kinds == {list}:
            return pa.array(values, pa.list_(pa.float64()))
        if len(kinds) == 1 and issubclass(kinds.pop(), (bool, date)):
            return pa.array(values)
    return _texts(values)


def _cell_text(cell: Any) -> str | None:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A true number among text must not read as 1.234 does in German, as 1234.
        return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    return None if cell is None else str(cell)
