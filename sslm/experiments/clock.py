"""Times fits. Compiling is left out: it happens once, and is no part of what a method costs."""

import math
import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any

_compiling_seconds = 0.0


class Stopwatch:
    """Adds up the time spent within its `with` blocks."""

    seconds = 0.0

    def __enter__(self) -> None:
        self._start = time.perf_counter() - _compiling_seconds

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - _compiling_seconds - self._start


class Activity:
    """What a worker is fitting and since when, in memory that its parent can read at any moment."""

    def __init__(self) -> None:
        self._fit = multiprocessing.RawArray("q", 2)
        self._since = multiprocessing.RawValue("d", math.inf)

    def begin(self, cell: int, replication: int) -> None:
        self._fit[:] = cell, replication
        self._since.value = time.monotonic()

    def end(self) -> None:
        self._since.value = math.inf

    def current(self) -> tuple[int, int, float]:
        """The cell, the replication and the seconds so far, which are below 0 if nothing is being fitted."""
        cell, replication = self._fit[:]
        return cell, replication, time.monotonic() - self._since.value

    def pause_for_numba(self, announce: Callable[[bool], None]) -> None:
        """From now on, stop the clocks while numba compiles or loads its cache.

        `announce` is told True whenever compiling starts, and False when the fit goes on.
        """
        from numba.core import event

        since, worker = self._since, os.getpid()

        class Listener(event.Listener):
            depth = 0
            announced = False

            def notify(self, happening: Any) -> None:
                if os.getpid() == worker:  # and not a process that an estimator forked from it
                    super().notify(happening)

            def on_start(self, happening: Any) -> None:
                if not self.depth:
                    self.paused_at, self.fit_start = time.monotonic(), since.value
                    since.value = math.inf
                self.depth += 1
                if happening.kind == "numba:compile" and not self.announced:
                    self.announced = True
                    announce(True)

            def on_end(self, _: Any) -> None:
                global _compiling_seconds
                self.depth -= 1
                if self.depth:
                    return
                pause = time.monotonic() - self.paused_at
                _compiling_seconds += pause
                since.value = self.fit_start + pause
                if self.announced:
                    self.announced = False
                    announce(False)

        listener = Listener()
        event.register("numba:compiler_lock", listener)
        event.register("numba:compile", listener)
