"""Rigid poses as 4x4 matrices, named target-from-source."""

from typing import Any

import numpy as np

from apercu.arrays import Array, checked
from apercu.errors import InputError

_SKEW = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # a vector's cross product, as a matrix


def pose_from(rotation: Any, translation: Any) -> Array:
    """(..., 4, 4) from (..., 3, 3) and (..., 3)."""
    rotation = np.asarray(rotation, float)
    pose = np.zeros((*rotation.shape[:-2], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, translation, 1
    return pose


def inverse(pose: Array) -> Array:
    turned_back = np.swapaxes(pose[..., :3, :3], -1, -2)
    return pose_from(turned_back, -(turned_back @ pose[..., :3, 3:])[..., 0])


def moved(pose: Array, points: Array) -> Array:
    """(n, 3) points in the pose's target frame; (k, n, 3) for k poses."""
    return points @ np.swapaxes(pose[..., :3, :3], -1, -2) + pose[..., None, :3, 3]


def rotation_about(axis: Any, angle: Any) -> Array:
    """(..., 3, 3) right-handed rotations by `angle` radians about `axis` (Rodrigues)."""
    axis = np.asarray(axis, float)
    unit = axis / np.linalg.norm(axis, axis=-1, keepdims=True)
    skew = (unit @ _SKEW).reshape(*axis.shape, 3)
    angle = np.asarray(angle, float)[..., None, None]
    return np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)


def rotation_angle(a: Array, b: Array) -> Array:
    """Radians between the rotations of two poses, or stacks of poses."""
    chord = np.linalg.norm(a[..., :3, :3] - b[..., :3, :3], axis=(-2, -1))
    return 2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1))


def quaternion_xyzw(pose: Array) -> Array:
    """Of a pose's rotation, with w >= 0: the leading eigenvector of Bar-Itzhack's matrix."""
    rotation = pose[:3, :3]
    skew, trace = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]], np.trace(rotation)
    matrix = np.block([[rotation + rotation.T - trace * np.eye(3), skew[:, None]], [skew, trace]])
    quaternion = np.linalg.eigh(matrix)[1][:, -1]
    return quaternion * np.copysign(1, quaternion[3])


def random_rotation(rng: np.random.Generator) -> Array:
    quaternion = rng.normal(size=4)
    return rotation_about(quaternion[1:], 2 * np.arctan2(np.linalg.norm(quaternion[1:]), quaternion[0]))


def basis_around(axis: Array) -> Array:
    """(..., 3, 3) right-handed rotations whose last row is the unit vector `axis`."""
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin(-1)])
    first /= np.linalg.norm(first, axis=-1, keepdims=True)
    return np.stack([first, np.cross(axis, first), axis], axis=-2)


def sphere_directions(count: int) -> Array:
    """(count, 3) unit vectors spread evenly (a Fibonacci lattice)."""
    height, turn = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(turn), np.sin(turn)], height]


def checked_pose(value: Any, name: str) -> Array:
    """A caller's pose, with the rounding of a text file taken out of its rotation."""
    pose = checked(value, name, (4, 4))
    rotation = pose[:3, :3]
    rigid = np.isfinite(pose).all() and np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)
    if not rigid or np.linalg.det(rotation) < 0 or not np.allclose(pose[3], [0, 0, 0, 1]):
        raise InputError(f"{name} must be a rigid pose: a rotation, a translation and a last row of 0 0 0 1")
    left, _, right = np.linalg.svd(rotation)
    return pose_from(left @ right, pose[:3, 3])
