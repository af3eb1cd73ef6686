"""Small patches of the example photos, warped to a pose and sought in another photo by correlation."""

from dataclasses import dataclass

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.triples import Vector, dot
from apercu.pose.photo.adjust import pixel, placed, turned
from apercu.pose.photo.picture import LEVELS

HALF, MAX_RADIUS = 5, 4  # of a patch and of the search, in pixels of the level that is searched
GRAZING = 0.15  # the cosine under which a surface is too oblique to compare
_SIDE = 2 * HALF + 1
_STRIDE = _SIDE + 2 * MAX_RADIUS + 1
_LENGTH = 224  # a patch as it lies in the window's rows, rounded up so that loops over it vectorise


@dataclass(frozen=True, eq=False)
class Album:
    """Views of the object with their poses. Grey is 0 where a view does not show it."""

    pyramids: Array  # (n, LEVELS, h, w)
    intrinsics: Array  # (n, 4)
    poses: Array  # (n, 4, 4) camera-from-model

    @classmethod
    def of(cls, greys: list[Array], intrinsics: Array, poses: Array) -> "Album":
        size = np.max([(2, 2), *(grey.shape for grey in greys)], 0)
        pyramids = np.zeros((len(greys), LEVELS, *size), np.uint8)
        for pyramid, grey in zip(pyramids, greys, strict=True):
            for level in pyramid:
                level[: grey.shape[0], : grey.shape[1]] = grey
                shown = cv2.pyrDown(cv2.compare(grey, np.zeros_like(grey), cv2.CMP_GT))
                grey = cv2.divide(cv2.pyrDown(grey), shown, scale=255) * (shown > 200)
        return cls(pyramids, np.array(intrinsics, float), np.array(poses, float))

    def sought(
        self,
        patches: Array,
        views: Array,
        pyramid: Array,
        camera: Camera,
        pose: Array,
        level: int,
        radius: int,
    ) -> tuple[Array, Array, Array]:
        """For (n, 2, 3) points with their normals: the pixel that fits best, its correlation, and its size.

        The correlation is NaN if the patch could not be compared, and 0 if it has no peak within `radius`.
        """
        known = self.pyramids, self.intrinsics, self.poses
        seen = pyramid, (camera.width, camera.height), camera.intrinsics, np.ascontiguousarray(pose)
        table = _seek(
            np.ascontiguousarray(patches, float), views.astype(np.int64), *known, *seen, level, radius
        )
        return table[:, :2], table[:, 2], table[:, 3]


@inline
def _in_view(patch: Array, pose: Array, shift: Vector, view: Array, lens: Array) -> tuple[float, float]:
    """The view's pixel for the patch's point, moved by `shift` along the camera's axes."""
    x = patch[0, 0] + pose[0, 0] * shift[0] + pose[1, 0] * shift[1] + pose[2, 0] * shift[2]
    y = patch[0, 1] + pose[0, 1] * shift[0] + pose[1, 1] * shift[1] + pose[2, 1] * shift[2]
    z = patch[0, 2] + pose[0, 2] * shift[0] + pose[1, 2] * shift[1] + pose[2, 2] * shift[2]
    return pixel((lens[0], lens[1], lens[2], lens[3]), placed(view, x, y, z))


@inline
def _slid(point: Vector, normal: Vector, x: float, y: float) -> Vector:
    """A shift across the line of sight, carried along that line back onto the surface."""
    back = (normal[0] * x + normal[1] * y) / dot(normal, point)
    return x - back * point[0], y - back * point[1], -back * point[2]


@routine
def _warp(
    grey: Array,
    origin: tuple[float, float],
    steps: tuple[float, float, float, float],
    patch: Array,
    mask: Array,
) -> float:
    """Fills `patch` with mean 0 and norm 1. Gives its number of pixels, or 0 if it is blank or cut short."""
    count = total = squares = 0.0
    for i in range(_SIDE):
        for j in range(_SIDE):
            x = origin[0] + (j - HALF) * steps[0] + (i - HALF) * steps[2]
            y = origin[1] + (j - HALF) * steps[1] + (i - HALF) * steps[3]
            value = shown = 0.0
            if 0 <= x < grey.shape[1] - 1 and 0 <= y < grey.shape[0] - 1:
                row, column = np.uint64(y), np.uint64(x)
                below, right, x, y = row + np.uint64(1), column + np.uint64(1), x - column, y - row
                a, b, c, d = grey[row, column], grey[row, right], grey[below, column], grey[below, right]
                shown = 1.0 if min(a, b, c, d) else 0.0
                value = shown * ((a * (1 - x) + b * x) * (1 - y) + (c * (1 - x) + d * x) * y)
            patch[i * _STRIDE + j], mask[i * _STRIDE + j] = value, shown
            count, total, squares = count + shown, total + value, squares + value * value
    spread = squares - total * total / max(count, 1)
    if count < 0.6 * _SIDE * _SIDE or spread < count:
        return 0.0
    mean, gain = np.float32(total / count), np.float32(1 / np.sqrt(spread))
    for k in range(_LENGTH):
        patch[k] = (patch[k] - mean) * gain * mask[k]
    return count


