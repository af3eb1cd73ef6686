"""The set-ups that the photo sources share, and where in the photo they may start."""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.pose.photo.keypoints import COARSE_SIDE, KeyPoints
from apercu.pose.photo.picture import LONG_SIDE, Picture, values_at, zoomed
from apercu.pose.photo.placing import surprise_map
from apercu.pose.photo.segments import Segments, find_segments


@shared_setup
def grey_photo(context: Context) -> Picture:
    """Of the region that is searched, if there is one."""
    return Picture.of(context.frame).cropped(*context.region).within(LONG_SIDE).stretched()


@shared_setup
def second_photo(context: Context) -> Picture:
    return Picture.of(context.frame.second).within(LONG_SIDE).stretched()


@shared_setup
def traced_segments(context: Context) -> Segments:
    return find_segments(grey_photo(context).grey)


@shared_setup
def second_segments(context: Context) -> Segments:
    return find_segments(second_photo(context).grey)


@shared_setup
def segment_map(context: Context) -> Array:
    return surprise_map(traced_segments(context), grey_photo(context).camera)


@shared_setup
def described_key_points(context: Context, side: int) -> KeyPoints:
    photo = grey_photo(context)
    return KeyPoints.of(photo.scaled(min(side / photo.long_side, 2)), 500 if side <= COARSE_SIDE else 2500)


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
