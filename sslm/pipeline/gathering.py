"""Gathers a table's labels: its own, less those that sslm once predicted, and those of a labels file."""

import difflib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.targets import read_classes
from sslm.features.training import TrainingData, read_training, training_data
from sslm.files import cells
from sslm.files.formats import is_svmlight
from sslm.files.source import Options, Progress, Rows, Source
from sslm.files.tables import Table, read_table
from sslm.pipeline.filling import PREDICTED, added_positions
from sslm.pipeline.labels_file import PICKED, RANDOM, SKIPPED, LabelsFile
from sslm.solvers.interface import Integers

Mask = NDArray[np.bool_]
_MOST_NAMED = 10
_SLIP_LIKENESS = 0.8
"""Of `lable` and `label`. A mistyped target would make a feature of the real labels."""


@dataclass(frozen=True)
class Origins:
    """Where each row's label came from. Every array has an entry for each row of the table."""

    own: Mask
    """The table itself holds the label."""
    picked: Mask
    """Someone chose the row because of a prediction, so it is no part of a random sample."""
    drawn: Mask
    batches: Integers
    """The labels file's batch that gave the label, or 0."""
    listed_rows: Integers
    """The row's number in the labels file, or 0."""

    @classmethod
    def of_own(cls, own: Mask) -> Origins:
        flags, numbers = np.zeros(len(own), bool), np.zeros(len(own), np.int64)
        return cls(own, flags, flags.copy(), numbers, numbers.copy())


@dataclass(frozen=True)
class Gathered:
    data: TrainingData
    origins: Origins
    source: Source | None = None
    """The file as it is, which may lack the target or hold sslm's own columns."""
    table: Table | None = None
    """Its cells, kept only for a labels file."""
    labels: LabelsFile | None = None
    lost_rows: tuple[int, ...] = ()
    """The labels file's rows that have a label, but are no longer in the table."""
    n_predicted: int = 0
    """How many of the table's labels are earlier predictions, and were ignored."""


def gather(
    path: Path,
    target: str | None,
    labels_path: Path | None,
    progress: Progress,
    least_classes: int = 2,
    **reading: Any,
) -> Gathered:
    """`labels_path` need not exist if `least_classes` is 0. `reading` are `read_training`'s keywords."""
    if labels_path and is_svmlight(path):
        raise InputError(f"{path} is an SVMlight file, whose rows a labels file cannot show. Use a table.")
    if target is None or is_svmlight(path):
        data = read_training(path, target, progress=progress, **reading)
        return Gathered(data, Origins.of_own(data.classes >= 0))
    options = Options(
        **{field.name: reading[field.name] for field in fields(Options) if field.name in reading}
    )
    table = read_table(path, target, options, progress)
    if not options.header and "label_source" in table.rows.cells[:1].to_pylist()[0].values():
        # `--predictions` writes a header, whether or not the table had one.
        table = read_table(path, target, replace(options, header=True), progress)
    source = table.source
    table, n_predicted, corrected = _without_predictions(
        _with_target(table, target, bool(labels_path)), target
    )
    labels, origins = None, None
    lost: tuple[int, ...] = ()
    if labels_path and (least_classes or labels_path.exists()):
        labels = LabelsFile.read(labels_path, target)
        table, origins, lost = _with_labels(table, labels, reading.get("unlabeled"))
    data = training_data(table, target, progress=progress, least_classes=least_classes, **reading)
    origins = origins or Origins.of_own(data.classes >= 0)
    origins = replace(origins, picked=(origins.picked | corrected) & (data.classes >= 0))
    return Gathered(data, origins, source, table if labels_path else None, labels, lost, n_predicted)


def _with_target(table: Table, target: str, may_lack: bool) -> Table:
    """Rows that were never labelled need no column for it."""
    source = table.source
    if not may_lack or source.positions([target]) != [None]:
        return table
    if close := difflib.get_close_matches(target, source.names, 1, _SLIP_LIKENESS):
        raise InputError(
            f"{source.path} has no column {target!r}. Did you mean {close[0]!r}? "
            "For a new column of labels, choose a name less like it."
        )
    columns = table.rows.cells.append_column(target, pa.nulls(len(table.rows), pa.string()))
    description = f"{table.description}; it has no column {target!r}"
    return Table(
        replace(source, header=[*source.header, target]), Rows(columns, table.rows.numbers), description
    )


