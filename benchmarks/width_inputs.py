"""The files that `width.py` times on. All are generated, and no default was chosen on them.

A maker that takes a `scale` has a small file (1) and a large one (10). The others have one file.
"""

import json
from inspect import signature
from pathlib import Path

import cv2
import numpy as np
from readers import write_clouds, write_meshes
from scale_classes import member

import apercu
from apercu.geometry import solids
from apercu.geometry.poses import pose_from, random_rotation, rotation_about
from apercu.geometry.render import render
from apercu.geometry.sensor import DepthSensor, photograph
from apercu.io import write_png, write_shape
from apercu.io.bop import add_frame
from apercu.workflows.demo_scenes import CLASSES, painted_streets

MAKERS = {}
COPIES = 2  # of the lever, on a table


def makes(name):
    def listed(maker):
        MAKERS[name] = maker
        return maker

    return listed


class Files:
    """`files[name]` is a path, made at its first use. `files["small-" + name]` is small at any scale."""

    def __init__(self, folder, scale):
        self.folder, self.scale, self.made = Path(folder), scale, False

    def __getitem__(self, name):
        if name.startswith("small-"):
            small = Files(self.folder, 1)
            path = small[name.removeprefix("small-")]
            self.made |= small.made
            return path
        maker = MAKERS[name]
        wanted = signature(maker).parameters
        path = self.folder / (f"x{self.scale}" if "scale" in wanted else "both") / name
        whole = path.with_name(f".{name}.whole")
        if not whole.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            offered = {"path": path, "files": self, "scale": self.scale}
            maker(**{key: offered[key] for key in wanted})
            whole.touch()
            self.made = True
        return path


def camera_of(scale):
    """0.3 million pixels, or 3 million over the same field."""
    camera = apercu.Camera(fx=620, fy=620, cx=319.5, cy=239.5, width=640, height=480)
    return camera.resized(round(640 * scale**0.5), round(480 * scale**0.5))


def write_camera(path, camera):
    lens = {name: getattr(camera, name) for name in ("fx", "fy", "cx", "cy", "width", "height")}
    path.write_text(json.dumps(lens | {"depth_scale": 0.1}))


def lever():
    outline = np.array([(-50, -14), (46, -20), (54, 6), (20, 10), (8, 38), (-14, 34), (-16, 12), (-50, 10)])
    arm = solids.extrusion(outline, 14, [solids.circle(6, (34, -5))])
    boss = solids.cylinder(10, 30, 24).moved(pose_from(np.eye(3), (-36, -2, 14)))
    return solids.joined([arm, boss]).scaled(1e-3)


def casting(triangles):
    """A lumpy solid about 12 cm across."""
    ball, rng = solids.sphere(1, 2 * round(triangles**0.5 / 2)), np.random.default_rng(3)
    swell = np.sin(ball.vertices @ rng.normal(0, 2.5, (3, 8)) + rng.uniform(0, 7, 8)).sum(1, keepdims=True)
    return apercu.Mesh(ball.vertices * np.exp(0.1 * swell) * (0.06, 0.035, 0.025), ball.faces)


def table(camera, copies=COPIES, others=6, seed=0):
    """Levers and other things on a table, and the levers' camera-from-model poses."""
    rng = np.random.default_rng(seed)
    meshes = [lever()] * copies + [solids.random_solid(rng, 0.09) for _ in range(others)]
    across = int(np.ceil(np.sqrt(4 * len(meshes) / 3)))
    places = np.array(np.divmod(rng.permutation(len(meshes)), across)).T[:, ::-1]
    places = 0.125 * (places - places.max(axis=0) / 2)
    camera_from_table = pose_from(rotation_about((1, 0, 0), 2.7), (0, 0, 0.15 * across + 0.1))
    poses = [
        camera_from_table @ pose_from(rotation_about((0, 0, 1), rng.uniform(0, 7)), (*place, -lowest))
        for place, lowest in zip(places, (mesh.vertices[:, 2].min() for mesh in meshes), strict=True)
    ]
    top = solids.box((3, 3, 0.02)).moved(pose_from(np.eye(3), (0, 0, -0.01)))
    drawn = render(camera, [*meshes, top], [*poses, camera_from_table])
    depth = DepthSensor(noise=0.0005, distance=0.6, grain=1.2, holes=4.5).measure(drawn, rng)
    return apercu.Frame(camera=camera, depth=depth, color=photograph(drawn, rng)), poses[:copies]


