"""A triangle mesh or wire frame."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array, checked, checked_colors
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.poses import moved, sphere_directions

_BLOCK = 8192  # faces whose corners stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array  # (n, 3)
    faces: Array = field(default_factory=lambda: np.empty((0, 3), int))  # anticlockwise seen from outside
    edges: Array = field(default_factory=lambda: np.empty((0, 2), int))  # a wire frame's lines
    colors: Array | None = None  # (n, 3) RGB for each vertex
    uv: Array | None = None  # (n, 2) place of each vertex in `texture`, with v upwards
    texture: Array | None = None  # (h, w, 3) RGB

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", checked(self.vertices, "vertices", (None, 3)))
        count = len(self.vertices)
        if count == 0 or not np.isfinite(self.vertices).all():
            raise InputError("a mesh needs vertices, and all of them finite")
        for name, corners in (("faces", 3), ("edges", 2)):
            indices = checked(getattr(self, name), name, (None, corners), np.int64)
            if indices.size and not 0 <= indices.min() <= indices.max() < count:
                raise InputError(f"{name} refer to vertices that are not among the mesh's {count}")
            object.__setattr__(self, name, indices)
        if self.colors is not None:
            object.__setattr__(self, "colors", checked_colors(self.colors, "colors", (count,)))
        if self.texture is not None:
            object.__setattr__(self, "texture", checked_colors(self.texture, "texture", (None, None)))
            object.__setattr__(self, "uv", checked(self.uv, "uv", (count, 2)))

    def __repr__(self) -> str:
        size = " x ".join(f"{side:.4g}" for side in np.ptp(self.vertices, axis=0))
        return (
            f"Mesh({len(self.vertices)} vertices, {len(self.faces)} faces, {len(self.edges)} edges, {size})"
        )

    @cached_property
    def centre(self) -> Array:
        """The middle of the bounding box."""
        return (self.vertices.min(0) + self.vertices.max(0)) / 2

    @cached_property
    def extremes(self) -> Array:
        """(k, 3) vertices that lie farthest in some of 256 directions: a light convex hull."""
        local = np.ascontiguousarray((self.vertices - self.centre).T, np.float32)
        farthest = [(way @ local).argmax() for way in sphere_directions(256).astype(np.float32)]
        return self.vertices[np.unique(farthest)]

    @cached_property
    def diameter(self) -> float:
        """The greatest distance between two vertices, to within 1%."""
        return float(np.linalg.norm(self.extremes[:, None] - self.extremes, axis=-1).max())

    @cached_property
    def area_vectors(self) -> Array:
        """(m, 3) normal of each face, as long as the face's area."""
        areas = np.empty(self.faces.shape)
        for start in range(0, len(areas), _BLOCK):
            a, b, c = self.vertices.take(self.faces[start : start + _BLOCK].T, axis=0)
            areas[start : start + _BLOCK] = np.cross(b - a, c - a) / 2
        return areas

    @property
    def vertex_colors(self) -> Array | None:
        """(n, 3) RGB, from the texture if there is one."""
        return self.colors if self.texture is None or self.uv is None else texels(self.texture, self.uv)

    def moved(self, pose: Array) -> "Mesh":
        return replace(self, vertices=moved(pose, self.vertices))

    def scaled(self, factor: float) -> "Mesh":
        return replace(self, vertices=self.vertices * factor)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Cloud, Array]:
        """Points drawn evenly by area, with normals and any colours, and the face of each."""
        areas = np.linalg.norm(self.area_vectors, axis=1)
        if not areas.sum() > 0:
            raise InputError("the mesh has no faces with any area")
        spots = (rng.permutation(count) + rng.random(count)) * (areas.sum() / count)
        faces = np.searchsorted(np.cumsum(areas), spots, "right").clip(max=np.flatnonzero(areas)[-1])
        weights = rng.dirichlet(np.ones(3), count)
        points = np.einsum("nk,nkd->nd", weights, self.vertices[self.faces[faces]])
        normals = self.area_vectors[faces] / areas[faces, None]
        return Cloud(points, self.colors_at(faces, weights), normals), faces

    def colors_at(self, faces: Array, weights: Array) -> Array | None:
        """RGB at (n, 3) barycentric `weights` within `faces`, or None for a mesh without colour."""
        if self.texture is not None and self.uv is not None:
            return texels(self.texture, np.einsum("nk,nkd->nd", weights, self.uv[self.faces[faces]]))
        if self.colors is None:
            return None
        blend = np.einsum("nk,nkd->nd", weights, self.colors[self.faces[faces]])
        return np.rint(blend.clip(0, 255)).astype(np.uint8)

    def to_document(self) -> dict[str, Any]:
        """What `Mesh(**document)` takes."""
        return {item.name: getattr(self, item.name) for item in fields(self)}


def texels(texture: Array, uv: Array) -> Array:
    """The colours at (..., 2) texture coordinates, which wrap round."""
    uv = np.nan_to_num(uv, posinf=0, neginf=0)
    uv = np.where(uv == 1, 1, uv % 1)
    height, width = texture.shape[:2]
    rows, columns = np.rint((1 - uv[..., 1]) * (height - 1)), np.rint(uv[..., 0] * (width - 1))
    return texture[rows.astype(int), columns.astype(int)]


def edge_numbers(faces: Array, vertices: int) -> Array:
    """For each side of each face in turn, a number that it shares only with sides on the same edge."""
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    return np.minimum(starts, ends) * vertices + np.maximum(starts, ends)
