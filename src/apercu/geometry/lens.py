"""Images moved between cameras: out of a distorting lens, and from a colour camera to a depth camera."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.errors import InputError
from apercu.geometry.camera import Camera, Intrinsics

_MARGIN = 0.25  # how far a rectified image may grow on each side, as a share of its size
_FOLD_SAMPLES = 500  # along the shorter side; a fold is a ring, so some sample lies close to it
_MAX_SIDE = 20_000  # OpenCV remaps with 16-bit coordinates


@dataclass(frozen=True, eq=False)
class Rectifier:
    """Between a real camera's images and those of `pinhole`, which has the same focal length.

    The pinhole's image grows to hold the corners that a wide lens squeezes in.
    """

    real: Camera
    pinhole: Camera
    sources: Array  # (h, w, 2) the real image's column and row for each of the pinhole's pixels

    def rectified(self, image: Array, *, smooth: bool = False) -> Array:
        """Only colour may be `smooth`: a blend of two depths is a point in mid-air."""
        return _remapped(image, self.sources, smooth)

    def unrectified(self, image: Array) -> Array:
        return _remapped(image, self._destinations, False)

    @cached_property
    def _destinations(self) -> Array:
        import cv2

        real = self.real
        pixels = np.indices((real.width, real.height), float).T.reshape(-1, 1, 2)
        lens = pixels, real.matrix, np.array(real.distortion)
        if real.lens == "fisheye":
            places = cv2.fisheye.undistortPoints(*lens, P=self.pinhole.matrix)
        else:
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function from OpenCV 5
            places = undistort(*lens, R=np.eye(3), P=self.pinhole.matrix, criteria=(3, 40, 0.01))
        return places.reshape(real.height, real.width, 2).astype(np.float32)


@lru_cache(maxsize=8)
def rectifier(real: Camera) -> Rectifier:
    import cv2

    if max(real.width, real.height) > _MAX_SIDE:
        raise InputError(
            f"distortion is removed only from images up to {_MAX_SIDE} pixels a side; scale it down"
        )
    across, down = int(_MARGIN * real.width), int(_MARGIN * real.height)
    wide = replace(real, cx=real.cx + across, cy=real.cy + down)
    size = real.width + 2 * across, real.height + 2 * down
    make_maps = cv2.fisheye.initUndistortRectifyMap if real.lens == "fisheye" else cv2.initUndistortRectifyMap
    x, y = make_maps(real.matrix, np.array(real.distortion), np.eye(3), wide.matrix, size, cv2.CV_32FC1)
    valid = _unfolded(x, y, wide) & (x >= -0.5) & (y >= -0.5)
    valid &= (x < real.width - 0.5) & (y < real.height - 0.5)
    if valid.sum() < 0.1 * real.width * real.height:
        raise InputError(
            f"the distortion {real.distortion} leaves little of the image; check its order and lens model"
        )
    rows, columns = np.flatnonzero(valid.any(1)), np.flatnonzero(valid.any(0))
    inside = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    sources = cv2.merge(
        [
            np.where(valid[inside], places[inside].clip(0, side - 1), np.float32(-10))
            for places, side in ((x, real.width), (y, real.height))
        ]
    )
    height, width = sources.shape[:2]
    centre = {"cx": wide.cx - columns[0], "cy": wide.cy - rows[0]}
    return Rectifier(
        real, replace(real, **centre, width=width, height=height, distortion=(), lens="brown"), sources
    )


def _unfolded(x: Array, y: Array, pinhole: Camera) -> Array:
    """Which pixels of a lens's maps are nearer to the axis than any at which they fold back.

    Past the field that it was fitted on, a lens polynomial turns round and would show the scene twice.
    """
    across = ((np.arange(x.shape[1]) - pinhole.cx) / pinhole.fx).astype(np.float32) ** 2
    down = ((np.arange(x.shape[0])[:, None] - pinhole.cy) / pinhole.fy).astype(np.float32) ** 2
    step = 1 + min(x.shape) // _FOLD_SAMPLES
    (x_down, x_across), (y_down, y_across) = (np.gradient(places[::step, ::step]) for places in (x, y))
    folded = x_across * y_down <= x_down * y_across
    return across < (across[::step] + down[::step])[folded].min(initial=np.inf) - down


def _remapped(image: Array, places: Array, smooth: bool) -> Array:
    import cv2

    if image.dtype == bool:
        return _remapped(image.astype(np.uint8), places, False) > 0
    return cv2.remap(image, places, None, cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)  # type: ignore[call-overload]


def pixels_seen_by(other: Camera, other_from_camera: Array, camera: Camera, depth: Array) -> Array:
    """(h, w) flat index of the pixel of `other` that shows each pixel of `depth`, or -1 if none does."""
    scale = min(1.0, camera.fx / other.fx)  # a finer depth buffer than the depth itself would have gaps
    size = other.height, other.width
    return _match_pixels(depth, camera.intrinsics, other_from_camera, other.intrinsics, size, scale)


@kernel
def _match_pixels(
    depth: Array,
    intrinsics: Intrinsics,
    pose: Array,
    other: Intrinsics,
    size: tuple[int, int],
    scale: float,
) -> Array:
    fx, fy, cx, cy = intrinsics
    matches = np.full(depth.shape, -1, np.int32)
    nearest = np.full((int(size[0] * scale) + 3, int(size[1] * scale) + 3), np.inf, np.float32)
    slack = 1 + 8 / (other[0] * scale)  # the depth that a steep surface gains over a cell and its neighbour
    for stage in range(2):  # fill the depth buffer, then test against it
        for row in range(depth.shape[0]):
            for column in range(depth.shape[1]):
                z = depth[row, column]
                x, y = (column - cx) / fx * z, (row - cy) / fy * z
                there = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3]
                across = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) / there
                down = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) / there
                u, v = across * other[0] + other[2] + 0.5, down * other[1] + other[3] + 0.5
                if not (z > 0 and there > 0 and 0 <= u < size[1] and 0 <= v < size[0]):
                    continue
                if stage == 0:
                    for corner in range(4):
                        i, j = int(v * scale + 0.5) + corner // 2, int(u * scale + 0.5) + corner % 2
                        nearest[i, j] = min(nearest[i, j], there)
                elif there <= slack * nearest[int(v * scale) + 1, int(u * scale) + 1]:
                    matches[row, column] = int(v) * size[1] + int(u)
    return matches
