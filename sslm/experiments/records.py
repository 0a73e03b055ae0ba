"""What passes between the client, its workers and the journal."""

from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Blocks(NamedTuple):
    """A case's replications, cut into blocks of one size. The last block may be short."""

    replications: int
    size: int

    @property
    def starts(self) -> range:
        return range(0, self.replications, self.size)

    def rest_from(self, replication: int) -> range:
        """This replication and the later ones of its block."""
        next_start = (replication // self.size + 1) * self.size
        return range(replication, min(next_start, self.replications))


class Task(NamedTuple):
    """One replication of one case with the rest of its block, for the cells that still lack them."""

    replication: int
    cells: tuple[int, ...]
    """Positions in the plan."""

    def without(self, cells: Collection[int]) -> Task:
        return Task(self.replication, tuple(cell for cell in self.cells if cell not in cells))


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
    seconds: float = 0.0
    """The time of fitting and tuning, in all those replications together."""


@dataclass
class Outcome:
    """For some or all of a task's cells: a record, or the message of a failure."""

    replication: int
    records: dict[int, Record] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    """The first warning of each cell that gave any."""
    code_used: dict[int, dict[str, str]] = field(default_factory=dict)
    """For a user's estimator: the checksums of the code behind its record."""
    ends_task: bool = False

    @property
    def cells(self) -> set[int]:
        return self.records.keys() | self.failures.keys()

    @classmethod
    def failed(cls, task: Task, message: str) -> Outcome:
        return cls(task.replication, failures=dict.fromkeys(task.cells, message))


class Status(NamedTuple):
    """What is holding the workers up, if anything."""

    note: str = ""
    stalled: bool = False
    """Whether this time says nothing about the time left, as compiling does not."""


type Notify = Callable[[Status], None]
"""Called at least once a second."""


class Workers(Protocol):
    """Processes that run tasks, here or on a cluster."""

    def outcomes(self, tasks: Iterator[Task], notify: Notify) -> Generator[Outcome]:
        """Run tasks, taking them only as workers fall free. Closing the generator stops the work."""


class RunError(RuntimeError):
    """The run cannot go on, through no fault of the config. The message says why."""
