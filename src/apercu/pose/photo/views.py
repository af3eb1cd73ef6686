"""Views of the object with known poses, and the object painted with one of them from somewhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.points import most_different, unit
from apercu.geometry.poses import basis_around, inverse, moved, pose_from, rotation_about, sphere_directions
from apercu.geometry.render import render
from apercu.pose.photo.picture import LONG_SIDE, Picture, values_at
from apercu.pose.sense import Sighting

MAX_PHOTOS = 12
TEXTURE_VIEWS, TEXTURE_SIDE = 30, 240
MIN_SIDE_PX = 16


@dataclass(frozen=True, eq=False)
class KnownView:
    """Cut to the object's outline: its grey is 0 outside it."""

    picture: Picture
    pose: Array
    frame_side: float  # the long side of the whole photo, at this scale
    group: str = ""  # of the example that it came from; empty for a render

    def on(self, surface: Mesh, pixels: Array) -> tuple[Array, Array, Array]:
        """The model's points under `pixels`, their normals, and which pixels have any."""
        drawn = render(self.picture.camera, [surface], [self.pose])
        faces, eye = values_at(drawn.face, pixels), inverse(self.pose)[:3, 3]
        normals, corners = unit(surface.area_vectors[faces]), surface.vertices[surface.faces[faces, 0]]
        ways = self.picture.camera.lift(pixels[:, 0], pixels[:, 1], np.ones(len(pixels))) @ self.pose[:3, :3]
        slopes = (ways * normals).sum(1)
        met = (faces >= 0) & (np.abs(slopes) > 0.05)
        reach = ((corners - eye) * normals).sum(1) / np.where(met, slopes, 1)
        return eye + reach[:, None] * ways, -normals * np.sign(slopes)[:, None], met

    def spread(self, surface: Mesh) -> tuple[Array, Array]:
        """Points of the model all over the view, and their normals."""
        stride = max(self.picture.long_side // 40, 1)
        points, normals, met = self.on(
            surface, np.argwhere(self.picture.grey[::stride, ::stride].T) * float(stride)
        )
        return points[met], normals[met]

    def scaled(self, factor: float) -> "KnownView":
        small = self.picture.scaled(factor)
        shown = Picture((self.picture.grey > 0) * np.uint8(255), self.picture.camera).scaled(factor).grey
        picture = Picture(small.grey * (shown == 255), small.camera)
        return replace(self, picture=picture, frame_side=self.frame_side * factor)

    def painted(self, surface: Mesh, camera: Camera, pose: Array) -> Array:
        """The surface from another pose, in this view's greys; 0 where this view does not show it."""
        own, depth = self.picture.camera, render(camera, [surface], [pose]).depth
        motion = own.matrix @ (self.pose @ inverse(pose))[:3]
        columns, rows = np.arange(camera.width, dtype=np.float32), np.arange(camera.height, dtype=np.float32)
        x, y, z = (
            (a * columns + (b * rows + c)[:, None]) * depth + d
            for a, b, c, d in np.c_[motion[:, :3] @ np.linalg.inv(camera.matrix), motion[:, 3]].tolist()
        )
        z = np.maximum(z, 1e-6 * surface.diameter)
        x, y = (x / z).clip(-9, 2e4), (y / z).clip(-9, 2e4)
        nearest = render(own, [surface], [self.pose]).depth * (
            cv2.erode(self.picture.grey, np.ones((3, 3))) > 0
        )
        shown = (depth > 0) & (
            np.abs(cv2.remap(nearest, x, y, cv2.INTER_NEAREST) - z) < 0.015 * surface.diameter
        )
        return cv2.remap(self.picture.grey, x, y, cv2.INTER_LINEAR) * shown

    def orbited(self, pivot: Array, across_deg: float, up_deg: float) -> Array:
        """The pose from which the camera looks straight at a point of the model, after going round it."""
        there = moved(self.pose, pivot[None])[0]
        right = unit(np.cross((0, 1, 0), there))
        facing = np.array([right, np.cross(unit(there), right), unit(there)])
        turn = rotation_about((1, 0, 0), np.radians(up_deg)) @ rotation_about(
            (0, 1, 0), np.radians(across_deg)
        )
        rotation = turn @ facing @ self.pose[:3, :3]
        return pose_from(rotation, (0, 0, np.linalg.norm(there)) - rotation @ pivot)


def cut_out(picture: Picture, shown: Array) -> Picture | None:
    left, top, width, height = cv2.boundingRect(shown.astype(np.uint8))
    if min(width, height) < MIN_SIDE_PX:
        return None
    return Picture(np.maximum(picture.grey, 1) * shown, picture.camera).cropped(left, top, width, height)


def photo_views(surface: Mesh, sightings: Sequence[Sighting]) -> list[KnownView]:
    """The examples that were taken from the most different places."""
    shown = [(sighting, pose) for sighting in sightings for pose in sighting.poses]
    eyes = np.reshape([inverse(pose)[:3, 3] for _, pose in shown], (-1, 3))
    views = []
    for sighting, pose in (shown[n] for n in most_different(eyes, MAX_PHOTOS)):
        picture = Picture.of(sighting.frame).within(LONG_SIDE).stretched()
        cut = cut_out(picture, render(picture.camera, [surface], [pose]).depth > 0)
        views += [KnownView(cut, pose, picture.long_side, sighting.group)] if cut else []
    return views


def texture_views(mesh: Mesh) -> list[KnownView]:
    """Renders from all round, if the mesh has colours that are not all one."""
    paint = mesh.colors if mesh.texture is None else mesh.texture
    if paint is None or not len(mesh.faces) or np.ptp(paint.reshape(-1, 3), axis=0).max() < 16:
        return []
    side, distance, views = 2 * TEXTURE_SIDE, 4 * mesh.diameter, []
    camera = Camera(fx=3.6 * side, fy=3.6 * side, cx=side / 2, cy=side / 2, width=side, height=side)
    for pose in pose_from(basis_around(sphere_directions(TEXTURE_VIEWS)), (0, 0, distance)):
        drawn = render(camera, [mesh], [pose])
        cut = cut_out(Picture(cv2.cvtColor(drawn.color, cv2.COLOR_RGB2GRAY), camera), drawn.depth > 0)
        views += [KnownView(cut, pose, 2.5 * side).scaled(0.5)] if cut else []
    return views
