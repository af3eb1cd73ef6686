"""The region classifier that all schemas share, and its second looks with one further source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import Measure, Verifier, verifier
from apercu.engine.store import Rows
from apercu.engine.workbench import Call, Workbench
from apercu.errors import InputError
from apercu.learning.perceptron import REACH, Perceptron, log_shares
from apercu.scene.appearance import colour, near_texture, place, surround, texture
from apercu.scene.blackboard import log_odds_of
from apercu.scene.network import NETWORK_SOURCES
from apercu.scene.regions import regions, superpixels
from apercu.scene.structure import lines, outline, reach

SHARED = (place, colour, texture, near_texture, surround)
FURTHER = (lines, reach, outline)
SAVED_AS = np.float16  # of the first layers, which are most of a saved file
REGION_SOURCES = {source.name: source for source in (*SHARED, *FURTHER, *NETWORK_SOURCES)}


@kernel
def _standardise(measures: Array, mean: Array, scale: Array, out: Array, start: int) -> None:
    for n in range(len(measures)):
        row, reach = out[n, start:], np.float32(REACH)
        for k in range(len(mean)):
            row[k] = min(max((np.float32(measures[n, k]) - mean[k]) * scale[k], -reach), reach)


@dataclass(frozen=True)
class Input:
    """How one source's measures enter the classifier."""

    mean: Array
    scale: Array
    weights: Array  # (measures, members * units) of the members' first layers

    def standard(self, measures: Array, out: Array, start: int = 0) -> None:
        """Writes them, in standard deviations, to the columns of `out` from `start`."""
        _standardise(measures, self.mean, self.scale, out, start)


@kernel
def _first_layer(sums: Array, rows: Array, more: Array, start: int, bias: Array, hidden: Array) -> None:
    for n in range(len(rows)):
        own, out = sums[rows[n], start:], hidden[n]
        extra, share = (more[n, start:], np.float32(1)) if len(more) else (own, np.float32(0))
        for k in range(len(out)):
            out[k] = max(own[k] + share * extra[k] + bias[k], np.float32(0))


@dataclass(frozen=True)
class RegionClassifier:
    """A committee, in which each member has left out one fold of the images."""

    inputs: dict[str, Input]
    shared: tuple[str, ...]  # the sources of the first look
    members: Sequence[Perceptron]  # from the first layer's sums on
    knows: Array  # (members, classes): whether a member has seen the class, and so has a vote on it

    def chances(self, sums: Array, rows: Array | None = None, more: Array | None = None) -> Array:
        """(rows, classes), from those `rows` of the first layers' `sums`, with `more` added to them."""
        rows = np.arange(len(sums)) if rows is None else rows
        units, votes = (
            sums.shape[1] // len(self.members),
            np.where(self.knows.any(0), 0, -np.inf).astype(np.float32),
        )
        hidden = np.empty((len(rows), units), np.float32)
        for number, (member, share) in enumerate(zip(self.members, self._shares, strict=True)):
            _first_layer(
                sums, rows, sums[:0] if more is None else more, number * units, member.biases[0], hidden
            )
            votes = votes + member.log_chances(hidden) * share
        return np.exp(log_shares(votes))

    @cached_property
    def shared_weights(self) -> Array:
        return np.vstack([self.inputs[name].weights for name in self.shared])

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
            "inputs": {
                name: vars(given) | {"weights": given.weights.astype(SAVED_AS)}
                for name, given in self.inputs.items()
            },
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
        inputs = {
            name: Input(given["mean"], given["scale"], given["weights"].astype(np.float32))
            for name, given in document["inputs"].items()
        }
        members = [Perceptron(**member) for member in document["members"]]
        widths = {len(members) * len(member.biases[0]) for member in members}
        for name, given in inputs.items():  # the kernels trust these sizes
            size = (len(REGION_SOURCES[name].names),)
            if not given.mean.shape == given.scale.shape == size or {given.weights.shape} != {
                (*size, w) for w in widths
            }:
                raise ValueError(f"the weights of '{name}' have the wrong shape")
        return cls(inputs, tuple(document["shared"]), members, document["knows"])


@dataclass(frozen=True)
class FirstLook:
    trace: list[Call]
    sums: Array
    chances: Array  # (regions, classes)


def _measured(context: Context, source: str, asked: Array | slice, trace: list[Call]) -> Array:
    """On a bench of its own, so that one source's many measures are freed before the next one's are made."""
    bench = Workbench(context)
    measures = bench.measure(REGION_SOURCES[source], bench.generate(superpixels, ()).take(asked))
    trace += bench.trace[bool(trace) :]
    return measures


@shared_setup
def first_look(context: Context) -> FirstLook:
    classifier, own, trace = context.classifier, context.root.narrowed(), list[Call]()
    standard, start = np.empty((len(regions(context)), len(classifier.shared_weights)), np.float32), 0
    for name in classifier.shared:
        given = classifier.inputs[name]
        given.standard(_measured(own, name, slice(None), trace), standard, start)
        start += len(given.mean)
    sums = standard @ classifier.shared_weights
    return FirstLook(trace, sums, classifier.chances(sums))


@shared_setup
def second_look(context: Context, source: str) -> Array:
    """(regions, classes) changes of log-odds that a further source makes.

    It is called once, on all the regions that any schema has asked it about in `context.asked`.
    """
    first, given = first_look(context), context.classifier.inputs[source]
    asked = np.flatnonzero(context.asked.get(source, np.ones(len(first.sums))))
    standard = np.empty((len(asked), len(given.mean)), np.float32)
    given.standard(_measured(context.root.narrowed(), source, asked, []), standard)
    chances = context.classifier.chances(first.sums, asked, standard @ given.weights)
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
