"""The demo's workbench: three brackets among other parts, as an RGB-D camera sees them.

Only the model of the sensor is shared with the scenes that a locator rehearses on.
"""

import numpy as np

from apercu.arrays import Array
from apercu.geometry import solids
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import basis_around, inverse, moved, pose_from, rotation_about
from apercu.geometry.render import Rendering, render
from apercu.geometry.resting import resting_poses
from apercu.geometry.sensor import DepthSensor

CAMERA = Camera(fx=1150, fy=1150, cx=479.5, cy=269.5, width=960, height=540)
NOISE = 0.0005  # metres
_EYE, _LAMP = np.array([0, -0.4, 0.43]), np.array([-0.55, -0.25, 1.0])
_STEEL, _BRASS, _DARK = (196, 202, 210), (222, 178, 92), (84, 90, 102)


def _clutter() -> list[tuple[Mesh, tuple[int, int, int], tuple[float, float, float]]]:
    """Each part in millimetres, its colour, and its x, y and turn in degrees."""
    teeth = np.arange(72) * (2 * np.pi / 72)
    cogs = np.tile([36, 36, 30, 30], 18)[:, None] * np.c_[np.cos(teeth), np.sin(teeth)]
    gear = solids.extrusion(cogs, 11, [solids.circle(9)])
    bolts = [solids.circle(4.5, centre) for centre in solids.circle(30, segments=6)]
    disc = solids.extrusion(solids.circle(40, segments=64), 8, [solids.circle(13), *bolts])
    flange = solids.joined([disc, solids.revolution([(13, 0), (20, 0), (20, 26), (13, 26)], 64)])
    nut = solids.extrusion(solids.circle(15, segments=6), 12, [solids.circle(7.5)])
    pipe = solids.revolution([(12, -55), (16, -55), (16, 55), (12, 55)], 64)
    pipe = pipe.moved(pose_from(rotation_about((0, 1, 0), np.pi / 2), 0))
    cup = solids.revolution([(0, 0), (26, 0), (30, 44), (27, 44), (24, 4), (0, 4)], 64)
    return [
        (gear, _BRASS, (-48, -112, 0)),
        (flange, _STEEL, (-215, 135, 10)),
        (solids.box((96, 56, 40)), (200, 84, 66), (205, 128, -24)),
        (pipe, (204, 128, 88), (140, -116, 14)),
        (cup, (70, 122, 190), (-88, 112, 0)),
        (nut, _DARK, (38, -122, 20)),
        (nut, _STEEL, (-188, -112, 5)),
        (nut, _BRASS, (226, 26, 40)),
        (gear.scaled(0.7), _DARK, (112, 172, 0)),
    ]


def _standing(mesh: Mesh, rotation: Array, x_mm: float, y_mm: float, turn_deg: float) -> Array:
    rotation = rotation_about((0, 0, 1), np.radians(turn_deg)) @ rotation
    middle, lowest = rotation @ mesh.centre, (mesh.vertices @ rotation[2]).min()
    return pose_from(rotation, (x_mm / 1000 - middle[0], y_mm / 1000 - middle[1], -lowest))


def _looking_from(eye: Array) -> Array:
    forward = -eye / np.linalg.norm(eye)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    return inverse(pose_from(np.c_[right, np.cross(forward, right), forward], eye))


def workbench(part: Mesh) -> tuple[Frame, Array]:
    """A frame, and the (3, 4, 4) camera-from-model poses at which `part` was planted."""
    sides = resting_poses(part)[0][:, :3, :3]
    places = ((np.eye(3), -138, -14, 28), (sides[1], 14, 44, 100), (np.eye(3), 122, -26, -62))
    scene = [(part, _STEEL, _standing(part, *place)) for place in places]
    for mesh_mm, color, place in _clutter():
        mesh = mesh_mm.scaled(1e-3)
        scene.append((mesh, color, _standing(mesh, np.eye(3), *place)))
    scene.append((solids.box((1.6, 1.2, 0.02)), (92, 104, 122), pose_from(np.eye(3), (0, 0.2, -0.01))))
    meshes, colors, placements = zip(*scene, strict=True)
    poses = _looking_from(_EYE) @ np.array(placements)
    rendering = render(CAMERA, meshes, poses)
    sensor = DepthSensor(noise=NOISE, distance=float(np.linalg.norm(_EYE)), grain=1.2, holes=4.5)
    depth = sensor.measure(rendering, np.random.default_rng(0))
    return Frame(camera=CAMERA, depth=depth, color=_photograph(rendering, np.array(colors))), poses[:3]


