"""Dual coordinate descent with shrinking (Hsieh et al. 2008), for rows with three levels.

It is the quickest method where rows are nearly orthogonal, as wide sparse ones are. Σθ = 0 is held by an
augmented Lagrangian: the constant column is its penalty, and b its multiplier.
"""

from typing import Any, NamedTuple

import numpy as np

from sslm.solvers.compiling import ZERO, inner, lean, merged
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED
from sslm.solvers.qp.linear.design import SLICE_ENTRIES, Design
from sslm.solvers.qp.linear.entries import Entries, add_row, look_ahead, value
from sslm.solvers.qp.linear.iterate import (
    BALANCE_ROUNDING,
    Iterate,
    balancing_shift,
    row_gap,
    stepped,
    violation,
)
from sslm.solvers.qp.linear.prefetch import prefetch
from sslm.solvers.vectors import add_row as add_vector
from sslm.solvers.vectors import dot

# A row's numbers stand together, so that a visit in random order waits for memory once.
_ROW = np.dtype([(name, float) for name in ("theta", "z", "violation", "curvature", "hi", "mid", "lo")])
_TALLY = np.dtype(
    [
        ("n_rows", np.int64),  # those that are still swept, at the front of the list
        ("work", np.int64),  # rows read
        ("random", np.int64),  # the last number of Park and Miller's generator
        ("reach", float),
        ("worst", float),  # the greatest violation met
        ("gap", float),  # the duality gap of the rows met
        ("mass", float),  # Σ|θ| over all rows
        ("excess", float),  # Σθ
        ("kink_rows", float),
        ("kink_play", float),  # how far the kink rows' θ can move in all, whichever the direction
        ("boost", float),  # of the steps in b
        ("drift", float),  # how far b has moved since it last turned
        ("added", float),  # the weight of the coupled rows added to the point: see Design.take_off_offset
        ("offset_value", float),  # Design.offset_value, kept up to date
        ("offset_norm", float),  # ‖offset‖²
    ]
)
SOLVED, STRAYED, PAUSED = range(3)
"""How sweeps end. They have strayed if b has moved so far that the rows set aside may be wrong by now."""
# What a sweep takes from the work allowed, beside its rows. It ends a crawl on a few rows.
_SWEEP_ENTRIES = 10_000
# A violation below this share of the tolerance is not worth a step.
_IGNORED_SHARE = 0.02
# A row is set aside once z is further from its kink than this share of the worst violation.
_KEPT_SHARE = 0.5
_ROWS_AHEAD = 4
_RANDOM_FACTOR, _RANDOM_MODULUS = 48271, 2**31 - 1


class Descent(NamedTuple):
    """What the sweeps read of a design, and their own arrays."""

    matrix: Entries
    overlaps: Floats
    offset: Floats
    scale: float
    row_size: int
    table: Any
    tally: Any
    levels: Floats  # these two are filled by `gather`
    gathered: Floats

    @classmethod
    def of(cls, design: Design, seed: int) -> Descent:
        n_rows, tally = len(design.rows), np.zeros(1, _TALLY)
        tally["random"] = 1 + seed % (_RANDOM_MODULUS - 1)
        tally["offset_norm"] = design.offset @ design.offset if design.matrix.n_coupled else 0.0
        read = design.matrix, design.overlaps, design.offset, design.scale, design.row_size
        return cls(*read, np.empty(n_rows, _ROW), tally, np.empty((3, n_rows)), np.empty((3, n_rows)))


