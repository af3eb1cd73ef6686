"""The full account of one shape: its class, its named parts, and what it lacks."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.geometry.solids import joined
from apercu.shape.cascade import Cascade, leading, normalised, reweighed
from apercu.shape.completion import MissingPart, missing_parts
from apercu.shape.compound import Compound
from apercu.shape.counts import VISIBLE, Instance
from apercu.shape.description import TRIALS, cylinders_of
from apercu.shape.given import Given
from apercu.shape.naming import ClassParts, pooled
from apercu.shape.network import Evidence
from apercu.shape.placement import laid_out
from apercu.shape.segmentation import segment

Parts = tuple[Compound, Array, list[MissingPart]]  # named cylinders, each element's name, what is missing


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything is in the shape's own frame, units and order."""

    label: Any  # None for "none of these"
    probabilities: dict[Any, float]  # of each class, supposing that the shape is of one of them; best first
    cylinders: Compound
    point_parts: Array  # a name for each point, or for each face of a mesh; None where it is not finite
    missing: list[MissingPart]  # those that are more probable than not
    evidence: dict[str, dict[Any, float]]  # each source's log odds for the leading classes, against the first
    shape: Any  # the mesh or cloud that was given

    @property
    def confidence(self) -> float:
        """The probability of `label`; 0 for an unknown shape."""
        return self.probabilities.get(self.label, 0.0)

    def completed(self) -> Mesh:
        """The given mesh, or a cloud's cylinders, with the missing parts added."""
        has_faces = isinstance(self.shape, Mesh) and len(self.shape.faces)
        seen = Mesh(self.shape.vertices, self.shape.faces) if has_faces else self.cylinders.mesh()
        return joined([seen, *(part.cylinder.mesh() for part in self.missing)])

    def __repr__(self) -> str:
        names = [part.name for part in self.missing]
        return f"Analysis({self.label!r}, confidence {self.confidence:.2f}, missing {names})"


def _typed(evidence: Evidence, label: str | None, names: list[Any]) -> Compound:
    """The cylinders with their names, and their likeliest types given the class."""
    compound = evidence.instance.compound
    slots = [None] * len(compound) if label is None else evidence.mapping(label).slots
    cylinders = []
    for number, (cylinder, name, slot) in enumerate(zip(compound, names, slots, strict=True)):
        beliefs = evidence.beliefs(label or "", number, slot)[1]
        types = tuple(max(chances, key=chances.__getitem__) for chances in beliefs) if all(beliefs) else None
        cylinders.append(replace(cylinder, name=name, types=types))
    return Compound(cylinders)


def _plain(slot: str | None, label: str | None) -> str | None:
    return slot and re.sub(r" #\d+$", "", slot.removeprefix(f"{label}: "))


def _parts_of_compound(evidence: Evidence, label: str | None) -> Parts:
    """By the network alone."""
    compound, missing = evidence.instance.compound, []
    slots: list[str | None] = [None] * len(compound)
    if label is not None:
        model = evidence.network.classes[label]
        slots, layout = laid_out(evidence, label, evidence.mapping(label))
        presence = dict(zip(model.slots.rows, model.presence().tolist(), strict=True))
        for part in layout or ():
            if part.name in presence and part.name not in slots:
                hidden = presence[part.name] * (1 - VISIBLE) / (1 - presence[part.name] * VISIBLE)
                missing.append(MissingPart(_plain(part.name, label), hidden, part))
    names = [_plain(slot, label) for slot in slots]
    faces = np.repeat(np.array(names, object), [len(part.mesh().faces) for part in compound])
    return _typed(evidence, label, names), faces, missing


def _parts_of_scan(
    given: Given, evidence: Evidence, owner: Array, label: str | None, known: ClassParts | None
) -> Parts:
    """`owner` is the cylinder of each surface point. Without learned names, parts are the cylinders."""
    shape, count, missing = given.observed, len(evidence.instance.compound), []
    names, named, of_cylinders = [f"part {number + 1}" for number in range(count)], owner, np.arange(count)
    if known is not None:
        guesses = known.guesses(shape)
        matches = known.matches(shape, guesses)
        missing = missing_parts(shape, known, matches)
        if guesses is not None:
            votes = known.votes(shape, guesses, matches, owner)
            names = known.names
            named = votes.argmax(axis=1)
            of_cylinders = pooled(votes, owner, count).argmax(axis=1)
    elements = np.array([*names, None], object)[np.append(named, -1)[given.nearest(shape.surface)]]
    return _typed(evidence, label, [names[number] for number in of_cylinders]), elements, missing


def _probable(missing: list[MissingPart], confidence: float) -> list[MissingPart]:
    """Those that are more probable than not, once doubt about the class is counted; largest first."""
    found = [
        MissingPart(part.name, part.probability * confidence, replace(part.cylinder, name=part.name))
        for part in missing
    ]
    return sorted(
        (part for part in found if part.probability > 0.5),
        key=lambda part: -part.cylinder.length * part.cylinder.sides.sum(),
    )


def analyzed(cascade: Cascade, given: Given, classes: dict[str, Any], told: str | None) -> Analysis:
    """`classes` gives the caller's name for each of the cascade's labels."""
    if given.compound is not None:
        evidence = Evidence(cascade.network, Instance(given.compound))
        scores = cascade.scores(given)
        rivals = leading(scores)
        sources = {"cylinders": scores[rivals]}
        familiar = evidence.mapping(cascade.labels[rivals[0]]).log_odds > 0
    else:
        sweeps, owner = segment(given.observed.surface, TRIALS)
        evidence = Evidence(cascade.network, Instance(cylinders_of(given.observed.surface, sweeps)))
        scores, likeness = cascade.surface_scores(given.observed)
        rivals, familiar = leading(scores), likeness >= cascade.calibration.least_likeness
        further = cascade.further_evidence(given.observed, rivals, evidence)
        sources, scores = {"surface": scores[rivals], **further}, reweighed(scores, rivals, further)
    label = cascade.labels[scores.argmax()] if told is None and familiar else told
    if given.compound is not None:
        cylinders, part_names, missing = _parts_of_compound(evidence, label)
    else:
        known = None if label is None else cascade.class_parts(label)
        cylinders, part_names, missing = _parts_of_scan(given, evidence, owner, label, known)

    chances, names, first = normalised(scores), [*map(classes.get, cascade.labels)], scores[rivals].argmax()
    rival_names = [names[row] for row in rivals]
    return Analysis(
        label=None if label is None else classes[label],
        probabilities={names[row]: float(chances[row]) for row in np.argsort(-chances, kind="stable")},
        cylinders=cylinders,
        point_parts=part_names,
        missing=_probable(missing, float(chances.max()) if told is None else 1.0),
        evidence={
            source: dict(zip(rival_names, (odds - odds[first]).tolist(), strict=True))
            for source, odds in sources.items()
        },
        shape=given.shape,
    )