def _photograph(rendering: Rendering, colors: Array) -> Array:
    """Under a broad lamp and the sky. Edges are smoothed by a second, finer rendering."""
    camera_from_bench = _looking_from(_EYE)
    lamp = camera_from_bench[:3, :3] @ _LAMP / np.linalg.norm(_LAMP)
    up = camera_from_bench[:3, 2]
    lamp_share = _unshadowed(rendering, lamp, 0.09, 6)
    sky_share = _unshadowed(rendering, up, 0.9, 10)
    fine = render(CAMERA.resized(2 * CAMERA.width, 2 * CAMERA.height), rendering.meshes, rendering.poses)
    albedo = (colors / 255).astype(np.float32) ** 2
    picture = np.zeros((CAMERA.height, CAMERA.width, 3), np.float32)
    halfway = (lamp - (0, 0, 1)) / np.linalg.norm(lamp - (0, 0, 1))
    for down, across in np.ndindex(2, 2):
        normals, instance = fine.normals[down::2, across::2], fine.instance[down::2, across::2]
        direct, sky, gloss = (np.maximum(normals @ way.astype(np.float32), 0) for way in (lamp, up, halfway))
        light = 0.62 * direct * lamp_share + (0.14 + 0.26 * sky) * (0.3 + 0.7 * sky_share)
        picture += albedo[instance] * light[..., None] + (0.12 * gloss**24 * lamp_share)[..., None]
    rows, columns = np.ogrid[-1 : 1 : CAMERA.height * 1j, -1 : 1 : CAMERA.width * 1j]
    vignette = 1.08 - 0.26 * columns**2 - 0.14 * rows**2
    return (255 * np.sqrt(picture / 4 * vignette[..., None]).clip(0, 1)).astype(np.uint8)


def _unshadowed(rendering: Rendering, towards: Array, spread: float, count: int) -> Array:
    """The share of `count` lights about a direction that reach each pixel, by shadow maps."""
    from scipy.ndimage import gaussian_filter

    rows, columns = np.mgrid[: CAMERA.height, : CAMERA.width]
    points = (CAMERA.lift(columns, rows, rendering.depth) + 0.0015 * rendering.normals).astype(np.float32)
    lens = Camera(fx=3600, fy=3600, cx=499.5, cy=499.5, width=1000, height=1000)
    centre, lit = moved(_looking_from(_EYE), np.zeros((1, 3)))[0], np.zeros(rendering.depth.shape, np.float32)
    for number in range(count):
        radius, angle = spread * np.sqrt((number + 0.5) / count), 2.4 * number
        axes = basis_around(
            np.array([radius * np.cos(angle), radius * np.sin(angle), -1])
            @ basis_around(towards)
            / np.hypot(radius, 1)
        )
        light_from_camera = pose_from(axes, (0, 0, 3) - axes @ centre)
        nearest = render(
            lens, rendering.meshes[:-1], light_from_camera @ np.array(rendering.poses[:-1])
        ).depth
        x, y, z = moved(light_from_camera.astype(np.float32), points.reshape(-1, 3)).T
        across, down = ((lens.fx * side / z + 500).clip(0, 999).astype(int) for side in (x, y))
        blocker = nearest[down, across]
        lit += ((blocker == 0) | (blocker > z - 0.001)).reshape(lit.shape)
    return gaussian_filter(lit / count, 0.8 + 2 * spread)
