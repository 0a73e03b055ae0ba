"""Loads the rows that a config's data set names: built in, or a user's file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sslm.datasets import builtin
from sslm.datasets.builtin import BUILTIN, Dataset, Simulator
from sslm.errors import InputError
from sslm.experiments.config.loading import ConfigFile
from sslm.experiments.config.schema import DatasetEntry, FileOptions
from sslm.experiments.config.values import Fault, unknown
from sslm.experiments.provenance import checksum_of_file, digest
from sslm.solvers.interface import Integers

if TYPE_CHECKING:
    from sslm.features.training import TrainingData

_ABOUT_COLUMNS = ("target", "ignore", "categorical", "text", "keep")
"""The training file settles these for the test file too."""
_KEY_OF_OPTION = {"unlabeled": "unlabeled_marker", "no-header": "header: false"}
"""The options of `sslm fit` that a config spells in another way."""


@dataclass(frozen=True)
class Data:
    """A table, or a simulator to draw rows from."""

    rows: Dataset | Simulator
    """In a table, a row with no label has class -1, and the rows of a separate test file come last."""
    checksum: str
    builtin: str | None = None
    bayes_error: float | None = None
    n_test_file_rows: int = 0
    positive: int = 1
    """Of two classes, the one that F1 is about."""
    notes: tuple[str, ...] = ()
    """What the user should hear of before the run."""

    @property
    def _classes(self) -> Integers:
        return self.rows.classes if isinstance(self.rows, Dataset) else np.zeros(0, np.int64)

    @cached_property
    def own_classes(self) -> Integers:
        """The classes of the table's rows, without the test file's."""
        return self._classes[: len(self._classes) - self.n_test_file_rows]

    @cached_property
    def rows_with_label(self) -> Integers:
        return np.flatnonzero(self.own_classes >= 0)

    @cached_property
    def rows_without_label(self) -> Integers:
        return np.flatnonzero(self.own_classes < 0)

    @cached_property
    def test_file_rows(self) -> Integers:
        """Those that have a label, and so can be scored."""
        first = len(self.own_classes)
        return first + np.flatnonzero(self._classes[first:] >= 0)


def load_data(entry: DatasetEntry, file: ConfigFile) -> Data:
    data = _builtin_data(entry) if entry.path is None else _file_data(entry, file.resolve(entry.path), file)
    names = data.rows.class_names
    if len(names) > 2:
        entry.refuse(["positive"], "applies to two classes; with more, F1 is the mean over them")
    elif entry.positive is not None:
        if entry.positive not in names:
            raise Fault(unknown("class", entry.positive, names), "positive")
        return replace(data, positive=names.index(entry.positive))
    elif "f1" in (file.config.metrics or ()):
        note = f"F1 is that of the class {names[1]!r}; 'positive: {names[0]}' would take the other."
        return replace(data, notes=(*data.notes, note))
    return data


def _builtin_data(entry: DatasetEntry) -> Data:
    if entry.name not in BUILTIN:
        raise Fault(unknown("data set", entry.name, BUILTIN) + ". For a file of your own, add 'path'", "name")
    entry.refuse([*FileOptions.model_fields, "test_path"], "needs a 'path'")
    rows = builtin.load(entry.name)
    return Data(rows, rows.checksum, entry.name, BUILTIN[entry.name].bayes_error)


def _file_data(entry: DatasetEntry, path: Path, file: ConfigFile) -> Data:
    # These load the readers of files, which built-in data does not need.
    from sslm.features.training import read_training
    from sslm.features.unseen import with_test_rows

    given = entry.model_dump(include=set(FileOptions.model_fields), exclude_none=True)
    options = {key.removesuffix("_marker"): value for key, value in given.items()}
    paths = [path, file.resolve(entry.test_path)] if entry.test_path else [path]
    with _options_as_keys():
        table = read_training(path, **options)
        features, classes = table.features, table.classes
        if entry.test_path:
            of_any_file = {key: value for key, value in options.items() if key not in _ABOUT_COLUMNS}
            features, classes = with_test_rows(paths[1], table, **of_any_file)
    checksum = digest([*map(checksum_of_file, paths), options])
    rows = Dataset(features, classes, table.class_names, checksum)
    notes = tuple(_notes_on(table, entry))
    data = Data(rows, checksum, n_test_file_rows=len(classes) - len(table.classes), notes=notes)
    if entry.test_path and not len(data.test_file_rows):
        raise Fault(f"{paths[1]} has no row with a label to test on", "test_path")
    return data


@contextmanager
def _options_as_keys() -> Iterator[None]:
    """Where a reader's message offers an option of `sslm fit`, say how a config spells it."""
    try:
        yield
    except InputError as error:
        if error.option is None:
            raise
        key = _KEY_OF_OPTION.get(error.option, error.option)
        raise Fault(f"{error}\nIn a config, write --{error.option} as the entry's key '{key}'.") from error


def _notes_on(table: TrainingData, entry: DatasetEntry) -> Iterator[str]:
    if table.left_out:
        names = ", ".join(map(repr, table.left_out))
        reasons = ", ".join(dict.fromkeys(table.left_out.values())).replace("_", " ")
        yield f"left out {names}, as `sslm fit` would ({reasons}); 'keep' names columns to use."
    gaps = np.flatnonzero(np.diff(table.row_numbers) > 1)
    if entry.splits and len(gaps):
        yield f"row {table.row_numbers[gaps[0]] + 1} of the file holds no data, so 'splits' skips it."
