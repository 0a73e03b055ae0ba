"""Words a refusal for whoever gave the table: with a file's rows and flags, or with Python's keywords."""

import contextlib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from sslm.errors import InputError

_LISTED_PROBLEMS = 20
_REPEATABLE = ("ignore", "categorical", "text", "keep", "missing")


@dataclass(frozen=True)
class Origin:
    """Where a table came from."""

    name: str
    separator: str | None = None
    in_python: bool = False

    def place(self, row: int, column: str) -> str:
        return f"{self.name}, {'position' if self.in_python else 'row'} {row}, column {column!r}"

    def option(self, name: str, value: str | None = None) -> str:
        """How to set an option: `--missing 'n/k'`, or `missing=['n/k']`."""
        if not self.in_python:
            return f"--{name}" if value is None else f"--{name} {shlex.quote(value)}"
        if value is None:
            return f"{name}="
        return f"{name}={[value] if name in _REPEATABLE else value!r}"


PYTHON = Origin("X", in_python=True)


class Problems:
    """Gathers a table's problems, so that one run reports them all."""

    def __init__(self) -> None:
        self._errors: list[InputError] = []

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._errors.append(error)

    def raise_any(self) -> None:
        if len(self._errors) == 1:
            raise self._errors[0]
        if self._errors:
            lines = [f"- {error}" for error in self._errors[:_LISTED_PROBLEMS]]
            if others := len(self._errors) - len(lines):
                lines.append(f"- and {others:,} more")
            option = next((error.option for error in self._errors if error.option), None)
            raise InputError("\n".join([f"There are {len(self._errors):,} problems:", *lines]), option)
