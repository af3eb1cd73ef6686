"""Key points: matched view by view, and each match grown into a pose.

A key point has a size and a direction, so one match already gives a rough pose. Growing that outwards needs
no lucky sample of three, and finds the pose one window off as a rival to the right one.
"""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.points import unit
from apercu.geometry.poses import pose_from
from apercu.pose.photo.adjust import pixel, placed, step, tie
from apercu.pose.photo.blobs import find_blobs
from apercu.pose.photo.picture import Picture, rays

COARSE_SIDE, FINE_SIDE = 512, 1024  # pixels, of the photo in which key points are found
RATIO = 0.88  # the most that a match's distance may be of the runner-up's in its view
MAX_MATCHES, MAX_SEEDS, MIN_INLIERS = 500, 30, 4
_SLACKS = (0.3, 0.25, 0.15, 0.1, 0.05, 0.02, 0.0, 0.0)  # error allowed, for each pixel from the seed


@dataclass(frozen=True, eq=False)
class KeyPoints:
    """In the camera's frame."""

    sights: Array  # (n, 3) at unit depth
    tangents: Array  # (n, 3) unit directions across the line of sight
    sizes: Array  # radians
    descriptors: Array  # (n, 128) RootSIFT, times 512

    @classmethod
    def of(cls, picture: Picture, count: int, mask: Array | None = None) -> "KeyPoints":
        blobs, descriptors = find_blobs(picture.grey, count, mask)
        sights = rays(picture.camera.intrinsics, blobs[:, :2])
        ways = np.c_[np.cos(blobs[:, 3]), np.sin(blobs[:, 3]), np.zeros(len(blobs))]
        sizes = blobs[:, 2] / picture.camera.fx / np.linalg.norm(sights, axis=1) ** 1.5
        return cls(sights, unit(np.cross(np.cross(sights, ways), sights)), sizes, descriptors)

    def take(self, which: Array) -> "KeyPoints":
        return KeyPoints(*(column[which] for column in vars(self).values()))


def frames_of(sights: Array, tangents: Array) -> Array:
    """(n, 3, 3) rotations from each key point's own axes."""
    return np.stack([tangents, np.cross(unit(sights), tangents), unit(sights)], -1)


def matched(seen: KeyPoints, known: dict[str, Array], size: float) -> dict[str, Array]:
    """The best matches to the look's key points, whose object is `size` across; each with its own pose."""
    starts = np.flatnonzero(np.diff(known["group"], prepend=-1, append=-1))
    nearest, ratios = _nearest(seen.descriptors.astype(np.int16), known["descriptor"], starts)
    own, group = np.nonzero(ratios < RATIO**2)
    order = np.argsort(ratios[own, group], kind="stable")
    own, theirs = own[order], nearest[own, group][order]
    # Several views show one point, and one blob may have two directions.
    places = np.c_[np.rint(seen.sights[own, :2] * 1000), np.rint(known["point"][theirs] / (0.02 * size))]
    once = np.sort(np.unique(places @ 997.0 ** np.arange(5), return_index=True)[1])[:MAX_MATCHES]
    own, theirs = own[once], theirs[once]
    points, sights = known["point"][theirs].astype(float), seen.sights[own]
    rotations = frames_of(sights, seen.tangents[own]) @ frames_of(
        known["sight"][theirs], known["tangent"][theirs]
    ).swapaxes(1, 2)
    there = unit(sights) * (known["size"][theirs] / seen.sizes[own])[:, None]
    shifts = there - np.einsum("nij,nj->ni", rotations, points)
    return {"point": points, "sight": sights, "pose": pose_from(rotations, shifts)}


@kernel
def _nearest(seen: Array, known: Array, starts: Array) -> tuple[Array, Array]:
    """In each group, the nearest descriptor, and its squared distance over the runner-up's."""
    nearest, ratios = np.zeros((len(seen), len(starts) - 1), np.int64), np.ones((len(seen), len(starts) - 1))
    for group in range(len(starts) - 1):
        block = known[starts[group] : starts[group + 1]]
        for n in range(len(seen)):
            first = second = np.int32(200_000)  # unrelated descriptors are about this far apart
            for m in range(len(block)):
                distance = np.int32(0)
                for k in range(128):
                    gap = np.int32(np.int16(seen[n, k] - block[m, k]))
                    distance = np.int32(distance + np.int32(gap * gap))
                if distance < first:
                    first, second, nearest[n, group] = distance, first, starts[group] + m
                elif distance < second:
                    second = distance
            ratios[n, group] = first / (second + 1)
    return nearest, ratios


