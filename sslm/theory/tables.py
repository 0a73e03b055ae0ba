"""How fast the errors of the convergence experiments fall, beside how fast the theory says that they must."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sslm.reports import wording
from sslm.reports.cells import SVM
from sslm.reports.render import Entry, Row, Section, Table
from sslm.reports.report import Report
from sslm.reports.tables import Cell, Line, figure_line
from sslm.reports.wording import format_error
from sslm.runfolder import COUNT, NO_KERNEL, Run
from sslm.theory import bounds
from sslm.theory.columns import BOUND, EXACT_ERROR, ONE_OVER_N, REGRET, ROBUSTNESS, VACUOUS_BELOW

_NORMAL_95 = 1.96
_MOST_RELATIVE_SE = 1 / 3


class Slope(NamedTuple):
    value: float
    half_width: float
    """Of the 95% interval, from the Monte Carlo error of the points."""

    def text(self, form: str) -> str:
        if math.isnan(self.value):
            return ""
        low, high = self.value - self.half_width, self.value + self.half_width
        return f"{self.value:{form}}" + ("" if math.isnan(low) else f" ({low:{form}} to {high:{form}})")


def log_slope(x: Any, y: Any, relative_se: Any) -> Slope:
    """The least-squares slope of log y on x, over the points with y > 0, which must be independent."""
    positive = np.asarray(y, float) > 0
    x, y, relative_se = np.array([x, y, relative_se], float)[:, positive]
    if len(x) < 2:
        return Slope(math.nan, math.nan)
    weights = (x - x.mean()) / np.square(x - x.mean()).sum()
    return Slope(weights @ np.log(y), _NORMAL_95 * float(np.linalg.norm(weights * relative_se)))


def most_replicated(cells: pd.DataFrame) -> pd.DataFrame:
    """The sizes that were given enough replications to see rare errors."""
    return cells[cells["replications"] == cells["replications"].max()]


class Decay(NamedTuple):
    """The exponential fall in n of one method's error on one distribution."""

    cell: pd.Series
    rate: Slope
    sizes: pd.Series


def decays(run: Run, cells: pd.DataFrame) -> Iterator[Decay]:
    if ROBUSTNESS not in cells:
        return
    cells = cells[cells[ROBUSTNESS].notna() & (cells["q"] != ONE_OVER_N)]
    for _, curve in cells.groupby(
        ["dataset", *run.parameters, "unlabeled", "method"], sort=False, dropna=False
    ):
        seen = most_replicated(curve)
        seen = seen[(seen["se"] < _MOST_RELATIVE_SE * seen["error"]) & (seen[ROBUSTNESS] > 0)]
        slope = log_slope(seen["labeled"], seen["error"], seen["se"] / seen["error"])
        yield Decay(curve.iloc[0], Slope(-slope.value, slope.half_width), seen["labeled"])


