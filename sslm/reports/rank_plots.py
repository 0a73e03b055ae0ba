"""The critical-difference figure: methods along an axis of mean rank, joined where no test parts them."""

import math
from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sslm.reports import rank_tables, style, wording
from sslm.reports.ranks import Ranking, rankings
from sslm.reports.report import Report
from sslm.reports.wording import BETTER, WORSE

# Heights are counted in lines of text, downwards from the axis.
_LINE_INCHES = 0.22
_BAR_SPACING = 0.45
_LONGEST_LABEL = 28
_BAR_LOOK: dict[str, Any] = {
    "color": style.COLOURS[0],
    "lw": 3.5,
    "solid_capstyle": "round",
    "clip_on": False,
}


def rank_figures(report: Report) -> Iterator[tuple[str, Figure]]:
    """A figure for each size, with a word for its file's name."""
    for ranking in rankings(report):
        sizes = ranking.name.replace(",", "").replace("+", "").split()
        yield report.kind("-".join(["ranks", *sizes])), _figure(report, ranking)


@style.styled()
def _figure(report: Report, ranking: Ranking) -> Figure:
    ranks = ranking.mean_ranks
    tests = rank_tables.tests_name(ranking)
    if baseline := report.choices.baseline:
        groups = []
        marks = {test.method: rank_tables.mark(test, test.method) for test in ranking.tests.itertuples()}
        key = f"{BETTER} better, {WORSE} worse than {baseline} ({tests})."
    else:
        groups, marks = ranking.groups(), {}
        key = f"A bar joins methods of which no two differ ({tests})."
    labels = {
        method: style.plain(f"{method}{marks.get(method, '')}", _LONGEST_LABEL) + f" ({rank:.2f})"
        for method, rank in ranks.items()
    }
    spacing = 1 + 0.7 * max(label.count("\n") for label in labels.values())
    first_label = _BAR_SPACING * len(groups) + 1
    per_side = math.ceil(len(ranks) / 2)
    depth = first_label + spacing * (per_side - 0.5)

    title = f"{report.title}: {rank_tables.summary(report, ranking)}"
    caption = " ".join([key, *wording.caveats(report), *rank_tables.notes(report, ranking)])
    figure, (ax,) = style.panels(1, 1, (6.5, _LINE_INCHES * depth), title, caption)
    _draw_axis(ax, len(ranks), depth)
    for place, (method, rank) in enumerate(ranks.items()):
        # The better half is named on the left, and lines never cross.
        left = place < per_side
        height = first_label + spacing * (place if left else len(ranks) - 1 - place)
        _draw_label(ax, labels[method], rank, 1 if left else len(ranks), height)
    for number, group in enumerate(groups, 1):
        ends = [ranks[group[0]], ranks[group[-1]]]
        height = _BAR_SPACING * number
        ax.plot(ends, [height, height], label="group", **_BAR_LOOK)
    return figure


def _draw_axis(ax: Axes, n_methods: int, depth: float) -> None:
    ax.set(xlim=(1, n_methods), ylim=(depth, 0), yticks=[], xlabel="mean rank")
    ax.xaxis.set_label_position("top")
    ax.xaxis.tick_top()
    ax.xaxis.set_major_locator(MaxNLocator(14, integer=True))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)


def _draw_label(ax: Axes, label: str, rank: float, edge: int, height: float) -> None:
    ax.plot([rank, rank, edge], [0, height, height], color="black", linewidth=0.8, clip_on=False)
    offset, alignment = (-4, "right") if edge == 1 else (4, "left")
    ax.annotate(label, (edge, height), (offset, 0), textcoords="offset points", ha=alignment, va="center")
