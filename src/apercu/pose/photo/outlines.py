"""Where poses lie in the photo: their outlines, which of them differ, and what they leave open."""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.pose.photo.picture import values_at, zoomed

APART = 0.012  # of the object's size in the photo, between poses that are worth trying apart


def outline(mesh: Mesh, camera: Camera, pose: Array) -> Array:
    """The convex polygon that the model covers in the image; empty if it covers none."""
    points = moved(pose, mesh.extremes)
    points[:, 2] = np.maximum(points[:, 2], 0.01 * mesh.diameter)
    hull = cv2.convexHull(camera.project(points).clip(-1e5, 1e5).astype(np.float32))
    frame = np.array(
        [[0, 0], [camera.width, 0], [camera.width, camera.height], [0, camera.height]], np.float32
    )
    area, polygon = cv2.intersectConvexConvex(hull, frame) if len(hull) > 2 else (0.0, hull)
    return polygon if area > 1 else hull[:0]


def overlap(a: Array, b: Array) -> tuple[float, float]:
    """The area that two outlines share, over that of the smaller and over that of the larger."""
    if min(len(a), len(b)) < 3:
        return 0.0, 0.0
    shared, areas = cv2.intersectConvexConvex(a, b)[0], sorted(map(cv2.contourArea, (a, b)))
    return shared / max(areas[0], 1), shared / max(areas[1], 1)


def is_open(context: Context, sights: Array) -> Array:
    """Which lines of sight lie within the caller's mask, and outside the answers so far."""
    camera = context.frame.camera
    pixels, free = camera.project(sights), np.ones(len(sights), bool)
    if context.mask is not None:
        free &= values_at(context.mask, pixels)
    for pose, zoom in (
        zip(context.claimed["pose"], context.claimed["zoom"], strict=True) if context.claimed else ()
    ):
        if len(polygon := outline(context.model.mesh, zoomed(camera, zoom), pose)):
            free &= np.array(
                [cv2.pointPolygonTest(polygon, place, False) < 0 for place in pixels.tolist()], bool
            )
    return free


def distinct(context: Context, poses: Array, count: int) -> Array:
    """The positions of the first `count` poses that differ from those before them."""
    extremes, diameter = context.model.mesh.extremes, context.model.diameter
    marks = np.c_[extremes[:: 1 + len(extremes) // 6], np.ones(len(extremes))[:: 1 + len(extremes) // 6]]
    points = poses[:, :3] @ marks.T
    depths, distances = np.maximum(points[:, 2:], 0.2 * diameter), np.linalg.norm(poses[:, :3, 3:], axis=1)
    places = (points[:, :2] / depths).reshape(len(poses), -1) * distances / diameter
    kept: list[int] = []
    left = np.arange(len(poses))
    while len(left) and len(kept) < count:
        kept.append(left[0])
        left = left[np.abs(places[left] - places[left[0]]).max(1) > APART]
    return np.array(kept, int)
