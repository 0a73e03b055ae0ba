"""Compares methods over several data sets by their ranks (Demšar 2006, JMLR 7, 1-30).

Each data set counts once, with a method's mean over its replications. Friedman's test asks whether the
methods differ at all, and Wilcoxon's signed-rank tests, with Holm's correction, which of them do.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from sslm.errors import InputError
from sslm.reports.cells import LEVEL, by_size, is_floor, loss_sign, matching_kernel
from sslm.reports.report import Report
from sslm.reports.wording import dataset_label, method_label

# A summary has ten digits, so differences that agree to nine decimals are ties.
_DECIMALS = 9
# Up to this many data sets, p counts through every choice of the differences' signs.
_MOST_ENUMERATED = 13


@dataclass(frozen=True)
class Ranking:
    name: str
    """The sizes that it is for, if the run has several."""
    losses: pd.DataFrame
    """A row for each data set and a column for each method with one kernel. Lower is better."""
    tests: pd.DataFrame
    """See `wilcoxon_tests`."""
    left_out: Sequence[str] = ()
    """The data sets on which some method has no result."""

    @property
    def mean_ranks(self) -> pd.Series:
        """The best first. Methods that tie on a data set share the mean of their ranks."""
        return self.losses.rank(axis=1).mean().sort_values(kind="stable")

    def friedman(self) -> tuple[float, float] | None:
        """The χ² statistic, corrected for ties, and its p. It needs three methods, not all alike."""
        if self.losses.shape[1] < 3 or (self.losses.nunique(axis=1) == 1).all():
            return None
        statistic, p = stats.friedmanchisquare(*self.losses.to_numpy().T)
        return float(statistic), float(p)

    def critical_difference(self) -> float:
        """The least difference of two mean ranks that Nemenyi's test finds significant."""
        n_datasets, n_methods = self.losses.shape
        quantile = stats.studentized_range.ppf(1 - LEVEL, n_methods, np.inf) / math.sqrt(2)
        return quantile * math.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets))

    def datasets_needed(self) -> int:
        """With fewer no test can be significant, even if one method wins on all: then p = 2 / 2^n."""
        return math.floor(math.log2(2 * len(self.tests) / LEVEL)) + 1

    def groups(self) -> list[list[str]]:
        """The longest runs of methods, in order of mean rank, within which no pair differs."""
        order = list(self.mean_ranks.index)
        significant = self.tests[self.tests["holm_p"] < LEVEL]
        differing = set(map(frozenset, zip(significant["method"], significant["rival"], strict=True)))
        groups: list[list[str]] = []
        for start, first in enumerate(order):
            group = [first]
            for method in order[start + 1 :]:
                if any(frozenset((method, member)) in differing for member in group):
                    break
                group.append(method)
            if len(group) > 1 and not (groups and group[-1] in groups[-1]):
                groups.append(group)
        return groups


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Adjusted p values: rejecting those under a level errs, anywhere among them, at most that often."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def wilcoxon_tests(losses: pd.DataFrame, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """A row for each pair of columns: the `method`'s `wins`, `ties` and `losses` against its `rival`,
    whether its signed ranks are the `better`, the lesser rank sum as `statistic`, `p` and `holm_p`."""
    rows = []
    for method, rival in pairs:
        differences = (losses[method] - losses[rival]).round(_DECIMALS).to_numpy()
        signed_ranks = np.sign(differences) * stats.rankdata(abs(differences))
        rows.append(
            {
                "method": method,
                "rival": rival,
                "wins": np.sum(differences < 0),
                "ties": np.sum(differences == 0),
                "losses": np.sum(differences > 0),
                "better": signed_ranks.sum() < 0,
                "statistic": (math.comb(len(losses) + 1, 2) - abs(signed_ranks.sum())) / 2,
                "p": _wilcoxon_p(differences, signed_ranks),
            }
        )
    tests = pd.DataFrame(rows)
    return tests.assign(holm_p=holm(tests["p"].tolist()))


def _wilcoxon_p(differences: np.ndarray, signed_ranks: np.ndarray) -> float:
    """As Demšar does, the ranks of ties are split evenly between the two sides."""
    if len(differences) > _MOST_ENUMERATED:
        return stats.wilcoxon(differences, zero_method="zsplit").pvalue
    # scipy does the same, but takes most of a second for each pair that has a tie.
    sums = np.zeros(1)
    for rank in signed_ranks:
        sums = np.concatenate([sums + rank, sums - rank])
    return np.mean(abs(sums) >= abs(signed_ranks.sum()))


def ranked_methods(report: Report) -> list[str]:
    """Those that are shown, and a chosen baseline. A floor is ranked only if it is asked for by name."""
    choices = report.choices
    methods = [name for name in report.methods if choices.methods or not is_floor(report.run, name)]
    return list(dict.fromkeys([*methods, *filter(None, [choices.baseline])]))


def rankings(report: Report) -> list[Ranking]:
    """One for each size. A chosen baseline is tested against each method; otherwise every pair is tested."""
    run, cells = report.run, report.all_cells
    cells = cells[cells["method"].isin(ranked_methods(report)) & cells["value"].notna()]
    result = []
    for name, group in by_size(run, cells):
        labels = _labels(report, group)
        table = pd.DataFrame(
            {
                "dataset": [dataset_label(run, cell) for _, cell in group.iterrows()],
                "method": [labels[key] for key in zip(group["method"], group["kernel"], strict=True)],
                "loss": loss_sign(report.metric) * group["value"].to_numpy(float).round(_DECIMALS),
            }
        )
        losses = table.pivot_table("loss", "dataset", "method", sort=False)
        complete = losses.dropna()
        pairs = _pairs(labels, report.choices.baseline)
        if len(complete) > 1 and pairs:
            left_out = list(losses.index.difference(complete.index))
            result.append(Ranking(name, complete, wilcoxon_tests(complete, pairs), left_out))
    if not result:
        raise InputError(
            f"{run.path} cannot be ranked: --ranks needs the {report.metric.name} of two or more methods, "
            "each on the same two or more data sets"
        )
    return result


def _labels(report: Report, cells: pd.DataFrame) -> dict[tuple[str, str], str]:
    """A name for each method and kernel, which holds the kernel only if the method has several."""
    labels = {}
    for method, kernels in cells.groupby("method", sort=False)["kernel"].unique().items():
        for kernel in kernels:
            suffix = f", {kernel}" if len(kernels) > 1 else ""
            labels[method, kernel] = method_label(report.run, method) + suffix
    return labels


def _pairs(labels: dict[tuple[str, str], str], baseline: str | None) -> list[tuple[str, str]]:
    if not baseline:
        return list(itertools.combinations(labels.values(), 2))
    kernels = [kernel for method, kernel in labels if method == baseline]
    return [
        (label, labels[baseline, matching_kernel(kernel, kernels)])
        for (method, kernel), label in labels.items()
        if kernels and method != baseline
    ]
