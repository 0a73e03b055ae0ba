"""Runs tasks on the workers of a Dask scheduler. This module needs the extra sslm[cluster]."""

import itertools
import logging
import multiprocessing
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, Self

import distributed
from distributed.comm import CommClosedError

from sslm import __version__
from sslm.errors import InputError
from sslm.experiments import evaluate
from sslm.experiments.plan import Plan
from sslm.experiments.pool import Crew
from sslm.experiments.provenance import code_digest, versions
from sslm.experiments.records import Notify, Outcome, RunError, Status, Task

CONNECT_SECONDS = 5
_POLL_SECONDS = 0.5
# Tasks wait at the workers, so that none idles while a result travels.
_TASKS_PER_THREAD = 4


def _build() -> dict[str, str]:
    """All that a result depends on in this process, by name."""
    return versions() | {"sslm": f"{__version__} (code {code_digest()[:12]})"}


def _build_probe() -> Callable[[], dict[str, str]]:
    """A nested function travels by value, so it also runs where sslm is missing or different."""

    def probe() -> dict[str, str]:
        try:
            from sslm.experiments import cluster

            return dict(cluster._build())
        except ImportError, AttributeError, ValueError:
            return {}

    return probe


def _require_same(who: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for name, version in ours.items():
        if theirs.get(name) != version:
            found = f"{name} {theirs[name]}" if name in theirs else "no sslm, or one too different to say"
            raise RunError(f"{who} has {found}, but this is {name} {version}. Install the same there.")


class _PlanHolder(distributed.WorkerPlugin):
    """The scheduler gives a plugin, and so the data, once to each worker, including those that join later."""

    def __init__(self, plan: Plan) -> None:
        self.build = _build()
        self.pickled = pickle.dumps(plan)
        self.plan: Plan | None = None
        self.crews: dict[int, Crew] = {}
        """For each of the worker's threads, if there are time limits."""

    def run(self, task: Task) -> list[Outcome]:
        plan = self._open()
        if not any(learner.timeout for learner in plan.learners):
            return evaluate.run(plan, task)
        # Only a process can be stopped, and one with threads cannot safely fork.
        new = Crew(plan, 1, multiprocessing.get_context("spawn"))
        crew = self.crews.setdefault(threading.get_ident(), new)
        return list(crew.outcomes(iter([task]), lambda _: None))

    def teardown(self, worker: distributed.Worker) -> None:
        for crew in self.crews.values():
            crew.close()

    def _open(self) -> Plan:
        if self.plan is None:
            _require_same("A worker", _build(), self.build)
            plan = pickle.loads(self.pickled)
            plan.check_estimators()
            evaluate.prepare_process()
            self.plan = plan
        return self.plan


def _run(holder: str, replication: int, cells: tuple[int, ...]) -> list[Outcome]:
    plugin: Any = distributed.get_worker().plugins[holder]
    return plugin.run(Task(replication, cells))


class Cluster:
    """Connects at once, so that a wrong address or version is refused before any file is touched."""

    def __init__(self, plan: Plan, address: str) -> None:
        self.plan, self.address = plan, address
        # Dask logs with tracebacks what it also raises.
        for logger in ("distributed", "distributed.client"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({error}). "
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from error
        try:
            self._check_builds()
        except BaseException:
            self.client.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def _check_builds(self) -> None:
        for address, build in self.client.run(_build_probe(), on_error="ignore").items():
            _require_same(f"The worker at {address}", build, _build())
        # The scheduler computes nothing, so its libraries are moot.
        _require_same(
            "The scheduler", self.client.run_on_scheduler(_build_probe()), {"sslm": _build()["sslm"]}
        )

    def outcomes(self, tasks: Iterator[Task], notify: Notify) -> Generator[Outcome]:
        holder = f"sslm-{uuid.uuid4().hex}"
        try:
            self.client.register_plugin(_PlanHolder(self.plan), name=holder)
            yield from self._gather(holder, tasks, notify)
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, CommClosedError | CancelledError):
                raise
            raise RunError(f"Lost the scheduler at {self.address}. The finished work is kept.") from error
        finally:
            # A busy worker answers late, and tidying must not hold up Ctrl-C.
            tidying = threading.Thread(target=self._release, args=(holder,), daemon=True)
            tidying.start()
            tidying.join(_POLL_SECONDS)

    def _release(self, holder: str) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self.client.unregister_worker_plugin(holder)

    def _gather(self, holder: str, tasks: Iterator[Task], notify: Notify) -> Iterator[Outcome]:
        running: dict[distributed.Future, Task] = {}
        numbers = itertools.count()
        threads, counted = 0, 0.0
        while True:
            if time.monotonic() - counted > _POLL_SECONDS:
                threads, counted = sum(self.client.nthreads().values()), time.monotonic()
            notify(Status() if threads else Status("waiting for workers to join the scheduler", stalled=True))
            wanted = _TASKS_PER_THREAD * max(threads, 1) - len(running)
            if new := list(itertools.islice(tasks, max(wanted, 0))):
                keys = [f"{holder}-{next(numbers)}" for _ in new]
                futures = self.client.map(_run, [holder] * len(new), *zip(*new, strict=True), key=keys)
                running.update(zip(futures, new, strict=True))
            if not running:
                return
            with suppress(TimeoutError):
                distributed.wait(list(running), timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")
            yield from self._collect(running)

    def _collect(self, running: dict[distributed.Future, Task]) -> Iterator[Outcome]:
        ended = [future for future in running if future.done()]
        for future in ended:
            if future.status != "finished":
                try:
                    future.result()
                except distributed.KilledWorker:
                    message = "every worker that ran it died: a crash, or too little memory"
                    yield Outcome.failed(running.pop(future), message)
        finished = [future for future in ended if future in running]
        for future, outcomes in zip(finished, self.client.gather(finished), strict=True):
            del running[future]
            yield from outcomes
