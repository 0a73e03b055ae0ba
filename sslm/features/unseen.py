"""Reads a file to predict, a batch at a time, the way the training file was read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.columns import Layout
from sslm.features.origin import Origin
from sslm.features.reader import ColumnReader
from sslm.features.targets import known_classes
from sslm.features.training import TrainingData
from sslm.files import cells
from sslm.files.formats import is_svmlight, open_table, reading
from sslm.files.source import Options, Source, Wanted, listing, name_key

Batches = Iterator[tuple[list[pa.Array], Any]]


def read_unseen(path: Path, layout: Layout, options: Options) -> tuple[list[str], Batches]:
    """Return the file's column names, and for each batch of rows its cells and its features.

    An SVMlight file has the one column `line`.
    """
    if is_svmlight(path) != (layout.indices is not None):
        kind = "a table with a header" if layout.indices is None else "an SVMlight file"
        raise InputError(f"The model was fitted to {kind}, and {path} is not one.")
    if layout.indices is not None:
        return ["line"], _checked(path, _sparse_batches(path, layout.indices))
    wanted = [column.name for column in layout.columns]
    options = replace(
        options, missing=(*layout.missing, *options.missing), header=options.header and layout.header
    )
    source = open_table(path, Wanted(wanted, layout.target), options)
    positions = [at for at in source.positions(wanted) if at is not None]
    if missing := [name for name, at in zip(wanted, source.positions(wanted), strict=True) if at is None]:
        raise InputError(
            f"{path} lacks the column{'s' * (len(missing) > 1)} {listing(missing, 30)}, which the model "
            f"needs. Its header holds {listing(source.names)}."
        )
    return source.names, _checked(path, _table_batches(source, layout, positions, options))


def with_test_rows(
    path: Path, training: TrainingData, unlabeled: str | None = None, **file_options: Any
) -> tuple[Any, NDArray[np.int64]]:
    """The features and classes of the training rows, followed by those of a second, labelled file.

    That file is read as one to predict would be, so it has no say in how a column is read.
    """
    layout, options = training.layout, Options(**file_options)
    names, batches = read_unseen(path, layout, options)
    columns, parts = zip(*batches, strict=True)
    if layout.indices is None:
        found = [at for at, name in enumerate(names) if name_key(name) == name_key(layout.target)]
        if not found:
            raise InputError(f"{path} lacks the column of labels, {layout.target!r}.")
        labels = pa.concat_arrays([cells.plain(batch[found[0]]) for batch in columns])
        features = pd.concat([training.features, *parts], ignore_index=True)
        for name in training.features.select_dtypes("category"):
            features[name] = pd.Categorical(features[name].astype(object))
    else:
        from scipy import sparse

        from sslm.files.svmlight import sparse_batches

        labels = pa.concat_arrays([rows.labels for rows in sparse_batches(path)])
        features = sparse.vstack([training.features, *parts], format="csr")
        unlabeled = unlabeled or "0"
    classes = known_classes(labels, str(path), training.class_names, unlabeled)
    return features, np.concatenate([training.classes, classes])


def _checked(path: Path, batches: Batches) -> Batches:
    batch = None
    with reading(path):
        for batch in batches:
            yield batch
    if batch is None:
        raise InputError(f"{path} has no rows to predict.")


def _table_batches(source: Source, layout: Layout, positions: list[int], options: Options) -> Batches:
    reader = ColumnReader(Origin(str(source.path), source.separator), options, training=False)
    for number, rows in enumerate(source.batches()):
        columns = [column.combine_chunks() for column in rows.cells.columns]
        wanted = [columns[at] for at in positions]
        if not number:
            reader.learn_conventions(wanted)
        yield columns, reader.features(layout.columns, wanted, rows.numbers)


def _sparse_batches(path: Path, indices: Any) -> Batches:
    from sslm.files.svmlight import Renumbering, sparse_batches

    renumbering = Renumbering(indices)
    for rows in sparse_batches(path):
        yield [pa.array(rows.numbers)], renumbering.apply(rows.features)
