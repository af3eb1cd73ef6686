"""`Tabletop` on rendered tables: known objects, unseen members of known classes, and unknown objects.

    python benchmarks/tabletop.py [--tables 30] [--overlays FOLDER]
    python benchmarks/tabletop.py [DATA] --real lm --overlays FOLDER

Objects that are at least half in view are scored. One is matched by a hypothesis that has more than half of
its pixels, and of which it is more than half; an unmatched one is wrong on every count. With --real, the
frames of a BOP folder in DATA/pose are interpreted instead. The last line is JSON.
"""

import argparse
import json
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import apercu
from apercu.geometry import solids
from apercu.geometry.poses import inverse, pose_from, rotation_about
from apercu.geometry.render import render
from apercu.geometry.sensor import DepthSensor
from apercu.io.bop import read_bop
from apercu.io.images import write_png
from apercu.report.scene_view import backdrop, overlay

CAMERA = apercu.Camera(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)
EXAMPLES_A_CLASS = 5
X, Y, Z = np.eye(3)


def at(mesh, place=(0, 0, 0), axis=Z, degrees=0):
    return mesh.moved(pose_from(rotation_about(axis, np.radians(degrees)), place))


def standing(mesh):
    """Its lowest point at z = 0, and its middle on the z axis."""
    low, high = mesh.vertices.min(0), mesh.vertices.max(0)
    return at(mesh, -np.r_[(low + high)[:2] / 2, low[2]])


def vessel(radii, heights, wall=0.004, floor=0):
    outside = np.c_[radii, heights]
    inside = (outside[floor:] - (wall, 0)).clip((0.001, heights[floor] + wall))[::-1]
    return solids.revolution([(0, 0), *outside, *inside, (0, heights[floor] + wall)], 32)


# Each family takes `u`, which draws a dimension from a range, in metres.
def mug(u):
    radius, height, loop = u(0.036, 0.05), u(0.08, 0.12), u(0.024, 0.034)
    handle = solids.revolution(solids.circle(u(0.005, 0.008), (loop, 0), 8), 20)
    handle = apercu.Mesh(np.maximum(at(handle, axis=X, degrees=90).vertices, (-0.004, -1, -1)), handle.faces)
    return solids.joined(
        [vessel([radius * u(0.85, 1), radius], [0, height]), at(handle, (radius, 0, height / 2))]
    )


def bottle(u):
    radius, height, shoulder, neck = u(0.028, 0.042), u(0.18, 0.27), u(0.5, 0.65), u(0.011, 0.016)
    side = [
        (radius, 0),
        (radius, shoulder * height),
        (neck, (shoulder + u(0.12, 0.22)) * height),
        (neck, height),
    ]
    return solids.revolution([(0, 0), *side, (0, height)], 32)


def bowl(u):
    rise, radius, foot = np.linspace(0, 1, 6), u(0.06, 0.095), u(0.35, 0.55)
    return vessel(radius * (foot + (1 - foot) * np.sin(rise * np.pi / 2)), rise * radius * u(0.6, 0.95))


def lamp(u):
    foot, stem, height, shade = u(0.04, 0.055), u(0.007, 0.011), u(0.2, 0.27), u(0.055, 0.075)
    waist = height * u(0.58, 0.72)
    side = [
        (foot, 0),
        (foot, 0.014),
        (stem, 0.022),
        (stem, waist),
        (shade, waist),
        (shade * u(0.35, 0.65), height),
    ]
    return solids.revolution([(0, 0), *side, (0, height)], 32)


def chair(u):
    width, depth, seat, back, leg = (
        u(0.08, 0.11),
        u(0.08, 0.11),
        u(0.06, 0.09),
        u(0.07, 0.11),
        u(0.012, 0.016),
    )
    corners = [(x * (width - leg) / 2, y * (depth - leg) / 2, seat / 2) for x in (-1, 1) for y in (-1, 1)]
    parts = [at(solids.box((leg, leg, seat)), corner) for corner in corners]
    parts.append(at(solids.box((width, depth, 0.012)), (0, 0, seat)))
    return solids.joined(
        [*parts, at(solids.box((width, 0.012, back)), (0, depth / 2 - 0.006, seat + back / 2))]
    )


