"""The numba decorators. Kernels are serial and release the GIL, so callers may use threads.

Fast maths here leaves NaN and infinity alone, so `isnan` works inside a kernel.
"""

import hashlib
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from apercu.errors import ApercuWarning

_OPTIONS: dict[str, Any] = {
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "nogil": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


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


class _FilesByContent(IndexDataCacheFile):
    """Each file is named by its content, and listed once it is whole.

    numba lists a numbered file before it writes it, so another process may load other code under that number.
    """

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int(hashlib.sha256(self._dump(data)).hexdigest()[:15], 16))
        with suppress(OSError):  # on a full disk the kernel still runs
            self._save_data(name, data)
            self._save_index(self._load_index() | {key: name})


class _CacheOfCallees(FunctionCache):
    """numba's cache watches only a kernel's own file. This one also watches those of its callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _FilesByContent(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        files = sorted({callee.__code__.co_filename for callee in _callees(self._py_func, set())})
        return super()._index_key(sig, codegen), tuple(map(_digest, files))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba first imports its whole compiler and scipy.linalg. Cached code needs only the runtime."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, and keeps the result on disk."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        try:
            compiled._cache = _CacheOfCallees(function)
        except RuntimeError:  # numba can write neither beside the source nor in the user's cache
            _warn_of_no_cache()
    return compiled


@cache
def _warn_of_no_cache() -> None:
    advice = "no folder can keep compiled code, so every run compiles; set NUMBA_CACHE_DIR to a writable one"
    warnings.warn(advice, ApercuWarning, stacklevel=2)


def routine(function: Callable[..., Any]) -> Any:
    """Compiles a function that only kernels call. It may not allocate, so it counts no references."""
    return numba.njit(**_INNER)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A `routine` small enough to be compiled into each caller."""
    return numba.njit(**_INNER, forceinline=True)(function)
