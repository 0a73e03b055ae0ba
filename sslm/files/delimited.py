"""CSV and TSV. chardet names the encoding, CleverCSV the separator, and Arrow parses."""

import codecs
import csv
import io
import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from sslm.errors import InputError
from sslm.files.cells import fold, matches
from sslm.files.source import HEAD_ROWS, Options, Rows, Source, Wanted, find_header

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# What spreadsheets save. A table holds too little prose to tell more code pages apart.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030")
_LEAST_CONFIDENCE = 0.05
"""Below it chardet has seen a few accents among numbers, and takes `größe` for Chinese."""
_ENCODING_SAMPLE = 32 << 20
_BLOCK = 2 << 20
_ROWS_A_BLOCK = 1000
_LARGEST_BLOCK = 16 << 20


def open_delimited(path: Path, wanted: Wanted, options: Options) -> Source:
    encoding = encoding_of(path, options)
    with open_text(path, encoding) as text:
        lines = [line.replace("\0", "").lstrip("\ufeff") for line in itertools.islice(text, HEAD_ROWS)]
    separator = options.separator or _separator(lines)
    stray_quote = _stray_quote(path, encoding, separator)
    head = _split(lines, separator, stray_quote)
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(f"{path} is empty.")
    header, header_row, _ = find_header(path, head, wanted, options)
    usual = Counter(len(row) for row in [*head[header_row:], header] if row).most_common(1)[0][0]
    # A row may stop short of columns without a heading, and of an empty label before them.
    named = [at for at, cell in enumerate(header) if cell.strip()]
    shortest = named[-1] + (fold(header[named[-1]]) != fold(wanted.target))
    # Wide rows need large blocks, or the work for each column of each block outweighs the parsing.
    block = min(max(_BLOCK, _ROWS_A_BLOCK * max(map(len, lines))), _LARGEST_BLOCK)
    parser = _Parser(path, encoding, separator, stray_quote, header_row, len(header), shortest, usual, block)
    description = f"{encoding.removesuffix('-sig')} text, separated by {SEPARATORS.get(separator, separator)}"
    if not options.encoding and not encoding.startswith("utf"):
        description += " (if letters look wrong, pass --encoding)"
    return Source(path, header, parser.read, description, separator, encoding, header_row=header_row)


def encoding_of(path: Path, options: Options) -> str:
    if not (name := options.encoding):
        with pa.input_stream(path) as stream:
            sample = stream.read(_ENCODING_SAMPLE)
        found = chardet.detect(sample, max_bytes=_ENCODING_SAMPLE, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise InputError(
                f"{path} is not text. A workbook's name must end in .xlsx, a Parquet file's in .parquet."
            )
        name = found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else "cp1252"
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"There is no encoding {name!r}. Try utf-8, cp1252 or utf-16.", "encoding") from None
    return "utf-8" if name == "ascii" else codecs.lookup(name).name


def wrong_encoding(path: Path, encoding: str) -> InputError:
    message = f"{path} is not {encoding} throughout. Name its encoding, as in --encoding cp1252."
    return InputError(message, "encoding")


