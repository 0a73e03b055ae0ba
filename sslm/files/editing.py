"""Copies a user's file with some cells set, and all else as it was."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import date, time, timedelta
from typing import IO, Any

import pyarrow as pa

from sslm.errors import InputError
from sslm.files.delimited import open_text, records
from sslm.files.source import Source
from sslm.files.writing import TIME_FORMATS, XLSX_CHARACTERS, no_formulas, sheet_values

type Edit = tuple[int, Iterable[int], pa.Array]
"""A column's position in the table, some rows' numbers, and their new cells."""


def edit_workbook(file: IO[bytes], source: Source, edits: Iterable[Edit]) -> None:
    """The other sheets, the formats and the formulas are kept. Text is never entered as a formula."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, MergedCell

    workbook = openpyxl.load_workbook(source.path, rich_text=True)
    sheet = workbook[source.sheet]
    for at, numbers, column in edits:
        for number, value in zip(numbers, sheet_values(column, ","), strict=True):
            cell: Any = sheet.cell(int(number), source.first_column + at)
            if isinstance(cell, MergedCell):
                raise InputError(f"{source.path}: the cell {cell.coordinate} is merged. Unmerge it.")
            if isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)[:XLSX_CHARACTERS]
                cell.data_type = "s"
            else:
                cell.value = value
            if isinstance(value, date | time | timedelta):
                cell.number_format = TIME_FORMATS[type(value)]
    workbook.save(file)


def edit_delimited(file: IO[bytes], source: Source, edits: Iterable[Edit]) -> None:
    """A row without an edit keeps its very characters. Rows past the end are added."""
    separator, encoding = source.separator or ",", source.encoding or "utf-8"
    with open_text(source.path, encoding, "strict") as text:
        rows = ["".join(lines) for lines in records(text, separator)]
    ending = found[0] if (found := re.search(r"(\r\n|\r|\n)\Z", rows[0])) else "\n"
    rows[-1] += "" if rows[-1].endswith(("\r", "\n")) else ending
    changes: dict[int, dict[int, str]] = {}
    for at, numbers, column in edits:
        for number, cell in zip(numbers, no_formulas(column).fill_null("").to_pylist(), strict=True):
            changes.setdefault(int(number), {})[at] = cell
    rows += [ending] * (max(changes, default=0) - len(rows))
    for number, changed in changes.items():
        (before,) = csv.reader([rows[number - 1]], delimiter=separator)
        before += [""] * (len(source.header) - len(before))
        line = io.StringIO()
        csv.writer(line, delimiter=separator).writerow(changed.get(*pair) for pair in enumerate(before))
        rows[number - 1] = line.getvalue().removesuffix("\r\n") + ending
    file.write(_encoded("".join(rows), encoding))


def _encoded(text: str, encoding: str) -> bytes:
    """In the file's own encoding if that can hold the text. Excel knows UTF-8 only by its byte-order mark."""
    if encoding == "utf-8" and not text.isascii():
        return text.removeprefix("\ufeff").encode("utf-8-sig")
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        return text.encode("utf-8-sig")
