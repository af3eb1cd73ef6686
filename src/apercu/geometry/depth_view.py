"""One depth image of a cloud."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.cloud import Cloud
from apercu.geometry.poses import moved

MAX_PIXELS = 6_000_000  # a view that would have more is made coarser
_LAYER = 5.0  # the thickness of one surface, in pixel widths
_PINHOLE = 2  # gaps up to twice this many pixels across are closed

_NO_IMAGE = np.empty((0, 0, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class DepthView:
    camera: Camera
    depth: Array  # (h, w) float32, 0 where there is nothing
    color: Array | None
    view_from_cloud: Array  # (4, 4) float64
    sees_free_space: bool = False  # whether the sensor stood here, so that the space before `depth` is empty

    def shows(self, points: Array) -> Array:
        """Whether each of (n, 3) points, in the cloud's frame, lies in the image with nothing before it."""
        local = moved(self.view_from_cloud, points)
        with np.errstate(divide="ignore", invalid="ignore"):
            pixels = np.rint(self.camera.project(local))
        shown = (local[:, 2] > 0) & ((pixels >= 0) & (pixels < self.depth.shape[::-1])).all(1)
        columns, rows = pixels[shown].astype(int).T
        shown[shown] = local[shown, 2] <= self.depth[rows, columns] * (1 + _LAYER / self.camera.fx)
        return shown


def lattice_view(cloud: Cloud, view_from_cloud: Array, sample: Array, finest: float) -> DepthView | None:
    """The depth image that the cloud was lifted from, if the rays to its `sample` lie on a grid of pixels."""
    x, y, z = moved(view_from_cloud, sample).T
    ahead = z > 0
    if ahead.mean() < 0.99 or len(z) < 64:
        return None
    x, y, z = x[ahead], y[ahead], z[ahead]
    across = _lattice(x / z)
    down = across and _lattice(y / z)
    if across is None or down is None:
        return None
    (fx, cx, wide), (fy, cy, high) = across, down
    if (stride := int(finest * fx / np.median(z[::8]))) > 1:
        fx, fy, cx, cy = fx / stride, fy / stride, (cx + 0.5) / stride - 0.5, (cy + 0.5) / stride - 0.5
    camera = _framing(cloud, view_from_cloud, (fx, fy, cx, cy), 1.5 * max(wide, high))
    if camera is None:
        return None
    depth, color = _drawn(cloud, view_from_cloud, camera, blend=stride > 1 or camera.fx != fx)
    filled = depth > 0
    if np.count_nonzero(filled[1:] & filled[:-1]) < 0.6 * np.count_nonzero(filled):
        return None  # thinned out since it was lifted
    return DepthView(camera, depth, color, view_from_cloud, sees_free_space=True)


def splatted(cloud: Cloud, view_from_cloud: Array, pitch: float, field: float) -> DepthView | None:
    """The front layer of the cloud without pinholes, or None if none of it is in view.

    `pitch` is the angle of a pixel, and `field` the tangent of the widest angle off the axis.
    """
    camera = _framing(cloud, view_from_cloud, (1 / pitch, 1 / pitch, 0.0, 0.0), field)
    if camera is None:
        return None
    depth, color = _drawn(cloud, view_from_cloud, camera, blend=True)
    depth = _without_pinholes(
        depth, _closed(depth), _LAYER / camera.fx, _NO_IMAGE if color is None else color
    )
    return DepthView(camera, depth, color, view_from_cloud)


