"""Trains the network of the depth verdict's second look, which `apercu/pose/depth/judgement.npz` holds.

    python tools/learn_second_look.py [OUTPUT]

It sees only renders of generated solids and plates, and takes about five minutes of CPU time. Each sample is
a pose that a fixed search reaches and the first look does not dismiss. A fifth of the solids are held out.
"""

import sys
from dataclasses import replace

import cv2
import numpy as np
from sklearn.metrics import roc_curve
from sklearn.neural_network import MLPClassifier

from apercu.engine.graph import Gate, RecognitionGraph, Step, Verdict
from apercu.engine.runner import Search
from apercu.geometry import solids
from apercu.geometry.frame import Frame
from apercu.geometry.poses import pose_from
from apercu.geometry.staging import stage_scene
from apercu.pose.answers import DIFFERENT, apart
from apercu.pose.depth import judgement, verifiers
from apercu.pose.depth.duel import look_alike
from apercu.pose.depth.levels import FITTED, NUDGED, POSE, ROUGH
from apercu.pose.depth.refinement import settled
from apercu.pose.depth.sense import SENSE, as_made
from apercu.pose.model import Model
from apercu.pose.sense import Claim
from apercu.pose.skill import Subject
from apercu.workers import each

SOLIDS, ROUNDS = 300, 2
SCENES = (("table", 1), ("table", 1), ("table", 3), ("table", 0), ("table", 0), ("pile", 6), ("pile", 14))
SCENES += (("floating", 1),)
LEAST_VISIBLE = 0.25  # a right pose of a copy that shows less is neither right nor wrong
JITTER = 0.3  # standard deviations added to each cue, so that no single one decides
SEARCH = RecognitionGraph(
    (
        Step("point pairs (heavy)"),
        Step("nudge", (Gate(0, f"distinct {ROUGH}s", 96),)),
        Step("settle", (Gate(1, f"distinct {NUDGED}s", 24),)),
        Step("turn over", (Gate(2, f"distinct {FITTED}s", 14),)),
    ),
    (Gate(3, f"distinct {POSE}s", 40),),
    (Verdict((), (), 0),),
    np.inf,
)


def solid(rng):
    """One in four is a plate, which may have a hole or a boss."""
    if rng.random() < 0.75:
        return solids.random_solid(rng, 0.15)
    corners, thickness = int(rng.integers(4, 8)), rng.uniform(0.015, 0.09)
    outline = solids.circle(0.5, segments=corners) * rng.uniform(0.6, 1, (corners, 1))
    if rng.random() < 0.5:
        outline = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (0.5, rng.uniform(0.15, 0.5))
    parts = [solids.extrusion(outline, thickness, [solids.circle(0.08)] * (rng.random() < 0.3))]
    if rng.random() < 0.6:
        height = rng.uniform(0.06, 0.25)
        boss = solids.cylinder(rng.uniform(0.04, 0.1), height, 20)
        parts.append(boss.moved(pose_from(np.eye(3), (rng.uniform(0.15, 0.25), 0.05, height / 2))))
    mesh = solids.joined(parts)
    return mesh.scaled(0.15 / mesh.diameter)


def spoiled(frame, size, rng):
    """The depth of a camera that smooths across edges, and is misled or blinded by shiny patches."""
    depth, across = frame.depth, size * frame.camera.fx / np.median(frame.depth[frame.depth > 0])
    weight, width = (depth > 0).astype(np.float32), min(0.5 + across * rng.uniform(0, 0.04), 5)
    total, share = (cv2.GaussianBlur(image, (0, 0), width) for image in (depth, weight))
    coarse = rng.normal(size=(2, *(np.array(depth.shape) / (0.2 * across) + 2).astype(int)))
    bumps, gaps = (cv2.resize(field, depth.shape[::-1], interpolation=cv2.INTER_CUBIC) for field in coarse)
    depth = total / np.maximum(share, 0.4) + bumps * size * rng.uniform(0, 0.02)
    return np.where((share > 0.4) & (gaps < rng.uniform(0.8, 4)), depth, 0)


