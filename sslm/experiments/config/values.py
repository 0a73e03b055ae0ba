"""The kinds of value that a config holds, and how a mistake in one is reported."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sslm.experiments.config.document import Keys, typed

MAX_ROWS = 10_000_000


class Fault(ValueError):
    """A mistake in the value under `keys`, which start from the mapping being checked."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys: Keys = keys


def unknown(kind: str, name: str, valid: Collection[str]) -> str:
    by_lowercase = {candidate.lower(): candidate for candidate in valid}
    nearest = difflib.get_close_matches(name.lower()[:100], by_lowercase, n=1, cutoff=0.5)
    hint = f" Did you mean '{by_lowercase[nearest[0]]}'?" if nearest else ""
    return f"unknown {kind} '{name}'.{hint} Valid: {', '.join(valid)}"


def _safe_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)  # macOS spells an accent as a character of its own
    if not re.fullmatch(r"\w([\w .+=,()-]{0,98}[\w+)])?", name):
        raise Fault(
            f"'{name}' cannot be a name. Use up to 100 letters, digits, spaces and _ . + - = , ( ), "
            "starting and ending with a letter or digit"
        )
    return name


def _whole(value: Any) -> Any:
    value = typed(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _typed_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _typed_throughout(item) for key, item in value.items()}
    return [_typed_throughout(item) for item in value] if isinstance(value, list) else typed(value)


def size_rule(least: int, word: str | None = None) -> AfterValidator:
    """Accepts a number of rows, a fraction of them, or the one word."""

    def check(value: Any) -> int | float | str:
        number = typed(value)
        if word and isinstance(value, str) and value.lower().replace("labelled", "labeled") == word:
            return word
        if type(number) is float and number == 1:
            raise Fault(f"{value} could be one row or all of them; write 1, or a fraction below 1")
        if type(number) is float and 0 < number < 1:
            return number
        if type(count := _whole(number)) is int and least <= count <= MAX_ROWS:
            return count
        choices = f"a number of rows from {least} to {MAX_ROWS:,}, or a fraction between 0 and 1"
        quoted = " (a number takes no quotes)" if isinstance(number, str) and number.isdecimal() else ""
        raise Fault(f"must be {choices}{f', or {word}' if word else ''}, not {number!r:.60}{quoted}")

    return AfterValidator(check)


def _metric(name: str) -> str:
    from sslm.runfolder import METRICS  # It loads pandas, which a faulty config need not wait for.

    if name not in METRICS:
        raise Fault(unknown("metric", name, METRICS))
    return name


type Maybe[T] = Annotated[T | None, BeforeValidator(lambda value: None if typed(value) is None else value)]
type Several[T] = Annotated[list[T], Field(min_length=1), BeforeValidator(_listed)]
Name = Annotated[str, AfterValidator(_safe_name)]
Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), BeforeValidator(typed)]
Positive = Annotated[Number, Field(gt=0)]
MetricName = Annotated[str, AfterValidator(_metric)]
Anything = Annotated[Any, BeforeValidator(_typed_throughout)]


class Section(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        if isinstance(content, str) and "name" in cls.model_fields:
            return {"name": content}
        if not isinstance(content, dict):
            raise Fault(f"expected a mapping with keys from: {', '.join(cls.model_fields)}")
        for key in content:
            if key not in cls.model_fields:
                raise Fault(unknown("key", key, cls.model_fields), key)
        return content

    def refuse(self, keys: Collection[str], reason: str) -> None:
        for key in keys:
            if getattr(self, key) not in (None, {}):
                raise Fault(f"'{key}' {reason}; remove it", key)
