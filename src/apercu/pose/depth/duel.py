"""Two rival poses, compared on the pixels where they differ.

A verdict cannot do this, since its cues are shares of one pose's own points: it hardly minds a mug's handle
or a plate's boss going unexplained.
"""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.pose.depth.judgement import say_at
from apercu.pose.depth.overlay import FAR_FREE, FREE, LOOSE, NO_MODEL, Overlay, overlay_of
from apercu.pose.sense import Claim

TELLING = 0.012  # the least share of their pixels on which two poses differ, if they do not look alike


class Taken(NamedTuple):
    """The cells that other answers explain. They tell for neither pose: a boss fits the plate upon it."""

    cells: Array
    size: int  # in pixels


_NOTHING = Taken(np.zeros((1, 1), bool), 1 << 30)


def advantage(claim: Claim, other: Claim, taken: Taken = _NOTHING) -> float:
    """Log-odds in favour of the one that explains more, and is refuted less."""
    (area, own), (other_area, theirs) = _evidence(claim, other, taken)
    ratio, lead = np.log(area / other_area), (own - theirs) / max(area, other_area)
    coarse = np.sign(ratio) * min(max(20 * (abs(ratio) - 0.02), 0), 2.5)
    fine = np.sign(lead) * min(max(150 * (abs(lead) - TELLING / 2), 0), 6)
    return float(coarse + _sharpness(claim) * (fine - coarse))


def look_alike(claim: Claim, other: Claim, taken: Taken) -> float:
    """From 0 to 1: how sure it is that the depth cannot tell them apart."""
    share = max(telling / area for area, telling in _evidence(claim, other, taken))
    return min(max(2 - share / TELLING, 0), 1) * _sharpness(claim)


def _sharpness(claim: Claim) -> float:
    """1 where the depth is clean enough for single pixels to count, and 0 where it is far from that."""
    noise = overlay_of(claim.context, claim.pose).noise / claim.context.model.diameter
    return float((say_at(noise) - say_at(np.inf)) / (say_at(0) - say_at(np.inf)))


def _evidence(claim: Claim, other: Claim, taken: Taken) -> list[tuple[float, float]]:
    """For each, in the frame's pixels: what it explains, and what tells for it against the other."""
    own, theirs = overlay_of(claim.context, claim.pose), overlay_of(other.context, other.pose)
    area, explained, refuted = _differences(own, theirs, taken)
    other_area, other_explained, other_refuted = _differences(theirs, own, taken)
    return [(area, explained + other_refuted), (other_area, other_explained + refuted)]


@inline
def _solid(kinds: Array, row: int, column: int) -> bool:
    kind, beside = kinds[row, column], kinds[row, column - 1] & kinds[row, column + 1]
    return (kind & beside & kinds[row - 1, column] & kinds[row + 1, column]) > 0


@kernel
def _differences(own: Overlay, other: Overlay, taken: Taken) -> tuple[float, float, float]:
    """What `own` explains, what it alone explains, and where it alone is in free space, without slivers."""
    (height, width), (other_height, other_width) = own.marks.shape, other.marks.shape
    kinds, area, counts = np.zeros((height, width), np.uint8), 1, np.zeros(3)
    for row in range(height):
        down = (own.top + row * own.step - other.top + other.step // 2) // other.step
        for column in range(width):
            mark = own.marks[row, column]
            if mark <= FAR_FREE:
                across = (own.left + column * own.step - other.left + other.step // 2) // other.step
                theirs = (
                    other.marks[down, across]
                    if 0 <= down < other_height and 0 <= across < other_width
                    else NO_MODEL
                )
                area += mark <= LOOSE
                kinds[row, column] = theirs > LOOSE if mark <= LOOSE else 2 * (not FREE <= theirs <= FAR_FREE)
    for row in range(1, height - 1):
        for column in range(1, width - 1):
            if kinds[row, column] and _solid(kinds, row, column):
                y, x = own.top + row * own.step, own.left + column * own.step
                if kinds[row, column] == 2 or not taken.cells[y // taken.size, x // taken.size]:
                    counts[kinds[row, column]] += 1
    return 1.0 * area * own.step**2, counts[1] * own.step**2, counts[2] * own.step**2
