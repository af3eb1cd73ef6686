"""How far a pose is from the truth. Poses are camera-from-model, and `points` are (n, 3) on the model.

VSD, MSSD and MSPD are those of the BOP challenge (Hodan and others, 2020).
"""

from collections.abc import Callable

import numpy as np

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved, rotation_angle
from apercu.geometry.render import render
from apercu.geometry.symmetry import Symmetry

# BOP's recalls are means over these thresholds, each of which an error must stay under.
BOP_SHARES = np.arange(1, 11) * 0.05  # VSD's tolerances and thresholds, and MSSD's thresholds in diameters
BOP_PIXELS = np.arange(1, 11) * 5.0  # MSPD's thresholds, for an image 640 pixels wide
_BOP_STEP_DEG = np.degrees(0.01)


def add(points: Array, pose: Array, truth: Array) -> float:
    """The mean distance that the model's points have moved (Hinterstoisser and others, 2012)."""
    return float(surface_error(points, pose, truth))


def add_s(points: Array, pose: Array, truth: Array) -> float:
    """The mean distance from each truly placed point to the nearest point under `pose`."""
    from scipy.spatial import cKDTree

    return float(cKDTree(moved(pose, points)).query(moved(truth, points))[0].mean())


def surface_error(points: Array, poses: Array, truth: Array, symmetry: Symmetry | None = None) -> Array:
    """(k,) ADD of (k, 4, 4) poses, each taken as its equivalent that is turned least from the truth."""
    change = (_equivalent(poses, truth, symmetry) - truth)[..., :3, :]
    shifts = change.reshape(-1, 4) @ np.c_[points, np.ones(len(points))].T
    shifts = shifts.reshape(*change.shape[:-1], len(points))
    return np.sqrt(np.einsum("...dn,...dn->...n", shifts, shifts)).mean(-1)


def rotation_error_deg(poses: Array, truth: Array, symmetry: Symmetry | None = None) -> Array:
    return np.degrees(rotation_angle(_equivalent(poses, truth, symmetry), truth))


def depth_error(poses: Array, truth: Array, symmetry: Symmetry | None = None) -> Array:
    """The error in the distance from the camera to the model's origin, as a share of the true distance."""
    found = _equivalent(poses, truth, symmetry)[..., :3, 3]
    return np.abs(np.linalg.norm(found, axis=-1) / np.linalg.norm(truth[..., :3, 3], axis=-1) - 1)


def image_angle_error_deg(poses: Array, truth: Array, symmetry: Symmetry | None = None) -> Array:
    """The angle at the camera between the found and the true origin."""
    found, true = _equivalent(poses, truth, symmetry)[..., :3, 3], truth[..., :3, 3]
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(found, true), axis=-1), (found * true).sum(-1)))


def mssd(points: Array, pose: Array, truth: Array, symmetry: Symmetry | None = None) -> float:
    """Maximum symmetry-aware surface distance. BOP takes the mesh's vertices for `points`."""
    return _least_maximum(lambda placed: placed, points, pose, truth, symmetry)


def mspd(points: Array, pose: Array, truth: Array, camera: Camera, symmetry: Symmetry | None = None) -> float:
    """Maximum symmetry-aware projection distance, in pixels."""
    return _least_maximum(camera.project, points, pose, truth, symmetry)


def vsd(
    mesh: Mesh,
    pose: Array,
    truth: Array,
    camera: Camera,
    depth: Array,
    *,
    tolerances: Array = BOP_SHARES,
    visible_within: float = 0.015,
) -> Array:
    """Visible surface discrepancy, from 0 to 1, for each tolerance (in diameters).

    A pixel of the model is visible where it lies at most `visible_within` metres behind the measured
    `depth`, or where nothing was measured.
    """
    found, true = (render(camera, [mesh], [placed]).depth for placed in (pose, truth))
    rows, columns = np.nonzero(found + true)
    found, true, seen = (
        np.linalg.norm(camera.lift(columns, rows, image[rows, columns]), axis=-1)
        for image in (found, true, depth)
    )
    true_visible = (true > 0) & ((true - seen <= visible_within) | (seen == 0))
    found_visible = (found > 0) & ((found - seen <= visible_within) | (seen == 0) | true_visible)
    gaps = np.abs(found - true)[true_visible & found_visible] / mesh.diameter
    agreeing = (gaps < np.asarray(tolerances)[..., None]).sum(-1)
    return 1 - agreeing / max((true_visible | found_visible).sum(), 1)


def _equivalent(poses: Array, truth: Array, symmetry: Symmetry | None) -> Array:
    return poses if symmetry is None else symmetry.nearest(poses, truth)


def _least_maximum(
    seen: Callable[[Array], Array], points: Array, pose: Array, truth: Array, symmetry: Symmetry | None
) -> float:
    if symmetry is None or symmetry.spherical:
        truths = _equivalent(truth, pose, symmetry)[None]
    else:
        truths = truth @ symmetry.poses(_BOP_STEP_DEG)

    def maximum(some: Array, placed: Array) -> Array:
        return np.linalg.norm(seen(moved(placed, some)) - seen(moved(pose, some)), axis=-1).max(-1)

    # A few points bound each maximum from below, so that most equivalents need no full pass.
    bounds, least = maximum(points[:: max(1, len(points) // 64)], truths), np.inf
    for index in np.argsort(bounds):
        if bounds[index] >= least:
            break
        least = min(least, float(maximum(points, truths[index])))
    return least
