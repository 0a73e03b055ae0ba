"""Lists the tasks, skips the finished ones, hands out the rest and records what comes back."""

from __future__ import annotations

import itertools
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

from sslm.experiments.folder import Folder
from sslm.experiments.journal import Journal
from sslm.experiments.plan import Plan
from sslm.experiments.records import RunError, Task, Workers

_LOOKUP = 100
"""How many of a case's tasks are looked up in the journal at a time."""
_REFRESH_SECONDS = 10
_REFRESH_SHARE = 0.005
_QUICK_WRITE_RECORDS = 20_000


class Progress(Protocol):
    def say(self, message: str) -> None: ...

    def show(self, done: int, total: int, waiting_for: str) -> None: ...


def missing_tasks(plan: Plan, journal: Journal) -> Iterator[Task]:
    """Stream the unfinished tasks replication by replication, so that all cases advance together."""
    width = len(plan.learners)
    for start in range(0, max(len(case.starts) for case in plan.cases), _LOOKUP):
        spans = [case.starts[start : start + _LOOKUP] for case in plan.cases]
        finished = [journal.finished(cell, spans[cell // width]) for cell in range(len(plan.cells))]
        for replications in itertools.zip_longest(*spans):
            for first, replication in zip(itertools.count(0, width), replications):
                cells = [c for c in range(first, first + width) if replication not in finished[c]]
                if cells and replication is not None:
                    yield Task(replication, tuple(cells))


def run(plan: Plan, path: Path, config_text: str, workers: Workers, progress: Progress) -> list[str]:
    """Complete a plan in a folder, and return a line for each failure."""
    try:
        with Folder(path, plan, config_text, progress.say) as folder:
            return _Run(plan, folder, progress).complete(workers)
    except (OSError, sqlite3.Error) as error:
        raise RunError(
            f"The run in {path} stopped: {error}. If the disk is full, make room; "
            "the same command goes on from the finished work."
        ) from error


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

        def notify(waiting_for: str) -> None:
            self.progress.show(min(self.done, total), total, waiting_for)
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
                self.done += not outcome.failures  # exact again at the next refresh
        self.progress.show(self._count_done(), total, "")

    def _count_done(self) -> int:
        width = len(self.plan.learners)
        return sum(
            self.folder.journal.count_complete(range(number * width, (number + 1) * width), case.starts)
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
