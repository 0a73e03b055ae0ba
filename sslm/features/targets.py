"""Reads the label column: which rows have no label, and which spellings are one class."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.files import cells
from sslm.files.source import listing

MAX_CLASSES = 100
_NO_LABEL = (*cells.MISSING, "unlabeled", "unlabelled")
_YES_OR_NO = dict.fromkeys(["yes", "y", "true", "t", "1"], "yes")
_YES_OR_NO |= dict.fromkeys(["no", "n", "false", "f", "0"], "no")
_SHARES_ROUNDING = 0.011
"""Three shares of 0.33 make a whole."""
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def read_classes(
    column: pa.Array, place: str, unlabeled: str | None, advice: str = "", least_classes: int = 2
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Return each row's class from 0, with -1 for no label, and each class as it is most often spelt.

    `unlabeled` is one more label that means none. If it is "", then only an empty cell does.
    """
    texts, positions = cells.distinct(column)
    if len(texts) > 100 * MAX_CLASSES:
        raise _too_many(place, len(texts))
    markers = {""} if unlabeled == "" else {*_NO_LABEL, cells.key(unlabeled or "")}
    keys = [cells.key(text) for text in texts.to_pylist()]
    keys = _yes_or_no(keys, markers)
    spellings: dict[str, Counter[str]] = {}
    for key, text, count in zip(keys, texts.to_pylist(), np.bincount(positions).tolist(), strict=True):
        if key not in markers:
            spellings.setdefault(key, Counter())[cells.spelling(text)] += count
    numeric = all(_NUMBER.fullmatch(key) for key in spellings)
    ordered = [list(spellings)[at] for at in class_order(list(spellings))]
    names = tuple(spellings[key].most_common(1)[0][0] for key in ordered)
    counts = {key: spellings[key].total() for key in ordered}

    if unlabeled is None and names and not numeric and not set(ordered) <= set(_YES_OR_NO):
        _refuse_two_markers(place, keys, positions)
    option = "unlabeled" if advice else None
    if not names and least_classes:
        raise InputError(f"{place} holds no labels. Label at least one row of each class.{advice}", option)
    if len(names) < least_classes:
        raise InputError(
            f"{place} holds one class, {names[0]!r}. Label rows of at least two classes.{advice}", option
        )
    fractions = numeric and any(not key.lstrip("-").isdigit() for key in ordered)
    if len(names) > MAX_CLASSES or (fractions and len(names) > max(5, sum(counts.values()) / 2)):
        raise _too_many(place, len(names))
    if unlabeled is None:
        _refuse_likely_marker(place, counts, len(positions))
    codes = {key: code for code, key in enumerate(ordered)}
    return np.array([codes.get(key, -1) for key in keys], np.int64)[positions], names


def known_classes(
    column: pa.Array, place: str, names: Sequence[str], unlabeled: str | None
) -> NDArray[np.int64]:
    """Each row's position among the classes of another file, with -1 for no label."""
    texts, positions = cells.distinct(column)
    markers = {*_NO_LABEL, cells.key(unlabeled or "")}
    keys = _yes_or_no([cells.key(text) for text in (*names, *texts.to_pylist())], markers)
    codes = dict.fromkeys(markers, -1) | {key: code for code, key in enumerate(keys[: len(names)])}
    keys = keys[len(names) :]
    if unknown := [text for text, key in zip(texts.to_pylist(), keys, strict=True) if key not in codes]:
        raise InputError(f"{place} holds the label {listing(unknown)}, but the classes are {listing(names)}.")
    return np.array([codes[key] for key in keys], np.int64)[positions]


def class_order(keys: Sequence[str]) -> list[int]:
    """The order of a file's classes: by value if all are numbers, and else by spelling."""
    if all(_NUMBER.fullmatch(key) for key in keys):
        return sorted(range(len(keys)), key=lambda at: (float(keys[at].replace(",", ".")), keys[at]))
    return sorted(range(len(keys)), key=keys.__getitem__)


