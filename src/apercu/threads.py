"""Working on several things at once. Our matrices are small, so BLAS's own threads only waste time."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

Progress = Callable[[str, int, int], None]
MAX_THREADS = 4  # more would wait for the interpreter's lock

_lock = Lock()
_limits: list[Any] = []  # one for each caller inside; only the first knows the user's own setting


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 - so that its own BLAS is found too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_libraries() -> Iterator[None]:
    with _lock:
        _limits.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def each(
    work: Callable[..., Any], *columns: Sequence[Any], progress: Progress | None = None, stage: str = ""
) -> list[Any]:
    """`work` on each row of the columns, in order."""
    total, done = len(columns[0]), []
    with serial_libraries(), ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for result in pool.map(work, *columns) if total > 1 else map(work, *columns):
            done.append(result)
            if progress is not None:
                progress(stage, len(done), total)
    return done
