"""A column: its cells, and how a model reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sslm.files import cells
from sslm.files.cells import Floats, Mask


@dataclass(frozen=True)
class Column:
    """How one column of the training file was read. A model file keeps these."""

    name: str
    kind: Literal["number", "date", "duration", "category", "text", "vector"]
    style: str | None = None
    """The decimal mark or the order of day and month, where the training file showed one."""
    unit: str = ""
    """What stood beside its numbers: `kg`, `%`, `$`."""
    span: tuple[float, float] | None = None
    """Its least and greatest value."""
    words: tuple[str, ...] = ()
    """For text in a model file of format 1: the words that each become a feature."""
    length: int = 0
    """For vectors: how many numbers each holds."""
    decodes_bytes: bool = False
    """Whether bytes are read as the text that they hold. Model files of format 1 know them as `b'red'`."""


@dataclass(frozen=True)
class Layout:
    """How the training table was read, so that new rows are read alike."""

    target: str = ""
    columns: tuple[Column, ...] = ()
    missing: tuple[str, ...] = ()
    indices: NDArray[np.int32] | None = None
    """For SVMlight: the index that each feature has in the file."""
    header: bool = True


@dataclass
class Cells:
    """One column of some rows, with the readings of it that more than one step needs."""

    values: pa.Array
    name: str
    row_numbers: NDArray[np.int64]
    missing: Sequence[str]

    @cached_property
    def distinct(self) -> tuple[pa.Array, NDArray[np.int32]]:
        return cells.distinct(self.values)

    @cached_property
    def texts(self) -> pa.Array:
        """The distinct texts, tidied."""
        return cells.tidy(self.distinct[0])

    @property
    def positions(self) -> NDArray[np.int32]:
        return self.distinct[1]

    @cached_property
    def present(self) -> Mask:
        """Which of the distinct texts stand for a value."""
        return ~cells.among(self.texts, [*cells.MISSING_NUMBER, *map(cells.fold, self.missing)])

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """How many rows hold each of the distinct texts; 0 for those that stand for no value."""
        return np.bincount(self.positions) * self.present

    @cached_property
    def units(self) -> pa.Array:
        return cells.units(self.texts)

    def readings(self, unit: str) -> tuple[Floats, Floats]:
        if unit not in self._readings:
            self._readings[unit] = cells.numbers(self.texts, unit)
        return self._readings[unit]

    @cached_property
    def _readings(self) -> dict[str, tuple[Floats, Floats]]:
        return {}

    def first(self, which: Mask) -> tuple[int, str]:
        """The first row that holds one of some distinct texts, and that text."""
        at = int(np.argmax(which[self.positions]))
        return int(self.row_numbers[at]), self.distinct[0][self.positions[at]].as_py().strip()[:60]
