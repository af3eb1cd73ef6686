"""The options that say where a command's work runs."""

from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from apercu.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

ELSEWHERE = ("processes", "scheduler")
MAX_COUNT = 1024


def add_worker_options(parser: ArgumentParser, default: str = "threads") -> None:
    about = f"where the work runs (default: {default}, one for each CPU and at most 8)"
    group = parser.add_argument_group(about).add_mutually_exclusive_group()
    group.add_argument("--threads", type=int, metavar="N", help="on so many threads")
    group.add_argument("--processes", type=int, metavar="N", help="in so many processes")
    group.add_argument("--scheduler", metavar="ADDRESS", help="on a Dask cluster (the 'dask' extra)")
    parser.set_defaults(default_workers=default)


def executor_of(arguments: Namespace) -> "AbstractContextManager[Executor | None]":
    """None stands for the library's own threads."""
    from concurrent.futures import ThreadPoolExecutor

    from apercu.threads import default_workers

    threads, processes, scheduler = arguments.threads, arguments.processes, arguments.scheduler
    if any(count is not None and not 1 <= count <= MAX_COUNT for count in (threads, processes)):
        raise InputError(f"--threads and --processes take a number from 1 to {MAX_COUNT}")
    if scheduler is not None:
        from apercu.workers.cluster import dask_workers

        return dask_workers(scheduler)
    if threads:
        return ThreadPoolExecutor(threads)
    if processes or (arguments.default_workers == "processes" and default_workers() > 1):
        from apercu.cli.notices import announce_compiling
        from apercu.workers.processes import CONTEXT, local_processes

        return local_processes(processes or default_workers(), partial(announce_compiling, CONTEXT.Lock()))
    return nullcontext()


def threads_of(executor: "Executor | None") -> "Executor | None":
    """For reading and writing files, which stay in this process. `--threads` limits that too."""
    from concurrent.futures import ThreadPoolExecutor

    return executor if isinstance(executor, ThreadPoolExecutor) else None
