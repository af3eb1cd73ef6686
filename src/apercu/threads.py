"""Working on several things at once. Our matrices are small, so BLAS's own threads only waste time."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

Progress = Callable[[str, int, int], None]
MAX_THREADS = 4  # more would wait for the interpreter's lock

_lock, _limits, _users = Lock(), ExitStack(), 0


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 - so that its own BLAS is found too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Holds BLAS to one thread, until the last of the callers that overlap has left."""
    global _users
    with _lock:
        if not _users:
            _limits.enter_context(_libraries().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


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
