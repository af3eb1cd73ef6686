"""A photo as sources read it: grey, and of bounded size."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.frame import Frame

LONG_SIDE = 1024  # pixels; a larger photo is reduced to this
LEVELS = 4  # of a pyramid, each half the size of the one before


@dataclass(frozen=True, eq=False)
class Picture:
    grey: Array
    camera: Camera

    @classmethod
    def of(cls, frame: Frame) -> "Picture":
        """At the frame's own size."""
        assert frame.color is not None and frame.camera is not None
        return cls(cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY), frame.camera)

    @property
    def long_side(self) -> int:
        return max(self.grey.shape)

    def within(self, long_side: float) -> "Picture":
        """Reduced, if it is larger."""
        return self.scaled(long_side / self.long_side) if long_side < self.long_side else self

    def scaled(self, factor: float) -> "Picture":
        camera = scaled_camera(self.camera, factor)
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        return Picture(cv2.resize(self.grey, (camera.width, camera.height), interpolation=method), camera)

    def cropped(self, left: int, top: int, width: int, height: int) -> "Picture":
        grey = np.ascontiguousarray(self.grey[top : top + height, left : left + width])
        (height, width), cx, cy = grey.shape, self.camera.cx - left, self.camera.cy - top
        return Picture(grey, replace(self.camera, cx=cx, cy=cy, width=width, height=height))

    def stretched(self) -> "Picture":
        """With its greys spread over the whole range, so that one threshold suits dim and bright photos."""
        dark, light = np.quantile(self.grey[::4, ::4], [0.005, 0.995])
        table = (np.arange(256) - dark) * (255 / max(light - dark, 40))
        return Picture(cv2.LUT(self.grey, table.clip(0, 255).round().astype(np.uint8)), self.camera)

    @cached_property
    def pyramid(self) -> Array:
        """(LEVELS, h, w). Each level lies in the top left corner; its pixel i is at i * 2^level."""
        levels, grey = np.zeros((LEVELS, *self.grey.shape), np.uint8), self.grey
        for level in levels:
            level[: grey.shape[0], : grey.shape[1]] = grey
            grey = cv2.pyrDown(grey)
        return levels


def scaled_camera(camera: Camera, factor: float) -> Camera:
    return camera.resized(max(round(camera.width * factor), 1), max(round(camera.height * factor), 1))


def zoomed(camera: Camera, zoom: float) -> Camera:
    """With `zoom` times the focal length."""
    return camera if zoom == 1 else replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom)


def rays(intrinsics: Intrinsics | Array, pixels: Array, zoom: float = 1.0) -> Array:
    """(..., 3) points at unit depth."""
    fx, fy, cx, cy = intrinsics
    flat = (pixels - (cx, cy)) / (fx * zoom, fy * zoom)
    return np.concatenate([flat, np.ones_like(flat[..., :1])], -1)


def values_at(image: Array, pixels: Array) -> Array:
    """Of the nearest pixel that lies in the image."""
    columns, rows = np.moveaxis(np.rint(pixels).clip(0, np.array(image.shape[1::-1]) - 1).astype(int), -1, 0)
    return image[rows, columns]
