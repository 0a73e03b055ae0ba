"""Draws Figures 2 and 3 of Wang and Shen (2007), from fits that were made elsewhere."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sslm.reports import style
from sslm.reports.style import Handles
from sslm.reports.wording import sizes_label

if TYPE_CHECKING:
    from sslm.datasets.splits import Split

# The colour, dashes and width of f, g, the SVM and the best rule.
_BOUNDARY_LOOKS: list[tuple[str, Any, float]] = [
    (style.COLOURS[0], "-", 2.2),
    (style.COLOURS[2], "-.", 1.5),
    (style.COLOURS[1], "--", 1.8),
    ("black", ":", 1.5),
]


def describe_sample(dataset: str, split: Split, seed: int) -> str:
    sizes = sizes_label(split.n_labeled, len(split.training) - split.n_labeled)
    return f"one sample of {dataset} ({sizes}, seed {seed})"


def describe_costs(costs: Sequence[float]) -> str:
    return ", ".join(f"C{number} = {value:.3g}" for number, value in enumerate(costs, 1))


@style.styled()
def estimated_error_figure(
    subject: str, values: Sequence[float], estimates: np.ndarray, best: Sequence[int]
) -> Figure:
    """Figure 2: `estimates`, as (C1, C2, C3), over each pair of costs, at the least over the third."""
    figure, axes = style.panels(
        3,
        3,
        (3.7, 2.8),
        f"Estimated generalisation error (GE) of {subject}",
        "Each panel shows the least GE over the third cost, on its own colour scale. No test label is used.",
    )
    exponents = np.log10(values)
    ticks = np.unique(exponents.round())
    labels = [f"{10**power:g}" for power in ticks]
    look: dict[str, Any] = {"marker": "*", "markersize": 13, "color": "white", "markeredgecolor": "black"}
    for ax, (x, y) in zip(axes, [(0, 1), (1, 2), (2, 0)], strict=True):
        surface = np.moveaxis(estimates, (y, x), (0, 1)).min(axis=2)
        mesh = ax.pcolormesh(exponents, exponents, surface, cmap="cividis", rasterized=True)
        figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.05, 1))).ax.set_title("GE")
        (star,) = ax.plot(exponents[best[x]], exponents[best[y]], linestyle="none", clip_on=False, **look)
        ax.set_xticks(ticks, labels)
        ax.set_yticks(ticks, labels)
        ax.set(xlabel=f"C{x + 1}", ylabel=f"C{y + 1}", aspect="equal")
    chosen = describe_costs([values[index] for index in best])
    style.legend(figure, {f"chosen: {chosen}; GE = {estimates.min():.3f}": star})
    return figure


@style.styled()
def boundary_figure(
    subject: str,
    caption: str,
    split: Split,
    surfaces: Mapping[str, pd.DataFrame],
    errors: Mapping[str, float],
) -> Figure:
    """Figure 3: where each surface of scores changes sign, over the training rows."""
    figure, (ax,) = style.panels(
        1, 1, (6.5, 5.2), f"Boundaries on {subject}", f"{caption} In brackets: test errors."
    )
    handles = _draw_rows(ax, split)
    for (name, surface), (colour, dashes, width) in zip(surfaces.items(), _BOUNDARY_LOOKS, strict=True):
        label, scores = f"{name} ({errors[name]:.3f})", surface.to_numpy()
        if scores.min() < 0 < scores.max():
            ax.contour(
                surface.columns,
                surface.index,
                scores,
                [0],
                colors=colour,
                linestyles=dashes,
                linewidths=width,
            )
        else:
            label += ", one class here"
        handles[label] = Line2D([], [], color=colour, linestyle=dashes, linewidth=width)
    ax.set(xlabel=split.training.columns[0], ylabel=split.training.columns[1])
    style.legend(figure, handles, columns=3)
    return figure


def _draw_rows(ax: Axes, split: Split) -> Handles:
    rows = split.training.to_numpy()
    handles: Handles = {}
    for number, (marker, face) in enumerate([("o", "white"), ("^", "black")]):
        x, y = rows[: split.n_labeled][split.classes == number].T
        label = f"labelled {split.data.class_names[number]}"
        handles[label] = ax.scatter(x, y, 60, face, marker=marker, edgecolors="black", zorder=3)
    x, y = rows[split.n_labeled :].T
    return handles | {"unlabelled": ax.scatter(x, y, 9, "0.65", linewidths=0)}
