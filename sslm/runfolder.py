"""A run's folder: its format, and reading it. Loads neither numba nor scikit-learn.

Besides versions, the machine and times, `run.json` holds:

    format      FORMAT
    name, seed  the config's
    finished    false until every task has succeeded
    done, total tasks
    rows        {"summary.csv": n, "replications.csv": n}, header aside; a file not written yet is absent
    datasets    {name in the CSV files: {"builtin": its name or null, "checksum", "bayes_error",
                 "minority_share", and "exact": true if errors come from the distribution}}
    methods     {name in the CSV files: {"method": what it runs, "sees_hidden_labels", and any "queries"
                 or "lam"}}
    parameters  the further columns of both files that hold a data set's parameters; optional
"""

from __future__ import annotations

import io
import json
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
CONFIG = "config.yaml"
RECORD = "run.json"

CELL_COLUMNS = ["dataset", "labeled", "unlabeled", "kernel", "method", "tuning"]
SUMMARY_COLUMNS = [*CELL_COLUMNS, "replications", "error", "se", "improvement"]
REPLICATION_COLUMNS = [*CELL_COLUMNS, "replication", "error"]
FIXED_POINT_ERROR = "fixed_point_error"
"""Under `tuning: test`, the error of the grid point that is best on average."""
BRIER = "brier"
NO_KERNEL = "none"
COUNT, SD = "count", "sd"
"""Of a row that stands for a block of replications: how many, and the standard deviation of their errors."""
REGRET = "regret"
DISTANCE = "distance"
"""‖w_n(λ) − w*(λ)‖."""
BEYOND = {"beyond_0.3": 0.3, "beyond_1": 1.0}
"""Whether that distance is at least δ."""
# What Zhang's theory says of a cell; in the summary only.
EXACT_ERROR, BOUND, DISTANCE_BOUND = "exact_error", "bound", "distance_bound"
ROBUSTNESS, VACUOUS_BELOW = "robustness", "vacuous_below"

_TEXT_COLUMNS = ["dataset", "kernel", "method", "tuning"]
_THEORY_COLUMNS = [REGRET, DISTANCE, *BEYOND, EXACT_ERROR, BOUND, DISTANCE_BOUND, ROBUSTNESS, VACUOUS_BELOW]
OPTIONAL_COLUMNS = ["se", "improvement", FIXED_POINT_ERROR, BRIER, COUNT, SD, *_THEORY_COLUMNS]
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
        return self._read(SUMMARY, SUMMARY_COLUMNS, self.cell_columns)

    @cached_property
    def replications(self) -> pd.DataFrame:
        return self._read(REPLICATIONS, REPLICATION_COLUMNS, [*self.cell_columns, "replication"])

    def checked(self) -> Run:
        """Read both tables now, so that damage shows whichever of them is wanted."""
        _ = self.summary, self.replications
        return self

    def _read(self, name: str, columns: list[str], keys: list[str]) -> pd.DataFrame:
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
            table = _parse(content, columns, keys)
        except ValueError as error:
            raise InputError(f"{path} is damaged ({str(error).strip()}); {fix}") from None
        # A live run may have replaced the file since it wrote the count.
        if self.finished and len(table) != expected:
            state = "is cut short" if len(table) < (expected or 0) else "was changed"
            raise InputError(
                f"{path} {state}: it has {len(table):,} rows and {RECORD} says {expected}; {fix}"
            )
        return table


def _parse(content: bytes, columns: list[str], keys: list[str]) -> pd.DataFrame:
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
        if column in columns and column not in OPTIONAL_COLUMNS and table[column].isna().any():
            raise ValueError(f"line {table[column].isna().argmax() + 2} has no {column}")
    for column in table.columns.intersection([*columns, *OPTIONAL_COLUMNS]):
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
