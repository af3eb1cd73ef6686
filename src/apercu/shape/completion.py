"""What a scan lacks: the surface that the overlaid examples agree on, where the scan has none.

Either the scan ends in an open rim, and the examples go on beyond it; or it is closed, fits the
examples tightly, and still lacks a piece that they all have.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.belief import probability
from apercu.geometry.points import squared_gaps
from apercu.shape.cylinder import Cylinder
from apercu.shape.description import TRIALS, cylinders_of
from apercu.shape.mirrors import mirrored_beyond_cut
from apercu.shape.naming import ClassParts, Match, pooled
from apercu.shape.observed import Observed
from apercu.shape.segmentation import segment
from apercu.shape.surface import MIN_POINTS, Surface

AGREEMENT_REACH = 0.16  # in radii: two examples' guesses this close support each other
LEAST_SUPPORT = 0.5
FAR = 0.25  # in radii, from a closed scan
TIGHT = 0.05  # a mean distance at which a closed scan is as likely to be another variant as to lack a part
COARSENESS = 3  # a guess deserves fewer cylinders than a scan does
LEAST_SHARE = 0.015  # of an example's surface, for a missing piece


@dataclass(frozen=True)
class MissingPart:
    """A part, or the rest of one, that the class has and the shape does not show."""

    name: Any  # None if the class was learned without part names
    probability: float
    cylinder: Cylinder


def _openness(shape: Observed) -> float:
    return max(shape.encoding.cut_odds, shape.encoding.one_side_odds)


def _unseen(shape: Observed, match: Match, tree: Any, *, is_open: bool) -> Array:
    """An example's points where the shape has none, in the shape's frame."""
    surface = shape.surface
    points = match.overlay.brought_back(match.member.shape.surface.points, flow=is_open)
    gaps, nearest = tree.query(points)
    if not is_open:
        unseen = gaps > FAR
        if unseen.any():  # and the root of what is far
            unseen = (gaps > FAR / 2) & (squared_gaps(points, points[unseen]).min(axis=1) < (FAR * 0.75) ** 2)
    elif shape.cut is not None:
        unseen = points @ shape.cut[:3] > shape.cut[3]
    else:
        unseen = (gaps > 2 * surface.spacing) & (shape.encoding.rim[surface.owner[nearest]] > 0.25)
    return points[unseen]


def _agreed(guesses: list[Array], trusts: list[float]) -> tuple[Array, Array]:
    """The best supported of several guesses at the unseen surface, and the support of each of its points.

    One example supplies the surface, so that it is sharp. The others say how far to believe it.
    """
    from scipy.spatial import cKDTree

    points, source = np.vstack(guesses), np.repeat(np.arange(len(guesses)), list(map(len, guesses)))
    near = [cKDTree(guess).query(points, distance_upper_bound=AGREEMENT_REACH)[0] for guess in guesses]
    support = np.dot(trusts, np.isfinite(near))
    kept = support >= LEAST_SUPPORT
    kept &= source == np.bincount(source, kept * support, 1).argmax()
    return points[kept], support[kept]


def _names(known: ClassParts, matches: list[Match], points: Array, owner: Array, count: int) -> list[Any]:
    """Of each of `count` groups of points, as the overlaid examples name the places where they lie."""
    votes = np.zeros((len(points), len(known.names)))
    for match in matches:
        if match.member.truth is not None:
            nearest = match.member.tree.query(points @ match.overlay.linear.T + match.overlay.shift)[1]
            votes += match.trust * match.member.truth[nearest]
    return (
        [known.names[row.argmax()] for row in pooled(votes, owner, count)] if votes.any() else [None] * count
    )


def _tolerance(known: ClassParts) -> float:
    """In a class whose examples are all nearly the same, a shape that lacks a piece is no variant."""
    return 1.5 * TIGHT if known.variation < 1.3 * TIGHT else TIGHT


def missing_parts(shape: Observed, known: ClassParts, matches: list[Match]) -> list[MissingPart]:
    """In the caller's frame, however improbable."""
    from scipy.spatial import cKDTree

    surface, tree = shape.surface, cKDTree(shape.surface.points)
    usual = float(np.median([_openness(member.shape) for member in known.members]))  # some classes are open
    chance = float(probability(_openness(shape) - max(usual + 2, 0)))
    is_open = chance > 0.5
    if not is_open:
        rigid_gap = float(shape.keys.weight @ matches[0].member.rigid_gaps(matches[0].overlay))
        chance = float(probability(6 * np.log(_tolerance(known) / max(rigid_gap, 1e-3))))
        if chance < 0.5:
            return []
    guesses = [_unseen(shape, match, tree, is_open=is_open) for match in matches]
    points, support = _agreed(guesses, [match.trust for match in matches])
    if is_open and shape.cut is not None and len(images := mirrored_beyond_cut(shape, tree)):
        apart = cKDTree(images).query(points)[0] > AGREEMENT_REACH  # the shape's own image beats any example
        points, support = np.vstack([images, points[apart]]), np.r_[np.ones(len(images)), support[apart]]
    if len(np.unique(points, axis=0)) < max(LEAST_SHARE * len(surface.points), MIN_POINTS):
        return []
    piece = Surface(points)
    sweeps, owner = segment(piece, TRIALS, whole=COARSENESS * len(surface.points))
    cylinders = cylinders_of(piece, sweeps).transformed(surface.axes.T * surface.scale, surface.centre)
    names = _names(known, matches, points[piece.rows], owner, len(sweeps))
    agreement = pooled(np.c_[support, 1 - support][piece.rows], owner, len(sweeps))[:, 0]
    chances = chance * ((1 + agreement) / 2 if is_open else agreement)  # a rim is evidence by itself
    return list(map(MissingPart, names, chances.tolist(), cylinders))
