"""A run's folder: its format, and reading it. Loads neither numba nor scikit-learn.

Besides versions, the machine and times, `run.json` holds:

    format      FORMAT
    name, seed  the config's
    finished    false until every task has succeeded
    done, total tasks
    rows        {"summary.csv": n, "replications.csv": n}, header aside; a file not written yet is absent
    datasets    {name in the CSV files: {"builtin": its name or null, "checksum", "bayes_error",
                 "minority_share", "exact": true if errors come from the distribution,
                 "transductive": true if they are those of the unlabelled rows, and "splits":
                 {"labeled+unlabeled": what sets them apart} if they are not the usual random ones}}
    methods     {name in the CSV files: {"method": what it runs, "sees_hidden_labels", and any "queries"
                 or "lam"}}
    parameters  the further columns of both files that hold a data set's parameters; optional

Each metric that was recorded is a column of both CSV files. It is empty where a method cannot give it.
Those files hold no times, so that the same run gives the same bytes; `times.csv` does, and is optional.
"""

import io
import json
import math
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from sslm.errors import InputError

FORMAT = 1
SUMMARY = "summary.csv"
REPLICATIONS = "replications.csv"
TIMES = "times.csv"
CONFIG = "config.yaml"
RECORD = "run.json"

CELL_COLUMNS = ["dataset", "labeled", "unlabeled", "kernel", "method", "tuning"]
SUMMARY_COLUMNS = [*CELL_COLUMNS, "replications", "error", "se", "improvement"]
REPLICATION_COLUMNS = [*CELL_COLUMNS, "replication", "error"]
SECONDS = "seconds"
"""What fitting and tuning took in one replication: the median over a cell's replications."""
FIXED_POINT_ERROR = "fixed_point_error"
"""Under `tuning: test`, the error of the grid point that is best on average."""
ERROR, BRIER = "error", "brier"
NO_KERNEL = "none"
COUNT, SD = "count", "sd"
"""Of a row that stands for a block of replications: how many, and the standard deviation of their errors."""


@dataclass(frozen=True)
class Metric:
    """A measure of a method's predictions. None is below 0."""

    name: str
    """In a config, and as a column."""
    title: str
    higher_is_better: bool = False
    greatest: float = 1.0


METRICS = {
    metric.name: metric
    for metric in (
        Metric(ERROR, "error"),
        Metric("balanced_error", "balanced error"),
        Metric("f1", "F1", higher_is_better=True),
        Metric("auc", "AUC", higher_is_better=True),
        Metric("log_loss", "log loss", greatest=math.inf),
        Metric(BRIER, "Brier score", greatest=2.0),
    )
}

RESERVED_COLUMNS = {*SUMMARY_COLUMNS, *REPLICATION_COLUMNS, *METRICS, FIXED_POINT_ERROR, COUNT, SD}
RESERVED_COLUMNS |= {"regret", "distance", "bound", "exact_error", "robustness"}
"""In any run, a chosen parameter with one of these names is headed `param_NAME`."""

