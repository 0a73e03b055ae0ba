"""Reads cells as text, numbers, dates or durations, the way people and spreadsheets spell them.

Each function takes a whole column, so that Arrow does the work for each cell.
"""

import contextlib
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

MISSING = ("", "?", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "null", "nat", "\\n")
"""What stands for no value in any column, as `key` spells it."""
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING_NUMBER = (*MISSING, *_SHEET_ERRORS, "none", "-", "--", "–", "—", ".", "n.a.")
FEW_LEVELS = 12
TEXT = pa.large_string()
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""The scripts that are written without spaces between words, for use in a character class."""

_PADDING = ' \t\r\n\0"\u00a0\u202f\u3000\u200b\ufeff'
_WHOLE = re.compile(r"([+-]?(?:0|[1-9]\d{0,17}))(?:[.,]0{1,2}|\.0+)?")
_JOINED_WORDS = re.compile(r"(?<=[^\W\d_]{2})[_-](?=[^\W\d_]{2})")
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$|^[+-]?inf(inity)?$"
_CURRENCY = r"(us|[acr])?\p{Sc}|\b(usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln|kr|rs|zł)(\.|\b|$)"
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(e[+-]?\d+)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)\b"
_TIME = r"^(([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?)$"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
_DATE = "|".join(
    [
        r"^[12]\d{3}[-/.]\d\d?[-/.]\d\d?\b|^[12]\d{3}-\d\d-\d\dt",
        r"^\d\d?[-/.]\d\d?[-/.][12]\d{3}\b|^\d\d?/\d\d?/\d\d\b|^\d\d[-.]\d\d[-.]\d\d( |$)",
        r"^(19|20)\d\d[-/](0[1-9]|1[0-2])$|^(0?[1-9]|1[0-2])/(19|20)\d\d$",
        rf"^{_WEEKDAY}(\d\d?[a-z.]*[ /-]?{_MONTH},?[ /-]?|{_MONTH} \d\d?[a-z]*,? )(\d\d)?\d\d(,? +\d.*)?$",
        rf"^{_WEEKDAY}{_MONTH}( +\d\d? [\d:]+)?[ -][12]\d{{3}}$|^[12]\d{{3}}[ -]{_MONTH}[ -]\d\d?$",
        _TIME,
    ]
)
_CLOCK = r"\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?"
_AMOUNT_OF_TIME = r"\d+(\.\d+)? ?(w|weeks?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms)"
_DURATION = "|".join(
    [
        rf"^-?(\d+ days?,? \+?)?{_CLOCK}$",
        rf"^-?({_AMOUNT_OF_TIME},? ?)+$",
        r"^p(\d+[wd])*(t([\d.]+[hms])+|\d+[wd])$",
    ]
)


def fold(text: str) -> str:
    """Text without what the eye passes over: letter case, spaces, quotes and Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", text).strip(_PADDING).casefold().split())


def spelling(text: str) -> str:
    """A cell without its padding, or the apostrophe that keeps it from being a formula."""
    return re.sub(r"^'(?=[=+@-])", "", text.strip(_PADDING))


def key(text: str) -> str:
    """What spellings of one label or category share: `Yes`, `yes.`; `no_go`, `no go`; `+1`, `1.0`."""
    text = _JOINED_WORDS.sub(" ", fold(spelling(text)).replace("−", "-"))
    if len(text) > 1:
        text = text.removesuffix(".")
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(text)) else text


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def plain(cells: pa.Array) -> pa.Array:
    """A column without Arrow's ways of storing it that change nothing of its meaning."""
    if pa.types.is_run_end_encoded(cells.type):
        cells = pc.run_end_decode(cells)
    if pa.types.is_string_view(cells.type) or "binary" in str(cells.type):
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes that are no text
            return cells.cast(TEXT)
    if isinstance(cells, pa.FixedShapeTensorArray):
        return cells.storage
    return cells


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as strings. Lists and bytes, which only Parquet holds, are spelt as Python would."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())
    return cells if pa.types.is_large_string(cells.type) else cells.cast(pa.string())


