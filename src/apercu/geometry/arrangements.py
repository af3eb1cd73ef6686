"""Where the targets, the clutter and the camera stand in a training scene. Lengths are in diameters."""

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
_MAX_HIDDEN = 0.7
_RESTING: WeakKeyDictionary[Mesh, tuple[Array, Array]] = WeakKeyDictionary()


@cache
def _solid(number: int) -> Mesh:
    return random_solid(np.random.default_rng(number), 1.0)


@cache
def _unit_box() -> Mesh:
    return box((1, 1, 1))


def _turn(angle: float, axis: int = 2) -> Array:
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
        """A rotation in which the mesh lies stably, and then leans. Rare sides come up more than by chance."""
        if mesh not in _RESTING:
            poses, chances = resting_poses(mesh)
            _RESTING[mesh] = poses[:, :3, :3], np.cumsum(np.sqrt(chances))
        rotations, totals = _RESTING[mesh]
        first, second, lean, draw = self.rng.random(4)
        rotation = _turn(2 * np.pi * first) @ rotations[np.searchsorted(totals, draw * totals[-1])]
        return _turn(2 * np.pi * second) @ _turn(np.radians(max_tilt_deg) * lean, 0) @ rotation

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
        self.props.append((_unit_box(), pose_from(_turn(turn), 0) @ slab))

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
        ray = camera.lift(*rng.uniform(margin, image - margin), np.ones(()))
        off_axis = rotation_about((-ray[1], ray[0], 1e-12), np.arctan(np.hypot(ray[0], ray[1])))
        roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.15)
        looking = _turn(np.radians(90 + elevation_deg), 0)
        rotation = off_axis @ _turn(roll) @ looking
        self.eye = focus - self.distance * looking[2]
        self.camera_from_stage = pose_from(rotation, -rotation @ self.eye)

    def bounds(self) -> tuple[Array, float]:
        """The middle and diameter of a ball round the targets."""
        placed = self.heap.placed[len(self.heap.placed) - len(self.targets) :]
        if not placed:
            return np.array([0, 0, 0.3]), 1.0
        middles = np.array([_middle(piece, place) for piece, place in placed])
        focus = (middles.min(0) + middles.max(0)) / 2
        return focus, 1 + 2 * float(np.linalg.norm(middles - focus, axis=1).max())


class _Sightlines:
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
        self.total = max(np.count_nonzero(self.open), 1)
        self.hidden = 0.0

    def try_put(self, piece: Piece, place: Array, least: float, most: float) -> bool:
        """Puts the piece there if the hidden share then lies within bounds, and the camera stays clear."""
        stage = self.stage
        if (
            not piece.radius + 0.4 * stage.distance
            < np.linalg.norm(_middle(piece, place) - stage.eye)
            < np.inf
        ):
            return False
        depth = render(self.camera, [piece.mesh], [self.pose @ piece.pose_at(place)]).depth
        covered = (depth > 0) & (depth < self.open)
        hidden = self.hidden + np.count_nonzero(covered) / self.total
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


def _middle(piece: Piece, place: Array) -> Array:
    return place + np.array([0, 0, piece.extent[2] / 2])


def _share_to_hide(rng: np.random.Generator, occlusion: float | None) -> float:
    if occlusion is not None:
        return occlusion
    return 0.05 if rng.random() < 0.3 else rng.uniform(0.05, _MAX_HIDDEN)


def _crowd(stage: Stage, targets: Sequence[Mesh], rotations: Sequence[Array], lift: float = 0.0) -> None:
    """The first target in the middle, and the others round it."""
    rng = stage.rng
    for target, rotation in zip(targets, rotations, strict=True):
        piece = Piece.of(target, rotation / stage.size)
        if stage.targets:
            ways = rng.uniform(0, 2 * np.pi, 3)
            places = [stage.beside(piece, rng.normal(0, 0.2, 2).clip(-0.5, 0.5), way) for way in ways]
            place = min(places, key=lambda place: np.hypot(place[0], place[1]) + 10 * place[2])
        else:
            place = stage.heap.landings(piece, np.zeros((1, 2)))[0]
        place[2] = max(place[2], lift * rng.uniform(0.8, 1.2))
        stage.put(piece, place, target=True)


