"""Turning likeness into probability, by holding examples out of the sums and classifying their copies."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.shape.signatures import Signatures

FOLDS, CLASSES_A_FOLD = 5, 120
PROBES = np.array([0, 0, 2, 4, 5, 11])  # an example's rows: itself twice; noisy, cut and one-sided copies
SHARPNESS, SHARPNESS_DOUBT = 17.0, 0.3  # its prior: a median, and the deviation of its logarithm
LEAST_LIKENESS, LEAST_LIKENESS_WEIGHT = 0.22, 4  # its prior, and that prior's worth in examples
UNKNOWN_RATE = 0.03  # of true members that may be called unknown
CLOSE_RATE = 0.07  # of shapes that may be close enough to pay for cylinders and overlays
WIDEST_MARGIN = 1.0  # nats; further evidence seldom overturns more


@dataclass(frozen=True)
class Calibration:
    sharpness: float  # nats for each unit of likeness
    margin: float  # in nats: a runner-up this close calls for more evidence
    least_likeness: float  # below which a shape is none of the classes
    accuracy: float | None = None  # on the held-out examples, if any class has two


def _held_out(sums: Signatures, bearing_weights: Array) -> tuple[Array, Array, Array] | None:
    """(classes, probes) likeness and bearing odds of examples outside the sums, and their classes."""
    found, labels = [], sorted(sums.classes)
    for fold in range(FOLDS):
        rows = [row for row, label in enumerate(labels) if len(sums.classes[label].examples) > max(fold, 1)]
        rows = rows[fold % (step := len(rows) // CLASSES_A_FOLD + 1) :: step]
        held = [(labels[row], sums.classes[labels[row]].examples[fold]) for row in rows]
        if held:
            scorer = sums.without(held).scorer
            likeness = scorer.likeness(np.vstack([example.signatures[PROBES] for _, example in held]))
            odds = scorer.bearing_odds(
                np.vstack([example.bearings[PROBES] for _, example in held]), bearing_weights
            )
            found.append((likeness, odds, np.repeat(rows, len(PROBES))))
    return tuple(map(np.hstack, zip(*found, strict=True))) if found else None  # type: ignore[return-value]


def _margin(scores: Array) -> float:
    if len(scores) < 2:
        return 0.0
    second, first = np.partition(scores, -2, axis=0)[-2:]
    return min(float(np.quantile(first - second, CLOSE_RATE)), WIDEST_MARGIN)


def calibrate(sums: Signatures, bearing_weights: Array) -> Calibration:
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    probes = _held_out(sums, bearing_weights)
    if probes is None:  # one example a class: its copies stand in for strangers, among the other classes
        rows = np.arange(len(sums.classes))[:: len(sums.classes) // CLASSES_A_FOLD + 1]
        only = [sums.classes[sums.scorer.labels[row]].examples[0] for row in rows]
        likeness = sums.scorer.likeness(np.vstack([example.signatures[PROBES] for example in only]))
        likeness[np.repeat(rows, len(PROBES)), np.arange(likeness.shape[1])] = -1
        return Calibration(SHARPNESS, _margin(SHARPNESS * likeness), LEAST_LIKENESS)
    likeness, odds, truth = probes
    own, examples = (truth, np.arange(len(truth))), len(truth) / len(PROBES)

    def surprise(log_ratio: float) -> float:
        scores = log_softmax(SHARPNESS * np.exp(log_ratio) * likeness + odds, axis=0)
        return (log_ratio / SHARPNESS_DOUBT) ** 2 / 2 - examples * scores[own].mean()

    sharpness = SHARPNESS * float(
        np.exp(minimize_scalar(surprise, bounds=(-2, 2), options={"xatol": 1e-3}).x)
    )
    least = float(np.quantile(likeness.max(axis=0), UNKNOWN_RATE))
    least = (examples * least + LEAST_LIKENESS_WEIGHT * LEAST_LIKENESS) / (examples + LEAST_LIKENESS_WEIGHT)
    return Calibration(
        sharpness,
        _margin(sharpness * likeness + odds),
        least,
        float(np.mean((sharpness * likeness + odds).argmax(axis=0) == truth)),
    )
