"""Lists the tasks, skips the finished ones, hands out the rest and records what comes back."""

import errno
import itertools
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

from sslm.errors import InputError
from sslm.experiments.estimator_learners import EstimatorLearner
from sslm.experiments.folder import JOURNAL, Folder
from sslm.experiments.journal import Journal
from sslm.experiments.plan import Plan
from sslm.experiments.records import Blocks, RunError, Status, Task, Workers

_LOOKUP = 100
"""How many of a case's tasks are looked up in the journal at a time."""
_REFRESH_SECONDS = 10
_REFRESH_SHARE = 0.005
_QUICK_WRITE_RECORDS = 20_000

_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EEXIST, errno.ENOTDIR)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SQLITE_NOT_WRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_SQLITE_NO_SPACE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Progress(Protocol):
    def say(self, message: str) -> None: ...

    def show(self, done: int, total: int, status: Status) -> None: ...


def missing_tasks(plan: Plan, journal: Journal) -> Iterator[Task]:
    """Stream the unfinished tasks replication by replication, so that all cases advance together."""
    for start in range(0, max(len(case.blocks.starts) for case in plan.cases), _LOOKUP):
        by_case = [
            _missing_by_block(
                journal, plan.cells_of(number), case.blocks, case.blocks.starts[start:][:_LOOKUP]
            )
            for number, case in enumerate(plan.cases)
        ]
        for side_by_side in itertools.zip_longest(*by_case, fillvalue=[]):
            yield from itertools.chain.from_iterable(side_by_side)


def _missing_by_block(journal: Journal, cells: range, blocks: Blocks, starts: range) -> Iterator[list[Task]]:
    """Each block's tasks: usually one or none, but more if its cells have come different ways into it."""
    reached = {cell: journal.reached(cell, blocks, starts) for cell in cells}
    for start in starts:
        lacking = defaultdict(list)
        for cell in cells:
            lacking[reached[cell].get(start, start)].append(cell)
        lacking.pop(blocks.rest_from(start).stop, None)
        yield [Task(first, tuple(some)) for first, some in lacking.items()]


def run(
    plan: Plan, path: Path, config_text: str, workers: Workers, progress: Progress, fresh: bool = False
) -> list[str]:
    """Complete a plan in a folder, and return a line for each failure. `fresh` reuses no result."""
    try:
        with Folder(path, plan, config_text, progress.say) as folder:
            folder.forget(range(len(plan.cells)) if fresh else _stale_cells(plan, folder.journal))
            return _Run(plan, folder, progress).complete(workers)
    except (OSError, sqlite3.Error) as error:
        raise _explain(error, path) from error


def _stale_cells(plan: Plan, journal: Journal) -> list[int]:
    """Those whose records came from a user's code that has changed since."""
    return [
        number
        for number, cell in enumerate(plan.cells)
        if isinstance(cell.learner, EstimatorLearner)
        and not all(itertools.starmap(cell.learner.code.is_current, journal.code_used(number)))
    ]


def _explain(error: OSError | sqlite3.Error, path: Path) -> Exception:
    if isinstance(error, OSError):
        cause, not_writable, no_space = error.strerror, error.errno in _NOT_WRITABLE, error.errno in _NO_SPACE
    else:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bits give details
        cause, not_writable, no_space = str(error), code in _SQLITE_NOT_WRITABLE, code in _SQLITE_NO_SPACE
        if not (not_writable or no_space):
            return InputError(
                f"{path / JOURNAL} is damaged, or is not a journal ({cause}). Move it away to start afresh."
            )
    if not_writable:
        return InputError(
            f"Cannot write to {path} ({cause}). If it or its files are read-only, change that; "
            "or choose another --out."
        )
    advice = "If the disk is full, free some space; the" if no_space else "The"
    return RunError(
        f"The run in {path} stopped: {error}. {advice} same command goes on from the finished work."
    )


class _Run:
    def __init__(self, plan: Plan, folder: Folder, progress: Progress) -> None:
        self.plan, self.folder, self.progress = plan, folder, progress
        self.failures: dict[tuple[int, str], list[int]] = defaultdict(list)
        self.warned: set[int] = set()
        self.done = self._count_done()
        self.next_refresh = 0.0

    def complete(self, workers: Workers) -> list[str]:
        if self.done:
            self.progress.say(f"{self.done:,} of {self.plan.n_tasks:,} tasks are already done.")
        try:
            if self.done < self.plan.n_tasks:
                self._refresh()
                self._work(workers)
        except BaseException:
            for line in self._failure_lines():
                self.progress.say(line)
            # The journal has everything, so the files may lag rather than delay Ctrl-C or hide the cause.
            if self.done * len(self.plan.learners) < _QUICK_WRITE_RECORDS:
                with suppress(OSError, sqlite3.Error):
                    self._refresh()
            raise
        self.done = self._count_done()
        self.folder.write(self.done, finished=self.done == self.plan.n_tasks)
        return self._failure_lines()

    def _work(self, workers: Workers) -> None:
        journal, total = self.folder.journal, self.plan.n_tasks

        def notify(status: Status) -> None:
            self.progress.show(min(self.done, total), total, status)
            if time.monotonic() > self.next_refresh:
                self._refresh()

        with closing(workers.outcomes(missing_tasks(self.plan, journal), notify)) as outcomes:
            for outcome in outcomes:
                journal.add(outcome)
                for cell, message in outcome.failures.items():
                    self.failures[cell, message].append(outcome.replication)
                for cell in outcome.warnings.keys() - self.warned:
                    self.progress.say(f"Warning from {self.plan.cells[cell]}: {outcome.warnings[cell]}")
                    self.warned.add(cell)
                self.done += outcome.ends_task and not outcome.failures  # exact again at the next refresh
        self.progress.show(self._count_done(), total, Status())

    def _count_done(self) -> int:
        return sum(
            self.folder.journal.count_complete(self.plan.cells_of(number), case.blocks)
            for number, case in enumerate(self.plan.cases)
        )

    def _refresh(self) -> None:
        """Write the results so far, for `sslm table`; seldom enough to take a small share of the time."""
        start = time.monotonic()
        self.done = self._count_done()
        self.folder.write(self.done, finished=False)
        self.next_refresh = start + max(_REFRESH_SECONDS, (time.monotonic() - start) / _REFRESH_SHARE)

    def _failure_lines(self) -> list[str]:
        return [
            f"Failed: {self.plan.cells[cell]}, replication {_spans(replications)}: {message}"
            for (cell, message), replications in sorted(self.failures.items())
        ]


def _spans(numbers: list[int]) -> str:
    """Write 0, 1, 2, 5 as 0-2, 5."""
    present = set(numbers)
    starts = sorted(number for number in present if number - 1 not in present)
    ends = sorted(number for number in present if number + 1 not in present)
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
