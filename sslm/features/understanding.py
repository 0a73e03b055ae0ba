"""Reads all the columns of a training table, whether a file or a DataFrame held it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.columns import Cells, Column
from sslm.features.origin import Problems
from sslm.features.reader import ColumnReader
from sslm.features.treatment import Treatment, left_out, treat
from sslm.files.source import Progress

ROLES = ("ignore", "categorical", "text", "keep")
"""The options that name columns."""
_LEAST_UNLABELED_ROWS = 10
_TOO_UNLIKELY = 1e-3


@dataclass(frozen=True)
class Understood:
    features: pd.DataFrame
    """Numbers with NaN for missing, categories, and Arrow columns of text and of vectors."""
    columns: tuple[Column, ...]
    summaries: dict[str, str]
    """What became of each column, in words."""
    left_out: dict[str, str]
    """For each column that was left out unasked, a code for the reason, such as `identifier`."""


def understand(
    reader: ColumnReader,
    table: Mapping[str, Any],
    row_numbers: NDArray[np.int64],
    labeled: NDArray[np.bool_],
    roles: Mapping[str, str],
    problems: Problems,
    progress: Progress | None = None,
) -> Understood:
    """`table` holds each column's Arrow array, and `roles` the option that names a column, if any does.

    The columns' problems are raised together with those found before.
    """
    reader.learn_conventions([values for name, values in table.items() if roles.get(name) != "ignore"])
    treatments: dict[str, Treatment] = {}
    for number, (name, values) in enumerate(table.items(), 1):
        if progress:
            progress(f"Reading column {number:,} of {len(table):,}")
        if roles.get(name) == "ignore":
            treatments[name] = left_out(reader, "ignored")
            continue
        content = reader.content(values, name, row_numbers)
        if name not in roles and _only_where_labeled(content, labeled):
            treatments[name] = left_out(reader, "only_labeled")
            continue
        with problems.noting():
            treatments[name] = treat(reader, content, roles.get(name))
    problems.raise_any()
    if not any(treatment.column for treatment in treatments.values()):
        # Single words that hardly repeat, such as names or addresses, still have their spelling.
        for name in [name for name, treatment in treatments.items() if treatment.reason == "distinct"]:
            treatments[name] = treat(reader, reader.content(table[name], name, row_numbers), "text")

    summaries = {name: treatment.summary for name, treatment in treatments.items()}
    columns = tuple(replace(part.column, decodes_bytes=True) for part in treatments.values() if part.column)
    if not columns:
        reasons = "".join(f" {name!r} is {summary}." for name, summary in list(summaries.items())[:3])
        raise InputError(f"{reader.origin.name} has no column to learn from beside the labels.{reasons}")
    features = {name: values for part in treatments.values() for name, values in part.features.items()}
    unasked = {name: part.reason for name, part in treatments.items() if part.reason and name not in roles}
    return Understood(pd.DataFrame(features, copy=False), columns, summaries, unasked)


def _only_where_labeled(content: Cells, labeled: NDArray[np.bool_]) -> bool:
    """Whether a column was filled in along with the labels, as a reason or a reviewer's name is."""
    n_unlabeled = len(labeled) - np.count_nonzero(labeled)
    if not _LEAST_UNLABELED_ROWS <= n_unlabeled <= content.values.null_count or not labeled.any():
        return False
    filled = content.values.is_valid().to_numpy(zero_copy_only=False)
    by_chance = (1 - filled[labeled].mean()) ** n_unlabeled
    return bool(not filled[~labeled].any() and by_chance < _TOO_UNLIKELY)
