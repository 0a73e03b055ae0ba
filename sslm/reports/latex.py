"""Writes tables as LaTeX floats that need no package and fit a page of the `article` class."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from sslm.reports.render import Entry, Section, Table, fitted, printable

# Lengths in points, on a page of `article` at 10 pt. Tables are set at 7 pt, and captions at 10 pt.
_PAGE_WIDTH, _PAGE_HEIGHT = 345, 550
_COLUMN_GAP = 5
_WIDEST_ENTRY = 150
_LINE_HEIGHT, _CAPTION_LINE_HEIGHT = 9.4, 12
_CAPTION_LINE_CHARACTERS = 65
_SKIPS_HEIGHT = 45
# The most that these characters take in Computer Modern at 7 pt. Any other takes at most _WIDEST_CHARACTER.
_WIDTHS = {
    **dict.fromkeys("ABCDEFGHIJKLNOPQRSTUVXYZw+=<>", 6.3),
    **dict.fromkeys("bdhknpquvxy", 4.45),
    **dict.fromkeys("0123456789acegoz*_†‡/ ", 4.0),
    **dict.fromkeys("()frst-", 3.2),
    **dict.fromkeys(".,:;!'ijl[]", 2.5),
}
_WIDEST_CHARACTER = 8.2
_BOLD_FACTOR = 1.15

_SYMBOLS = (
    {character: "\\" + character for character in "&%$#_{}"}
    # Braces keep these from joining a ligature, or from being read as an argument of the row's end.
    | {character: f"{{{character}}}" for character in "[]*!?`"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {'"': r"{\ttfamily\char34}", "−": "$-$", "²": "$^2$", "–": "{--}", "—": "{---}", "’": "{'}"}
    | {"†": r"$\dagger$", "‡": r"$\ddagger$", "×": r"$\times$", "·": r"$\cdot$", "±": r"$\pm$"}
    | {"≤": r"$\leq$", "≥": r"$\geq$", "ß": r"\ss{}", "ı": r"\i{}", "ł": r"\l{}", "Ł": r"\L{}"}
    | {"ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"}
    | {"λ": r"$\lambda$"}
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"}
)
# From each combining accent to its command.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
# Prints a character if the engine knows Unicode and the font has it, and otherwise its number.
_CHARACTER_MACRO = (
    r"\providecommand{\sslmchar}[2]{\ifdefined\Umathcode\iffontchar\font`#2 #2\else[U+#1]\fi\else[U+#1]\fi}"
)


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character
    decomposed = unicodedata.normalize("NFD", character)
    letter, accent = decomposed[0], decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return rf"\sslmchar{{{ord(character):04X}}}{{{character}}}"


def _characters(text: str) -> str:
    return unicodedata.normalize("NFC", printable(text))


def escaped(text: str) -> str:
    """LaTeX that prints this text as it is."""
    source = "".join(map(_character, _characters(text)))
    source = re.sub(r"(?<![^ ])-(?=\d)", "$-$", source)
    return re.sub(r"(?<![{-])-{2,}", lambda hyphens: "{-}" * len(hyphens[0]), source)


def _width(text: str) -> float:
    """An upper estimate, since TeX is not at hand to measure."""
    width = 0.0
    for character in _characters(text):
        if _character(character).startswith(r"\sslmchar"):
            width += _width(f"[U+{ord(character):04X}]")
        else:
            width += _WIDTHS.get(character, _WIDEST_CHARACTER)
    return width


def _breakable(text: str) -> str:
    """Escaped text for a paragraph, which may break inside a word that is too long for a line."""
    words = []
    for word in _characters(text).split(" "):
        pieces = word if _width(word) > _WIDEST_ENTRY / _BOLD_FACTOR else [word]
        words.append(r"\allowbreak{}".join(map(escaped, pieces)))
    return " ".join(words)


def _lines_taken(text: str, width: float) -> int:
    return math.ceil(_BOLD_FACTOR * _width(text) / width)


def _entry_width(entry: Entry) -> float:
    extra = (_BOLD_FACTOR - 1) * _width(entry.value) if entry.best else 0
    return min(_width(str(entry)) + extra, _WIDEST_ENTRY)


def _entry(entry: Entry) -> str:
    if _width(str(entry)) > _WIDEST_ENTRY:
        return rf"\parbox[t]{{{_WIDEST_ENTRY}pt}}{{\raggedright {_breakable(str(entry))}\strut}}"
    value = re.sub("^ ", r"\\enspace ", escaped(entry.value))
    if entry.best:
        value = rf"\textbf{{{value}}}"
    return value + escaped(entry.spread + entry.mark)


Line = tuple[str, float]
"""A line of source, and the height that it takes."""


def _row(entries: list[Entry]) -> Line:
    widest = max(map(str, entries), key=_width)
    lines = _lines_taken(widest, _WIDEST_ENTRY) if _width(widest) > _WIDEST_ENTRY else 1
    return " & ".join(map(_entry, entries)) + r" \\", lines * _LINE_HEIGHT


def _heading(section: Section, span: int) -> list[Line]:
    if not section.name:
        return [(r"\hline", 0)]
    detail = f": {section.detail}" if section.detail else ""
    lines = _lines_taken(section.name + detail, _PAGE_WIDTH)
    column = "l" if lines == 1 else rf"p{{{_PAGE_WIDTH}pt}}"
    text = rf"\raggedright\textbf{{{_breakable(section.name)}}}{_breakable(detail)}"
    source = rf"\multicolumn{{{span}}}{{@{{}}{column}@{{}}}}{{{text}}} \tabularnewline"
    return [(r"\hline", 0), (source, lines * _LINE_HEIGHT)]


def _height(lines: list[Line]) -> float:
    return sum(height for _, height in lines)


def _tabulars(table: Table, height: float) -> Iterator[list[Line]]:
    """The table as pieces no higher than this. A section is broken only if it is higher on its own."""
    for part in fitted(table, _entry_width, _COLUMN_GAP, _PAGE_WIDTH):
        span = len(part.header) + 1
        top = [(rf"\begin{{tabular}}{{@{{}}{'l' * span}@{{}}}}\hline", 0.0), _row(part.header_line)]
        bottom = [(r"\hline\end{tabular}\par\smallskip", _LINE_HEIGHT)]
        body: list[Line] = []
        for section in part.sections:
            heading = _heading(section, span)
            rows = [_row(row.line) for row in section.rows]
            if body and _height(top + body + heading + rows + bottom) > height:
                yield top + body + bottom
                body = []
            body += heading
            for row in rows:
                if body != heading and _height([*top, *body, row, *bottom]) > height:
                    yield top + body + bottom
                    body = list(heading)
                body.append(row)
        yield top + body + bottom


def _floats(table: Table, label: str) -> Iterator[str]:
    """One float for each page's worth of lines. The first has the label."""
    caption_lines = math.ceil(len(table.title + table.caption) / _CAPTION_LINE_CHARACTERS)
    note_lines = sum(_lines_taken(note, _PAGE_WIDTH) for note in table.notes)
    height = _PAGE_HEIGHT - _SKIPS_HEIGHT - caption_lines * _CAPTION_LINE_HEIGHT - note_lines * _LINE_HEIGHT
    pages: list[list[Line]] = [[]]
    for tabular in _tabulars(table, max(height, _PAGE_HEIGHT / 4)):
        if pages[-1] and _height(pages[-1] + tabular) > height:
            pages.append([])
        pages[-1] += tabular
    for number, page in enumerate(pages):
        title = f"{table.title} (continued)" if number else table.title
        lines = [
            rf"\caption{{{_breakable(f'{title}: {table.caption}')}}}",
            *([] if number else [rf"\label{{{label}}}"]),
            r"\renewcommand{\arraystretch}{1.15}",
            rf"\smallskip\centering\scriptsize\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2}pt}}",
            *(source for source, _ in page),
            r"\raggedright",
            *(_breakable(note) + r"\par" for note in table.notes),
        ]
        if any(r"\sslmchar" in line for line in lines):
            lines.insert(0, _CHARACTER_MACRO)
        yield "\n".join([r"\begin{table}[htbp]\sloppy", *lines, r"\end{table}", ""])


def as_latex(tables: Sequence[Table]) -> str:
    """Each table has a label of its own, such as tab:study or tab:study-ranks."""
    floats: list[str] = []
    labels: set[str] = set()
    for table in tables:
        label = "tab:" + ("-".join(re.findall(r"[A-Za-z0-9]+", f"{table.title} {table.kind}")) or "run")
        if label in labels:
            label += f":{len(labels) + 1}"
        labels.add(label)
        floats += _floats(table, label)
    return "\n".join(floats)
