"""Made-up photos to learn from: the object among others, relit, blurred, rolled and part hidden."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.points import unit
from apercu.geometry.poses import basis_around, moved, pose_from, random_rotation, rotation_about
from apercu.geometry.render import render
from apercu.geometry.solids import random_solid
from apercu.pose.model import Model
from apercu.pose.photo import edges
from apercu.pose.photo.target import Target
from apercu.pose.photo.views import KnownView
from apercu.pose.photo.wireframe import Kind, WireFrame
from apercu.pose.sense import Sighting

CAMERA = Camera(fx=700, fy=700, cx=359.5, cy=269.5, width=720, height=540)


@dataclass(frozen=True, eq=False)
class Prop:
    """It is painted with its `view` if it has one, and otherwise shaded, with its wire frame drawn on."""

    surface: Mesh
    pose: Array
    wire: WireFrame | None = None
    view: KnownView | None = None


def rehearsal(model: Model, target: Target, number: int) -> Sighting:
    """Every fourth lacks the object, and every sixth has a second view."""
    rng, is_drawing, present = np.random.default_rng(number), bool(len(model.mesh.edges)), number % 4 != 3
    photos = [view for view in target.views if view.group]
    views = photos if photos and (number % 2 or len(photos) == len(target.views)) else target.views
    view = views[rng.integers(len(views))] if views else None
    camera, pose = _near(view, target, rng) if view else _anywhere(target, model.diameter, is_drawing, rng)
    distance = float(np.linalg.norm(pose[:3, 3]))
    props = [Prop(target.surface, pose, target.wire if is_drawing else None, view)] * present
    for place in range(3):
        aside = np.r_[rng.normal(0, 0.5, 2), 0] * model.diameter * (place < 2)
        if is_drawing:
            tilt = rotation_about(rng.normal(size=3), rng.uniform(0.2, 0.8))
            other = _front(rng, model.diameter, pose_from(tilt, pose[:3, 3] + aside))
        else:
            solid = random_solid(rng, model.diameter)
            other = Prop(solid, pose_from(random_rotation(rng), pose[:3, 3] + 2 * aside))
        props.insert(place, other)
    if present:
        del props[2]
    second_from_camera = pose_from(np.eye(3), (-0.06 * distance, 0, 0)) if number % 6 == 1 else None
    second = (
        None
        if second_from_camera is None
        else Frame(camera=camera, color=photograph(camera, props, number, second_from_camera))
    )
    color = photograph(camera, props, number, np.eye(4))
    frame = Frame(camera=camera, color=color, second=second, second_from_camera=second_from_camera)
    name = f"render {number}"
    return Sighting(name, frame, pose[None][: int(present)], name, real=False)


def _near(view: KnownView, target: Target, rng: np.random.Generator) -> tuple[Camera, Array]:
    """Up to 40 degrees round from a known view, but not to where its surface is seen edge-on."""
    points = view.spread(target.surface)[0]
    pivot = np.median(points, 0) if len(points) else np.zeros(3)
    focal = view.picture.camera.fx * CAMERA.width / view.frame_side
    camera = replace(CAMERA, fx=focal, fy=focal)
    poses = [view.orbited(pivot, rng.uniform(-40, 40), rng.uniform(-12, 12)) for _ in range(2)]
    pose = max(
        poses, key=lambda pose: np.count_nonzero(view.painted(target.surface, camera.resized(96, 72), pose))
    )
    pose[2, 3] += moved(pose, pivot[None])[0, 2] * rng.uniform(-0.15, 0.25)
    return camera, pose_from(
        rotation_about(np.r_[rng.normal(0, 0.1, 2), 1], rng.normal(0, 0.4)), np.zeros(3)
    ) @ pose


def _anywhere(
    target: Target, diameter: float, is_drawing: bool, rng: np.random.Generator
) -> tuple[Camera, Array]:
    """From a side that shows many of the model's edges."""
    distance = diameter * (rng.uniform(0.9, 1.5) if is_drawing else rng.uniform(2.0, 3.5))
    roll = rotation_about((0, 0, 1), rng.uniform(0, 2 * np.pi))
    poses = pose_from(
        roll @ basis_around(unit(rng.normal(size=(12, 3)))), np.r_[rng.normal(0, 0.05, 2), 1] * distance
    )
    limits = (edges.farthest_seen(target.surface, CAMERA, pose) for pose in poses)
    shown = [
        edges.predicted(target.wire, CAMERA, pose, 20, limit)[:, 4].sum()
        for pose, limit in zip(poses, limits, strict=True)
    ]
    return CAMERA, poses[np.argmax(shown)]


