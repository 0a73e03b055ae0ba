"""The names and sentences that tables and pictures share."""

from collections.abc import Iterable

import pandas as pd

from sslm.reports.cells import is_floor
from sslm.reports.report import Report
from sslm.runfolder import Run

BETTER, WORSE = "*", "!"

_FLOOR, _QUERIES = "†", "‡"
_SIGN_NOTES = {
    _FLOOR: "Sees the hidden labels of the unlabelled rows: a floor, not a rival.",
    _QUERIES: "Also gets the labels of some unlabelled rows, revealed by a simulated annotator.",
}
_TUNINGS_WITHOUT_TEST_LABELS = {
    "ge": "estimated generalisation error",
    "cv": "cross-validation over the labelled rows",
}


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def format_error(error: float) -> str:
    """Three decimals, or as many as keep two digits of a small error."""
    if 0 < abs(error) < 1e-3:
        return f"{error:.1e}"
    return f"{error:.4f}" if 0 < abs(error) < 0.01 else f"{error:.3f}"


def _sign(run: Run, method: str) -> str:
    if run.method(method).get("queries"):
        return _QUERIES
    return _FLOOR if is_floor(run, method) else ""


def method_label(run: Run, method: str) -> str:
    return method + _sign(run, method)


def sizes_label(labeled: int, unlabeled: int) -> str:
    return f"{labeled:,} labelled + {unlabeled:,} unlabelled"


def dataset_label(run: Run, cell: pd.Series) -> str:
    """A cell's data set, with its parameters."""
    values = (f"{name} = {cell[name]}" for name in run.parameters if pd.notna(cell[name]))
    return ", ".join([cell["dataset"], *values])


def _datasets_that_are(report: Report, fact: str) -> tuple[list[str], bool]:
    """The data sets of which the run records this fact, and whether those are all."""
    names = report.cells["dataset"].unique()
    chosen = [name for name in names if report.run.dataset(name).get(fact)]
    return chosen, len(chosen) == len(names)


def measure_name(report: Report) -> str:
    """The metric, and the rows that it was measured on."""
    _, all_exact = _datasets_that_are(report, "exact")
    transductive, all_transductive = _datasets_that_are(report, "transductive")
    if all_transductive:
        return f"{report.metric.title} on the unlabelled rows"
    return report.metric.title if all_exact or transductive else f"test {report.metric.title}"


def caveats(report: Report) -> list[str]:
    """What must be said wherever this run's figures are shown."""
    run, cells = report.run, report.cells
    sentences = []
    if not run.finished:
        sentences.append(f"UNFINISHED: {run.progress}. Run its config again to finish it.")
    if cells.empty:
        return sentences
    transductive, all_transductive = _datasets_that_are(report, "transductive")
    if transductive and not all_transductive:
        sentences.append(f"On {listed(transductive)} the unlabelled rows are scored; elsewhere, test rows.")
    tuned = cells.groupby("tuning")["method"].unique()
    if "test" in tuned:
        whom = f" for {listed(tuned['test'])}" if len(tuned) > 1 else ""
        if report.shows_error:
            consequence = f"{measure_name(report)}, so these are lower bounds that no user can reach"
        else:
            consequence = "error on the rows that are scored, which no user can do"
        sentences.append(f"Oracle{whom}: each replication is tuned on its {consequence}.")
    several = len(tuned.index.difference(["none"])) > 1
    for tuning, name in _TUNINGS_WITHOUT_TEST_LABELS.items():
        if tuning in tuned:
            whom = f" for {listed(tuned[tuning])}" if several else ""
            sentences.append(f"Tuned without test labels{whom}, by {name}.")
    return sentences


def method_notes(run: Run, methods: list[str]) -> list[str]:
    """Explain the signs that `method_label` adds, and say which methods depart from their paper."""
    signs = {_sign(run, name) for name in methods}
    notes = [f"{sign} {note}" for sign, note in _SIGN_NOTES.items() if sign in signs]
    if centered := [name for name in methods if run.method(name).get("start") == "centered"]:
        notes.append(
            f"{listed(centered)} ran with start: centered, which shifts the starting SVM to a mean of 0 over "
            "the unlabelled rows. This departs from the text of Wang and Shen (2007), and was found by "
            "looking for the cause of the gap to their published errors. Their text is start: svm."
        )
    return notes