def svmlight_marker(labels: pa.Array, place: str) -> str:
    """The label of an SVMlight file's unlabelled rows. By custom it is 0; where that is in doubt, ask."""
    texts, positions = cells.distinct(labels)
    counts = Counter[str]()
    for text, count in zip(texts.to_pylist(), np.bincount(positions).tolist(), strict=True):
        counts[cells.key(text)] += count
    if any(key in _NO_LABEL for key in counts):
        return "NA"
    others = {key: count for key, count in counts.items() if key != "0"}
    if set(others) <= {"-1", "1"}:
        customary = not counts["0"] or 2 * counts["-1"] <= len(positions)
    else:
        # A class is about as frequent as the other classes; unlabelled rows are many more.
        customary = "-1" not in others and (not counts["0"] or counts["0"] > 1.5 * max(others.values()))
    if customary:
        return "0"
    found = [
        f"{key} in {count:,} rows" for key, count in counts.most_common() if key in ("0", "-1") and count
    ]
    choices = " or ".join(f"--unlabeled={key}" for key in ("-1", "0") if counts[key])
    raise InputError(
        f"{place} has the label {' and '.join(found)}, of {len(positions):,}. If that marks unlabelled rows, "
        f"pass {choices}; if every label is a class, pass --unlabeled=NA.",
        option="unlabeled",
    )


def _refuse_two_markers(place: str, keys: list[str], positions: NDArray[np.int32]) -> None:
    """Where blanks mark the unlabelled rows, `NA` may well be North America, or sodium."""
    if "" in keys and "na" in keys:
        count = (np.array(keys) == "na")[positions].sum()
        raise InputError(
            f"{place} holds 'NA' in {count:,} rows, and is empty in others. If NA is a class, pass "
            '--unlabeled="" so that only empty cells mean no label; if it is none, pass --unlabeled=NA.',
            option="unlabeled",
        )


def _yes_or_no(keys: list[str], markers: set[str]) -> list[str]:
    """Join `Y` to `yes`; and `TRUE` and `1` too, where every label means yes or no."""
    labels = set(keys) - markers
    if labels <= set(_YES_OR_NO) and any(len(label) > 1 for label in labels):
        joined = {label: _YES_OR_NO[label] for label in labels}
    else:
        joined = {word[0]: word for word in ("yes", "no") if word in labels and word[0] in labels}
    return [joined.get(key, key) for key in keys]


def _refuse_likely_marker(place: str, counts: dict[str, int], n_rows: int) -> None:
    """Learning the mark of unlabelled rows as a class would go unnoticed, so ask."""
    if len(counts) < 3:
        return
    for marker, count in sorted(counts.items(), key=lambda item: -item[1]):
        others = [key for key in counts if key != marker]
        most, no_blanks = 2 * count > n_rows, sum(counts.values()) == n_rows
        if marker == "-1":
            likely = no_blanks or most or not any(_NUMBER.fullmatch(key) for key in others)
        elif marker == "0":
            likely = most and no_blanks and set(others) == {"-1", "1"}
        elif not any(map(str.isalnum, marker)):
            likely = all(any(map(str.isalnum, key)) for key in others)
        else:
            likely = most and marker in ("unknown", "none", "tbd", "todo", "pending", "99", "999", "-999")
        if likely:
            raise InputError(
                f"{place} holds {marker!r} in {count:,} of {n_rows:,} rows, beside "
                f"{listing(others)}. If it marks unlabelled rows, pass --unlabeled={marker}; "
                "if it is a class, pass --unlabeled=NA.",
                option="unlabeled",
            )


def _too_many(place: str, count: int) -> InputError:
    return InputError(
        f"{place} holds {count:,} different values, which look like measurements or names. "
        f"The target must hold classes, {MAX_CLASSES} at most."
    )


def read_shares(
    given: Mapping[str, float],
    names: Sequence[str],
    classes: NDArray[np.int64],
    option: str = "--class-shares",
) -> list[float]:
    """Each class's share. The classes that are not named divide the rest as their labels do."""
    codes = {cells.key(name): code for code, name in enumerate(names)} | {
        name: code for code, name in enumerate(names)
    }
    shares = np.full(len(names), np.nan)
    for label, share in given.items():
        if (code := codes.get(label, codes.get(cells.key(label)))) is None:
            raise _bad_shares(option, f"names {label!r}, but the classes are {listing(names)}")
        if not 0 < share < 1:
            raise _bad_shares(
                option, f"needs a share between 0 and 1 for {label!r}, such as 0.14, not {share}"
            )
        shares[code] = share
    others, rest = np.isnan(shares), 1 - np.nansum(shares)
    if others.any() and rest <= 0:
        raise _bad_shares(option, f"leaves no share for {names[int(others.argmax())]!r}: all must sum to 1")
    if not others.any() and abs(rest) > _SHARES_ROUNDING:
        raise _bad_shares(option, f"must sum to 1, not to {1 - rest:.3g}")
    counts = np.bincount(classes[classes >= 0], minlength=len(names))[others]
    shares[others] = rest * counts / max(counts.sum(), 1)
    return (shares / shares.sum()).tolist()


def _bad_shares(option: str, problem: str) -> InputError:
    return InputError(f"{option} {problem}.", option="class-shares")
