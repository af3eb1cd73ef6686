"""Accuracy and the time of `predict` at 10, 100 and 1,000 generated classes. The last line is JSON.

    OMP_NUM_THREADS=1 python benchmarks/scale_classes.py [--shots 1]

Classes are added with `partial_fit`. The test shapes are new members, turned at random.
"""

import argparse
import copy
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import apercu
from apercu.geometry.poses import random_rotation
from apercu.shape.invented import invent

SIZES = (10, 100, 1000)
FIRST_CLASS = 1_000_000  # far from those that the shipped encoder was learned on
LOOSENESS = (0.06, 0.12)  # sizes vary by about a tenth within a class, as in a catalogue
TESTS = 200


def member(number, seed):
    rng = np.random.default_rng([number, seed])
    return invent(FIRST_CLASS + number, rng, looseness=LOOSENESS)[0][:2048] @ random_rotation(rng)


def cpu_seconds(call, *arguments):
    began = time.process_time()
    call(*arguments)
    return time.process_time() - began


def reopened(classifier, shape):
    """The size of its file, the time to load that, and the time to load it and answer once."""
    with tempfile.TemporaryDirectory() as scratch:
        classifier.save(path := Path(scratch) / "classes.apercu")
        return {
            "file_mb": path.stat().st_size / 1e6,
            "load_s": cpu_seconds(apercu.load, path),
            "load_and_predict_s": cpu_seconds(lambda: apercu.load(path).predict([shape])),
        }


def measure(shots=1):
    """`classify_1000_over_10`, the ratio of the CPU times of `predict`, with the figures behind it."""
    classifier, results, grown = apercu.ShapeClassifier(), {}, []
    for start, size in zip((0, *SIZES), SIZES, strict=False):
        numbers = np.repeat(np.arange(start, size), shots)
        classifier.partial_fit([member(number, row % shots) for row, number in enumerate(numbers)], numbers)
        truth = np.arange(TESTS) * 7919 % size
        tests = [member(number, shots + row) for row, number in enumerate(truth)]
        cylinders = [apercu.describe(shape) for shape in tests[: TESTS // 2]]
        results[size] = {
            "network_alone": classifier.score(cylinders, truth[: TESTS // 2]),
            "accuracy": classifier.score(tests, truth),
            "ms": 0.0,
            "network_ms": 1000 * np.mean([cpu_seconds(classifier.predict, [one]) for one in cylinders[:20]]),
        } | reopened(classifier, tests[0])
        grown.append((results[size], copy.deepcopy(classifier), tests))
    for row in range(TESTS):  # in turns, so that a busy moment slows all three alike
        for result, sized, tests in grown:
            result["ms"] += 1000 * cpu_seconds(sized.predict, tests[row : row + 1]) / TESTS
    new = [member(SIZES[-1], 0)], [SIZES[-1]]
    adding = cpu_seconds(lambda: classifier.partial_fit(*new).predict(tests[:1]))
    return {
        "classify_1000_over_10": round(results[1000]["ms"] / results[10]["ms"], 2),
        "add_class_s": round(adding, 2),
        "classes": {
            size: {name: round(value, 3) for name, value in row.items()} for size, row in results.items()
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shots", type=int, default=1, help="examples of each class")
    print(json.dumps(measure(parser.parse_args().shots)))
