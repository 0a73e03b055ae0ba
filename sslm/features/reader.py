"""Reads each column of a table the way a model was taught to, or says which cell stands in the way."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sslm.errors import InputError
from sslm.features.columns import Cells, Column
from sslm.features.origin import Origin, Problems
from sslm.files import cells
from sslm.files.cells import Floats, Mask
from sslm.files.source import Options

LEAST_BLOCK_LENGTH = 16
"""A shorter vector, such as a pair of coordinates, is no embedding: each of its numbers is a column."""
LIST_OF_NUMBERS = r"^\[[-+\d.e,\s]*\]$"
_SAMPLE_ROWS = 500
_MULTIPLIERS = ("%", "k", "m", "b", "mn", "bn")
_LARGEST_FRACTION = 1.5
_LARGEST_NUMBER = 1e150
"""Squares must stay finite."""


class ColumnReader:
    """Reads the columns of one table, and remembers what the table has shown of its conventions."""

    def __init__(self, origin: Origin, options: Options, training: bool) -> None:
        self.origin, self.options, self.training = origin, options, training
        self.decimal: str | None = options.decimal
        self.date_order: str | None = options.dates
        self.styles: dict[str, str] = {}

    def content(self, values: pa.Array | pa.ChunkedArray, name: str, row_numbers: Any) -> Cells:
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        return Cells(cells.plain(values), name, row_numbers, self.options.missing)

    def learn_conventions(self, columns: Sequence[pa.Array | pa.ChunkedArray]) -> None:
        """Let the columns that show their decimal mark or date order speak for those that do not."""
        marks, orders = set(), set()
        for values in columns:
            if cells.is_number(values.type):
                continue
            column = self.content(values[:_SAMPLE_ROWS], "", None).values
            if not cells.is_text(column.type) or not cells.holds(column, b".", b",", b"/", b"-"):
                continue
            if self.origin.separator == "," and cells.plain_numbers(column, ".") is not None:
                marks |= {"."} if cells.matches(column, r"\.(\d\d?|\d{4,})$").any() else set()
                continue
            texts = cells.tidy(column.drop_null())
            point, comma = map(np.isfinite, cells.numbers(texts))
            if 2 * (point | comma).sum() > len(texts):
                marks |= {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
            elif len(fitting := cells.date_orders(texts)) == 1:
                orders |= fitting
        if not marks and self.origin.in_python and any(map(_holds_fractions, columns)):
            marks = {"."}  # by which pandas parsed them
        self.decimal = self.decimal or (marks.pop() if len(marks) == 1 else None)
        self.date_order = self.date_order or (orders.pop() if len(orders) == 1 else None)

    def features(self, columns: Iterable[Column], values: Iterable[Any], row_numbers: Any) -> pd.DataFrame:
        """Read new rows: `values` holds the cells of each of a model's columns."""
        features: dict[str, Any] = {}
        problems = Problems()
        for column, column_values in zip(columns, values, strict=True):
            if not column.decodes_bytes and "binary" in str(column_values.type):
                column_values = cells.as_text(column_values)
            with problems.noting():
                features |= self.read(column, self.content(column_values, column.name, row_numbers))
        problems.raise_any()
        return pd.DataFrame(features, copy=False)

    def read(self, column: Column, content: Cells) -> dict[str, Any]:
        """The features that a column gives, by name."""
        if column.kind == "text":
            return _listed_words(column, content) if column.words else {column.name: _texts(content)}
        if column.kind == "category":
            return {column.name: _categories(content)}
        if column.kind == "vector":
            return self._vectors(column, content)
        measure = {"number": self._numbers, "date": self._dates, "duration": self._durations}[column.kind]
        return {column.name: measure(column, content)}

    def plain_numbers(self, content: Cells) -> Floats | None:
        """The quick way, for a column of bare numbers of a sane size."""
        mark = self.styles.get(content.name) or self.decimal
        values = cells.plain_numbers(content.values, mark or (None if self.origin.separator == ";" else "."))
        if values is None:
            return None
        if content.missing:
            markers = cells.numbers(cells.tidy(pa.array(content.missing)))[mark == ","]
            values = np.where(np.isin(values, markers), np.nan, values)
        return self._refuse_huge(content, values)

    def _numbers(self, column: Column, content: Cells) -> Floats:
        values = self.plain_numbers(content)
        if values is None:
            point, comma = content.readings(column.unit)
            parsed = comma if self._decimal_mark(column, content) == "," else point
            values = self._refuse_huge(content, self._complete(content, parsed, "a number"))
            if (cells.matches(content.texts, r"[^\d.,e+-]") & content.present).any():
                self._refuse_other_units(column, content)
        if column.unit in _MULTIPLIERS:
            self._refuse_bare_numbers(column, content, values)
        return values

    def _refuse_huge(self, content: Cells, values: Floats) -> Floats:
        if (huge := np.abs(values) > _LARGEST_NUMBER).any():
            at = int(np.argmax(huge))
            problem = "is infinite" if np.isinf(values[at]) else "is too large"
            place = self.origin.place(content.row_numbers[at], content.name)
            raise InputError(
                f"{place}: {content.values[at]} {problem}. Put a number there, or empty the cell."
            )
        return values

    def _refuse_other_units(self, column: Column, content: Cells) -> None:
        """€5 is not $5, and 45% is not 45."""
        if column.unit:
            other = ~cells.among(content.units, ["", cells.units(pa.array([column.unit]))[0].as_py()])
        else:
            beyond_fractions = bool(column.span and column.span[1] > _LARGEST_FRACTION)
            other = cells.among(content.units, ["%"]) & beyond_fractions
        if (other := other & content.present).any():
            raise self._stray(content, other, f"in {column.unit}" if column.unit else "a plain number")

    def _refuse_bare_numbers(self, column: Column, content: Cells, values: Floats) -> None:
        """Beside 12% or 12k, a bare 45 could be on either scale."""
        bare = np.zeros(len(content.texts), bool)
        bare[content.positions[np.abs(values) > _LARGEST_FRACTION * (column.unit == "%")]] = True
        if (bare := bare & cells.among(content.units, [""])).any():
            raise self._stray(content, bare, f"in {column.unit}")

    def _decimal_mark(self, column: Column, content: Cells) -> str:
        point, comma = content.readings(column.unit)
        only_point, only_comma = np.isnan(comma) & ~np.isnan(point), np.isnan(point) & ~np.isnan(comma)
        if mark := self.options.decimal or self.styles.get(column.name):
            return mark
        if only_point.any() or only_comma.any():
            return self.styles.setdefault(column.name, "," if only_comma.sum() > only_point.sum() else ".")
        ambiguous = (point != comma) & ~np.isnan(point)
        if mark := self.decimal or column.style:
            # Once rows were read by a mark, later rows that contradict it must be refused.
            return self.styles.setdefault(column.name, mark) if ambiguous.any() else mark
        if self.origin.separator != ";":
            ambiguous &= cells.matches(content.texts, ",")
        if ambiguous.any():
            row, text = content.first(ambiguous)
            raise InputError(
                f"{self.origin.place(row, content.name)}: {text!r} could hold decimals or thousands. "
                f"Name the decimal mark: {self.origin.option('decimal', '.')} or "
                f"{self.origin.option('decimal', ',')}",
                option="decimal",
            )
        return "."

    def _dates(self, column: Column, content: Cells) -> Floats:
        if cells.is_date(content.values.type):
            return cells.typed_days(content.values)
        order = self.options.dates or self.styles.get(column.name)
        if not order and (fitting := cells.date_orders(content.texts)):
            order = self.date_order or column.style
            if len(fitting) == 1:
                order = fitting.pop()
            elif not order:
                row, text = content.first(cells.days(content.texts, "dmy") > cells.days(content.texts, "mdy"))
                raise InputError(
                    f"{self.origin.place(row, content.name)}: in dates such as {text!r}, the day or the "
                    f"month could come first. Pass {self.origin.option('dates', 'dmy')} or "
                    f"{self.origin.option('dates', 'mdy')}.",
                    option="dates",
                )
            self.styles[column.name] = order
        return self._complete(content, cells.days(content.texts, order), "a date")

    def _durations(self, column: Column, content: Cells) -> Floats:
        if pa.types.is_duration(content.values.type):
            return cells.typed_days(content.values)
        return self._complete(content, cells.durations(content.texts), "a duration")

    def _vectors(self, column: Column, content: Cells) -> dict[str, Any]:
        lists = number_lists(content)
        if lists is None:
            strays = content.present & ~cells.matches(content.texts, LIST_OF_NUMBERS)
            raise self._stray(content, strays if strays.any() else content.present, "a list of numbers")
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        wrong = (lengths != 0) & (lengths != column.length)
        if not wrong.any():
            matrix = np.zeros((len(lists), column.length), np.float32)
            matrix[lengths > 0] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, column.length)
            wrong = ~np.isfinite(matrix).all(axis=1)
        if wrong.any():
            raise InputError(
                f"{self.origin.place(content.row_numbers[wrong.argmax()], content.name)}: this is no list of "
                f"{column.length:,} finite numbers like the others. Correct it, or empty the cell."
            )
        if column.length < LEAST_BLOCK_LENGTH:
            numbers = np.where(lengths > 0, matrix.T, np.nan).astype(float)
            return {f"{column.name}[{at}]": values for at, values in enumerate(numbers)}
        vectors = pa.FixedSizeListArray.from_arrays(
            matrix.ravel(), column.length, mask=pa.array(lengths == 0)
        )
        return {column.name: pd.arrays.ArrowExtensionArray(vectors)}

    def _complete(self, content: Cells, parsed: Floats, kind: str) -> Floats:
        """Spread the distinct texts' values over the rows, unless one of them is a stray."""
        strays = np.isnan(parsed) & content.present
        if strays.any():
            raise self._stray(content, strays, kind)
        return np.where(content.present, parsed, np.nan)[content.positions]

    def _stray(self, content: Cells, strays: Mask, kind: str) -> InputError:
        row, text = content.first(strays)
        others = int(strays[content.positions].sum()) - 1
        like = "the rest of the column" if self.training else "the column that the model was fitted to"
        more = f" ({others:,} more like it)" if others else ""
        fixes = self.origin.option("missing", text)
        if self.training:
            fixes += f", {self.origin.option('categorical', content.name)}"
            fixes += f" or {self.origin.option('ignore', content.name)}"
        return InputError(
            f"{self.origin.place(row, content.name)}: {text!r} is not {kind} like {like}{more}. "
            f"Correct it, or pass {fixes}.",
            option="missing",
        )


