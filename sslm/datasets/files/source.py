"""What every table format boils down to: a header, and numbered rows of cells in batches."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslm.datasets.files.cells import fold
from sslm.errors import InputError

HEAD_ROWS = 100
"""The header is looked for in this many rows."""
Progress: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class Options:
    """What the user says about a file where it is ambiguous. Each field is a command-line option."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    missing: tuple[str, ...] = ()
    """More cell texts that mean a missing value."""


@dataclass(frozen=True)
class Wanted:
    """The names that mark the header row."""

    names: Sequence[str]
    target: str
    """Rows may stop short of this column, as they do when the last cell is an empty label."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, with their numbers as a spreadsheet would show them."""

    cells: pa.Table
    numbers: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.numbers)

    def where(self, keep: NDArray[np.bool_]) -> Rows:
        return self if keep.all() else Rows(self.cells.filter(keep), self.numbers[keep])


@dataclass(frozen=True)
class Source:
    """An open table. `read` yields the rows below the header from the start, empty ones included."""

    path: Path
    header: Sequence[str]
    """The header's cells as typed: perhaps blank or repeated."""
    read: Callable[[], Iterator[Rows]]
    description: str
    separator: str | None = None
    encoding: str | None = None

    @property
    def names(self) -> list[str]:
        """A distinct name for each column."""
        names, seen = [], Counter[str]()
        for number, cell in enumerate(self.header, 1):
            name = " ".join(cell.split()) or f"(column {number})"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def positions(self, wanted: Sequence[str]) -> list[int | None]:
        """Find columns by name. Letter case and spaces count only where they tell two columns apart."""
        exact = {name: at for at, name in enumerate(self.names)}
        folded = {fold(name): at for name, at in reversed(exact.items())}
        taken = {exact[name] for name in wanted if name in exact}
        loose = {name: at for name, at in folded.items() if at not in taken}
        return [exact[name] if name in exact else loose.get(fold(name)) for name in wanted]

    def position(self, name: str) -> int:
        (at,) = self.positions([name])
        if at is not None:
            return at
        close = difflib.get_close_matches(name, self.names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its header holds {listing(self.names)}."
        raise InputError(f"{self.path} has no column {name!r}. {hint}")

    def batches(self) -> Iterator[Rows]:
        """The rows that hold anything."""
        for rows in self.read():
            if len(filled := rows.where(~_empty(rows.cells))):
                yield filled


def _empty(cells: pa.Table) -> NDArray[np.bool_]:
    empty = np.ones(len(cells), bool)
    for column in cells.columns:
        blank = column.is_null()
        if pa.types.is_string(column.type):
            blank = pc.or_kleene(blank, pc.utf8_is_space(column))
        empty &= blank.to_numpy()
        if not empty.any():
            break
    return empty


def find_header(head: Sequence[Sequence[str]], wanted: Wanted) -> tuple[int, int]:
    """The header's position among a file's first rows, and how many of the wanted names it holds.

    Titles and notes above a table are narrower than it, so only rows over half as wide are considered.
    """
    widths = [sum(bool(cell.strip()) for cell in row) for row in head]
    names = {fold(name) for name in wanted.names}
    wide = [at for at, width in enumerate(widths) if 2 * width > max(widths)]
    matches = {at: len(names.intersection(map(fold, head[at]))) for at in wide}
    best = max(matches, key=matches.__getitem__)
    return best, matches[best]


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name if len(name) <= 40 else name[:39] + "…") for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
