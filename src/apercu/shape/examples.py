"""What is kept of one training shape, and the perturbed copies that show how its scans would vary."""

import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.shape import views
from apercu.shape.observed import Keys, Observed
from apercu.shape.surface import Surface

FULL, ONE_SIDED = 0, 1
# Each copy: (what is taken away, whether it is noisy, whether it is thinned).
COPIES = (
    *[("nothing", False, False), ("nothing", True, False), ("nothing", True, True)],
    *[("piece", False, False)] * 5,
    *[("piece", True, False), ("piece", False, True)],
    *[("back", False, False)] * 3,
    ("back", True, False),
)
VIEWS = np.array([FULL, *(ONE_SIDED if lost == "back" else FULL for lost, _, _ in COPIES)])  # the shape first
STRETCH = 0.2
FEWEST_IN_A_COPY = 48


def copies(surface: Surface, plan: tuple[tuple[str, bool, bool], ...]) -> Iterator[tuple[Observed, Array]]:
    """Stretched and damaged copies in the surface's frame, and which of its points each one's points are."""
    points = surface.points.astype(float)
    rng = np.random.default_rng(zlib.crc32(np.rint(20 * np.abs(points).mean(axis=0)).tobytes()))
    for lost, noisy, thinned in plan:
        rows = everything = np.arange(len(points))
        if lost == "piece":
            rows = views.cut(points, rng.uniform(0.15, 0.4), rng)
        elif lost == "back":
            rows = views.one_side(points, views.random_direction(rng), surface.spacing, rng)
        rows = rows[: len(rows) // 3] if thinned else rows
        rows = rows if len(rows) >= FEWEST_IN_A_COPY else everything
        copy = views.stretched(points[rows] - points[rows].mean(axis=0), STRETCH, rng)
        observed = Observed(copy + rng.normal(0, noisy * rng.uniform(0.01, 0.05), copy.shape))
        yield observed, rows[observed.surface.rows]


def bearings(surface: Surface, up: Array | None, unit: float = 1.0) -> Array:
    """What the signature ignores: the log of the size, then how the surface stands against `up`."""
    if up is None:
        return np.r_[np.log(surface.scale * unit), np.zeros(7)]
    up = surface.axes @ up
    height, level = surface.points @ up, np.abs(up @ surface.normal_columns)
    out = np.sqrt(np.maximum((surface.points**2).sum(axis=1) - height**2, 0))
    steps = (height - height.min()) / (np.ptp(height) + 0.05)
    standing = [
        height.std(),
        steps.mean(),
        (height * out).mean(),
        level.mean(),
        (level > 0.9).mean(),
        (level < 0.3).mean(),
    ]
    return np.r_[np.log(surface.scale * unit), standing, (height * level).mean()]


@dataclass(frozen=True, eq=False)
class Example:
    """Rows of `signatures` and `bearings` are the shape, then its copies."""

    points: Array  # in their standard pose
    scale: float  # of that pose, in the caller's units
    axes: Array  # and its axes in the caller's frame
    part_names: list[Any]
    parts: Array | None  # the index of each point's name
    signatures: Array
    bearings: Array

    @classmethod
    def learn(cls, observed: Observed, names: Array | None, up: Array | None) -> "Example":
        surface, made = observed.surface, [copy for copy, _ in copies(observed.surface, COPIES)]
        signatures = np.array([one.encoding.signature for one in (observed, *made)], np.float16)
        own_up = None if up is None else surface.axes @ up
        rows = [bearings(surface, up), *(bearings(copy.surface, own_up, surface.scale) for copy in made)]
        if (
            names is not None
            and names.dtype.kind == "f"
            and (np.abs(names) < 2**53).all()
            and not (names % 1).any()
        ):
            names = names.astype(int)  # as `loadtxt` reads part numbers
        part_names = [] if names is None else list(dict.fromkeys(names.tolist()))
        if not all(isinstance(name, str | int | None) for name in part_names):
            raise InputError("part names must be text or whole numbers")
        parts = None if names is None else np.array([*map(part_names.index, names.tolist())], np.uint16)
        example = cls(
            surface.points.astype(np.float16),
            surface.scale,
            surface.axes,
            part_names,
            parts,
            signatures,
            np.array(rows),
        )
        example.keys  # noqa: B018 - now, so that no prediction waits for it
        return example

    def relearned(self, up: Array | None) -> "Example":
        """With today's encoder."""
        observed = Observed(self.points @ self.axes * self.scale)
        names = (
            None
            if self.parts is None
            else np.array(self.part_names, object)[self.parts[observed.surface.rows]]
        )
        return Example.learn(observed, names, up)

    def observed(self) -> Observed:
        return Observed(self.points.astype(float))

    @cached_property
    def keys(self) -> Keys:
        return self.observed().keys

    @cached_property
    def digest(self) -> bytes:
        """Orders examples by their content, so that the order of learning leaves no trace."""
        return (
            hashlib.sha256(np.rint(50 * np.abs(self.points.astype(float)).mean(axis=0)).tobytes()).digest()
            + self.points.tobytes()[:64]
        )

    def to_document(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
