"""Worker processes on this machine.

Even one job runs in a process of its own: compiled code cannot be interrupted, but a worker can be
killed. Each worker has its own pipe and one task at a time, so a death is pinned on the task that
caused it and costs the other workers nothing.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from sslm.experiments import evaluate
from sslm.experiments.plan import Plan
from sslm.experiments.records import Notify, Outcome, Task

COMPILING = "compiling the solvers (first run only)"
_MAX_DEATHS = 3
_POLL_SECONDS = 0.2
# Forking skips the workers' imports and shares the data; macOS's system libraries do not survive it.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def available_cores() -> int:
    """The cores that this process may use, given its affinity and any container's quota."""
    import joblib

    return joblib.cpu_count()


class _Worker:
    def __init__(self, plan: Plan) -> None:
        self.pipe, theirs = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(target=_serve, args=(plan, theirs, os.getpid()), daemon=True)
        self.process.start()
        theirs.close()
        self.compiling = False

    def give(self, task: Task, deaths: int) -> None:
        self.task, self.deaths = task, deaths
        with suppress(OSError):  # a dead worker is noticed when its pipe is read
            self.pipe.send(task)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


@dataclass(frozen=True)
class Pool:
    plan: Plan
    jobs: int

    def outcomes(self, tasks: Iterator[Task], notify: Notify) -> Generator[Outcome]:
        retries: deque[tuple[Task, int]] = deque()
        busy: dict[Any, _Worker] = {}

        def take() -> tuple[Task, int] | None:
            return retries.popleft() if retries else next(((task, 0) for task in tasks), None)

        try:
            while True:
                while len(busy) < self.jobs and (work := take()):
                    worker = _Worker(self.plan)
                    busy[worker.pipe] = worker
                    worker.give(*work)
                if not busy:
                    return
                for pipe in wait(list(busy), _POLL_SECONDS):
                    worker = busy[pipe]
                    try:
                        message = worker.pipe.recv()
                    except (EOFError, OSError):
                        busy.pop(pipe).stop()
                        yield from _after_death(worker, retries)
                        continue
                    worker.compiling = message == COMPILING
                    if isinstance(message, Outcome):
                        if work := take():
                            worker.give(*work)
                        else:
                            busy.pop(pipe).stop()
                        yield message
                notify(COMPILING if any(worker.compiling for worker in busy.values()) else "")
        finally:
            for worker in busy.values():
                worker.stop()


def _after_death(worker: _Worker, retries: deque[tuple[Task, int]]) -> Iterator[Outcome]:
    """Try the task's cells again one by one, so that a method that crashes takes no other with it."""
    task, deaths = worker.task, worker.deaths + 1
    if deaths < _MAX_DEATHS:
        retries.extend((Task(task.replication, (cell,)), deaths) for cell in task.cells)
    else:
        cause = f"exit code {worker.process.exitcode}"
        yield Outcome.failed(task, f"its worker died {deaths} times ({cause}): a crash, or too little memory")


def _serve(plan: Plan, pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the client acts on it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    sys.stdout = sys.stderr  # standard output is for results, not for an estimator's chatter
    evaluate.use_one_thread()
    _report_compiling(pipe)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(evaluate.run(plan, pipe.recv()))


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)


def _report_compiling(pipe: Connection) -> None:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            pipe.send(COMPILING)

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())
