"""A calibrated camera, with OpenCV's axes: x right, y down, z forward."""

import math
from dataclasses import dataclass, replace

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError

MAX_PIXELS = 200_000_000
# The number of coefficients that each lens model may have, in OpenCV's order.
LENS_MODELS = {"brown": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}


Intrinsics = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class Camera:
    """Intrinsics in pixels; (0, 0) is the centre of the first pixel.

    `project` and `lift` are the ideal pinhole. A `Frame` removes `distortion` from its images.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    distortion: tuple[float, ...] = ()
    lens: str = "brown"
    depth_scale: float | None = None  # metres a count, where the camera's file states it
    focal_is_estimate: bool = False  # of a photo without calibration, whose focal length a search may refine

    def __post_init__(self) -> None:
        try:
            for name, kind in {"fx": float, "fy": float, "cx": float, "cy": float}.items():
                object.__setattr__(self, name, kind(getattr(self, name)))
            for name in ("width", "height"):
                object.__setattr__(self, name, int(getattr(self, name)))
            object.__setattr__(self, "distortion", tuple(map(float, np.ravel(self.distortion))))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"a camera's values must be numbers: {error}") from error
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not all(map(math.isfinite, numbers)) or min(self.fx, self.fy, self.width, self.height) <= 0:
            raise InputError(f"a camera needs finite values, and a focal length and size above zero: {self}")
        if self.width * self.height > MAX_PIXELS:
            raise InputError(
                f"a camera of {self.width}x{self.height} is past the limit of {MAX_PIXELS:,} pixels"
            )
        if self.lens not in LENS_MODELS:
            raise InputError(f"unknown lens model '{self.lens}'; use one of: {', '.join(LENS_MODELS)}")
        if len(self.distortion) not in LENS_MODELS[self.lens]:
            raise InputError(
                f"the '{self.lens}' lens model takes {' or '.join(map(str, LENS_MODELS[self.lens]))} "
                f"coefficients, not {len(self.distortion)}"
            )

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def intrinsics(self) -> Intrinsics:
        """(fx, fy, cx, cy), the form that kernels take."""
        return self.fx, self.fy, self.cx, self.cy

    @property
    def is_pinhole(self) -> bool:
        return self.lens == "brown" and not any(self.distortion)

    def project(self, points: Array) -> Array:
        """(..., 2) pixels as (column, row) from (..., 3) camera-frame points."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def lift(self, columns: Array, rows: Array, depth: Array) -> Array:
        """(..., 3) camera-frame points."""
        return np.stack(
            [(columns - self.cx) * depth / self.fx, (rows - self.cy) * depth / self.fy, depth], -1
        )

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of this one's image, resampled to another size."""
        across, down = width / self.width, height / self.height
        return replace(
            self,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
            width=width,
            height=height,
        )
