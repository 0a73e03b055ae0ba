"""What tables and plots both need to know about a run's cells: their order, statistics and caveats."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from sslm.reports.paper import with_paper
from sslm.runfolder import NO_KERNEL, Run

SVM = "svm"
BASELINE = "baseline"
LEVEL = 0.05
SIZE_NAMES = {"labeled": "labelled", "unlabeled": "unlabelled"}
SIZE_COLUMNS = list(SIZE_NAMES)

_PAPER_ORDER = [BASELINE, SVM, "tsvm", "graph", "ssvm", "spsi", "espsi"]
_KERNEL_ORDER = ["linear", "gaussian", NO_KERNEL]
_FLOOR, _QUERIES = "†", "‡"
_SIGN_NOTES = {
    _FLOOR: "Sees the hidden labels of the unlabelled rows: a floor, not a rival.",
    _QUERIES: "Also gets the labels of some unlabelled rows, revealed by a simulated annotator.",
}


def case_columns(run: Run) -> list[str]:
    """The columns that name one way to draw splits. Cells that agree in them share their splits."""
    return ["dataset", *run.parameters, *SIZE_COLUMNS]


def ordered_cells(run: Run) -> pd.DataFrame:
    """The summary with the published figures, sorted for display."""
    cells = with_paper(run)
    orders = {"dataset": list(run.record["datasets"]), "kernel": _KERNEL_ORDER, "method": method_order(run)}
    orders |= {name: [] for name in run.parameters}  # as in the config

    def rank(column: pd.Series) -> pd.Series:
        if column.name not in orders:
            return column
        order = dict.fromkeys([*orders[column.name], *column])
        return column.map({name: position for position, name in enumerate(order)})

    return cells.sort_values([*case_columns(run), "kernel", "method"], key=rank, ignore_index=True)


def method_order(run: Run) -> list[str]:
    """The paper's methods in its order, then the others in the config's, then those that are a floor."""
    present = dict.fromkeys(run.summary["method"])
    names = [
        name for name in dict.fromkeys([*_PAPER_ORDER, *run.record["methods"], *present]) if name in present
    ]
    return sorted(names, key=lambda name: _sign(run, name) == _FLOOR)


def _sign(run: Run, method: str) -> str:
    facts = run.method(method)
    return _QUERIES if facts.get("queries") else _FLOOR if facts.get("sees_hidden_labels") else ""


def method_label(run: Run, method: str) -> str:
    return method + _sign(run, method)


def sizes_label(labeled: int, unlabeled: int) -> str:
    return f"{labeled:,} labelled + {unlabeled:,} unlabelled"


def dataset_label(run: Run, cell: pd.Series) -> str:
    """A cell's data set, with its parameters."""
    values = (f"{name} = {cell[name]}" for name in run.parameters if pd.notna(cell[name]))
    return ", ".join([cell["dataset"], *values])


def error_name(run: Run) -> str:
    return "error" if all(facts.get("exact") for facts in run.record["datasets"].values()) else "test error"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def caveats(run: Run) -> list[str]:
    """What must be said wherever this run's errors are shown."""
    sentences = []
    if not run.finished:
        sentences.append(f"UNFINISHED: {run.progress}. Run its config again to finish it.")
    summary = run.summary
    oracles = summary["method"][summary["tuning"] == "test"].unique()
    if len(oracles):
        whom = "" if (summary["tuning"] == "test").all() else f" for {listed(oracles)}"
        sentences.append(
            f"Oracle{whom}: each replication is tuned on its {error_name(run)}, so these are lower bounds "
            "that no user can reach."
        )
    if len(honest := summary["method"][summary["tuning"] == "ge"].unique()):
        whom = f" for {listed(honest)}" if len(oracles) else ""
        sentences.append(f"Tuned without test labels{whom}, by estimated generalisation error.")
    return sentences


def label_notes(run: Run) -> list[str]:
    """Explain the signs that `method_label` adds."""
    signs = {_sign(run, name) for name in run.summary["method"].unique()}
    return [f"{sign} {note}" for sign, note in _SIGN_NOTES.items() if sign in signs]


def half_widths(cells: pd.DataFrame) -> pd.Series:
    """Half the width of each cell's 95% t interval."""
    return cells["se"] * stdtrit(cells["replications"] - 1, 1 - LEVEL / 2)


def against(table: pd.DataFrame, method: str, keys: list[str]) -> pd.DataFrame:
    """The other methods' rows, each with `reference`: the error of `method` at the same keys.

    That is its error with the same kernel, or failing that with none. A row without a kernel of its own is
    compared with the linear one.
    """
    chosen = table["method"] == method
    references = table.loc[chosen, [*keys, "kernel", "error"]].rename(columns={"error": "reference"})
    others = table[~chosen]
    kernels = others["kernel"].replace(NO_KERNEL, "linear")
    same, plain = (
        others[keys].assign(kernel=kernel).merge(references, how="left")["reference"].to_numpy(float)
        for kernel in (kernels, NO_KERNEL)
    )
    return others.assign(reference=np.where(np.isnan(same), plain, same)).dropna(subset="reference")


def paired_tests(run: Run, method: str = SVM) -> pd.DataFrame:
    """For each cell: the mean `difference` of its error from `method`'s on the same splits, its
    `difference_se`, and the two-sided `p` of a paired t test."""
    pairs = against(run.replications, method, [*case_columns(run), "replication"])
    # Errors that are equal but for the order of a sum must not count as a steady difference.
    differences = pairs.assign(difference=(pairs["error"].astype(float) - pairs["reference"]).round(12))
    tests = differences.groupby(run.cell_columns, dropna=False)["difference"].agg(["mean", "sem", "size"])
    p = 2 * stdtr(tests["size"] - 1, -(tests["mean"] / tests["sem"]).abs())
    return pd.DataFrame({"difference": tests["mean"], "difference_se": tests["sem"], "p": p}).reset_index()


@dataclass(frozen=True)
class Standing:
    """One method's errors against the baseline's, over the data sets."""

    method: str
    kernel: str
    cells: pd.DataFrame
    ratio: float
    """The geometric mean of error / baseline's error; NaN if the baseline ever makes no error."""
    worst_loss: float
    """The greatest error − baseline's error."""
    worst_case: pd.Series


def standings(run: Run, cells: pd.DataFrame) -> list[Standing]:
    result = []
    pairs = against(cells, BASELINE, case_columns(run))
    for (method, kernel), rows in pairs.groupby(["method", "kernel"], sort=False):
        losses = rows["error"] - rows["reference"]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(losses == 0, 1, rows["error"] / rows["reference"])
            ratio = np.exp(np.log(ratios).mean()) if np.isfinite(ratios).all() else np.nan
        result.append(Standing(method, kernel, rows, ratio, losses.max(), rows.loc[losses.idxmax()]))
    return result
