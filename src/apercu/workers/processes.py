"""Worker processes on this machine, which end with the block or with their parent, however that ends."""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from threading import Thread

from apercu.errors import ApercuError

CONTEXT = get_context("spawn")  # a fork would copy the locks that other threads hold


@contextmanager
def local_processes(count: int, prepare: Callable[[], object]) -> Iterator[Executor]:
    """Each calls `prepare` as it starts."""
    lifeline, held = CONTEXT.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, CONTEXT, _start, (lifeline, prepare))
    try:
        for _ in range(count):  # so that all start now, side by side
            pool.submit(int)
        yield pool
    except BrokenExecutor as error:
        raise ApercuError(
            "a worker process died, perhaps for want of memory; give fewer --processes, or use --threads"
        ) from error
    finally:
        held.close()
        pool.shutdown()
        lifeline.close()


def _start(lifeline: Connection, prepare: Callable[[], object]) -> None:
    def end_with_parent() -> None:
        wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too
    Thread(target=end_with_parent, daemon=True).start()
    prepare()
