"""Solids dropped straight down onto a height map, so that they touch and do not pass through each other."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.geometry.render import render

CELL = 1 / 40  # of the height map, whose unit is the size of a typical solid
_FAR = 2000.0  # a camera this far away sees in parallel


@dataclass(frozen=True, eq=False)
class Piece:
    """A mesh, turned and scaled for the heap, with its lowest point on z = 0 and its middle on the z axis."""

    mesh: Mesh
    piece_from_model: Array
    extent: Array  # (3,) sides of its bounding box
    under: Array  # heights of its lower side by [x, y] cell; infinite where it has none
    over: Array  # and of its upper side

    @classmethod
    def of(cls, mesh: Mesh, linear: Array) -> "Piece":
        """`linear` (3, 3) turns and scales the mesh."""
        pose = np.eye(4)
        pose[:3, :3] = linear
        corners = moved(pose, mesh.vertices).T.copy()
        low, high = corners.min(1), corners.max(1)
        pose[:3, 3] = -(low[0] + high[0]) / 2, -(low[1] + high[1]) / 2, -low[2]
        rows, columns = np.ceil((high - low)[:2] / (2 * CELL)).astype(int)
        focal = _FAR / CELL
        camera = Camera(fx=focal, fy=focal, cx=columns, cy=rows, width=2 * columns + 1, height=2 * rows + 1)
        sides = []
        for way in (1, -1):
            looking = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, way, _FAR], [0, 0, 0, 1]])
            depth = render(camera, [mesh], [looking @ pose]).depth
            sides.append(way * np.where(depth > 0, depth - np.float32(_FAR), np.float32(np.inf)))
        return cls(mesh, pose, high - low, *sides)

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.extent)) / 2

    def pose_at(self, place: Array) -> Array:
        pose = self.piece_from_model.copy()
        pose[:3, 3] += place
        return pose


class Heap:
    """A floor at z = 0 that reaches `reach` from the origin, and what has been put on it."""

    def __init__(self, reach: float) -> None:
        self._middle = int(reach / CELL)
        self._heights = np.zeros((2 * self._middle + 1,) * 2, np.float32)
        self.placed: list[tuple[Piece, Array]] = []

    def landings(self, piece: Piece, spots: Array) -> Array:
        """(n, 3) places where the piece stops if dropped at (n, 2) spots; infinite beyond the floor."""
        cells = np.rint(spots / CELL).astype(np.int64)
        return np.column_stack([cells * CELL, _stops(self._heights, piece.under, self._corner(piece, cells))])

    def put(self, piece: Piece, place: Array) -> None:
        x, y = self._corner(piece, np.rint(place[:2] / CELL).astype(np.int64))
        covered = self._heights[x : x + piece.over.shape[0], y : y + piece.over.shape[1]]
        np.maximum(covered, piece.over + place[2], out=covered)
        self.placed.append((piece, place))

    def _corner(self, piece: Piece, cells: Array) -> Array:
        return cells + self._middle - np.array(piece.under.shape) // 2


@kernel
def _stops(heights: Array, under: Array, corners: Array) -> Array:
    stops = np.empty(len(corners))
    rows, columns = under.shape
    for index in range(len(corners)):
        x, y = corners[index, 0], corners[index, 1]
        stop = np.float32(np.inf)
        if 0 <= x <= heights.shape[0] - rows and 0 <= y <= heights.shape[1] - columns:
            stop = np.float32(0)
            for row in range(rows):
                floor = heights[x + row, y:]
                for column in range(columns):
                    stop = max(stop, floor[column] - under[row, column])
        stops[index] = stop
    return stops
