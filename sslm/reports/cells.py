"""A run's cells, each being one row of its summary: their order, and how they compare with a baseline's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from sslm.reports.paper import with_paper
from sslm.runfolder import ERROR, METRICS, NO_KERNEL, Metric, Run

SVM = "svm"
BASELINE = "baseline"
LEVEL = 0.05
SIZE_NAMES = {"labeled": "labelled", "unlabeled": "unlabelled"}
SIZE_COLUMNS = list(SIZE_NAMES)
TIE_DECIMALS = 12
"""Figures that are equal but for the order of a sum agree to this many decimals."""

_PAPER_ORDER = [BASELINE, SVM, "tsvm", "graph", "ssvm", "spsi", "espsi"]
_KERNEL_ORDER = ["linear", "gaussian", NO_KERNEL]


def case_columns(run: Run) -> list[str]:
    """The columns that name one way to draw splits. Cells that agree in them share their splits."""
    return ["dataset", *run.parameters, *SIZE_COLUMNS]


def is_floor(run: Run, method: str) -> bool:
    """Whether the method sees all the hidden labels, and so shows what could be had rather than competing."""
    facts = run.method(method)
    return bool(facts.get("sees_hidden_labels")) and not facts.get("queries")


def method_order(run: Run) -> list[str]:
    """The paper's methods in its order, then the others in the config's, then those that are a floor."""
    present = list(run.summary["method"].unique())
    order = [*_PAPER_ORDER, *run.record["methods"], *present]

    def place(name: str) -> tuple[bool, int]:
        return is_floor(run, name), order.index(run.method(name).get("namesake", name))

    return sorted(present, key=place)


def ordered_cells(run: Run, methods: list[str]) -> pd.DataFrame:
    """The summary with the published figures, sorted for display."""
    orders = {"dataset": list(run.record["datasets"]), "kernel": _KERNEL_ORDER, "method": methods}
    orders |= {name: [] for name in run.parameters}  # as in the config

    def rank(column: pd.Series) -> pd.Series:
        if column.name not in orders:
            return column
        order = dict.fromkeys([*orders[column.name], *column])
        return column.map({name: position for position, name in enumerate(order)})

    return with_paper(run).sort_values([*case_columns(run), "kernel", "method"], key=rank, ignore_index=True)


def by_size(run: Run, cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Named groups that hold each data set once, since a mean over a learning curve would hide the sizes."""
    cases = cells.drop_duplicates(case_columns(run))
    choices: list[list[str]] = [[], ["labeled"], ["unlabeled"], SIZE_COLUMNS]
    columns = next(
        each for each in choices if not cases.duplicated(["dataset", *run.parameters, *each]).any()
    )
    for sizes, group in cells.groupby(columns) if columns else [((), cells)]:
        parts = [f"{size:,} {SIZE_NAMES[column]}" for size, column in zip(sizes, columns, strict=True)]
        yield " + ".join(parts), group


def matching_kernel(kernel: str, available: Collection[str]) -> str:
    """Which of the available kernels to set beside this one: the same, or else the simplest."""
    return kernel if kernel in available else min(available, key=_KERNEL_ORDER.index)


def against(table: pd.DataFrame, baseline: str, keys: list[str], column: str) -> pd.DataFrame:
    """The other methods' rows, each with `reference`: the baseline's `column` at the same keys."""
    table = table.dropna(subset=column)
    is_baseline = table["method"] == baseline
    references = table.loc[is_baseline, [*keys, "kernel", column]]
    references = references.rename(columns={"kernel": "reference_kernel", column: "reference"})
    if references.empty:
        return table[:0].assign(reference=np.nan)
    available = set(references["reference_kernel"])
    matches = {kernel: matching_kernel(kernel, available) for kernel in table["kernel"].unique()}
    others = table[~is_baseline]
    others = others.assign(reference_kernel=others["kernel"].map(matches))
    return others.merge(references, on=[*keys, "reference_kernel"])


def paired_tests(run: Run, baseline: str = SVM, metric: str = ERROR) -> pd.DataFrame:
    """For each cell: the mean `difference` of its metric from the baseline's on the same splits, its
    `difference_se`, and the two-sided `p` of a paired t test."""
    pairs = against(run.replications, baseline, [*case_columns(run), "replication"], metric)
    pairs["difference"] = (pairs[metric] - pairs["reference"]).round(TIE_DECIMALS)
    tests = pairs.groupby(run.cell_columns, dropna=False)["difference"].agg(["mean", "sem", "size"])
    p = 2 * stdtr(tests["size"] - 1, -(tests["mean"] / tests["sem"]).abs())
    return pd.DataFrame({"difference": tests["mean"], "difference_se": tests["sem"], "p": p}).reset_index()


def loss_sign(metric: Metric) -> int:
    """The factor that makes a lower figure the better one."""
    return -1 if metric.higher_is_better else 1


@dataclass(frozen=True)
class Standing:
    """One method's figures against the baseline's, over the data sets."""

    method: str
    kernel: str
    cells: pd.DataFrame
    ratio: float
    """The geometric mean of its figure / the baseline's; NaN if the baseline's alone is ever 0."""
    worst_loss: float
    """The most by which it is worse than the baseline."""
    worst_case: pd.Series


def standings(run: Run, cells: pd.DataFrame, baseline: str = BASELINE, metric: str = ERROR) -> list[Standing]:
    result = []
    pairs = against(cells, baseline, case_columns(run), metric)
    for (method, kernel), rows in pairs.groupby(["method", "kernel"], sort=False):
        losses = loss_sign(METRICS[metric]) * (rows[metric] - rows["reference"])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(losses == 0, 1, rows[metric] / rows["reference"])
            ratio = np.exp(np.log(ratios).mean()) if np.isfinite(ratios).all() else np.nan
        result.append(Standing(method, kernel, rows, ratio, losses.max(), rows.loc[losses.idxmax()]))
    return result
