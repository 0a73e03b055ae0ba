"""The vector operations of the compiled solver. Calling BLAS costs more than these short loops do."""

from sslm.solvers.compiling import ZERO, all_at_once, inner, lean, merged, span
from sslm.solvers.interface import Floats, Integers


@inner
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total


@inner
def copy(source: Floats, target: Floats, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@inner
def add_row(weight: float, row: Floats, target: Floats, start: int, stop: int) -> None:
    for i in span(start, stop):
        target[i] += weight * row[i]


@merged
def add_four_rows(weights: tuple[float, ...], rows: Floats, chosen: tuple[int, ...], target: Floats) -> None:
    """Four rows in one pass, so that `target` is loaded and stored a quarter as often."""
    a, b, c, d = weights
    row_a, row_b, row_c, row_d = rows[chosen[0]], rows[chosen[1]], rows[chosen[2]], rows[chosen[3]]
    for i in all_at_once(len(target)):
        target[i] += a * row_a[i] + b * row_b[i] + c * row_c[i] + d * row_d[i]


@merged
def add_listed_rows(weights: Floats, chosen: Integers, rows: Floats, target: Floats) -> None:
    """target += weights @ rows[chosen]"""
    n_in_fours = len(chosen) - len(chosen) % 4
    for k in range(0, n_in_fours, 4):
        four_weights = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        add_four_rows(four_weights, rows, (chosen[k], chosen[k + 1], chosen[k + 2], chosen[k + 3]), target)
    for k in range(n_in_fours, len(chosen)):
        add_row(weights[k], rows[chosen[k]], target, ZERO, len(target))


@lean
def add_sparse_product(
    weights: Floats, columns: Integers, starts: Integers, rows: Floats, sums: Floats
) -> None:
    """sums += A @ rows, for A in CSR form. Unlike scipy's, it adds four rows in a pass."""
    for k in range(len(sums)):
        add_listed_rows(weights[starts[k] : starts[k + 1]], columns[starts[k] : starts[k + 1]], rows, sums[k])


@inner
def drain_rows(weights: Floats, rows: Floats, target: Floats) -> int:
    """Add weights @ rows to `target`, zero the weights, and count the rows that were read."""
    n_weighted = 0
    for row in range(len(weights)):
        n_weighted += weights[row] != 0.0
    if n_weighted == 0:
        return 0
    count = 0
    first = second = third = 0  # the last three weighted rows
    for row in range(len(weights)):
        if weights[row] == 0.0:
            continue
        count += 1
        if count % 4 == 0:
            four_weights = weights[first], weights[second], weights[third], weights[row]
            add_four_rows(four_weights, rows, (first, second, third, row), target)
        first, second, third = second, third, row
    for _ in range(count % 4):
        add_row(weights[third], rows[third], target, ZERO, len(target))
        second, third = first, second
    for row in range(len(weights)):
        weights[row] = 0.0
    return count
