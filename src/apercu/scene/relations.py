"""Sources through which schemas cooperate: what the blackboard says of a region's neighbours."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import Measure, Verifier, verifier
from apercu.engine.store import Rows
from apercu.scene.blackboard import log_odds_of
from apercu.scene.boxes import CELL, box_means, integral
from apercu.scene.regions import borders, regions
from apercu.scene.structure import contrasts, group_summary, segments

# What a region is, to the classes in a box: (summary, right, down, half width, half height).
PLACES = {
    "inside": ("all round the region", 0, 0, 24, 24),
    "on": ("just below the region", 0, 24, 10, 16),
    "under": ("just above the region", 0, -24, 10, 16),
    "above": ("far below the region", 0, 140, 24, 100),
    "beside": ("to the left and right of the region", 0, 0, 80, 6),
}
_COARSE = 2  # beliefs are summed in cells this many times as wide as those of colour and texture
_OWN, _OTHER = 0.15, 0.035  # the spread of the weights on a schema's own class, and on each other


def _against_own(context: Context, rows: Rows, log_odds: Array) -> Array:
    which = rows["region"], context.section
    return log_odds[which] - context.board.log_odds[which]


@kernel
def _diffused(chances: Array, pairs: Array, weights: Array) -> Array:
    total = np.full(len(chances), 0.5, np.float32)
    for n in range(len(pairs)):
        total[pairs[n, 0]] += weights[n]
        total[pairs[n, 1]] += weights[n]
    spread, sums = chances.copy(), np.empty_like(chances)
    for _ in range(6):
        for n in range(len(chances)):
            for k in range(chances.shape[1]):
                sums[n, k] = np.float32(0.5) * chances[n, k]
        for n in range(len(pairs)):
            one, other = pairs[n, 0], pairs[n, 1]
            for k in range(chances.shape[1]):
                sums[one, k] += weights[n] * spread[other, k]
                sums[other, k] += weights[n] * spread[one, k]
        for n in range(len(chances)):
            for k in range(chances.shape[1]):
                spread[n, k] = sums[n, k] / total[n]
    return spread


@shared_setup
def spread_beliefs(context: Context) -> Array:
    (pairs, lengths), unlike = borders(context), contrasts(context)
    weights = lengths * np.exp(-np.minimum(unlike / (np.median(unlike) + 0.1), 30))
    return log_odds_of(_diffused(context.board.chances, pairs, weights.astype(np.float32)))


@verifier("candidate", measures=[Measure("touching", spread=_OWN)])
def touching(context: Context, rows: Rows) -> Array:
    """Belief in the class among the regions that touch this one and look like it."""
    return _against_own(context, rows, spread_beliefs(context))


@shared_setup
def segment_beliefs(context: Context) -> list[Array]:
    area, chances = regions(context).area, context.board.chances
    return [log_odds_of(group_summary(group, area, chances)[0][group]) for group in segments(context)[1:]]


@verifier("candidate", measures=[Measure(f"same {size} segment", spread=_OWN) for size in ("small", "large")])
def same_segment(context: Context, rows: Rows) -> Array:
    """Belief in the class over the larger segments that the region belongs to."""
    return np.column_stack([_against_own(context, rows, pooled) for pooled in segment_beliefs(context)])


@shared_setup
def look_alike_beliefs(context: Context) -> Array:
    found, chances = regions(context), context.board.chances
    looks = np.column_stack(
        [np.log(found.colour[:, 0] + 30) * 8, found.colour[:, 1:] / 3, found.centre / (200, 60)]
    )
    looks = (looks - looks.mean(0)).astype(np.float32)
    halves = (looks**2).sum(1) / 2
    ones, some = np.ones_like(halves), slice(None, None, 7)
    likeness = np.c_[looks, -halves, ones] @ np.c_[looks, ones, -halves][some].T
    np.exp(np.maximum(likeness, np.full(likeness.shape[1], -30, np.float32), out=likeness), out=likeness)
    sums = likeness @ np.c_[chances, ones][some]
    return log_odds_of((sums[:, :-1] + 0.15 * chances) / (sums[:, -1:] + 0.15))


@verifier("candidate", name="look-alikes", measures=[Measure("look-alikes", spread=_OWN)])
def look_alikes(context: Context, rows: Rows) -> Array:
    """Belief in the class among regions of the same colour, anywhere near the same height."""
    return _against_own(context, rows, look_alike_beliefs(context))


@shared_setup
def belief_sums(context: Context) -> Array:
    found, chances = regions(context), context.board.chances
    column, row = (found.centre / (CELL * _COARSE)).astype(int).T
    cells = np.zeros((row.max() + 1, column.max() + 1, chances.shape[1] + 1), np.float32)
    np.add.at(cells, (row, column), np.c_[chances, np.ones(len(found), np.float32)])
    return integral(cells)


@shared_setup
def beliefs_at(context: Context, place: str) -> Array:
    box = np.array([PLACES[place][1:]], np.float32) / _COARSE
    means = box_means(belief_sums(context), regions(context).centre / _COARSE, box)[:, 0]
    return 3 * np.sqrt(np.maximum(means[:, :-1], 0) / (means[:, -1:] + 1e-3))


def _placed(context: Context, rows: Rows, place: str, others: list[int]) -> Array:
    return beliefs_at(context, place)[rows["region"]][:, [context.section, *others]]


def relation_sources(others: Mapping[int, str]) -> list[Verifier]:
    """A schema's weights on their measures are its learned relations to the `others`, classes by number."""
    sources = [touching, same_segment, look_alikes]
    for place, (where, *_) in PLACES.items():
        measures = [Measure(f"{place}: its own class", spread=_OWN)]
        measures += [Measure(f"{place} {name}", spread=_OTHER) for name in others.values()]
        function = partial(_placed, place=place, others=list(others))
        declared = verifier("candidate", name=place, measures=measures)(function)
        sources.append(replace(declared, summary=f"Belief in each class {where}."))
    return sources
