"""The one place where sources are called: it stores their answers and keeps the trace."""

from dataclasses import dataclass
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Generator, Selector, Source, Verifier
from apercu.engine.store import Rows, Store
from apercu.errors import ApercuError


class SourceError(ApercuError):
    """A knowledge source raised, or returned something of the wrong form."""

    def __init__(self, source: str, cause: str) -> None:
        super().__init__(source, cause)
        self.source, self.cause = source, cause

    def __str__(self) -> str:
        return f"source '{self.source}' failed: {self.cause}"


@dataclass(slots=True)
class Call:
    """One entry of the trace. `seconds` is CPU time, without that of the `setups` that it used."""

    source: str
    rows_in: int
    rows_out: int
    seconds: float
    setups: dict[str, float]
    waited: float = 0.0  # further seconds of a user's source, which may call a GPU, a server or other threads


class Workbench:
    def __init__(self, context: Context) -> None:
        self.context, self.store = context, Store()
        self.trace: list[Call] = []

    def ready(self, source: Source) -> bool:
        return source.needs <= self.context.offers

    def generate(self, source: Generator, arguments: tuple[Rows, ...], **settings: Any) -> Rows:
        table = self.store[source.output]
        if not self.ready(source) or not all(arguments):
            return table.add({}, source.name)

        def work() -> Rows:
            columns = dict(source.function(self.context, *arguments, **settings) or {})
            parents = columns.pop("parents", (None,) * len(arguments))
            parents = parents if isinstance(parents, tuple) else (parents,)
            parent_ids = tuple(
                None if places is None else rows.ids[np.asarray(places, int)]
                for rows, places in zip(arguments, parents, strict=True)
            )
            return table.add(columns, source.name, arguments, parent_ids)

        return self._traced(source, sum(map(len, arguments)), work)

    def measure(self, source: Verifier, rows: Rows) -> Array:
        """(rows, measures). No row is measured twice."""
        values, done = rows.table.measures(source.name, source.names)
        fresh = rows.take(~done[rows.ids])

        def work() -> Rows:
            answer = np.asarray(source.function(self.context, fresh))
            values[fresh.ids], done[fresh.ids] = answer.reshape(len(fresh), len(source.names)), True
            return fresh

        if fresh:
            self._traced(source, len(fresh), work)
        return values[rows.ids]

    def select(self, source: Selector, rows: Rows) -> Rows:
        def work() -> Rows:
            return rows.take(np.asarray(source.function(self.context, rows), int))

        return self._traced(source, len(rows), work) if rows else rows

    def _traced(self, source: Source, rows_in: int, work: Any) -> Rows:
        context = self.context
        context.setups_used, paid, start = {}, context.setup_seconds, thread_time()
        home = getattr(source.function, "func", source.function).__module__ or ""
        built_in, began = home.startswith("apercu."), perf_counter()
        try:
            rows: Rows = work()
        except Exception as error:
            if built_in and isinstance(error, ApercuError | MemoryError):
                raise  # a built-in source refuses the input itself, and is not at fault
            raise SourceError(source.name, f"{type(error).__name__}: {error}") from error
        busy = thread_time() - start
        waited = 0.0 if built_in else max(perf_counter() - began - busy, 0.0)
        seconds = busy - (context.setup_seconds - paid)
        self.trace.append(Call(source.name, rows_in, len(rows), seconds, context.setups_used, waited))
        return rows