def write_table(path, frame, poses):
    path.mkdir(exist_ok=True)
    write_png(path / "depth.png", np.rint(frame.depth * 1e4).astype(np.uint16))
    write_png(path / "color.png", frame.color)
    write_camera(path / "camera.json", frame.camera)
    np.savetxt(path / "guess.txt", pose_from(np.eye(3), (0.003, -0.002, 0.002)) @ poses[0])


def read_table(path):
    return apercu.read_frame(depth=path / "depth.png", color=path / "color.png", camera=path / "camera.json")


@makes("table")
def _(path, scale):
    write_table(path, *table(camera_of(scale)))


@makes("crowded-table")
def _(path, scale):
    write_table(path, *table(camera_of(3), copies=COPIES * scale, others=scale))


@makes("table.ply")
def _(path, files, scale):
    frame = read_table(files["table"])
    rows, columns = np.nonzero(frame.depth)
    write_shape(path, apercu.Cloud(frame.camera.lift(columns, rows, frame.depth[rows, columns])))


@makes("tables")
def _(path, scale):
    """A BOP folder."""
    for split, count in (("train", 2 * scale), ("test", 4 * scale)):
        for seed in range(count):
            frame, poses = table(camera_of(1), seed=100 * count + seed)
            add_frame(path, frame, {"lever": poses}, models={"lever": lever()}, split=split)


@makes("lever.apercu")
def _(path):
    apercu.Locator.learn({"lever": lever()}).save(path)


@makes("previous.json")
def _(path, files, scale):
    findings = apercu.load(files["lever.apercu"]).locate(read_table(files["table"]))
    path.write_text(json.dumps([found.to_json() for found in findings]))


@makes("casting.ply")
def _(path, scale):
    write_shape(path, casting(30_000 * scale))


@makes("casting.apercu")
def _(path, files, scale):
    apercu.Locator.learn({"casting": apercu.read_mesh(files["casting.ply"], "m")}).save(path)


@makes("casting-scan.ply")
def _(path, scale):
    cloud = casting(30_000).sample(50_000 * scale, np.random.default_rng(0))[0]
    write_shape(path, apercu.Cloud(cloud.points))