_TEXT_COLUMNS = ["dataset", "kernel", "method", "tuning"]
_MAY_BE_EMPTY = ["se", "improvement"]
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula. Reading undoes it."""
    return f"'{name}" if _FORMULA.match(name) else name


def _as_typed(name: str) -> str:
    return name[1:] if name.startswith("'") and _FORMULA.match(name) else name


def to_csv(table: pd.DataFrame) -> str:
    """The text of a results file: the same bytes on every system, and names that stay text."""
    names = {column: table[column].map(as_text) for column in _TEXT_COLUMNS if column in table}
    return table.assign(**names).to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True)
class Run:
    """A run's folder. Its tables are read, and checked, when first used."""

    path: Path
    record: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.record.get("name") or self.path.resolve().name)

    @property
    def finished(self) -> bool:
        return bool(self.record["finished"])

    @property
    def progress(self) -> str:
        return f"{self.record['done']:,} of {self.record['total']:,} tasks done"

    @property
    def parameters(self) -> list[str]:
        return list(self.record.get("parameters", []))

    @property
    def cell_columns(self) -> list[str]:
        """The columns that tell one row of the summary from another."""
        return [*CELL_COLUMNS, *self.parameters]

    def dataset(self, name: str) -> dict[str, Any]:
        return self.record["datasets"].get(name, {})

    def method(self, name: str) -> dict[str, Any]:
        return self.record["methods"].get(name, {})

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._read(SUMMARY, SUMMARY_COLUMNS, self.cell_columns, figures=None)

    @cached_property
    def replications(self) -> pd.DataFrame:
        # The other columns hold the chosen parameters, which need not be numbers.
        figures = [*self.summary.columns.difference([*SUMMARY_COLUMNS, *self.parameters]), COUNT, SD]
        return self._read(REPLICATIONS, REPLICATION_COLUMNS, [*self.cell_columns, "replication"], figures)

    @cached_property
    def times(self) -> pd.DataFrame:
        """The cell columns and SECONDS, for each row of the summary."""
        if TIMES not in self.record["rows"]:
            raise InputError(f"{self.path} has no fitting times; run its config again to record them")
        return self._read(TIMES, [*CELL_COLUMNS, SECONDS], self.cell_columns, figures=None)

    @property
    def metrics(self) -> list[str]:
        """The metrics for which at least one cell has a value."""
        given = self.summary.columns[self.summary.notna().any()]
        return [name for name in METRICS if name == ERROR or name in given]

    def metric(self, name: str) -> Metric:
        """The metric of this name, or an InputError that says why the run lacks it."""
        if name not in METRICS:
            raise InputError(f"'{name}' is not a metric; choose from {', '.join(METRICS)}")
        if name in self.metrics or self.summary.empty:
            return METRICS[name]
        if name in self.summary:
            raise InputError(f"{self.path} has no {name}: none of its methods can give it")
        raise InputError(
            f"{self.path} did not record {name}, only {', '.join(self.metrics)}; "
            f"add it to the config's 'metrics' and run that again"
        )

    def checked(self) -> Run:
        """Read both tables now, so that damage shows whichever of them is wanted."""
        _ = self.summary, self.replications
        return self

    def _read(
        self, name: str, columns: list[str], keys: list[str], figures: list[str] | None
    ) -> pd.DataFrame:
        """Read a table that has `columns`, and one row for each value of `keys`.

        `figures` are the further columns that must hold numbers; None stands for all of them.
        """
        path, expected = self.path / name, self.record["rows"].get(name)
        if not self.finished and not (expected and path.is_file()):
            return pd.DataFrame(columns=[*columns, *self.parameters])
        fix = "run its config again to rewrite it"
        if not path.is_file():
            raise InputError(f"{path} is missing; {fix}")
        content = path.read_bytes()
        if not content.strip():
            raise InputError(f"{path} is empty; {fix}")
        if not content.endswith(b"\n"):
            raise InputError(f"{path} is cut short in the middle of a row; {fix}")
        try:
            table = _parse(content, columns, keys, figures)
        except ValueError as error:
            raise InputError(f"{path} is damaged ({str(error).strip()}); {fix}") from None
        # A live run may have replaced the file since it wrote the count.
        if self.finished and len(table) != expected:
            state = "is cut short" if len(table) < (expected or 0) else "was changed"
            raise InputError(
                f"{path} {state}: it has {len(table):,} rows and {RECORD} says {expected}; {fix}"
            )
        return table


def _parse(content: bytes, columns: list[str], keys: list[str], figures: list[str] | None) -> pd.DataFrame:
    # A data set may be called "NA" or "010".
    texts = [*_TEXT_COLUMNS, *(key for key in keys if key not in columns)]
    table = pd.read_csv(
        io.BytesIO(content),
        dtype=dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    for column in [*columns, *keys]:
        if column not in table:
            raise ValueError(f"it has no column {column!r}")
        if column in columns and column not in _MAY_BE_EMPTY and table[column].isna().any():
            raise ValueError(f"line {table[column].isna().argmax() + 2} has no {column}")
    if figures is None:
        figures = list(table.columns.difference(keys))
    for column in table.columns.intersection([*columns, *figures]):
        if column in _TEXT_COLUMNS:
            table[column] = table[column].map({name: _as_typed(name) for name in table[column].unique()})
            continue
        numbers = pd.to_numeric(table[column], errors="coerce")
        wrong = numbers.isna() & table[column].notna()
        if wrong.any():
            raise ValueError(f"the {column} on line {wrong.argmax() + 2} is not a number")
    if (repeated := table.duplicated(keys)).any():
        raise ValueError(f"line {repeated.argmax() + 2} repeats an earlier one")
    return table


_RECORD_TYPES = {"finished": bool, "done": int, "total": int, "rows": dict, "datasets": dict, "methods": dict}


def read_run(path: Path) -> Run:
    """Open one run, or say why its folder is not one."""
    _require_folder(path)
    file = path / RECORD
    if not file.is_file():
        raise InputError(f"{path} is not a run's folder: it has no {RECORD}")
    try:
        record = json.loads(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is cut short or damaged; run its config again to rewrite it") from None
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{file} was not written by sslm: it has no format version")
    if version > FORMAT:
        raise InputError(
            f"{path} is in a newer format ({version}) than this sslm reads ({FORMAT}); upgrade sslm"
        )
    for key, kind in _RECORD_TYPES.items():
        if not isinstance(record.get(key), kind):
            raise InputError(f"{file} is damaged (no valid {key!r}); run its config again to rewrite it")
    return Run(path, record)


def find_folders(path: Path) -> list[Path]:
    """The run at `path`, or every run below it. A run inside a run is an earlier version, and is left out."""
    _require_folder(path)
    folders = []
    for folder, children, files in os.walk(path):
        if RECORD in files or REPLICATIONS in files:
            folders.append(Path(folder))
            children.clear()
        children[:] = sorted(name for name in children if not name.startswith("."))
    if not folders:
        raise InputError(f"{path} holds no run: there is no {RECORD} in it or below it")
    return folders


def _require_folder(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist; give the folder that `sslm run` wrote")
    if not path.is_dir():
        raise InputError(f"{path} is a file; give the run's folder")
    if not any(path.iterdir()):
        raise InputError(f"{path} is empty; give the folder that `sslm run` wrote")
