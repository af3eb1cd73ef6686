"""Bin picking on rendered piles: every copy, with no mask and no count; then tracking them.

    python benchmarks/bins.py [DATA] [--piles 3]

Five parts, each at 2 cm, 20 cm and 2 m with its scene scaled to match, in piles of 5 to 20 copies. The depth
has no colour, and noise of 0.4% of the diameter. A pose is right within a tenth of the diameter, modulo
symmetry; where the view cannot tell two poses apart, such as a plate on its boss, the answer must say so and
give both. Recall counts copies that are at least half visible. For tracking, the camera then moves by 3% of
the diameter and the noise is drawn anew. The last line is JSON.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import apercu
from apercu.geometry import solids
from apercu.geometry.poses import pose_from
from apercu.geometry.staging import stage_scene
from apercu.io import read_shape
from apercu.pose.answers import apart

SIZES = (0.02, 0.2, 2.0)
FILES = ("stl_featuretype_inches.STL", "stl_binary_solid_header.STL")


def parts(data):
    boss = solids.cylinder(0.1, 0.14).moved(pose_from(np.eye(3), (0.22, 0.08, 0.07)))
    made = {
        "plate with a boss": solids.joined([solids.box((1, 0.6, 0.04)), boss]),
        "cylinder": solids.cylinder(0.2, 1),
        "box": solids.box((1, 0.6, 0.35)),
    }
    return made | {
        name: read_shape(data / "formats" / name) for name in FILES if (data / "formats" / name).exists()
    }


def matched(findings, model, poses):
    """The copy that each answer is, or -1. An ambiguous answer may be any of its poses."""
    copies = []
    for found in findings:
        given = [found, *(found.alternatives if found.ambiguous else ())]
        truths = poses @ model.model_from_centred
        errors = np.min(
            [apart(model, truths, each.camera_from_model @ model.model_from_centred) for each in given], 0
        )
        copies.append(int(errors.argmin()) if errors.min() < 0.1 and errors.argmin() not in copies else -1)
    return copies


def timed(locator, frame, **options):
    start = time.process_time()
    return locator.locate(frame, **options), time.process_time() - start


def next_frame(frame, shift, noise, rng):
    """The same pile with the camera a little further back, and other noise."""
    depth = np.where(frame.depth > 0, frame.depth + shift + rng.normal(0, noise / 2, frame.depth.shape), 0)
    return apercu.Frame(camera=frame.camera, depth=depth)


def measure(mesh, size, piles, rng):
    """Copies due and found, answers given and right, seconds afresh and tracking, and copies lost."""
    mesh = mesh.scaled(size / mesh.diameter)
    locator, totals = apercu.Locator.learn({"part": mesh}), np.zeros(7)
    for count in np.linspace(5, 20, piles).astype(int):
        pile = stage_scene([mesh] * count, rng, kind="pile", noise=0.004 * size)
        frame = apercu.Frame(camera=pile.frame.camera, depth=pile.frame.depth)
        findings = locator.locate(frame)
        copies, due = (
            matched(findings, locator.models["part"], pile.poses),
            np.flatnonzero(pile.visible >= 0.5),
        )
        later = next_frame(frame, 0.03 * size, 0.004 * size, rng)
        afresh = timed(locator, later)[1]
        tracked, tracking = timed(locator, later, previous=findings)
        right = sum(copy >= 0 for copy in copies)
        totals += (
            len(due),
            np.isin(due, copies).sum(),
            len(copies),
            right,
            afresh,
            tracking,
            len(tracked.lost),
        )
    return totals


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--piles", type=int, default=4, help="of each part at each size")
    arguments, rng, rows = parser.parse_args(), np.random.default_rng(2027), []
    for name, mesh in parts(arguments.data).items():
        for size in SIZES:
            rows.append(measure(mesh, size, arguments.piles, rng))
            due, found, given, right, afresh, tracking, _ = rows[-1]
            print(
                f"{name:28} {size:4} m  found {found:.0f} of {due:.0f}  right {right:.0f} of {given:.0f}  "
                f"afresh {afresh / arguments.piles:.3f} s  tracking {tracking / arguments.piles:.3f} s",
                flush=True,
            )
    due, found, given, right, afresh, tracking, lost = np.sum(rows, 0)
    figures = {
        "recall": found / due,
        "precision": right / given,
        "tracking_speedup": afresh / tracking,
        "lost": lost / given,
    }
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
