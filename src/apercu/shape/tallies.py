"""Counts of nominal variables' values, beside what background knowledge says of them."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from apercu.arrays import Array

DOUBT = 0.02  # the share of stated knowledge that is spread evenly, so that nothing is impossible
_LAYERS = ("counts", "stated")

Chances = dict[str, float]
Tally = Mapping[str, Chances]  # one variable's "counts" and "stated" chances; either may be left out


def _places(numbers: dict[str, int], names: Iterable[str]) -> list[int]:
    return [numbers.setdefault(name, len(numbers)) for name in names]


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


class Tallies:
    """A row for each variable, and a column for each value that any of them has had."""

    def __init__(self, tallies: Mapping[str, Tally]) -> None:
        self.rows = _numbered(tallies)
        self.columns: dict[str, int] = {}
        cells = [
            (layer, row, self.columns.setdefault(value, len(self.columns)), chance)
            for row, tally in enumerate(tallies.values())
            for layer, kind in enumerate(_LAYERS)
            for value, chance in tally.get(kind, {}).items()
        ]
        self._table = np.zeros((len(_LAYERS), len(self.rows), len(self.columns)))
        for layer, row, column, chance in cells:
            self._table[layer, row, column] = chance

    @property
    def counts(self) -> Array:
        return self._table[0]

    def add(self, variables: Chances, values: Chances, weight: float) -> None:
        """Counts each value for each variable, by the product of their chances. New names are taken in."""
        cells = np.ix_(_places(self.rows, variables), _places(self.columns, values))
        if (size := (len(self.rows), len(self.columns))) != self.counts.shape:
            self._table = np.pad(
                self._table, [(0, 0), *((0, new) for new in np.subtract(size, self.counts.shape))]
            )
        counts = self.counts[cells] + weight * np.outer([*variables.values()], [*values.values()])
        self.counts[cells] = np.where(np.abs(counts) < 1e-9, 0, counts)

    def probabilities(self) -> tuple[Array, Array]:
        """Each row's probability that is tied to each column, and the rest, which all values share evenly."""
        counts, stated = self._table
        total = 1 + counts.sum(axis=1, keepdims=True)
        rest = np.where(stated.any(axis=1, keepdims=True), DOUBT, 1)
        return (counts + (1 - DOUBT) * stated) / total, rest / total

    def distributions(self, values: Mapping[str, int]) -> Array:
        """(rows, values) probabilities, given the number of every value that there is."""
        tied, rest = self.probabilities()
        chances = np.repeat(rest / max(len(values), 1), len(values), axis=1)
        chances[:, [values[name] for name in self.columns]] += tied
        return chances

    def drop_empty_columns(self) -> None:
        used: Any = self._table.any(axis=(0, 1))
        self.columns, self._table = _numbered(compress(self.columns, used)), self._table[:, :, used]

    def drop_empty_rows(self) -> Array:
        """Also says which rows are left."""
        used: Any = self._table.any(axis=(0, 2))
        self.rows, self._table = _numbered(compress(self.rows, used)), self._table[:, used]
        return used

    def to_document(self) -> dict[str, Tally]:
        """What `Tallies(document)` takes."""
        return {
            name: {
                kind: dict(compress(zip(self.columns, row, strict=True), row))
                for kind, row in zip(_LAYERS, layers, strict=True)
            }
            for name, layers in zip(self.rows, self._table.swapaxes(0, 1).tolist(), strict=True)
        }
