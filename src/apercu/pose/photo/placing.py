"""Geometric matching: lay each landmark on each anchor, and slide it along the line of sight.

At each distance a few probes of the wire frame are looked up in a map of how surprising a segment of their
direction would be there. Near probes are tried first, and the rest only where those agree.
"""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine
from apercu.geometry.camera import Camera
from apercu.geometry.poses import inverse, pose_from
from apercu.pose.photo.landmarks import NEAR_PROBES, Landmarks
from apercu.pose.photo.picture import rays, scaled_camera
from apercu.pose.photo.segments import Segments
from apercu.pose.photo.tables import Columns

DIRECTIONS = 8
MAP_SIDE = 448
SHORTEST_PX = (7, 18, 40)  # segment in each layer of the map
LAYER_FROM = (20.0, 55.0)  # the length of an edge, in the map's pixels, from which it reads the next layer
FOUND = 0.55  # the chance that a point of a true edge lies on a segment
UNIT = 16  # of the map, for one of log-odds
DEPTHS, FINE_DEPTHS = 64, 8
DEPTH_RANGE = (0.2, 1.5)  # times the depth at which the landmark's arms are as long as the anchor's
STEREO_RANGE = (0.9, 1.1)  # times a measured depth
MIN_SIZE = 0.15  # of the object's diameter, as a share of the photo's long side
PROMISING = 1.5  # log-odds of the near probes
_HOPELESS = -8 * UNIT


