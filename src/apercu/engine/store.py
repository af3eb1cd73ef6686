"""The hypothesis store, the paper's ISR: one table of columns for each level of abstraction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array


@dataclass(frozen=True)
class Origin:
    """The call that made a run of rows. `parents` gives each row's parent in each argument.

    It is None for an argument that the generator used as a whole.
    """

    source: str
    first: int
    arguments: tuple["Rows", ...]
    parents: tuple[Array | None, ...]


class Table:
    """Rows are only ever added, so a row's number is its id."""

    def __init__(self, level: str) -> None:
        self.level, self.size = level, 0
        self.columns: dict[str, Array] = {}
        self.origins: list[Origin] = []
        self._measures: dict[str, tuple[Array, Array]] = {}
        self._measured_by: dict[str, tuple[str, int]] = {}

    def add(
        self,
        columns: Mapping[str, Any],
        source: str,
        arguments: tuple["Rows", ...] = (),
        parents: tuple[Array | None, ...] = (),
    ) -> "Rows":
        sizes = {len(column) for column in columns.values()} | {len(p) for p in parents if p is not None}
        if len(sizes) > 1:
            raise ValueError(f"its columns and parents differ in length: {sorted(sizes)}")
        first, count = self.size, max(sizes, default=0)
        if count:
            if first and columns.keys() != self.columns.keys():
                raise ValueError(
                    f"'{self.level}' rows have columns {list(self.columns)}, not {list(columns)}"
                )
            self.columns = {
                name: np.concatenate((self.columns[name], column)) if first else np.asarray(column)
                for name, column in columns.items()
            }
            self.origins.append(Origin(source, first, arguments, parents))
            self.size += count
        return Rows(self, np.arange(first, self.size))

    def measures(self, verifier: str, names: tuple[str, ...]) -> tuple[Array, Array]:
        """A verifier's (rows, measures) values, NaN until measured, and which rows it has measured."""
        held = self._measures.get(verifier)
        if held is None or len(held[1]) < self.size:
            room = self.size * (1 if held is None else 2) + 16
            values, done = np.full((room, len(names)), np.nan), np.zeros(room, bool)
            if held is not None:
                values[: len(held[1])], done[: len(held[1])] = held
            held = self._measures[verifier] = values, done
            self._measured_by |= {name: (verifier, place) for place, name in enumerate(names)}
        return held

    def read(self, name: str, ids: Array) -> Array:
        if name in self.columns:
            return self.columns[name][ids]
        verifier, place = self._measured_by[name]
        return self._measures[verifier][0][ids, place]

    def measures_of(self, row: int) -> dict[str, float]:
        """Every measure taken of one row."""
        return {
            name: float(self._measures[verifier][0][row, place])
            for name, (verifier, place) in self._measured_by.items()
            if self._measures[verifier][1][row : row + 1].any()
        }

    def origin_of(self, row: int) -> Origin:
        return next(origin for origin in reversed(self.origins) if origin.first <= row)


class Rows:
    """Some hypotheses of one level. `rows["name"]` is a column, or a measure that has been taken."""

    __slots__ = ("ids", "table")

    def __init__(self, table: Table, ids: Array) -> None:
        self.table, self.ids = table, ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, name: str) -> Array:
        return self.table.read(name, self.ids)

    def __repr__(self) -> str:
        return f"Rows({len(self)} of level '{self.table.level}', columns {list(self.table.columns)})"

    def columns(self) -> dict[str, Array]:
        return {name: self[name] for name in self.table.columns}

    def take(self, which: Any) -> "Rows":
        """By positions, a mask or a slice."""
        return Rows(self.table, self.ids[which])

    def where(self, name: str, low: float = -np.inf, high: float = np.inf) -> "Rows":
        """Retrieval by attribute."""
        return self.take((low <= self[name]) & (self[name] <= high)) if len(self) else self

    def near(self, name: str, place: Any, radius: float) -> "Rows":
        """Retrieval by place, where column `name` holds coordinates."""
        return self.take(np.linalg.norm(self[name] - place, axis=1) <= radius) if len(self) else self


class Store(dict[str, Table]):
    """The table of each level, made on first use."""

    def __missing__(self, level: str) -> Table:
        table = self[level] = Table(level)
        return table

    def rows(self, level: str) -> Rows:
        return Rows(self[level], np.arange(self[level].size))
