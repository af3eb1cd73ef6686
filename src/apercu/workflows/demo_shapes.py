"""Classifying generated planes, tanks and buildings from noisy scans with a piece cut away."""

from dataclasses import dataclass

import numpy as np

from apercu.shape import views
from apercu.shape.analysis import Analysis
from apercu.shape.classifier import ShapeClassifier
from apercu.shape.generator import TARGETS, generate_compound
from apercu.threads import Progress

EXAMPLES_A_CLASS = 3
HIDDEN_SHARE = 0.25
NOISE = 0.01  # metres


@dataclass(frozen=True)
class DemoScan:
    truth: str
    analysis: Analysis


def demo_shapes(seed: int = 0, progress: Progress | None = None) -> tuple[ShapeClassifier, list[DemoScan]]:
    """The classifier that was learned, and what it made of one new scan of each class."""
    rng = np.random.default_rng(seed)
    classes = [kind for kind in TARGETS for _ in range(EXAMPLES_A_CLASS)]
    classifier = ShapeClassifier().fit(
        [generate_compound(kind, rng) for kind in classes], classes, progress=progress
    )
    scans: list[DemoScan] = []
    for kind in TARGETS:
        if progress is not None:
            progress("Classifying scans", len(scans), len(TARGETS))
        points = generate_compound(kind, rng).mesh().sample(3000, rng)[0].points
        points = points[views.cut(points, HIDDEN_SHARE, rng)]
        scans.append(DemoScan(kind, classifier.analyze(points + rng.normal(0, NOISE, points.shape))))
    return classifier, scans
