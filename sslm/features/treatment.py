"""Decides what each column of a training table is: numbers, dates, categories, text, or of no use."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sslm.features.columns import Cells, Column
from sslm.features.encoder import MAX_LEVELS
from sslm.features.reader import LIST_OF_NUMBERS, ColumnReader, number_lists
from sslm.files import cells
from sslm.files.cells import Floats, Mask
from sslm.files.source import listing

_REASONS = {
    "ignored": "{ignore}",
    "identifier": "identifies rows ({keep} uses it)",
    "distinct": "differs in nearly every row ({text} uses it)",
    "only_labeled": "filled only in labelled rows ({keep} uses it)",
    "constant": "one value throughout",
    "empty": "empty",
    "one_cell": "empty but for one cell",
    "nested": "holds lists or records",
}
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)([\W_]|$)|(^|[\W_])(key|no|nr|number|#)\.?$|^(index|idx|row|rowid|serial)$)"
    r"|(?i:^(user|customer|client|order|product|item|patient|record|row)id$|(^|[\W_])(phone|mobile|tel)$)"
    r"|[a-z](Id|ID|No|Number)$|^\(column \d+\)$|^Unnamed: \d+$|^__index_level_"
)
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode|plz)$)|[a-z](Id|ID|Code)$")
_STYLES = {",": " with a decimal comma", "dmy": ", day first", "mdy": ", month first"}
_SAMPLE_TEXTS = 500
_NEARLY_ALL = 0.9
_FEW_VALUES = 10
_ROWS_OF_A_COUNTER = 20
_ROWS_OF_ANY_COUNTER = 150
"""Ages or years can happen to be all different and close together, but not in this many rows."""
_WORDS_OF_A_PHRASE, _WORDS_OF_A_SENTENCE = 1.6, 3
"""Names of towns and brands average fewer words than a phrase."""


@dataclass(frozen=True)
class Treatment:
    """What became of a column: in words for the user, and its features or the reason that it has none."""

    summary: str
    column: Column | None = None
    features: dict[str, Any] = field(default_factory=dict)
    reason: str | None = None


def left_out(reader: ColumnReader, reason: str) -> Treatment:
    options = {name: reader.origin.option(name) for name in ("ignore", "keep", "text")}
    return Treatment(f"left out: {_REASONS[reason].format(**options)}", reason=reason)


def treat(reader: ColumnReader, content: Cells, asked: str | None) -> Treatment:
    """Read a column. `asked` is the option that names it, if any: categorical, text or keep."""
    kind, keep = content.values.type, asked == "keep"
    if asked == "text":
        return _text(reader, content)
    if asked == "categorical":
        return _categories(reader, content)
    if pa.types.is_nested(kind):
        return _vectors(reader, content)
    if cells.is_date(kind) or pa.types.is_duration(kind):
        return _measured(reader, content, Column(content.name, "date" if cells.is_date(kind) else "duration"))
    if (values := reader.plain_numbers(content)) is not None:
        return _numbers(reader, content, "", keep, values)
    sample = content.texts.filter(content.present)[:_SAMPLE_TEXTS]
    if len(sample) and cells.matches(sample, LIST_OF_NUMBERS).all():
        return _vectors(reader, content)
    if _is_text(content, sample):
        return _text(reader, content)
    if pa.types.is_dictionary(kind):
        return _categories(reader, content)
    return _short_texts(reader, content, sample, keep)


def _short_texts(reader: ColumnReader, content: Cells, sample: pa.Array, keep: bool) -> Treatment:
    """Numbers, dates and durations as people write them; or else codes or categories."""
    nearly_distinct = _nearly_distinct(content)
    if nearly_distinct and not keep and _ID_NAME.search(content.name):
        whole = cells.matches(sample, r"^[\d.,]*[.,]\d*[1-9]\d*$").mean() < 0.5
        if whole and not cells.look_like_dates(sample).any():
            return left_out(reader, "identifier")
    if _are_durations(content, sample):
        return _measured(reader, content, Column(content.name, "duration"))
    unit = cells.common_unit(content.texts.filter(content.present))
    point, comma = content.readings(unit)
    numeric = (~np.isnan(point) | ~np.isnan(comma)) & content.present
    if (unit or _mostly(numeric, content)) and not _are_codes(content, numeric):
        return _numbers(reader, content, unit or _sign(content, numeric), keep)
    if _mostly(cells.look_like_dates(content.texts), content):
        return _measured(reader, content, Column(content.name, "date"))
    if nearly_distinct and not keep and content.present.sum() > _FEW_VALUES:
        return left_out(reader, "distinct")
    return _categories(reader, content)


def _nearly_distinct(content: Cells) -> bool:
    return bool(content.present.sum() >= _NEARLY_ALL * content.counts.sum() > 1)


def _is_text(content: Cells, sample: pa.Array) -> bool:
    """Whether the cells hold several words each, and vary more than the names of categories do."""
    n_distinct = content.present.sum()
    varied = n_distinct > min(MAX_LEVELS, max(content.counts.sum() / 2, _FEW_VALUES))
    if not varied and not _nearly_distinct(content):
        return False
    if (cells.look_like_dates(sample) | cells.look_like_durations(sample)).mean() > 0.5:
        return False
    # Without spaces, a word is about two letters.
    spaced = pc.replace_substring_regex(sample, rf"([{cells.UNSPACED}]\pM*){{2}}", " w ")
    words = pc.mean(pc.count_substring_regex(spaced, r"\S*\pL\S*")).as_py()
    return words >= (_WORDS_OF_A_PHRASE if varied else _WORDS_OF_A_SENTENCE)


def _are_durations(content: Cells, sample: pa.Array) -> bool:
    """`18:30` alone is a time of day, and `5 m` alone could be metres: one unit throughout is just a unit."""
    lasting = sample.filter(cells.look_like_durations(sample) & ~cells.look_like_dates(sample))
    if not len(lasting) or not _mostly(cells.look_like_durations(content.texts), content):
        return False
    return len(pc.unique(cells.units(lasting))) > 1 or bool(cells.matches(lasting, r":|^p|\pL,? ?\d").any())


def _are_codes(content: Cells, numeric: Mask) -> bool:
    """Whether cells such as `QX 3892` or `12C` are codes, rather than slips among numbers."""
    if _CODE_NAME.search(content.name) and not numeric[content.present].all():
        return True
    suffixes = pc.extract_regex(content.distinct[0], r"^\d+(?P<letter>[A-Z])$").drop_null().field("letter")
    if len(set(pc.unique(suffixes).to_pylist()) - set("KMB")) > 1:
        return True
    others = content.distinct[0].filter(content.present & ~numeric)
    if len(others) < 3 or not cells.matches(content.texts, r"^\d+$")[numeric].all():
        return False
    lettered = cells.matches(others, r"\pL.*\d|\d.*\pL")
    in_capitals = lettered & ~cells.matches(others, r"\p{Ll}")
    many = len(others) > numeric.sum() / 10
    long = cells.matches(content.texts, r"^\d{4}")[numeric].mean() > 0.5
    return bool(in_capitals.mean() > 0.5 or (lettered.mean() > 0.5 and many and long))


def _sign(content: Cells, numeric: Mask) -> str:
    """The currency or percent sign that most of the numbers with a sign bear."""
    signs = Counter(content.units.filter(numeric & ~cells.among(content.units, [""]))[:1000].to_pylist())
    return signs.most_common(1)[0][0] if signs else ""


def _mostly(parsed: Mask, content: Cells) -> bool:
    """Whether a column is of the kind that some of its texts parse as, which makes the others strays.

    Short scales such as 1, 2, 3, 4+ or 0, 1, unsure are not, if each of their other levels is common.
    """
    counts = content.counts
    good, strays = counts[parsed & content.present], counts[~parsed & content.present]
    if not len(strays) or not len(good):
        return bool(len(good))
    if len(good) + len(strays) <= cells.FEW_LEVELS and strays.min() >= max(3, counts.sum() / 50):
        graded = cells.matches(content.texts, r"\d")[~parsed & content.present].all()
        if graded or len(good) <= 2:
            return False
    return bool(good.sum() > strays.sum() or len(good) > len(strays))


def _numbers(
    reader: ColumnReader, content: Cells, unit: str, keep: bool, values: Floats | None = None
) -> Treatment:
    column = Column(content.name, "number", unit=unit)
    values = reader.read(column, content)[column.name] if values is None else values
    present = values[~np.isnan(values)]
    if not keep and len(present) > 1 and (present == present.round()).all():
        if _identifies(column.name, present):
            return left_out(reader, "identifier")
        if _CODE_NAME.search(column.name):
            return _categories(reader, content)
    return _measured(reader, content, column, values)


def _identifies(name: str, values: Floats) -> bool:
    """Whether whole numbers count the rows, gaps allowed, or hardly repeat under a name such as `id`."""
    if _ID_NAME.search(name):
        return len(np.unique(values)) >= _NEARLY_ALL * len(values)
    enough = _ROWS_OF_A_COUNTER if values.min() in (0, 1) else _ROWS_OF_ANY_COUNTER
    close = len(values) - 1 <= np.ptp(values) < 1.5 * len(values)
    return bool(len(values) >= enough and close and len(np.unique(values)) == len(values))


def _measured(
    reader: ColumnReader, content: Cells, column: Column, values: Floats | None = None
) -> Treatment:
    values = reader.read(column, content)[column.name] if values is None else values
    present = values[~np.isnan(values)]
    missing = len(values) - len(present)
    if not len(present):
        return left_out(reader, "empty")
    span = float(present.min()), float(present.max())
    if span[0] == span[1]:
        # One value or a blank is a tick box.
        return _categories(reader, content) if missing else left_out(reader, "constant")
    conventions = {"number": reader.decimal, "date": reader.date_order}
    style = reader.styles.get(column.name) or conventions.get(column.kind)
    summary = f"{column.kind}s"
    if cells.is_text(content.values.type):
        summary += _STYLES.get(style or "", "")
    if column.unit:
        summary += f" in {column.unit}"
    if missing:
        summary += f"; {missing:,} missing, filled with the median"
    return Treatment(summary, replace(column, style=style, span=span), {column.name: values})


def _categories(reader: ColumnReader, content: Cells) -> Treatment:
    column = Column(content.name, "category")
    features = reader.read(column, content)
    levels = features[column.name].categories.tolist()
    missing = int(features[column.name].isna().sum())
    if not levels or (len(levels) == 1 and not missing):
        return left_out(reader, "constant" if levels else "empty")
    if missing == len(content.values) - 1:
        return left_out(reader, "one_cell")
    summary = f"{len(levels):,} {'categories' if len(levels) > 1 else 'category'}"
    if len(levels) > MAX_LEVELS:
        summary += f"; the {MAX_LEVELS} most frequent are used"
    else:
        summary += f": {listing(levels, 4)}"
    return Treatment(summary + (f"; {missing:,} missing" if missing else ""), column, features)


def _text(reader: ColumnReader, content: Cells) -> Treatment:
    empty = len(content.values) - content.counts.sum()
    if content.present.sum() < 2:
        return _categories(reader, content)
    column = Column(content.name, "text")
    return Treatment("text" + (f"; {empty:,} empty" if empty else ""), column, reader.read(column, content))


def _vectors(reader: ColumnReader, content: Cells) -> Treatment:
    """Lists of numbers, nearly all of one length. The few others are refused."""
    lists = number_lists(content)
    counts = np.bincount([] if lists is None else pc.list_value_length(lists).drop_null(), minlength=2)[1:]
    if counts.max() <= _NEARLY_ALL * counts.sum():
        return left_out(reader, "nested")
    column = Column(content.name, "vector", length=int(counts.argmax()) + 1)
    empty = len(content.values) - counts.sum()
    summary = f"vectors of {column.length:,} numbers" + (f"; {empty:,} empty" if empty else "")
    return Treatment(summary, column, reader.read(column, content))
