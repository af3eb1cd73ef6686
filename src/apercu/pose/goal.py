"""What the user asks for, and the frames that show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry import pose_error
from apercu.geometry.frame import Frame
from apercu.geometry.poses import checked_pose
from apercu.pose.model import Model


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A pose is right within all the tolerances that are given, modulo symmetry.

    With none, `surface` is 0.1. `wrong` is the share of searches that may give a wrong answer.
    """

    surface: float | None = None  # mean distance that the surface is off, in diameters
    rotation_deg: float | None = None
    depth: float | None = None  # error of the distance to the model's centre, as a share of it
    image_angle_deg: float | None = None
    recall: float = 0.95
    wrong: float = 0.02

    def __post_init__(self) -> None:
        if not self.tolerances:
            object.__setattr__(self, "surface", 0.1)
        if not all(0 < value < np.inf for value in self.tolerances.values()):
            raise InputError(f"a goal's tolerances must be above zero, not {self.tolerances}")
        if not (0 < self.recall <= 1 and 0 <= self.wrong < 1):
            raise InputError(
                f"a goal's recall and wrong are shares from 0 to 1, not {self.recall} and {self.wrong}"
            )

    @property
    def tolerances(self) -> dict[str, float]:
        names = ("surface", "rotation_deg", "depth", "image_angle_deg")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def strain(self, model: Model, poses: Array, truth: Array) -> Array:
        """The worst error of each of (n, 4, 4) centred poses, as a multiple of its tolerance."""
        errors = {
            "surface": lambda *given: pose_error.surface_error(model.landmarks, *given) / model.diameter,
            "rotation_deg": pose_error.rotation_error_deg,
            "depth": pose_error.depth_error,
            "image_angle_deg": pose_error.image_angle_error_deg,
        }
        return np.max(
            [errors[key](poses, truth, model.symmetry) / limit for key, limit in self.tolerances.items()], 0
        )


@dataclass(frozen=True, eq=False)
class Example:
    """A frame, and the camera-from-model pose of every copy of each object that it shows.

    Examples with one `scene` show the same arrangement, so cross-validation keeps them together.
    """

    frame: Frame
    poses: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    name: str | None = None
    scene: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.frame, Frame) or not isinstance(self.poses, Mapping):
            raise InputError("an example takes a Frame, and poses={name: [camera_from_model, ...]}")
        poses = {
            name: [
                checked_pose(pose, f"a pose of '{name}'") for pose in ([given] if _is_one(given) else given)
            ]
            for name, given in self.poses.items()
        }
        object.__setattr__(self, "poses", poses)


def _is_one(poses: Any) -> bool:
    return len(poses) == 4 and np.ndim(poses[0]) == 1
