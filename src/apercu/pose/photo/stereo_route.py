"""Sources of two images, as in the paper's figure 3: stereo line matching, then plane and pose fitting."""

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import generator, selector
from apercu.engine.store import Rows
from apercu.geometry.points import unit
from apercu.geometry.poses import basis_around, inverse, moved
from apercu.pose.photo import anchors
from apercu.pose.photo.line_route import CORNERS, strongest_open
from apercu.pose.photo.picture import Picture, rays, values_at
from apercu.pose.photo.setups import grey_photo, second_photo, second_segments
from apercu.pose.photo.tables import Columns, joined, taken
from apercu.pose.photo.vanishing import MAX_SEGMENTS, Pencil, aligned

MAX_LINES = 600
EPIPOLAR_DEG = 12.0  # a segment nearer than this to the baseline's plane has no depth
MIN_OVERLAP, MIN_CORRELATION = 0.5, 0.6
ON_PLANE_PX = 1.0  # of disparity
MIN_LINES, TRIALS = 4, 300
_FLANKS_PX = np.array([-14, -9, -5, -2, 2, 5, 9, 14])


def _flanks(picture: Picture, ends: Array) -> Array:
    """The greys on both sides of each segment, with mean 0 and norm 1."""
    run = ends[:, 1] - ends[:, 0]
    along = ends[:, None, 0] + np.linspace(-0.2, 1.2, 8)[:, None] * run[:, None]
    across = _FLANKS_PX[:, None] * (unit(run)[:, None, ::-1] * (-1, 1))
    greys = values_at(picture.grey, along[:, :, None] + across[:, None]).reshape(
        len(ends), 8 * len(_FLANKS_PX)
    )
    return unit(greys - greys.mean(1, keepdims=True))


@generator("second segment", needs=["second"])
def second_line_segments(context: Context) -> Columns:
    """The longest segments of the other view."""
    found = second_segments(context)
    return {"ends": found.ends[np.argsort(-found.lengths, kind="stable")[:MAX_LINES]]}


@selector("second segment", keeps=(MAX_LINES,))
def longest_second_segments(context: Context, rows: Rows) -> Array:
    """The longest of the other view."""
    return np.arange(len(rows))


@generator("space line", inputs=["segment", "second segment"], needs=["second"])
def stereo_line_matching(context: Context, segments: Rows, others: Rows) -> Columns:
    """Triangulates pairs of segments that span the same epipolar lines, and are each other's best match."""
    left, right, motion = grey_photo(context), second_photo(context), context.frame.second_from_camera
    ends, theirs, eye = segments["ends"][:MAX_LINES], others["ends"], inverse(motion)[:3, 3]
    pencil, tips = Pencil.of(left.camera, ends), rays(left.camera.intrinsics, ends)
    epipolar = np.abs((unit(np.cross(pencil.middles, eye)) * pencil.planes).sum(1)) > np.cos(
        np.radians(EPIPOLAR_DEG)
    )
    planes = Pencil.of(right.camera, theirs).planes @ motion[:3, :3]
    with np.errstate(all="ignore"):
        depths = (planes @ eye)[:, None] / np.einsum("aed,bd->abe", tips, planes)
        a, b = np.nonzero(~epipolar[:, None] & (depths.max(2) < 2 * depths.min(2)))
        lines = tips[a] * depths[a, b, :, None]
        there, run = moved(motion, lines), theirs[b, 1] - theirs[b, 0]
        seen = right.camera.project(there)
        start, end = np.einsum("ned,nd->en", seen - theirs[b, :1], run) / (run**2).sum(1)
        shared = (np.minimum(end, 1) - np.maximum(start, 0)) / (np.maximum(end, 1) - np.minimum(start, 0))
        near = np.flatnonzero((end > start) & (shared > MIN_OVERLAP) & (there[..., 2] > 0).all(1))
    scores = (_flanks(left, ends)[a[near]] * _flanks(right, seen[near])).sum(1) * shared[near] ** 0.25
    near = near[np.argsort(-scores, kind="stable")[: (scores > MIN_CORRELATION).sum()]]
    best_of_left, best_of_right = (np.unique(side[near], return_index=True)[1] for side in (a, b))
    mutual = np.intersect1d(best_of_left, best_of_right)
    return {"ends": lines[near[mutual]]}


@selector("space line", keeps=(MAX_LINES,))
def surest_space_lines(context: Context, rows: Rows) -> Array:
    """Those whose flanks look most alike in the two photos."""
    return np.arange(len(rows))


@generator("plane", inputs=["space line"], needs=["second"])
def plane_fitting(context: Context, lines: Rows) -> Columns:
    """Planes that hold many of the lines. A plane p has p . x = 1, so it is linear in inverse depth."""
    planes: list[Array] = []
    ends, rng = lines["ends"], np.random.default_rng(0)
    disparity = grey_photo(context).camera.fx * np.linalg.norm(context.frame.second_from_camera[:3, 3])
    while len(ends) >= MIN_LINES and len(planes) < len(CORNERS):
        sights, nearness = ends / ends[..., 2:], 1 / ends[..., 2]
        pairs = rng.integers(len(ends), size=(TRIALS, 2))
        trials = (np.linalg.pinv(sights[pairs].reshape(-1, 4, 3)) @ nearness[pairs].reshape(-1, 4, 1))[..., 0]
        held = np.abs(np.einsum("ned,td->tne", sights, trials) - nearness).max(2) * disparity < ON_PLANE_PX
        held = held[held.sum(1).argmax()]
        if held.sum() < MIN_LINES:
            break
        planes.append(np.linalg.lstsq(sights[held].reshape(-1, 3), nearness[held].ravel())[0])
        ends = ends[~held]
    return {"plane": np.reshape(planes, (-1, 3))}


@generator("anchor", inputs=["plane", "segment"], needs=["second", "corners"], general=True)
def corners_on_planes(context: Context, planes: Rows, segments: Rows) -> Columns:
    """Corners that lie in a plane, whose depth is therefore known."""
    camera, ends, tables = grey_photo(context).camera, segments["ends"], []
    pencil, turns = Pencil.of(camera, ends[:MAX_SEGMENTS]), np.radians(np.arange(0, 90, 1.0))[:, None]
    for plane, count in zip(planes["plane"], CORNERS, strict=False):
        first, second, normal = basis_around(unit(plane))
        ways = np.cos(turns) * first + np.sin(turns) * second
        way = ways[(pencil.votes(ways) + pencil.votes(np.cross(normal, ways))).sum(1).argmax()]
        axes, zoom, _ = aligned(camera, ends[:MAX_SEGMENTS], np.array([way, np.cross(normal, way), normal]))
        found, strength = anchors.corners(camera, ends, segments["contrast"], axes, zoom)
        nearness = rays(camera.intrinsics, found["pixel"]) @ plane
        lying = (np.abs(found["frame"][:, :, 2] @ axes[2]) > 0.9) & (nearness > 0)
        found = taken(found, lying) | {"depth": 1 / nearness[lying]}
        tables.append(strongest_open(context, found, strength[lying], count))
    return joined(tables)


SOURCES = (
    second_line_segments,
    longest_second_segments,
    stereo_line_matching,
    surest_space_lines,
    plane_fitting,
    corners_on_planes,
)
