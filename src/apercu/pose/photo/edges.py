"""The model's edges as a pose shows them in a photo: in the frame, facing the camera and not hidden."""

from collections.abc import Iterator

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.mesh import Mesh
from apercu.geometry.render import render
from apercu.geometry.triples import Vector, dot, minus
from apercu.pose.photo.adjust import pixel, placed, turned
from apercu.pose.photo.picture import scaled_camera
from apercu.pose.photo.wireframe import Kind, WireFrame

MAX_SAMPLES = 6000
NOTHING_HIDDEN = np.full((1, 1), np.inf, np.float32)
_OUTLINE = int(Kind.OUTLINE)
_GRAZING = 0.03  # the cosine under which a face is seen edge-on
_DEPTH_SIDE = 200


def farthest_seen(surface: Mesh, camera: Camera, pose: Array) -> Array:
    """A small image of the depths past which a point is hidden."""
    small = scaled_camera(camera, _DEPTH_SIDE / max(camera.width, camera.height))
    depth = render(small, [surface], [pose]).depth
    depth[depth == 0] = np.inf
    return cv2.dilate(depth, np.ones((3, 3), np.uint8)) + np.float32(0.01 * surface.diameter)


def predicted(
    wire: WireFrame, camera: Camera, pose: Array, spacing_px: float, limits: Array = NOTHING_HIDDEN
) -> Array:
    """Rows of (X, Y, Z, edge, pixels that it stands for) along the edges that show."""
    size = camera.width, camera.height
    lines = wire.ends, wire.normals, wire.kinds
    return _predict(*lines, np.ascontiguousarray(pose), camera.intrinsics, size, limits, float(spacing_px))


def unbroken(samples: Array, pixels: Array) -> Iterator[tuple[int, Array]]:
    """The edge and the (2, 2) ends of each run of `predicted` samples, given their pixels."""
    steps = np.linalg.norm(np.diff(pixels, axis=0), axis=1)
    breaks = (np.diff(samples[:, 3]) != 0) | (steps > 1.5 * samples[1:, 4])
    for run in np.split(np.arange(len(samples)), np.flatnonzero(breaks) + 1):
        if len(run):
            start, end = pixels[run[[0, -1]]]
            half = (end - start) / (2 * len(run) - 2) if len(run) > 1 else np.full(2, 0.5)
            yield int(samples[run[0], 3]), np.array([start - half, end + half])


@inline
def _clipped(low: float, high: float, start: float, end: float) -> tuple[float, float]:
    """Narrows a range along an edge to where a linear function, given at both ends, is positive."""
    if start < 0 and end < 0:
        return 1.0, 0.0
    if start < 0:
        return max(low, start / (start - end)), high
    return low, min(high, start / (start - end)) if end < 0 else high


@inline
def _shows(normals: Array, edge: int, kind: int, pose: Array, point: Vector) -> bool:
    first = -dot(turned(pose, normals[edge, 0, 0], normals[edge, 0, 1], normals[edge, 0, 2]), point)
    second = -dot(turned(pose, normals[edge, 1, 0], normals[edge, 1, 1], normals[edge, 1, 2]), point)
    if kind == _OUTLINE:
        return first * second < 0
    return first == 0 or max(first, second) > _GRAZING * np.sqrt(dot(point, point))


@kernel
def _predict(
    ends: Array,
    normals: Array,
    kinds: Array,
    pose: Array,
    lens: Intrinsics,
    size: tuple[int, int],
    limits: Array,
    spacing: float,
) -> Array:
    samples, count = np.empty((MAX_SAMPLES, 5)), 0
    for edge in range(len(ends)):
        a = placed(pose, ends[edge, 0, 0], ends[edge, 0, 1], ends[edge, 0, 2])
        b = placed(pose, ends[edge, 1, 0], ends[edge, 1, 1], ends[edge, 1, 2])
        if not _shows(normals, edge, kinds[edge], pose, a):
            continue
        low, high = 0.0, 1.0
        for axis in range(2):
            before, after = lens[2 + axis] - 4, size[axis] - 5 - lens[2 + axis]
            start, end = lens[axis] * a[axis], lens[axis] * b[axis]
            low, high = _clipped(low, high, before * a[2] + start, before * b[2] + end)
            low, high = _clipped(low, high, after * a[2] - start, after * b[2] - end)
        run = minus(b, a)
        near, far = a[2] + low * run[2], a[2] + high * run[2]
        if not (low < high and min(near, far) > 0):
            continue
        u, v = pixel(lens, (a[0] + low * run[0], a[1] + low * run[1], near))
        x, y = pixel(lens, (a[0] + high * run[0], a[1] + high * run[1], far))
        length = np.hypot(x - u, y - v)
        pieces = int(length / spacing + 0.9) if length < 1e5 else 0
        for piece in range(min(pieces, MAX_SAMPLES - count)):
            share = (piece + 0.5) / pieces
            along = low + (high - low) * share * near / (share * near + (1 - share) * far)
            row = int((v + share * (y - v)) * limits.shape[0] / size[1])
            column = int((u + share * (x - u)) * limits.shape[1] / size[0])
            row, column = min(max(row, 0), limits.shape[0] - 1), min(max(column, 0), limits.shape[1] - 1)
            if a[2] + along * run[2] < limits[row, column]:
                for axis in range(3):
                    samples[count, axis] = (1 - along) * ends[edge, 0, axis] + along * ends[edge, 1, axis]
                samples[count, 3], samples[count, 4] = edge, length / pieces
                count += 1
    return samples[:count]
