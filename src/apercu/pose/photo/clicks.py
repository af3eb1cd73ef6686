"""A pose from a few points that a person has matched, snapped onto the photo's lines."""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.geometry.poses import moved, pose_from
from apercu.pose.photo.adjust import adjusted, point_ties
from apercu.pose.photo.fitting import Fitter, Placed
from apercu.pose.photo.picture import zoomed
from apercu.pose.photo.polishing import polished

MIN_POINTS = 4
CLICK_ERROR = 0.008  # of the photo's long side: how far off a click may be
MISTAKE = 0.025  # and how far off a wrong one is
SNAP_EVIDENCE = 4.0


def pose_from_clicks(camera: Camera, points: Array, pixels: Array) -> Placed:
    side = max(camera.width, camera.height)
    if (
        not (np.isfinite(points).all() and np.isfinite(pixels).all())
        or len(np.unique(points, axis=0)) < MIN_POINTS
    ):
        raise InputError(f"a pose needs {MIN_POINTS} different points; click more")
    spreads = [np.linalg.svd(places - places.mean(0), compute_uv=False) for places in (points, pixels)]
    if any(spread[1] <= 0.02 * spread[0] for spread in spreads) or spreads[1][0] < 0.02 * side:
        raise InputError(
            "the points lie on one line or close together; click one that is far from the others"
        )
    size = spreads[0][0]
    solved, turn, shift = cv2.solvePnP(
        points / size, pixels, camera.matrix, np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
    )
    if solved:
        guess = pose_from(cv2.Rodrigues(turn)[0], shift.ravel() * size)
        at = Placed(
            *adjusted(camera, guess, 1.0, point_ties(points, pixels, 100.0), (2 * MISTAKE * side,) * 20)[:2]
        )
        if _misses(camera, at, points, pixels).max() < MISTAKE * side:
            return at
    raise InputError("no pose fits these points; undo the one that is wrong")


def _misses(camera: Camera, at: Placed, points: Array, pixels: Array) -> Array:
    there = moved(at.pose, points)
    return np.where(
        there[:, 2] > 0, np.linalg.norm(zoomed(camera, at.zoom).project(there) - pixels, axis=1), np.inf
    )


def snapped(context: Context, clicked: Placed, points: Array, pixels: Array) -> Placed | None:
    """The best fit to the lines that stays near the clicks, if the lines support one."""
    fitter, camera = Fitter(context), context.frame.camera
    allowed = _misses(camera, clicked, points, pixels).mean() + CLICK_ERROR * max(camera.width, camera.height)
    rng, fits = np.random.default_rng(0), []
    for trial in range(12):  # rough clicks leave the pose loose, so start from several that they allow
        shaken = pixels + rng.normal(0, allowed / 4 * (trial > 0), pixels.shape)
        start = adjusted(camera, *clicked, point_ties(points, shaken, 100.0), (8 * allowed,) * 5)
        at = fitter.on_lines(Placed(*start[:2]), (8, 6, 4, 3, 2, 1.5))[0]
        fits.append(fitter.jostled(fitter.on_lines(at, (4, 3, 2, 1.5))[0], 4))
    near = [at for at in fits if _misses(camera, at, points, pixels).mean() < allowed]
    best = max(near, key=lambda at: fitter.lines(at).total, default=None)
    if best is None or fitter.lines(best).total < SNAP_EVIDENCE:
        return None
    fit = polished(fitter, best)
    return Placed(fit["pose"], fit["zoom"])
