"""The region classifier that all schemas share, and its second looks with one further source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import Measure, Verifier, verifier
from apercu.engine.store import Rows
from apercu.engine.workbench import Workbench
from apercu.errors import InputError
from apercu.learning.perceptron import REACH, Perceptron, log_shares
from apercu.scene.appearance import colour, near_texture, place, surround, texture
from apercu.scene.blackboard import log_odds_of
from apercu.scene.network import NETWORK_SOURCES
from apercu.scene.regions import superpixels
from apercu.scene.structure import lines, outline, reach

SHARED = (place, colour, texture, near_texture, surround)
FURTHER = (lines, reach, outline)
REGION_SOURCES = {source.name: source for source in (*SHARED, *FURTHER, *NETWORK_SOURCES)}


@dataclass(frozen=True)
class Input:
    """How one source's measures enter the classifier."""

    mean: Array
    scale: Array
    weights: Array  # (measures, members * units) of the members' first layers

    def sums(self, measures: Array) -> Array:
        standard = (measures.astype(np.float32) - self.mean) * self.scale
        return np.clip(standard, -REACH, REACH, out=standard) @ self.weights


@dataclass(frozen=True)
class RegionClassifier:
    """A committee, in which each member has left out one fold of the images."""

    inputs: dict[str, Input]
    shared: tuple[str, ...]  # the sources of the first look
    members: Sequence[Perceptron]  # from the first layer's sums on
    knows: Array  # (members, classes): whether a member has seen the class, and so has a vote on it

    def chances(self, sums: Array) -> Array:
        parts = np.split(sums, len(self.members), axis=1)
        votes = sum(
            member.log_chances(part) * share
            for member, part, share in zip(self.members, parts, self._shares, strict=True)
        )
        return np.exp(log_shares(votes + np.where(self.knows.any(0), 0, -np.inf).astype(np.float32)))

    @cached_property
    def _shares(self) -> Array:
        return (self.knows / np.maximum(self.knows.sum(0), 1)).astype(np.float32)

    def member(self, number: int) -> "RegionClassifier":
        inputs = {
            name: replace(given, weights=np.split(given.weights, len(self.members), axis=1)[number].copy())
            for name, given in self.inputs.items()
        }
        return RegionClassifier(inputs, self.shared, [self.members[number]], self.knows[[number]])

    def to_document(self) -> dict[str, Any]:
        return {
            "inputs": {name: vars(given) for name, given in self.inputs.items()},
            "versions": {name: REGION_SOURCES[name].version for name in self.inputs},
            "shared": self.shared,
            "members": [vars(member) for member in self.members],
            "knows": self.knows,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "RegionClassifier":
        for name, version in document["versions"].items():
            if name not in REGION_SOURCES or REGION_SOURCES[name].version != version:
                raise InputError(
                    f"the interpreter needs version {version} of source '{name}'; upgrade apercu"
                )
        inputs = {name: Input(**given) for name, given in document["inputs"].items()}
        members = [Perceptron(**member) for member in document["members"]]
        return cls(inputs, tuple(document["shared"]), members, document["knows"])


@dataclass(frozen=True)
class FirstLook:
    bench: Workbench
    rows: Rows
    sums: Array
    chances: Array  # (regions, classes)


@shared_setup
def first_look(context: Context) -> FirstLook:
    classifier, bench = context.classifier, Workbench(context.root.narrowed())
    rows = bench.generate(superpixels, ())
    sums = np.zeros((len(rows), sum(len(member.biases[0]) for member in classifier.members)), np.float32)
    for name in classifier.shared:
        sums += classifier.inputs[name].sums(bench.measure(REGION_SOURCES[name], rows))
    return FirstLook(bench, rows, sums, classifier.chances(sums))


@shared_setup
def second_look(context: Context, source: str) -> Array:
    """(regions, classes) changes of log-odds that a further source makes.

    It is called once, on all the regions that any schema has asked it about in `context.asked`.
    """
    first, classifier, asked = first_look(context), context.classifier, context.asked.get(source, slice(None))
    bench = Workbench(context.root.narrowed())
    measures = bench.measure(REGION_SOURCES[source], bench.generate(superpixels, ()).take(asked))
    chances = classifier.chances(first.sums[asked] + classifier.inputs[source].sums(measures))
    changes = np.zeros_like(first.chances)
    changes[asked] = log_odds_of(chances) - log_odds_of(first.chances[asked])
    return changes


def _change(context: Context, rows: Rows, source: str) -> Array:
    return second_look(context, source)[rows["region"], context.section]


def _for_one_class(source: Verifier) -> Verifier:
    measures = [Measure(source.name, weight=1.0, spread=0.2)]
    declared = verifier("candidate", name=source.name, measures=measures)(
        partial(_change, source=source.name)
    )
    return replace(declared, summary=source.summary)


SECOND_LOOKS = tuple(map(_for_one_class, FURTHER))