def surprise_map(segments: Segments, camera: Camera) -> Array:
    """(layers, DIRECTIONS, h, w) log-likelihood ratios of an edge against clutter, with a blank border."""
    small = _map_camera(camera)
    ends = (segments.ends + 0.5) * (small.width / camera.width, small.height / camera.height) - 0.5
    x, y = (segments.lines[:, 2:4] * np.where(segments.lines[:, 3:4] < 0, -1, 1)).T
    turns = (1 - x / (np.abs(x) + np.abs(y))) * DIRECTIONS / 2
    near, clutter = np.mgrid[:256, :256] / 255
    clutter = clutter.clip(0.06, FOUND)
    odds = np.log(near * FOUND / clutter + (1 - near) * (1 - FOUND) / (1 - clutter))
    table = np.rint(odds * UNIT).astype(np.int8).ravel()
    surprise = np.zeros((len(SHORTEST_PX), DIRECTIONS, small.height, small.width), np.int8)
    for direction in range(DIRECTIONS):
        off = np.abs((turns - direction + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2)
        for layer, shortest in zip(surprise[:, direction], SHORTEST_PX, strict=True):
            drawn = np.zeros(layer.shape, np.uint8)
            lines = np.rint(ends[(off < 0.7) & (segments.lengths > shortest)] * 16).astype(np.int32)
            cv2.polylines(drawn, list(lines), False, (255,), 1, cv2.LINE_8, 4)
            close = cv2.blur(cv2.dilate(drawn, np.ones((3, 3), np.uint8)), (3, 3))
            pairs = close.astype(np.uint16) * 256 + cv2.blur(close, (21, 21))
            layer[1:-1, 1:-1] = table.take(pairs)[1:-1, 1:-1]
    return surprise


def ranks_within(groups: Array, scores: Array) -> Array:
    """For each, how many of its group score higher."""
    order, ranks = np.lexsort((-scores, groups)), np.empty(len(scores), int)
    ranks[order] = np.arange(len(scores)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _map_camera(camera: Camera) -> Camera:
    return scaled_camera(camera, min(MAP_SIDE / max(camera.width, camera.height), 1))


def placements(
    landmarks: Landmarks, diameter: float, anchors: Columns, surprise: Array, camera: Camera, count: int
) -> tuple[Array, Array, Array]:
    """The `count` best poses, with the anchor and the score of each."""
    small, zooms = _map_camera(camera), anchors["zoom"]
    sight = rays(camera.intrinsics, anchors["pixel"])
    sight[:, :2] /= zooms[:, None]
    even = (landmarks.arms / anchors["arms"][:, None]).min(-1)
    ranges, measured = even[..., None] * DEPTH_RANGE, np.isfinite(anchors["depth"])
    ranges[measured] = anchors["depth"][measured, None, None] * STEREO_RANGE
    ranges = np.minimum(ranges, diameter * camera.fx / (MIN_SIZE * max(camera.width, camera.height)))
    ranges[anchors["round"][:, None] != landmarks.round] = 0
    lenses = np.array(small.intrinsics) * np.c_[zooms, zooms, np.ones((len(zooms), 2))]
    frames = np.ascontiguousarray(anchors["frame"])
    scores, depths = _slide(
        frames, sight, lenses, ranges, landmarks.probes, surprise.ravel(), surprise.shape[2:]
    )
    anchor, landmark = np.nonzero(scores > _HOPELESS)
    # A close view has fewer probes in the photo, and so lower scores. Each octave of distance takes its turn.
    behind = ranks_within(np.floor(np.log2(depths[anchor, landmark] / diameter)), scores[anchor, landmark])
    best = np.lexsort((-scores[anchor, landmark], behind))[:count]
    anchor, landmark = anchor[best], landmark[best]
    camera_from_landmark = pose_from(frames[anchor], sight[anchor] * depths[anchor, landmark, None])
    poses = camera_from_landmark @ inverse(landmarks.model_from_landmark)[landmark]
    return poses, anchor, scores[anchor, landmark] / UNIT


@inline
def _in_camera(frame: Array, probes: Array, n: int, row: int) -> tuple[np.float32, np.float32, np.float32]:
    x, y, z = probes[n, row, 0], probes[n, row, 1], probes[n, row, 2]
    return (
        np.float32(frame[0, 0] * x + frame[0, 1] * y + frame[0, 2] * z),
        np.float32(frame[1, 0] * x + frame[1, 1] * y + frame[1, 2] * z),
        np.float32(frame[2, 0] * x + frame[2, 1] * y + frame[2, 2] * z),
    )


@routine
def _probe(
    frame: Array,
    sight: Array,
    lens: Array,
    probes: Array,
    depths: Array,
    values: Array,
    size: tuple[int, int],
    places: Array,
    scores: Array,
) -> None:
    """The sum over the probes that face the camera, at each depth. In single precision, to vectorise."""
    height, width = np.int32(size[0]), np.int32(size[1])
    zero, one, half = np.float32(0), np.float32(1), np.float32(DIRECTIONS / 2)
    fx, fy, cx, cy = (
        np.float32(lens[0]),
        np.float32(lens[1]),
        np.float32(lens[2] + 0.5),
        np.float32(lens[3] + 0.5),
    )
    right, bottom, u, v = (
        np.float32(width - 1),
        np.float32(height - 1),
        np.float32(sight[0]),
        np.float32(sight[1]),
    )
    middle = depths[len(depths) // 2]
    for k in range(len(depths)):
        scores[k] = 0
    for n in range(len(probes)):
        x, y, z = _in_camera(frame, probes, n, 0)
        dx, dy, dz = _in_camera(frame, probes, n, 1)
        if dx == 0 and dy == 0 and dz == 0:
            break
        away = np.inf
        for side in range(2, 4):
            nx, ny, nz = _in_camera(frame, probes, n, side)
            away = min(away, nx * (x + middle * u) + ny * (y + middle * v) + nz * (z + middle))
        if away > 0:
            continue
        for k in range(len(depths)):
            nearness = one / max(z + depths[k], np.float32(1e-9))
            a, b = (x + depths[k] * u) * nearness, (y + depths[k] * v) * nearness
            tx, ty = dx - a * dz, dy - b * dz
            turn = (one - (tx if ty > zero else -tx) / (abs(tx) + abs(ty) + np.float32(1e-12))) * half
            direction = np.int32(turn + np.float32(0.5)) & np.int32(DIRECTIONS - 1)
            length = (abs(tx) + abs(ty)) * nearness * fx
            direction += DIRECTIONS * (
                (length > np.float32(LAYER_FROM[0])) + (length > np.float32(LAYER_FROM[1]))
            )
            column = np.int32(min(max(a * fx + cx, zero), right))
            row = np.int32(min(max(b * fy + cy, zero), bottom))
            places[k] = (direction * height + row) * width + column
        for k in range(len(depths)):
            scores[k] += values[places[k]]


@kernel
def _slide(
    frames: Array,
    sight: Array,
    lenses: Array,
    ranges: Array,
    probes: Array,
    values: Array,
    size: tuple[int, int],
) -> tuple[Array, Array]:
    """The best score and its depth, for each anchor and landmark."""
    best, best_depth = np.full(ranges.shape[:2], _HOPELESS, np.int32), np.zeros(ranges.shape[:2])
    depths, fine = np.empty(DEPTHS, np.float32), np.empty(FINE_DEPTHS, np.float32)
    places, scores, totals = (
        np.empty(DEPTHS, np.uint32),
        np.empty(DEPTHS, np.int32),
        np.empty(DEPTHS, np.int32),
    )
    for a in range(len(frames)):
        for m in range(len(probes)):
            if not ranges[a, m, 1] > ranges[a, m, 0]:
                continue
            depth, ratio = ranges[a, m, 0], (ranges[a, m, 1] / ranges[a, m, 0]) ** (1 / (DEPTHS - 1))
            for k in range(DEPTHS):
                depths[k], depth = depth, depth * ratio
            _probe(
                frames[a], sight[a], lenses[a], probes[m, :NEAR_PROBES], depths, values, size, places, scores
            )
            peak = 0
            for k in range(DEPTHS):
                peak = k if scores[k] > scores[peak] else peak
            if scores[peak] < PROMISING * UNIT:
                continue
            for k in range(FINE_DEPTHS):
                fine[k] = depths[peak] * (1 + 0.011 * (k - (FINE_DEPTHS - 1) / 2))
            _probe(frames[a], sight[a], lenses[a], probes[m], fine, values, size, places, totals)
            for k in range(FINE_DEPTHS):
                if totals[k] > best[a, m]:
                    best[a, m], best_depth[a, m] = totals[k], fine[k]
    return best, best_depth
