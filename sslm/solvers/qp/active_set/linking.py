"""Lets a compiled loop call the active-set solver by its address.

A direct call would make numba copy the whole solver into each method's loop and compile it there again, for
several seconds each. This file alone relies on numba's calling convention, which is not public: that is why
pyproject.toml bounds numba's version.
"""

import functools
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic

from sslm.solvers.compiling import JIT_DISABLED, Entry, compiled_as
from sslm.solvers.qp.active_set.solver import advance
from sslm.solvers.qp.active_set.workspace import Solver, new_solver


@functools.cache
def _compiled() -> Any:
    """numba's record of `advance`, for the one set of types that it is called with."""
    vector, matrix = np.zeros(2), np.zeros((2, 2))
    solver = new_solver(matrix, False, 0, 1, True, 1.0)
    types = tuple(map(numba.typeof, (solver, matrix, 0.0, 0, False, vector, vector)))
    return cast(Entry, advance).load(types).overloads[types]


@functools.cache
def _address() -> int:
    return int(_compiled().library.get_pointer_to_function(_compiled().fndesc.llvm_func_name))


def linked(solver: Solver) -> Solver:
    """Make a solver ready for `advance_linked`. The address differs in each process, so it is data."""
    if not JIT_DISABLED:
        solver.space.control["address"] = _address()
    return solver


@cast(Any, intrinsic)
def _call(_: Any, address: Any, arguments: Any) -> Any:
    """`advance(*arguments)`, given its address."""
    own = _compiled().signature

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(own.return_type, own.args)
        function = builder.inttoptr(given[0], kind.as_pointer())
        values = [builder.extract_value(given[1], position) for position in range(len(own.args))]
        status, result = convention.call_function(builder, function, own.return_type, own.args, values)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return own.return_type(numba.int64, numba.types.Tuple(own.args)), generate


@compiled_as(lambda *arguments: _call(arguments[0].space.control[0].address, arguments))
def advance_linked(*arguments: Any) -> tuple[bool, float]:
    """`advance`, for a linked solver."""
    return advance(*arguments)