def distinct(cells: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct texts, with "" for an empty cell, and each row's position among them."""
    encoded = as_text(cells).fill_null("").dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def tidy(texts: pa.Array) -> pa.Array:
    """`fold` for a whole column."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return pc.ascii_lower(pc.ascii_trim(texts, _PADDING[:6]))
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    return pc.utf8_lower(pc.utf8_trim(texts, _PADDING))


def matches(texts: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def among(texts: pa.Array, values: Sequence[str]) -> Mask:
    return pc.is_in(texts, pa.array(values, texts.type)).to_numpy(zero_copy_only=False)


def plain_numbers(cells: pa.Array, decimal: str | None) -> Floats | None:
    """The quick way, for a column of nothing but bare numbers with the given decimal mark."""
    if is_number(cells.type) or pa.types.is_null(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if not is_text(cells.type):
        return None
    if decimal != "." and holds(cells, b"."):
        return None
    try:
        # Arrow is slow to give up on a column, so its first cells go ahead.
        for part in cells[:64], cells:
            numbers = (pc.replace_substring(part, ",", ".") if decimal == "," else part).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)


def holds(texts: pa.Array, *fragments: bytes) -> bool:
    """Whether any cell may hold one of the fragments: one quick search of Arrow's whole buffer."""
    data = texts.buffers()[2]
    content = b"" if data is None else data.to_pybytes()
    return any(fragment in content for fragment in fragments)


def numbers(texts: pa.Array, unit: str = "") -> tuple[Floats, Floats]:
    """Tidied texts as numbers if the decimal mark is a point, and if it is a comma; NaN where they are none.

    Currency signs, `unit` and separators of thousands are dropped, 12% is 0.12, and (12) and 12- are -12.
    """
    factor = np.ones(len(texts))
    if (decorated := matches(texts, r"[^\d.,e+-]|-$")).any():
        rest = texts.filter(decorated)
        factor[decorated] = np.where(matches(rest, "%$"), 100, 1)
        for pattern, replacement in (
            (rf"^'|^=\"|{_CURRENCY}|%$" + (rf"|\Q{unit}\E$" if unit else ""), ""),
            (r"\b[ '’](\d{3})\b", r"\1"),
            (r"^ *(?:\( *([^-]+?) *\)|([^-]+?) *-) *$", r"-\1\2"),
            (r"^ *([+-]?) *(.*?) *$", r"\1\2"),
        ):
            rest = pc.replace_substring_regex(rest, pattern, replacement)
        texts = pc.replace_with_mask(texts, decorated, rest)
    with_point = pc.replace_substring(texts, ",", "")
    with_comma = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
    infinite = matches(texts, r"^[+-]?inf")
    return (
        _cast(with_point, infinite | matches(texts, _WITH_POINT)) / factor,
        _cast(with_comma, infinite | matches(texts, _WITH_COMMA)) / factor,
    )


def _cast(texts: pa.Array, valid: Mask) -> Floats:
    values = np.full(len(texts), np.nan)
    if valid.any():
        valid = valid & matches(texts, _PLAIN)
        values[valid] = texts.filter(valid).cast(pa.float64()).to_numpy()
    return values


def units(texts: pa.Array) -> pa.Array:
    """What stands beside each number, as in `12 kg`, `5%` or `$3`; "" if nothing does."""
    found = pc.replace_substring_regex(texts, r"""[\d.]e[+-]?\d|[\d\s.,'’"=()+-]""", "")
    for code, sign in (r"^usd$|^us\$$", "$"), ("^eur$", "€"), ("^gbp$", "£"):
        found = pc.replace_substring_regex(found, code, sign)
    return found


def common_unit(texts: pa.Array) -> str:
    """The most frequent unit, if most numbers are followed by one, as in `12 kg`; else ""."""
    sample = texts[:1000]
    found = pc.extract_regex(sample, r"^[+-]?[\d.,' ]*\d ?(?P<unit>[\p{L}°/]{1,12}[23]?)$").drop_null()
    counts = Counter(found.field("unit").to_pylist())
    # A few levels, such as 1st, 2nd and 3rd, are categories.
    if len(found) < max(2, len(sample) / 2) or (len(counts) > 1 and len(sample) <= FEW_LEVELS):
        return ""
    return counts.most_common(1)[0][0]


def look_like_dates(texts: pa.Array) -> Mask:
    return matches(texts, _DATE)


def date_orders(texts: pa.Array) -> set[str]:
    """Which of day-first and month-first fit every date such as 01/02/2024; none if the order is moot."""
    parts = pc.extract_regex(texts, _YEAR_LAST).drop_null()
    first, second = (parts.field(name).cast(pa.int8()).to_numpy() for name in ("first", "second"))
    if (first == second).all():
        return set()
    if (first > 12).any() or matches(texts, r"^\d\d?\.\d\d?\.").any():
        return {"dmy"}
    return {"mdy"} if (second > 12).any() else {"dmy", "mdy"}


def days(texts: pa.Array, order: str | None) -> Floats:
    """Tidied texts as days since 1970; NaN where they are no date. A time alone is a fraction of a day."""
    values = np.full(len(texts), np.nan)
    dated = look_like_dates(texts)
    texts = texts.filter(dated)
    for pattern, replacement in (
        (r"^(\d\d?[-/.]\d\d?[-/.])([0-6]\d)\b", r"\120\2"),
        (r"^(\d\d?[-/.]\d\d?[-/.])([7-9]\d)\b", r"\119\2"),
        (_YEAR_LAST, r"\3-\1-\2" if order == "mdy" else r"\3-\2-\1"),
        (r"^(\d\d?)/(\d{4})$", r"\2-\1"),
        (_TIME, r"1970-01-01 \1"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    series = pc.utf8_upper(texts).to_pandas()
    parsed = _days(pd.to_datetime(series, format="ISO8601", errors="coerce", utc=True))
    if (worded := np.isnan(parsed) & matches(texts, "[a-z]{2}")).any():
        with warnings.catch_warnings(action="ignore"):
            parsed[worded] = _days(pd.to_datetime(series[worded], format="mixed", errors="coerce", utc=True))
    values[dated] = parsed
    return values


def look_like_durations(texts: pa.Array) -> Mask:
    return matches(texts, _DURATION)


def durations(texts: pa.Array) -> Floats:
    """Tidied texts such as `1h 30m`, `26:15`, `2 days 01:00:00` or `PT5M` as days; NaN for any other."""
    values = np.full(len(texts), np.nan)
    lasting = look_like_durations(texts)
    texts = texts.filter(lasting)
    for pattern, replacement in (
        (r"^([^:]*:\d\d)$", r"\1:00"),
        (r"(hr|min|sec)s", r"\1"),
        (r"w(eeks?)?", "W"),
        (r"d(\b|\d)", r"D\1"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    texts = pc.if_else(pc.starts_with(texts, "p"), pc.utf8_upper(texts), texts)
    values[lasting] = pd.to_timedelta(texts.to_pandas(), errors="coerce") / pd.Timedelta(days=1)
    return values


def typed_days(cells: pa.Array) -> Floats:
    """Arrow's dates as days since 1970, and its durations as days."""
    if pa.types.is_duration(cells.type):
        return cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D")
    return _days(pd.to_datetime(cells.cast(pa.timestamp("us"), safe=False).to_pandas(), utc=True))


def _days(times: pd.Series) -> Floats:
    return (times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(
        1, "D"
    )
