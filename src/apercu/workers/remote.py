"""Tasks for other processes, which are sent their work once, through nothing but `Executor.submit`.

A task carries its row and the name of the work. A process that lacks the work says so, and the row goes out
again with the work attached. So a worker may join, or replace a dead one, at any time.
"""

import os
import pickle
import sys
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from queue import SimpleQueue
from socket import gethostname
from typing import Any
from uuid import uuid4

from apercu.errors import ApercuWarning
from apercu.threads import serial_libraries

Row = tuple[Any, ...]
KEPT = 4  # pieces of work that a process keeps, since several callers may share a cluster


class _Parcel:
    """Work that is pickled once however often it is sent, and rebuilt only where it is opened."""

    def __init__(self, work: Callable[..., Any] | None, packed: bytes | None = None) -> None:
        self.work, self.packed = work, packed

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask's own pickler also takes sources that were written in a script or a notebook.
        self.packed = self.packed or sys.modules.get("cloudpickle", pickle).dumps(self.work)
        return _Parcel, (None, self.packed)

    def opened(self) -> Callable[..., Any]:
        if self.work is not None:
            return self.work
        _relay_warnings()
        return pickle.loads(self.packed or b"")


@dataclass(frozen=True)
class _Reply:
    result: Any
    notes: list[str]  # the warnings that the work raised
    worker: str


def dispatched(
    work: Callable[..., Any], rows: Iterable[Row], executor: Executor
) -> Generator[Any, None, None]:
    """`work(*row)` for each row, in order.

    An executor does not say how many workers it has. Each request for the work shows one more, and so does
    each new name on a reply. Few tasks are out beyond those, or one idle worker would ask with them all.
    """
    name, parcel, unsent = uuid4().hex, _Parcel(work), enumerate(rows)
    out: dict[Future[_Reply | None], tuple[int, Row]] = {}
    back: SimpleQueue[Future[_Reply | None]] = SimpleQueue()
    replies: dict[int, _Reply] = {}
    workers, requests, due = set[str](), 0, 0

    def send(number: int, row: Row, attached: _Parcel | None) -> None:
        # As arguments, Dask would search the row for tasks and keys.
        future = executor.submit(partial(_task, name, attached, row))
        out[future] = number, row
        future.add_done_callback(back.put)

    try:
        while True:
            for number, row in islice(unsent, 1 + max(requests, 2 * len(workers)) - len(out)):
                send(number, row, None)
            if not out:
                return
            number, row = out.pop(future := back.get())
            if (reply := future.result()) is None:
                requests += 1
                send(number, row, parcel)
                continue
            replies[number] = reply
            workers.add(reply.worker)
            while due in replies:
                reply, due = replies.pop(due), due + 1
                for note in reply.notes:
                    warnings.warn(note, ApercuWarning, stacklevel=2)
                yield reply.result
    finally:
        for future in out:
            future.cancel()


# The rest runs on the workers.
_kept: OrderedDict[str, Callable[..., Any]] = OrderedDict()
_keeping, _running = threading.Lock(), threading.local()


def _task(name: str, parcel: _Parcel | None, row: Row) -> _Reply | None:
    """None asks for the work."""
    notes = _running.notes = []
    try:
        with _keeping:
            if name not in _kept:
                if parcel is None:
                    return None
                _kept[name] = parcel.opened()
            _kept.move_to_end(name)
            work = _kept[name]
            if len(_kept) > KEPT:
                _kept.popitem(last=False)
        with serial_libraries():
            return _Reply(work(*row), notes, f"{gethostname()} {os.getpid()} {threading.get_ident()}")
    finally:
        del _running.notes


@cache
def _relay_warnings() -> None:
    """From now on a task's warnings go to its caller. `catch_warnings` would mix up a worker's threads."""
    show = warnings.showwarning

    def keep_or_show(message: Any, category: type[Warning], *place: Any, **rest: Any) -> None:
        if issubclass(category, ApercuWarning) and hasattr(_running, "notes"):
            _running.notes.append(str(message))
        else:
            show(message, category, *place, **rest)

    warnings.simplefilter("always", ApercuWarning)
    warnings.showwarning = keep_or_show
