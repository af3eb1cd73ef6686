"""A training scene while it is laid out: its camera, solids and lines of sight. Lengths are in diameters."""

from collections.abc import Sequence
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.heap import CELL, Heap, Piece
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import pose_from, random_rotation, rotation_about
from apercu.geometry.render import render
from apercu.geometry.resting import resting_poses
from apercu.geometry.solids import box, random_solid

_SOLIDS = 96  # random solids that all scenes share; each use stretches one afresh
_SPAN = (55 / 480, 220 / 480)  # of a target, as a share of the image's shorter side
_RESTING: WeakKeyDictionary[Mesh, tuple[Array, Array]] = WeakKeyDictionary()


@cache
def _solid(number: int) -> Mesh:
    return random_solid(np.random.default_rng(number), 1.0)


@cache
def unit_box() -> Mesh:
    return box((1, 1, 1))


def turned(angle: float, axis: int = 2) -> Array:
    rotation, a, b = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
    rotation[a, a] = rotation[b, b] = np.cos(angle)
    rotation[a, b], rotation[b, a] = -np.sin(angle), np.sin(angle)
    return rotation


class Stage:
    """A scene being laid out. The camera stands on the side of -y. Placements are stage-from-model."""

    def __init__(
        self,
        rng: np.random.Generator,
        size: float,
        camera: Camera,
        distance: float | None,
        clutter: Sequence[Mesh],
    ) -> None:
        self.rng, self.size, self.camera, self.distance = rng, size, camera, distance or 0.0
        self.given_clutter = [clutter[index] for index in rng.permutation(len(clutter))]
        self.targets: list[tuple[Mesh, Array]] = []
        self.props: list[tuple[Mesh, Array]] = []
        self.camera_from_stage, self.eye = np.eye(4), np.zeros(3)
        self.heap = Heap(0)

    def lay_floor(self, targets: Sequence[Mesh], spread: float) -> None:
        self.heap = Heap(spread + 3.5 * max([1, *(target.diameter / self.size for target in targets)]))

    def resting(self, mesh: Mesh, max_tilt_deg: float = 0) -> Array:
        """A rotation in which the mesh lies stably, and then leans. Rare sides are favoured."""
        if mesh not in _RESTING:
            poses, chances = resting_poses(mesh)
            _RESTING[mesh] = poses[:, :3, :3], np.cumsum(np.sqrt(chances))
        rotations, totals = _RESTING[mesh]
        first, second, lean, draw = self.rng.random(4)
        rotation = turned(2 * np.pi * first) @ rotations[np.searchsorted(totals, draw * totals[-1])]
        return turned(2 * np.pi * second) @ turned(np.radians(max_tilt_deg) * lean, 0) @ rotation

    def next_clutter(self, upright: bool, largest: float = 2.0) -> Piece:
        rng = self.rng
        diameter = 0.4 * (largest / 0.4) ** rng.random()
        if self.given_clutter and rng.random() < 0.5:
            mesh = self.given_clutter.pop()
            true_size = 0.3 < mesh.diameter / self.size < 1.25 * largest
            stretch = np.full(3, 1 / self.size if true_size else diameter / mesh.diameter)
        else:
            mesh = _solid(int(rng.integers(_SOLIDS)))
            stretch = diameter * rng.uniform(0.8, 1.15, 2)[[0, 0, 1]]
        return Piece.of(mesh, (self.resting(mesh) if upright else random_rotation(rng)) * stretch)

    def put(self, piece: Piece, place: Array, *, target: bool = False) -> None:
        self.heap.put(piece, place)
        (self.targets if target else self.props).append((piece.mesh, piece.pose_at(place)))

    def add_slab(self, low: Sequence[float], high: Sequence[float], turn: float = 0.0) -> None:
        """A box between two corners, turned about z, that the heap knows nothing of."""
        slab = pose_from(np.diag(np.subtract(high, low)), np.add(low, high) / 2)
        self.props.append((unit_box(), pose_from(turned(turn), 0) @ slab))

    def beside(self, piece: Piece, start: Array, way: float) -> Array:
        """The first place that is free down to the floor, going from `start` at the angle `way`."""
        ray = np.array([np.cos(way), np.sin(way)])
        coarse = self.heap.landings(piece, start + np.arange(0, 4, 8 * CELL)[:, None] * ray)
        free = coarse[coarse[:, 2].argmin(), :2]
        fine = self.heap.landings(piece, free + np.arange(-6, 1, 2)[:, None] * CELL * ray)
        return fine[fine[:, 2].argmin()]

    def aim(self, focus: Array, width: float, elevation_deg: float) -> None:
        """Stands the camera so that a ball of diameter `width` about `focus` is somewhere in the image."""
        rng, camera = self.rng, self.camera
        image = np.array([camera.width, camera.height])
        if not self.distance:
            widest = min(_SPAN[1], 0.9 / width)
            narrowest = min(_SPAN[0], widest)
            span = image.min() * narrowest * (widest / narrowest) ** rng.random()
            self.distance = max(camera.fx / span, 0.6 * width + 0.8)
        margin = np.minimum(0.45 * width * camera.fx / self.distance, image / 2)
        column, row = rng.uniform(margin, image - margin)
        ray = camera.lift(column, row, np.ones(()))
        off_axis = rotation_about((-ray[1], ray[0], 1e-12), np.arctan(np.hypot(ray[0], ray[1])))
        roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.15)
        looking = turned(np.radians(90 + elevation_deg), 0)
        rotation = off_axis @ turned(roll) @ looking
        self.eye = focus - self.distance * looking[2]
        self.camera_from_stage = pose_from(rotation, -rotation @ self.eye)

    def bounds(self) -> tuple[Array, float]:
        """The middle and diameter of a ball round the targets."""
        placed = self.heap.placed[len(self.heap.placed) - len(self.targets) :]
        if not placed:
            return np.array([0, 0, 0.3]), 1.0
        middles = np.array([middle_of(piece, place) for piece, place in placed])
        focus = (middles.min(0) + middles.max(0)) / 2
        return focus, 1 + 2 * float(np.linalg.norm(middles - focus, axis=1).max())


