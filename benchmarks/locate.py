"""Locate on real depth frames, beside the baseline.

    python benchmarks/locate.py [DATA] [--sets lm] [--examples 4] [--baseline PYTHON]

Each object is asked for alone, in a fresh frame, with no mask. Its best pose is right when ADD (ADD-S for a
symmetric object) is under a tenth of the diameter. Time is CPU time from arrays to answer. Objects that a
frame does not list are asked for too, which tells false alarms in a set that annotates every object. PYTHON
is the interpreter of an environment that can run `locate_baseline.py`. Each line is JSON.
"""

import argparse
import json
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
from pose_data import is_right, learned, shown, test_views

import apercu
from apercu.io.bop import read_bop


def arrays_of(frame, kind):
    if kind == "cloud":
        rows, columns = np.nonzero(frame.depth)
        points = frame.camera.lift(columns, rows, frame.depth[rows, columns].astype(float))
        return {"points": np.random.default_rng(0).permutation(points)}
    return {"camera": frame.camera, "depth": frame.depth, "color": frame.color if kind == "rgbd" else None}


def measure(locator, folder, kind):
    models, views = read_bop(folder).models, test_views(folder)
    locator.locate(views[0].frame())  # builds the tables
    present, absent = [], []
    for view in views:
        arrays = arrays_of(view.frame(), kind)
        for name in (name for name in models if name in shown(view) or name not in view.poses):
            start = time.process_time()
            found = locator.locate(apercu.Frame(**arrays), objects=[name], max_instances=1)
            seconds = time.process_time() - start
            if name in view.poses:
                right = bool(found) and is_right(models[name], found[0].camera_from_model, view.poses[name])
                present.append((right, bool(found) and not right, seconds))
            else:
                absent.append((bool(found), seconds))
    (recall, wrong, seconds), median = np.mean(present, 0), np.median(present, 0)[2]
    figures = {
        "instances": len(present),
        "recall": recall,
        "wrong": wrong,
        "median_cpu_s": median,
        "mean_cpu_s": seconds,
    }
    return figures | (
        dict(zip(("false_alarms", "absent_cpu_s"), np.mean(absent, 0), strict=True)) if absent else {}
    )


def report(**figures):
    print(
        json.dumps({key: round(v, 4) if isinstance(v, float) else v for key, v in figures.items()}),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--sets", nargs="+", help="folders of DATA/pose; by default all")
    parser.add_argument("--examples", type=int, default=4, help="training frames a scene; 0 for CAD only")
    parser.add_argument("--inputs", nargs="+", default=["rgbd", "depth", "cloud"])
    parser.add_argument("--baseline", metavar="PYTHON")
    arguments = parser.parse_args()
    for name in arguments.sets or sorted(
        path.name for path in (arguments.data / "pose").iterdir() if path.is_dir()
    ):
        folder, start = arguments.data / "pose" / name, time.perf_counter()
        locator = learned(folder, arguments.examples)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        report(
            set=name, learn_s_an_object=(time.perf_counter() - start) / len(locator.models), peak_mb=peak_mb
        )
        for kind in arguments.inputs:
            report(set=name, input=kind, **measure(locator, folder, kind))
        if arguments.baseline:
            command = [arguments.baseline, Path(__file__).with_name("locate_baseline.py"), folder]
            report(set=name, input="baseline", **json.loads(subprocess.check_output(command)))


if __name__ == "__main__":
    main()
