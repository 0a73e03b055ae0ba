"""Pictures of the convergence experiments: what was measured, with what the theory says."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from sslm.reports import style, wording
from sslm.reports.report import Report
from sslm.reports.style import Handles
from sslm.runfolder import Run
from sslm.theory import bounds
from sslm.theory import tables as convergence
from sslm.theory.columns import (
    BEYOND,
    BOUND,
    DISTANCE,
    DISTANCE_BOUND,
    EXACT_ERROR,
    ONE_OVER_N,
    REGRET,
    ROBUSTNESS,
)
from sslm.theory.distributions import Clusters
from sslm.theory.population import Solution, behind_bounds, of_clusters

_SIZE = (3.6, 2.8)
_LAMBDAS = np.geomspace(1e-5, 1, 51)
_GREY: dict[str, Any] = {"color": "0.35", "linewidth": 1}


def without_own_curves(report: Report) -> Report:
    """The report less the learning curves that `figures` draws with Zhang's bound."""
    cells = report.all_cells
    if BOUND not in cells:
        return report

    def is_plain(group: pd.DataFrame) -> bool:
        return group[BOUND].isna().any() or group["labeled"].nunique() == 1

    datasets = cells.groupby(["dataset", *report.run.parameters], dropna=False)
    return replace(report, all_cells=datasets.filter(is_plain))


def figures(report: Report) -> Iterator[tuple[str, Figure]]:
    """Each picture that these cells have the columns for, with a word for its file's name."""
    run, cells = report.run, report.cells

    def having(column: str) -> list[pd.DataFrame]:
        chosen = cells[cells[column].notna()] if column in cells else cells[:0]
        groups = chosen.groupby(["dataset", *run.parameters, "unlabeled"], sort=False, dropna=False)
        return [group for _, group in groups if group["labeled"].nunique() > 1]

    pages: list[tuple[str, list[pd.DataFrame], Callable[..., Handles], str]] = [
        ("decay", having(BOUND), _draw_decay, "mean error, with 95% intervals"),
        ("bound", having(BOUND), _draw_bound, "mean error, and Zhang's bound out to where it falls below 1"),
        (
            "distance",
            having(DISTANCE),
            _draw_distance,
            "mean ‖wₙ(λ) − w*(λ)‖, and the integral of its tail bound",
        ),
        ("tail", having(DISTANCE), _draw_tail, "P(‖wₙ(λ) − w*(λ)‖ ≥ δ), and its bound"),
        (
            "regret",
            _regret_panels(run, cells),
            _draw_regret,
            "error less the Bayes error, with 95% intervals",
        ),
    ]
    for kind, groups, draw, heading in pages:
        for name, part in style.pages(kind, groups):
            yield name, _page(report, f"{report.title}: {heading}", part, draw)
    if curves := [group for group in having(ROBUSTNESS) if group["q"].iloc[0] != ONE_OVER_N]:
        yield "robustness", _robustness_figure(report, curves[: style.PANELS_A_PAGE])


@style.styled()
def _page(report: Report, heading: str, groups: list[pd.DataFrame], draw: Callable[..., Handles]) -> Figure:
    columns = style.columns_for(len(groups))
    caption = " ".join([*wording.caveats(report), *wording.method_notes(report.run, report.methods)])
    figure, axes = style.panels(len(groups), columns, _SIZE, heading, caption)
    handles: Handles = {}
    for group, ax in zip(groups, axes, strict=True):
        ax.set_title(style.plain(wording.dataset_label(report.run, group.iloc[0]), 46))
        ax.set(xscale="log", yscale="log", xlabel="labelled rows, n")
        ax.grid()
        handles |= draw(ax, report, group)
    style.legend(figure, handles)
    return figure


