"""The top-down loop: seek a pose's predicted edges among the photo's segments, and move it onto them."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel, routine
from apercu.geometry.camera import Camera, Intrinsics
from apercu.pose.photo.adjust import pixel, placed, step, tie, turned
from apercu.pose.photo.edges import NOTHING_HIDDEN, predicted
from apercu.pose.photo.picture import zoomed
from apercu.pose.photo.segments import Segments
from apercu.pose.photo.wireframe import Kind, WireFrame

STRAIGHT = int(Kind.STRAIGHT)


def fitted(
    wire: WireFrame,
    segments: Segments,
    camera: Camera,
    pose: Array,
    zoom: float,
    reaches_px: tuple[float, ...],
    *,
    spacing_px: float = 8.0,
    limits: Array = NOTHING_HIDDEN,
) -> tuple[Array, float, Array]:
    """The pose and zoom after a step at each reach, and the ties of the last step."""
    samples, pose = predicted(wire, zoomed(camera, zoom), pose, spacing_px, limits), np.array(pose, order="C")
    seen, reaches = (segments.lines, segments.owners), np.array(reaches_px, float)
    lens, free = camera.intrinsics, camera.focal_is_estimate
    zoom, ties = _fit(samples, wire.ends, wire.kinds, *seen, pose, zoom, lens, reaches, free)
    return pose, zoom, ties


@routine
def crossings(
    sample: Array,
    ends: Array,
    kinds: Array,
    lines: Array,
    owners: Array,
    pose: Array,
    lens: Intrinsics,
    reach: float,
    slant: float,
    found: Array,
) -> tuple[int, float, float, float, float]:
    """Lists (segment, offset) for parallel segments within reach. Gives their count, pixel and tangent."""
    edge, point = int(sample[3]), placed(pose, sample[0], sample[1], sample[2])
    x, y = ends[edge, 1, 0] - ends[edge, 0, 0], ends[edge, 1, 1] - ends[edge, 0, 1]
    z = ends[edge, 1, 2] - ends[edge, 0, 2]
    x, y, z = turned(pose, x, y, z)
    u, v = pixel(lens, point)
    tx, ty = lens[0] * (x * point[2] - z * point[0]), lens[1] * (y * point[2] - z * point[1])
    length, side, count = np.sqrt(tx * tx + ty * ty), owners.shape[1], 0
    if not (point[2] > 0 and length > 0 and 0 <= u < side - 1 and 0 <= v < side - 1):
        return 0, 0.0, 0.0, 1.0, 0.0
    tx, ty = tx / length, ty / length
    axis, along, across, pace = (0, u, v, abs(tx)) if abs(tx) > abs(ty) else (1, v, u, abs(ty))
    slant, row = slant if kinds[edge] == STRAIGHT else 0.35, int(along + 0.5)
    for place in range(max(int(across - reach / pace), 0), min(int(across + reach / pace + 2), side)):
        n = owners[axis, row, place]
        if (
            n >= 0
            and count < len(found)
            and abs(lines[n, 2] * ty - lines[n, 3] * tx) < slant + 1 / lines[n, 4]
        ):
            gap = (lines[n, 1] - v) * lines[n, 2] - (lines[n, 0] - u) * lines[n, 3]
            found[count, 0], found[count, 1] = n, gap / (tx * lines[n, 2] + ty * lines[n, 3])
            count += 1
    return count, u, v, tx, ty


@kernel
def _fit(
    samples: Array,
    ends: Array,
    kinds: Array,
    lines: Array,
    owners: Array,
    pose: Array,
    zoom: float,
    intrinsics: Intrinsics,
    reaches: Array,
    free: bool,
) -> tuple[float, Array]:
    ties, found, sums, count = np.empty((len(samples), 7)), np.empty((32, 2)), np.empty((8, 8)), 0
    for reach in reaches:
        lens, count = (intrinsics[0] * zoom, intrinsics[1] * zoom, intrinsics[2], intrinsics[3]), 0
        for n in range(len(samples)):
            seen, u, v, tx, ty = crossings(
                samples[n], ends, kinds, lines, owners, pose, lens, reach, 0.05 + 0.007 * reach, found
            )
            nearest, weight = reach, 0.0
            for k in range(seen):
                if abs(found[k, 1]) < abs(nearest):
                    nearest, weight = found[k, 1], min(lines[int(found[k, 0]), 4] / 20, 1.0)
            if weight:
                tie(ties, count, samples[n], -ty, tx, tx * v - ty * u + nearest, weight * samples[n, 4] / 8)
                count += 1
        if count < 8:
            break
        zoom = step(pose, zoom, intrinsics, ties[:count], reach, free, sums)
    return zoom, ties[:count]
