"""Groups in the photo that fix all of a pose but its distance: corners, and the centres of arches.

An anchor has a pixel, a `frame` whose columns are its two arms and their normal, which faces the camera, and
the `arms`' lengths if it lay at unit depth.
"""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.geometry.camera import Camera
from apercu.geometry.points import unit
from apercu.pose.photo.picture import rays
from apercu.pose.photo.segments import Segments
from apercu.pose.photo.tables import Columns
from apercu.pose.photo.vanishing import AIM, Pencil

MIN_ARM_PX = 7.0
MAX_PAIRS = 20_000
CURVE_POINTS, MAX_CURVES = 16, 60
MIN_SWEEP_DEG = 55.0


def corners(camera: Camera, ends: Array, contrast: Array, axes: Array, zoom: float) -> tuple[Columns, Array]:
    """Where segments along two of the `axes` meet, or nearly. Also gives the strength of each."""
    pencil = Pencil.of(camera, ends, zoom)
    runs = pencil.misses(axes) < AIM + 0.7 / pencil.lengths
    axis, segment = np.nonzero(runs)
    middles, ways = ends[segment].mean(1), axes[axis]
    flat = rays(camera.intrinsics, middles, zoom)
    tangents = unit((ways[:, :2] - flat[:, :2] * ways[:, 2:]) * (camera.fx, camera.fy))
    met = _meetings(np.c_[middles, tangents, pencil.lengths[segment] / 2], axis)
    pair, pixels, reaches = met[:, :2].astype(int), met[:, 2:4], met[:, 4:6]
    sight = rays(camera.intrinsics, pixels, zoom)
    arms = ways[pair] * np.sign(reaches)[..., None]
    pace = np.linalg.norm(arms[..., :2] - sight[:, None, :2] * arms[..., 2:], axis=-1) * camera.fx * zoom
    weights = np.minimum(np.abs(reaches), 100) * contrast[segment[pair]] ** 0.25
    strength = np.sqrt(weights.min(1) * np.sqrt(weights.prod(1))) / (1 + met[:, 6] / 8)
    return _anchors(pixels, sight, arms, np.abs(reaches) / pace, zoom, is_round=False), strength


def _anchors(
    pixels: Array, sight: Array, arms: Array, lengths: Array, zoom: float, *, is_round: bool
) -> Columns:
    away = (np.cross(arms[:, 0], arms[:, 1]) * sight).sum(1) > 0
    arms[away], lengths[away] = arms[away, ::-1], lengths[away, ::-1]
    return {
        "pixel": pixels,
        "frame": np.stack([arms[:, 0], arms[:, 1], np.cross(arms[:, 0], arms[:, 1])], -1),
        "arms": lengths,
        "zoom": np.full(len(pixels), zoom),
        "round": np.full(len(pixels), is_round),
        "depth": np.full(len(pixels), np.nan),
    }