def front(windows):
    """A wall of 16 by 9 metres with so many uneven windows: its wire frame, and the same wall painted."""
    rng, columns = np.random.default_rng(4), round((2 * windows) ** 0.5)
    cell = np.array([16 / columns, 9 / -(-windows // columns)])
    lows = (
        np.array(np.divmod(np.arange(windows), columns))[::-1].T + rng.uniform(0.1, 0.3, (windows, 2))
    ) * cell
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    loops = np.array([square * (16, 9), *(low + square * cell * rng.uniform(0.35, 0.6, 2) for low in lows)])
    corners, faces = np.insert(loops.reshape(-1, 2), 1, 0, axis=1), [(0, 1, 2), (0, 2, 3)]
    edges = [(4 * loop + side, 4 * loop + (side + 1) % 4) for loop in range(len(loops)) for side in range(4)]
    stains = cv2.resize(rng.normal(170, 15, (54, 96)), (1600, 900), interpolation=cv2.INTER_CUBIC)
    for loop in loops[1:]:
        cv2.fillPoly(stains, [np.rint((loop * (1, -1) + (0, 9)) * 100).astype(np.int32)], 60)
    paint = np.dstack([stains.clip(0, 255).astype(np.uint8)] * 3)
    return apercu.Mesh(corners, faces, edges), apercu.Mesh(
        corners[:4], faces, uv=square * 0.9999, texture=paint
    )


def front_photo(camera, pan, windows=8):
    turn = rotation_about((1, 0, 0), 1.45) @ rotation_about((0, 0, 1), pan)
    pose = pose_from(turn, (0, 0, 22) - turn @ (8, 0, 4.5))
    drawn = render(camera, [front(windows)[1]], [pose])
    color = cv2.GaussianBlur(np.where(drawn.depth[..., None] > 0, drawn.color, np.uint8(235)), (0, 0), 0.7)
    return apercu.Frame(camera=camera, color=color), pose


@makes("front.ply")
def _(path, scale):
    write_shape(path, front(8 * scale)[0])


@makes("front-photos")
def _(path, scale):
    """A BOP folder."""
    for pan in np.linspace(-0.5, 0.5, scale):
        frame, pose = front_photo(camera_of(2), pan)
        add_frame(path, frame, {"front": [pose]}, models={"front": front(8)[0]})


@makes("photo")
def _(path, scale):
    path.mkdir(exist_ok=True)
    frame, _ = front_photo(camera_of(4 * scale), 0.3)
    cv2.imwrite(str(path / "photo.jpg"), frame.color)
    write_camera(path / "camera.json", frame.camera)


def read_photo(path):
    return apercu.read_frame(color=path / "photo.jpg", camera=path / "camera.json")


@makes("front-lines.apercu")
def _(path):
    apercu.Locator.learn({"front": front(8)[0]}, inputs=["photo"]).save(path)


@makes("front-look.apercu")
def _(path):
    frame, pose = front_photo(camera_of(2), -0.1)
    apercu.Locator.learn({"front": front(8)[0]}, examples=[apercu.Example(frame, {"front": [pose]})]).save(
        path
    )


def tank(points, seed=9):
    rng = np.random.default_rng(seed)
    return apercu.generate_compound("tank", rng).mesh().sample(points, rng)[0].points @ random_rotation(rng)


@makes("tank.ply")
def _(path, scale):
    write_shape(path, apercu.Cloud(tank(100_000 * scale)))


@makes("tanks")
def _(path, scale):
    path.mkdir(exist_ok=True)
    for seed in range(2 * scale):
        write_shape(path / f"{seed}.ply", apercu.Cloud(tank(3000, seed)))


@makes("vehicles.apercu")
def _(path):
    rng, classes = np.random.default_rng(1), ["plane", "tank", "building"] * 3
    apercu.ShapeClassifier().fit([apercu.generate_compound(kind, rng) for kind in classes], classes).save(
        path
    )


def write_classes(path, numbers, examples):
    for number in numbers:
        (path / f"class {number}").mkdir(parents=True, exist_ok=True)
        for seed in range(examples):
            write_shape(path / f"class {number}" / f"{seed}.ply", apercu.Cloud(member(number, seed)))


@makes("shapes")
def _(path, scale):
    write_classes(path, range(3 * scale), 2)


@makes("new-class")
def _(path):
    write_classes(path, [5000], 1)


@makes("member.ply")
def _(path):
    write_shape(path, apercu.Cloud(member(3, 7)))


@makes("catalogue.apercu")
def _(path, scale):
    numbers = range(30 * scale)
    apercu.ShapeClassifier().fit([member(n, 0) for n in numbers], [f"class {n}" for n in numbers]).save(path)


@makes("streets")
def _(path, scale):
    for kind, pictures in zip(("images", "labels"), painted_streets(4 * scale, seed=71), strict=True):
        (path / kind).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(pictures):
            write_png(path / kind / f"{number}.png", picture)
    (path / "classes.json").write_text(json.dumps(CLASSES))


@makes("streets.apercu")
def _(path):
    apercu.Interpreter.learn(*painted_streets(6, seed=72), CLASSES).save(path)


@makes("street.jpg")
def _(path, scale):
    (image,), _ = painted_streets(1, seed=73, width=round(1280 * scale**0.5))
    cv2.imwrite(str(path), image[..., ::-1])


@makes("formats")
def _(path, scale):
    path.mkdir(exist_ok=True)
    write_meshes(path, 100_000 * scale)
    write_clouds(path, 200_000 * scale)
    write_shape(path / "mesh.glb", casting(100_000 * scale))
