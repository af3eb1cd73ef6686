"""Building one member of an invented class from sweeps: bodies, jointed limbs and fittings."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import unit
from apercu.shape import sweep as sw

STEPS = np.linspace(0, 1, sw.KNOTS)
PROFILES = np.array(
    [
        np.ones(sw.KNOTS),
        [0.25, 0.8, 0.97, 1, 0.97, 0.8, 0.25],  # an ellipsoid
        1 - 0.5 * STEPS,
        1 - 0.93 * STEPS,
        [0.3, 0.9, 1, 1, 0.9, 0.6, 0.2],  # a spindle
        [1, 0.98, 0.94, 0.86, 0.74, 0.55, 0.15],  # a dome
    ]
)
X, Y, Z = np.eye(3)


class Builder:
    """All members of a class make the same draws from `plan`, and their own from `rng`."""

    def __init__(self, kind: int, rng: np.random.Generator, looseness: tuple[float, float]) -> None:
        self.kind, self.rng, self.plan, self.chapter = kind, rng, np.random.default_rng([kind, 0]), 0
        self.loose = self.plan.uniform(*looseness)
        self.sweeps: list[Array] = []
        self.parts: list[int] = []
        self.part = 0

    def chapters(self, *counts: int) -> Iterator[None]:
        """Repeats a step. Each time has a plan of its own, which a member may replace with a whim."""
        main, count = self.plan, int(self.pick(counts))
        for _ in range(count):
            self.chapter += 1
            whim = self.chapter > 1 and self.rng.random() < 0.7 * (self.loose - 0.1)
            self.plan = self.rng if whim else np.random.default_rng([self.kind, self.chapter])
            yield
        self.plan = main

    def pick(self, options: Sequence[Any]) -> Any:
        return options[int(self.plan.random() * len(options))]

    def chance(self, probability: float) -> bool:
        return self.plan.random() < probability

    def size(self, low: float, high: float) -> float:
        return low * (high / low) ** self.plan.random() * np.exp(self.loose * self.rng.normal())

    def place(self, low: float, high: float) -> float:
        return low + (high - low) * (self.plan.random() + 0.3 * self.loose * self.rng.normal())

    def count(self, low: int, high: int) -> int:
        return max(round(self.size(low, high)), 1)

    def profile(self, *choices: int, wavy: float = 0.0) -> Array:
        waves = wavy * (self.plan.normal(size=sw.KNOTS) + 2 * self.loose * self.rng.normal(size=sw.KNOTS))
        usual = int(self.pick(choices))
        return PROFILES[self.rng.choice(choices) if self.rng.random() < self.loose - 0.1 else usual] * np.exp(
            waves
        )

    def rod(
        self, start: Array, way: Array, length: float, half: tuple[float, float], roundness: float = 1.0,
        profile: Array = PROFILES[0], wide: Array = X, turn: float = 0.0,
    ) -> Array:  # fmt: skip
        """A sweep from `start`, which bends through `turn` radians away from `wide`."""
        a, b, c = way = unit(way)
        wide = wide if abs(wide @ way) < 0.98 else np.roll(wide, 1)
        d, e, f = wide = unit(wide - (wide @ way) * way) * (1 if turn >= 0 else -1)
        curvature = min(abs(turn) / length, 0.7 / half[0])
        sweep = np.zeros(sw.LENGTH)
        sweep[: sw.WALL] = (
            *start, *way, *wide, b * f - c * e, c * d - a * f, a * e - b * d,
            *half, roundness * min(half), 0, length, curvature * (curvature > 1e-3),
        )  # fmt: skip
        sweep[sw.SCALE :] = profile
        return sweep

    def add(self, sweeps: Sequence[Array], mirrors: str = "", optional: bool = False) -> None:
        """Adds like parts, and their images in the planes across the axes named in `mirrors`."""
        self.part += 1
        if optional and self.rng.random() < 0.35:
            return
        rows = np.array(sweeps)
        for axis in mirrors:
            image = rows.copy()
            image[:, "xyz".index(axis) : sw.HALF_WIDTH : 3] *= -1
            rows = np.vstack([rows, image])
        self.sweeps.extend(rows)
        self.parts.extend([self.part] * len(rows))

    def limbs(self, starts: Sequence[Array], ways: Sequence[Array], reach: float, mirrors: str = "") -> None:
        """Like limbs of one to three jointed links, which may end in a knob or a blade."""
        links, slack = int(self.pick([1, 1, 2, 2, 3])), self.pick([0.03, 0.1, 0.25, 0.45])
        radius, flat = reach * self.size(0.025, 0.16), self.pick([1, 1, 1, 0.6, 0.2])
        optional = self.part > 1 and self.chance(0.2) and self.rng.random() < 0.4
        for link in range(links):
            length = reach * self.size(0.7, 1.3) / links
            turn = self.pick([0, 0, 0.5, 1.2]) * self.place(-1, 1)
            profile = self.profile(0, 2, 2, wavy=0.06)
            pull = self.place(-1, 1) * self.pick([0, 1, 2]) * (link > 0)
            ways = [unit(unit(way) + pull * Z + slack * self.rng.normal(size=3)) for way in ways]
            rods = [
                self.rod(
                    start,
                    way,
                    length,
                    (radius, radius * flat),
                    1,
                    profile,
                    Z,
                    turn + slack * self.rng.normal(),
                )
                for start, way in zip(starts, ways, strict=True)
            ]
            axes = sw.spines(np.array(rods), sw.KNOTS)[0]
            starts, ways = list(0.85 * axes[:, -1] + 0.15 * axes[:, -2]), list(axes[:, -1] - axes[:, -2])
            radius *= profile[-1]
            if not optional:
                self.add(rods, mirrors)
        if self.chance(0.4):
            knob = radius * self.size(1.3, 4)
            length = radius * self.size(3, 8)
            flat = self.pick([1, 0.5, 0.1])
            profile = self.profile(1, 4)
            tips = [
                self.rod(a, b, length, (knob, knob * flat), 1, profile)
                for a, b in zip(starts, ways, strict=True)
            ]
            if not optional:
                self.add(tips, mirrors)

    def fitting(self, box: Array, middle: Array) -> None:
        """A block, fin, wheel, mast or barrel, set on a face of a body with half sides `box`."""
        face, side = int(self.pick([0, 1, 1, 2, 2])), self.pick([1, 1, -1])
        spot = np.array(
            [self.place(-0.9, 0.9), self.pick([0, 0, 1]) * self.place(0.4, 1), self.place(-0.9, 0.5)]
        )
        spot[face] = 0.75 * side
        way = np.eye(3)[face] * side
        reach = box.max()
        kind = self.pick(["block", "fin", "fin", "wheel", "mast", "pod"])
        mirrors = "y" * bool(spot[1]) + "x" * self.chance(0.5 if kind == "wheel" else 0.1)
        if kind == "block":
            half = np.delete(box, face) * [self.size(0.25, 0.9), self.size(0.25, 0.9)]
            shape = (
                reach * self.size(0.15, 0.8),
                tuple(half),
                self.pick([0, 0.3, 1]),
                self.profile(0, 0, 2, 5),
            )
        elif kind == "fin":
            way, chord = way + X * self.pick([0, 1, 1]) * self.place(-0.9, 0.2), reach * self.size(0.08, 0.4)
            shape = (
                reach * self.size(0.25, 1.3),
                (chord, reach * self.size(0.004, 0.03)),
                1,
                self.profile(0, 2, 2, 3),
            )
        elif kind == "wheel":
            shape = (reach * self.size(0.04, 0.2), (reach * self.size(0.12, 0.4),) * 2, 1, PROFILES[0])
        else:
            radius = reach * (self.size(0.01, 0.05) if kind == "mast" else self.size(0.05, 0.15))
            way, spot = (way, spot) if kind == "mast" else (X, spot * [1, self.size(1.2, 3), 1.3])
            shape = (reach * self.size(0.3, 1.3), (radius, radius), 1, self.profile(0, 2, 4))
        self.add([self.rod(middle + spot * box, way, *shape)], mirrors, self.chance(0.3))
