"""A run's progress on standard error: a bar on a terminal, an occasional line in a log."""

import time
from datetime import timedelta
from typing import Self

from rich import progress
from rich.console import Console

from sslm.experiments.records import Status
from sslm.progress import Progress

_BAR_SECONDS = 0.2
_LOG_SECONDS = 15


class RunProgress:
    def __init__(self, name: str) -> None:
        self._name = name
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        # No refresh thread and no redirected streams: workers are forked from this process.
        self._bar = progress.Progress(
            progress.TextColumn(name),
            progress.BarColumn(15),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("")
        self._draw_now_and_then = Progress(
            self._draw, _BAR_SECONDS if self._console.is_interactive else _LOG_SECONDS
        )
        self._shown_states: set[tuple[bool, str]] = set()
        self._done = self._total = 0
        self._pace_from: tuple[float, int] | None = None
        """The time and the count from which the time left is estimated."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def show(self, done: int, total: int, status: Status) -> None:
        self._done, self._total = done, total
        if self._pace_from is None or status.stalled:
            self._pace_from = time.monotonic(), done
        state = done == total, status.note
        if state in self._shown_states:
            self._draw_now_and_then(status.note)
        else:
            self._shown_states.add(state)
            self._draw(status.note)

    def _draw(self, note: str) -> None:
        notes = list(filter(None, [self._time_left(), note]))
        if self._console.is_interactive:
            self._bar.update(
                self._task, completed=self._done, total=self._total, description=", ".join(notes)
            )
            self._bar.start()
            self._bar.refresh()
        else:
            self.say(", ".join([f"{self._name}: {self._done:,} of {self._total:,} tasks", *notes]))

    def _time_left(self) -> str:
        assert self._pace_from is not None
        since, done_then = self._pace_from
        if not done_then < self._done < self._total:
            return ""
        pace = (time.monotonic() - since) / (self._done - done_then)
        return f"{timedelta(seconds=round(pace * (self._total - self._done)))} left"
