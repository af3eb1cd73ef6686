"""A frame as a picture to draw on: its colour, its depth shaded, or a view of its cloud."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.poses import moved

if TYPE_CHECKING:
    from apercu.pose.found import Found

SIDES = (640, 2048)  # a picture's longer side is brought within these
_NOTHING, _NEAR, _FAR = np.array([(24, 27, 34), (244, 240, 230), (104, 124, 156)], np.float32)


@dataclass(frozen=True, eq=False)
class Backdrop:
    camera: Camera
    picture: Image.Image
    depth: Array | None
    view_from_frame: Array


def backdrop_of(frame: Frame, answers: Sequence["Found"]) -> Backdrop:
    camera, depth, color, view_from_frame = frame.camera, frame.depth, frame.color, np.eye(4)
    if frame.cloud is not None:
        from apercu.geometry.splat import depth_views

        views = depth_views(frame.cloud, min((found.model.diameter for found in answers), default=0) / 200)
        surface = [moved(found.camera_from_centred, found.model.landmarks) for found in answers]
        view = max(views, key=lambda view: sum(view.shows(points).sum() for points in surface))
        camera, depth, color, view_from_frame = view.camera, view.depth, view.color, view.view_from_cloud
    assert camera is not None
    picture = Image.fromarray(shaded(camera, np.asarray(depth)) if color is None else color)
    longer = max(picture.size)
    if not SIDES[0] <= longer <= SIDES[1]:
        width, height = (max(round(side * np.clip(longer, *SIDES) / longer), 1) for side in picture.size)
        camera, picture = camera.resized(width, height), picture.resize((width, height))
        depth = None if depth is None else resampled(depth, (width, height))
    return Backdrop(camera, picture, depth, view_from_frame)


def resampled(values: Array, size: tuple[int, int]) -> Array:
    """To (width, height), with no blending across edges."""
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.NEAREST))


def shaded(camera: Camera, depth: Array) -> Array:
    """Lit from the upper left, and paler where nearer."""
    known = np.where(depth > 0, depth, np.nan)
    if not (depth > 0).any():
        return np.full((*depth.shape, 3), _NOTHING, np.uint8)
    padded = np.pad(known, 2, "edge")
    across = np.nan_to_num((padded[2:-2, 4:] - padded[2:-2, :-4]) / known) * (camera.fx / 4)
    down = np.nan_to_num((padded[4:, 2:-2] - padded[:-4, 2:-2]) / known) * (camera.fy / 4)
    light = (0.77 - 0.35 * across - 0.53 * down) / np.sqrt(1 + across**2 + down**2)
    near, far = np.quantile(depth[depth > 0][:: 1 + depth.size // 20_000], (0.02, 0.98)).tolist()
    remoteness = ((depth - near) / max(far - near, 1e-9)).clip(0, 1)[..., None]
    picture = (_NEAR + (_FAR - _NEAR) * remoteness) * (0.35 + 0.65 * light.clip(0, 1))[..., None]
    picture[depth == 0] = _NOTHING
    return picture.astype(np.uint8)
