"""Poses compete for the cells that they explain, so that no copy comes twice and no patch is two objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, setup
from apercu.engine.store import Rows
from apercu.geometry.render import render
from apercu.pose.depth.levels import FINE_SLACK
from apercu.pose.depth.scene import noise, stride_of
from apercu.pose.sense import Claim

SHARED = 0.4  # a pose loses when better ones explain more than this share of its cells


@setup
def explained(context: Context, pose: bytes, stride: int) -> Array:
    """The cells, at `stride`, whose depth lies on the posed model."""
    camera, cell = context.camera, 2 * stride
    depth = context.depth[::cell, ::cell]
    coarse = replace(
        camera,
        fx=camera.fx / cell,
        fy=camera.fy / cell,
        cx=camera.cx / cell,
        cy=camera.cy / cell,
        width=depth.shape[1],
        height=depth.shape[0],
    )
    placed = np.frombuffer(pose).reshape(4, 4)
    drawn = render(coarse, [context.target.light], [placed])
    tolerance = np.hypot(FINE_SLACK * context.model.diameter, 2 * noise(context)[0] * placed[2, 3] ** 2)
    return _on_model(context.depth, cell, drawn.depth, drawn.boxes[0], tolerance, placed[2, 3] / coarse.fx)


@kernel
def _on_model(
    depth: Array, cell: int, drawn: Array, box: tuple[int, int, int, int], tolerance: float, pitch: float
) -> Array:
    top, bottom, left, right = box
    height, width = drawn.shape
    cells, count = np.empty(max(bottom - top, 0) * max(right - left, 0), np.int64), 0
    for row in range(max(top, 1), min(bottom, height - 1)):
        for column in range(max(left, 1), min(right, width - 1)):
            z = drawn[row, column]
            # On a steep surface, a slight shift changes the depth a lot.
            across = min(abs(drawn[row, column + 1] - z), abs(drawn[row, column - 1] - z))
            down = min(abs(drawn[row + 1, column] - z), abs(drawn[row - 1, column] - z))
            if z > 0 and abs(depth[row * cell, column * cell] - z) < tolerance + min(
                0.5 * (across + down), 2 * pitch
            ):
                cells[count], count = row * width + column, count + 1
    return cells[:count]


def cells_of(context: Context, pose: Array, stride: int | None = None) -> Array:
    return explained(context, np.asarray(pose, float).tobytes(), stride or stride_of(context))


def cell_grid(context: Context, stride: int) -> Array:
    return np.zeros(context.depth[:: 2 * stride, :: 2 * stride].shape, bool)


def claimed_cells(context: Context) -> Array:
    """Whether each cell is explained by an answer that the search is sure of."""
    assert context.claimed is not None
    claimed = cell_grid(context, stride_of(context)).ravel()
    for pose in context.claimed["pose"]:
        claimed[cells_of(context, pose)] = True
    return claimed


def advantage(cells: Array, other: Array) -> float:
    """Log-odds in favour of the one of two rival poses that leaves less unexplained, such as a mug's handle.

    A verdict cannot know this, since its cues are shares of the pose's own points.
    """
    ratio = np.log((len(cells) + 1) / (len(other) + 1))
    return float(np.sign(ratio) * np.clip(20 * (abs(ratio) - 0.02), 0, 2.5))


def winners(claims: Sequence[Claim]) -> list[int]:
    if not claims:
        return []
    stride = min(stride_of(claim.context) for claim in claims)
    owners = cell_grid(claims[0].context, stride).ravel() * 0 - 1
    kept: dict[int, Array] = {}
    for place, claim in enumerate(claims):
        cells = cells_of(claim.context, claim.pose, stride)
        shared = np.bincount(owners[cells] + 1, minlength=place + 2)[1:]
        if shared.sum() >= SHARED * len(cells):
            holder = int(shared.argmax())
            alone = shared.sum() - shared[holder] < 0.25 * SHARED * len(cells)
            if not (alone and claim.log_odds + advantage(cells, kept[holder]) > claims[holder].log_odds):
                continue
            owners[owners == holder] = -1
            del kept[holder]
        kept[place], owners[cells[owners[cells] < 0]] = cells, place
    return list(kept)


def contest(context: Context, rows: Rows, log_odds: Array) -> list[int]:
    return winners([Claim(context, pose, odds) for pose, odds in zip(rows["pose"], log_odds, strict=True)])
