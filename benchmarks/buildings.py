"""What the photo benchmarks share: the sets of building photos, the paper's goal, and a way to score."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import apercu
from apercu.geometry.pose_error import depth_error, image_angle_error_deg, rotation_error_deg
from apercu.io.bop import read_bop

NAME = "obj_000001"
GOAL = apercu.Goal(rotation_deg=10, depth=0.10, image_angle_deg=1)
DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Building:
    name: str
    mesh: apercu.Mesh
    frames: list[apercu.Frame]
    poses: np.ndarray

    @classmethod
    def read(cls, folder: Path) -> "Building":
        dataset = read_bop(folder)
        views = dataset.views("test")
        poses = np.array([view.poses[NAME][0] for view in views])
        return cls(folder.name, dataset.models[NAME].mesh, [view.frame() for view in views], poses)

    def spread(self, count: int) -> list[int]:
        """Photos spread evenly by the direction that they were taken from."""
        eyes = np.linalg.inv(self.poses)[:, :3, 3]
        order = np.argsort(np.arctan2(eyes[:, 0], -eyes[:, 1]))
        return [int(order[int((n + 0.5) * len(order) / count)]) for n in range(count)]

    def examples(self, numbers) -> list[apercu.Example]:
        return [
            apercu.Example(self.frames[n], {NAME: [self.poses[n]]}, f"photo {n}", f"photo {n}")
            for n in numbers
        ]

    def learn(self, numbers) -> apercu.Locator:
        return apercu.Locator.learn(
            {NAME: self.mesh}, examples=self.examples(numbers), goal=GOAL, inputs=["photo"]
        )


def located(locator: apercu.Locator, frame: apercu.Frame) -> np.ndarray | None:
    found = locator.locate(frame, max_instances=1)
    return found[0].camera_from_model if found else None


def strain(pose: np.ndarray | None, truth: np.ndarray) -> float:
    """The worst error as a multiple of the paper's tolerance; NaN for no answer."""
    if pose is None:
        return np.nan
    errors = (
        rotation_error_deg(pose, truth) / 10,
        depth_error(pose, truth) / 0.1,
        image_angle_error_deg(pose, truth),
    )
    return float(max(errors))