def grown(
    camera: Camera, points: Array, sights: Array, seeds: Array, tolerance_px: float
) -> tuple[Array, Array, Array, Array]:
    """Poses, best first, with each one's zoom, the number of places that agree with it, and its seed."""
    pixels, lens = camera.project(sights), camera.intrinsics
    places = np.unique(np.rint(pixels / tolerance_px) @ (1, 1e5), return_inverse=True)[1]
    poses, zooms, counts = seeds.copy(), np.ones(len(seeds)), np.zeros(len(seeds), int)
    promise = _promise(points, pixels, seeds, lens, tolerance_px)
    waiting = np.argsort(-promise, kind="stable")[: (promise >= MIN_INLIERS).sum()]
    for _ in range(MAX_SEEDS):
        if not len(waiting) or promise[waiting[0]] < 0.15 * counts.max():
            break
        seed = waiting[0]
        zooms[seed], agree = _grow(
            points, pixels, seeds, seed, poses[seed], lens, tolerance_px, camera.focal_is_estimate
        )
        counts[seed] = len(set(places[agree].tolist()))
        waiting = waiting[1:][~agree[waiting[1:]]]
    best = np.argsort(-counts, kind="stable")[: (counts >= MIN_INLIERS).sum()]
    return poses[best], zooms[best], counts[best], best


@inline
def _alike(a: Array, b: Array) -> bool:
    """Whether two poses are within about 60 degrees."""
    trace = 0.0
    for i in range(3):
        trace += a[i, 0] * b[i, 0] + a[i, 1] * b[i, 1] + a[i, 2] * b[i, 2]
    return trace > 2


@routine
def _agreeing(
    points: Array,
    pixels: Array,
    seeds: Array,
    seed: int,
    pose: Array,
    lens: Intrinsics,
    least: float,
    slack: float,
    allowed: Array,
) -> int:
    """Counts the matches that fit a pose. `allowed` gets the error allowed to each, or 0."""
    count = 0
    for n in range(len(points)):
        point = placed(pose, points[n, 0], points[n, 1], points[n, 2])
        u, v = pixel(lens, point)
        span = np.sqrt((pixels[n, 0] - pixels[seed, 0]) ** 2 + (pixels[n, 1] - pixels[seed, 1]) ** 2)
        limit, allowed[n] = least + slack * span, 0.0
        if (u - pixels[n, 0]) ** 2 + (v - pixels[n, 1]) ** 2 < limit * limit and _alike(pose, seeds[n]):
            own = placed(seeds[n], points[n, 0], points[n, 1], points[n, 2])[2]
            if 0.55 * own < point[2] < 1.8 * own:
                allowed[n], count = limit, count + 1
    return count


@kernel
def _promise(points: Array, pixels: Array, seeds: Array, lens: Intrinsics, tolerance: float) -> Array:
    counts, allowed = np.empty(len(points), np.int64), np.empty(len(points))
    for seed in range(len(points)):
        counts[seed] = _agreeing(
            points, pixels, seeds, seed, seeds[seed], lens, tolerance, _SLACKS[1], allowed
        )
    return counts


@kernel
def _grow(
    points: Array,
    pixels: Array,
    seeds: Array,
    seed: int,
    pose: Array,
    intrinsics: Intrinsics,
    tolerance: float,
    free: bool,
) -> tuple[float, Array]:
    ties, sums, allowed, zoom = np.empty((2 * len(points), 7)), np.empty((8, 8)), np.empty(len(points)), 1.0
    for slack in _SLACKS:
        lens, count = (intrinsics[0] * zoom, intrinsics[1] * zoom, intrinsics[2], intrinsics[3]), 0
        _agreeing(points, pixels, seeds, seed, pose, lens, tolerance, slack, allowed)
        for n in range(len(points)):
            if allowed[n]:  # each residual is in units of what it is allowed
                tie(ties, count, points[n], 1 / allowed[n], 0.0, pixels[n, 0] / allowed[n], 8.0)
                tie(ties, count + 1, points[n], 0.0, 1 / allowed[n], pixels[n, 1] / allowed[n], 8.0)
                count += 2
        for _ in range(2):
            zoom = step(pose, zoom, intrinsics, ties[:count], 1.0, free and slack < 0.1, sums)
    return zoom, allowed > 0
