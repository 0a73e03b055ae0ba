"""What passes between the client, its workers and the journal."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias


class Task(NamedTuple):
    """One replication of one case, or the block that starts there, with only the cells (by position in the
    plan) that still lack it."""

    replication: int
    cells: tuple[int, ...]


@dataclass(frozen=True)
class Record:
    """One cell's result in one replication."""

    metrics: dict[str, float]
    """`error`, and any other figures; each becomes a column, and its mean a column of the summary."""
    chosen: dict[str, Any] = field(default_factory=dict)
    grid_errors: bytes | None = None
    """Under `tuning: test`, every grid point's test error, as little-endian doubles."""
    count: int = 1
    """How many replications the metrics are the mean of."""
    squares: float = 0.0
    """The sum of their errors' squared distances from that mean."""
    facts: dict[str, float] = field(default_factory=dict)
    """Figures that are the same in every replication; each becomes a column of the summary."""


class Outcome(NamedTuple):
    """Each cell of a task has a record, or the message of its failure."""

    replication: int
    records: dict[int, Record]
    failures: dict[int, str]
    warnings: dict[int, str]
    """The first warning of each cell that gave any."""

    @classmethod
    def failed(cls, task: Task, message: str) -> Outcome:
        return cls(task.replication, {}, dict.fromkeys(task.cells, message), {})


Notify: TypeAlias = Callable[[str], None]
"""Told what the workers are waiting for, or "" for nothing; called at least once a second."""


class Workers(Protocol):
    """Processes that run tasks, here or on a cluster."""

    def outcomes(self, tasks: Iterator[Task], notify: Notify) -> Generator[Outcome]:
        """Run tasks, taking them only as workers fall free. Closing the generator stops the work."""


class RunError(RuntimeError):
    """The run cannot go on, through no fault of the config. The message says why."""
