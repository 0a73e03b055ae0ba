"""Shares independent jobs among threads. scikit-learn lets go of Python's lock while it grows a tree."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_info


@contextmanager
def parallel_map(is_worthwhile: bool) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map`, on as many threads as BLAS may use, so that a limit on those holds here too.

    The arguments are drawn in the caller's thread, in order, and only a few ahead of the results.
    """
    n_threads = min((pool["num_threads"] for pool in threadpool_info()), default=1) if is_worthwhile else 1
    if n_threads == 1:
        yield map
        return
    executor = ThreadPoolExecutor(n_threads)
    try:
        yield partial(executor.map, buffersize=2 * n_threads)
    finally:
        executor.shutdown(cancel_futures=True)  # Ctrl-C waits only for the jobs that have begun.
