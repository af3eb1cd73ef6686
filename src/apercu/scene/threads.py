"""The matrices here are too small to share between threads, whose waiting would double the CPU time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock, _limits, _users = Lock(), ExitStack(), 0
_controller = cache(ThreadpoolController)


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Holds BLAS to one thread, until the last of the callers that overlap has left."""
    global _users
    with _lock:
        if not _users:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()