def regret_curves(run: Run, cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each method's cells along the unlabelled rows, with the `median` regret and its interval's ends."""
    if REGRET not in cells:
        return
    rows = run.replications
    # The median of blocks' means would be another figure.
    rows = rows[rows[COUNT] == 1] if COUNT in rows else rows
    regrets = rows.groupby(run.cell_columns, dropna=False)[REGRET]
    medians = regrets.agg(
        median="median", median_low=lambda v: _median_end(v, -1), median_high=lambda v: _median_end(v, 1)
    )
    cells = cells[cells[REGRET].notna() & (cells["unlabeled"] > 0)]
    cells = cells.merge(medians.reset_index(), how="left", on=run.cell_columns)
    keys = ["dataset", *run.parameters, "labeled", "kernel", "method"]
    yield from (curve for _, curve in cells.groupby(keys, sort=False, dropna=False) if len(curve) > 1)


def _median_end(values: pd.Series, side: int) -> float:
    """The count of values below the true median is binomial, whatever their distribution."""
    share = 0.5 + side * _NORMAL_95 / (2 * math.sqrt(len(values)))
    return values.quantile(share) if 0 <= share <= 1 else math.nan


def regret_slopes(curve: pd.DataFrame) -> tuple[Slope, Slope]:
    """The log-log slopes of the mean regret and of the median."""
    x = np.log(curve["unlabeled"].astype(float))
    spread = np.log(curve["median_high"].where(lambda v: v > 0) / curve["median_low"].where(lambda v: v > 0))
    return (
        log_slope(x, curve[REGRET], curve["se"] / curve[REGRET]),
        log_slope(x, curve["median"], spread / (2 * _NORMAL_95)),
    )


class Order(NamedTuple):
    """u^power·(log u)^logs: the order of Wang and Shen's upper bound on the regret."""

    power: float
    logs: float

    def at(self, sizes: pd.Series) -> pd.Series:
        return sizes.astype(float) ** self.power * np.log(sizes.astype(float)) ** self.logs


def order_of(run: Run, cell: pd.Series) -> Order | None:
    method = run.method(cell["method"]).get("method")
    if method == "spsi":
        power = (float(cell["theta"]) + 1) / 2
        return Order(-power, power) if cell["kernel"] == "linear" else Order(-0.5, 1.5)
    return Order(0, 0) if method == SVM else None


def _against_exact(cell: Cell) -> Entry:
    z = f" z={(cell['error'] - cell[EXACT_ERROR]) / cell['se']:+z.1f}" if cell["se"] > 0 else ""
    return Entry(format_error(cell[EXACT_ERROR]), mark=z)


def _scaled(cell: Cell) -> Entry:
    return Entry(f"{math.e * cell['labeled'] * cell['error']:.3f}" if cell["q"] == ONE_OVER_N else "")


def _bound(cell: Cell) -> Entry:
    return Entry(format_error(cell[BOUND]) if cell[BOUND] < 1 else "")


LINES = [
    figure_line("regret", REGRET, "the error less the Bayes error."),
    Line(
        "exact",
        EXACT_ERROR,
        _against_exact,
        "the expected error by Zhang's formula, and the measured one less that, in standard errors.",
    ),
    Line("× e n", "q", _scaled, "the error over 1/(e n)."),
    Line("bound", BOUND, _bound, "Zhang's bound on the expected error, where it is below 1."),
]
"""What the convergence experiments add under each row of errors."""


def notes(report: Report) -> list[str]:
    """What they add under the table of errors."""
    cells, sentences = report.cells, []
    if names := [name for name in cells["dataset"].unique() if report.run.dataset(name).get("exact")]:
        sentences.append(
            f"On {wording.listed(names)}, a built-in method's error is computed from the distribution."
        )
    if BOUND in cells and cells[BOUND].min() >= 1:
        sentences.append("Zhang's bound on the error is vacuous at every one of these sizes.")
    return sentences


def tables(report: Report) -> list[Table]:
    """The further tables that the run has the columns for."""
    return [table for table in (_decay_table(report), _slope_table(report)) if table.sections]


def _decay_table(report: Report) -> Table:
    run, cells = report.run, report.cells
    sections: dict[str, list[Row]] = {}
    for cell, rate, sizes in decays(run, cells):
        needed = cell.get(VACUOUS_BELOW, math.nan)
        texts = [
            f"{cell[ROBUSTNESS]:.2g}",
            f"{float(bounds.rate(cell[ROBUSTNESS])):.1e}" if cell[ROBUSTNESS] > 0 else "",
            "any n" if math.isnan(needed) else f"{needed:,.0f}",
            rate.text(".3g"),
            f"{sizes.min():,} to {sizes.max():,}" if len(sizes) > 1 else "",
        ]
        row = Row(cell["method"], [Entry(text) for text in texts])
        sections.setdefault(wording.dataset_label(run, cell), []).append(row)
    caption = "The error's exponential fall in n, measured (95% interval) and as Zhang's bound guarantees it."
    explanations = [
        # In words, since a redirected terminal may have no Greek letters.
        "robustness: lambda·gamma/M², where gamma is the least margin of the distribution's own solution. If "
        "it is not above 0, that solution itself errs, and the bound is the general one, which adds the "
        "chance of a margin of at most gamma, at the best gamma.",
        "vacuous below: the n from which the bound on the error is under 1.",
        "measured rate: minus the slope of log error on n, over the most replicated sizes whose standard "
        "error is under a third of the error.",
    ]
    return Table(
        report.title,
        " ".join([caption, *wording.caveats(report)]),
        ["robustness", "bound's rate", "vacuous below", "measured rate", "over n"],
        [Section(name, "", rows) for name, rows in sections.items()],
        explanations,
        "decay",
    )


def _slope_table(report: Report) -> Table:
    run, cells = report.run, report.cells
    sections: dict[tuple[str, str], list[Row]] = {}
    for curve in regret_curves(run, cells):
        cell = curve.iloc[0]
        texts, unlabeled = ["", ""], curve["unlabeled"]
        if order := order_of(run, cell):
            with_log = log_slope(np.log(unlabeled), order.at(unlabeled), np.zeros(len(unlabeled)))
            texts = [f"{order.power:.2f}", f"{with_log.value:z.2f}"]
        texts += [slope.text("z.2f") for slope in regret_slopes(curve)]
        label = wording.method_label(run, cell["method"])
        if cell["kernel"] != NO_KERNEL:
            label += f", {cell['kernel']}"
        sizes = (
            f"{cell['labeled']:,} labelled, {cell['unlabeled']:,} to {curve['unlabeled'].max():,} unlabelled"
        )
        row = Row(label, [Entry(text) for text in texts])
        sections.setdefault((wording.dataset_label(run, cell), sizes), []).append(row)
    caption = "The slope of log regret on log unlabelled rows (95% interval)."
    return Table(
        report.title,
        " ".join([caption, *wording.caveats(report)]),
        ["theory", "with log", "mean regret", "median regret"],
        [Section(*heading, rows) for heading, rows in sections.items()],
        [
            "theory: the power of u in Wang and Shen's upper bound.",
            "with log: that bound's slope over these sizes, with its logarithm.",
            "A few unlucky labelled samples make up most of a mean, so its interval can be too narrow. "
            "svm uses no unlabelled row: its slopes show what chance alone does.",
            *wording.method_notes(run, report.methods),
        ],
        "slopes",
    )
