"""What the cascade learns: counts and sums at every level, and the probabilities that they give.

Every prior is worth one instance. A class has a slot for each of its parts; a slot has a distribution
over component classes, and Gaussian relations to each other slot that might be seen as the primary.
"""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape.compound import Compound, Relations
from apercu.shape.cylinder import ARRAYS, FUNCTIONS
from apercu.shape.functions import curves_of

RELATION_MEAN = np.array(Relations(0.6, 0.6, -0.5, -1.2, 0.3, 0.3))
RELATION_VARIANCE = np.array(Relations(0.35, 0.35, 0.8, 0.9, 0.3, 0.3)) ** 2
PRIOR_PRESENCE = 0.9  # that a member of a class has a part which another member had
DOUBT = 0.02  # the share of stated knowledge that is spread evenly, so that nothing is impossible

_POWERS = 3, len(RELATION_MEAN)

Chances = dict[str, float]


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


@dataclass
class Tally:
    """Counts of a nominal variable's values, beside what background knowledge says of them."""

    counts: Chances = field(default_factory=dict)
    stated: Chances = field(default_factory=dict)

    def add(self, chances: Mapping[str, float], weight: float) -> None:
        for name, chance in chances.items():
            self.counts[name] = self.counts.get(name, 0.0) + weight * chance
            if abs(self.counts[name]) < 1e-9:
                del self.counts[name]

    def probabilities(self) -> tuple[Chances, float]:
        """The probability that is tied to named values, and the rest, which all values share evenly."""
        total, tied = 1 + sum(self.counts.values()), dict(self.counts)
        for name, chance in self.stated.items():
            tied[name] = tied.get(name, 0.0) + (1 - DOUBT) * chance
        return {name: count / total for name, count in tied.items()}, (DOUBT if self.stated else 1) / total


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
    slots: dict[str, Tally] = field(default_factory=dict)
    sums: Array = field(default_factory=lambda: np.zeros((0, 0, *_POWERS)))  # as `Instance.powers`
    fullest: list[dict[str, Any]] = field(default_factory=list)  # that member's cylinders, as arguments

    @property
    def layout(self) -> Compound | None:
        """Its fullest member, with cylinders named by slot. It is built when needed, as few classes' are."""
        return Compound.from_document(self.fullest) if self.fullest else None

    def rows(self, slots: Iterable[str]) -> list[int]:
        """The index of each slot, which is made if it is new."""
        slots = list(slots)
        for slot in slots:
            self.slots.setdefault(slot, Tally())
        if grown := len(self.slots) - len(self.sums):
            self.sums = np.pad(self.sums, [(0, grown), (0, grown), (0, 0), (0, 0)])
        return list(map(list(self.slots).index, slots))

    def add(self, instance: Instance, labels: list[PartLabels], weight: float) -> None:
        rows = self.rows(part.slot for part in labels)
        self.count += weight
        self.sums[np.ix_(rows, rows)] += weight * instance.powers
        for part in labels:
            self.slots[part.slot].add(part.components, weight)
        self.__dict__.pop("relation_odds", None)

    def drop_unused_slots(self) -> None:
        used = [row for row, tally in enumerate(self.slots.values()) if tally.counts or tally.stated]
        self.slots = {slot: tally for slot, tally in self.slots.items() if tally.counts or tally.stated}
        self.sums = self.sums[np.ix_(used, used)]
        self.__dict__.pop("relation_odds", None)

    def presence(self) -> Array:
        """That a member has each part, seen or not."""
        seen = np.array([sum(tally.counts.values()) for tally in self.slots.values()])
        return (seen + PRIOR_PRESENCE) / (self.count + 1)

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
        slots = {slot: vars(tally) for slot, tally in self.slots.items()}
        return {"count": self.count, "slots": slots, "sums": self.sums, "layout": self.fullest}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "ClassCounts":
        slots = {slot: Tally(**tally) for slot, tally in document["slots"].items()}
        sums = document["sums"].reshape(len(slots), len(slots), *_POWERS).copy()
        fullest = [  # the first release saved lists
            part | {name: np.asarray(part[name]) for name in ARRAYS} for part in document["layout"] or ()
        ]
        return cls(document["count"], slots, sums, fullest)


def blank_component() -> list[Tally]:
    return [Tally() for _ in FUNCTIONS]