@kernel
def _meetings(lines: Array, axis: Array) -> Array:
    """From (middle, tangent, half length), rows of (two lines, pixel, two signed arms, misfit in pixels)."""
    met, count = np.empty((MAX_PAIRS, 7)), 0
    for a in range(len(lines)):
        for b in range(a):
            dx, dy = lines[b, 0] - lines[a, 0], lines[b, 1] - lines[a, 1]
            if axis[a] == axis[b] or dx * dx + dy * dy > (lines[a, 4] + lines[b, 4] + 20) ** 2:
                continue
            sine = lines[a, 2] * lines[b, 3] - lines[a, 3] * lines[b, 2]
            on_a = (dx * lines[b, 3] - dy * lines[b, 2]) / sine
            on_b = (dx * lines[a, 3] - dy * lines[a, 2]) / sine
            gap_a, gap_b = abs(on_a) - lines[a, 4], abs(on_b) - lines[b, 4]
            near = gap_a < min(5 + 0.5 * lines[a, 4], 16) and gap_b < min(5 + 0.5 * lines[b, 4], 16)
            if not (near and abs(sine) > 0.25):
                continue
            for sides in range(4):  # a line that runs through the meeting has an arm on both sides
                way_a, way_b = 2 * (sides % 2) - 1, 2 * (sides // 2) - 1
                arm_a, arm_b = lines[a, 4] - way_a * on_a, lines[b, 4] - way_b * on_b
                if min(arm_a, arm_b) >= MIN_ARM_PX and count < MAX_PAIRS:
                    over_a, over_b = abs(lines[a, 4] + way_a * on_a), abs(lines[b, 4] + way_b * on_b)
                    met[count, 0], met[count, 1] = a, b
                    met[count, 2], met[count, 3] = (
                        lines[a, 0] + on_a * lines[a, 2],
                        lines[a, 1] + on_a * lines[a, 3],
                    )
                    met[count, 4], met[count, 5] = way_a * arm_a, way_b * arm_b
                    met[count, 6] = min(over_a, 10) + min(over_b, 10)
                    count += 1
    return met[:count]


def elliptic_arcs(segments: Segments) -> Columns:
    """Runs of a chain that bend one way and fit an ellipse, longest first.

    An "ellipse" is its centre, its two diameters, and the angle of the first in degrees.
    """
    ways = segments.lines[:, 2:4]
    bends = np.arctan2(ways[:-1, 0] * ways[1:, 1] - ways[:-1, 1] * ways[1:, 0], (ways[:-1] * ways[1:]).sum(1))
    turn = np.sign(bends) * (np.diff(segments.chain) == 0) * (np.abs(bends) < np.radians(50))
    turn *= np.abs(np.log(segments.lengths[1:] / segments.lengths[:-1])) < np.log(2.5)
    cuts = np.flatnonzero(np.diff(turn, prepend=0, append=0))
    first, last, swept = cuts[:-1], cuts[1:], np.r_[0, np.cumsum(np.abs(bends))]
    sweeps = (swept[last] - swept[first]) * (1 + 1 / (last - first))
    bent = (turn[first] != 0) & (last - first >= 2) & (sweeps > np.radians(MIN_SWEEP_DEG))
    spans = np.c_[segments.spans[first[bent], 0], segments.spans[last[bent], 1]]
    arcs, ellipses = [], []
    for start, end in spans[np.argsort(spans[:, 0] - spans[:, 1], kind="stable")[: 2 * MAX_CURVES]]:
        points = segments.points[start : end + 1]
        centre, diameters, angle = cv2.fitEllipseDirect(points.astype(np.float32))
        cosine, sine = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        local = (points - centre) @ [[cosine, -sine], [sine, cosine]] * 2 / np.maximum(diameters, 1e-6)
        if min(diameters) > 8 and np.std(np.linalg.norm(local, axis=1)) * min(diameters) / 2 < 0.8:
            arcs.append(points[np.linspace(0, len(points) - 1, CURVE_POINTS).astype(int)])
            ellipses.append([*centre, *diameters, angle])
    return {
        "points": np.reshape(arcs, (-1, CURVE_POINTS, 2))[:MAX_CURVES],
        "ellipse": np.reshape(ellipses, (-1, 5))[:MAX_CURVES],
    }


def circles_through(points: Array) -> tuple[Array, Array, Array]:
    """The centre, radius and RMS misfit of the circle through each of (n, k, 2) (Kasa, 1976)."""
    middles = points.mean(1)
    local = points - middles[:, None]
    centres = (np.linalg.pinv(2 * local) @ (local**2).sum(-1, keepdims=True))[..., 0]
    radii = np.linalg.norm(local - centres[:, None], axis=-1)
    return centres + middles, radii.mean(1), radii.std(1)


def arches(camera: Camera, arcs: Array, axes: Array, zoom: float) -> Columns:
    """The arcs that are circles in the plane of two of the `axes`, each with its four quarter turns."""
    planes = np.stack([np.roll(axes, shift, 0) for shift in range(3)]).repeat(len(arcs), 0)
    local = np.einsum("nij,nkj->nki", planes, np.tile(rays(camera.intrinsics, arcs, zoom), (3, 1, 1)))
    facing = (np.abs(unit(local)[..., 2]) > 0.15).all(1)
    planes, local = planes[facing], local[facing]
    centres, radii, misfits = circles_through(local[..., :2] / local[..., 2:])
    sight = np.einsum("ni,nij->nj", np.c_[centres, np.ones(len(centres))], planes) * np.sign(local[:, :1, 2])
    radii, misfits = radii / sight[:, 2], misfits / sight[:, 2]
    good = (radii > 0) & (misfits * camera.fx < 0.6 + 0.005 * radii * camera.fx) & (radii < 0.5)
    sight, (a, b) = (sight[good] / sight[good, 2:]).repeat(4, 0), planes[good, :2].swapaxes(0, 1)
    arms = np.stack([a, b, b, -a, -a, -b, -b, a], 1).reshape(-1, 2, 3)
    pixels = sight[:, :2] * (camera.fx * zoom, camera.fy * zoom) + (camera.cx, camera.cy)
    return _anchors(pixels, sight, arms, radii[good].repeat(8).reshape(-1, 2), zoom, is_round=True)
