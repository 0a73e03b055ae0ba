"""Means and standard errors that are added up one result, or one block of results, at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sslm.experiments.records import Record


@dataclass
class Moments:
    """A running weighted mean and its standard error, by West's (1979) update."""

    rows: int = 0
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float, count: int, squares: float = 0.0) -> None:
        """Add the mean of `count` values, whose squared distances from that mean sum to `squares`."""
        self.rows += 1
        self.count += count
        step = value - self.mean
        self.mean += step * (count / self.count)
        self.squares += squares + count * step * (value - self.mean)

    @property
    def se(self) -> float | None:
        """sd/√replications."""
        return math.sqrt(self.squares / (self.count - 1) / self.count) if self.count > 1 else None


@dataclass
class Tally:
    """One cell's records, added up."""

    metrics: dict[str, Moments] = field(default_factory=dict)
    grid_sums: np.ndarray | None = None
    first: Record | None = None
    same_choice: bool = True
    seconds: float = 0.0

    def add(self, record: Record) -> None:
        self.first = self.first or record
        self.same_choice &= record.chosen == self.first.chosen
        self.seconds += record.seconds
        for name, value in record.metrics.items():
            squares = record.squares if name == "error" else 0.0
            self.metrics.setdefault(name, Moments()).add(value, record.count, squares)
        if record.grid_errors is not None:
            sums = record.count * np.frombuffer(record.grid_errors, "<f8")
            self.grid_sums = sums if self.grid_sums is None else self.grid_sums + sums

    @property
    def error(self) -> Moments:
        return self.metrics["error"]

    def as_record(self) -> Record:
        """One record that stands for them all."""
        assert self.first is not None
        count = self.error.count
        if count == 1:
            return self.first
        return Record(
            {name: moments.mean for name, moments in self.metrics.items()},
            self.first.chosen if self.same_choice else {},
            None if self.grid_sums is None else (self.grid_sums / count).astype("<f8").tobytes(),
            count,
            self.error.squares,
            self.first.facts,
            self.seconds,
        )


def joined(pieces: Sequence[Record]) -> Record:
    """A block's record, from those of its pieces. Its means are rounded, so that how it was cut is moot."""
    if len(pieces) == pieces[0].count == 1:
        return pieces[0]
    tally = Tally()
    for piece in pieces:
        tally.add(piece)
    record = tally.as_record()
    return replace(record, metrics={name: rounded(mean) for name, mean in record.metrics.items()})


def rounded(value: float, digits: int = 10) -> float:
    return float(f"{value:.{digits}g}")
