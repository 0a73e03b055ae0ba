"""What a table or a picture shows of a run: one metric, some of its methods, and the baseline among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from scipy.special import stdtrit

from sslm.errors import InputError
from sslm.reports.beside import side_by_side
from sslm.reports.cells import BASELINE, LEVEL, SVM, method_order, ordered_cells, paired_tests
from sslm.reports.paper import PAPER_COLUMNS, with_starts
from sslm.runfolder import ERROR, FIXED_POINT_ERROR, Metric, Run, read_run


@dataclass(frozen=True)
class Choices:
    """The options that `sslm table` and `sslm plot` share."""

    metric: str = ERROR
    baseline: str | None = None
    methods: Sequence[str] = ()
    beside: Path | None = None


@dataclass(frozen=True)
class Report:
    run: Run
    title: str
    choices: Choices
    metric: Metric
    methods: list[str]
    """Those that are shown, in order."""
    baseline: str | None
    """The chosen one, or else the default. It need not be shown."""
    all_cells: pd.DataFrame
    """The summary, sorted. `value` is the metric's mean, with its `se` and its 95% interval's `half_width`.
    A cell that was tested against the baseline has the columns of `paired_tests`."""

    @property
    def cells(self) -> pd.DataFrame:
        """The cells that are shown."""
        cells = self.all_cells
        return cells[cells["method"].isin(self.methods) & cells["value"].notna()]

    @property
    def shows_error(self) -> bool:
        return self.metric.name == ERROR

    def kind(self, word: str = "") -> str:
        """What a file's name or a label ends in, so that those of different metrics stay apart."""
        metric = "" if self.shows_error else self.metric.name
        return "-".join(filter(None, [metric, word]))


def prepare(run: Run, title: str, choices: Choices | None = None) -> Report:
    """Apply the choices to a run, or raise an InputError that says which of them it cannot meet."""
    choices = choices or Choices()
    run = with_starts(run).checked()
    if choices.beside:
        run = side_by_side(run, with_starts(read_run(choices.beside)).checked())
    metric = run.metric(choices.metric)
    if run.summary.empty:
        return Report(run, title, choices, metric, [], None, run.summary.assign(value=None))
    present = method_order(run)
    methods = _shown_methods(run, choices.methods, present)
    cells = _with_values(run, ordered_cells(run, [*methods, *present]), metric.name)
    measured = set(cells["method"][cells["value"].notna()])
    if measured.isdisjoint(methods):
        raise InputError(f"{run.path} has no {metric.name} for {', '.join(methods)}")
    baseline = choices.baseline or next((name for name in (SVM, BASELINE) if name in measured), None)
    if baseline:
        _require_method(run, baseline, present)
        if baseline not in measured:
            raise InputError(f"{run.path} has no {metric.name} for {baseline}; choose another --baseline")
        cells = cells.merge(paired_tests(run, baseline, metric.name), how="left", on=run.cell_columns)
    return Report(run, title, choices, metric, methods, baseline, cells)


def _shown_methods(run: Run, lists: Sequence[str], present: list[str]) -> list[str]:
    """Split each list at its commas, unless it is one method's name, which may hold a comma."""
    names = []
    for text in lists:
        names += [text] if text in present else [name.strip() for name in text.split(",") if name.strip()]
    for name in names:
        _require_method(run, name, present)
    return list(dict.fromkeys(names)) or present


def _require_method(run: Run, name: str, present: list[str]) -> None:
    if name not in present:
        raise InputError(f"{run.path} has no method '{name}'; it has {', '.join(present)}")


def _with_values(run: Run, cells: pd.DataFrame, metric: str) -> pd.DataFrame:
    if metric == ERROR:
        samples = cells["replications"]
    else:
        # The summary's standard error, and all that it derives from the means, are the error's.
        cells = cells.drop(columns=["se", "improvement", FIXED_POINT_ERROR], errors="ignore")
        cells[PAPER_COLUMNS] = float("nan")
        spreads = run.replications.groupby(run.cell_columns, dropna=False)[metric]
        spreads = spreads.agg(se="sem", samples="count").reset_index()
        cells = cells.merge(spreads, how="left", on=run.cell_columns)
        samples = cells.pop("samples")
    half_widths = cells["se"] * stdtrit(samples - 1, 1 - LEVEL / 2)
    return cells.assign(value=cells[metric], half_width=half_widths)
