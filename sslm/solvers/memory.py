"""Refuses work that cannot fit in memory, before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from sslm.errors import InputError

# Asking the system takes longer than a small fit does.
_ALWAYS_THERE = 1 << 28
_DUAL_ROWS = 4096
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


class _CgroupFiles(NamedTuple):
    mount: str
    limit: str
    usage: str
    file_cache: tuple[str, str]  # the entries of memory.stat that count as usage, but are given up on demand


_CGROUP_V1 = _CgroupFiles(
    "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
_CGROUP_V2 = _CgroupFiles("", "memory.max", "memory.current", ("active_file", "inactive_file"))


def available() -> int:
    """The bytes that this process can still take, under the machine's, its own and its cgroups' limits."""
    import psutil

    left = [psutil.virtual_memory().available, *_left_under_ulimits(psutil), *_left_in_cgroups()]
    return max(int(min(left)), 0)


def _left_under_ulimits(psutil: Any) -> Iterator[int]:
    """`ulimit -v` and `ulimit -d`, on the systems that enforce them."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return
    process = psutil.Process()
    taken = process.memory_info()
    for resource, used in ((psutil.RLIMIT_AS, taken.vms), (psutil.RLIMIT_DATA, taken.data)):
        limit, _ = process.rlimit(resource)
        if limit != psutil.RLIM_INFINITY:
            yield limit - used


def _left_in_cgroups() -> Iterator[int]:
    """A container's or a batch job's limit may be on the process's own cgroup, or on any above it."""
    for folder, files in _cgroups():
        # A cgroup without a limit has no such file, or has "max" in it.
        with suppress(OSError, ValueError):
            limit = int((folder / files.limit).read_text())
            usage = int((folder / files.usage).read_text())
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield limit - usage + sum(int(statistics.get(name, 0)) for name in files.file_cache)


def _cgroups() -> Iterator[tuple[Path, _CgroupFiles]]:
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        files = _CGROUP_V1 if controllers else _CGROUP_V2
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents):
            yield _CGROUP_ROOT / files.mount / group, files


def require(size: float, work: str, instead: str) -> None:
    """Raise an InputError unless `size` more bytes are free."""
    if size > _ALWAYS_THERE and size > (free := available()):
        raise InputError(
            f"{work} would need {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {instead}"
        )


def require_grid(n_points: int, shape: tuple[int, int], n_labellings: int = 1) -> None:
    """For each point, a grid's fits hold a few numbers a row, and its models a few a column."""
    n_rows, n_columns = shape
    weights = n_columns if n_points == 1 or n_rows > _DUAL_ROWS else min(n_columns, 4 * n_rows)
    require(
        8.0 * n_points * ((3 + n_labellings) * n_rows + (2 + n_labellings) * weights) + 200.0 * n_rows,
        f"Fitting {n_points:,} grid point{'s' * (n_points > 1)} to {n_rows:,} rows of {n_columns:,} columns",
        "Use a smaller grid, or tune on a sample of the rows and fit the best point to all of them.",
    )
