"""Writes a table as terminal text, Markdown or LaTeX. Whatever a table holds is plain text, never markup."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text


class Entry(NamedTuple):
    value: str = ""
    spread: str = ""
    """The standard error, which moves to a line of its own in a narrow terminal."""
    mark: str = ""

    def __str__(self) -> str:
        return "".join(self)


class Row(NamedTuple):
    label: str
    entries: Sequence[Entry]
    minor: bool = False
    """Whether it adds to the row above."""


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


def printable(text: str) -> str:
    """Spell out control characters, which could break a row or steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda match: ascii(match[0])[1:-1], text)


_GAP = 2
_Line = tuple[list[str], str]  # a label and its entries, and their style


def as_text(table: Table, width: int) -> Text:
    """Fit `width` by stacking the standard errors, then by continuing the columns below. Nothing is cut."""
    header = ["", *map(printable, table.header)]
    for stacked in (False, True):
        bodies = [list(_text_lines(section, stacked)) for section in table.sections]
        grid = [header, *(line for body in bodies for line, _ in body)]
        widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
        blocks = _column_blocks(widths, width)
        if len(blocks) <= 1:
            break
    text = Text()
    text.append(f"{printable(table.title)}\n", "bold")
    text.append(_wrapped(table.caption, width))
    for block in blocks:
        rule = "-" * (sum(widths[at] + _GAP for at in block) - _GAP) + "\n"
        text.append(rule).append(_padded(header, widths, block), "bold").append(rule)
        for section, body in zip(table.sections, bodies, strict=True):
            if section.name:
                text.append(_wrapped(": ".join(filter(None, section[:2])), width), "bold")
            for line, style in body:
                if any(line[at] for at in block[1:]):
                    text.append(_padded(line, widths, block), style)
        text.append(rule)
    return text.append("".join(_wrapped(note, width, "  ") for note in table.notes))


def _text_lines(section: Section, stacked: bool) -> Iterator[_Line]:
    for row in section.rows:
        label, style = (f" {printable(row.label)}", "dim") if row.minor else (printable(row.label), "")
        if stacked:
            yield [label, *(printable(entry.value + entry.mark) for entry in row.entries)], style
            yield ["", *(entry.spread for entry in row.entries)], style
        else:
            yield [label, *(printable(str(entry)) for entry in row.entries)], style


def _column_blocks(widths: list[int], width: int) -> list[list[int]]:
    """Runs of columns that fit, each led by the labels' column."""
    blocks: list[list[int]] = []
    for column in range(1, len(widths)):
        if not blocks or sum(widths[at] + _GAP for at in blocks[-1]) + widths[column] > width:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _padded(line: list[str], widths: list[int], block: list[int]) -> str:
    return "".join(line[at] + " " * (widths[at] + _GAP - cell_len(line[at])) for at in block).rstrip() + "\n"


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


_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Braces keep these from joining a ligature, or from being read as an argument of the row's end.
    | {character: f"{{{character}}}" for character in "[]*!?`-"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
    }
)
_LATEX_PAGE_LINES = 44


def _latex(text: str) -> str:
    if re.fullmatch(r"-[\d.]+%?", text):
        return "$-$" + text[1:].translate(_LATEX)
    return re.sub(r"\{-\}(?!\{-\})", "-", printable(text).translate(_LATEX))


def as_latex(table: Table) -> str:
    """Floats that need no package: one for each page's worth of lines."""
    pages: list[list[str]] = [[]]
    span = len(table.header) + 1
    for section in table.sections:
        heading = [r"\hline"]
        if section.name:
            detail = f": {_latex(section.detail)}" if section.detail else ""
            heading.append(rf"\multicolumn{{{span}}}{{l}}{{\textbf{{{_latex(section.name)}}}{detail}}} \\")
        rows = [
            " & ".join(
                [r"\quad " * row.minor + _latex(row.label), *(_latex(str(entry)) for entry in row.entries)]
            )
            + r" \\"
            for row in section.rows
        ]
        for start in range(0, len(rows), _LATEX_PAGE_LINES):
            lines = heading + rows[start : start + _LATEX_PAGE_LINES]
            if pages[-1] and len(pages[-1]) + len(lines) > _LATEX_PAGE_LINES:
                pages.append([])
            pages[-1] += lines
    return "\n".join(_latex_float(table, page, " (continued)" * (at > 0)) for at, page in enumerate(pages))


def _latex_float(table: Table, body: list[str], continued: str) -> str:
    lines = [
        r"\begin{table}[htbp]",
        rf"\caption{{{_latex(table.title)}{continued}: {_latex(table.caption)}}}",
        r"\smallskip\centering\scriptsize\setlength{\tabcolsep}{3pt}",
    ]
    if body:
        header = " & ".join(["", *map(_latex, table.header)]) + r" \\"
        columns = "l" * (len(table.header) + 1)
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, *body, r"\hline", r"\end{tabular}"]
    if table.notes:
        lines += [r"\par\smallskip\raggedright", *(_latex(note) + r"\par" for note in table.notes)]
    return "\n".join([*lines, r"\end{table}", ""])