class Sightlines:
    """A thumbnail of the targets from the camera's place, which says how much of them a piece would hide."""

    def __init__(self, stage: Stage, focus: Array, width: float) -> None:
        self.stage, self.focus = stage, focus
        focal = 36 * stage.distance / width
        self.camera = Camera(fx=focal, fy=focal, cx=23.5, cy=23.5, width=48, height=48)
        forward = (focus - stage.eye) / stage.distance
        rotation = np.array([(1, 0, 0), (0, forward[2], -forward[1]), forward])
        self.pose = pose_from(rotation, -rotation @ stage.eye)
        meshes, poses = [mesh for mesh, _ in stage.targets], [self.pose @ pose for _, pose in stage.targets]
        self.open = render(self.camera, meshes, poses).depth
        self.total = int(np.count_nonzero(self.open)) or 1
        self.hidden = 0.0

    def try_put(self, piece: Piece, place: Array, least: float, most: float) -> bool:
        """Puts the piece there if the hidden share then lies within bounds, and the camera stays clear."""
        stage = self.stage
        if (
            not piece.radius + 0.4 * stage.distance
            < np.linalg.norm(middle_of(piece, place) - stage.eye)
            < np.inf
        ):
            return False
        depth = render(self.camera, [piece.mesh], [self.pose @ piece.pose_at(place)]).depth
        covered = (depth > 0) & (depth < self.open)
        hidden = self.hidden + int(np.count_nonzero(covered)) / self.total
        if not least <= hidden <= most:
            return False
        self.open[covered], self.hidden = 0, hidden
        stage.put(piece, place)
        return True

    def hide(self, share: float, upright: bool, lift: float = 0.0) -> int:
        """Puts clutter in the way until about `share` is hidden. Returns the number of pieces."""
        stage, rng, before = self.stage, self.stage.rng, len(self.stage.props)
        for attempt in range(6):
            if self.hidden >= share - 0.06 or not stage.targets:
                break
            piece = stage.next_clutter(upright and attempt < 3, largest=1.6)
            for trial in range(4):
                start = self.focus[:2] + rng.normal(0, 0.3, 2)
                if upright and trial < 2:
                    place = stage.beside(piece, start, rng.normal(-np.pi / 2, 0.3))
                else:  # on top
                    place = stage.heap.landings(piece, start[None] - (0, 0.25 * upright))[0]
                    place[2] += lift * rng.random()
                if self.try_put(piece, place, self.hidden + 0.04, share + 0.06):
                    break
        return len(stage.props) - before


def middle_of(piece: Piece, place: Array) -> Array:
    return place + np.array([0, 0, piece.extent[2] / 2])
