"""From annotated photos and a mesh's texture to the look that is saved: views, patches and key points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.geometry.points import most_different, unit
from apercu.geometry.poses import inverse, moved
from apercu.pose.photo.keypoints import COARSE_SIDE, FINE_SIDE, KeyPoints
from apercu.pose.photo.patches import Album
from apercu.pose.photo.picture import Picture
from apercu.pose.photo.tables import Columns, joined, taken
from apercu.pose.photo.views import KnownView, cut_out

MAX_PATCHES = 800  # of one view
# For coarse and then fine key points: how many a view keeps, how many views are made up, and from where.
KEY_POINTS, MADE_UP = (300, 600), (6, 10)
ORBITS_DEG = ((-35, 0), (35, 0), (-65, 0), (65, 0), (0, -40), (0, 40))
SMALLEST = 0.35  # a small object is described as if it spanned this share of the photo
MOST_ENLARGED = 1.6
RELIEF = 0.15  # diameters by which a building may stand out from its wire frame's faces
PARALLAX_DEG = (4.0, 80.0)


def album_of(views: Sequence[KnownView]) -> Album:
    intrinsics = np.reshape([view.picture.camera.intrinsics for view in views], (-1, 4))
    return Album.of(
        [view.picture.grey for view in views], intrinsics, np.reshape([v.pose for v in views], (-1, 4, 4))
    )


def studied(views: Sequence[KnownView], surface: Mesh, *, rough: bool) -> Document:
    """A `rough` surface only lies near the true one, so what two photos show is triangulated."""
    album = album_of(views) if rough else None
    patches = [_patches(views, number, surface, album) for number in range(len(views))]
    keys: list[dict[str, Array]] = []
    for fine in (False, True):
        for number, view, is_own in _described_views(views, surface, fine):
            found = _key_points(view, surface, KEY_POINTS[fine])
            if is_own and album:
                found["point"] = _triangulated(
                    views, number, album, surface, found["point"], found["normal"]
                )[0]
            del found["normal"]
            labels = {"view": number, "group": len(keys), "fine": fine}
            keys.append(found | {name: np.full(len(found["size"]), label) for name, label in labels.items()})
    return {"patches": _single_precision(joined(patches)), "key_points": _single_precision(joined(keys))}


def _single_precision(table: Columns) -> Columns:
    return {name: part.astype(np.float32) if part.dtype == float else part for name, part in table.items()}


def _inner(grey: Array, margin: int) -> Array:
    kernel = np.ones((2 * margin + 1, 2 * margin + 1), np.uint8)
    return cv2.erode((grey > 0).astype(np.uint8), kernel, borderValue=(0,))


def _patches(views: Sequence[KnownView], number: int, surface: Mesh, album: Album | None) -> dict[str, Array]:
    """At corners of the grey, strongest first."""
    view, grey = views[number], views[number].picture.grey
    spacing = max(np.sqrt(np.count_nonzero(grey) / MAX_PATCHES) * 0.6, 4.0)
    found = cv2.goodFeaturesToTrack(grey, MAX_PATCHES, 0.003, spacing, mask=_inner(grey, 4), blockSize=5)
    points, normals, met = view.on(
        surface, np.empty((0, 2)) if found is None else found.reshape(-1, 2).astype(float)
    )
    lifted, normals = points[met], normals[met]
    points, sure = (
        (lifted, np.zeros(len(lifted), bool))
        if album is None
        else _triangulated(views, number, album, surface, lifted, normals)
    )
    ranks = np.linspace(0, 1, len(points))
    return {
        "point": points,
        "normal": normals,
        "lifted": lifted,
        "triangulated": sure,
        "rank": ranks,
        "view": np.full(len(points), number),
    }


def _triangulated(
    views: Sequence[KnownView], number: int, album: Album, surface: Mesh, points: Array, normals: Array
) -> tuple[Array, Array]:
    """Moves points along their view's lines of sight to where another photo shows them, and says which."""
    points, sure = points.copy(), np.zeros(len(points), bool)
    if not (len(points) and views[number].group):
        return points, sure
    eyes = unit(inverse(album.poses)[:, :3, 3] - points.mean(0))
    parallax = np.degrees(np.arccos((eyes @ eyes[number]).clip(-1, 1)))
    others = [
        n
        for n in np.argsort(np.abs(parallax - 25))
        if views[n].group and PARALLAX_DEG[0] < parallax[n] < PARALLAX_DEG[1]
    ]
    for other in others[:2]:
        open_ = np.flatnonzero(~sure)
        found, good = _swept(
            views[other], album, number, other, points[open_], normals[open_], RELIEF * surface.diameter
        )
        points[open_[good]], sure[open_[good]] = found[good], True
    return points, sure


