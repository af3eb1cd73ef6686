"""The cascaded Bayesian classifier of Provan, Langley and Binford (1996), and exact inference in it.

The network is a tree: class, then components and relations, then function types, then points. Each
level passes up a likelihood, here always as odds against a part of no particular kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape.columns import by_label, labelled
from apercu.shape.counts import Chances, ClassCounts, Instance, PartLabels, Tally, blank_component, numbered
from apercu.shape.cylinder import FUNCTIONS
from apercu.shape.functions import FunctionTypes, standard_curve
from apercu.shape.knowledge import Knowledge

VISIBLE = 0.85  # that a part which exists is among the cylinders
EXTRA = 0.03  # the odds of a cylinder that belongs to no slot
NEAR_TIE = 0.75  # a part this long against the longest may be the primary
MAX_PRIMARIES = 3
NEGLIGIBLE = 30.0  # nats below the best class, where a bound stands in for the best mapping


@dataclass(frozen=True)
class SlotMapping:
    """The best way to lay a compound's cylinders on one class's slots."""

    log_odds: float
    slots: tuple[int | None, ...]  # of each cylinder; None for an extra one
    primary: int  # the cylinder that the relations are measured against


def best_mapping(gains: Array, primary: int, primary_slot: int) -> tuple[float, tuple[int | None, ...]]:
    """The one-to-one mapping with the greatest sum of (cylinder, slot) `gains`, by optimal assignment.

    Cylinders and slots may stay unmatched, and gain nothing. The primary must take its slot.
    """
    from scipy.optimize import linear_sum_assignment

    free = np.maximum(gains, 0)
    free[primary] = free[:, primary_slot] = 0
    pairs = [
        (row, int(slot))
        for row, slot in zip(*linear_sum_assignment(-free), strict=True)
        if free[row, slot] > 0
    ]
    slots = dict(pairs) | {primary: primary_slot}
    return float(sum(gains[pair] for pair in slots.items())), tuple(map(slots.get, range(len(gains))))


def _distributions(tallies: Sequence[Tally], values: Sequence[str]) -> tuple[Any, Array]:
    """P(value | tally) as a sparse matrix, and for each tally the probability that all values share."""
    from scipy.sparse import csr_array

    column = {value: number for number, value in enumerate(values)}
    shares = [t.probabilities() for t in tallies]
    ends = np.cumsum([0, *(len(tied) for tied, _ in shares)])
    columns = np.array([column[value] for tied, _ in shares for value in tied], int)
    chances = np.array([chance for tied, _ in shares for chance in tied.values()], float)
    return csr_array((chances, columns, ends), (len(tallies), len(values))), np.array(
        [rest for _, rest in shares]
    )


class Tables:
    """The network's conditional probabilities, as they stand."""

    def __init__(self, network: "Network") -> None:
        self.components = sorted(network.components)
        self.type_given_component = []
        for level, types in enumerate(network.types):
            tied, rest = _distributions(
                [network.components[name][level] for name in self.components], types.names
            )
            self.type_given_component.append(tied.toarray() + rest[:, None] / max(len(types.names), 1))
        slots = [tally for model in network.classes.values() for tally in model.slots.values()]
        self.tied, self.rest = _distributions(slots, self.components)
        self.shown = VISIBLE * np.concatenate([[], *(model.presence() for model in network.classes.values())])
        ends = np.cumsum([0, *(len(model.slots) for model in network.classes.values())])
        self.slot_rows = dict(zip(network.classes, map(np.arange, ends, ends[1:]), strict=False))

    def component_given_slot(self, label: str) -> Array:
        rows = self.slot_rows[label]
        return self.tied[rows].toarray() + self.rest[rows, None] / len(self.components)


