"""What the user already knows of where an object can be."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array, checked
from apercu.errors import InputError
from apercu.geometry.frame import Frame


@dataclass(frozen=True, kw_only=True, eq=False)
class Priors:
    """Poses outside these limits are neither sought nor reported. Places are those of the model's centre.

    `up` and `box` are in the world's frame if the frame has `world_from_camera`, and else in its own.
    """

    up: Any = None  # the direction in the scene along which `model_up` points
    model_up: Any = (0, 0, 1)
    tilt_deg: float = 15.0
    distance: tuple[float, float] | None = None  # metres from the camera
    viewpoint: Any = None  # the direction from the model towards the camera, in the model's frame
    viewpoint_deg: float = 45.0
    box: Any = None  # (2, 3) least and greatest coordinates

    def __post_init__(self) -> None:
        for name in ("up", "model_up", "viewpoint"):
            if getattr(self, name) is not None:
                direction = checked(getattr(self, name), name, (3,))
                if not 0 < np.linalg.norm(direction) < np.inf:
                    raise InputError(f"{name} must be a direction, not {direction.tolist()}")
                object.__setattr__(self, name, direction / np.linalg.norm(direction))
        for name, shape in (("distance", (2,)), ("box", (2, 3))):
            if getattr(self, name) is not None:
                low, high = limits = checked(getattr(self, name), name, shape)
                if not np.all(low < high):
                    raise InputError(
                        f"{name} must give the least values and then the greatest, not {limits.tolist()}"
                    )
                object.__setattr__(self, name, limits)

    def admits(self, camera_from_model: Array, frame: Frame | None = None) -> Array:
        """For (n, 4, 4) poses of a centred model. In a cloud, the camera is at its `viewpoint`."""
        world, eye = frame and frame.world_from_camera, frame and frame.cloud and frame.cloud.viewpoint
        placed = camera_from_model if world is None else world @ camera_from_model
        shift = camera_from_model[:, :3, 3] - (0 if eye is None else eye)
        admitted = np.ones(len(placed), bool)
        distance = np.linalg.norm(shift, axis=1)
        if self.up is not None:
            admitted &= placed[:, :3, :3] @ self.model_up @ self.up >= np.cos(np.radians(self.tilt_deg))
        if self.distance is not None:
            admitted &= (self.distance[0] <= distance) & (distance <= self.distance[1])
        if self.viewpoint is not None:
            towards = -(camera_from_model[:, :3, :3] @ self.viewpoint * shift).sum(1)
            admitted &= towards >= distance * np.cos(np.radians(self.viewpoint_deg))
        if self.box is not None:
            admitted &= ((self.box[0] <= placed[:, :3, 3]) & (placed[:, :3, 3] <= self.box[1])).all(1)
        return admitted