def aeroplane(u):
    length, radius, span, sweep, chord = (
        u(0.18, 0.25),
        u(0.014, 0.02),
        u(0.085, 0.12),
        u(0, 0.04),
        u(0.04, 0.055),
    )
    body = [(0, 0), (0.4 * radius, 0), (radius, 0.3 * length), (radius, 0.88 * length), (0, length)]
    wing = np.array(
        [
            (0, 0),
            (-sweep, span),
            (-sweep - chord / 2, span),
            (-chord, 0),
            (-sweep - chord / 2, -span),
            (-sweep, -span),
        ]
    )
    wings = [
        at(solids.extrusion(wing * size, 0.007), (x * length, 0, 0.6 * radius * size))
        for size, x in ((1, 0.68), (0.42, 0.14))
    ]
    fin = at(
        solids.extrusion([(0, 0), (0.04, 0), (0.012, u(0.04, 0.055)), (0, 0.04)], 0.006), axis=X, degrees=90
    )
    return solids.joined([at(solids.revolution(body, 16), axis=Y, degrees=90), *wings, fin])


FAMILIES = {family.__name__: family for family in (mug, bottle, bowl, lamp, chair, aeroplane)}


def known_objects():
    step = solids.extrusion([(0, 0), (0.13, 0), (0.13, 0.025), (0.06, 0.04), (0.06, 0.08), (0, 0.1)], 0.05)
    return {"bracket": standing(solids.bracket()), "step": standing(at(step, axis=X, degrees=90))}


def stranger(rng):
    """A carton, a prism or a pebble."""
    kind = rng.integers(3)
    if kind == 0:
        return solids.box(rng.uniform(0.04, 0.14, 3))
    if kind == 1:
        return solids.extrusion(
            solids.circle(1, segments=5) * rng.uniform(0.035, 0.08, (5, 1)), rng.uniform(0.04, 0.1)
        )
    ball = solids.sphere(1, 20)
    return apercu.Mesh(ball.vertices * rng.uniform(0.025, 0.07, 3), ball.faces)


@dataclass
class Placed:
    name: str
    kind: str  # "known", "class" or "unknown"
    mesh: apercu.Mesh
    table_from_model: np.ndarray
    support: int  # another object, or -1 for the table


def lay_table(rng, known):
    """Six objects. About a third stand on a box, which is one more unknown object."""
    families = rng.choice(list(FAMILIES), 3).tolist()
    wanted = [(name, "class", FAMILIES[name](rng.uniform)) for name in families]
    wanted += [(name, "known", mesh) for name, mesh in known.items()] + [
        ("unknown", "unknown", stranger(rng))
    ]
    placed, taken = [], []
    for name, kind, mesh in (wanted[n] for n in rng.permutation(len(wanted))):
        mesh, sides = standing(mesh), np.r_[rng.uniform(0.15, 0.21, 2), rng.uniform(0.04, 0.09)]
        is_raised = rng.random() < 0.33
        radius = max(np.linalg.norm(mesh.vertices[:, :2], axis=1).max(), is_raised * np.hypot(*sides[:2]) / 2)
        for place in rng.uniform((-0.3, -0.24), (0.3, 0.28), (200, 2)):
            if all(np.linalg.norm(place - other) > radius + size + 0.01 for other, size in taken):
                taken.append((place, radius))
                poses = [
                    pose_from(rotation_about(Z, rng.uniform(0, 2 * np.pi)), (*place, z))
                    for z in (0, sides[2])
                ]
                if is_raised:
                    placed.append(Placed("unknown", "unknown", standing(solids.box(sides)), poses[0], -1))
                placed.append(
                    Placed(name, kind, mesh, poses[is_raised], len(placed) - 1 if is_raised else -1)
                )
                break
    return placed


def photograph(placed, rng):
    """A noisy frame of the table, the floor and a wall; each pixel's object; and their whole outlines."""
    distance, elevation = rng.uniform(0.85, 1.1), rng.uniform(25, 55)
    turn = rotation_about(Z, rng.uniform(-0.4, 0.4)) @ rotation_about(X, np.radians(-90 - elevation))
    camera_from_table = inverse(
        pose_from(turn @ rotation_about(Z, rng.normal(0, 0.05)), 0.05 * Z - distance * turn @ Z)
    )
    room = [((1.1, 0.9, 0.03), (0, 0, -0.015)), ((6, 6, 0.02), (0, 0, -0.75)), ((6, 0.02, 4), (0, 1.0, 0))]
    meshes = [*(p.mesh for p in placed), *(at(solids.box(size), place) for size, place in room)]
    poses = [*(camera_from_table @ p.table_from_model for p in placed), *[camera_from_table] * len(room)]
    rendering = render(CAMERA, meshes, poses)
    depth = DepthSensor(noise=rng.uniform(0.0008, 0.002), distance=distance).measure(rendering, rng)
    outlines = [render(CAMERA, [meshes[n]], [poses[n]]).depth > 0 for n in range(len(placed))]
    return (
        apercu.Frame(camera=CAMERA, depth=depth),
        np.where(depth > 0, rendering.instance, -1),
        rendering.instance,
        outlines,
    )