def open_text(path: Path, encoding: str, errors: str = "replace") -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding, errors, newline="")


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The lines that make up each row: more than one where a quoted cell holds a line break."""
    csv.field_size_limit(_LARGEST_BLOCK)
    parsed, kept = itertools.tee(lines)
    reader, start = csv.reader(parsed, delimiter=separator), 0
    for _ in reader:
        yield list(itertools.islice(kept, reader.line_num - start))
        start = reader.line_num


def _separator(lines: Sequence[str]) -> str:
    sample = "".join(line[:2000].rstrip("\r\n") + "\n" for line in lines[:40])
    widths = {mark: [len(row) for row in _split(lines, mark, None) if row] for mark in SEPARATORS}
    # One that is neither in the first row nor in most others is punctuation, in a single column of text.
    present = [mark for mark, row in widths.items() if row and max(row[0], np.median(row)) > 1]
    if not present:
        return "," if max(widths[","], default=1) == 1 else "\t"
    if len(present) > 1:
        # Importing CleverCSV takes a quarter of a second, so it is asked only when there is a choice.
        import clevercsv

        dialect = clevercsv.Detector().detect(sample, delimiters=present)
        if dialect and dialect.delimiter:
            return dialect.delimiter
    return present[0]


def _stray_quote(path: Path, encoding: str, separator: str) -> int | None:
    """The first row in which a quote would swallow the rows below. Such a file does not quote its cells."""
    left_open = rf'(^|[\r\n]|\Q{separator}\E)"([^"\r\n]|"")*[\r\n]'
    with open_text(path, encoding) as text:
        blocks = iter(lambda: text.read(_BLOCK) + text.readline(), "")
        if not any('"' in block and matches(pa.array([block]), left_open)[0] for block in blocks):
            return None
    with open_text(path, encoding) as text:
        number = 0
        try:
            for number, lines in enumerate(records(text, separator)):
                if len(lines) > 1 and separator == "\t" and all("\t" in line for line in lines):
                    return number + 1
                if len(lines) > 1:
                    list(csv.reader(lines, delimiter=separator, strict=True))
        except csv.Error:
            return number + 1
    return None


def _split(lines: Sequence[str], separator: str, stray_quote: int | None) -> list[list[str]]:
    csv.field_size_limit(_LARGEST_BLOCK)
    quote = None if stray_quote else '"'
    return list(csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True))


@dataclass(frozen=True)
class _Parser:
    """Arrow takes the rows of the usual width; the others are fitted to the header one by one."""

    path: Path
    encoding: str
    separator: str
    stray_quote: int | None
    header_row: int
    width: int
    shortest: int
    usual: int
    block: int

    def read(self) -> Iterator[Rows]:
        try:
            for rows in self._blocks():
                yield rows.where(rows.numbers > self.header_row)
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise wrong_encoding(self.path, self.encoding) from error
            cause = f"a row has over {self.block >> 20} MB" if "straddl" in str(error) else error
            raise InputError(f"{self.path} cannot be read as CSV: {cause}.") from error

    def _blocks(self) -> Iterator[Rows]:
        odd: deque[tuple[int, str]] = deque()

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            odd.append((row.number, row.text))
            return "skip"

        names = [str(at) for at in range(self.usual)]
        encoding = "utf8" if self.encoding.startswith("utf-8") else self.encoding
        reader = arrow_csv.open_csv(
            pa.input_stream(self.path),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=self.block, column_names=names, encoding=encoding
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=False if self.stray_quote else '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        last = 0
        with reader:
            for batch in reader:
                first, last, among = last + 1, last + len(batch), []
                while odd and odd[0][0] <= last:
                    among.append(odd.popleft())
                    last += 1
                numbers = np.delete(np.arange(first, last + 1), [number - first for number, _ in among])
                rows = self._fitted(Rows(pa.table(batch), numbers))
                yield _merged(rows, self._parsed(among)) if among else rows
        if odd:
            yield self._parsed(list(odd))

    def _fitted(self, rows: Rows) -> Rows:
        """Give rows of the usual width the header's width."""
        if self.usual == self.width:
            return rows
        columns = rows.cells.columns
        for column in columns if self.usual < self.shortest else columns[self.width :]:
            if (filled := matches(column, r"\S") & (rows.numbers > self.header_row)).any():
                raise self._wrong_width(rows.numbers[filled][0], self.usual)
        columns += [pa.nulls(len(rows), pa.string())] * (self.width - self.usual)
        return Rows(self._table(columns[: self.width]), rows.numbers)

    def _parsed(self, odd: Sequence[tuple[int, str]]) -> Rows:
        rows = []
        for number, text in odd:
            cells = _split([text], self.separator, self.stray_quote)[0] if number > self.header_row else []
            if "".join(cells[self.width :] if len(cells) >= self.shortest else cells).strip():
                raise self._wrong_width(number, len(cells))
            rows.append([cell or None for cell in cells[: self.width]] + [None] * (self.width - len(cells)))
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        return Rows(self._table(columns), np.array([number for number, _ in odd]))

    def _table(self, columns: Sequence[pa.Array]) -> pa.Table:
        return pa.table(columns, names=[str(at) for at in range(self.width)])

    def _wrong_width(self, number: int, cells: int) -> InputError:
        if self.stray_quote:
            return InputError(f"{self.path}, row {self.stray_quote}: a quote is opened and never closed.")
        fix = f"Quote text that holds {self.separator!r}" if cells > self.width else "Complete or delete it"
        return InputError(
            f"{self.path}, row {number}: {cells} cell{'s' * (cells != 1)}, but the table has {self.width} "
            f"columns. {fix}; for another separator, pass --separator.",
            "separator",
        )


def _merged(first: Rows, second: Rows) -> Rows:
    numbers = np.concatenate([first.numbers, second.numbers])
    order = np.argsort(numbers)
    return Rows(pa.concat_tables([first.cells, second.cells]).take(order), numbers[order])