def staged(subject, kind, copies, rng):
    size, meshes = subject.model.diameter, as_made(subject.target)
    clean = rng.random() < 0.3
    mesh, noise = (meshes[0], size * rng.uniform(0.001, 0.006)) if clean else (rng.choice(meshes), None)
    scene = stage_scene([mesh] * copies, rng, kind=kind, size=size, noise=noise)
    depth = spoiled(scene.frame, size, rng) if not clean and rng.random() < 0.6 else scene.frame.depth
    return replace(scene, frame=Frame(camera=scene.frame.camera, depth=depth))


def labels_of(context, poses, scene):
    """1 for right, 0 for wrong, and -1 where the frame does not settle it."""
    labels = np.zeros(len(poses))
    for truth, visible in zip(scene.poses, scene.visible, strict=True):
        errors = apart(context.model, poses, truth)
        near = np.linalg.norm(poses[:, :3, 3] - truth[:3, 3], axis=1) < 0.4 * context.model.diameter
        for n in np.flatnonzero(near & (labels == 0)):
            alike = look_alike(Claim(context, poses[n], 0), Claim(context, truth, 0)) > 0.5
            labels[n] = -1 if alike or errors[n] < 1.2 * DIFFERENT else 0
        labels[errors < 0.8 * DIFFERENT] = 1 if visible >= LEAST_VISIBLE else -1
    return labels


def samples_of(number):
    """Rows of the cues, the first look's log-odds, the label and the solid's number."""
    rng = np.random.default_rng([11, number])
    model = Model.of("solid", solid(rng))
    subject, rows = Subject(model, "depth", SENSE.study(model, [])), []
    for kind, copies in SCENES * ROUNDS:
        scene = staged(subject, kind, copies, rng)
        context = subject.context(SENSE.views(scene.frame, model.diameter)[0])
        reached = [found["pose"] for found, _ in Search(SEARCH, subject.catalog, context).survey()]
        poses = np.concatenate([*reached, settled(context, scene.poses.reshape(-1, 4, 4))[0]])
        first, log_odds = verifiers.first_look(context, poses)
        kept = np.flatnonzero(log_odds > min(judgement.HOPELESS))
        if len(kept):
            cues = judgement.all_cues(context, poses[kept], first[kept])
            labels = labels_of(context, poses[kept], scene)
            rows.append(np.c_[cues, log_odds[kept], labels, np.full(len(kept), number)][labels >= 0])
    return np.concatenate(rows, dtype=np.float32)


def trained(cues, labels):
    """Layers of weights and biases, the first of which takes the cues as they are."""
    rng, mean, spread = np.random.default_rng(0), cues.mean(0), cues.std(0) + 1e-3
    network = MLPClassifier((64, 32), alpha=0.02, batch_size=512, random_state=0)
    for _ in range(30):
        jittered = (cues - mean) / spread + rng.normal(0, JITTER, cues.shape).astype(np.float32)
        network.partial_fit(jittered, labels, classes=[0, 1])
    weights, biases = list(network.coefs_), list(network.intercepts_)
    weights[0], biases[0] = weights[0] / spread[:, None], biases[0] - mean / spread @ weights[0]
    return list(zip(weights, biases, strict=True))


def recall_of(log_odds, labels):
    false, true, _ = roc_curve(labels, log_odds)
    return np.interp(0.03, false, true)


def main():
    samples = np.concatenate(list(each(samples_of, range(SOLIDS))))
    cues, (first, labels, numbers) = samples[:, :-3], samples[:, -3:].T
    held = numbers % 5 == 0
    layers = trained(cues[~held], labels[~held])
    second = judgement.forward(layers, cues[held])
    print(f"{len(labels)} poses, {labels.mean():.0%} right. Held-out recall at 3% of the wrong ones:")
    print(
        f"first look {recall_of(first[held], labels[held]):.2f}, second {recall_of(second, labels[held]):.2f}"
    )
    arrays = {
        f"{name} {n}": a
        for n, layer in enumerate(layers)
        for name, a in zip(("weights", "biases"), layer, strict=True)
    }
    np.savez(sys.argv[1] if sys.argv[1:] else judgement.WEIGHTS, **arrays)


if __name__ == "__main__":
    main()
