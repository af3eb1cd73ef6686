"""Answers, with what a robot or an inspector needs next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array, checked
from apercu.engine.belief import Belief
from apercu.engine.runner import Search
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.geometry.poses import inverse, moved, quaternion_xyzw
from apercu.geometry.render import render
from apercu.geometry.symmetry import Symmetry
from apercu.pose.model import Model

ON_SURFACE = 0.04  # diameters within which a measured point belongs to the object
TIE = 0.3  # an alternative this likely, beside the answer, makes it ambiguous


@dataclass(frozen=True, eq=False)
class Alternative:
    camera_from_model: Array
    confidence: float


@dataclass(frozen=True)
class Evidence:
    route: tuple[str, ...]  # the generators that led to the pose
    measures: dict[str, float]
    weights: dict[str, float]  # what each measure added to the log-odds


@dataclass(frozen=True, eq=False, repr=False)
class Found:
    """One instance. In a cloud, "camera" means the cloud's own coordinates.

    `covariance` is 6x6, for a small turn (radians) about the model's centre and then a shift (metres),
    both along the camera's axes. A direction that nothing constrains has a variance near 1 rad^2, or near
    the diameter squared. `rms_error` is in metres for depth and clouds, and in pixels for photos.
    """

    camera_from_model: Array
    confidence: float
    evidence: Evidence
    alternatives: tuple[Alternative, ...]
    visible_fraction: float | None
    rms_error: float | None
    covariance: Array | None
    model: Model
    frame: Frame
    look_alikes: dict[str, float] = field(
        default_factory=dict
    )  # other objects that it may be, likeliest first

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def belief(self) -> Belief:
        return Belief.of(self.confidence)

    @property
    def ambiguous(self) -> bool:
        """Whether another pose, the first of `alternatives`, fits nearly as well."""
        return any(other.confidence > TIE * self.confidence for other in self.alternatives)

    @property
    def symmetry(self) -> Symmetry:
        return self.model.symmetry.moved(self.model.model_from_centred)

    @property
    def camera_from_centred(self) -> Array:
        return self.camera_from_model @ self.model.model_from_centred

    @property
    def world_from_model(self) -> Array:
        if self.frame.world_from_camera is None:
            raise InputError("world_from_model needs the camera's pose; give Frame(world_from_camera=...)")
        return self.frame.world_from_camera @ self.camera_from_model

    @property
    def position(self) -> Array:
        """Of the model's origin, in the camera's frame."""
        return self.camera_from_model[:3, 3]

    @property
    def quaternion_xyzw(self) -> Array:
        return quaternion_xyzw(self.camera_from_model)

    @property
    def quaternion_wxyz(self) -> Array:
        return np.roll(self.quaternion_xyzw, 1)

    @cached_property
    def mask(self) -> Array:
        """The pixels that show it, on the image that the caller gave; or the points of a cloud."""
        if self.frame.cloud is not None:
            return np.isfinite(self.deviation())
        return self.frame.unrectified(self.rectified_mask)

    @cached_property
    def rectified_mask(self) -> Array:
        """`mask` on the frame's own images, which have no lens distortion."""
        assert self.frame.camera is not None
        drawn, seen = (
            render(self.frame.camera, [self.model.mesh], [self.camera_from_centred]).depth,
            self.frame.depth,
        )
        if seen is None:
            return drawn > 0
        return (drawn > 0) & ((seen == 0) | (np.abs(seen - drawn) < 2 * self._reach))

    @property
    def _reach(self) -> float:
        return max(ON_SURFACE * self.model.diameter, 3 * (self.rms_error or 0))

    def deviation(self) -> Array:
        """Metres from each measured point to the model: positive outside it, and NaN off the object.

        The result has the shape of `mask`.
        """
        distances = self.rectified_deviation()
        if self.frame.cloud is not None or self.frame.original_camera == self.frame.camera:
            return distances
        return np.where(self.mask, self.frame.unrectified(distances), np.nan)

    def rectified_deviation(self) -> Array:
        """`deviation` on the frame's own images."""
        from apercu.geometry.deviation import signed_distances

        frame, centred_from_camera = self.frame, inverse(self.camera_from_centred)
        if frame.cloud is not None:
            local = moved(centred_from_camera, frame.cloud.points)
            near = (np.abs(local) <= self.model.mesh.vertices.max(0) + self._reach).all(1)
            distances = np.full(len(local), np.nan)
            distances[near] = signed_distances(self.model.mesh, local[near])
            distances[~(np.abs(distances) < self._reach)] = np.nan
            doubtful = np.flatnonzero(np.abs(distances) > 2 * (self.rms_error or 0))
            distances[doubtful[self._abutting(local[doubtful], distances[doubtful])]] = np.nan
            return distances
        if frame.depth is None or frame.camera is None:
            raise InputError("deviation needs depth or a cloud, and this frame is a photo")
        rows, columns = np.nonzero(self.rectified_mask & (frame.depth > 0))
        points = frame.camera.lift(columns, rows, frame.depth[rows, columns].astype(float))
        image = np.full(frame.depth.shape, np.nan)
        image[rows, columns] = signed_distances(self.model.mesh, moved(centred_from_camera, points))
        return image

    def _abutting(self, points: Array, distances: Array) -> Array:
        """Which points lie on a surface that runs into the model, as a table does, and not along it."""
        from apercu.geometry.deviation import signed_distances
        from apercu.geometry.scatter import local_planes

        if len(points) < 24:
            return np.zeros(len(points), bool)
        steps = 0.2 * np.abs(distances)
        stepped = signed_distances(self.model.mesh, points + steps[:, None] * local_planes(points, 24)[1])
        return np.abs(stepped - distances) < 0.7 * steps

    def to_json(self) -> dict[str, Any]:
        world = None if self.frame.world_from_camera is None else self.world_from_model.tolist()
        return {
            "name": self.name,
            "camera_from_model": self.camera_from_model.tolist(),
            "world_from_model": world,
            "confidence": self.confidence,
            "belief": str(self.belief),
            "ambiguous": self.ambiguous,
            "alternatives": [
                {"camera_from_model": other.camera_from_model.tolist(), "confidence": other.confidence}
                for other in self.alternatives
            ],
            "look_alikes": self.look_alikes,
            "symmetry": str(self.symmetry),
            "visible_fraction": self.visible_fraction,
            "rms_error": self.rms_error,
            "covariance": None if self.covariance is None else self.covariance.tolist(),
            "evidence": vars(self.evidence),
        }

    def __repr__(self) -> str:
        place = ", ".join(f"{value:.4f}" for value in self.position)
        doubt = ", ambiguous" * self.ambiguous
        return f"Found({self.name!r} at ({place}) m, confidence {self.confidence:.3f}{doubt})"


