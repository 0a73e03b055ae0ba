"""Writes a training file back with its missing labels filled in."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.training import TrainingData
from sslm.files import cells
from sslm.files.editing import Edit, edit_workbook
from sslm.files.formats import PARQUET, is_svmlight, suffix
from sslm.files.source import Source
from sslm.files.writing import Columns, check_table_name, write_table
from sslm.pipeline.predicting import SCORE_DECIMALS
from sslm.solvers.interface import Floats, Integers

GIVEN, PREDICTED = "given", "predicted"
_ADDED = ("prediction", "score", "label_source", "doubtful")
_PREFIX = "sslm_"
"""Goes before the name of an added column if the table has such a column of its own."""


@dataclass(frozen=True)
class Filling:
    """What is written in each row."""

    classes: Integers
    scores: Floats
    doubtful: NDArray[np.bool_]
    kept: NDArray[np.bool_]
    """Whether the file's own label stays as it was spelt."""


def check_filled_name(output: Path, path: Path) -> None:
    if not is_svmlight(path):
        check_table_name(output)
    elif suffix(output) in (".csv", ".tsv", ".xlsx", *PARQUET):
        raise InputError(f"{output} would hold SVMlight lines, like {path}. Give it another extension.")


def added_positions(source: Source) -> dict[str, int]:
    """Where the columns are that an earlier `--predictions` added; nothing for any other file."""
    plain, prefixed = (source.positions([prefix + name for name in _ADDED]) for prefix in ("", _PREFIX))
    places = (at if other is None else other for at, other in zip(plain, prefixed, strict=True))
    found = {name: at for name, at in zip(_ADDED, places, strict=True) if at is not None}
    return found if {"prediction", "label_source"} <= set(found) else {}


def write_filled(
    file: IO[bytes], output: Path, path: Path, source: Source | None, data: TrainingData, filling: Filling
) -> None:
    """Copy the file at `path`, with a label in every row and the columns that say how far to rely on it."""
    if source is None:
        _write_svmlight(file, path, data, filling)
        return
    header = list(source.names if suffix(output) in PARQUET else source.header)
    (target_at,) = source.positions([data.layout.target])
    if target_at is None:
        target_at, header = len(header), [*header, data.layout.target]
    places = added_positions(source)
    for name in (name for name in _ADDED if name not in places):
        places[name] = len(header)
        header.append(_PREFIX + name if name in map(cells.fold, header) else name)
    added = {places[name]: column for name, column in _added_columns(data, filling).items()}
    labels = pa.array(data.class_names).take(filling.classes)
    if suffix(output) == ".xlsx" and suffix(path) in (".xlsx", ".xlsm") and source.header_row:
        edits: list[Edit] = [(at, data.row_numbers, column) for at, column in added.items()]
        edits += [
            (at, [source.header_row], pa.array([header[at]])) for at in range(len(source.header), len(header))
        ]
        labels = _like(labels, next(source.batches()).cells, target_at)
        edit_workbook(
            file, source, [*edits, (target_at, data.row_numbers[~filling.kept], labels.filter(~filling.kept))]
        )
        return
    separator = source.separator if source.separator and source.separator != "\t" else ","
    batches = _batches(source, data.row_numbers, added, target_at, labels, filling.kept)
    write_table(
        file, output, header, batches, separator, _encoding(source, data.class_names), source.separator
    )


def _added_columns(data: TrainingData, filling: Filling) -> dict[str, pa.Array]:
    given = data.classes >= 0
    return {
        "prediction": pa.array(data.class_names).take(pa.array(filling.classes, mask=given)),
        "score": pa.array(filling.scores.round(SCORE_DECIMALS)),
        "label_source": pc.if_else(given, GIVEN, PREDICTED),
        "doubtful": pc.if_else(filling.doubtful, "yes", None),
    }


def _batches(
    source: Source,
    numbers: Integers,
    added: dict[int, pa.Array],
    target_at: int,
    labels: pa.Array,
    kept: NDArray[np.bool_],
) -> Iterator[Columns]:
    for rows in source.batches():
        # Totals and notes below the table have no position.
        positions = pa.array(numbers.searchsorted(rows.numbers), mask=rows.numbers > numbers[-1])
        columns = {at: column.combine_chunks() for at, column in enumerate(rows.cells.columns)}
        filled = _like(labels, rows.cells, target_at).take(positions)
        if target_at in columns:
            own = columns[target_at]
            own = own if own.type == filled.type else cells.as_text(own).cast(pa.string())
            filled = pc.if_else(pa.array(kept).take(positions).fill_null(True), own, filled)
        columns |= {target_at: filled} | {at: column.take(positions) for at, column in added.items()}
        yield [columns[at] for at in range(len(columns))]


def _like(labels: pa.Array, table: pa.Table, at: int) -> pa.Array:
    """The labels in the type of the table's own column, if it has one that can hold them."""
    with contextlib.suppress(IndexError, pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return labels.cast(table.schema.field(at).type)
    return labels


def _encoding(source: Source, class_names: tuple[str, ...]) -> str:
    """The file's own, unless a labels file has brought letters that it lacks."""
    try:
        "".join(class_names).encode(source.encoding or "utf-8")
    except UnicodeEncodeError:
        return "utf-8-sig"
    return source.encoding or "utf-8"


def _write_svmlight(file: IO[bytes], path: Path, data: TrainingData, filling: Filling) -> None:
    from sslm.files.svmlight import line_blocks

    filled = np.full(data.row_numbers[-1] + 2, -1)
    filled[data.row_numbers] = np.where(filling.kept, -1, filling.classes)
    names, label = [name.encode() for name in data.class_names], re.compile(rb"\s*[^\s#]+")
    lines = (line for block in line_blocks(path) for line in block.splitlines(keepends=True))
    for line, code in zip(lines, filled[1:].tolist(), strict=False):
        file.write(line if code < 0 else label.sub(names[code], line, count=1))
