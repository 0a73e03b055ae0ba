"""Joins two runs on the same splits into one, so that their methods can be shown and tested side by side."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sslm.errors import InputError
from sslm.reports.cells import SVM, case_columns
from sslm.runfolder import COUNT, NO_KERNEL, Run


@dataclass(frozen=True)
class _JoinedRun(Run):
    first: Run
    second: Run
    added: dict[str, str]
    """From the name of each method that is taken from the second run, to its name here."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        second = self.second.summary
        if SVM in self.added:
            second = second.assign(improvement=float("nan"))  # It is over another SVM than the first run's.
        return self._joined(self.first.summary, second)

    @cached_property
    def replications(self) -> pd.DataFrame:
        return self._joined(self.first.replications, self.second.replications)

    @cached_property
    def times(self) -> pd.DataFrame:
        return self._joined(self.first.times, self.second.times)

    def _joined(self, first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
        second = _within(self.first, second[second["method"].isin(self.added)])
        return pd.concat([first, second.assign(method=second["method"].map(self.added))], ignore_index=True)


def side_by_side(first: Run, second: Run) -> Run:
    """The first run, and the second's methods on the first's data sets, sizes and kernels.

    A method that both have is shown once if its results agree. Otherwise the second's carries its run's name.
    """
    _require_same_splits(first, second)
    added = {}
    methods = dict(first.record["methods"])
    for method in _within(first, second.summary)["method"].unique():
        if method not in methods:
            added[method] = method
            methods[method] = second.method(method)
        elif not _agree(first, second, method):
            added[method] = f"{method} ({second.path.resolve().name})"
            methods[added[method]] = second.method(method) | {"namesake": method}
    return _JoinedRun(first.path, first.record | {"methods": methods}, first, second, added)


def _cases(run: Run) -> pd.DataFrame:
    return run.summary[case_columns(run)].drop_duplicates()


def _within(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Those of another run's rows that have one of this run's cases and, if it has any, of its kernels."""
    if kernels := set(run.summary["kernel"]) - {NO_KERNEL}:
        rows = rows[rows["kernel"].isin([*kernels, NO_KERNEL])]
    return rows.merge(_cases(run))


def _agree(first: Run, second: Run, method: str) -> bool:
    """Whether the two runs share replications of this method, and have the same error in each."""
    results = second.replications[second.replications["method"] == method]
    pairs = first.replications.merge(results, on=[*first.cell_columns, "replication"])
    return len(pairs) > 0 and pairs["error_x"].equals(pairs["error_y"])


def _require_same_splits(first: Run, second: Run) -> None:
    refusal = f"{second.path} cannot be shown beside {first.path}"
    if not second.finished:
        raise InputError(f"{refusal}: it is unfinished ({second.progress}); run its config again")
    if first.record.get("seed") != second.record.get("seed"):
        raise InputError(f"{refusal}: their seeds differ, so their splits do too")
    if first.parameters != second.parameters or (shared := _cases(first).merge(_cases(second))).empty:
        raise InputError(f"{refusal}: they share no data set at the same sizes")
    for name in shared["dataset"].unique():
        if first.dataset(name) != second.dataset(name):
            raise InputError(f"{refusal}: their data or splits of {name} differ")
    if _largest_block(first) != _largest_block(second):
        raise InputError(f"{refusal}: their blocks of replications differ in size")


def _largest_block(run: Run) -> int:
    return run.replications[COUNT].max() if COUNT in run.replications else 1
