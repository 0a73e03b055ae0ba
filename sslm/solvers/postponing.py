"""Puts off compiling a solver until that pays.

The active-set solver takes about seven seconds to compile, and a fit to 200 rows takes it a tenth of a second
as plain Python. So while the cache is cold it runs as Python, until the time spent rivals the compiler's.
Both ways take the same steps, and their answers differ only in the rounding of sums.
"""

import functools
import time
from contextlib import suppress
from typing import Any

from sslm.solvers import compile_cache
from sslm.solvers.compiling import JIT_DISABLED, Entry, uncompiled

_SECONDS_IN_A_PROCESS = 5
# Without this, a script that stays just under that limit would be slow every time it is run.
_SECONDS_IN_ALL_PROCESSES = 15
# A file in the cache that gains a byte for each second spent. Processes can append to it at the same time.
_TALLY = "seconds-uncompiled"


class Postponement:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._seconds = 0.0
        self._ended = False

    def holds(self) -> bool:
        """Whether to go on as Python."""
        if not self._ended:
            would_pay = self._seconds >= _SECONDS_IN_A_PROCESS
            would_pay |= self._seconds_before >= _SECONDS_IN_ALL_PROCESSES
            self._ended = would_pay or self._entry.is_compiled()
        return not self._ended

    def end(self) -> None:
        self._ended = True

    def call(self, *arguments: Any) -> Any:
        """Call the function as Python, and count the time."""
        whole_seconds = int(self._seconds)
        start = time.thread_time()
        with uncompiled():
            result = self._entry(*arguments)
        self._seconds += time.thread_time() - start
        if int(self._seconds) > whole_seconds and not JIT_DISABLED:
            with suppress(OSError), (compile_cache.own_folder() / _TALLY).open("ab") as tally:
                tally.write(b"." * (int(self._seconds) - whole_seconds))
        return result

    @functools.cached_property
    def _seconds_before(self) -> int:
        try:
            return (compile_cache.own_folder() / _TALLY).stat().st_size
        except OSError:
            return 0
