"""The cascaded Bayesian classifier of Provan, Langley and Binford (1996), and exact inference in it.

The network is a tree: class, then components and relations, then function types, then points. Each
level passes up a likelihood, here always as odds against a part of no particular kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape.columns import by_label, labelled
from apercu.shape.counts import ClassCounts, Instance, PartLabels
from apercu.shape.cylinder import FUNCTIONS
from apercu.shape.functions import FunctionTypes, standard_curve
from apercu.shape.knowledge import Knowledge
from apercu.shape.tallies import Chances, Tallies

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


class Evidence:
    """One instance's likelihoods, passed up from its points as far as the slots."""

    def __init__(self, network: "Network", instance: Instance) -> None:
        self.network, self.instance = network, instance
        self.type_given_component = network.type_given_component()
        self.types = []  # (cylinder, type) for each function
        self.components = np.ones((len(instance.compound), len(network.component_rows)))
        for types, curves, given in zip(
            network.types, instance.curves, self.type_given_component, strict=True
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
        self._powers = instance.powers[self.primaries].reshape(len(self.primaries), len(lengths), -1)

    @cached_property
    def _any_component(self) -> Array:
        return self.components.mean(axis=1)

    def gains(self, label: str) -> Array:
        """(likely primary, its slot, cylinder, slot): what each match adds to the class's log odds."""
        model, powers, rows = self.network.classes[label], self._powers, self.network.component_rows
        tied, rest, _ = model.slot_odds
        named = self.components.take([rows[name] for name in model.slots.columns], axis=1)
        matches = np.log((tied @ named.T + rest * self._any_component) / EXTRA)
        relations = (powers @ model.relation_odds.T).reshape(*powers.shape[:2], len(tied), len(tied))
        return relations.transpose(0, 2, 1, 3) + matches.T

    def mapping(self, label: str, needed: float = -np.inf) -> SlotMapping:
        """The best mapping over the likely primaries, or only a bound if it cannot reach `needed`."""
        count, model = len(self.instance.compound), self.network.classes[label]
        unmatched, rows = count * np.log(EXTRA) + model.slot_odds[2], model.slots.rows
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
            rows = self.network.component_rows
            posterior = (
                self.network.classes[label].slots.distributions(rows)[slot] * self.components[cylinder]
            )
            components = dict(zip(rows, (posterior / posterior.sum()).tolist(), strict=True))
            pairs = zip(shares, self.type_given_component, strict=True)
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
        stated = {
            name: knowledge.components.get(name, {})
            for name in chain(knowledge.components, *knowledge.classes.values())
        }
        self.components = [  # of each function's types
            Tallies({name: {"stated": dict(chances.get(function, {}))} for name, chances in stated.items()})
            for function in FUNCTIONS
        ]
        self.classes = {label: ClassCounts.stated(parts) for label, parts in knowledge.classes.items()}

    @property
    def component_rows(self) -> dict[str, int]:
        return self.components[0].rows

    def type_given_component(self) -> list[Array]:
        """(component, type) probabilities for each function."""
        return [
            tallies.distributions({name: number for number, name in enumerate(types.names)})
            for tallies, types in zip(self.components, self.types, strict=True)
        ]

    def count(self, instance: Instance, label: str, labels: list[PartLabels], weight: float = 1.0) -> None:
        """Adds one labelled instance to every level; a weight of -1 takes it out again."""
        self.classes.setdefault(label, ClassCounts()).add(instance, labels, weight)
        for number, part in enumerate(labels):
            for level, chances in enumerate(part.types):
                for name, chance in chances.items():
                    self.types[level].add(name, instance.curves[level][number], weight * chance)
                self.components[level].add(part.components, chances, weight)

    def log_posterior(self, instance: Instance, labels: Sequence[str]) -> Array:
        """Of each of `labels`, up to a constant."""
        counts = np.array([self.classes[label].count for label in labels])
        return np.log(counts + 1 / len(labels)) + Evidence(self, instance).log_odds(labels)

    def to_document(self) -> dict[str, Any]:
        levels = [tallies.to_document() for tallies in self.components]
        return {
            "types": [types.to_document() for types in self.types],
            "components": {name: [level[name] for level in levels] for name in self.component_rows},
            **labelled({label: model.to_document() for label, model in self.classes.items()}),
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Network":
        network = cls()
        for types, saved in zip(network.types, document["types"], strict=True):
            types.outlines, types.moments = dict(saved["outlines"]), dict(saved["moments"])
        network.components = [
            Tallies({name: levels[level] for name, levels in document["components"].items()})
            for level in range(len(FUNCTIONS))
        ]
        network.classes = {
            label: ClassCounts.from_document(saved) for label, saved in by_label(document).items()
        }
        return network
