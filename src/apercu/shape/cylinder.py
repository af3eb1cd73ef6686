"""A generalized cylinder: a cross-section, an axis and a scaling, each a sequence of points."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array, checked
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import basis_around
from apercu.geometry.solids import joined

FUNCTIONS = ("section", "axis", "scaling")
ARRAYS = ("axis", "section", "scaling", "frames")
ROUND = 0.8  # a section whose minor spread is this share of its major one has no direction


def _transported(axis: Array, across: Array | None) -> Array:
    """(k, 2, 3) section frames that stay square to the axis and twist as little as they can."""
    tangents = np.gradient(axis, axis=0)
    tangents = np.where(
        np.abs(tangents).sum(axis=1, keepdims=True) > 0, tangents, axis[-1] - axis[0] + 1e-300
    )
    tangents /= np.abs(tangents).max(axis=1, keepdims=True)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    firsts, first = [], basis_around(tangents[0])[0] if across is None else across
    for tangent in tangents:
        square = first - (first @ tangent) * tangent
        length = np.linalg.norm(square)
        firsts.append(first := square / length if length > 1e-9 else basis_around(tangent)[0])
    return np.stack([firsts, np.cross(tangents, firsts)], axis=1)


@dataclass(frozen=True, eq=False)
class Cylinder:
    """A closed outline, `section` (m, 2), swept along `axis` (k, 3) and multiplied by `scaling` (k,).

    `frames` (k, 2, 3) holds the section's x and y directions at each axis point. Give one vector for x
    at the start, or nothing, and the section is carried square to the axis. With a `wall`, the cylinder
    is a shell of that thickness, which may have `open_ends`. `name` and `types` (of the section, axis
    and scaling) are a teacher's labels, or the classifier's answers.
    """

    axis: Array
    section: Array
    scaling: Array
    frames: Array = field(default_factory=lambda: np.empty(0))
    wall: float = 0.0
    open_ends: tuple[bool, ...] = (False, False)
    name: str | None = None
    types: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        axis, section = checked(self.axis, "axis", (None, 3)), checked(self.section, "section", (None, 2))
        scaling = checked(self.scaling, "scaling", (None,))
        if not all(np.isfinite(values).all() for values in (axis, section, scaling, self.frames, self.wall)):
            raise InputError("a cylinder's axis, section, scaling, frames and wall must be finite")
        if (
            len(axis) < 2
            or not np.ptp(axis, axis=0).any()
            or len(section) < 3
            or not np.ptp(section, axis=0).any()
        ):
            raise InputError(
                "a cylinder needs an axis of 2 or more distinct points and a section of 3 or more"
            )
        if not len(scaling) or scaling.min() < 0 or scaling.max() == 0 or self.wall < 0:
            raise InputError("a cylinder's scaling and wall cannot be negative, nor its scaling all zero")
        if len(self.open_ends) != 2 or (self.types is not None and len(self.types) != len(FUNCTIONS)):
            raise InputError("a cylinder has two open_ends, and three types: section, axis and scaling")
        frames = np.asarray(self.frames, float)
        if len(scaling) != len(axis):  # each is then spread evenly along the arc
            steps = np.linspace(0, 1, max(len(axis), len(scaling)))
            scaling = np.interp(steps, np.linspace(0, 1, len(scaling)), scaling)
            axis = along_arc(axis, steps)
        if frames.ndim == 1:
            frames = _transported(axis, checked(frames, "frames", (3,)) if len(frames) else None)
        values = {"axis": axis, "section": section, "scaling": scaling, "wall": float(self.wall)}
        values["frames"] = checked(frames, "frames", (len(axis), 2, 3))
        values["open_ends"] = tuple(map(bool, self.open_ends))
        values["types"] = None if self.types is None else tuple(self.types)
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        name = "" if self.name is None else f"{self.name!r}, "
        return f"Cylinder({name}length {self.length:.4g}, section {self.sides[0]:.4g} x {self.sides[1]:.4g})"

    @cached_property
    def length(self) -> float:
        """Along the axis."""
        return float(np.linalg.norm(np.diff(self.axis, axis=0), axis=1).sum())

    @cached_property
    def chord(self) -> Array:
        """From the first axis point to the last; for a closed ring, across it."""
        chord = self.axis[-1] - self.axis[0]
        return (
            chord
            if np.linalg.norm(chord) > 0.1 * self.length
            else self.axis[len(self.axis) // 2] - self.axis[0]
        )

    @cached_property
    def centre(self) -> Array:
        return along_arc(self.axis, np.linspace(0, 1, 9)).mean(axis=0)

    @cached_property
    def _section_axes(self) -> tuple[Array, Array]:
        outline = along_arc(np.vstack([self.section, self.section[:1]]), np.arange(48) / 48)
        variances, vectors = np.linalg.eigh(np.cov(outline.T))
        return np.sqrt(np.abs(variances[::-1])), vectors[:, ::-1]

    @cached_property
    def sides(self) -> Array:
        """The section's width and height, at its mean scale."""
        return np.ptp(self.section @ self._section_axes[1], axis=0) * self.scaling.mean()

    @cached_property
    def major_direction(self) -> Array:
        """In which the middle section is widest; NaN if it is round."""
        (major, minor), vectors = self._section_axes
        return (
            vectors[:, 0] @ self.frames[len(self.axis) // 2] if minor < ROUND * major else np.full(3, np.nan)
        )

    def transformed(self, linear: Array, shift: Array) -> "Cylinder":
        """Under x -> linear @ x + shift, where `linear` turns and scales evenly."""
        factor = float(np.abs(np.linalg.det(linear)) ** (1 / 3))
        return replace(
            self,
            axis=self.axis @ linear.T + shift,
            section=self.section * factor,
            frames=self.frames @ linear.T / factor,
            wall=self.wall * factor,
        )

    def mesh(self) -> Mesh:
        """A closed surface, with faces turned outward."""
        rings = self.axis[:, None] + self.scaling[:, None, None] * (self.section @ self.frames)
        hubs = np.broadcast_to(rings[[0, -1]].mean(axis=1, keepdims=True), (2, *rings.shape[1:]))
        if self.wall == 0:
            return _lofted(np.concatenate([hubs[:1], rings, hubs[1:]]), hub_ends=True)
        radial = rings - rings.mean(axis=1, keepdims=True)
        reach = np.linalg.norm(radial, axis=2, keepdims=True) + 1e-300
        skins = []
        for side in (1, -1):
            skin = rings + radial * np.maximum(side * self.wall / 2 / reach, -0.9)
            for end, inner, is_open in zip((0, -1), (1, -2), self.open_ends, strict=True):
                step = self.axis[end] - self.axis[inner]
                skin[end] += (
                    (not is_open) * side * step * min(self.wall / 2 / (np.linalg.norm(step) + 1e-300), 0.9)
                )
            caps = [np.broadcast_to(skin[end].mean(axis=0), skin[:1].shape) for end in (0, -1)]
            skins.append(np.concatenate([caps[0][self.open_ends[0] :], skin, caps[1][self.open_ends[1] :]]))
        outer, inner_skin = skins
        if all(self.open_ends):
            return _lofted(np.concatenate([outer, inner_skin[::-1], outer[:1]]), hub_ends=False)
        if not any(self.open_ends):
            hole = _lofted(inner_skin, hub_ends=True)
            return joined([_lofted(outer, hub_ends=True), Mesh(hole.vertices, hole.faces[:, ::-1])])
        halves = [outer, inner_skin[::-1]] if self.open_ends[1] else [outer[::-1], inner_skin]
        return _lofted(np.concatenate(halves), hub_ends=True)

    def arguments(self) -> dict[str, Any]:
        """What `Cylinder(**arguments)` takes."""
        return {name: getattr(self, name) for name in ("name", "types", *ARRAYS, "wall", "open_ends")}

    def to_document(self) -> dict[str, Any]:
        """The same as plain lists and numbers."""
        lists = {"types": self.types and list(self.types), "open_ends": list(self.open_ends)}
        return self.arguments() | lists | {name: getattr(self, name).tolist() for name in ARRAYS}


def along_arc(points: Array, shares: Array) -> Array:
    """The places at `shares` (0 to 1) of the way along a polyline."""
    arc = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])
    return np.stack([np.interp(shares * arc[-1], arc, column) for column in points.T], axis=-1)


def _lofted(rings: Array, *, hub_ends: bool) -> Mesh:
    """Skins (k, m, 3) rings. The first and last are single points, or else are the same ring."""
    ids = np.arange(rings.shape[0] * rings.shape[1]).reshape(rings.shape[:2])
    ids[0], ids[-1] = (ids[0, 0], ids[-1, 0]) if hub_ends else (ids[0], ids[0])
    turned = np.roll(ids, -1, axis=1)
    faces = np.stack([ids[:-1], turned[:-1], turned[1:], ids[:-1], turned[1:], ids[1:]], axis=-1).reshape(
        -1, 3
    )
    used, faces = np.unique(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], return_inverse=True)
    vertices, faces = rings.reshape(-1, 3)[used], faces.reshape(-1, 3)
    inside_out = np.linalg.det((vertices - vertices.mean(axis=0))[faces]).sum() < 0
    return Mesh(vertices, faces[:, ::-1] if inside_out else faces)