@inline
def _correlation(window: Array, patch: Array, mask: Array, count: float) -> float:
    product = total = squares = np.float32(0)
    for k in range(_LENGTH):
        value = window[k] * mask[k]
        product, total, squares = product + value * patch[k], total + value, squares + value * value
    return product / np.sqrt(max(np.float64(squares - total * total / count), np.float64(0)) + 0.5 * count)


@inline
def _summit(scores: Array, i: int, j: int) -> tuple[float, float]:
    """Of the quadric through a peak's neighbours."""
    dx, dy = (scores[i, j + 1] - scores[i, j - 1]) / 2, (scores[i + 1, j] - scores[i - 1, j]) / 2
    xx = 2 * scores[i, j] - scores[i, j + 1] - scores[i, j - 1] + 1e-4
    yy = 2 * scores[i, j] - scores[i + 1, j] - scores[i - 1, j] + 1e-4
    xy = (scores[i + 1, j - 1] + scores[i - 1, j + 1] - scores[i + 1, j + 1] - scores[i - 1, j - 1]) / 4
    size = max(xx * yy - xy * xy, 0.2 * xx * yy)
    return min(max((yy * dx - xy * dy) / size, -1.0), 1.0), min(max((xx * dy - xy * dx) / size, -1.0), 1.0)


@kernel
def _seek(
    patches: Array,
    views: Array,
    pyramids: Array,
    intrinsics: Array,
    poses: Array,
    pyramid: Array,
    size: tuple[int, int],
    lens: Intrinsics,
    pose: Array,
    finest: int,
    radius: int,
) -> Array:
    table, scores = np.full((len(patches), 4), np.nan), np.empty((2 * MAX_RADIUS + 1, 2 * MAX_RADIUS + 1))
    patch, mask = np.zeros(_LENGTH, np.float32), np.zeros(_LENGTH, np.float32)
    window, reach = np.zeros(_STRIDE * _STRIDE, np.float32), HALF + radius
    for n in range(len(patches)):
        own, view = patches[n], views[n]
        point, normal = (
            placed(pose, own[0, 0], own[0, 1], own[0, 2]),
            turned(pose, own[1, 0], own[1, 1], own[1, 2]),
        )
        if not (point[2] > 0 and -dot(point, normal) > GRAZING * np.sqrt(dot(point, point))):
            continue
        x, y = _in_view(own, pose, (0.0, 0.0, 0.0), poses[view], intrinsics[view])
        a, b = _in_view(
            own, pose, _slid(point, normal, point[2] / lens[0], 0.0), poses[view], intrinsics[view]
        )
        c, d = _in_view(
            own, pose, _slid(point, normal, 0.0, point[2] / lens[1]), poses[view], intrinsics[view]
        )
        a, b, c, d = a - x, b - y, c - x, d - y
        octaves = np.log2(abs(a * d - b * c) + 1e-12) / 2  # by which the view is finer than the photo
        level = max(finest, int(0.2 - octaves))
        theirs = max(int(octaves + level + 0.4), 0)
        if not (level < LEVELS and theirs < LEVELS):
            continue
        u, v = pixel(lens, point)
        pitch, gain = 2.0**level, 2.0 ** (level - theirs)
        if not (
            reach <= u / pitch < size[0] / pitch - reach - 1
            and reach <= v / pitch < size[1] / pitch - reach - 1
        ):
            continue
        column, row = int(u / pitch + 0.5), int(v / pitch + 0.5)
        du, dv = column * pitch - u, row * pitch - v
        origin = (x + a * du + c * dv) / 2.0**theirs, (y + b * du + d * dv) / 2.0**theirs
        count = _warp(pyramids[view, theirs], origin, (a * gain, b * gain, c * gain, d * gain), patch, mask)
        if not count:
            continue
        for i in range(2 * reach + 1):
            for j in range(2 * reach + 1):
                window[i * _STRIDE + j] = pyramid[level, row - reach + i, column - reach + j] - 128.0
        top, left, best = 0, 0, -1.0
        for i in range(2 * radius + 1):
            for j in range(2 * radius + 1):
                scores[i, j] = _correlation(window[i * _STRIDE + j :], patch, mask, count)
                if scores[i, j] > best:
                    top, left, best = i, j, scores[i, j]
        table[n, 0], table[n, 1], table[n, 2], table[n, 3] = u, v, 0.0, pitch
        if min(top, left) > 0 and max(top, left) < 2 * radius:
            du, dv = _summit(scores, top, left)
            table[n, 0], table[n, 1] = u + (left - radius + du) * pitch, v + (top - radius + dv) * pitch
            table[n, 2] = best
    return table