@dataclass(eq=False, repr=False)
class Findings(list[Found]):
    """A list of `Found`, surest first, that also says how the search went."""

    lost: list[Found] = field(default_factory=list)  # those of `previous` that were not found again
    notes: list[str] = field(default_factory=list)
    timed_out: bool = False
    searches: list[Search] = field(default_factory=list)  # one for each view and object that was tried

    def topmost_first(self, up: Sequence[float] | None = None) -> list[Found]:
        """By the height of their centres along `up`.

        That is z for a frame with `world_from_camera`, or a cloud that no sensor's place is known for.
        Otherwise it is towards the sensor.
        """
        if not self:
            return []
        world, cloud = self[0].frame.world_from_camera, self[0].frame.cloud
        centres = np.array([found.camera_from_centred[:3, 3] for found in self])
        centres = centres if world is None else moved(world, centres)
        way = np.array([0, 0, 1 if world is not None else -1])
        if up is not None:
            way = checked(up, "up", (3,))
        elif world is None and cloud is not None and cloud.viewpoint is not None:
            way = cloud.viewpoint - centres.mean(0)
        elif cloud is not None and not all(search.context.sees_free_space for search in self.searches):
            way = np.array([0, 0, 1])
        return [self[n] for n in np.argsort(-(centres @ way), kind="stable")]

    def add(self, answers: Iterable[Found]) -> None:
        self.extend(answers)
        self.sort(key=lambda found: -found.confidence)
