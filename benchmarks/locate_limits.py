"""Locate at its limits: a million triangles, five million points, 500 frames, and ten new processes.

    python benchmarks/locate_limits.py

Needs no data. The last line is JSON.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

import apercu
from apercu.geometry.solids import bracket
from apercu.geometry.staging import DEFAULT_CAMERA, stage_scene
from apercu.pose.answers import apart

LOCATE = """
import sys, numpy as np, apercu
from apercu import Camera
frame = apercu.Frame(camera={camera!r}, depth=np.load("depth.npy"))
print([found.to_json() for found in apercu.load("part.apercu").locate(frame)])
"""


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def large():
    part, rng = bracket(), np.random.default_rng(0)
    vertices, faces = part.vertices, part.faces
    while len(faces) < 1_000_000:
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    start = time.perf_counter()
    locator = apercu.Locator.learn({"part": apercu.Mesh(vertices, faces)})
    learning, model = time.perf_counter() - start, locator.models["part"]
    camera = DEFAULT_CAMERA.resized(2800, 2100)
    scene = stage_scene([part], rng, camera=camera, distance=4 * part.diameter, noise=0.0005, occlusion=0.0)
    rows, columns = np.nonzero(scene.frame.depth)
    points = rng.permutation(camera.lift(columns, rows, scene.frame.depth[rows, columns].astype(float)))
    start = time.perf_counter()
    (found,) = locator.locate(apercu.Frame(points=points), max_instances=1)
    return {
        "triangles": len(faces),
        "points": len(points),
        "learn_s": learning,
        "locate_s": time.perf_counter() - start,
        "error_in_diameters": float(
            apart(model, found.camera_from_centred, scene.poses[0] @ model.model_from_centred)
        ),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def steady():
    part, rng = bracket(), np.random.default_rng(1)
    locator, sizes, before = apercu.Locator.learn({"part": part}), [], []
    frames = [stage_scene([part] * 2, rng).frame for _ in range(10)]
    for number in range(500):
        before = locator.locate(frames[number // 3 % 10], previous=before)
        sizes.append(resident_mb())
    with tempfile.TemporaryDirectory() as folder:
        locator.save(Path(folder, "part.apercu"))
        np.save(Path(folder, "depth.npy"), frames[0].depth)
        command = [sys.executable, "-c", LOCATE.format(camera=frames[0].camera)]
        settings = [
            dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), n)
            for n in "14" * 5
        ]
        outputs = {subprocess.check_output(command, cwd=folder, env=os.environ | each) for each in settings}
    assert b"camera_from_model" in next(iter(outputs))
    return {"growth_mb": max(sizes[400:]) - max(sizes[:100]), "different_outputs": len(outputs)}


if __name__ == "__main__":
    print(json.dumps({name: round(value, 4) for name, value in (large() | steady()).items()}))
