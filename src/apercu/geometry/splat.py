"""A cloud as depth images, so that everything that reads depth also reads clouds."""

from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.depth_view import DepthView, lattice_view, splatted
from apercu.geometry.poses import basis_around, pose_from, sphere_directions
from apercu.geometry.scatter import local_planes, robust_ball, sampled, spacings

MAX_VIEWS = 8  # from outside; a room adds up to six from inside
_SAMPLES = 4096
_THUMBNAIL = 25_000  # points drawn to judge each outside view
_PIXEL = 1.1  # in point spacings, so that most pixels hold a point
_WIDEST = np.tan(np.radians(60))  # half the field of one view
_CUBE_FIELD = np.tan(np.radians(54))  # a cube's faces overlap, so that an object on a seam is whole in one
_CUBE = basis_around(np.r_[np.eye(3), -np.eye(3)])
_FORWARD, _BACKWARD = np.eye(3), np.diag([1.0, -1, -1])  # OpenCV's camera axes, and OpenGL's
_STANDOFF = 3.0  # of an outside view, in radii of the cloud


def depth_views(cloud: Cloud, finest: float) -> list[DepthView]:
    """Views that together show the cloud, best first. `finest` is the least useful spacing, in metres.

    A cloud that is one layer from its viewpoint, or from the origin, is seen from there: in one view, or
    in the faces of a cube if it is wider than 120 degrees. Any other is seen from outside. Nothing then says
    which side of an open surface is its front, so both are shown.
    """
    chosen, count = sampled(cloud.points, _SAMPLES)
    if len(chosen) == 0:
        raise InputError("the cloud holds no measurement (it is empty, or all zero or NaN); check the sensor")
    sample = cloud.points[chosen]
    eye = np.zeros(3) if cloud.viewpoint is None else cloud.viewpoint
    for rotation in (_FORWARD, _BACKWARD):
        if view := lattice_view(cloud, pose_from(rotation, -rotation @ eye), sample, finest):
            return [view]

    centre, radius = robust_ball(sample)
    radius = max(radius, finest, 1e-9)
    stated = cloud.viewpoint is not None
    views: list[DepthView] = []
    if stated or np.linalg.norm(centre) < 50 * radius:
        views = _views_from(eye, cloud, sample, count, finest)
        if _shown(views, sample).mean() < (0.75 if stated else 0.95):
            views = []
        elif stated or len(views) > 2 or abs(views[0].view_from_cloud[2, 2]) > 0.85:  # as a sensor's frame is
            return [replace(view, sees_free_space=True) for view in views]
    return views + _outside_views(cloud, chosen, count, finest, centre, radius)


def _shown(views: list[DepthView], points: Array) -> Array:
    return np.any([np.zeros(len(points), bool), *(view.shows(points) for view in views)], axis=0)


def _views_from(eye: Array, cloud: Cloud, sample: Array, count: int, finest: float) -> list[DepthView]:
    ranges = np.linalg.norm(sample - eye, axis=1)
    rays = (sample - eye)[ranges > 0] / ranges[ranges > 0, None]
    if len(rays) == 0:
        return []
    # A cloud thinned on a voxel grid is sparse near the sensor, and that part must not fall to holes.
    usual, sparse = _PIXEL * np.quantile(spacings(rays, count), [0.6, 0.97])
    pitch = max(np.clip(sparse / 1.4, usual, 2 * usual), finest / np.median(ranges[ranges > 0]), 1e-6)
    ahead = rays.mean(0) + 1e-12
    ahead /= np.linalg.norm(ahead)
    if np.quantile(rays @ ahead, 0.005) > 1 / np.hypot(1, _WIDEST):
        rotations, field = basis_around(ahead)[None], _WIDEST
    else:
        shares = np.bincount((rays @ _CUBE[:, 2].T).argmax(1), minlength=6)
        rotations, field = _CUBE[np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]], _CUBE_FIELD
    views = (splatted(cloud, pose_from(turn, -turn @ eye), pitch, field) for turn in rotations)
    return [view for view in views if view]


def _outside_views(
    cloud: Cloud, chosen: Array, count: int, finest: float, centre: Array, radius: float
) -> list[DepthView]:
    """Adds views greedily, each for the sides of the surface that it is the first to show well."""
    sample = cloud.points[chosen]
    usual = _PIXEL * float(np.quantile(spacings(sample, count), 0.6))
    spacing = max(usual, finest, 1e-6 * radius)
    thumbnail = Cloud(cloud.points[sampled(cloud.points, _THUMBNAIL)[0]])
    coarse = max(spacing, usual * np.sqrt(count / len(thumbnail.points)), radius / 200)
    _, normals, _ = local_planes(sample - centre, 10)
    main = np.linalg.eigh(normals.T @ normals)[1][:, 2]
    ways = np.r_[[main, -main], sphere_directions(40)]
    eyes, rotations = centre + _STANDOFF * radius * ways, basis_around(-ways)
    poses = pose_from(rotations, -np.einsum("kij,kj->ki", rotations, eyes))

    def seen_from(way: int, points: Cloud, pixel: float) -> list[DepthView]:
        view = splatted(points, poses[way], pixel / (_STANDOFF * radius), 1.6 / _STANDOFF)
        return [view] if view else []

    visible = np.array([_shown(seen_from(way, thumbnail, coarse), sample) for way in range(len(ways))])
    rays = eyes[:, None] - sample
    facing = visible * np.einsum("knd,nd->kn", rays, normals) / np.linalg.norm(rays, axis=-1)
    quality = np.clip(np.c_[facing, -facing] / 0.6, 0, 1) ** 2  # for the front of each point, then its back

    # Hints of which side is the front only order the views: things bulge towards a sensor, above them.
    bulge = facing @ np.einsum("nd,nd->n", sample - centre, normals) / (radius * len(sample))
    hints = 1 + 0.15 * np.tanh(100 * bulge) + 0.1 * ways[:, 2]
    if cloud.normals is not None:
        agreement = np.sign(np.nan_to_num(np.einsum("nd,nd->n", cloud.normals[chosen], normals)))
        hints += 0.3 * facing @ agreement / len(sample)

    views: list[DepthView] = []
    covered, possible = np.zeros(quality.shape[1]), quality.max(0).sum()
    for _ in range(MAX_VIEWS):
        gains = np.maximum(quality - covered, 0).sum(1)
        if views and gains.max() <= 0.025 * possible:
            break
        best = int((gains * hints).argmax())
        covered = np.maximum(covered, quality[best])
        views += seen_from(best, cloud, spacing)

    # A room hides what is in it from every side, and shows it to its middle.
    enclosed = sample[~visible.any(0)]
    if len(enclosed) > 0.01 * len(sample):
        inside = _views_from(centre, cloud, sample, count, finest)
        if _shown(inside, enclosed).mean() > 0.4 and _shown(inside, sample).mean() > 0.7:
            return inside + views
    return views