def _table(stage: Stage, targets: Sequence[Mesh], occlusion: float | None) -> None:
    rng = stage.rng
    stage.lay_floor(targets, 1.5)
    if rng.random() < 0.15:  # something to stand on
        stage.put(
            Piece.of(_unit_box(), _turn(rng.uniform(0, 7)) * rng.uniform((0.6, 0.6, 0.15), 1.2)), np.zeros(3)
        )
    _crowd(stage, targets, [stage.resting(target, 40 * (rng.random() < 0.15)) for target in targets])
    focus, width = stage.bounds()
    stage.aim(focus, width, rng.uniform(18, 65) if rng.random() < 0.75 else rng.uniform(65, 90))

    sightlines, share = _Sightlines(stage, focus, width), _share_to_hide(rng, occlusion)
    most = share + 0.06 * (share > 0)
    for _ in range(rng.integers(6, 15) - sightlines.hide(share, upright=True)):
        piece = stage.next_clutter(upright=rng.random() < 0.9)
        for _ in range(3):
            way, gap = rng.uniform(0, 2 * np.pi), max(0, rng.uniform(-1.5, 1.5))
            start = (gap + (gap > 0)) * np.array([np.cos(way), np.sin(way)])
            if sightlines.try_put(piece, stage.beside(piece, start, way), 0, most):
                break

    def edge(turn: float) -> float:
        """How far everything, the camera too, reaches in the direction `turn` from y."""
        way = _turn(turn)[:2, 1]
        reaches = (way @ place[:2] + np.hypot(*piece.extent[:2]) / 2 for piece, place in stage.heap.placed)
        return max([1.0, way @ stage.eye[:2] + 1, *reaches])

    turn, far = rng.uniform(-0.8, 0.8), 8 * stage.distance
    back, left, right = (edge(turn + side) + rng.exponential(1.5) for side in (0, np.pi / 2, -np.pi / 2))
    if rng.random() < 0.5:  # a table above the floor
        stage.add_slab((-left, -far, -0.2), (right, back, 0), turn)
        stage.add_slab((-far, -far, -far), (far, far, -rng.uniform(1, 5)), turn)
    else:
        stage.add_slab((-far, -far, -far), (far, far, 0), turn)
    if rng.random() < 0.6:
        stage.add_slab((-far, back, -far), (far, far, far), turn)


def _pile(stage: Stage, targets: Sequence[Mesh], occlusion: float | None) -> None:
    rng = stage.rng
    strangers = [stage.next_clutter(False, 1.2) for _ in range(max(0, 5 - len(targets)) + 3 * (not targets))]
    choices = []  # of orientations for each target; the one that settles lowest is taken
    for target in targets:
        if rng.random() < 0.35:
            rotations = [random_rotation(rng), random_rotation(rng)]
        else:
            rotations = [stage.resting(target, 35 * (rng.random() < 0.7))]
        choices.append([Piece.of(target, rotation / stage.size) for rotation in rotations])
    pieces = [*strangers, *(choice[0] for choice in choices)]
    covered = sum(np.isfinite(piece.under).sum() for piece in pieces) * CELL**2
    side = np.sqrt(covered * rng.uniform(0.7, 1.4))  # about two layers, given the gaps
    longest = max([1.2, *(target.diameter / stage.size for target in targets)])
    half = np.maximum(side * np.array([1.15, 0.87]) + 0.3, 1.25 * longest) / 2
    stage.lay_floor(targets, half.max())

    def lowest(piece: Piece) -> tuple[float, Piece, Array]:
        room = np.maximum(half - piece.extent[:2] / 2 - CELL, 0)
        places = stage.heap.landings(piece, rng.uniform(-room, room, (24, 2)))
        place = places[places[:, 2].argmin()]
        return _middle(piece, place)[2], piece, place

    for piece in strangers:
        stage.put(*lowest(piece)[1:])
    for choice in choices:
        stage.put(*min(map(lowest, choice), key=lambda landing: landing[0])[1:], target=True)

    top = max(place[2] + piece.extent[2] for piece, place in stage.heap.placed)
    focus, width = np.array([0, 0, top / 2]), 2.2 * half.max()
    stage.aim(focus, width, rng.uniform(65, 90))
    if occlusion:
        _Sightlines(stage, focus, width).hide(occlusion, upright=False)
    rim, wall, far = top * rng.uniform(0.6, 1.1), rng.uniform(0.03, 0.12), 8 * stage.distance
    for quarter in range(4):
        along, out = half[quarter % 2], half[1 - quarter % 2]
        stage.add_slab((-along - wall, out, -wall), (along + wall, out + wall, rim), quarter * np.pi / 2)
    stage.add_slab((-half[0], -half[1], -wall), (half[0], half[1], 0))
    stage.add_slab((-far, -far, -far), (far, far, -wall))


def _floating(stage: Stage, targets: Sequence[Mesh], occlusion: float | None) -> None:
    """A heap with gaps in it and no floor, seen from above."""
    rng = stage.rng
    stage.lay_floor(targets, 1.5)
    behind = int(rng.integers(3, 6))
    for number in range(behind):
        piece = stage.next_clutter(upright=False)
        stage.put(piece, stage.beside(piece, rng.uniform(-0.5, 0.5, 2) * min(number, 1), rng.uniform(0, 7)))
    _crowd(stage, targets, [random_rotation(rng) for _ in targets], lift=1.5)
    focus, width = stage.bounds()
    stage.aim(focus, width, 90)
    sightlines, share = _Sightlines(stage, focus, width), _share_to_hide(rng, occlusion)
    for _ in range(rng.integers(8, 15) - behind - sightlines.hide(share, upright=False, lift=0.4)):
        piece, way = stage.next_clutter(upright=False), rng.uniform(0, 2 * np.pi)
        spot = focus[:2] + rng.uniform(0.6, 1.5 + width / 2) * np.array([np.cos(way), np.sin(way)])
        place = stage.heap.landings(piece, spot[None])[0]
        place[2] = max(place[2], focus[2] + rng.uniform(-1.5, 0))
        sightlines.try_put(piece, place, 0, share + 0.06 * (share > 0))


ARRANGEMENTS = {"table": _table, "pile": _pile, "floating": _floating}
