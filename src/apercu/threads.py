"""The threads of this process. Our matrices are small, so BLAS's own threads only waste time."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

Progress = Callable[[str, int, int], None]
MAX_WORKERS = 8  # more threads would wait for the interpreter's lock, and more processes would fill memory

_lock, _limits, _users = Lock(), ExitStack(), 0


def default_workers() -> int:
    """One for each CPU that this process may use, by its affinity and by its container's quota."""
    from joblib import cpu_count

    return min(cpu_count(), MAX_WORKERS)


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


@contextmanager
def thread_pool(preferred: Executor | None = None) -> Iterator[Executor]:
    """The `preferred` executor if it is of threads, or else new threads that end with the block."""
    with serial_libraries(), ExitStack() as stack:
        if not isinstance(preferred, ThreadPoolExecutor):
            preferred = ThreadPoolExecutor(default_workers())
            stack.callback(preferred.shutdown, cancel_futures=True)
        yield preferred
