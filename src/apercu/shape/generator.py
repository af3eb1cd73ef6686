"""The paper's generator (section 6): random planes, tanks and buildings, as labelled cylinders."""

from dataclasses import dataclass

import numpy as np

from apercu.errors import InputError
from apercu.geometry.poses import random_rotation
from apercu.shape.compound import Compound
from apercu.shape.cylinder import FUNCTIONS, Cylinder, along_arc
from apercu.shape.functions import STANDARD_OUTLINES
from apercu.shape.knowledge import Knowledge
from apercu.shape.views import random_direction

SPREAD = 0.05  # of sizes (relative), directions (radians) and places (part lengths), at noise 1
SLIP = 0.05  # that a type is swapped or a part is hidden, for each unit of noise above 1
VIEWING_DISTANCE = (20.0, 100.0)  # metres
STATIONS = 9

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class TargetPart:
    """A component of a target model, in metres, with x forward, y left and z up."""

    name: str
    types: tuple[str, str, str]  # of the section, the axis and the scaling
    start: Vector
    run: Vector  # from the start of the axis to its end
    half_width: float
    down: Vector = (0, 0, -1)  # where a turning axis turns to; the section is widest across it


_WING = ("elliptical", "down-turning", "decreasing")
_BLOCK = ("rectangular", "straight", "constant")
TARGETS = {
    "plane": (
        TargetPart("fuselage", ("circular", "straight", "up-level-down"), (-6, 0, 0), (12, 0, 0), 0.8),
        TargetPart(
            "left-main-wing", _WING, (1.2, 0.6, 0), (-2.75, 4.76, 0), 0.8
        ),  # 60 degrees, as in figure 2
        TargetPart("right-main-wing", _WING, (1.2, -0.6, 0), (-2.75, -4.76, 0), 0.8),
        TargetPart("left-tail-wing", _WING, (-4.8, 0.3, 0), (-0.9, 2.1, 0), 0.45),
        TargetPart("right-tail-wing", _WING, (-4.8, -0.3, 0), (-0.9, -2.1, 0), 0.45),
        TargetPart("tail", _WING, (-4.6, 0, 0.3), (-1.2, 0, 2.4), 0.55, (0, 1, 0)),
    ),
    "tank": (
        TargetPart("tank-base", ("elliptical", "straight", "constant"), (-3.5, 0, 0), (7, 0, 0), 1.8),
        TargetPart(
            "turret", ("circular", "straight", "up-level-down"), (-0.3, 0, 0.6), (0, 0, 1.6), 1.2, (1, 0, 0)
        ),
        TargetPart("cannon", ("circular", "straight", "constant"), (0.7, 0, 1.5), (4.2, 0, 0.4), 0.16),
    ),
    "building": (
        TargetPart("building-base", _BLOCK, (-7, 0, 2.5), (14, 0, 0), 5),
        TargetPart("building-roof", _BLOCK, (-4.5, 0, 6.4), (9, 0, 0), 2.8),
    ),
}


def _sampled(part: TargetPart, noise: float, rng: np.random.Generator) -> Cylinder:
    spread, slip = SPREAD * noise, SLIP * max(noise - 1, 0)
    types = [
        str(rng.choice(list(STANDARD_OUTLINES[function]))) if rng.random() < slip else usual
        for function, usual in zip(FUNCTIONS, part.types, strict=True)
    ]
    section, axis, scaling = (STANDARD_OUTLINES[f][name] for f, name in zip(FUNCTIONS, types, strict=True))
    length = np.linalg.norm(part.run) * np.exp(rng.normal(0, spread))
    forward = np.array(part.run) / np.linalg.norm(part.run) + rng.normal(0, spread, 3)
    across = np.cross(forward, part.down + rng.normal(0, spread, 3))
    frame = np.array([forward, across, np.cross(forward, across)])
    frame /= np.linalg.norm(frame, axis=1, keepdims=True)
    steps = np.linspace(0, 1, STATIONS)
    axis = along_arc(axis, steps) + rng.normal(0, spread / 15, (STATIONS, 3)) + rng.normal(0, spread / 4, 3)
    section = np.roll(
        section * np.exp(rng.normal(0, spread / 3, (len(section), 1))), rng.integers(32), axis=0
    )
    scaling = np.interp(steps, np.linspace(0, 1, len(scaling)), scaling) * np.exp(
        rng.normal(0, spread / 2, STATIONS)
    )
    section = section * part.half_width * np.exp(rng.normal(0, spread, 2))
    return Cylinder(
        part.start + length * axis @ frame, section, scaling, frame[1], name=part.name, types=tuple(types)
    )


def generate_compound(kind: str, rng: np.random.Generator, noise: float = 1.0) -> Compound:
    """A "plane", "tank" or "building" seen from a random place, with its parts in random order.

    `noise` multiplies every deviation. Above 1, types also slip and parts go unseen.
    """
    if kind not in TARGETS or not 0 <= noise <= 20:
        raise InputError(
            f"give one of {', '.join(TARGETS)} and a noise from 0 to 20, not {kind!r} and {noise}"
        )
    parts = [_sampled(TARGETS[kind][number], noise, rng) for number in rng.permutation(len(TARGETS[kind]))]
    seen = [part for part in parts if rng.random() >= SLIP * (noise - 1)] or parts[:1]
    return Compound(seen).transformed(
        random_rotation(rng), random_direction(rng) * rng.uniform(*VIEWING_DISTANCE)
    )


def generate_compounds(count: int, seed: int = 0, noise: float = 1.0) -> tuple[list[Compound], list[str]]:
    """`count` objects of random classes, and those classes."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(TARGETS), count).tolist()
    return [generate_compound(kind, rng, noise) for kind in kinds], kinds


def target_knowledge() -> Knowledge:
    """The target models' discrete distributions, which are the paper's table 1."""
    components = {
        part.name: {function: {name: 1.0} for function, name in zip(FUNCTIONS, part.types, strict=True)}
        for parts in TARGETS.values()
        for part in parts
    }
    return Knowledge({kind: [part.name for part in parts] for kind, parts in TARGETS.items()}, components)