def descend(iterate: Iterate, levels: Floats, reach: float, tol: float, gap: float, work_limit: int) -> None:
    """Sweep the rows within `reach` of a kink until none is `tol` off and their relative gap is `gap`.

    The sweeps also end when the work reaches its limit.
    """
    design, theta = iterate.design, iterate.theta
    rows = iterate.within(reach, design.rows, iterate.values, levels)
    descent = Descent.of(design, seed=design.work)
    begin(
        descent, rows, theta, levels, design.diagonal, min(reach, UNBOUNDED), theta.sum(), np.abs(theta).sum()
    )
    ending = PAUSED
    while ending == PAUSED and design.work < work_limit:
        design.on_slice()
        allowed = min(work_limit - design.work, SLICE_ENTRIES // design.row_size + 1)
        ending = sweep(descent, rows, theta, iterate.point, tol, min(gap, UNBOUNDED), allowed)
        design.work += int(descent.tally["work"][0])
    if ending == SOLVED:
        rows = rows[: descent.tally["n_rows"][0]]
        iterate.balance(rows, descent.table["z"][rows], levels, tol)


@lean
def begin(
    descent: Descent,
    rows: Integers,
    theta: Floats,
    levels: Floats,
    diagonal: Floats,
    reach: float,
    excess: float,
    mass: float,
) -> None:
    for row in rows:
        own = descent.table[row]
        own["theta"], own["curvature"], own["violation"] = theta[row], diagonal[row], 1.0
        own["hi"], own["mid"], own["lo"] = levels[HI, row], levels[MID, row], levels[LO, row]
    totals = descent.tally[0]
    totals["n_rows"], totals["reach"], totals["excess"], totals["mass"] = len(rows), reach, excess, mass
    totals["worst"], totals["boost"], totals["drift"] = 0.0, 1.0, 0.0


@lean
def sweep(
    descent: Descent, rows: Integers, theta: Floats, point: Floats, tol: float, gap: float, work: int
) -> int:
    """Sweep until the rows pass, or b strays, or this many have been read. Return which."""
    totals, n_columns = descent.tally[0], len(descent.offset)
    totals["work"] = 0
    while totals["work"] < work:
        _keep_and_shuffle(descent, rows)
        kept = rows[: totals["n_rows"]]
        totals["work"] += len(kept) + _SWEEP_ENTRIES // descent.row_size + 1
        least, excess = _IGNORED_SHARE * min(tol, totals["worst"]), totals["excess"]
        totals["worst"] = totals["gap"] = totals["kink_rows"] = totals["kink_play"] = totals["added"] = 0.0
        if descent.matrix.n_coupled:
            totals["offset_value"] = dot(descent.offset, point[1], n_columns)
        _visit(descent.matrix, kept, descent.overlaps, descent.table, theta, point, least, descent.tally)
        if descent.matrix.n_coupled:
            add_vector(-totals["added"], descent.offset, point[1], ZERO, n_columns)
        shift = _shift_intercept(descent, kept, point, excess, tol) if descent.matrix.bias else 0.0
        worst = totals["worst"] = max(totals["worst"], 2 * abs(shift))
        if worst <= tol and (totals["gap"] / gap <= totals["mass"] or worst <= _IGNORED_SHARE**2 * tol):
            return SOLVED
        if 2 * abs(shift) > totals["reach"] or abs(totals["drift"]) > 10 * totals["reach"]:
            return STRAYED
        totals["reach"] = min(totals["reach"], max(2 * worst, 4 * tol))
    return PAUSED


@inner
def _shift_intercept(descent: Descent, rows: Integers, point: Floats, before: float, tol: float) -> float:
    """Move b, the multiplier of Σθ = 0, after a sweep that began with Σθ = `before`. Return by how much."""
    totals = descent.tally[0]
    excess = totals["excess"]
    if abs(excess - before) < 0.1 * abs(before):
        # Where Σθ hardly answers to b, as under a strong coupling, b must take longer and longer steps.
        totals["boost"] *= 1.5
    elif excess * before <= 0:
        totals["boost"] = 1.0
    shift = min(max(totals["boost"] * descent.matrix.bias**2 * excess, -1.0), 1.0)
    kink_response = min(totals["kink_rows"] * abs(shift) / descent.scale, totals["kink_play"])
    if abs(excess) > max(BALANCE_ROUNDING * totals["mass"], kink_response):
        # That shift would move too few rows to matter.
        theta, values, moved = gather(descent, rows)
        least = max(2 * abs(shift), 0.01 * tol)
        needed, _ = balancing_shift(
            theta, values, descent.levels, excess, descent.scale, least, totals["reach"], moved
        )
        shift = shift if abs(needed) == least else 0.5 * needed
    point[0, -1] += shift / descent.matrix.bias
    totals["drift"] = totals["drift"] + shift if totals["drift"] * shift > 0 else shift
    return shift


@inner
def gather(descent: Descent, rows: Integers) -> tuple[Floats, Floats, Floats]:
    """These rows' θ and z, and a spare array. Their levels go to the front of `descent.levels`."""
    gathered, levels, n_rows = descent.gathered, descent.levels, len(rows)
    for i in range(n_rows):
        own = descent.table[rows[i]]
        gathered[0, i], gathered[1, i] = own["theta"], own["z"]
        levels[HI, i], levels[MID, i], levels[LO, i] = own["hi"], own["mid"], own["lo"]
    return gathered[0, :n_rows], gathered[1, :n_rows], gathered[2, :n_rows]


@inner
def _visit(
    matrix: Entries,
    rows: Integers,
    overlaps: Floats,
    table: Any,
    all_theta: Floats,
    point: Floats,
    least: float,
    tally: Any,
) -> None:
    """Minimise over each row's θ in turn, noting its violation before and its z after."""
    totals = tally[0]
    for position in range(len(rows)):
        look_ahead(matrix, rows, position)
        prefetch(table, rows[min(position + _ROWS_AHEAD, len(rows) - 1)])
        row = rows[position]
        own = table[row]
        theta, hi, mid, lo = own["theta"], own["hi"], own["mid"], own["lo"]
        z = value(matrix, row, point)
        if row < matrix.n_coupled:
            z -= matrix.root * (totals["offset_value"] + totals["added"] * overlaps[row])
        own["violation"] = violation(theta, z, hi, mid, lo)
        totals["worst"] = max(totals["worst"], own["violation"])
        totals["gap"] += row_gap(theta, z, hi, mid, lo)
        if own["violation"] > least:
            moved = stepped(theta, z, 1.0 / own["curvature"], hi, mid, lo)
            change = moved - theta
            totals["mass"] += abs(moved) - abs(theta)
            totals["excess"] += change
            own["theta"] = all_theta[row] = theta = moved
            add_row(matrix, row, change, point)
            z += change * own["curvature"]
            if row < matrix.n_coupled:
                totals["added"] += matrix.root * change
                totals["offset_value"] += matrix.root * change * (overlaps[row] - totals["offset_norm"])
        own["z"] = z
        play = min(hi - theta, abs(theta - mid), theta - lo)
        totals["kink_rows"] += play > 0.0
        totals["kink_play"] += play


@merged
def _keep_and_shuffle(descent: Descent, rows: Integers) -> None:
    """Move the rows that are still near a kink to the front, in random order."""
    totals, count = descent.tally[0], 0
    for position in range(totals["n_rows"]):
        row = rows[position]
        rows[count] = row
        count += descent.table[row]["violation"] > -_KEPT_SHARE * totals["worst"]
    totals["n_rows"], random = count, totals["random"]
    for position in range(1, count):
        random = random * _RANDOM_FACTOR % _RANDOM_MODULUS
        other = random * (position + 1) >> 31
        rows[position], rows[other] = rows[other], rows[position]
    totals["random"] = random
