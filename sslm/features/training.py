"""Reads a file to learn from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.columns import Layout
from sslm.features.origin import Origin, Problems
from sslm.features.reader import ColumnReader
from sslm.features.targets import read_classes, svmlight_marker
from sslm.features.understanding import ROLES, understand
from sslm.files import cells
from sslm.files.formats import is_svmlight, reading
from sslm.files.source import Options, Progress, Source
from sslm.files.tables import Table, read_table


@dataclass(frozen=True)
class TrainingData:
    features: Any
    """As `Understood.features`, or a CSR matrix from SVMlight."""
    classes: NDArray[np.int64]
    """From 0; -1 for an unlabelled row."""
    class_names: tuple[str, ...]
    row_numbers: NDArray[np.int64]
    """Each row's number as a spreadsheet or an editor shows it."""
    layout: Layout
    description: str
    treatments: dict[str, str]
    """What became of each column, in words."""
    source: Source | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    """As `Understood.left_out`."""


def read_training(
    path: str | os.PathLike[str],
    target: str | None = None,
    unlabeled: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    progress: Progress | None = None,
    **options: Any,
) -> TrainingData:
    """Read features and labels, or raise an InputError that names the place and the fix.

    `unlabeled` is one more label that means none. The columns in `ignore` are left out, those in
    `categorical` and `text` are read as such, and those in `keep` are used even if they look like
    identifiers. `options` are the fields of `Options`.
    """
    path = Path(path)
    roles = dict(zip(ROLES, (ignore, categorical, text, keep), strict=True))
    with reading(path):
        if is_svmlight(path):
            if named := [role for role, names in roles.items() if names]:
                message = f"{path} is an SVMlight file, which has no column names for --{named[0]}."
                raise InputError(message, option=named[0])
            return _read_svmlight(path, unlabeled, progress)
        if target is None:
            raise InputError(
                f"Name the column of {path} that holds the labels with --target.", option="target"
            )
        table = read_table(path, target, Options(**options), progress)
    data = training_data(table, target, unlabeled, ignore, categorical, text, keep, progress, **options)
    del table
    pa.default_memory_pool().release_unused()  # Arrow would keep the file's cells' memory through the fit
    return data


def _read_svmlight(path: Path, unlabeled: str | None, progress: Progress | None) -> TrainingData:
    from sslm.files import svmlight

    rows = svmlight.read_sparse(path, progress)
    marker = svmlight_marker(rows.labels, str(path)) if unlabeled is None else unlabeled
    advice = " In SVMlight files 0 marks an unlabelled row; if it is a class, pass --unlabeled=NA."
    classes, names = read_classes(rows.labels, str(path), marker, "" if marker == unlabeled else advice)
    indices = svmlight.used_indices(rows.features)
    features = svmlight.Renumbering(indices).apply(rows.features)
    description = f"SVMlight, {len(indices):,} features, {features.nnz:,} values"
    return TrainingData(features, classes, names, rows.numbers, Layout(indices=indices), description, {})


def training_data(
    table: Table,
    target: str,
    unlabeled: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    progress: Progress | None = None,
    least_classes: int = 2,
    **file_options: Any,
) -> TrainingData:
    """`read_training` for a table that is read already."""
    source, rows, options = table.source, table.rows, Options(**file_options)
    problems = Problems()
    roles: dict[str, str] = {}
    for role, given in zip(ROLES, (ignore, categorical, text, keep), strict=True):
        with problems.noting():
            roles |= {source.names[at]: role for at in _positions(source, given)}
    target = source.names[source.position(target)]
    columns = dict(zip(source.names, rows.cells.columns, strict=True))
    labels = cells.plain(columns.pop(target).combine_chunks())
    # Should the labels be refused, the columns are still read for their own problems.
    classes = np.zeros(len(rows), np.int64)
    class_names: tuple[str, ...] = ()
    with problems.noting():
        place = f"{source.path}, column {target!r}"
        classes, class_names = read_classes(labels, place, unlabeled, least_classes=least_classes)
    reader = ColumnReader(Origin(str(source.path), source.separator), options, training=True)
    understood = understand(reader, columns, rows.numbers, classes >= 0, roles, problems, progress)
    return TrainingData(
        understood.features,
        classes,
        class_names,
        rows.numbers,
        Layout(target, understood.columns, tuple(options.missing), header=options.header),
        table.description,
        {name: understood.summaries.get(name, "labels") for name in source.names},
        source,
        understood.left_out,
    )


def _positions(source: Source, given: Sequence[str]) -> list[int]:
    """Find columns that are named one by one, or several at once with commas between them."""
    parts = ([name] if source.positions([name])[0] is not None else name.split(",") for name in given)
    return [source.position(name) for names in parts for name in names]
