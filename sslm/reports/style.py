"""How pictures look, and how they are saved. Series differ in shape as well as colour, so grey will do."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.style import context

from sslm.errors import InputError
from sslm.reports.render import printable

Handles = dict[str, Artist]

PANELS_A_PAGE = 24
_HEADING_LINE_INCHES = 0.17
# Okabe and Ito's colours for colour-blind readers, without the yellow, which is faint on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9"]
_MARKERS = "os^Dv<P>X*h"
_DASHES = ["-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1))]
_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "sslm",
    "pdf.fonttype": 42,
}
# Without dates, the same results give the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def styled() -> Any:
    """A context, or a decorator, within which the user's matplotlibrc has no say."""
    return context(["default", _SETTINGS])


def series(number: int) -> dict[str, Any]:
    """Line properties. The lists' lengths are coprime, so combinations repeat only after hundreds."""
    choices: dict[str, Sequence[Any]] = {"color": COLOURS, "marker": _MARKERS, "linestyle": _DASHES}
    return {name: values[number % len(values)] for name, values in choices.items()}


def error_bars(cells: pd.DataFrame, greatest: float = 1.0) -> np.ndarray:
    """How far each cell's interval reaches below and above its value, cut at 0 and at `greatest`."""
    values, half_widths = cells["value"], cells["half_width"]
    return np.array([np.minimum(half_widths, values), np.minimum(half_widths, greatest - values)]).clip(0)


def plain(text: str, width: int = 1000) -> str:
    """Text that matplotlib will not read as a formula, wrapped at `width` characters."""
    return textwrap.fill(printable(text), width).replace("$", r"\$")


def panels(
    count: int, columns: int, size: tuple[float, float], title: str, caption: str
) -> tuple[Figure, list[Axes]]:
    """A titled figure with `count` panels of `size` inches."""
    rows = math.ceil(count / columns)
    width = max(columns * size[0], 6.5)
    heading = "\n".join(plain(text, int(width * 13.5)) for text in (title, caption))
    figure = Figure(
        (width, rows * size[1] + _HEADING_LINE_INCHES * heading.count("\n") + 0.7), layout="constrained"
    )
    figure.suptitle(heading, x=0.01, ha="left", fontsize=9)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def pages[Panel](kind: str, items: list[Panel]) -> Iterator[tuple[str, list[Panel]]]:
    """Each page's panels, with a word for its file's name."""
    for page, start in enumerate(range(0, len(items), PANELS_A_PAGE)):
        yield (f"{kind}-{page + 1}" if page else kind), items[start : start + PANELS_A_PAGE]


def columns_for(count: int) -> int:
    return 2 if count == 4 else min(count, 3 if count <= 12 else 4)


def size_ticks(ax: Axes, sizes: Any) -> None:
    """Mark the sizes that were run, or as many of them as fit."""
    sizes = sizes[:: math.ceil(len(sizes) / 7)]
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)


def legend(figure: Figure, handles: Mapping[str, Artist], columns: int = 6) -> None:
    # A leading space keeps matplotlib from dropping a name that starts with an underscore.
    labels = [f" {plain(label)}" for label in handles]
    fitting = int(figure.get_figwidth() / (0.65 + 0.065 * max(map(len, labels))))
    rows = math.ceil(len(labels) / max(1, min(columns, fitting)))
    columns = math.ceil(len(labels) / rows)
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns, handlelength=3)


@styled()
def save(figure: Figure, folder: Path, stem: str, formats: Sequence[str], brief: bool = False) -> list[Path]:
    """Write a file in each format. If `brief`, the heading goes to a text file instead of the picture."""
    paths = [folder / f"{stem}.{suffix}" for suffix in formats]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if brief:
            _move_heading(figure, folder / f"{stem}.txt")
        for path, suffix in zip(paths, formats, strict=True):
            figure.savefig(path, metadata=_METADATA[suffix])
            # Laying out takes longer than drawing, and every format has the same layout.
            figure.set_layout_engine(None)
    except OSError as error:
        raise InputError(
            f"cannot write to {folder} ({error.strerror}); name another folder with --out"
        ) from None
    return [*paths, folder / f"{stem}.txt"] if brief else paths


def _move_heading(figure: Figure, path: Path) -> None:
    heading = figure.get_suptitle()
    path.write_text(heading.replace(r"\$", "$") + "\n", encoding="utf-8")
    figure.suptitle("")
    figure.set_figheight(figure.get_figheight() - _HEADING_LINE_INCHES * heading.count("\n"))