def _swept(
    partner: KnownView, album: Album, own: int, other: int, points: Array, normals: Array, relief: float
) -> tuple[Array, Array]:
    """Seeks each patch along its epipolar line, coarse to fine, and prefers a place near the surface."""
    camera, pose = partner.picture.camera, partner.pose
    ways = unit(points - inverse(album.poses[own])[:3, 3])

    def sought(offsets: Array, level: int, radius: int) -> tuple[Array, Array, Array]:
        """From (n, k) offsets along the sights: better ones, correlations, and pixels off the line."""
        trials = points[:, None] + offsets[..., None] * ways[:, None]
        patches = np.stack([trials, np.broadcast_to(normals[:, None], trials.shape)], 2).reshape(-1, 2, 3)
        pixels, scores, _ = album.sought(
            patches, np.full(len(patches), own), album.pyramids[other], camera, pose, level, radius
        )
        here, on = (
            camera.project(moved(pose, place)) for place in (trials, trials + 1e-3 * relief * ways[:, None])
        )
        pace, gaps = (on - here) / (1e-3 * relief), np.nan_to_num(pixels.reshape(here.shape) - here)
        along = (gaps * pace).sum(-1) / ((pace**2).sum(-1) + 1e-12)
        return (
            offsets + along,
            np.nan_to_num(scores).reshape(along.shape),
            np.linalg.norm(gaps - along[..., None] * pace, axis=-1),
        )

    offsets, scores, misses = sought(
        np.tile(np.sinh(np.linspace(-2, 1.4, 35)) / np.sinh(2) * relief, (len(points), 1)), 1, 3
    )
    best = (scores * (misses < 2.5) - 0.4 * np.abs(offsets) / relief).argmax(1)[:, None]
    coarse = np.take_along_axis(scores, best, 1)
    offsets, scores, misses = sought(sought(np.take_along_axis(offsets, best, 1), 0, 3)[0], 0, 2)
    return points + offsets * ways, ((np.minimum(coarse, scores) > 0.65) & (misses < 1.0))[:, 0]


def _described_views(
    views: Sequence[KnownView], surface: Mesh, fine: bool
) -> Iterator[tuple[int, KnownView, bool]]:
    """Each view at the size of that pass, and then the photos seen from where none was taken."""
    side, options, taken_from = FINE_SIDE if fine else COARSE_SIDE, [], []
    for number, view in enumerate(views):
        small = view.scaled(
            min(side * max(1 / view.frame_side, SMALLEST / view.picture.long_side), MOST_ENLARGED)
        )
        if fine or view.group:
            yield number, small, True
        points, normals = small.spread(surface)
        if view.group and len(points) > 20:
            pivot, normal = np.median(points, 0), unit(normals.mean(0))
            taken_from.append(unit(inverse(view.pose)[:3, 3] - pivot))
            poses = [view.orbited(pivot, *orbit) for orbit in ORBITS_DEG[: None if fine else 4]]
            options += [(number, small, pose, points) for pose in poses if -pose[2, :3] @ normal > 0.25]
    ways = np.reshape([-pose[2, :3] for _, _, pose, _ in options], (-1, 3))
    for choice in most_different(ways, MADE_UP[fine], np.array(taken_from)):
        number, small, pose, points = options[choice]
        camera, there = small.picture.camera, moved(pose, points)
        half = (
            int(min(1.1 * np.quantile(np.abs(there[:, :2] / there[:, 2:]), 0.99) * camera.fx, 0.65 * side))
            + 4
        )
        camera = replace(camera, cx=half, cy=half, width=2 * half, height=2 * half)
        grey = small.painted(surface, camera, pose)
        if cut := cut_out(Picture(grey, camera), grey > 0):
            yield number, replace(small, picture=cut, pose=pose), False


def _key_points(view: KnownView, surface: Mesh, count: int) -> dict[str, Array]:
    """In the model's frame. The background becomes a blur of the object, so that the outline makes none."""
    grey, camera = view.picture.grey, view.picture.camera
    sums, shares = (cv2.blur(image.astype(np.float32), (41, 41)) for image in (grey, grey > 0))
    filled = np.where(grey > 0, grey, sums / np.maximum(shares, 1e-3)).astype(np.uint8)
    keys = KeyPoints.of(Picture(filled, camera), count, _inner(grey, 2))
    points, normals, met = view.on(surface, camera.project(keys.sights))
    columns = {
        "point": points,
        "normal": normals,
        "sight": unit(keys.sights) @ view.pose[:3, :3],
        "tangent": keys.tangents @ view.pose[:3, :3],
        "size": keys.sizes * np.linalg.norm(moved(view.pose, points), axis=1),
        "descriptor": keys.descriptors,
    }
    return taken(columns, met)
