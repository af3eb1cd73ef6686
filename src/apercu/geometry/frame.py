"""What a sensor saw: images with their camera, or a cloud."""

from typing import Any

import numpy as np

from apercu.arrays import Array, checked, checked_colors
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.geometry.cloud import Cloud
from apercu.geometry.poses import checked_pose


class Frame:
    """Either `camera` with `depth` (metres), `color` or both; or `points`, an (n, 3) cloud in metres.

    Once built, `camera` is an ideal pinhole, `depth` is float32 with 0 where nothing was measured,
    and `color` has the size of `depth`. Poses found in a cloud are in the cloud's own coordinates.
    """

    def __init__(
        self,
        *,
        camera: Camera | None = None,
        depth: Any = None,
        color: Any = None,
        points: Any = None,
        colors: Any = None,
        normals: Any = None,
        viewpoint: Any = None,
        world_from_camera: Any = None,
    ) -> None:
        self.camera = camera
        self.depth: Array | None = None if depth is None else checked(depth, "depth", (None, None), np.float32)
        self.color: Array | None = None if color is None else checked_colors(color, "color", (None, None))
        self.cloud = None if points is None else Cloud(points, colors, normals, viewpoint)
        self.world_from_camera = (
            None if world_from_camera is None else checked_pose(world_from_camera, "world_from_camera")
        )
        if (self.cloud is None) == (camera is None):
            raise InputError("a frame needs either a camera with its images, or points")
