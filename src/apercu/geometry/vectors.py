"""Vector and pose arithmetic for kernels, in single precision so that loops over points vectorise well.

A kernel's pose is a tuple of three rotation rows and a shift.
"""

from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline
from apercu.geometry.camera import Intrinsics
from apercu.geometry.triples import Vector, cross, dot

f32: Any = np.float32  # a bare Python number would turn the arithmetic round it into double precision
i32: Any = np.int32
u64: Any = np.uint64  # an unsigned index needs no check for being negative
Pose = tuple[Vector, Vector, Vector, Vector]


@inline
def times(scale: float, a: Vector) -> Vector:
    return f32(scale) * a[0], f32(scale) * a[1], f32(scale) * a[2]


@inline
def along(a: Vector, step: float, b: Vector) -> Vector:
    return a[0] + f32(step) * b[0], a[1] + f32(step) * b[1], a[2] + f32(step) * b[2]


@inline
def unit(a: Vector) -> Vector:
    return times(f32(1) / np.sqrt(dot(a, a) + f32(1e-30)), a)


@inline
def vector_at(array: Array, row: int, first: int) -> Vector:
    return f32(array[row, first]), f32(array[row, first + 1]), f32(array[row, first + 2])


@inline
def lifted(intrinsics: Intrinsics, column: float, row: float, z: float) -> Vector:
    fx, fy, cx, cy = intrinsics
    return (f32(column) - cx) * z / fx, (f32(row) - cy) * z / fy, z


@inline
def turned(pose: Pose, a: Vector) -> Vector:
    return dot(pose[0], a), dot(pose[1], a), dot(pose[2], a)


@inline
def unturned(pose: Pose, a: Vector) -> Vector:
    return along(along(times(a[0], pose[0]), a[1], pose[1]), a[2], pose[2])


@inline
def placed(pose: Pose, a: Vector) -> Vector:
    return along(pose[3], 1, turned(pose, a))


@inline
def composed(a: Pose, b: Pose) -> Pose:
    return unturned(b, a[0]), unturned(b, a[1]), unturned(b, a[2]), placed(a, b[3])


@inline
def pose_with_axes(x: Vector, y: Vector, origin: Vector) -> Pose:
    """Of the frame at `origin` with these unit axes."""
    z = cross(x, y)
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2]), origin


@inline
def between(a: Pose, b: Pose) -> Pose:
    """`a` times the inverse of `b`."""
    x, y, z = turned(b, a[0]), turned(b, a[1]), turned(b, a[2])
    return x, y, z, along(a[3], -1, (dot(x, b[3]), dot(y, b[3]), dot(z, b[3])))


@inline
def squared_up(pose: Pose) -> Pose:
    """With a rotation that is orthonormal again."""
    x = unit(pose[0])
    y = unit(along(pose[1], -dot(x, pose[1]), x))
    return x, y, cross(x, y), pose[3]


@inline
def pose_at(poses: Array, n: int) -> Pose:
    """From an (n, 3 or 4, 4) array."""
    return (
        (f32(poses[n, 0, 0]), f32(poses[n, 0, 1]), f32(poses[n, 0, 2])),
        (f32(poses[n, 1, 0]), f32(poses[n, 1, 1]), f32(poses[n, 1, 2])),
        (f32(poses[n, 2, 0]), f32(poses[n, 2, 1]), f32(poses[n, 2, 2])),
        (f32(poses[n, 0, 3]), f32(poses[n, 1, 3]), f32(poses[n, 2, 3])),
    )


@inline
def store_pose(poses: Array, n: int, pose: Pose) -> None:
    for row in range(3):
        poses[n, row, 0], poses[n, row, 1], poses[n, row, 2] = pose[row]
        poses[n, row, 3], poses[n, 3, row] = pose[3][row], 0
    poses[n, 3, 3] = 1
