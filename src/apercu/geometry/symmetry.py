"""Rotations that leave a shape as it was, and the poses that they make equivalent."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apercu.arrays import Array, checked
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import (
    basis_around,
    checked_pose,
    inverse,
    pose_from,
    rotation_about,
    rotation_angle,
    sphere_directions,
)

MAX_ORDER = 720
# Equivalents tie, and so jump, where two are as near the reference. This one is oblique, which keeps the
# ties away from the poses that cells favour: those square to the camera.
_STEADY_REFERENCE = pose_from(rotation_about((0.42, 0.59, 0.69), 0.80), 0)


@dataclass(frozen=True, eq=False)
class Symmetry:
    """`pose @ s` looks like `pose` for each `s` in `discrete`, and for any turn about `axis` through `point`.

    `Symmetry()` is no symmetry. A `spherical` shape may turn any way about `point`.
    """

    discrete: Array = field(default_factory=lambda: np.eye(4)[None])  # (k, 4, 4), the identity first
    axis: Array | None = None
    point: Array | None = None
    spherical: bool = False

    def __post_init__(self) -> None:
        discrete = checked(self.discrete, "discrete symmetries", (None, 4, 4))
        others = ~np.isclose(discrete, np.eye(4), atol=1e-6).all((1, 2))
        object.__setattr__(self, "discrete", np.r_[np.eye(4)[None], discrete[others]])
        if self.axis is not None or self.spherical:
            axis, point = _checked_line((0, 0, 1) if self.axis is None else self.axis, self.point)
            object.__setattr__(self, "axis", axis)
            object.__setattr__(self, "point", point)

    @classmethod
    def n_fold(cls, order: int, axis: Any = (0, 0, 1), point: Any = None, *, flip: Any = None) -> "Symmetry":
        """`order` equal steps about `axis`; and a half turn about `flip`, a direction square to it."""
        if not (1 <= order <= MAX_ORDER and order == int(order)):
            raise InputError(f"a symmetry's order must be a whole number from 1 to {MAX_ORDER}, not {order}")
        axis, point = _checked_line(axis, point)
        rotations = rotation_about(axis, np.arange(order) * (2 * np.pi / order))
        if flip is not None:
            flip, _ = _checked_line(flip, point)
            if abs(flip @ axis) > 0.01:
                raise InputError("a symmetry's flip must be a direction at right angles to its axis")
            rotations = np.r_[rotations, rotations @ rotation_about(flip - (flip @ axis) * axis, np.pi)]
        return cls(_about(rotations, point))

    @classmethod
    def continuous(cls, axis: Any = (0, 0, 1), point: Any = None, *, flip: bool = False) -> "Symmetry":
        """Any turn about `axis`. With `flip` the two ends are alike, and `point` lies midway between them."""
        axis, point = _checked_line(axis, point)
        return cls(
            cls.n_fold(1, axis, point, flip=basis_around(axis)[0] if flip else None).discrete, axis, point
        )

    @classmethod
    def sphere(cls, centre: Any = None) -> "Symmetry":
        return cls(point=centre, spherical=True)

    @classmethod
    def from_bop(cls, record: dict[str, Any]) -> "Symmetry":
        """From one object's record in BOP's `models_info.json`, which is in millimetres."""
        try:
            listed = [np.reshape(pose, (4, 4)) for pose in record.get("symmetries_discrete", [])]
            lines = [(line["axis"], line["offset"]) for line in record.get("symmetries_continuous", [])]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                "BOP symmetries must be lists of 16 numbers (discrete), or an axis and an offset (continuous)"
            ) from error
        discrete = np.array([np.eye(4), *(checked_pose(pose, "a discrete symmetry") for pose in listed)])
        discrete[:, :3, 3] *= 1e-3
        if not lines:
            return cls(discrete)
        axes, points = np.array([_checked_line(*line) for line in lines]).swapaxes(0, 1)
        if np.abs(axes @ axes[0]).min() > 0.999:
            return cls(discrete, axes[0], points[0] * 1e-3)
        across = np.eye(3) - axes[:, :, None] * axes[:, None]
        return cls.sphere(np.linalg.solve(across.sum(0), np.einsum("kij,kj->i", across, points)) * 1e-3)

    def __bool__(self) -> bool:
        return len(self.discrete) > 1 or self.axis is not None

    def __repr__(self) -> str:
        return f"Symmetry({self})"

    def __str__(self) -> str:
        count = len(self.discrete)
        if self.spherical:
            return "spherical"
        if self.axis is not None:
            return f"continuous about {_direction_text(self.axis)}" + ", and end over end" * (count > 1)
        if count == 1:
            return "none"
        angles = rotation_angle(self.discrete[1:], np.eye(4))
        order = round(2 * np.pi / max(angles.min(), 1e-6))
        axis = np.linalg.svd(self.discrete[1 + angles.argmin(), :3, :3] - np.eye(3))[2][2]
        if count in (order, 2 * order):
            flips = f", and end over end ({count} poses)" * (count > order)
            return f"{order}-fold about {_direction_text(axis)}{flips}"
        return {12: "tetrahedral", 24: "cubic", 60: "icosahedral"}.get(
            count, "discrete"
        ) + f" ({count} poses)"

    def poses(self, step_deg: float = 10.0) -> Array:
        """(k, 4, 4) model-from-model, the identity first, with continuous turns at most `step_deg` apart."""
        if self.axis is None or self.point is None:
            return self.discrete
        steps = int(np.ceil(360 / step_deg))
        turns = rotation_about(self.axis, np.arange(steps) * (2 * np.pi / steps))
        if self.spherical:
            tilts = basis_around(sphere_directions(int(np.ceil(steps**2 / np.pi))))
            turns = (turns[:, None] @ (tilts[0].T @ tilts)).reshape(-1, 3, 3)
        return (_about(turns, self.point)[:, None] @ self.discrete).reshape(-1, 4, 4)

    def nearest(self, pose: Array, reference: Array) -> Array:
        """The equivalent of a pose, or of each in a stack, whose rotation is nearest to `reference`'s."""
        if not self:
            return pose
        # Maximises trace(between @ s), which is linear in s.
        between = np.swapaxes(reference[..., :3, :3], -1, -2) @ pose[..., :3, :3]
        if self.spherical and self.point is not None:
            return pose @ _about(np.swapaxes(between, -1, -2), self.point)

        def traces(matrices: Array) -> Array:
            return between.reshape(*between.shape[:-2], 9) @ matrices.transpose(2, 1, 0).reshape(9, -1)

        rotations = self.discrete[:, :3, :3]
        if self.axis is None or self.point is None:
            return pose @ self.discrete[traces(rotations).argmax(-1)]
        along, skew = np.outer(self.axis, self.axis), np.cross(np.eye(3), self.axis)
        fixed, cosine, sine = (traces(part @ rotations) for part in (along, np.eye(3) - along, skew))
        best = (fixed + np.hypot(cosine, sine)).argmax(-1)
        angle = np.take_along_axis(np.arctan2(sine, cosine), best[..., None], -1)[..., 0]
        return pose @ _about(rotation_about(self.axis, angle), self.point) @ self.discrete[best]

    def steady(self, pose: Array, reference: Array | None = None) -> Array:
        """One answer for all of a pose's equivalents: the nearest to `reference`, or to a fixed rotation."""
        return self.nearest(pose, _STEADY_REFERENCE if reference is None else reference)

    def moved(self, pose: Array) -> "Symmetry":
        """The symmetry of `mesh.moved(pose)`."""
        discrete = np.r_[np.eye(4)[None], pose @ self.discrete[1:] @ inverse(pose)]
        if self.axis is None or self.point is None:
            return Symmetry(discrete)
        rotation = pose[:3, :3]
        return Symmetry(discrete, rotation @ self.axis, rotation @ self.point + pose[:3, 3], self.spherical)

    def to_document(self) -> dict[str, Any]:
        return {
            "discrete": self.discrete,
            "axis": self.axis,
            "point": self.point,
            "spherical": self.spherical,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Symmetry":
        return cls(document["discrete"], document["axis"], document["point"], document["spherical"])


def find_symmetry(mesh: Mesh, tolerance: float = 0.02) -> Symmetry:
    """The largest group of rotations that moves the surface by under `tolerance` of its diameter."""
    from apercu.geometry.symmetry_search import largest_group

    return largest_group(mesh, tolerance)


def _about(rotations: Array, point: Array) -> Array:
    return pose_from(rotations, point - rotations @ point)


def _checked_line(axis: Any, point: Any) -> tuple[Array, Array]:
    axis = checked(axis, "a symmetry's axis", (3,))
    point = np.zeros(3) if point is None else checked(point, "a symmetry's point", (3,))
    if not (np.isfinite([axis, point]).all() and axis.any()):
        raise InputError("a symmetry needs a finite point, and a finite axis that is not zero")
    return axis / np.linalg.norm(axis), point


def _direction_text(axis: Array) -> str:
    main = int(np.abs(axis).argmax())
    if abs(axis[main]) > 0.9995:
        return "xyz"[main]
    return "({:.2f}, {:.2f}, {:.2f})".format(*np.round(axis * np.sign(axis[main]), 2) + 0.0)
