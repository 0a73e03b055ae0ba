"""Cuts rows into blocks, which bounds both the memory of a step and the wait for Ctrl-C."""

from collections.abc import Iterator

CACHE_VALUES = 1 << 18
"""A block of this many numbers stays in the processor's cache."""


def row_blocks(
    n_rows: int, n_columns: int, values: int = CACHE_VALUES, least_rows: int = 256
) -> Iterator[slice]:
    """Slices of about `values` numbers each, where a row takes `n_columns` of them.

    A product of matrices is slow on very few rows, so a block has at least `least_rows`.
    """
    size = max(values // max(n_columns, 1), least_rows)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))
