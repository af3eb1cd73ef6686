"""Whatever a caller gives as a shape, as points, with the way back to its own points or faces."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.io.files import reading
from apercu.io.shapes import as_shape, points_of
from apercu.shape.compound import Compound
from apercu.shape.cylinder import Cylinder
from apercu.shape.observed import Observed
from apercu.shape.surface import MAX_POINTS, Surface

MAX_JSON_BYTES = 64 << 20


def read_cylinders(path: str | PathLike[str]) -> Compound:
    with reading(path, "cylinders as JSON", MAX_JSON_BYTES) as file:
        return Compound.from_json(file.read_bytes())


class Given:
    """A path, points, a mesh, or cylinders. Its elements are a mesh's faces, or else its points."""

    def __init__(self, value: Any) -> None:
        self.path = value if isinstance(value, str | PathLike) else None
        if self.path is not None and Path(self.path).suffix.lower() == ".json":
            value = read_cylinders(self.path)
        elif isinstance(value, Cylinder):
            value = [value]
        is_compound = isinstance(value, list | tuple) and len(value) > 0 and isinstance(value[0], Cylinder)
        self.compound = Compound(value) if is_compound else None
        self._value = value
        self._observed: Observed | None = None

    @classmethod
    def read(cls, value: Any) -> "Given":
        """With its file read now, so that it can go to a machine that lacks the file."""
        given = cls(value)
        if given.compound is None:
            given.shape  # noqa: B018
        return given

    @cached_property
    def shape(self) -> Any:
        return as_shape(self._value) if self.compound is None else self.compound.mesh()

    @property
    def has_faces(self) -> bool:
        return isinstance(self.shape, Mesh) and len(self.shape.faces) > 0

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        """Finite points, and the element of each."""
        if self.has_faces:
            cloud, faces = self.shape.sample(MAX_POINTS, np.random.default_rng(0))
            return cloud.points, faces
        points = points_of(self.shape)
        finite = np.flatnonzero(np.isfinite(points[:, 0] + points[:, 1] + points[:, 2]))
        return (points if len(finite) == len(points) else points[finite]), finite

    def _built(self, kind: Any) -> Any:
        self.shape  # noqa: B018 - a reader's errors name the file already
        try:
            return kind(self._sample[0])
        except InputError as error:
            raise (error if self.path is None else InputError(f"{self.path}: {error}")) from None

    @property
    def observed(self) -> Observed:
        if self._observed is None:  # before Python 3.12, `cached_property` would make all threads take turns
            self._observed = self._built(Observed)
        return self._observed

    def surface(self) -> Surface:
        return self._built(Surface)

    def places(self) -> Array:
        """Of each element."""
        if not self.has_faces:
            return points_of(self.shape)
        a, b, c = self.shape.faces.T
        return (self.shape.vertices[a] + self.shape.vertices[b] + self.shape.vertices[c]) / 3

    def nearest(self, surface: Surface) -> Array:
        """For each element, the nearest of the surface's points; -1 where the element is not finite."""
        from scipy.spatial import cKDTree

        places = self.places()
        finite, nearest = np.isfinite(places).all(axis=1), np.full(len(places), -1)
        nearest[finite] = cKDTree(surface.points).query(surface.standard(places[finite]))[1]
        return nearest

    def names_on_surface(self, parts: Any) -> Array | None:
        """A caller's name for each element, vertex or cylinder, as one for each of the surface's points."""
        rows = self.observed.surface.rows
        elements = self._sample[1][rows]
        if self.compound is not None:
            parts = [part.name for part in self.compound] if parts is None else parts
            if np.shape(parts) == (len(self.compound),):
                elements = np.searchsorted(
                    np.cumsum([len(p.mesh().faces) for p in self.compound]), elements, "right"
                )
                return None if all(name is None for name in parts) else np.asarray(parts)[elements]
        if parts is None:
            return None
        names, points = np.asarray(parts), points_of(self.shape)
        if names.shape == (len(self.shape.faces if self.has_faces else points),):
            return names[elements]
        if self.has_faces and names.shape == (len(points),):
            corners = self.shape.faces[elements]
            nearest = np.linalg.norm(points[corners] - self._sample[0][rows, None], axis=2).argmin(axis=1)
            return names[corners[np.arange(len(rows)), nearest]]
        wanted = (
            f"{len(self.shape.faces)} faces or {len(points)} vertices"
            if self.has_faces
            else f"{len(points)} points"
        )
        where = "" if self.path is None else f"{self.path}: "
        raise InputError(f"{where}has {wanted} but {names.size} part names; give one name for each")
