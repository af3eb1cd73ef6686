"""Poses compete for the cells that they explain, so that no copy comes twice and no patch is two objects."""

from collections.abc import Sequence

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context
from apercu.engine.store import Rows
from apercu.pose.depth.duel import Taken, advantage
from apercu.pose.depth.overlay import LOOSE, Overlay, overlay_of
from apercu.pose.depth.scene import stride_of
from apercu.pose.sense import Claim

SHARED = 0.4  # a pose loses when better ones explain more than this share of its cells
HOLD = 1.5  # log-odds by which a rival must beat the pose of the frame before


@kernel
def _cells_on(overlay: Overlay, cell: int, shape: tuple[int, int]) -> Array:
    (height, width), step = overlay.marks.shape, overlay.step
    down, across = -(-shape[0] // cell), -(-shape[1] // cell)
    rows = range(max(overlay.top // cell + 1, 1), min((overlay.top + (height - 1) * step) // cell, down - 1))
    first, last = overlay.left // cell + 1, (overlay.left + (width - 1) * step) // cell
    columns = range(max(first, 1), min(last, across - 1))
    cells, count = np.empty(len(rows) * len(columns), np.int64), 0
    for row in rows:
        marks = overlay.marks[(row * cell - overlay.top + step // 2) // step]
        for column in columns:
            if marks[(column * cell - overlay.left + step // 2) // step] <= LOOSE:
                cells[count], count = row * across + column, count + 1
    return cells[:count]


def cells_of(context: Context, pose: Array, stride: int | None = None) -> Array:
    """The cells, at `stride` or the search's own, whose depth lies on the posed model."""
    cell, shape = 2 * (stride or stride_of(context)), context.depth.shape
    return context.remembered(
        (pose.tobytes(), cell), lambda: _cells_on(overlay_of(context, pose), cell, shape)
    )


def cell_grid(context: Context, stride: int) -> Array:
    return np.zeros(context.depth[:: 2 * stride, :: 2 * stride].shape, bool)


def claimed_cells(context: Context) -> Array:
    """Whether each cell is explained by an answer that the search is sure of."""
    assert context.claimed is not None
    return taken_by(context, context.claimed["pose"]).cells.ravel()


def taken_by(context: Context, poses: Array) -> Taken:
    cells = cell_grid(context, stride := stride_of(context))
    for pose in poses:
        cells.ravel()[cells_of(context, pose)] = True
    return Taken(cells, 2 * stride)


def mask_of(claims: Sequence[Claim]) -> Array:
    """Whether each pixel of the view is explained by any of the claims."""
    stride, (height, width) = stride_of(claims[0].context), claims[0].context.depth.shape
    grid = cell_grid(claims[0].context, stride)
    for claim in claims:
        grid.ravel()[cells_of(claim.context, claim.pose, stride)] = True
    return grid.repeat(2 * stride, 0).repeat(2 * stride, 1)[:height, :width]


def coincide(claim: Claim, other: Claim) -> bool:
    """Whether each explains most of what the other does."""
    own, theirs = (cells_of(each.context, each.pose, stride_of(claim.context)) for each in (claim, other))
    return len(np.intersect1d(own, theirs, assume_unique=True)) > (1 - SHARED) * max(len(own), len(theirs))


def winners(claims: Sequence[Claim]) -> list[int]:
    if not claims:
        return []
    stride = min(stride_of(claim.context) for claim in claims)
    owners = cell_grid(claims[0].context, stride).ravel() * 0 - 1
    kept: list[int] = []
    for place, claim in enumerate(claims):
        cells = cells_of(claim.context, claim.pose, stride)
        shared = np.bincount(owners[cells] + 1, minlength=place + 2)[1:]
        if shared.sum() >= SHARED * len(cells):
            holder = int(shared.argmax())
            alone = shared.sum() - shared[holder] < 0.25 * SHARED * len(cells)
            if not (alone and claim.log_odds + advantage(claim, claims[holder]) > claims[holder].log_odds):
                continue
            owners[owners == holder] = -1
            kept.remove(holder)
        owners[cells[owners[cells] < 0]] = place
        kept.append(place)
    return kept


def contest(context: Context, rows: Rows, log_odds: Array) -> list[int]:
    poses = rows["pose"]
    log_odds = log_odds + HOLD * _is_held(context, poses) if len(context.held) else log_odds
    return winners([Claim(context, pose, odds) for pose, odds in zip(poses, log_odds, strict=True)])


def _is_held(context: Context, poses: Array) -> Array:
    """Whether each is turned by under 40 degrees from the nearest answer of the frame before."""
    gaps = np.linalg.norm(poses[:, None, :3, 3] - context.held[:, :3, 3], axis=-1)
    turns = context.held[gaps.argmin(1), :3, :3].transpose(0, 2, 1) @ poses[:, :3, :3]
    return np.einsum("nd,kd->nk", turns.reshape(-1, 9), context.target.equivalents).max(1) > 2.53
