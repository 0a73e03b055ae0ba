"""Worker processes on this machine.

Even one job runs in a process of its own: compiled code cannot be interrupted, but a worker can be
killed. Each worker has its own pipe and one task at a time, so a death is pinned on the task that
caused it and costs the other workers nothing.
"""

import multiprocessing
import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

import psutil

from sslm.experiments.clock import Activity
from sslm.experiments.plan import Plan
from sslm.experiments.records import Notify, Outcome, Status, Task
from sslm.experiments.worker import serve

COMPILING = "compiling the solvers (first run only)"
LONG_FIT_SECONDS = 5
"""Progress names a fit that has taken this long."""
_MAX_DEATHS = 3
_POLL_SECONDS = 0.2
# Forking skips the workers' imports and shares the data; macOS's system libraries do not survive it.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def available_cores() -> int:
    """The cores that this process may use, given its affinity and any container's quota."""
    import joblib

    return joblib.cpu_count()


@dataclass(frozen=True)
class Pool:
    plan: Plan
    jobs: int

    def outcomes(self, tasks: Iterator[Task], notify: Notify) -> Generator[Outcome]:
        with closing(Crew(self.plan, self.jobs, _CONTEXT)) as crew:
            yield from crew.outcomes(tasks, notify)


class _Worker:
    def __init__(self, plan: Plan, context: Any) -> None:
        self.pipe, theirs = context.Pipe()
        self.activity = Activity()
        self.process = context.Process(target=serve, args=(plan, theirs, self.activity), daemon=True)
        self.process.start()
        theirs.close()
        self.compiling = False

    def give(self, task: Task, deaths: int) -> None:
        self.task, self.deaths = task, deaths
        with suppress(OSError):  # a dead worker is noticed when its pipe is read
            self.pipe.send(task)

    def stop(self) -> None:
        """End it, with any processes that it started."""
        descendants = []
        with suppress(psutil.Error):
            descendants = psutil.Process(self.process.pid).children(recursive=True)
        for process in (self.process, *descendants):
            with suppress(psutil.Error):
                process.kill()
        self.process.join()
        self.pipe.close()


class Crew:
    """Up to `jobs` workers, which are started as they are needed and last until `close`."""

    def __init__(self, plan: Plan, jobs: int, context: Any) -> None:
        self._plan, self._jobs, self._context = plan, jobs, context
        self._idle: list[_Worker] = []
        self._busy: dict[Any, _Worker] = {}
        self._retries: deque[tuple[Task, int]] = deque()
        """Tasks to run again, each with the number of workers that it has outlived."""

    def close(self) -> None:
        for worker in [*self._idle, *self._busy.values()]:
            worker.stop()

    def outcomes(self, tasks: Iterator[Task], notify: Notify) -> Iterator[Outcome]:
        self._hand_out(tasks)
        while self._busy:
            ready = wait(list(self._busy), _POLL_SECONDS)
            arrived = [self._receive(self._busy[pipe]) for pipe in ready]
            arrived += [self._stop_if_late(worker) for worker in list(self._busy.values())]
            self._hand_out(tasks)  # first, so that no worker waits while the results are stored
            yield from filter(None, arrived)
            notify(self._status())

    def _hand_out(self, tasks: Iterator[Task]) -> None:
        while len(self._busy) < self._jobs:
            task, deaths = self._retries.popleft() if self._retries else (next(tasks, None), 0)
            if task is None:
                return
            worker = self._idle.pop() if self._idle else _Worker(self._plan, self._context)
            self._busy[worker.pipe] = worker
            worker.give(task, deaths)

    def _receive(self, worker: _Worker) -> Outcome | None:
        try:
            message = worker.pipe.recv()
        except EOFError, OSError:
            self._busy.pop(worker.pipe).stop()
            return self._after_death(worker)
        if not isinstance(message, Outcome):
            worker.compiling = message
            return None
        worker.task = worker.task.without(message.cells)
        if message.ends_task:
            self._idle.append(self._busy.pop(worker.pipe))
        return message

    def _after_death(self, worker: _Worker) -> Outcome | None:
        """Try the task's cells again one by one, so that a method that crashes takes no other with it."""
        task, deaths = worker.task, worker.deaths + 1
        if deaths < _MAX_DEATHS:
            self._retries.extend((Task(task.replication, (cell,)), deaths) for cell in task.cells)
            return None
        cause = f"exit code {worker.process.exitcode}"
        return Outcome.failed(
            task, f"its worker died {deaths} times ({cause}): a crash, or too little memory"
        )

    def _stop_if_late(self, worker: _Worker) -> Outcome | None:
        """Fail a fit that is past its time limit, and leave the task's other cells to a new worker."""
        cell, _, seconds = worker.activity.current()
        timeout = self._plan.cells[cell].learner.timeout
        if timeout is None or seconds < timeout or worker.pipe.poll():
            return None
        self._busy.pop(worker.pipe).stop()
        rest = worker.task.without([cell])
        if rest.cells:
            self._retries.append((rest, worker.deaths))
        message = f"timed out: it was stopped at the timeout of {timeout:g} s"
        return Outcome.failed(Task(rest.replication, (cell,)), message)

    def _status(self) -> Status:
        workers = self._busy.values()
        if any(worker.compiling for worker in workers):
            return Status(COMPILING, stalled=True)
        fits = (worker.activity.current() for worker in workers)
        cell, replication, seconds = max(fits, key=lambda fit: fit[2], default=(0, 0, 0.0))
        if seconds < LONG_FIT_SECONDS:
            return Status()
        return Status(f"still fitting {self._plan.cells[cell]}, replication {replication}")
