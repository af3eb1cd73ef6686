"""Other known objects, tried on the pixels of a doubtful pose. A box in a larger box fits well, until then."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.engine.sources import generator
from apercu.engine.store import Rows
from apercu.pose.depth.contest import SHARED, cell_grid, cells_of
from apercu.pose.depth.levels import POSE
from apercu.pose.depth.scene import layout_of, stride_of
from apercu.pose.sense import View

if TYPE_CHECKING:
    from apercu.pose.skill import Skill

DOUBT = 4.5  # log-odds under which rivals are heard
MAX_RIVALS = 8


@generator(POSE, inputs=[POSE], needs=["rivals"])
def hear_rivals(context: Context, rows: Rows, log_odds: Array) -> dict[str, Array]:
    """Upholds a pose unless other known objects explain its pixels better."""
    upheld = [
        n for n, odds in enumerate(log_odds) if odds >= DOUBT or not _outdone(context, rows["pose"][n], odds)
    ]
    return rows.take(upheld).columns() | {"parents": np.array(upheld, int)}


def _outdone(context: Context, pose: Array, log_odds: float) -> bool:
    stride = stride_of(context)
    cells, grid = cells_of(context, pose), cell_grid(context, stride)
    grid.ravel()[cells] = True
    mask, taken = (
        grid.repeat(2 * stride, 0).repeat(2 * stride, 1)[: len(context.depth), : context.depth.shape[1]],
        grid.ravel() & False,
    )
    for rival in _likeliest(context, cells):
        graph, catalog = rival.strategy.graph, rival.subject.catalog
        own = rival.subject.context(View(context.root)).narrowed(mask=mask)
        # One batch of its general route is plenty on so few pixels.
        search = Search(replace(graph, routes=graph.routes[-1:]), catalog, own, finishing=False).run(1)
        if search.answers and search.log_odds[0] > log_odds:
            taken[cells_of(own, search.answers["pose"][0], stride)] = True
            if np.count_nonzero(taken[cells]) > SHARED * len(cells):
                return True
    return False


def _likeliest(context: Context, cells: Array) -> list["Skill"]:
    """Those that are large enough to explain the cells, nearest in size first."""
    points = layout_of(context).surfaces[cells, :3]
    extent = np.sqrt(12 * points.var(0).max()) if len(points) else 0.0
    diameter = context.model.diameter
    large = [rival for rival in context.rivals if 0.9 * extent < rival.subject.model.diameter < 4 * diameter]
    return sorted(large, key=lambda rival: abs(np.log(rival.subject.model.diameter / (1.2 * diameter))))[
        :MAX_RIVALS
    ]
