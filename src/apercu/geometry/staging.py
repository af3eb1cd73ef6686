"""Training scenes: targets among clutter, as a noisy RGB-D camera sees them.

A scene is laid out in units of the targets' diameter, with z up, so that parts of any size look alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.arrangements import ARRANGEMENTS
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.geometry.render import render
from apercu.geometry.sensor import DepthSensor, photograph
from apercu.geometry.stage import Stage

DEFAULT_CAMERA = Camera(fx=570, fy=570, cx=319.5, cy=239.5, width=640, height=480)


@dataclass(frozen=True, eq=False)
class StagedScene:
    frame: Frame
    poses: Array  # (n, 4, 4) camera-from-target, in the targets' order
    visible: Array  # (n,) the share of each target's outline that is in the image, with nothing in front
    instance: Array  # (h, w) index of the target at each pixel, or -1


def stage_scene(
    targets: Sequence[Mesh],
    rng: np.random.Generator,
    *,
    kind: Literal["table", "pile", "floating"] = "table",
    size: float | None = None,
    clutter: Sequence[Mesh] = (),
    camera: Camera | None = None,
    distance: float | None = None,
    noise: float | None = None,
    occlusion: float | None = None,
) -> StagedScene:
    """A random scene that holds each of `targets` once.

    `size` scales the scene, and is by default the largest target's diameter. Meshes in `clutter` join
    random solids, at their true size unless that is far from `size`. `distance` is from the camera to the
    middle of the scene. `noise` is the depth's standard deviation in metres there, and makes the sensor
    unbiased. `occlusion` is roughly the share of the targets that clutter hides.
    """
    if kind not in ARRANGEMENTS:
        raise InputError(f"unknown kind of scene '{kind}'; use one of: {', '.join(ARRANGEMENTS)}")
    size = size or max((target.diameter for target in targets), default=0.0)
    if not size > 0:
        raise InputError("a scene without targets needs `size`, the diameter in metres that scales it")
    camera = replace(camera or DEFAULT_CAMERA, distortion=(), lens="brown")
    stage = Stage(rng, size, camera, None if distance is None else distance / size, clutter)
    ARRANGEMENTS[kind](stage, targets, occlusion)

    meshes, placements = zip(*stage.targets, *stage.props, strict=True)
    poses = np.diag([size, size, size, 1]) @ stage.camera_from_stage @ np.array(placements)
    rendering = render(camera, meshes, poses)
    if noise is None:
        sensor = DepthSensor.random(rng, size, stage.distance * size, camera.fx)
    else:
        sensor = DepthSensor(noise=noise, distance=stage.distance * size, jump=0.1 / stage.distance)
    frame = Frame(
        camera=camera, depth=sensor.measure(rendering, rng), color=photograph(rendering, rng, len(targets))
    )

    count = len(targets)
    shown = [
        np.count_nonzero(rendering.instance[top:bottom, left:right] == number)
        for number, (top, bottom, left, right) in enumerate(rendering.boxes[:count])
    ]
    whole = [_outline_area(camera, target, pose) for target, pose in zip(targets, poses, strict=False)]
    visible = np.minimum(np.divide(shown, np.maximum(whole, 1)), 1)
    return StagedScene(
        frame, poses[:count], visible, np.where(rendering.instance < count, rendering.instance, -1)
    )


def _outline_area(camera: Camera, mesh: Mesh, pose: Array) -> int:
    """In pixels, counting those that fall outside the image."""
    pixels, image = camera.project(moved(pose, mesh.extremes)), np.array([camera.width, camera.height])
    left, top = np.floor(pixels.min(0) - 3).clip(-image, image)
    right, bottom = np.ceil(pixels.max(0) + 3).clip(0, 2 * image)
    crop = replace(
        camera, cx=camera.cx - left, cy=camera.cy - top, width=right - left + 1, height=bottom - top + 1
    )
    return int(np.count_nonzero(render(crop, [mesh], [pose]).depth))
