"""A Cholesky factor A = R'R that gains and loses rows.

R is the leading upper triangle of a square array, with the reciprocals of its diagonal stored in place
of the diagonal. `ones` holds the solution of R'u = 1 and follows every change.
"""

import math

from sslm.solvers.compiling import ZERO, inner, merged, span
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.vectors import add_row, copy, dot

# A row that depends on the others gets this share of its diagonal as a pivot. The next step then runs
# along the null direction until a bound stops it, so a singular Q needs no case of its own.
_LEAST_PIVOT = 1e-14


@inner
def solve_lower(upper: Floats, x: Floats, start: int, size: int) -> None:
    """Solve R'y = x in place, where the entries before `start` are done with; four rows at a time."""
    j = start
    while j + 4 <= size:
        row_a, row_b, row_c, row_d = upper[j], upper[j + 1], upper[j + 2], upper[j + 3]
        a = x[j] * row_a[j]
        b = (x[j + 1] - a * row_a[j + 1]) * row_b[j + 1]
        c = (x[j + 2] - a * row_a[j + 2] - b * row_b[j + 2]) * row_c[j + 2]
        d = (x[j + 3] - a * row_a[j + 3] - b * row_b[j + 3] - c * row_c[j + 3]) * row_d[j + 3]
        x[j], x[j + 1], x[j + 2], x[j + 3] = a, b, c, d
        j += 4
        for k in span(j, size):
            x[k] -= a * row_a[k] + b * row_b[k] + c * row_c[k] + d * row_d[k]
    for i in span(j, size):
        value = x[i]
        for k in span(j, i):
            value -= x[k] * upper[k, i]
        x[i] = value * upper[i, i]


@merged
def solve_upper(upper: Floats, x: Floats, size: int) -> None:
    """Solve Ry = x in place, four rows at a time."""
    j = size
    while j >= 4:
        row_a, row_b, row_c, row_d = upper[j - 4], upper[j - 3], upper[j - 2], upper[j - 1]
        a = b = c = d = 0.0
        for k in span(j, size):
            a += row_a[k] * x[k]
            b += row_b[k] * x[k]
            c += row_c[k] * x[k]
            d += row_d[k] * x[k]
        j -= 4
        d = (x[j + 3] - d) * row_d[j + 3]
        c = (x[j + 2] - c - d * row_c[j + 3]) * row_c[j + 2]
        b = (x[j + 1] - b - d * row_b[j + 3] - c * row_b[j + 2]) * row_b[j + 1]
        a = (x[j] - a - d * row_a[j + 3] - c * row_a[j + 2] - b * row_a[j + 1]) * row_a[j]
        x[j], x[j + 1], x[j + 2], x[j + 3] = a, b, c, d
    for i in range(j - 1, -1, -1):
        x[i] = (x[i] - dot(upper[i, i + 1 :], x[i + 1 :], size - i - 1)) * upper[i, i]


@inner
def _reciprocal_root(pivot: float, diagonal: float) -> float:
    return 1.0 / math.sqrt(max(abs(pivot), _LEAST_PIVOT * diagonal, 1e-100))


@merged
def append(upper: Floats, ones: Floats, column: Floats, size: int) -> None:
    """Add a last row and column to A. `column` holds its size + 1 entries, and is overwritten."""
    solve_lower(upper, column, ZERO, size)
    for j in range(size):
        upper[j, size] = column[j]
    upper[size, size] = _reciprocal_root(column[size] - dot(column, column, size), column[size])
    ones[size] = (1.0 - dot(column, ones, size)) * upper[size, size]


@merged
def remove(upper: Floats, ones: Floats, position: int, size: int, spare: Floats) -> None:
    """Take a row and column out of A, by rotating R's row into those below it."""
    last = size - 1
    if position == last:
        return
    for j in range(position):
        row = upper[j, position:]
        for k in range(last - position):
            row[k] = row[k + 1]
    copy(upper[position, position + 1 :], spare[position:], last - position)
    spare_one = ones[position]
    for j in range(position, last):
        source, target = upper[j + 1, 1:], upper[j]
        diagonal = 1.0 / source[j]
        target[j] = 1.0 / math.sqrt(diagonal * diagonal + spare[j] * spare[j])
        cosine, sine = diagonal * target[j], spare[j] * target[j]
        for k in span(j + 1, last):
            entry, rest = source[k], spare[k]
            target[k] = cosine * entry + sine * rest
            spare[k] = cosine * rest - sine * entry
        ones[j] = cosine * ones[j + 1] + sine * spare_one
        spare_one = cosine * spare_one - sine * ones[j + 1]


@merged
def unfactor_tail(upper: Floats, ones: Floats, start: int, size: int) -> None:
    """Multiply out the rows from `start` on, leaving there the Schur complement of the rows before."""
    for i in range(size - 1, start - 1, -1):
        row = upper[i]
        diagonal = row[i] = 1.0 / row[i]
        for k in span(i, size):
            row[k] *= diagonal
        ones[i] *= diagonal
        for j in range(start, i):
            add_row(upper[j, i], upper[j], row, i, size)
            ones[i] += upper[j, i] * ones[j]


@merged
def reorder_tail(upper: Floats, ones: Floats, order: Integers, start: int, size: int, spare: Floats) -> None:
    """Put the unfactored row order[j] at position j, for each j from `start` on."""
    for i in range(start, size):
        for j in span(start, i):
            upper[i, j] = upper[j, i]
    # Reorder the entries of every row, and of `ones` as one row more; then those of the tail's columns.
    for i in range(size + 1):
        row = upper[i] if i < size else ones
        for j in span(start, size):
            spare[j] = row[order[j]]
        for j in span(start, size):
            row[j] = spare[j]
    for j in range(start, size):
        for i in span(start, j + 1):
            spare[i] = upper[order[i], j]
        for i in span(start, j + 1):
            upper[i, j] = spare[i]


@merged
def factor_tail(upper: Floats, ones: Floats, start: int, size: int, diagonal: float) -> None:
    """Undo `unfactor_tail`. `diagonal` is the size of A's diagonal entries."""
    for i in range(start, size):
        row = upper[i]
        for j in range(start, i):
            add_row(-upper[j, i], upper[j], row, i, size)
            ones[i] -= upper[j, i] * ones[j]
        reciprocal = row[i] = _reciprocal_root(row[i], diagonal)
        for k in span(i + 1, size):
            row[k] *= reciprocal
        ones[i] *= reciprocal
