"""Pictures of a run: each method's mean with its interval, and learning curves where a size varies."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sslm.reports import style, wording
from sslm.reports.cells import SIZE_COLUMNS, SIZE_NAMES, case_columns
from sslm.reports.report import Report
from sslm.reports.style import Handles
from sslm.runfolder import NO_KERNEL

_NORMAL_95 = 1.96
_KERNEL_SERIES = {"linear": 0, "gaussian": 1, NO_KERNEL: 2}


class Panel(NamedTuple):
    title: str
    cells: pd.DataFrame
    along: str = ""
    """The column that a curve runs along."""


def run_figures(report: Report) -> Iterator[tuple[str, Figure]]:
    """Each picture of a run, with a word for its file's name."""
    cells = report.cells
    points: list[Panel] = []
    curves: list[Panel] = []
    for _, group in cells.groupby(["dataset", *report.run.parameters], sort=False, dropna=False):
        first = group.iloc[0]
        name = wording.dataset_label(report.run, first)
        if len(group.drop_duplicates(SIZE_COLUMNS)) == 1:
            points.append(Panel(f"{name}: {first['labeled']:,} + {first['unlabeled']:,} rows", group))
        else:
            curves += _curve_panels(name, group)
    marks = len(cells.drop_duplicates(["method", "kernel"]))
    inches_a_mark = 0.224 if cells["paper_error"].notna().any() else 0.14
    for kind, panels, draw, size in (
        (report.kind() or "errors", points, _draw_means, (3.6, max(0.8 + inches_a_mark * marks, 1.5))),
        (report.kind("curves"), curves, _draw_curves, (3.8, 3.0)),
    ):
        for name, part in style.pages(kind, panels):
            yield name, _page(report, part, draw, size)


@style.styled()
def _page(
    report: Report,
    panels: list[Panel],
    draw: Callable[[Axes, Report, Panel], Handles],
    size: tuple[float, float],
) -> Figure:
    columns = style.columns_for(len(panels))
    if panels[0].along and report.cells["kernel"].nunique() > 1 and len(panels) % 2 == 0:
        columns = 2 if len(panels) <= 6 else 4  # keep a data set's two kernels side by side
    heading = f"{report.title}: mean {wording.measure_name(report)}, with 95% intervals"
    notes = [*wording.caveats(report), *wording.method_notes(report.run, report.methods)]
    figure, axes = style.panels(len(panels), columns, size, heading, " ".join(notes))
    handles: Handles = {}
    for panel, ax in zip(panels, axes, strict=True):
        ax.set_title(style.plain(panel.title, 42))
        handles |= draw(ax, report, panel)
    if len(handles) > 1 or panels[0].along:
        style.legend(figure, handles, 6 if panels[0].along else 4)
    return figure


