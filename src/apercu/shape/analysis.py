"""The full account of one shape: its class, its named parts, and what it lacks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.geometry.solids import joined
from apercu.shape.completion import MissingPart, missing_parts
from apercu.shape.compound import Compound
from apercu.shape.cylinder import Cylinder
from apercu.shape.given import Given
from apercu.shape.naming import ClassParts, pooled
from apercu.shape.network import VISIBLE, Evidence
from apercu.shape.placement import laid_out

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
        return f"Analysis({self.label!r}, confidence {self.confidence:.2f}, {len(self.cylinders)} cylinders, missing {names})"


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
    return slot and slot.removeprefix(f"{label}: ").partition(" #")[0]


def parts_of_compound(evidence: Evidence, label: str | None) -> Parts:
    """By the network alone."""
    compound, missing = evidence.instance.compound, []
    slots: list[str | None] = [None] * len(compound)
    if label is not None:
        model = evidence.network.classes[label]
        slots, layout = laid_out(evidence, label, evidence.mapping(label))
        presence = dict(zip(model.slots, model.presence().tolist(), strict=True))
        for part in layout or ():
            if part.name in presence and part.name not in slots:
                hidden = presence[part.name] * (1 - VISIBLE) / (1 - presence[part.name] * VISIBLE)
                missing.append(MissingPart(_plain(part.name, label), hidden, part))
    names = [_plain(slot, label) for slot in slots]
    faces = np.repeat(np.array(names, object), [len(part.mesh().faces) for part in compound])
    return _typed(evidence, label, names), faces, missing


def parts_of_scan(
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
            names, named, of_cylinders = (
                known.names,
                votes.argmax(axis=1),
                pooled(votes, owner, count).argmax(axis=1),
            )
    elements = np.array([*names, None], object)[np.append(named, -1)[given.nearest(shape.surface)]]
    return _typed(evidence, label, [names[number] for number in of_cylinders]), elements, missing


def probable(missing: list[MissingPart], confidence: float) -> list[MissingPart]:
    """Those that are more probable than not, once doubt about the class is counted; likeliest first."""

    def named(part: MissingPart) -> Cylinder:
        return replace(part.cylinder, name=part.name)

    found = [MissingPart(part.name, part.probability * confidence, named(part)) for part in missing]
    return sorted((part for part in found if part.probability > 0.5), key=lambda part: -part.probability)
