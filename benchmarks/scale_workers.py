"""The wall time of learning four objects on one worker and on two. The last line is JSON.

    python benchmarks/scale_workers.py [--objects 4] [--threads]

It needs two idle cores. Workers are new processes, or threads, and starting and ending them is counted.
A first run, which is not counted, fills numba's cache for both sides. Every worker holds BLAS to one thread.
"""

import argparse
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np

import apercu
from apercu.geometry.solids import random_solid


def timed(models, workers, threads):
    before, start = os.times(), time.perf_counter()
    pool = ThreadPoolExecutor(workers) if threads else ProcessPoolExecutor(workers, get_context("spawn"))
    with pool:
        apercu.Locator.learn(models, executor=pool)
    wall, after = time.perf_counter() - start, os.times()
    user, system, workers_user, workers_system, _ = np.subtract(after, before).tolist()
    seconds = {
        "wall_s": wall,
        "caller_cpu_s": user + system,
        "processes_cpu_s": workers_user + workers_system,
    }
    return {name: round(value, 2) for name, value in seconds.items()}


def measure(objects=4, threads=False):
    """`learn_speedup_two_workers`, the ratio of the wall times, with the figures behind it."""
    models = {f"part {n}": random_solid(np.random.default_rng(n), 0.15) for n in range(objects)}
    _, one, two = [timed(models, workers, threads) for workers in (2, 1, 2)]
    return {
        "learn_speedup_two_workers": round(one["wall_s"] / two["wall_s"], 2),
        "learning": {
            "objects": objects,
            "workers": "threads" if threads else "processes",
            "start_counted": True,
            "one_worker": one,
            "two_workers": two,
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--objects", type=int, default=4)
    parser.add_argument("--threads", action="store_true", help="in place of processes")
    print(json.dumps(measure(**vars(parser.parse_args()))))
