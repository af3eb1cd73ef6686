"""The numba decorators. Kernels are serial and release the GIL, so callers may use threads.

Fast maths here leaves NaN and infinity alone, so `isnan` works inside a kernel.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache

_OPTIONS = {"fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}, "error_model": "numpy", "nogil": True}


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def _callees(function: FunctionType, found: set[FunctionType]) -> set[FunctionType]:
    for name in function.__code__.co_names:
        callee = getattr(function.__globals__.get(name), "py_func", None)
        if callee is not None and callee not in found:
            found.add(callee)
            _callees(callee, found)
    return found


class _CacheOfCallees(FunctionCache):
    """numba's cache watches only a kernel's own file. This one also watches those of its callees."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        files = sorted({callee.__code__.co_filename for callee in _callees(self._py_func, set())})
        return super()._index_key(sig, codegen), tuple(map(_digest, files))


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, and keeps the result on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = _CacheOfCallees(function)
    return compiled


def routine(function: Callable[..., Any]) -> Any:
    """Compiles a function that only kernels call. It may not allocate, so it counts no references."""
    return numba.njit(**_OPTIONS, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A `routine` small enough to be compiled into each caller."""
    options = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**options, forceinline=True)(function)
