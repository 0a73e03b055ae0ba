"""Finds the totals and notes below a table, which would pass for unlabelled rows."""

import itertools

import numpy as np
import pyarrow as pa

from sslm.files import cells
from sslm.files.source import Rows

_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "average", "mean", "count")
_MOST_ROWS = 5
_MOST_COLUMNS = 20
_LEAST_TERMS = 10


def footer_rows(rows: Rows, target_at: int | None) -> int:
    """How many of the last rows are not data."""
    count = 0
    while count < min(_MOST_ROWS, len(rows) - 2) and _is_footer(rows.cells[: len(rows) - count], target_at):
        count += 1
    return count


def _is_footer(table: pa.Table, target_at: int | None) -> bool:
    """Whether the last row is a word such as `Total` before numbers, a note by itself, or a row of sums."""
    last = ["" if (cell := column[-1].as_py()) is None else cells.fold(str(cell)) for column in table.columns]
    at = next((at for at, text in enumerate(last) if text), 0)
    if any(map(str.isalpha, "".join(last[at + 1 :]))):
        return False
    is_note = at == 0 != target_at and len(last) > 3 and " " in last[0] and not any(last[1:])
    if is_note or last[at].rstrip(":") in _TOTALS:
        return not cells.among(_texts(table.column(at)[:-1]), [last[at]]).any()
    filled = (column for column, text in zip(table.columns, last, strict=True) if text)
    unlabeled = target_at is None or not last[target_at]
    return unlabeled and any(map(_ends_with_sum, itertools.islice(filled, _MOST_COLUMNS)))


def _ends_with_sum(column: pa.ChunkedArray) -> bool:
    # The last few cells rule out nearly every column, which saves reading all of it.
    recent = cells.numbers(_texts(column[-_LEAST_TERMS - 1 :]))
    return any(values[-1] >= 0.999 * np.nansum(np.abs(values[:-1])) for values in recent) and any(
        (values > 0).sum() > _LEAST_TERMS
        and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-6, atol=0)
        for values in cells.numbers(_texts(column))
    )


def _texts(column: pa.ChunkedArray) -> pa.Array:
    return cells.tidy(cells.as_text(column.combine_chunks()).fill_null(""))
