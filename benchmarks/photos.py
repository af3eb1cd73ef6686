"""Locating a building in a photo, beside OpenCV's SIFT with triangulation and PnP.

    python benchmarks/photos.py [DATA] [--examples 2] [--changes]

Both learn from the same annotated photos and are tested on the rest, on one thread. SIFT needs two examples.
`--changes` repeats the test with other brightness, colour, blur and roll, and with 30% hidden.
"""

import argparse
import itertools
import json
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from buildings import DATA, Building, located, strain
from threadpoolctl import threadpool_limits

import apercu
from apercu.geometry.poses import moved, pose_from, rotation_about
from apercu.geometry.render import render


class Sift:
    """RootSIFT from the whole of each example, triangulated with the true poses; then FLANN and RANSAC."""

    def __init__(self, building: Building, examples: list[int]) -> None:
        self.detector = cv2.SIFT.create(4000, contrastThreshold=0.02, enable_precise_upscale=True)
        found = {n: self.described(building.frames[n]) for n in examples}
        self.matchers = {
            n: cv2.FlannBasedMatcher({"algorithm": 1, "trees": 4}, {"checks": 64}) for n in examples
        }
        self.points = {n: np.full((len(found[n][0]), 3), np.nan) for n in examples}
        for n, matcher in self.matchers.items():
            matcher.add([found[n][1]])
            matcher.train()
        for pair in itertools.permutations(examples, 2):
            matches = self.matched(found[pair[0]][1], pair[1])
            pixels = [found[n][0][own] for n, own in zip(pair, matches, strict=True)]
            cameras = [building.frames[n].camera.matrix @ building.poses[n][:3] for n in pair]
            points = cv2.triangulatePoints(*cameras, pixels[0].T, pixels[1].T).T
            points, good = points[:, :3] / points[:, 3:], True
            for n, seen in zip(pair, pixels, strict=True):
                there = moved(building.poses[n], points)
                good &= (np.linalg.norm(building.frames[n].camera.project(there) - seen, axis=1) < 1.5) & (
                    there[:, 2] > 0
                )
            for n, own in zip(pair, matches, strict=True):
                self.points[n][own[good]] = points[good]

    def described(self, frame: apercu.Frame) -> tuple[np.ndarray, np.ndarray]:
        keys, described = self.detector.detectAndCompute(cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY), None)
        return np.array([key.pt for key in keys]), np.sqrt(
            described / (described.sum(1, keepdims=True) + 1e-7)
        )

    def matched(self, described: np.ndarray, example: int) -> np.ndarray:
        pairs = self.matchers[example].knnMatch(described, k=2)
        return (
            np.array([(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.8 * b.distance], int)
            .reshape(-1, 2)
            .T
        )

    def __call__(self, frame: apercu.Frame) -> np.ndarray | None:
        pixels, described = self.described(frame)
        matches = {n: self.matched(described, n) for n in self.matchers}
        rows = np.vstack([np.c_[self.points[n][theirs], pixels[own]] for n, (own, theirs) in matches.items()])
        points, pixels = (part.copy() for part in np.split(rows[np.isfinite(rows[:, 0])], [3], axis=1))
        if len(points) < 12:
            return None
        lens = frame.camera.matrix, None
        options = {
            "iterationsCount": 10000,
            "reprojectionError": 3.0,
            "confidence": 0.9999,
            "flags": cv2.SOLVEPNP_AP3P,
        }
        solved, turn, shift, inliers = cv2.solvePnPRansac(points, pixels, *lens, **options)
        if not solved or len(np.unique(pixels[inliers.ravel()], axis=0)) < 12:
            return None
        turn, shift = cv2.solvePnPRefineLM(
            points[inliers.ravel()], pixels[inliers.ravel()], *lens, turn, shift
        )
        return pose_from(cv2.Rodrigues(turn)[0], shift.ravel())


def relit(gains, frame, pose, mesh, rng):
    return (frame.color * np.array(gains) + rng.normal(0, 2, frame.color.shape)).clip(0, 255).astype(
        np.uint8
    ), pose


def blurred(sigma_px, frame, pose, mesh, rng):
    return cv2.GaussianBlur(frame.color, (0, 0), sigma_px), pose


def rolled(degrees, frame, pose, mesh, rng):
    turn, lens = rotation_about((0, 0, 1), np.radians(degrees)), frame.camera.matrix
    color = cv2.warpPerspective(frame.color, lens @ turn @ np.linalg.inv(lens), frame.color.shape[1::-1])
    return color, pose_from(turn, np.zeros(3)) @ pose


def hidden(share, frame, pose, mesh, rng):
    """Mottled discs, until they cover that share of the building."""
    shown = render(frame.camera, [mesh], [pose]).depth > 0
    places, cover = np.argwhere(shown.T), np.zeros(shown.shape, np.uint8)
    while cover[shown].mean() < share:
        cv2.circle(cover, places[rng.integers(len(places))].tolist(), int(0.13 * np.sqrt(len(places))), 1, -1)
    mottling = cv2.resize(rng.integers(30, 160, (70, 100, 3), np.uint8), shown.shape[::-1])
    return np.where(cover[..., None] > 0, mottling, frame.color), pose


CHANGES = {
    "dark": partial(relit, (0.3, 0.3, 0.3)),
    "bright": partial(relit, (2.0, 2.0, 2.0)),
    "cast": partial(relit, (1.4, 0.9, 0.4)),
    "blur": partial(blurred, 2.5),
    "roll 40": partial(rolled, 40),
    "roll 180": partial(rolled, 180),
    "hidden": partial(hidden, 0.3),
}


def scores(methods: dict, trials: list[tuple[apercu.Frame, np.ndarray]]) -> dict:
    """The methods take turns on each photo, so that a busy machine slows both alike."""
    rows = {name: [] for name in methods}
    for (frame, truth), (name, method) in itertools.product(trials, methods.items()):
        start = time.process_time()
        pose = method(apercu.Frame(camera=frame.camera, color=frame.color))
        rows[name].append((time.process_time() - start, strain(pose, truth)))
    table = {}
    for name, (seconds, strains) in ((name, np.transpose(own)) for name, own in rows.items()):
        shares = {"right": strains <= 1, "tight": strains <= 0.1, "wrong": strains > 1, "cpu_s": seconds}
        table[name] = {key: round(float(values.mean()), 3) for key, values in shares.items()}
    return table


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=DATA)
    parser.add_argument("--examples", type=int, default=2)
    parser.add_argument("--changes", action="store_true")
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for folder in sorted((arguments.data / "buildings").iterdir()):
        building = Building.read(folder)
        examples = building.spread(arguments.examples)
        methods = {"apercu": partial(located, building.learn(examples))}
        if len(examples) >= 2 and not arguments.no_baseline:
            methods["sift"] = Sift(building, examples)
        methods["apercu"](building.frames[0])  # loads the compiled kernels
        tests = [
            trial
            for n, trial in enumerate(zip(building.frames, building.poses, strict=True))
            if n not in examples
        ]
        heading = {"set": building.name, "examples": len(examples), "photos": len(tests)}
        print(json.dumps(heading | {"change": None} | scores(methods, tests)), flush=True)
        for name, change in CHANGES.items() if arguments.changes else ():
            rng = np.random.default_rng(0)
            changed = [(frame.camera, *change(frame, pose, building.mesh, rng)) for frame, pose in tests]
            trials = [(apercu.Frame(camera=camera, color=color), pose) for camera, color, pose in changed]
            print(json.dumps(heading | {"change": name} | scores(methods, trials)), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