def number_lists(content: Cells) -> pa.Array | None:
    """A column of lists of numbers, typed or spelt as `[0.1, 0.2]`; None if it is something else."""
    lists = content.values
    try:
        if not pa.types.is_nested(lists.type):
            if not cells.matches(content.texts, LIST_OF_NUMBERS)[content.present].all():
                return None
            inner = pc.utf8_trim(content.texts, "[], ")
            inner = pc.if_else(content.present & cells.matches(inner, r"\d"), inner, None)
            lists = pc.split_pattern_regex(inner, r"[,\s]+").take(content.positions)
        elif not cells.is_number(getattr(lists.type, "value_type", pa.null())):
            return None
        return lists.cast(pa.large_list(pa.float32()), safe=False)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def _holds_fractions(values: pa.Array) -> bool:
    if not pa.types.is_floating(values.type):
        return False
    return bool((values[:_SAMPLE_ROWS].to_numpy(zero_copy_only=False) % 1 > 0).any())


def _categories(content: Cells) -> pd.Categorical:
    missing = {*cells.MISSING, *map(cells.key, content.missing)}
    keys = [cells.key(text) for text in content.distinct[0].to_pylist()]
    codes, levels = pd.factorize(
        np.array([None if key in missing else key for key in keys], object), sort=True
    )
    return pd.Categorical.from_codes(codes[content.positions], levels)


def _texts(content: Cells) -> pd.arrays.ArrowExtensionArray:
    texts = pc.if_else(content.present, pc.utf8_trim_whitespace(content.distinct[0]), None)
    return pd.arrays.ArrowExtensionArray(texts.cast(cells.TEXT).take(content.positions))


def _listed_words(column: Column, content: Cells) -> dict[str, Mask]:
    """Text as model files of format 1 take it: whether each of their words occurs."""
    lists = pc.split_pattern_regex(content.texts, r"[^\pL\pN\pM]+")
    words, owners = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    known = pc.index_in(words, pa.array(column.words, words.type)).fill_null(-1).to_numpy()
    occurs = np.zeros((len(column.words), len(content.texts)), bool)
    occurs[known[known >= 0], owners[known >= 0]] = True
    return {
        f"{column.name}: {word}": row[content.positions]
        for word, row in zip(column.words, occurs, strict=True)
    }
