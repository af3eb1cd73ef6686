"""The paper's route: segments, curves, vanishing points, corners, geometric matching and pose from lines."""

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import generator, selector
from apercu.engine.store import Rows
from apercu.pose.photo import anchors, vanishing
from apercu.pose.photo.fitting import Fitter, Placed
from apercu.pose.photo.outlines import distinct, is_open
from apercu.pose.photo.picture import rays
from apercu.pose.photo.placing import placements, ranks_within
from apercu.pose.photo.setups import grey_photo, segment_map, traced_segments
from apercu.pose.photo.tables import Columns, joined, taken

MAX_SEGMENTS = 2500
CORNERS = (400, 120, 60)  # for the best orientation, the second and the third
NEIGHBOURS_PX = 64
PLACEMENTS = 1000


def strongest_open(context: Context, found: Columns, strength: Array, count: int) -> Columns:
    """Each counts for less behind its stronger neighbours, so that no part of the photo goes without."""
    free = np.flatnonzero(is_open(context, rays(grey_photo(context).camera.intrinsics, found["pixel"])))
    behind = ranks_within(np.floor(found["pixel"][free] / NEIGHBOURS_PX) @ (1, 1e4), strength[free])
    best = free[np.argsort(-strength[free] / (1 + behind / 6), kind="stable")[:count]]
    return taken(found, best)


@generator("segment")
def line_segments(context: Context) -> Columns:
    """Straight runs of edge pixels, longest first."""
    found = traced_segments(context)
    longest = np.argsort(-found.lengths, kind="stable")[:MAX_SEGMENTS]
    return {"ends": found.ends[longest], "contrast": found.contrast[longest]}


@selector("segment", keeps=(MAX_SEGMENTS,))
def longest_segments(context: Context, rows: Rows) -> Array:
    """The longest, since short ones are mostly texture."""
    return np.arange(len(rows))


@generator("curve", needs=["arches"])
def curves_and_ellipses(context: Context) -> Columns:
    """Runs of edge pixels that bend one way, with the ellipse that each lies on."""
    return anchors.elliptic_arcs(traced_segments(context))


@generator("orientation", inputs=["segment"])
def vanishing_points(context: Context, segments: Rows) -> Columns:
    """Three perpendicular directions along which many segments run."""
    found = vanishing.orientations(grey_photo(context).camera, segments["ends"])[: len(CORNERS)]
    return {name: np.array([row[n] for row in found]) for n, name in enumerate(["axes", "zoom", "votes"])}


@generator("anchor", inputs=["segment", "orientation"], needs=["corners"], general=True)
def corners(context: Context, segments: Rows, orientations: Rows) -> Columns:
    """Pairs of segments that meet, and run towards two vanishing points."""
    camera, tables = grey_photo(context).camera, []
    for axes, zoom, count in zip(orientations["axes"], orientations["zoom"], CORNERS, strict=False):
        found, strength = anchors.corners(camera, segments["ends"], segments["contrast"], axes, zoom)
        tables.append(strongest_open(context, found, strength, count))
    return joined(tables)


@generator("anchor", inputs=["curve", "orientation"], needs=["arches"], general=True)
def arches(context: Context, curves: Rows, orientations: Rows) -> Columns:
    """Curves that are circles in the plane of two vanishing points."""
    camera = grey_photo(context).camera
    oriented = zip(orientations["axes"], orientations["zoom"], strict=True)
    found = joined([anchors.arches(camera, curves["points"], axes, zoom) for axes, zoom in oriented])
    return strongest_open(context, found, np.zeros(len(found["zoom"])), sum(CORNERS))


@selector("anchor", keeps=(sum(CORNERS),))
def strongest_anchors(context: Context, rows: Rows) -> Array:
    """Those with the longest and clearest arms, spread over the photo."""
    return np.arange(len(rows))


@generator("placement", inputs=["anchor"])
def geometric_matching(context: Context, found: Rows) -> Columns:
    """Lays the wire frame's corners and arches on the photo's, at the distance where most of it fits."""
    camera, landmarks = grey_photo(context).camera, context.target.landmarks
    poses, anchor, scores = placements(
        landmarks, context.model.diameter, found.columns(), segment_map(context), camera, PLACEMENTS
    )
    kept = context.admits(poses)
    return {
        "pose": poses[kept],
        "zoom": found["zoom"][anchor[kept]],
        "score": scores[kept],
        "parents": anchor[kept],
    }


@selector("placement", keeps=(160,))
def distinct_placements(context: Context, rows: Rows) -> Array:
    """The best, passing over any that would look the same in the photo as a better one."""
    return distinct(context, rows["pose"], 160)


@generator("guess", inputs=["placement"])
def pose_from_lines(context: Context, placed: Rows) -> Columns:
    """Projects each pose, seeks the lines that it predicts, and moves it onto them; the best ones twice."""
    fitter = Fitter(context)
    fits = [
        fitter.on_lines(Placed(*row), (7, 5, 3.5, 2.5, 2), 14.0)[0]
        for row in zip(placed["pose"], placed["zoom"], strict=True)
    ]
    order = np.argsort([-fitter.lines(at, 12.0).total for at in fits], kind="stable")
    best = order[distinct(context, np.array([fits[n].pose for n in order]), 16)]
    fits = [fitter.on_lines(fits[n], (5, 3.5, 2.5, 2, 1.5, 1.5))[0] for n in best]
    scores = np.array([fitter.lines(at).total for at in fits])
    order = np.argsort(-scores, kind="stable")
    poses, zooms = (np.array(column)[order] for column in zip(*fits, strict=True))
    return {"pose": poses, "zoom": zooms, "score": scores[order], "parents": best[order]}


SOURCES = (
    line_segments,
    longest_segments,
    curves_and_ellipses,
    vanishing_points,
    corners,
    arches,
    strongest_anchors,
    geometric_matching,
    distinct_placements,
    pose_from_lines,
)
