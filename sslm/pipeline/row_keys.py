"""Knows a row again by its cells, however a spreadsheet has spelt them since."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.util import hash_array

from sslm.files import cells

Keys = NDArray[np.uint64]
_MANTISSA_BITS = 36
"""About eleven digits of a fraction count. Programs differ in the last ones that they write."""
_LONGEST_EXACT = 1e15
_LONGEST_VALUE = 50
"""A cell of more bytes is no number or date, and would be slow to try as one."""
_SECONDS_A_DAY = 86_400
_KEY_DIGITS = 12


def row_keys(columns: Iterable[tuple[str, pa.Array]], n_rows: int) -> Keys:
    """A hash of each row's cells in some named columns, whatever the columns' order."""
    keys = np.zeros(n_rows, np.uint64)
    for name, column in columns:
        keys += hash_array(_cell_hashes(column) ^ hash_array(np.array([name], object)))
    return keys >> np.uint64(64 - 4 * _KEY_DIGITS)


def spelt(key: int) -> str:
    """The letter keeps a spreadsheet from taking it for a number."""
    return f"r{key:0{_KEY_DIGITS}x}"


def parsed(text: str) -> int:
    try:
        return int(cells.fold(text)[1 : 1 + _KEY_DIGITS], 16)
    except ValueError:
        return 0


def _cell_hashes(column: pa.Array) -> Keys:
    """A number counts by its value, a date by its moment, and text without its case and padding."""
    numbers = cells.plain_numbers(column, ".")
    if numbers is not None and not (np.abs(numbers) >= _LONGEST_EXACT).any():
        return _number_hashes(numbers)
    texts, positions = cells.distinct(column)
    texts = cells.tidy(texts)
    short = pc.if_else(pc.greater(pc.binary_length(texts), _LONGEST_VALUE), "", texts)
    with_point, with_comma = cells.numbers(short)
    numbers = with_comma if np.isfinite(with_comma).sum() > np.isfinite(with_point).sum() else with_point
    days = cells.days(short, "mdy" if cells.date_orders(short) == {"mdy"} else "dmy")
    numbers = np.where(np.isnan(days), numbers, (days * _SECONDS_A_DAY).round())
    words = [" ".join(cells.spelling(text).split()) for text in texts.to_pylist()]
    is_text = ~(np.abs(numbers) < _LONGEST_EXACT) & ~cells.among(texts, cells.MISSING_NUMBER)
    return np.where(is_text, hash_array(np.array(words, object)), _number_hashes(numbers))[positions]


def _number_hashes(numbers: cells.Floats) -> Keys:
    mantissas, exponents = np.frexp(numbers)
    rounded = np.ldexp(np.ldexp(mantissas, _MANTISSA_BITS).round(), exponents - _MANTISSA_BITS)
    values = np.where(numbers == numbers.round(), numbers, rounded)
    # Zero has two signs, and NaN many spellings.
    return hash_array(np.where(np.isnan(values), np.inf, values + 0.0))
