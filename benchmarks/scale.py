"""Large libraries and many workers. The last line is JSON.

    python benchmarks/scale.py [DATA] [--library FILE] [--scenes 40]

It learns 100 generated parts, which takes about twenty minutes of CPU time; with `--library` they are kept in
FILE and learned only once. Each rendered table holds five of them, among clutter of the same families, and
is searched in depth alone: once knowing all 100, and once knowing those five and five others. Recall counts
parts that are at least half visible. Times are CPU time, with the tables built. A new process times loading
the library and its first answers, and gives the peak memory. With DATA, the objects of its real sets take
the place of as many generated ones, and are sought in their test frames.
"""

import argparse
import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pose_data
import scale_classes
import scale_workers

import apercu
from apercu.geometry.solids import random_solid
from apercu.geometry.staging import stage_scene
from apercu.pose.answers import apart

KNOWN, FEW, PRESENT = 100, 10, 5
NAMES = [f"part {number}" for number in range(KNOWN)]


def part(number):
    rng = np.random.default_rng([2027, number])
    return random_solid(rng, rng.uniform(0.1, 0.2))


def table(number):
    """A frame's arrays; the names of ten parts, of which five are on it; and (name, pose, due) of those."""
    rng = np.random.default_rng([6, number])
    numbers = rng.choice(KNOWN, FEW, replace=False)
    scene = stage_scene([part(n) for n in numbers[:PRESENT]], rng, occlusion=0.2)
    names, arrays = [NAMES[n] for n in numbers], {"camera": scene.frame.camera, "depth": scene.frame.depth}
    return arrays, names, list(zip(names, scene.poses, scene.visible >= 0.5, strict=False))


def searched(locator, arrays, truths):
    """Seconds; parts due, found, and missed but named as look-alikes in their place; and other answers."""
    locator.locate(apercu.Frame(**arrays))  # builds the tables
    start = time.process_time()
    findings = locator.locate(apercu.Frame(**arrays))
    seconds = time.process_time() - start
    hits, named = np.zeros((2, len(truths), len(findings)), bool)
    for row, column in np.ndindex(hits.shape):
        (name, pose, _), found = truths[row], findings[column]
        truth = pose @ found.model.model_from_centred
        hits[row, column] = found.name == name and apart(found.model, found.camera_from_centred, truth) < 0.1
        gap = np.linalg.norm(found.camera_from_centred[:3, 3] - truth[:3, 3]) / found.model.diameter
        named[row, column] = name in found.look_alikes and gap < 0.3
    due = np.array([due for *_, due in truths])
    right, others = hits.any(1) & due, len(findings) - hits.any(0).sum()
    return seconds, due.sum(), right.sum(), (named.any(1) & due & ~right).sum(), others


def summary(rows):
    seconds, due, found, named, others = np.sum(rows, 0)
    figures = {"ms": 1000 * seconds / len(rows), "recall": found / due, "other_answers": others / len(rows)}
    counts = {"instances": int(due), "only_as_look_alikes": int(named)}
    return {name: round(float(value), 3) for name, value in figures.items()} | counts


def only(library, names):
    return apercu.Locator([skill for skill in library.skills if skill.name in names], library.goal)


def whole_library(file, scenes):
    """In a new process."""
    (arrays, names, _), start = table(0), time.perf_counter()
    library = apercu.load(file)
    loaded = time.perf_counter()
    library.locate(apercu.Frame(**arrays), objects=names[:1])
    one = time.perf_counter()
    library.locate(apercu.Frame(**arrays))
    cold = {
        "load_s": loaded - start,
        "first_of_one_s": one - loaded,
        "first_of_all_s": time.perf_counter() - one,
    }
    rows = [searched(library, arrays, truths) for arrays, _, truths in map(table, range(scenes))]
    peak = {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}
    return summary(rows) | {name: round(value, 2) for name, value in cold.items()} | peak


def real_set(library, folder):
    own, rows = pose_data.learned(folder), {"alone": [], "among_100": []}
    among = only(library, NAMES[len(own.models) :]) | own
    for view in pose_data.test_views(folder, 4):
        frame, due = view.frame(), pose_data.shown(view)
        arrays = {"camera": frame.camera, "depth": frame.depth, "color": frame.color}
        truths = [(name, pose, name in due) for name, poses in view.poses.items() for pose in poses]
        for key, locator in zip(rows, (own, among), strict=True):
            rows[key].append(searched(locator, arrays, truths))
    return {key: summary(value) for key, value in rows.items()}


def measure(file, scenes, data):
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        if not file.exists():
            apercu.Locator.learn({name: part(n) for n, name in enumerate(NAMES)}, executor=processes).save(
                file
            )
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        many = process.submit(whole_library, file, scenes).result()
    library, tables = apercu.load(file), map(table, range(scenes))
    few = summary([searched(only(library, names), arrays, truths) for arrays, names, truths in tables])
    folders = sorted(path for path in (data / "pose").iterdir() if path.is_dir()) if data else []
    return {
        "locate_100_over_10": round(many["ms"] / few["ms"], 2),
        "recall_lost": round(few["recall"] - many["recall"], 3),
        "objects": {FEW: few, KNOWN: many} | {folder.name: real_set(library, folder) for folder in folders},
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--library", type=Path, metavar="FILE")
    parser.add_argument("--scenes", type=int, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(
            arguments.library or Path(folder) / "parts.apercu", arguments.scenes, arguments.data
        )
    print(json.dumps(figures | scale_classes.measure() | scale_workers.measure()))


if __name__ == "__main__":
    main()
