"""Refuses work that cannot fit in memory, before it starts."""

from __future__ import annotations

from pathlib import Path

from sslm.errors import InputError

# Asking the system takes longer than a small fit does.
_ALWAYS_THERE = 1 << 28
_DUAL_ROWS = 4096
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> int:
    """The bytes that this process can still take."""
    import psutil

    free = int(psutil.virtual_memory().available)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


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