def _front(rng: np.random.Generator, diameter: float, pose: Array) -> Prop:
    """A wall with rows of windows."""
    square = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2
    size, counts = np.r_[rng.uniform((0.6, 0.3), (1.0, 0.6)), 0] * diameter, rng.integers((4, 2), (10, 5))
    cell = size / np.r_[counts, 1]
    middles = np.c_[np.argwhere(np.ones(counts)) + 0.5, np.zeros(counts.prod())] * cell - size / 2
    outlines = np.r_[middles[:, None] + square * cell * np.r_[rng.uniform(0.3, 0.7, 2), 0], [square * size]]
    ends = np.stack([outlines, np.roll(outlines, 1, 1)], 2).reshape(-1, 2, 3)
    wire = WireFrame(ends, np.zeros_like(ends), np.full(len(ends), Kind.STRAIGHT), np.full(len(ends), -1))
    return Prop(Mesh(square * size, np.array([[0, 1, 2], [0, 2, 3]])), pose, wire)


def photograph(camera: Camera, props: list[Prop], seed: int, camera_from_scene: Array) -> Array:
    """Later props hide earlier ones. One seed gives one paint and light, from wherever it is seen."""
    rng, size = np.random.default_rng(seed), (camera.width, camera.height)

    def mottling(cells: int) -> Array:
        return cv2.resize(
            rng.normal(size=(cells, cells)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC
        )

    grey = 120 + 30 * mottling(8) + 12 * mottling(60)
    for prop in props:
        _paint(
            grey,
            camera,
            replace(prop, pose=camera_from_scene @ prop.pose),
            np.random.default_rng(rng.integers(1 << 30)),
        )
    for _ in range(rng.integers(4)):
        corners = (rng.random(2) + rng.normal(0, 0.06, (5, 2))) * size
        cv2.fillConvexPoly(grey, cv2.convexHull(corners.astype(np.int32)), (rng.uniform(20, 220),))
    blurred = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.5, 1.2))
    grey = blurred * (1 + 0.1 * mottling(4)) + 1.5 * mottling(500)
    exposure, gamma = rng.uniform(0.5, 1.1), rng.uniform(0.7, 1.4)
    return (255 * exposure * (grey / 255).clip(0, None) ** gamma).clip(0, 255).astype(np.uint8)


def _paint(grey: Array, camera: Camera, prop: Prop, rng: np.random.Generator) -> None:
    faces, light = render(camera, [prop.surface], [prop.pose]).face, unit(rng.normal(size=3))
    shades = rng.uniform(90, 160) + 65 * unit(prop.surface.area_vectors) @ light
    grey[faces >= 0] = shades[faces[faces >= 0]] + 0.1 * (grey[faces >= 0] - 120)
    if prop.view:
        painted = prop.view.painted(prop.surface, camera, prop.pose)
        grey[painted > 0] = painted[painted > 0]
    elif prop.wire:
        limits = edges.farthest_seen(prop.surface, camera, prop.pose)
        samples = edges.predicted(prop.wire, camera, prop.pose, 2.0, limits)
        pixels = camera.project(moved(prop.pose, samples[:, :3]))
        ink, lost = np.zeros(grey.shape, np.uint8), rng.random(len(prop.wire.ends)) < 0.15
        for edge, (start, end) in edges.unbroken(samples, pixels):
            if not lost[edge]:  # a band, one side of which is the edge
                across = np.outer([0.6, 0.6, 3.5, 3.5], unit(end - start)[::-1] * (-1, 1))
                band = np.rint((np.array([start, end, end, start]) + across) * 16).astype(np.int32)
                cv2.fillConvexPoly(ink, band, (255,), cv2.LINE_AA, 4)
        grey += ink * np.float32(rng.choice([-1, 1]) * rng.uniform(0.15, 0.3))