def _without_predictions(table: Table, target: str) -> tuple[Table, int, Mask]:
    """Undo `--predictions`. Also gives how many labels that removes, and which ones the user corrected."""
    source, columns = table.source, table.rows.cells
    if not (added := added_positions(source)):
        return table, 0, np.zeros(len(columns), bool)
    at = source.position(target)
    labels, predictions, origins = (
        _keys(columns[place]) for place in (at, added["prediction"], added["label_source"])
    )
    unchanged = (origins == PREDICTED) & (labels == predictions)
    given = pc.if_else(unchanged, None, cells.as_text(columns[at].combine_chunks()))
    kept = [place for place in range(columns.num_columns) if place not in added.values()]
    rows = Rows(columns.set_column(at, source.names[at], given).select(kept), table.rows.numbers)
    source = replace(source, header=[source.header[place] for place in kept])
    return Table(source, rows, table.description), int(unchanged.sum()), predictions != ""


def _keys(column: pa.ChunkedArray) -> NDArray[np.str_]:
    texts, positions = cells.distinct(column.combine_chunks())
    return np.array([cells.key(text) for text in texts.to_pylist()])[positions]


def _with_labels(
    table: Table, labels: LabelsFile, unlabeled: str | None
) -> tuple[Table, Origins, tuple[int, ...]]:
    """Put the file's labels in the table's column. Of several equal rows, one gets the label."""
    at, n_rows = table.source.position(labels.target), len(table.rows)
    own = cells.as_text(table.rows.cells[at].combine_chunks()).cast(pa.string())
    typed = ["" if text == SKIPPED else text for text in labels.texts(labels.target)]
    texts = pa.concat_arrays([own, pa.array(typed, pa.string())])
    place = f"{table.source.path} with {labels.source.path}, column {labels.target!r}"
    codes, names = read_classes(texts, place, unlabeled, least_classes=0)
    classes, answers = codes[:n_rows], codes[n_rows:]
    origins, taken = Origins.of_own(classes >= 0), np.arange(n_rows)
    picked, drawn, batches = labels.chosen(PICKED), labels.chosen(RANDOM), labels.batches
    lost, conflicts = [], []
    for index, same in enumerate(labels.find_in(table)):
        number, answer = int(labels.rows.numbers[index]), answers[index]
        if not same:
            if answer >= 0:
                lost.append(number)
            continue
        row = next((row for row in same if classes[row] == answer), same[0])
        if answer < 0:
            origins.listed_rows[row] = origins.listed_rows[row] or number
        elif classes[row] not in (-1, answer):
            other = (
                f"row {table.rows.numbers[row]} of {table.source.path}"
                if origins.own[row]
                else f"row {origins.listed_rows[row]}"
            )
            conflicts.append(f"row {number} says {names[answer]!r}, but {other} says {names[classes[row]]!r}")
        else:
            classes[row], taken[row], origins.listed_rows[row] = answer, n_rows + index, number
            origins.picked[row], origins.drawn[row], origins.batches[row] = (
                picked[index],
                drawn[index],
                batches[index],
            )
    if conflicts:
        more = f"; and {len(conflicts) - _MOST_NAMED} more" * (len(conflicts) > _MOST_NAMED)
        pairs = "; ".join(conflicts[:_MOST_NAMED]) + more
        raise InputError(
            f"In {labels.source.path}, the same rows have two labels: {pairs}. "
            "Correct or clear one of each pair."
        )
    if lost and not origins.listed_rows.any():
        raise InputError(
            f"None of the rows of {labels.source.path} is in {table.source.path}. Is it of another table?"
        )
    rows = Rows(
        table.rows.cells.set_column(at, table.source.names[at], texts.take(taken)), table.rows.numbers
    )
    return replace(table, rows=rows), origins, tuple(lost)