def _draw_means(ax: Axes, report: Report, panel: Panel) -> Handles:
    """A row for each method, holding a point for each kernel and a hollow one for the paper's figure."""
    methods = [name for name in report.methods if name in set(panel.cells["method"])]
    has_paper = bool(panel.cells["paper_error"].notna().any())
    by_method = panel.cells.groupby("method")["kernel"]
    offsets = (by_method.cumcount() - (by_method.transform("size") - 1) / 2) * (0.42 if has_paper else 0.3)
    heights = panel.cells["method"].map({name: row for row, name in enumerate(methods)}) + offsets
    handles: Handles = {}
    greatest = report.metric.greatest
    look: dict[str, Any]
    for kernel, cells in panel.cells.groupby("kernel", sort=False):
        look = style.series(_KERNEL_SERIES[kernel]) | {"linestyle": "none", "markersize": 4.5}
        label = "no kernel" if kernel == NO_KERNEL else kernel
        y = heights[cells.index] - 0.1 * has_paper
        handles[label] = ax.errorbar(cells["value"], y, xerr=style.error_bars(cells, greatest), **look).lines[
            0
        ]
        if cells["paper_error"].notna().any():
            look |= {"markerfacecolor": "white", "elinewidth": 0.7}
            published = cells.assign(value=cells["paper_error"], half_width=_NORMAL_95 * cells["paper_se"])
            bars = ax.errorbar(published["value"], y + 0.2, xerr=style.error_bars(published), **look)
            handles[f"{label}, published"] = bars.lines[0]
    for row in range(0, len(methods), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
    labels = [style.plain(wording.method_label(report.run, name), 24) for name in methods]
    ax.set_yticks(range(len(methods)), labels)
    ax.tick_params(axis="y", length=0)
    ax.set(ylim=(len(methods) - 0.5, -0.5), xlabel=wording.measure_name(report))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.grid(axis="x")
    handles |= _baseline_lines(ax, report, panel) | _bayes_line(ax.axvline, report, panel)
    ax.set_xlim(left=max(ax.get_xlim()[0], -0.02 * ax.get_xlim()[1]))
    return handles


def _curve_panels(name: str, cells: pd.DataFrame) -> Iterator[Panel]:
    """A panel for each kernel, and for each value of the other size if the two sizes are crossed."""
    sizes = cells.drop_duplicates(SIZE_COLUMNS)
    along, other = sorted(SIZE_COLUMNS, key=lambda column: -sizes[column].nunique())
    in_step = not sizes[along].duplicated().any() and sizes[other].nunique() > 1
    for count, group in [(None, cells)] if in_step else cells.groupby(other):
        held = "" if in_step else f", {count:,} {SIZE_NAMES[other]}"
        kernels = [kernel for kernel in group["kernel"].unique() if kernel != NO_KERNEL]
        for kernel in kernels or [NO_KERNEL]:
            title = f"{name}{held}, {kernel}" if kernels else name + held
            yield Panel(title, group[group["kernel"].isin([kernel, NO_KERNEL])], along)


def _draw_curves(ax: Axes, report: Report, panel: Panel) -> Handles:
    handles: Handles = {}
    published: Handles = {}
    ticks = np.unique(panel.cells[panel.along])
    logarithmic = ticks[0] > 0 and ticks[-1] >= 4 * ticks[0]
    ax.set_xscale("log" if logarithmic else "linear")
    methods = report.methods
    for number, method in enumerate(methods):
        cells = panel.cells[panel.cells["method"] == method].sort_values(panel.along)
        if cells.empty:
            continue
        # Each method steps aside by a little of the axis, so that the intervals do not hide each other.
        aside = (number - (len(methods) - 1) / 2) * min(0.012, 0.07 / len(methods))
        x = cells[panel.along]
        x = x * (ticks[-1] / ticks[0]) ** aside if logarithmic else x + (ticks[-1] - ticks[0]) * aside
        look: dict[str, Any] = style.series(number) | {"markersize": 4.5, "linewidth": 1.3}
        reaches = style.error_bars(cells, report.metric.greatest)
        bars = ax.errorbar(x, cells["value"], yerr=reaches, elinewidth=0.7, **look)
        handles[wording.method_label(report.run, method)] = bars.lines[0]
        if cells["paper_error"].notna().any():
            look |= {"linestyle": "none", "markerfacecolor": "white"}
            (published["hollow: published"],) = ax.plot(x, cells["paper_error"], **look)
    style.size_ticks(ax, ticks)
    values = panel.cells["value"]
    if values.max() > 100 * values[values > 0].min():
        ax.set_yscale("log", nonpositive="mask")
    ax.set(xlabel=f"{SIZE_NAMES[panel.along]} rows", ylabel=wording.measure_name(report))
    ax.grid()
    return handles | published | _bayes_line(ax.axhline, report, panel)


def _baseline_lines(ax: Axes, report: Report, panel: Panel) -> Handles:
    """A line at the chosen baseline's mean, for each of its kernels."""
    case = panel.cells[case_columns(report.run)].drop_duplicates()
    cells = report.all_cells.merge(case)
    handles: Handles = {}
    for cell in cells[cells["method"] == report.choices.baseline].itertuples():
        colour = style.series(_KERNEL_SERIES[cell.kernel])["color"]
        label = cell.method if cell.kernel == NO_KERNEL else f"{cell.method}, {cell.kernel}"
        handles[label] = ax.axvline(cell.value, color=colour, linestyle="--", linewidth=0.8)
    return handles


def _bayes_line(draw: Callable[..., Artist], report: Report, panel: Panel) -> Handles:
    bayes = report.shows_error and report.run.dataset(panel.cells["dataset"].iloc[0]).get("bayes_error")
    return {"Bayes error": draw(bayes, color="0.35", linestyle=":", linewidth=1)} if bayes else {}
