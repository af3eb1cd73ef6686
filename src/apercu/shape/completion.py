"""What a scan lacks: the surface that the overlaid examples agree on, where the scan has none.

Either the scan ends in an open rim, and the examples go on beyond it; or it is closed, fits the
examples tightly, and still lacks a piece that they all have.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape.cylinder import Cylinder
from apercu.shape.description import cylinders_of
from apercu.shape.naming import ClassParts, Match, pooled
from apercu.shape.overlay import Observed
from apercu.shape.segmentation import segment
from apercu.shape.surface import Surface

AGREEMENT_REACH = 0.16  # in radii: two examples' guesses this close support each other
LEAST_SUPPORT = 0.3
FAR = 0.25  # in radii, from a closed scan
TIGHT = 0.05  # a mean distance at which a closed scan is as likely to be another variant as to lack a part
LEAST_SHARE = 0.015  # of an example's surface, for a missing piece


@dataclass(frozen=True)
class MissingPart:
    """A part, or the rest of one, that the class has and the shape does not show."""

    name: Any  # None if the class was learned without part names
    probability: float
    cylinder: Cylinder


def _sigmoid(odds: float) -> float:
    return float(0.5 + 0.5 * np.tanh(odds / 2))


def _openness(shape: Observed) -> float:
    return max(shape.encoding.cut_odds, shape.encoding.one_side_odds)


def _unseen(shape: Observed, match: Match, tree: Any, *, is_open: bool) -> tuple[Array, Array]:
    """An example's points where the shape has none, in the shape's frame, and their rows."""
    surface = shape.surface
    points = match.overlay.brought_back(match.member.shape.surface.points, flow=is_open)
    gaps, nearest = tree.query(points)
    if not is_open:
        unseen = gaps > FAR
    elif shape.cut is not None:
        unseen = points @ shape.cut[:3] > shape.cut[3]
    else:
        unseen = (gaps > 2 * surface.spacing) & (shape.encoding.rim[surface.owner[nearest]] > 0.25)
    return points[unseen], np.flatnonzero(unseen)


def missing_parts(shape: Observed, known: ClassParts, matches: list[Match]) -> list[MissingPart]:
    """In the caller's frame, however improbable."""
    from scipy.spatial import cKDTree

    surface, tree = shape.surface, cKDTree(shape.surface.points)
    usual = float(np.median([_openness(member.shape) for member in known.members]))  # some classes are open
    chance = _sigmoid(_openness(shape) - max(usual + 2, 0))
    is_open = chance > 0.5
    if not is_open:
        rigid_gap = float(shape.keys.weight @ matches[0].member.tree.query(matches[0].overlay.posed)[0])
        chance = _sigmoid(6 * np.log(TIGHT / max(rigid_gap, 1e-3)))
    guesses = [(match, *_unseen(shape, match, tree, is_open=is_open)) for match in matches]
    guesses = [(match, points, rows) for match, points, rows in guesses if len(points)]
    if not guesses or chance < 0.05:
        return []
    points = np.vstack([points for _, points, _ in guesses])
    reach = {"distance_upper_bound": AGREEMENT_REACH}
    support = sum(
        match.trust * np.isfinite(cKDTree(own).query(points, **reach)[0]) for match, own, _ in guesses
    )
    names = np.vstack([_names(match, rows, len(known.names)) for match, _, rows in guesses])
    # One example supplies the surface, so that it is sharp; the others say how far to believe it.
    source = np.repeat(np.arange(len(guesses)), [len(rows) for _, _, rows in guesses])
    kept = support >= (LEAST_SUPPORT if is_open else 0.5)
    kept &= source == np.bincount(source, kept * support).argmax()
    least = max(LEAST_SHARE * len(matches[0].member.shape.surface.points), 20)
    if kept.sum() < least:
        return []
    piece = Surface(points[kept])
    sweeps, owner = segment(piece, 2, whole=len(surface.points))
    cylinders = cylinders_of(piece, sweeps).transformed(surface.axes.T * surface.scale, surface.centre)
    votes, agreed = (
        pooled(values[kept][piece.rows], owner, len(sweeps))
        for values in (names, np.c_[support, 1 - support])
    )
    return [
        MissingPart(
            known.names[vote[:-1].argmax()] if vote[:-1].any() else None,
            chance * float(1 - agreement[1] / 2 if is_open else agreement[0]),
            cylinder,
        )
        for cylinder, vote, agreement in zip(cylinders, votes, agreed, strict=False)
    ]


def _names(match: Match, rows: Array, count: int) -> Array:
    """(rows, names + 1), the last column being for an example without names."""
    truth = match.member.truth
    return np.c_[
        np.zeros((len(rows), count)) if truth is None else truth[rows], np.full(len(rows), truth is None)
    ]
