"""One piece of work on many items: on threads, or on any executor's processes and machines."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from operator import length_hint
from typing import Any, TypeVar

from apercu.errors import InputError
from apercu.threads import Progress, serial_libraries, thread_pool
from apercu.workers.remote import Row, dispatched

Result = TypeVar("Result")


def worker_count(executor: Executor) -> int:
    """`Executor` does not say. The standard library's keep it here, and a cluster counts as endless."""
    return getattr(executor, "_max_workers", sys.maxsize)


def each(
    work: Callable[..., Result],
    items: Iterable[Any],
    *columns: Iterable[Any],
    read: Callable[[Any], Any] = lambda item: item,
    executor: Executor | None = None,
    progress: Progress | None = None,
    stage: str = "",
    total: int | None = None,
) -> Iterator[Result]:
    """`work(read(item), *cells)` for each item and its cells of the further columns, in order.

    `read` runs in this process, shortly before its item is due, so workers need not see the caller's files,
    and few items are in memory at once. `work` may be large: another process gets it once, and keeps it.
    `total` is the number of items, if they do not tell it.
    """
    total = length_hint(items) if total is None else total
    rows = zip(items, *columns, strict=True)

    def here(item: Any, *cells: Any) -> Result:
        return work(read(item), *cells)

    if not isinstance(executor, Executor | None):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
    if executor is None and total == 1:
        results = (serial_libraries()(here)(*row) for row in rows)
    elif isinstance(executor, ThreadPoolExecutor | None):
        results = _on_threads(here, rows, executor)
    else:
        results = dispatched(work, _on_threads(lambda item, *cells: (read(item), *cells), rows), executor)
    report = progress or (lambda *_: None)
    report(stage, 0, total)
    try:
        for done, result in enumerate(results, 1):
            report(stage, done, total)
            yield result
    finally:
        results.close()


def _on_threads(
    work: Callable[..., Result], rows: Iterable[Row], preferred: Executor | None = None
) -> Generator[Result, None, None]:
    """Unlike `Executor.map`, it runs only a little ahead of its reader."""
    waiting: deque[Future[Result]] = deque()
    with thread_pool(preferred) as threads:
        ahead = 2 * worker_count(threads)
        try:
            for row in rows:
                waiting.append(threads.submit(work, *row))
                if len(waiting) > ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()
