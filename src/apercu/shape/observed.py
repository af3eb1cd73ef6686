"""A shape as the classifier sees it: its surface, its learned features, and the plane where it was cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apercu.arrays import Array
from apercu.geometry.poses import sphere_directions
from apercu.geometry.vectors import f32
from apercu.shape.encoder import Encoding, encode
from apercu.shape.surface import Surface

_NORMALS = sphere_directions(400).astype(f32)
FLOW_WIDTHS = (0.9, 0.7, 0.5, 0.4, 0.3, 0.2, 0.15)  # of an overlay's steps, along the surface, in radii


@dataclass(frozen=True, eq=False)
class Keys:
    """The little that an overlay needs of an example."""

    places: Array
    weight: Array
    codes: Array


class Observed:
    """A surface with its learned features."""

    def __init__(self, points: Array) -> None:
        self.surface = Surface(points)
        self.encoding: Encoding = encode(self.surface)
        self.keys = Keys(np.ascontiguousarray(self.surface.keys), self.surface.weight, self.encoding.codes)

    @cached_property
    def cut(self) -> Array | None:
        """The plane (normal, offset) beyond which the shape is cut away: it touches the most open rim."""
        if self.encoding.cut_odds < max(self.encoding.one_side_odds, 0):
            return None
        normals = _NORMALS
        for _ in range(2):
            offsets = (normals @ self.surface.columns).max(axis=1)
            near = np.exp(
                -(np.minimum((offsets[:, None] - normals @ self.keys.places.T) / f32(0.2), f32(5)) ** 2)
            )
            best = (near @ (self.encoding.rim - f32(0.15))).argmax()
            plane, normals = np.r_[normals[best], offsets[best]], normals[best] + f32(0.1) * _NORMALS[::4]
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        return plane

    @cached_property
    def smoothers(self) -> list[Array]:
        return [
            np.exp(-np.minimum(self.surface.path**2 / f32(2 * width**2), f32(30))) for width in FLOW_WIDTHS
        ]