def matched(scene, mask, measured):
    owners = scene.owners[mask & (scene.owners >= 0)]
    best = np.bincount(owners, minlength=1).argmax()
    shared = (owners == best).sum()
    return int(best) if shared > max(mask.sum(), (measured & (scene.owners == best)).sum()) / 2 else None


def score_table(scene, placed, measured, instance, outlines, marks):
    ids = [
        matched(scene, measured == n, measured >= 0) for n in range(len(placed) + 1)
    ]  # the last is the table
    scored = [n for n, outline in enumerate(outlines) if (instance == n).sum() >= max(outline.sum() / 2, 500)]
    for n in scored:
        found = None if ids[n] is None else scene.hypotheses[ids[n]]
        marks[f"{placed[n].kind}_accuracy"].append(bool(found and found.name == placed[n].name))
        marks["support_accuracy"].append(bool(found and found.related("on") == [ids[placed[n].support]]))
        for back in (m for m in scored if m != n and placed[n].support != m and placed[m].support != n):
            covered = (outlines[back] & (instance == n)).sum() / outlines[back].sum()
            said = bool(found and ids[back] in found.related("hides"))
            marks["hiding_recall"] += [said] * int(covered > 0.03)
            marks["hiding_precision"] += [bool(covered > 0)] * said


def cached(folder, name, learn):
    if folder and (folder / name).exists():
        return apercu.load(folder / name)
    learned = learn()
    if folder:
        learned.save(folder / name)
    return learned


def timed(tabletop, frame, arguments, name, seconds):
    start = time.process_time()
    scene = tabletop.interpret(frame)
    seconds.append(time.process_time() - start)
    if arguments.overlays:
        write_png(arguments.overlays / f"{name}.png", overlay(backdrop(frame), scene))
    return scene


def rendered(arguments, classifier, marks, seconds):
    known = known_objects()
    locator = cached(arguments.cache, "tabletop.apercu", lambda: apercu.Locator.learn(known))
    tabletop = apercu.Tabletop(locator, classifier)
    for number in range(arguments.tables):
        rng = np.random.default_rng([arguments.seed, number])
        placed = lay_table(rng, known)
        frame, *truth = photograph(placed, rng)
        scene = timed(tabletop, frame, arguments, f"table-{number}", seconds)
        score_table(scene, placed, *truth, marks)


def real(arguments, classifier, marks, seconds):
    """The locator knows every other annotated object. Supports are not annotated, so look at the overlays."""
    dataset = read_bop(arguments.data / "pose" / arguments.real)
    views = dataset.views("test")
    views = views[:: -(-len(views) // arguments.tables)]
    models = {
        name: dataset.models[name].mesh
        for name in sorted({name for view in views for name in view.poses})[::2]
    }
    locator = cached(arguments.cache, f"{arguments.real}.apercu", lambda: apercu.Locator.learn(models))
    tabletop = apercu.Tabletop(locator, classifier)
    for view in views:
        name = f"{arguments.real}-{view.scene_id}-{len(seconds)}"
        scene = timed(tabletop, view.frame(), arguments, name, seconds)
        marks["support_surface_found"].append(bool(scene.find("support surface")))
        for name in view.poses.keys() & models.keys():
            marks["annotated_found"].append(bool(scene.find(name)))
            marks["found_with_a_support"] += [bool(found.related("on")) for found in scene.find(name)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tables", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--real", metavar="SET", help="such as lm or ycbv")
    parser.add_argument("--overlays", type=Path, metavar="FOLDER")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keeps the learned locators")
    arguments = parser.parse_args()
    rng, names = np.random.default_rng(0), [name for name in FAMILIES for _ in range(EXAMPLES_A_CLASS)]
    classifier = apercu.ShapeClassifier().fit([FAMILIES[name](rng.uniform) for name in names], names)
    marks, seconds = defaultdict(list), []
    (real if arguments.real else rendered)(arguments, classifier, marks, seconds)
    for name, values in sorted(marks.items()):
        print(f"{name}: {sum(values)} of {len(values)}")
    scores = {name: round(float(np.mean(values)), 3) for name, values in sorted(marks.items()) if values}
    print(json.dumps(scores | {"frames": len(seconds), "median_cpu_s": round(float(np.median(seconds)), 3)}))


if __name__ == "__main__":
    main()
