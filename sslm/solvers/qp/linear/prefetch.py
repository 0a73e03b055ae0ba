"""Asks the processor for memory before it is needed."""

from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sslm.solvers.compiling import compiled_as


@cast(Any, intrinsic)
def _instruction(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if not isinstance(array, types.NoneType):
            first = context.make_array(array)(context, builder, arguments[0]).data
            entry = builder.bitcast(builder.gep(first, [arguments[1]]), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            call = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
            builder.call(call, [entry, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, position), generate


@compiled_as(lambda array, position: _instruction(array, position))
def prefetch(array: Any, position: int) -> None:
    """Start loading an entry of a flat array (if it is not None) that will soon be read."""
