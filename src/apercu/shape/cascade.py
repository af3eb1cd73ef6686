"""All that a classifier has learned, and how its sources of evidence are weighed. Classes here are text."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any
from warnings import warn

import numpy as np

from apercu.arrays import Array
from apercu.shape.calibration import Calibration, calibrate
from apercu.shape.columns import by_label
from apercu.shape.compound import Compound
from apercu.shape.counts import Instance
from apercu.shape.description import cylinders_of
from apercu.shape.encoder import encoder_version
from apercu.shape.examples import Example, bearings
from apercu.shape.given import Given
from apercu.shape.learners import learn
from apercu.shape.naming import ClassParts, pooled
from apercu.shape.network import Evidence, Network
from apercu.shape.observed import Observed
from apercu.shape.overlay import overlays
from apercu.shape.segmentation import segment
from apercu.shape.signatures import Signatures

RIVALS = 3  # the most classes that further evidence weighs
RIVAL_REACH = 3.0  # and how many nats they may trail the first
NETWORK_WEIGHT = 0.03  # extracted cylinders are weak evidence, on which the network is overconfident
NETWORK_LIMIT = 15.0  # nats
OVERLAY_WEIGHT = 2.5
STANCE_WEIGHT = 0.5  # its measures overlap
UNPACKED_CLASSES = 16  # whose examples stay ready for naming, at about 1 MB an example
_unpacking = Lock()


@dataclass(frozen=True)
class Lesson:
    example: Example
    instance: Instance


def quick_cylinders(shape: Observed) -> tuple[Compound, Array]:
    sweeps, owner = segment(shape.surface, 1)
    return cylinders_of(shape.surface, sweeps), owner


def lesson_of(up: Array | None, given: Given, parts: Any) -> Lesson:
    """All the work on one training shape. It changes nothing, so shapes can be prepared in any order."""
    example = Example.learn(given.observed, given.names_on_surface(parts), up)
    compound, names = given.compound, parts
    if compound is None:
        compound, owner = quick_cylinders(given.observed)
        if example.parts is not None:
            votes = pooled(np.eye(len(example.part_names))[example.parts], owner, len(compound))
            names = [example.part_names[number] for number in votes.argmax(axis=1)]
    if names is not None and len(names) == len(compound):
        names = [None if name is None else str(name) for name in names]
        compound = Compound(replace(part, name=name) for part, name in zip(compound, names, strict=True))
    return Lesson(example, Instance(compound))


@dataclass(eq=False)
class Cascade:
    network: Network
    signatures: Signatures
    use_size: bool
    up: Array | None

    def add(self, lessons: list[Lesson], labels: list[str], learner: str) -> None:
        learn(self.network, [lesson.instance for lesson in lessons], labels, learner)
        for lesson, label in zip(lessons, labels, strict=True):
            self.signatures.add(label, lesson.example)
            self._unpacked.pop(label, None)
        self.__dict__.pop("calibration", None)

    @property
    def labels(self) -> list[str]:
        return self.signatures.scorer.labels

    @cached_property
    def _bearing_weights(self) -> Array:
        return np.r_[self.use_size, np.full(7, STANCE_WEIGHT * (self.up is not None))]

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.signatures, self._bearing_weights)

    @cached_property
    def _unpacked(self) -> dict[str, ClassParts]:
        return {}

    def class_parts(self, label: str) -> ClassParts:
        with _unpacking:
            known = self._unpacked.pop(label, None) or ClassParts(self.signatures.classes[label].examples)
            self._unpacked[label] = known
            if len(self._unpacked) > UNPACKED_CLASSES:
                del self._unpacked[next(iter(self._unpacked))]
        return known

    def surface_scores(self, shape: Observed) -> tuple[Array, float]:
        """Each class's log odds by the pooled surface features, and the best likeness."""
        scorer = self.signatures.scorer
        likeness = scorer.likeness(shape.encoding.signature[None])[:, 0]
        odds = scorer.bearing_odds(bearings(shape.surface, self.up)[None], self._bearing_weights)[:, 0]
        return self.calibration.sharpness * likeness + odds, float(likeness.max())

    def further_evidence(
        self, shape: Observed, rivals: Array, evidence: Evidence | None = None
    ) -> dict[str, Array]:
        """The rivals' log odds by the cylinders, and by an overlay on each one's nearest example."""
        labels = [self.labels[row] for row in rivals]
        parts = (evidence or Evidence(self.network, Instance(quick_cylinders(shape)[0]))).log_odds(labels)
        misfits = []
        for row, label in zip(rivals, labels, strict=True):
            nearest = self.signatures.scorer.nearest_example(row, shape.encoding.signature)
            misfits.append(
                overlays(shape, self.signatures.classes[label].examples[nearest].keys, poses=1)[0].misfit
            )
        return {
            "cylinders": NETWORK_WEIGHT * np.maximum(parts - parts.max(), -NETWORK_LIMIT),
            "overlay": -OVERLAY_WEIGHT * np.log(misfits),
        }

    def scores(self, given: Given) -> Array:
        """Each class's log odds. Cylinders are extracted only when the surface leaves a close call."""
        if given.compound is not None:
            return self.network.log_posterior(Instance(given.compound), self.labels)
        scores = self.surface_scores(given.observed)[0]
        rivals = leading(scores)
        if len(rivals) > 1 and scores[rivals[0]] - scores[rivals[1]] < self.calibration.margin:
            return reweighed(scores, rivals, self.further_evidence(given.observed, rivals))
        return scores

    def to_document(self) -> dict[str, Any]:
        parts = {"network": self.network.to_document(), "signatures": self.signatures.to_document()}
        return parts | {
            "encoder": encoder_version(),
            "use_size": self.use_size,
            "up": self.up,
            "calibration": vars(self.calibration),
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Cascade":
        """If the encoder has changed since, the surface sums are relearned from the kept examples."""
        cascade = cls(
            Network.from_document(document["network"]), Signatures(), document["use_size"], document["up"]
        )
        if document["encoder"] == encoder_version():
            cascade.signatures = Signatures.from_document(document["signatures"])
            cascade.calibration = Calibration(**document["calibration"])
            return cascade
        warn(
            "this classifier was saved with other surface features, and is relearned from the examples "
            "that it kept; save it again",
            stacklevel=2,
        )
        for label, sums in by_label(document["signatures"]).items():
            for example in sums["examples"]:
                cascade.signatures.add(label, Example(**example).relearned(cascade.up))
        return cascade


def leading(scores: Array) -> Array:
    """The rows of the best few classes, best first."""
    best = np.argsort(-scores, kind="stable")[:RIVALS]
    return best[scores[best] > scores[best[0]] - RIVAL_REACH]


def reweighed(scores: Array, rivals: Array, evidence: dict[str, Array]) -> Array:
    """The rivals share out the probability that they held together; other classes keep theirs."""
    scores, moved = scores.copy(), scores[rivals] + sum(evidence.values())
    scores[rivals] = moved - np.logaddexp.reduce(moved) + np.logaddexp.reduce(scores[rivals])
    return scores


def normalised(scores: Array) -> Array:
    """Probabilities from log odds."""
    return np.exp(scores - np.logaddexp.reduce(scores))