class Evidence:
    """One instance's likelihoods, passed up from its points as far as the slots."""

    def __init__(self, network: "Network", instance: Instance) -> None:
        self.network, self.instance, self.tables = network, instance, network.tables
        self.types = []  # (cylinder, type) for each function
        self.components = np.ones((len(instance.compound), len(self.tables.components)))
        for types, curves, given in zip(
            network.types, instance.curves, self.tables.type_given_component, strict=True
        ):
            logs = types.log_likelihoods(curves) if types.names else np.zeros((len(curves), 1))
            odds = np.exp(logs - logs.max(axis=1, keepdims=True))
            self.types.append(odds / odds.mean(axis=1, keepdims=True))
            if types.names:
                self.components *= self.types[-1] @ given.T
        lengths = instance.compound.chord_lengths
        self.primaries = [
            int(n) for n in np.argsort(-lengths)[:MAX_PRIMARIES] if lengths[n] >= NEAR_TIE * lengths.max()
        ]

    @cached_property
    def _slot_gains(self) -> Array:
        """(slot, cylinder): what a match adds to the log odds, relations aside."""
        tables = self.tables
        likelihood = tables.tied @ self.components.T + np.outer(tables.rest, self.components.mean(axis=1))
        return np.log(likelihood * (tables.shown / (1 - tables.shown) / EXTRA)[:, None])

    def gains(self, label: str) -> Array:
        """(likely primary, its slot, cylinder, slot): what each match adds to the class's log odds."""
        rows, powers = self.tables.slot_rows[label], self.instance.powers[self.primaries]
        relations = powers.reshape(*powers.shape[:2], -1) @ self.network.classes[label].relation_odds.T
        relations = relations.reshape(*powers.shape[:2], len(rows), len(rows)).transpose(0, 2, 1, 3)
        return relations + self._slot_gains[rows].T

    def mapping(self, label: str, needed: float = -np.inf) -> SlotMapping:
        """The best mapping over the likely primaries, or only a bound if it cannot reach `needed`."""
        count, rows = len(self.instance.compound), self.tables.slot_rows[label]
        unmatched = count * np.log(EXTRA) + np.log1p(-self.tables.shown[rows]).sum()
        best = SlotMapping(unmatched, (None,) * count, self.primaries[0])
        if not len(rows):
            return best
        gains = self.gains(label)
        bounds = unmatched + np.minimum(*(gains.max(axis=axis, initial=0).sum(axis=2) for axis in (2, 3)))
        if bounds.max() < needed:
            return SlotMapping(float(bounds.max()), best.slots, best.primary)
        for hypothesis in np.argsort(-bounds, axis=None):
            which, slot = divmod(int(hypothesis), len(rows))
            if bounds[which, slot] <= best.log_odds:
                break
            gain, slots = best_mapping(gains[which, slot], self.primaries[which], slot)
            if unmatched + gain > best.log_odds:
                best = SlotMapping(unmatched + gain, slots, self.primaries[which])
        return best

    def log_odds(self, labels: Sequence[str]) -> Array:
        """The log likelihood of each class, up to a constant."""
        found, best = [], -np.inf
        for label in labels:
            found.append(self.mapping(label, best - NEGLIGIBLE).log_odds)
            best = max(best, found[-1])
        return np.array(found)

    def beliefs(self, label: str, cylinder: int, slot: int | None) -> tuple[Chances, tuple[Chances, ...]]:
        """The posteriors of a cylinder's component class and function types, given its class and slot."""
        components: Chances = {}
        shares = [odds[cylinder] for odds in self.types]
        if slot is not None:
            posterior = self.tables.component_given_slot(label)[slot] * self.components[cylinder]
            components = dict(
                zip(self.tables.components, (posterior / posterior.sum()).tolist(), strict=True)
            )
            pairs = zip(shares, self.tables.type_given_component, strict=True)
            shares = [
                odds * ((posterior / (given @ odds)) @ given) if given.size else odds for odds, given in pairs
            ]
        levels = zip(self.network.types, shares, strict=True)
        return components, tuple(dict(zip(t.names, (s / s.sum()).tolist(), strict=False)) for t, s in levels)


class Network:
    """Counts and sums for classes, component classes and function types."""

    def __init__(self, knowledge: Knowledge | None = None) -> None:
        knowledge = knowledge or Knowledge()
        self.types: list[FunctionTypes] = []
        for function in FUNCTIONS:
            named = {
                name: None for stated in knowledge.components.values() for name in stated.get(function, ())
            }
            drawn = {
                name: standard_curve(function, p) for name, p in knowledge.outlines.get(function, {}).items()
            }
            self.types.append(FunctionTypes(function, named | drawn))
        self.components = {
            name: [Tally(stated=dict(stated.get(function, {}))) for function in FUNCTIONS]
            for name, stated in knowledge.components.items()
        }
        self.classes: dict[str, ClassCounts] = {}
        for label, parts in knowledge.classes.items():
            slots = {
                slot: Tally(stated={name: 1.0}) for slot, name in zip(numbered(parts), parts, strict=True)
            }
            self.classes[label] = ClassCounts(slots=slots)
            self.classes[label].rows([])
            self.components |= {name: blank_component() for name in parts if name not in self.components}

    @cached_property
    def tables(self) -> Tables:
        return Tables(self)

    def changed(self) -> None:
        self.__dict__.pop("tables", None)

    def count(self, instance: Instance, label: str, labels: list[PartLabels], weight: float = 1.0) -> None:
        """Adds one labelled instance to every level; a weight of -1 takes it out again."""
        self.classes.setdefault(label, ClassCounts()).add(instance, labels, weight)
        for number, part in enumerate(labels):
            for level, chances in enumerate(part.types):
                for name, chance in chances.items():
                    self.types[level].add(name, instance.curves[level][number], weight * chance)
                for name, chance in part.components.items():
                    self.components.setdefault(name, blank_component())[level].add(chances, weight * chance)
        self.changed()

    def log_posterior(self, instance: Instance, labels: Sequence[str]) -> Array:
        """Of each of `labels`, up to a constant."""
        counts = np.array([self.classes[label].count for label in labels])
        return np.log(counts + 1 / len(labels)) + Evidence(self, instance).log_odds(labels)

    def to_document(self) -> dict[str, Any]:
        return {
            "types": [types.to_document() for types in self.types],
            "components": {
                name: [vars(tally) for tally in tallies] for name, tallies in self.components.items()
            },
            **labelled({label: model.to_document() for label, model in self.classes.items()}),
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Network":
        network = cls()
        for types, saved in zip(network.types, document["types"], strict=True):
            types.outlines, types.moments = dict(saved["outlines"]), dict(saved["moments"])
        network.components = {
            name: [Tally(**t) for t in tallies] for name, tallies in document["components"].items()
        }
        network.classes = {
            label: ClassCounts.from_document(saved) for label, saved in by_label(document).items()
        }
        return network
