"""How sslm's loops become machine code, with numba.

Every such function is plain Python too. It runs as Python inside `uncompiled()`, which spares a first small
fit the wait for the compiler (postponing.py), and everywhere under NUMBA_DISABLE_JIT=1, for debugging.

    @lean      Python calls it, and compiled code may. Its machine code is cached on disk.
    @compiled  The same, for a function that allocates arrays.
    @inner     Only compiled code calls it.
    @merged    The same, for a function with one caller: this saves compiling it twice.
"""

import functools
import gc
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic, typeof_impl

from sslm.solvers import compile_cache

# Reordered sums are what lets a loop use vector instructions. Kernels never see NaN or infinity.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_NO_PYTHON_WRAPPER: dict[str, Any] = {"no_cpython_wrapper": True}
# What a damaged, unreadable or unwritable cache raises. Machine code raises none of them.
_CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)

ZERO = cast(int, np.int64(0))
"""For passing to a compiled function, which numba would compile once more for a plain 0."""

JIT_DISABLED = bool(cast(Any, numba.config).DISABLE_JIT)
_AS_PYTHON = ContextVar("as_python", default=JIT_DISABLED)


class Kernel:
    """A function that is `python` when Python calls it, and `source`, compiled, when compiled code does."""

    def __init__(self, python: Callable[..., Any], source: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, python)
        self.python = python
        # Named as in numba's own functions, where it looks for those to merge.
        self.py_func = source
        self.targetoptions = _OPTIONS | options

    def __call__(self, *arguments: Any) -> Any:
        return self.python(*arguments)

    @functools.cached_property
    def callee(self) -> Any:
        return numba.njit(**self.targetoptions | _NO_PYTHON_WRAPPER)(self.py_func)


@typeof_impl.register(Kernel)
def _type_of(kernel: Kernel, _: Any) -> Any:
    return numba.typeof(kernel.callee)


class Entry(Kernel):
    """A kernel through which Python enters machine code. It is compiled or loaded on its first call."""

    _has_run = False

    def __call__(self, *arguments: Any) -> Any:
        if _AS_PYTHON.get():
            return self.python(*arguments)
        return self.machine_code(*arguments)

    def machine_code(self, *arguments: Any) -> Any:
        if self._has_run:
            try:
                return self.dispatcher(*arguments)
            except _CACHE_ERRORS:
                pass  # Arguments of new types went to the cache again.
        return self.load(tuple(map(numba.typeof, arguments)))(*arguments)

    @functools.cached_property
    def dispatcher(self) -> Any:
        dispatcher = self._new_dispatcher()
        return dispatcher if compile_cache.enable(dispatcher) else self._new_dispatcher()

    def _new_dispatcher(self) -> Any:
        return numba.njit(**self.targetoptions)(self.python)

    def is_compiled(self) -> bool:
        """Whether there is machine code already, in this process or in the cache."""
        return self._has_run or compile_cache.holds(self.dispatcher)

    def load(self, types: tuple[Any, ...]) -> Any:
        """numba's function, ready for arguments of these types, whatever state the cache is in."""
        try:
            _compile(self.dispatcher, types)
        except _CACHE_ERRORS:
            try:
                # If only the write failed, the code is there. Otherwise `recompile` clears the cache's index.
                if types not in self.dispatcher.signatures:
                    self.dispatcher.recompile()
                    _compile(self.dispatcher, types)
            except _CACHE_ERRORS:
                self.dispatcher = self._new_dispatcher()
                _compile(self.dispatcher, types)
        self._has_run = True
        return self.dispatcher


def _compile(dispatcher: Any, types: tuple[Any, ...]) -> None:
    """Compile, or load from the cache. The garbage collector would add a tenth, and find little."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        dispatcher.compile(types)
    finally:
        if was_collecting:
            gc.enable()


# CPython keeps its frames in 16 kB chunks, and frees a chunk as soon as a call returns from it. numba's deep
# recursion crosses that edge a million times, which adds two thirds to the wait. A frame that asks for
# 512 kB gets a chunk of twice that, and the compiler's frames all fit in the rest.
_compile.__code__ = _compile.__code__.replace(co_stacksize=1 << 16)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run compiled functions as Python. Like machine code, they then overflow without a warning."""
    token = _AS_PYTHON.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _AS_PYTHON.reset(token)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, Entry(function, function))


def lean[Function: Callable[..., Any]](function: Function) -> Function:
    """Code that allocates nothing need not count references to its arrays, so numba's runtime is off."""
    return cast(Function, Entry(function, function, _nrt=False))


def compiled_as[Function: Callable[..., Any]](
    source: Callable[..., Any], **options: Any
) -> Callable[[Function], Function]:
    """`inner`, where compiled code needs another `source` than Python does."""

    def decorate(python: Function) -> Function:
        return cast(Function, Kernel(python, source, _nrt=False, **options))

    return decorate


def inner[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    return compiled_as(function, **options)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """`inner`, for a short function whose call would cost more than its work: it passes many arrays."""
    return inner(function, forceinline=True)


def merged[Function: Callable[..., Any]](function: Function) -> Function:
    """`inner`, but numba puts the body in place of the call before it compiles the caller."""
    return inner(function, inline="always")


@compiled_as(lambda start, stop: range(np.uint64(start), np.uint64(stop)))
def span(start: int, stop: int) -> range:
    """A range of unsigned indices. numba checks a signed index for wrap-around, which stops vectorising."""
    return range(start, stop)


@cast(Any, intrinsic)
def _select_larger(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *pair, flags=("fast",)), *pair, flags=("fast",))

    return numba.float64(numba.float64, numba.float64), generate


@compiled_as(lambda left, right: _select_larger(left, right))
def larger(left: float, right: Any) -> float:
    """The larger of two floats. A running maximum vectorises with this, and not with numba's `max`."""
    return max(left, right.max() if isinstance(right, np.ndarray) else right)


@compiled_as(lambda value, bound: max(value, bound))
def at_least(value: Any, bound: float) -> Any:
    return np.maximum(value, bound)


@compiled_as(lambda size: range(size), inline="always")  # Merged, so that the loop vectorises as usual.
def all_at_once(size: int) -> Iterable[Any]:
    """`range`, for a hot loop that Python runs in one turn, with an array of all the indices.

    The body must suit arrays: no branch, `at_least` for `max`, and `larger` for a running maximum.
    """
    return [np.arange(size)]


@inner
def float_from_bits(bits: Any) -> float:
    return np.int64(bits).view(np.float64)


@inner
def bits_of(value: float) -> Any:
    return np.float64(value).view(np.int64)
