"""What the cascade learns: counts and sums at every level, and the probabilities that they give.

Every prior is worth one instance. A class has a slot for each of its parts; a slot has a distribution
over component classes, and Gaussian relations to each other slot that might be seen as the primary.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape.compound import Compound, Relations
from apercu.shape.cylinder import ARRAYS
from apercu.shape.functions import curves_of
from apercu.shape.tallies import Chances, Tallies

RELATION_MEAN = np.array(Relations(0.6, 0.6, -0.5, -1.2, 0.3, 0.3))
RELATION_VARIANCE = np.array(Relations(0.35, 0.35, 0.8, 0.9, 0.3, 0.3)) ** 2
VISIBLE = 0.85  # that a part which exists is among the cylinders
PRIOR_PRESENCE = 0.9  # that a member of a class has a part which another member had

_POWERS = 3, len(RELATION_MEAN)


class Instance:
    """A compound as the network sees it: standard curves, and relations with NaN where one is missing."""

    def __init__(self, compound: Compound) -> None:
        self.compound = compound
        self.curves = [np.array(curves) for curves in zip(*map(curves_of, compound), strict=True)]
        relations = compound.relation_table.copy()
        own = np.eye(len(compound), dtype=bool)[..., None] & np.not_equal(Relations._fields, "log_girth")
        seen = ~(np.isnan(relations) | own)
        relations[~seen] = 0
        self.powers = np.stack([seen, relations, relations**2], axis=2)  # (primary, part, 3, relation)


@dataclass(frozen=True)
class PartLabels:
    """What one cylinder is at each level, whether a teacher said it or the network inferred it."""

    slot: str
    components: Chances
    types: tuple[Chances, ...]


def numbered(names: Iterable[str]) -> list[str]:
    """Slots for components that may repeat: leg, leg #2, leg #3."""
    slots: list[str] = []
    for name in names:
        options = itertools.chain([name], (f"{name} #{number}" for number in itertools.count(2)))
        slots.append(next(slot for slot in options if slot not in slots))
    return slots


@dataclass(eq=False)
class ClassCounts:
    count: float = 0.0
    slots: Tallies = field(default_factory=lambda: Tallies({}))  # of component classes
    sums: Array = field(default_factory=lambda: np.zeros((0, 0, *_POWERS)))  # as `Instance.powers`
    fullest: list[dict[str, Any]] = field(default_factory=list)  # that member's cylinders, as arguments

    @property
    def layout(self) -> Compound | None:
        """Its fullest member, with cylinders named by slot. It is built when needed, as few classes' are."""
        return Compound.from_document(self.fullest) if self.fullest else None

    @classmethod
    def stated(cls, components: Sequence[str]) -> "ClassCounts":
        """Of a class that only background knowledge has described."""
        named = zip(numbered(components), components, strict=True)
        slots = Tallies({slot: {"stated": {name: 1.0}} for slot, name in named})
        return cls(slots=slots, sums=np.zeros((len(components), len(components), *_POWERS)))

    def add(self, instance: Instance, labels: list[PartLabels], weight: float) -> None:
        self.count += weight
        for part in labels:
            self.slots.add({part.slot: 1.0}, part.components, weight)
        self.slots.drop_empty_columns()
        if grown := len(self.slots.rows) - len(self.sums):
            self.sums = np.pad(self.sums, [(0, grown), (0, grown), (0, 0), (0, 0)])
        rows = [self.slots.rows[part.slot] for part in labels]
        self.sums[np.ix_(rows, rows)] += weight * instance.powers
        self._forget_odds()

    def drop_unused_slots(self) -> None:
        used = self.slots.drop_empty_rows()
        self.sums = self.sums[np.ix_(used, used)]
        self._forget_odds()

    def _forget_odds(self) -> None:
        for name in ("slot_odds", "relation_odds"):
            self.__dict__.pop(name, None)

    def presence(self) -> Array:
        """That a member has each part, seen or not."""
        return (self.slots.counts.sum(axis=1) + PRIOR_PRESENCE) / (self.count + 1)

    @cached_property
    def slot_odds(self) -> tuple[Array, Array, float]:
        """`slots.probabilities()` times the odds that each slot is filled; the log chance that none is."""
        shown, (tied, rest) = VISIBLE * self.presence()[:, None], self.slots.probabilities()
        return tied * shown / (1 - shown), rest * shown / (1 - shown), float(np.log1p(-shown).sum())

    def relation_gaussians(self) -> tuple[Array, Array]:
        """(primary, slot, relation) means and variances."""
        count, total, squares = np.moveaxis(self.sums, 2, 0)
        mean = (total + RELATION_MEAN) / (count + 1)
        return mean, (squares + RELATION_MEAN**2 + RELATION_VARIANCE) / (count + 1) - mean**2

    @cached_property
    def relation_odds(self) -> Array:
        """(primary x slot, powers): times a part's powers, its log density here over that of any part."""

        def polynomial(mean: Array, variance: Array) -> Array:
            return np.stack(
                [-(mean**2 / variance + np.log(variance)) / 2, mean / variance, -0.5 / variance], -2
            )

        odds = polynomial(*self.relation_gaussians()) - polynomial(RELATION_MEAN, RELATION_VARIANCE)
        return odds.reshape(-1, 3 * len(RELATION_MEAN))

    def to_document(self) -> dict[str, Any]:
        slots = self.slots.to_document()
        return {"count": self.count, "slots": slots, "sums": self.sums, "layout": self.fullest}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "ClassCounts":
        slots = Tallies(document["slots"])
        sums = document["sums"].reshape(len(slots.rows), len(slots.rows), *_POWERS).copy()
        fullest = [  # the first release saved lists
            part | {name: np.asarray(part[name]) for name in ARRAYS} for part in document["layout"] or ()
        ]
        return cls(document["count"], slots, sums, fullest)
