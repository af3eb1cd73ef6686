"""The kinds of training scene: a table, a pile in a bin, and objects in the air. Lengths are in diameters."""

from collections.abc import Sequence

import numpy as np

from apercu.arrays import Array
from apercu.geometry.heap import CELL, Piece
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import random_rotation
from apercu.geometry.stage import Sightlines, Stage, middle_of, turned, unit_box

_MAX_HIDDEN = 0.7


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
            Piece.of(unit_box(), turned(rng.uniform(0, 7)) * rng.uniform((0.6, 0.6, 0.15), 1.2)), np.zeros(3)
        )
    _crowd(stage, targets, [stage.resting(target, 40 * (rng.random() < 0.15)) for target in targets])
    focus, width = stage.bounds()
    stage.aim(focus, width, rng.uniform(18, 65) if rng.random() < 0.75 else rng.uniform(65, 90))

    sightlines, share = Sightlines(stage, focus, width), _share_to_hide(rng, occlusion)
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
        way = turned(turn)[:2, 1]
        reaches = (way @ place[:2] + np.hypot(*piece.extent[:2]) / 2 for piece, place in stage.heap.placed)
        return max(1.0, float(way @ stage.eye[:2]) + 1, *map(float, reaches))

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
        return middle_of(piece, place)[2], piece, place

    for piece in strangers:
        stage.put(*lowest(piece)[1:])
    for choice in choices:
        stage.put(*min(map(lowest, choice), key=lambda landing: landing[0])[1:], target=True)

    top = max(place[2] + piece.extent[2] for piece, place in stage.heap.placed)
    focus, width = np.array([0, 0, top / 2]), 2.2 * half.max()
    stage.aim(focus, width, rng.uniform(65, 90))
    if occlusion:
        Sightlines(stage, focus, width).hide(occlusion, upright=False)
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
    sightlines, share = Sightlines(stage, focus, width), _share_to_hide(rng, occlusion)
    for _ in range(rng.integers(8, 15) - behind - sightlines.hide(share, upright=False, lift=0.4)):
        piece, way = stage.next_clutter(upright=False), rng.uniform(0, 2 * np.pi)
        spot = focus[:2] + rng.uniform(0.6, 1.5 + width / 2) * np.array([np.cos(way), np.sin(way)])
        place = stage.heap.landings(piece, spot[None])[0]
        place[2] = max(place[2], focus[2] + rng.uniform(-1.5, 0))
        sightlines.try_put(piece, place, 0, share + 0.06 * (share > 0))


ARRANGEMENTS = {"table": _table, "pile": _pile, "floating": _floating}