def _lattice(tangents: Array) -> tuple[float, float, float] | None:
    """The focal length and centre that make whole pixels of the tangents, and the widest of those."""
    tangents = np.sort(tangents)
    trim = len(tangents) // 200
    tangents = tangents[trim : len(tangents) - trim]
    steps = np.diff(tangents)
    real_steps = np.sort(steps[steps > 2e-5])  # smaller ones are rounding within a column
    if not 8 <= len(real_steps) < 0.9 * len(steps):
        return None
    pixels = np.r_[0, np.cumsum(np.rint(steps / real_steps[len(real_steps) // 4]))]
    focal = pixels[-1] / (tangents[-1] - tangents[0])
    centre = -focal * tangents[0]
    if np.mean(np.abs(focal * tangents + centre - pixels) < 0.05) < 0.98:
        return None
    return float(focal), float(centre), float(max(-tangents[0], tangents[-1]))


def _framing(cloud: Cloud, pose: Array, intrinsics: Intrinsics, field: float) -> Camera | None:
    """The camera whose pixels are those of `intrinsics`, cropped to the points within `field`."""
    left, right, top, bottom = _extent(cloud.points, pose, float(field))
    if left > right:
        return None
    fx, fy, cx, cy = intrinsics
    coarser = max(1.0, np.sqrt((right - left) * fx * (bottom - top) * fy / MAX_PIXELS))
    fx, fy = fx / coarser, fy / coarser
    cx, cy = cx - round(left * fx + cx), cy - round(top * fy + cy)
    return Camera(
        fx=fx, fy=fy, cx=cx, cy=cy, width=round(right * fx + cx) + 1, height=round(bottom * fy + cy) + 1
    )


def _drawn(cloud: Cloud, pose: Array, camera: Camera, *, blend: bool) -> tuple[Array, Array | None]:
    """The nearest point in each pixel; with `blend`, the mean depth of that point's layer."""
    depth = np.full((camera.height, camera.width), np.inf, np.float32)
    color = _NO_IMAGE if cloud.colors is None else np.zeros((*depth.shape, 3), np.uint8)
    colors = np.empty((0, 3), np.uint8) if cloud.colors is None else cloud.colors
    _draw(cloud.points, colors, pose, camera.intrinsics, _LAYER / camera.fx * blend, depth, color)
    return depth, None if cloud.colors is None else color


def _closed(depth: Array) -> Array:
    """The depth of the nearest surface that surrounds each pixel: a morphological closing."""
    import cv2

    window = np.ones((2 * _PINHOLE + 1,) * 2, np.uint8)
    far = np.pad(np.where(depth > 0, depth, np.float32(3e38)), _PINHOLE, constant_values=3e38)
    return cv2.morphologyEx(far, cv2.MORPH_OPEN, window)[_PINHOLE:-_PINHOLE, _PINHOLE:-_PINHOLE].copy()


@inline
def _ray(points: Array, index: int, pose: Array) -> tuple[float, float, float]:
    """A point's tangents across and down, and its depth, which is not above zero unless the point is real."""
    x, y, z = points[index, 0], points[index, 1], points[index, 2]
    depth = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3]
    scale = 1 / depth
    across = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) * scale
    down = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) * scale
    return across, down, depth if depth < 1e30 and (z != 0 or x != 0 or y != 0) else 0.0


@kernel
def _extent(points: Array, pose: Array, field: float) -> tuple[float, float, float, float]:
    left, right, top, bottom = np.inf, -np.inf, np.inf, -np.inf
    for index in range(len(points)):
        across, down, depth = _ray(points, index, pose)
        if depth > 0 and abs(across) <= field and abs(down) <= field:
            left, right = min(left, across), max(right, across)
            top, bottom = min(top, down), max(bottom, down)
    return left, right, top, bottom


@kernel
def _draw(
    points: Array,
    colors: Array,
    pose: Array,
    intrinsics: Intrinsics,
    layer: float,
    depth: Array,
    color: Array,
) -> None:
    fx, fy, cx, cy = intrinsics
    height, width = depth.shape
    sums = np.zeros((height if layer else 0, width, 2), np.float32)  # depths behind the nearest, and counts
    for stage in range(2 if layer else 1):
        for index in range(len(points)):
            across, down, z = _ray(points, index, pose)
            u, v = across * fx + cx + 0.5, down * fy + cy + 0.5
            if not (z > 0 and 0 <= u < width and 0 <= v < height):
                continue
            row, column = np.uint32(v), np.uint32(u)
            if stage == 0:
                if len(colors) and z < depth[row, column]:
                    for channel in range(3):
                        color[row, column, channel] = colors[index, channel]
                depth[row, column] = min(depth[row, column], np.float32(z))
            elif z <= depth[row, column] * (1 + layer):
                sums[row, column, 0] += z - depth[row, column]
                sums[row, column, 1] += 1
    for i in range(height):
        for j in range(width):
            behind = sums[i, j, 0] / max(sums[i, j, 1], 1) if layer else 0
            depth[i, j] = 0 if depth[i, j] == np.inf else depth[i, j] + behind


@kernel
def _without_pinholes(depth: Array, closed: Array, layer: float, color: Array) -> Array:
    """Where a surface surrounds an empty pixel, or one that shows what is behind it, its points fill it."""
    height, width = depth.shape
    out = depth.copy()
    for row in range(height):
        for column in range(width):
            front = closed[row, column]
            if front > 1e38 or 0 < depth[row, column] <= front * (1 + layer):
                continue
            total, weights, heaviest = 0.0, 0.0, 0.0
            for i in range(max(row - _PINHOLE, 0), min(row + _PINHOLE + 1, height)):
                for j in range(max(column - _PINHOLE, 0), min(column + _PINHOLE + 1, width)):
                    if (
                        depth[i, j] > 0
                        and abs(depth[i, j] - front) <= front * layer
                        and (i != row or j != column)
                    ):
                        weight = 1 / ((i - row) ** 2 + (j - column) ** 2) ** 2
                        total, weights = total + weight * depth[i, j], weights + weight
                        if len(color) and weight > heaviest:
                            heaviest = weight
                            for channel in range(3):
                                color[row, column, channel] = color[i, j, channel]
            if weights > 0:
                out[row, column] = total / weights
    return out
