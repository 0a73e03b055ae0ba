"""A table, and writing it as terminal text or Markdown. What a table holds is plain text, never markup."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text


class Entry(NamedTuple):
    value: str = ""
    spread: str = ""
    """The standard error, which moves to a line of its own on a narrow page."""
    mark: str = ""
    best: bool = False

    def __str__(self) -> str:
        return self.value + self.spread + self.mark


class Row(NamedTuple):
    label: str
    entries: Sequence[Entry]
    minor: bool = False
    """Whether it adds to the row above."""

    @property
    def is_blank(self) -> bool:
        return not any(map(str, self.entries))

    @property
    def line(self) -> list[Entry]:
        """The entries after the label, which is indented if minor."""
        return [Entry(" " * self.minor + self.label), *self.entries]


class Section(NamedTuple):
    name: str
    detail: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[str] = ()
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    kind: str = ""
    """A word that tells it from other tables with the same title."""

    @property
    def header_line(self) -> list[Entry]:
        return [Entry(), *map(Entry, self.header)]


def printable(text: str) -> str:
    """Spell out control characters, which could break a row or steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda match: ascii(match[0])[1:-1], text)


Measure = Callable[[Entry], float]


def column_widths(table: Table, measure: Measure) -> list[float]:
    """The labels' width, and each column's."""
    lines = [table.header_line, *(row.line for section in table.sections for row in section.rows)]
    return [max(map(measure, column)) for column in zip(*lines, strict=True)]


def fitted(table: Table, measure: Measure, gap: float, width: float) -> list[Table]:
    """Fit `width` by stacking the standard errors, then by continuing the columns in further tables."""
    parts = list(_split_columns(table, measure, gap, width))
    if len(parts) <= 1:
        return parts
    sections = [section._replace(rows=list(_stacked(section.rows))) for section in table.sections]
    return list(_split_columns(replace(table, sections=sections), measure, gap, width))


def _stacked(rows: Sequence[Row]) -> Iterator[Row]:
    for row in rows:
        yield row._replace(entries=[entry._replace(spread="") for entry in row.entries])
        yield Row("", [Entry(entry.spread) for entry in row.entries], row.minor)


def _split_columns(table: Table, measure: Measure, gap: float, width: float) -> Iterator[Table]:
    labels, *widths = column_widths(table, measure)
    start = 0
    while start < len(widths):
        stop = start + 1
        while stop < len(widths) and labels + sum(gap + each for each in widths[start : stop + 1]) <= width:
            stop += 1
        sections = []
        for section in table.sections:
            rows = [row._replace(entries=row.entries[start:stop]) for row in section.rows]
            if rows := [row for row in rows if not row.is_blank]:
                sections.append(section._replace(rows=rows))
        yield replace(table, header=table.header[start:stop], sections=sections)
        start = stop


_GAP = 2


def as_text(table: Table, width: int) -> Text:
    """The table within `width` characters. Nothing is cut."""
    text = Text()
    text.append(f"{printable(table.title)}\n", "bold")
    text.append(_wrapped(table.caption, width))
    for part in fitted(table, _characters, _GAP, width):
        widths = [int(each) + _GAP for each in column_widths(part, _characters)]
        rule = "-" * (sum(widths) - _GAP) + "\n"
        text.append(rule).append(_padded(part.header_line, widths), "bold").append(rule)
        for section in part.sections:
            if section.name:
                text.append(_wrapped(": ".join(filter(None, [section.name, section.detail])), width), "bold")
            for row in section.rows:
                text.append(_padded(row.line, widths), "dim" if row.minor else "")
        text.append(rule)
    return text.append("".join(_wrapped(note, width, "  ") for note in table.notes))


def _characters(entry: Entry) -> int:
    return cell_len(printable(str(entry)))


def _padded(line: list[Entry], widths: list[int]) -> str:
    texts = [
        printable(str(entry)) + " " * (width - _characters(entry))
        for entry, width in zip(line, widths, strict=True)
    ]
    return "".join(texts).rstrip() + "\n"


def _wrapped(text: str, width: int, indent: str = "") -> str:
    lines = textwrap.wrap(
        printable(text),
        max(width, 20),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "".join(f"{line}\n" for line in lines)


# An underscore inside a word is never emphasis. A colon, an at sign or "www." could start a link.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text.strip()))


def as_markdown(table: Table) -> str:
    parts = [f"**{_markdown(table.title)}**: {_markdown(table.caption)}"]
    if table.sections:
        grid = [["data", "", *map(_markdown, table.header)]]
        for section in table.sections:
            heading = f"**{_markdown(section.name)}**" + (
                f" ({_markdown(section.detail)})" if section.detail else ""
            )
            for number, row in enumerate(section.rows):
                label = f"*{_markdown(row.label)}*" if row.minor else _markdown(row.label)
                grid.append(
                    ["" if number else heading, label, *(_markdown(str(entry)) for entry in row.entries)]
                )
        if not table.sections[0].name:
            grid = [line[1:] for line in grid]
        grid.insert(1, ["---"] * len(grid[0]))
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in grid))
    if table.notes:
        parts.append("\n".join(f"- {_markdown(note)}" for note in table.notes))
    return "\n\n".join(parts) + "\n"
