"""Reads a whole table to learn from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from sslm.errors import InputError
from sslm.files.footers import footer_rows
from sslm.files.formats import open_table, reading
from sslm.files.source import Options, Progress, Rows, Source, Wanted


@dataclass(frozen=True)
class Table:
    """All the rows of a file, under the source's column names, without the totals and notes below them."""

    source: Source
    rows: Rows
    description: str


def read_table(path: Path, target: str, options: Options, progress: Progress | None = None) -> Table:
    """`target` helps to find the header. The table need not have that column."""
    source = open_table(path, Wanted([target], target), options)
    (target_at,) = source.positions([target])
    headings = [cell.strip() for cell in source.header]
    if target_at is not None and headings.count(headings[target_at]) > 1:
        raise InputError(f"{path} has two columns named {target!r}. Rename one of them.")
    with reading(path):
        rows = all_rows(source, progress)
    if not len(rows):
        raise InputError(f"{path} has a header but no rows.")
    if footer := footer_rows(rows, target_at):
        note = f"the totals or notes from row {rows.numbers[-footer]} on are left out"
        return Table(
            source, Rows(rows.cells[:-footer], rows.numbers[:-footer]), f"{source.description}; {note}"
        )
    return Table(source, rows, source.description)


def all_rows(source: Source, progress: Progress | None = None) -> Rows:
    parts = []
    for rows in source.batches():
        parts.append(rows)
        if progress:
            progress(f"Reading row {rows.numbers[-1]:,}")
    if not parts:
        return Rows(pa.table(dict.fromkeys(source.names, pa.array([], pa.string()))), np.empty(0, np.int64))
    cells = pa.concat_tables(part.cells.rename_columns(source.names) for part in parts)
    return Rows(cells, np.concatenate([part.numbers for part in parts]))
