"""Tells a listener what a long fit is doing, and says nothing of a short one."""

import sys
import time
from collections.abc import Callable

_LISTENER_SECONDS = 0.5
_LOG_SECONDS = 5.0
# A fit to this many rows can look like a hang.
_LONG_FIT_ROWS = 100_000


class Progress:
    """Passes a message on only if `interval` seconds have gone by since the last one, or since the start."""

    def __init__(self, listener: Callable[[str], None] | None, interval: float | None = None) -> None:
        self._listener = listener
        self._interval = _LISTENER_SECONDS if interval is None else interval
        self._last = time.monotonic()
        self.stage = ""
        """The part of the fit that messages belong to."""

    def __call__(self, message: str) -> None:
        if self._listener and time.monotonic() - self._last >= self._interval:
            self._last = time.monotonic()
            self._listener(f"{self.stage}: {message}" if self.stage else message)


def log_progress() -> Progress:
    """A line on standard error every few seconds."""
    return Progress(lambda message: print(f"sslm: {message}", file=sys.stderr), _LOG_SECONDS)


def default_progress(n_rows: int) -> Progress | None:
    """What an estimator reports to when it is given no listener."""
    return log_progress() if n_rows >= _LONG_FIT_ROWS else None
