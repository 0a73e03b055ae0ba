"""A run of QPs over the same rows, as the methods see it."""

from collections.abc import Callable
from typing import Any, Protocol, cast

from sslm.errors import ConvergenceError
from sslm.solvers.compiling import JIT_DISABLED, Entry, compiled_as, uncompiled
from sslm.solvers.interface import Floats
from sslm.solvers.postponing import Postponement
from sslm.solvers.qp.active_set.linking import advance_linked, linked
from sslm.solvers.qp.active_set.solver import advance
from sslm.solvers.qp.active_set.workspace import Solver, new_solver

# Multiplications between returns to Python, where Ctrl-C is heard: a few tenths of a second.
_SLICE = 1e9
# Uncompiled, between looks at the time spent: about a second.
_UNCOMPILED_SLICE = 3e7
# With more rows than this, a single fit takes about as long uncompiled as the compiler does.
_MOST_UNCOMPILED_ROWS = 2000
_ADVANCE = cast(Entry, advance)
_POSTPONEMENT = Postponement(_ADVANCE)


def never_postpone_compiling() -> None:
    """Use machine code from the first QP on: for timings, and where runs must agree to the last bit."""
    _POSTPONEMENT.end()


def is_worth_compiling(entry: Any, n_rows: int) -> bool:
    """Whether to run this compiled function, where the active-set solver could do its work uncompiled."""
    return n_rows > _MOST_UNCOMPILED_ROWS or not _POSTPONEMENT.holds() or entry.is_compiled()


class Program(Protocol):
    def solve(self, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats) -> float:
        """Write the optimal θ and z into `theta` and `values`, and return b; or raise ConvergenceError.

        `slot` is a hint for warm starts: a QP resembles the last one in its slot, or in the slot before.
        """

    def forget(self) -> None:
        """Start the next QP from θ = 0."""


class WithFallback:
    """Solves with one program, and with another once that has failed to converge."""

    def __init__(self, first: Program, make_second: Callable[[], Program]) -> None:
        self._program = first
        self._make_second: Callable[[], Program] | None = make_second

    def solve(self, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats) -> float:
        if self._make_second:
            try:
                return self._program.solve(levels, coupling, slot, theta, values)
            except ConvergenceError:
                self._program, self._make_second = self._make_second(), None
        return self._program.solve(levels, coupling, slot, theta, values)

    def forget(self) -> None:
        self._program.forget()


class _Unfinished(Exception):
    """Compiled code used up its budget."""


class ActiveSetProgram:
    """Solves with the active-set method, and hands cvxopt any QP on which that stalls."""

    def __init__(
        self, rows: Floats, factored: bool, n_coupled: int, n_slots: int, fit_intercept: bool, tol: float
    ) -> None:
        self.solver = new_solver(rows, factored, n_coupled, n_slots, fit_intercept, tol)
        self.control = self.solver.space.control
        self.step_limit = 200 * len(rows) + 2000
        # Views, since finding a field by its name takes as long as a tenth of a small QP.
        self._budget, self._steps = self.control["budget"], self.control["steps"]
        # Several slots announce a grid, which is worth compiling for.
        self.is_small_job = len(rows) <= _MOST_UNCOMPILED_ROWS and n_slots == 1
        self._loops_fit_in_a_slice = True

    def solve(self, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats) -> float:
        resume = False
        while not resume or self._steps[0] < self.step_limit:
            solved, intercept = self._advance(levels, coupling, slot, resume, theta, values)
            if solved:
                return intercept
            resume = True
        fallback = self._fallback()
        self.forget()
        return fallback.solve(levels, coupling, slot, theta, values)

    def forget(self) -> None:
        space, slots = self.solver
        slots.status[:] = 0
        slots.theta[0] = slots.field[0] = slots.values[0] = space.pending[:] = 0.0

    def start_from(self, theta: Floats, field: Floats) -> None:
        """Make these rows part of a larger QP, in which they have this θ and Qθ and the others stay put."""
        space, slots = self.solver
        slots.theta[0], slots.field[0] = theta, field
        space.offset[:] = field - space.rows @ theta
        self.control["total"] = theta.sum()

    def runs_uncompiled(self) -> bool:
        return JIT_DISABLED or (self.is_small_job and _POSTPONEMENT.holds())

    def _advance(self, *arguments: Any) -> tuple[bool, float]:
        """Do one slice of work on a QP."""
        if not self.runs_uncompiled():
            self._budget[0] = _SLICE
            return _ADVANCE.machine_code(self.solver, *arguments)
        self._budget[0] = _UNCOMPILED_SLICE
        return _POSTPONEMENT.call(self.solver, *arguments)

    def _fallback(self) -> Program:
        from sslm.solvers.qp import reference

        space, control = self.solver.space, self.control[0]
        n_rows = len(space.rows)
        advice = "standardise the features, lower the costs, or raise tol."
        # cvxopt cannot be given the pull of the rows outside a working set.
        if n_rows > reference.MOST_ROWS or space.offset.any():
            raise ConvergenceError(f"The solver stalled on a large QP: {advice}")
        reference.require_memory(n_rows, f"It is needed because sslm's own solver stalled: {advice}")
        gram = space.rows @ space.rows.T if control.factored else space.rows
        return reference.CvxoptProgram(gram, len(space.block), bool(control.fit_intercept), control.tol)

    def run_compiled(self, loop: Any, *arguments: Any) -> bool:
        """Run a whole loop of QPs in one compiled call, and say whether it fitted in one slice of work."""
        if self._loops_fit_in_a_slice:
            self._budget[0] = _SLICE
            try:
                loop(linked(self.solver), *arguments)
            except _Unfinished:
                self._loops_fit_in_a_slice = False
        return self._loops_fit_in_a_slice


def run(loop: Any, program: Program, *arguments: Any) -> None:
    """Call a `lean` function that calls `solve`: as machine code where that is possible, else as Python."""
    if not isinstance(program, ActiveSetProgram):
        loop.python(program, *arguments)
    elif program.runs_uncompiled():
        with uncompiled():
            loop(program, *arguments)
        program.is_small_job = False  # A second loop over the same rows means a grid.
    elif not program.run_compiled(loop, *arguments):
        loop.python(program, *arguments)


def _solve_within_budget(
    solver: Solver, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats
) -> float:
    solved, intercept = advance_linked(solver, levels, coupling, slot, False, theta, values)
    if not solved:
        raise _Unfinished
    return intercept


@compiled_as(_solve_within_budget)
def solve(
    program: Program, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats
) -> float:
    """`program.solve`, in the form that a function given to `run` must use."""
    return program.solve(levels, coupling, slot, theta, values)
