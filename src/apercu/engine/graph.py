"""Recognition graphs (section 3.2): a strategy as plain data, which names its sources."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from apercu.arrays import Array


@dataclass(frozen=True)
class Feature:
    """A verifier's measure, cut into the discrete values 0 to `len(cuts)`."""

    verifier: str
    measure: str
    cuts: tuple[float, ...]

    def values(self, measures: Array) -> Array:
        return np.searchsorted(self.cuts, measures, "right")


@dataclass(frozen=True)
class Choice:
    """A knowledge state: the feature to compute next, and the state that each of its values leads to.

    If the verifier is not ready, the next best choice is `fallback`.
    """

    feature: Feature
    outcomes: tuple["Tree", ...]
    probabilities: tuple[float, ...]
    expected_seconds: float  # the state's EDC
    fallback: "Tree" = True


# True is a subgoal state and False a failure state.
Tree = Choice | bool


@dataclass(frozen=True)
class Gate:
    """The rows of step number `step` that go on: the selector's best `keep`, if the tree verifies them."""

    step: int
    selector: str | None = None
    keep: int | None = None
    tree: Tree = True


@dataclass(frozen=True)
class Step:
    generator: str
    inputs: tuple[Gate, ...] = ()
    batch: int = 0


@dataclass(frozen=True)
class Verdict:
    """The log-odds that a goal row is right: a weighted sum of these verifiers' measures."""

    verifiers: tuple[str, ...]
    weights: tuple[float, ...]
    bias: float
    accept: float = 0.0  # log-odds from which a row is an answer
    further: float = 0.0  # the same for all but the best, since nothing says that there is a second


@dataclass(frozen=True)
class RecognitionGraph:
    """`routes` are tried in order, until enough answers have log-odds of `stop`, or until enough accepted
    ones have stood for `patience` more general routes.

    A step refers only to earlier ones, and routes share steps. The first of `verdicts` whose verifiers
    are all ready is used.
    """

    steps: tuple[Step, ...]
    routes: tuple[Gate, ...]
    verdicts: tuple[Verdict, ...]
    stop: float
    patience: int | None = None

    def lineage(self, step: int) -> Iterator[Step]:
        """The steps that one depends on, earliest first, and then itself."""
        for gate in self.steps[step].inputs:
            yield from self.lineage(gate.step)
        yield self.steps[step]

    def sources(self) -> set[str]:
        """The names of all the sources that it may call."""
        gates = [*self.routes, *(gate for step in self.steps for gate in step.inputs)]
        names = {step.generator for step in self.steps} | {gate.selector for gate in gates if gate.selector}
        names.update(choice.feature.verifier for gate in gates for choice in choices(gate.tree))
        return names.union(*(verdict.verifiers for verdict in self.verdicts))

    def led_by(self, generator: str, in_place_of: set[str], keep: int) -> "RecognitionGraph":
        """With a first route that is the last one, fed by `generator` and keeping up to `keep` rows."""
        steps = list(self.steps)

        def copied(gate: Gate) -> Gate:
            step = self.steps[gate.step]
            led = step.generator in in_place_of
            steps.append(Step(generator) if led else Step(step.generator, tuple(map(copied, step.inputs))))
            return replace(gate, step=len(steps) - 1, keep=keep)

        lead = copied(self.routes[-1])
        return replace(self, steps=tuple(steps), routes=(lead, *self.routes))

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "RecognitionGraph":
        steps = tuple(
            Step(step["generator"], tuple(map(_gate, step["inputs"])), step["batch"])
            for step in document["steps"]
        )
        routes = tuple(map(_gate, document["routes"]))
        for number, gates in enumerate([*(step.inputs for step in steps), routes]):
            if not all(0 <= gate.step < number for gate in gates):
                raise ValueError("a step refers to one that does not come before it")
        verdicts = tuple(
            Verdict(**v | {"verifiers": tuple(v["verifiers"]), "weights": tuple(v["weights"])})
            for v in document["verdicts"]
        )
        return cls(steps, routes, verdicts, document["stop"], document.get("patience"))


def choices(tree: Tree) -> Iterator[Choice]:
    if isinstance(tree, Choice):
        yield tree
        for branch in (*tree.outcomes, tree.fallback):
            yield from choices(branch)


def _gate(document: dict[str, Any]) -> Gate:
    return Gate(
        document["step"], document["selector"], document["keep"], tree_from_document(document["tree"])
    )


def tree_from_document(document: dict[str, Any] | bool) -> Tree:
    if isinstance(document, bool):
        return document
    feature = document["feature"]
    return Choice(
        Feature(feature["verifier"], feature["measure"], tuple(feature["cuts"])),
        tuple(map(tree_from_document, document["outcomes"])),
        tuple(document["probabilities"]),
        document["expected_seconds"],
        tree_from_document(document["fallback"]),
    )
