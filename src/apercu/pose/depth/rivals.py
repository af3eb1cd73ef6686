"""Other known objects, tried on the pixels of a doubtful pose. A box fits a larger box, until then."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.graph import Choice, Feature, Gate, Step
from apercu.engine.runner import Search
from apercu.engine.sources import generator
from apercu.engine.store import Rows
from apercu.pose.depth.contest import SHARED, cell_grid, cells_of, mask_of
from apercu.pose.depth.duel import advantage
from apercu.pose.depth.levels import FITTED, NUDGED, POSE, ROUGH
from apercu.pose.depth.scene import layout_of, stride_of
from apercu.pose.sense import TABLES_HELD, Claim, View

if TYPE_CHECKING:
    from apercu.pose.skill import Skill

DOUBT = 3.3  # log-odds under which rivals are heard
OVERRUN = 0.3  # they are also heard when the surface runs on this much
MAX_RIVALS = 5
CLOSER = 5.0  # log-odds gained by a residual that is e times smaller; verdicts allow a large object more
_BEHIND = 0.25  # in the ranking score, by which a nudged rival may trail and still be settled


@generator(POSE, inputs=[POSE], needs=["rivals"])
def hear_rivals(context: Context, rows: Rows, log_odds: Array) -> dict[str, Array]:
    """Upholds a pose unless other known objects explain its pixels better."""
    doubtful = (log_odds < DOUBT) | (rows["overrun"] > OVERRUN)
    upheld = [
        n for n, odds in enumerate(log_odds) if not (doubtful[n] and _outdone(context, rows.take([n]), odds))
    ]
    return rows.take(upheld).columns() | {"parents": np.array(upheld, int)}


def _merit(context: Context, rows: Rows, log_odds: Array | float) -> Array:
    return log_odds - CLOSER * np.log(rows["drift"] * rows["vague"] * context.model.diameter)


def _hearing(bar: float) -> tuple[tuple[Step, ...], tuple[Gate, ...]]:
    """One light batch of point pairs, which is plenty on so few pixels."""
    promising = Choice(
        Feature(f"score of {NUDGED}", f"score of {NUDGED}", (bar,)), (False, True), (0.5, 0.5), 0
    )
    steps = (
        Step("point pairs (light)"),
        Step("nudge", (Gate(0, f"distinct {ROUGH}s", 12),)),
        Step("settle", (Gate(1, f"distinct {NUDGED}s", 2, promising),)),
        Step("turn over", (Gate(2, f"distinct {FITTED}s", 1),)),
    )
    return steps, (Gate(3, f"distinct {POSE}s", 2),)


def _outdone(context: Context, row: Rows, log_odds: float) -> bool:
    claim, stride = Claim(context, row["pose"][0], _merit(context, row, log_odds)[0]), stride_of(context)
    cells, taken, mask = cells_of(context, claim.pose), cell_grid(context, stride).ravel(), mask_of([claim])
    steps, routes = _hearing(float(row["score"][0]) - _BEHIND)
    offers = ["one of many"] * (len(context.rivals) >= TABLES_HELD)
    for rival in _likeliest(context, cells):
        own = rival.subject.context(View(context.root)).narrowed(offers, mask=mask)
        graph = replace(rival.strategy.graph, steps=steps, routes=routes)
        for rows, odds in Search(graph, rival.subject.catalog, own).survey():
            if odds.max() > 0:
                best = Claim(own, rows["pose"][odds.argmax()], _merit(own, rows, odds)[odds.argmax()])
                wins = best.log_odds + advantage(best, claim) > claim.log_odds
                taken[cells_of(own, best.pose, stride)] |= wins
        if np.count_nonzero(taken[cells]) > SHARED * len(cells):
            return True
    return False


def _likeliest(context: Context, cells: Array) -> list["Skill"]:
    """Those that are large enough to explain the cells, nearest to their extent first."""
    points = layout_of(context).surfaces[cells, :3]
    extent = np.sqrt(12 * points.var(0).max()) + 1e-9 if len(points) else np.inf
    sizes = {rival: rival.diameter() / extent for rival in context.rivals}
    fitting = sorted((r for r in sizes if 0.8 < sizes[r] < 5), key=lambda r: abs(np.log(sizes[r] / 1.5)))
    return [rival.skill() for rival in fitting[:MAX_RIVALS]]
