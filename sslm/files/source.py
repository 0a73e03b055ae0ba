"""What every table format boils down to: a header, and numbered rows of cells in batches."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.files.cells import fold

HEAD_ROWS = 100
"""The header is looked for in this many rows."""
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_NO_HEADER = "If the file has no header, pass --no-header, which names the columns 1, 2, ..."
type Progress = Callable[[str], None]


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
    header: bool = True
    """Without one, the columns are named 1, 2, ..."""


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
    has_layout: bool = True
    """Whether an empty row is there for the eye. In Parquet it is a record like any other."""
    header_row: int = 0
    """The header's number among the rows; 0 if no row holds it."""
    sheet: str | None = None
    first_column: int = 1
    """Where on its sheet the table starts."""

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each column."""
        names, seen = [], Counter[str]()
        for number, cell in enumerate(self.header, 1):
            name = " ".join(cell.split()) or f"(column {number})"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def positions(self, wanted: Sequence[str]) -> list[int | None]:
        """Find columns by name. Case, spaces and underscores count only where they tell two columns apart."""
        exact = {name: at for at, name in enumerate(self.names)}
        taken = {exact[name] for name in wanted if name in exact}
        loose: dict[str, list[int]] = {}
        for name, at in exact.items():
            if at not in taken:
                loose.setdefault(name_key(name), []).append(at)
        # A loose match must be the only one, in both directions.
        sought = Counter(name_key(name) for name in wanted if name not in exact)
        only = {key: found[0] for key, found in loose.items() if len(found) == sought[key] == 1}
        return [exact.get(name, only.get(name_key(name))) for name in wanted]

    def position(self, name: str) -> int:
        (at,) = self.positions([name])
        if at is not None:
            return at
        close = difflib.get_close_matches(name, self.names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its header holds {listing(self.names)}."
        option = None
        if len(self.header) == 1 and self.separator:
            hint = f"Its header is the one cell {listing(self.names)}; name its --separator."
            option = "separator"
        elif self.header_row and (name.isdigit() or any(map(_NUMBER.fullmatch, self.header))):
            hint, option = f"{hint} {_NO_HEADER}", "no-header"
        raise InputError(f"{self.path} has no column {name!r}. {hint}", option)

    def batches(self) -> Iterator[Rows]:
        """The rows that hold more than dashes, or than the header again, as in files that were joined."""
        for rows in self.read():
            if self.has_layout and len(rows):
                rows = rows.where(~_empty(rows.cells) & ~_repeats(rows.cells, self))
            if len(rows):
                yield rows


def name_key(name: str) -> str:
    """What `Support Calls`, `support_calls` and `supportCalls` share."""
    return re.sub(r"[ _.-]", "", fold(name)) or name


def _empty(cells: pa.Table) -> NDArray[np.bool_]:
    empty = np.ones(len(cells), bool)
    for column in cells.columns:
        blank = column.is_null()
        if pa.types.is_string(column.type):
            blank = pc.or_kleene(blank, pc.equal(pc.utf8_trim(column, " \t\u00a0-"), ""))
        empty &= blank.to_numpy()
        if not empty.any():
            break
    return empty


def _repeats(cells: pa.Table, source: Source) -> NDArray[np.bool_]:
    repeats = np.full(len(cells), len(source.header) > 1 and source.header_row > 0)
    for column, name in zip(cells.columns, source.header, strict=True):
        if column.type != pa.string() or not repeats.any():
            return np.zeros(len(cells), bool)
        repeats &= pc.equal(pc.utf8_trim(column.fill_null(""), " \ufeff"), name.strip()).to_numpy()
    return repeats


def find_header(
    path: Path, head: Sequence[Sequence[str]], wanted: Wanted, options: Options
) -> tuple[Sequence[str], int, int]:
    """The header among a file's first rows, its row's number, and how many of the wanted names it holds.

    Titles and notes above a table are narrower than it, so rows over half its usual width come first.
    """
    if not options.header:
        return [str(number + 1) for number in range(max(map(len, head)))], 0, 1
    widths = [sum(bool(cell.strip()) for cell in row) for row in head]
    usual = np.percentile([width for width in widths if width], 75, method="higher")
    names = {name_key(name) for name in wanted.names}
    wide, matches = [2 * width > usual for width in widths], []
    for at, row in enumerate(head):
        matches.append(len(names.intersection(map(name_key, row))))
        if wide[at] and matches[at] == len(names):
            break
    best, first = max(range(len(matches)), key=lambda at: (matches[at], wide[at])), wide.index(True)
    row, rows = head[best], head[first:]
    if best > first and _is_data(row, rows, names):
        best = first
    elif matches[best] == len(names) == 1 and any(map(_NUMBER.fullmatch, row)) and _is_data(row, rows, names):
        raise InputError(f"{path}: row {best + 1} holds data, not headings. {_NO_HEADER}", "no-header")
    return head[best], best + 1, matches[best]


def _is_data(row: Sequence[str], rows: Sequence[Sequence[str]], names: set[str]) -> bool:
    """Whether a row holds the wanted names as values, as when --target is a label or a column's number."""
    others = [other for other in rows if other != row and len(other) == len(row)]
    repeated = [cell for at, cell in enumerate(row) if cell and any(other[at] == cell for other in others)]
    named = [cell for cell in row if name_key(cell) in names]
    if not any(map(_NUMBER.fullmatch, named)):
        return set(named) <= set(repeated)
    # The headings 0, 1, 2, ... may come again among the values.
    counting = [int(cell) for cell in row if cell.isdecimal()]
    counts_up = len(counting) > 1 and bool((np.diff(counting) == 1).all())
    return any(not (counts_up and cell.isdecimal()) for cell in repeated)


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name if len(name) <= 40 else name[:39] + "…") for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
