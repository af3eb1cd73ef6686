"""Projective point-to-plane ICP (Chen and Medioni, 1992), with the outline drawn to depth edges.

Points come in records of fixed-size columns. The compiler then knows that columns do not overlap, and
vectorises the loops over them.
"""

from typing import Any

import numpy as np

from apercu.compiled import inline
from apercu.geometry.normals import DepthMap, pixel_of
from apercu.geometry.triples import Vector, cross, dot, minus
from apercu.geometry.vectors import Pose, along, f32, lifted, placed, squared_up, times, turned, vector_at

POINTS = 256
_ORIENTED = [(name, np.float32, POINTS) for name in ("x", "y", "z", "nx", "ny", "nz")]
# Points with their normals; or points of an outline, with the directions that lead out of it.
BLOCK = np.dtype(_ORIENTED)
# A posed block, what the image holds under each point, and ICP's equations.
WORK = np.dtype(
    [
        *((name, np.float32, POINTS) for name in ("seen", "mx", "my", "mz", "fit", "spare")),
        *_ORIENTED,
        *((name, np.int32, POINTS) for name in ("column", "row", "region")),
        ("terms", np.float32, (7, POINTS)),
        ("system", np.float64, (7, 7)),
    ]
)
Record = Any


@inline
def oriented(block: Record, n: int) -> tuple[Vector, Vector]:
    return (block.x[n], block.y[n], block.z[n]), (block.nx[n], block.ny[n], block.nz[n])


@inline
def put(block: Record, n: int, point: Vector, normal: Vector) -> None:
    (block.x[n], block.y[n], block.z[n]), (block.nx[n], block.ny[n], block.nz[n]) = point, normal


@inline
def sight(block: Record, count: int, pose: Pose, shift: float, image: DepthMap, work: Record) -> None:
    """Poses the points, moved by `shift` along their normals, and reads the image under them."""
    for n in range(count):
        point, normal = oriented(block, n)
        point = placed(pose, along(point, shift, normal))
        put(work, n, point, turned(pose, normal))
        work.column[n], work.row[n] = pixel_of(image, point)
    for n in range(count):  # alone in its loop, so that the others vectorise
        pixel = np.uint64(work.row[n] * image.width + work.column[n])
        work.seen[n] = image.depth[pixel]
        work.mx[n], work.my[n], work.mz[n] = vector_at(image.normals, pixel, 0)


@inline
def _constrain(work: Record, n: int, lever: Vector, normal: Vector, residual: float, weight: float) -> None:
    work.terms[0, n], work.terms[1, n], work.terms[2, n] = times(weight, cross(lever, normal))
    work.terms[3, n], work.terms[4, n], work.terms[5, n] = times(weight, normal)
    work.terms[6, n] = weight * residual


@inline
def _accumulate(work: Record, count: int) -> None:
    for a in range(7):
        for b in range(a, 7):
            total = f32(0)
            for n in range(count):
                total += work.terms[a, n] * work.terms[b, n]
            work.system[a, b] += total


@inline
def clear(work: Record) -> None:
    for a in range(7):
        for b in range(7):
            work.system[a, b] = 0


@inline
def pull_surface(
    block: Record, count: int, pose: Pose, image: DepthMap, reach: float, blend: float, work: Record
) -> None:
    """Adds the equations of points within `reach` of the scene, with the share `blend` of its normals."""
    sight(block, count, pose, f32(0), image, work)
    for n in range(count):
        (point, own), other, seen = oriented(work, n), (work.mx[n], work.my[n], work.mz[n]), work.seen[n]
        normal = along(own, blend, minus(other, own))
        residual = dot(normal, minus(lifted(image.intrinsics, work.column[n], work.row[n], seen), point))
        near = (seen > 0) & (abs(seen - point[2]) < f32(2.5) * reach) & (dot(own, other) > f32(0.6))
        weight = max(f32(1) - (residual / reach) * (residual / reach), f32(0)) if near else f32(0)
        _constrain(work, n, minus(point, pose[3]), normal, residual, weight)
    _accumulate(work, count)


@inline
def pull_outline(
    rim: Record,
    count: int,
    pose: Pose,
    image: DepthMap,
    reach: float,
    drop: float,
    weight: float,
    work: Record,
) -> None:
    """Adds the equations of outline points near which the scene falls away to background, or by `drop`.

    A third of that is enough where the surface was level until then.
    """
    used = 0
    for n in range(count):
        point, outwards = oriented(rim, n)
        point, outwards, last, slope = placed(pose, point), turned(pose, outwards), f32(0), f32(np.inf)
        for step in range(-4, 5):
            column, row = pixel_of(image, along(point, f32(step) * reach / f32(3), outwards))
            z = image.depth[np.uint64(row * image.width + column)]
            falls = z < 0 or z - last > min(max(slope, f32(0)) + f32(0.35) * drop, drop)
            if last > 0 and falls and abs(z) > last - drop:
                _constrain(
                    work, used, minus(point, pose[3]), outwards, f32(step - 0.5) * reach / f32(3), weight
                )
                used += 1
                break
            slope = z - last if last > 0 else f32(np.inf)
            last = z if z > 0 and -f32(2) * (drop + reach) < z - point[2] < f32(2) * reach else f32(0)
    _accumulate(work, used)


@inline
def solved(pose: Pose, damping: float, size: float, work: Record) -> Pose:
    """The pose after one damped step. `size` is the object's, which puts turns and shifts on one scale."""
    system = work.system
    for a in range(6):
        system[a, a] += damping * (0.1 * size * size if a < 3 else 1.0)
    for a in range(6):  # elimination within the upper triangle, then substitution into the last column
        for b in range(a + 1, 6):
            ratio = system[a, b] / system[a, a]
            for c in range(b, 7):
                system[b, c] -= ratio * system[a, c]
    for a in range(5, -1, -1):
        for b in range(a + 1, 6):
            system[a, 6] -= system[a, b] * system[b, 6]
        system[a, 6] /= system[a, a]
    a, b, c = system[0, 6], system[1, 6], system[2, 6]
    x, y = along(along(pose[0], -c, pose[1]), b, pose[2]), along(along(pose[1], c, pose[0]), -a, pose[2])
    shift = f32(system[3, 6]), f32(system[4, 6]), f32(system[5, 6])
    return squared_up((x, y, pose[2], along(pose[3], 1, shift)))
