"""Writes rows as CSV, TSV, xlsx or Parquet. Users' text stays text in a spreadsheet."""

import codecs
import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from sslm.errors import InputError
from sslm.files import cells
from sslm.files.formats import COMPRESSIONS, JSON, PARQUET, WORKBOOKS, suffix

type Columns = Sequence[pa.Array]
"""Some rows of a table, column by column."""

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_576, 16_384, 32_767
TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_FIRST_SHEET_MONTH = (1900, 3)
"""Spreadsheets disagree about the days before March 1900, and have none before that year."""
_FORMULA = r"^\s*[=+@-]"
_SIGNED_NUMBER = r"^\s*[+-]+[\p{Sc}\p{Zs}\d.,]*(\d[eE][+-]?\d+|%)?\s*$"
_EXACT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,17})?")


def check_table_name(path: Path) -> None:
    only_read = {*WORKBOOKS, *JSON, ".arff"} - {".xlsx"}
    if suffix(path) in only_read or path.suffix.lower() in COMPRESSIONS:
        raise InputError(f"{path}: sslm writes .csv, .tsv, .xlsx and .parquet files, not {path.suffix}.")


def write_table(
    file: IO[bytes],
    path: Path,
    header: Sequence[str],
    batches: Iterable[Columns],
    separator: str = ",",
    encoding: str = "utf-8",
    read_with: str | None = None,
) -> None:
    """Write in the format that the path's extension names; text unless it is xlsx or Parquet.

    `read_with` is the separator of the text file that the cells are from, if they are from one.
    """
    batches = iter(batches)
    # A fault in the first rows should leave standard output empty.
    batches = itertools.chain(list(itertools.islice(batches, 1)), batches)
    if suffix(path) in PARQUET:
        _write_parquet(file, header, batches)
        return
    if suffix(path) == ".xlsx":
        _write_workbook(file, path, header, batches, read_with)
        return
    encoder = codecs.getincrementalencoder(encoding)()
    for batch in itertools.chain([[pa.array([name]) for name in header]], batches):
        lines = _csv_lines(batch, "\t" if suffix(path) == ".tsv" else separator)
        file.write(lines if encoding == "utf-8" else encoder.encode(str(lines, "utf-8")))


def _csv_lines(batch: Columns, separator: str) -> pa.Buffer:
    """The rows in UTF-8. Arrow quotes all text or none, so it is told to only where some cell needs it."""
    columns = [no_formulas(column) for column in batch]
    special = [bytes([sign]) for sign in f'{separator}"\r\n'.encode()]
    style = "needed" if any(cells.holds(column, *special) for column in columns) else "none"
    lines = pa.BufferOutputStream()
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
    arrow_csv.write_csv(pa.table(columns, names=list(map(str, range(len(columns))))), lines, options)
    return lines.getvalue()


def no_formulas(column: pa.Array) -> pa.Array:
    """The column as text, with an apostrophe before whatever a spreadsheet would take for a formula."""
    if pa.types.is_timestamp(column.type):
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.timestamp("s", column.type.tz))
    if pa.types.is_duration(column.type):
        # Arrow would write the bare number of ticks.
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    texts = cells.as_text(column).cast(pa.string())
    data = texts.buffers()[2]
    unusual = b"" if data is None else data.to_pybytes().translate(None, b"0123456789.")
    # Looking at each cell is slow, so the bytes that occur at all say whether it is needed.
    if any(sign in unusual for sign in b"=+@-") and unusual.translate(None, b"+-eE"):
        formula = cells.matches(texts, _FORMULA)
        if formula.any():
            formula[formula] = ~cells.matches(texts.filter(formula), _SIGNED_NUMBER)
            texts = pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)
    return texts


def _write_parquet(file: IO[bytes], header: Sequence[str], batches: Iterator[Columns]) -> None:
    from pyarrow import parquet

    tables = (pa.table(list(batch), names=list(header)) for batch in batches)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _write_workbook(
    file: IO[bytes], path: Path, header: Sequence[str], batches: Iterator[Columns], read_with: str | None
) -> None:
    import xlsxwriter  # which, unlike openpyxl, writes a large sheet quickly

    with xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        formats = {kind: workbook.add_format({"num_format": text}) for kind, text in TIME_FORMATS.items()}
        values = ([sheet_values(column, read_with) for column in batch] for batch in batches)
        rows = (row for columns in values for row in zip(*columns, strict=True))
        for number, row in enumerate(itertools.chain([header], rows)):
            for at, cell in enumerate(row):
                write = sheet.write_string if isinstance(cell, str) else sheet.write
                if write(number, at, cell, formats.get(type(cell))):
                    raise InputError(
                        f"{path}: row {number + 1:,} does not fit. A sheet holds {XLSX_ROWS:,} rows, "
                        f"{XLSX_COLUMNS:,} columns and {XLSX_CHARACTERS:,} characters a cell. Write .csv."
                    )


def sheet_values(column: pa.Array, read_with: str | None) -> list[Any]:
    """A column as the Python values of a sheet's cells. Only a text file's text can stand for numbers."""
    if pa.types.is_floating(column.type):
        return [cell if cell is None or np.isfinite(cell) else None for cell in column.to_pylist()]
    if pa.types.is_temporal(column.type):
        return [_sheet_time(cell) for cell in column.to_pylist()]
    if pa.types.is_boolean(column.type):
        return column.to_pylist()
    texts = cells.as_text(column).to_pylist()
    if not read_with and not cells.is_number(column.type):
        return texts
    numbers = _exact_numbers({text for text in texts if text is not None}, read_with)
    return [numbers.get(text, text) for text in texts]


def _sheet_time(value: Any) -> Any:
    if isinstance(value, date) and (value.year, value.month) < _FIRST_SHEET_MONTH:
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.time())
    return timedelta(seconds=value.total_seconds()) if isinstance(value, timedelta) else value


def _exact_numbers(texts: set[str], separator: str | None) -> dict[str, float]:
    """Each text's number, if all plainly are numbers and none merge, as the versions 1.1 and 1.10 would."""
    if separator == ";" and any(re.search(r"\.\d{3}\b", text) for text in texts):
        return {}  # The points may separate thousands.
    spelt = {text: text.replace(",", ".") if separator == ";" else text for text in texts}
    if not all(map(_EXACT_NUMBER.fullmatch, spelt.values())):
        return {}
    numbers = {text: float(number) for text, number in spelt.items()}
    fractions = [number for number in numbers.values() if not number.is_integer()]
    return numbers if len(set(fractions)) == len(fractions) else {}
