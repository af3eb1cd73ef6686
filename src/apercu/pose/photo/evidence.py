"""How much a photo speaks for a pose, as log-likelihood ratios against clutter."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.pose.photo.support import BINS, Support

PATCH_FOUND, PATCH_BY_CHANCE = 0.4, 0.04
MOST_UNLIKE = -8.0  # other light or a far viewpoint can hide all patches at once
_DRAWN_OFF = 1 / (1 + ((np.arange(BINS) - BINS // 2) / 0.8) ** 2) ** 1.5  # how far lines are from true
_DRAWN_OFF /= _DRAWN_OFF.sum()


class LineEvidence(NamedTuple):
    total: float
    weakest: float  # the part of it that holds the pose in the direction where there is least


def line_evidence(support: Support) -> LineEvidence:
    """Asks of each edge whether it fits better in its place than it would if moved across."""
    keen = np.minimum(support.lengths / 8, 5)
    fits = np.exp(keen[:, None] * support.found)
    ratios = np.log(fits @ _DRAWN_OFF / (fits.mean(1) + 0.007 * np.expm1(keen)))
    ratios = np.minimum(ratios, ratios * (1 - support.borrowed) ** 2)
    weakest = np.linalg.eigvalsh((support.tangents.T * ratios) @ support.tangents)[0]
    return LineEvidence(float(ratios.sum()), float(weakest))


def likeness(scores: Array, errors_px: Array, weight: float) -> float:
    """From each patch's correlation, NaN if it was not compared, and how far from its place it was found."""
    compared = np.isfinite(scores)
    hits = ((scores[compared] - 0.45) / 0.25).clip(0, 1) * ((2 - errors_px[compared]) / 1.2).clip(0, 1)
    found = max(hits.sum() - 3, 0)  # any three can be fitted
    gain, loss = np.log(PATCH_FOUND / PATCH_BY_CHANCE), np.log((1 - PATCH_FOUND) / (1 - PATCH_BY_CHANCE))
    return max(weight * float(found * gain + (len(hits) - hits.sum()) * loss), MOST_UNLIKE)
