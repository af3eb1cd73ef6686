"""CPU time and memory of the geometry that Locate stands on, on generated inputs. The last line is JSON.

python benchmarks/geometry.py            # everyday sizes
python benchmarks/geometry.py --large    # a million triangles and five million points
"""

import argparse
import json
import statistics
import time
import tracemalloc
from collections.abc import Callable

import numpy as np

from apercu import Camera, Cloud, Frame, Mesh
from apercu.geometry.deviation import signed_distances
from apercu.geometry.pose_error import surface_error
from apercu.geometry.poses import moved, pose_from, random_rotation
from apercu.geometry.render import render
from apercu.geometry.scan import mesh_from_scan
from apercu.geometry.simplify import simplified
from apercu.geometry.solids import box, sphere
from apercu.geometry.splat import depth_views
from apercu.geometry.staging import stage_scene
from apercu.geometry.symmetry import Symmetry, find_symmetry
from apercu.geometry.winding import wound_outwards

Jobs = dict[str, Callable[[], object]]


def pebble(faces: int) -> Mesh:
    ball = sphere(0.05, int(faces**0.5))
    return Mesh(ball.vertices * (1 + 0.2 * np.sin(60 * ball.vertices[:, [1, 2, 0]] + 1)), ball.faces)


def everyday(rng: np.random.Generator) -> Jobs:
    mesh, pose = pebble(4096), pose_from(random_rotation(rng), (0, 0, 0.5))
    thumbnail = Camera(fx=300, fy=300, cx=40, cy=40, width=80, height=80)
    frame = stage_scene([mesh] * 10, rng, kind="pile").frame
    depth = frame.depth.astype(float)
    rows, columns = np.nonzero(depth)
    points = rng.permutation(frame.camera.lift(columns, rows, depth[rows, columns]))
    elsewhere = Cloud(moved(pose_from(random_rotation(rng), (5e5, 9e6, 0)), points))
    poses, can = np.array([pose] * 5000), Symmetry.continuous(flip=True)
    return {
        "render 4000 faces at 80x80": lambda: render(thumbnail, [mesh], [pose]),
        "stage a table": lambda: stage_scene([mesh], rng),
        "stage a pile of 10": lambda: stage_scene([mesh] * 10, rng, kind="pile"),
        "find a cube's symmetry": lambda: find_symmetry(box((1, 1, 1))),
        "label 5000 poses of a can": lambda: surface_error(mesh.vertices[:32], poses, pose, can),
        "build a 640x480 frame": lambda: Frame(camera=frame.camera, depth=depth, color=frame.color),
        "view a shuffled depth cloud": lambda: depth_views(Cloud(points), 0.001),
        "view it in map coordinates": lambda: depth_views(elsewhere, 0.001),
    }


def large(rng: np.random.Generator) -> Jobs:
    mesh = pebble(1_000_000)
    soup = Mesh(mesh.vertices[mesh.faces].reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))
    points = np.tile(mesh.sample(500_000, rng)[0].points, (10, 1))
    points += rng.normal(0, 0.0002, points.shape)
    return {
        "simplify a million loose triangles": lambda: simplified(soup, 4000),
        "wind a million loose triangles": lambda: wound_outwards(soup),
        "300k distances to a million triangles": lambda: signed_distances(mesh.scaled(1), points[:300_000]),
        "view five million points": lambda: depth_views(Cloud(points), 0.0001),
        "mesh five million points": lambda: mesh_from_scan(Cloud(points)),
    }


def measured(job: Callable[[], object], repeats: int) -> dict[str, float]:
    """The median CPU time after a first call, and the most memory that arrays take at once."""
    job()
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"cpu_ms": round(1000 * statistics.median(seconds), 2), "array_mb": round(peak / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    jobs, repeats = (large, 1) if parser.parse_args().large else (everyday, 15)
    results = {}
    for name, job in jobs(np.random.default_rng(0)).items():
        results[name] = measured(job, repeats)
        print(f"{name:40} {results[name]['cpu_ms']:9.2f} ms {results[name]['array_mb']:5} MB", flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