def _curves(report: Report, cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    for number, method in enumerate(report.methods):
        if len(curve := cells[cells["method"] == method]):
            yield wording.method_label(report.run, method), curve, style.series(number) | {"markersize": 4}


def _clusters(cell: pd.Series, n: float = 1) -> Clusters:
    spread, noise = (float(cell[name]) if pd.notna(cell.get(name)) else 0 for name in ("spread", "noise"))
    return Clusters(1 / n if cell["q"] == ONE_OVER_N else float(cell["q"]), spread, noise)


def _solution(run: Run, curve: pd.DataFrame) -> Solution:
    (lam,) = run.method(curve["method"].iloc[0]).get("lam", [0.0])
    return behind_bounds(_clusters(curve.iloc[0]), lam)


def _points(ax: Axes, curve: pd.DataFrame, column: str, look: dict[str, Any]) -> Any:
    """Zeros have no place on a logarithmic axis."""
    curve = curve[curve[column] > 0]
    spread = style.error_bars(curve) if column == "error" else None
    look = look | {"linestyle": "none", "elinewidth": 0.7}
    return ax.errorbar(curve["labeled"], curve[column], yerr=spread, **look).lines[0]


def _line(ax: Axes, x: Any, y: Any, look: dict[str, Any]) -> Line2D:
    return ax.plot(x, y, color=look["color"], linestyle=look["linestyle"], linewidth=1.2)[0]


def _draw_errors(ax: Axes, report: Report, cells: pd.DataFrame) -> Handles:
    handles = {name: _points(ax, curve, "error", look) for name, curve, look in _curves(report, cells)}
    cell, sizes = cells.iloc[0], cells["labeled"]
    if EXACT_ERROR in cells and cells[EXACT_ERROR].notna().any():
        whole = np.unique(np.geomspace(sizes.min(), sizes.max(), 200).round())
        exact = np.array([_clusters(cell, n).hard_margin_error(n) for n in whole.tolist()])
        (handles["exact"],) = ax.plot(whole, exact, zorder=1, **_GREY)
        if cell["q"] == ONE_OVER_N:
            (handles["1/(e n)"],) = ax.plot(whole, 1 / (np.exp(1) * whole), ":", color=style.COLOURS[1])
    seen = cells["error"][cells["error"] > 0]
    ax.set(ylabel="error", ylim=(min(seen.min() / 5 if len(seen) else 1, 0.02), 2))
    if noise := _clusters(cell).noise:
        handles["Bayes error"] = ax.axhline(noise, linestyle=":", **_GREY)
    return handles


def _draw_decay(ax: Axes, report: Report, cells: pd.DataFrame) -> Handles:
    """On these axes an exponential fall is straight; for q = 1/n, so is a power's."""
    if cells["q"].iloc[0] != ONE_OVER_N:
        cells = convergence.most_replicated(cells)
        ax.set_xscale("linear")
    handles = _draw_errors(ax, report, cells)
    for _, curve, _ in _curves(report, cells):
        name = "bound (1: vacuous)"
        (handles[name],) = ax.plot(curve["labeled"], curve[BOUND], "--", color="black", linewidth=1)
    return handles


def _reach(sizes: pd.Series, vacuous_below: float) -> np.ndarray:
    """Sizes from the measured ones to well beyond where a bound starts to fall."""
    return np.geomspace(
        sizes.min(), max(sizes.max(), 50 * vacuous_below if vacuous_below < np.inf else 0), 200
    )


def _draw_bound(ax: Axes, report: Report, cells: pd.DataFrame) -> Handles:
    handles = _draw_errors(ax, report, cells)
    for name, curve, look in _curves(report, cells):
        sizes, values = curve["labeled"], curve[BOUND]
        if curve["q"].iloc[0] != ONE_OVER_N:
            solution = _solution(report.run, curve)
            sizes = _reach(sizes, solution.sample_size(1.0, solution.useful_gamma))
            values = [solution.error_bound(n, solution.useful_gamma) for n in sizes]
        at = name if "lam" in report.run.method(curve["method"].iloc[0]) else "at the best λ"
        handles[f"bound, {at}"] = _line(ax, sizes, values, look)
    return handles


def _draw_distance(ax: Axes, report: Report, cells: pd.DataFrame) -> Handles:
    handles: Handles = {}
    for name, curve, look in _curves(report, cells):
        handles[name] = _points(ax, curve, DISTANCE, look)
        handles[f"bound, {name}"] = _line(ax, curve["labeled"], curve[DISTANCE_BOUND], look)
    ax.set_ylabel("distance")
    return handles


def _draw_tail(ax: Axes, report: Report, cells: pd.DataFrame) -> Handles:
    handles: Handles = {}
    column, delta = next(iter(BEYOND.items()))
    for name, curve, look in _curves(report, cells):
        handles[name] = _points(ax, curve, column, look)
        sizes = curve["labeled"]
        if curve["q"].iloc[0] != ONE_OVER_N:
            solution = _solution(report.run, curve)
            ratio = solution.lam * delta / solution.radius
            sizes = _reach(sizes, np.log(2) / bounds.rate(ratio))
            handles[f"bound, {name}"] = _line(ax, sizes, bounds.tail(sizes, ratio), look)
    ax.set(ylabel=f"P(distance ≥ {delta})", ylim=(1e-3, 2))
    return handles


@style.styled()
def _robustness_figure(report: Report, groups: list[pd.DataFrame]) -> Figure:
    run = report.run
    heading = f"{report.title}: the robustness λγ(λ)/M², the rate at which the error falls, and w*(λ)"
    figure, (along, rates, path) = style.panels(3, 3, (3.6, 3.2), heading, " ".join(wording.caveats(report)))
    handles: Handles = {}
    seen = []
    for number, group in enumerate(groups):
        look: dict[str, Any] = style.series(number) | {"markersize": 4.5}
        clusters = _clusters(group.iloc[0])
        if not clusters.separable:
            continue
        solutions, limit = [of_clusters(clusters, lam) for lam in _LAMBDAS], of_clusters(clusters, 0.0)
        _line(along, _LAMBDAS, [s.robustness if s.robustness > 0 else np.nan for s in solutions], look)
        _line(path, _LAMBDAS, [np.linalg.norm(s.weights - limit.weights) for s in solutions], look)
        handles[wording.dataset_label(run, group.iloc[0])] = Line2D([], [], **look)
        for cell, rate, _ in convergence.decays(run, group):
            if rate.value > 0:
                along.plot(_solution(run, cell.to_frame().T).lam, cell[ROBUSTNESS], **look)
                rates.errorbar(cell[ROBUSTNESS], rate.value, yerr=rate.half_width, **look)
                seen.append(cell[ROBUSTNESS])
    decades = np.log10(seen or [0.05])
    ratios = np.logspace(np.floor(decades.min()), np.floor(decades.max()) + 1)
    (handles["the bound's rate"],) = rates.plot(ratios, bounds.rate(ratios), "--", color="black", linewidth=1)
    along.set(xscale="log", yscale="log", xlabel="λ", ylabel="robustness", xlim=(_LAMBDAS[10], 1))
    along.set_ylim(bottom=ratios[0] / 10)
    rates.set(xscale="log", yscale="log", xlabel="robustness", ylabel="fall in log error for each row")
    rates.xaxis.set_minor_formatter(NullFormatter())
    path.set(xscale="log", xlabel="λ", ylabel="‖w*(λ) − w*‖")
    for ax in (along, rates, path):
        ax.grid()
    style.legend(figure, handles, 3)
    return figure


def _regret_panels(run: Run, cells: pd.DataFrame) -> list[pd.DataFrame]:
    if not (curves := list(convergence.regret_curves(run, cells))):
        return []
    keys = ["kernel", "dataset", *run.parameters, "labeled"]
    joined = pd.concat(curves).sort_values("kernel", key=lambda names: names != "linear", kind="stable")
    return [group for _, group in joined.groupby(keys, sort=False, dropna=False)]


def _draw_regret(ax: Axes, report: Report, cells: pd.DataFrame) -> Handles:
    handles: Handles = {}
    for number, (name, curve, look) in enumerate(_curves(report, cells)):
        x, median = curve["unlabeled"] * 1.06**number, curve["median"].where(curve["median"] > 0)
        look |= {"elinewidth": 0.7, "linewidth": 1.2, "linestyle": "-"}
        factor = np.exp(curve["half_width"] / curve[REGRET])  # the interval of the mean's logarithm
        spread = [curve[REGRET] * (1 - 1 / factor), curve[REGRET] * (factor - 1)]
        handles[f"{name}, mean"] = ax.errorbar(x, curve[REGRET], yerr=spread, **look).lines[0]
        look |= {"markerfacecolor": "white", "linestyle": "--"}
        spread = [median - curve["median_low"], curve["median_high"] - median]
        handles[f"{name}, median"] = ax.errorbar(x, median, yerr=spread, **look).lines[0]
        if (order := convergence.order_of(report.run, curve.iloc[0])) and order.power:
            shape, start = order.at(curve["unlabeled"].clip(lower=2)), median.fillna(curve[REGRET]).iloc[0]
            (handles["the theory's rate"],) = ax.plot(x, start * shape / shape.iloc[0], ":", color="black")
    cell, ticks = cells.iloc[0], np.unique(cells["unlabeled"])
    ax.set_title(f"{ax.get_title()}\n{cell['labeled']:,} labelled, kernel: {cell['kernel']}")
    ax.set(xlabel="unlabelled rows, u", ylabel="regret")
    style.size_ticks(ax, ticks)
    return handles
