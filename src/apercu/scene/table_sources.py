"""The knowledge sources of a tabletop. Two of them are whole recognisers: a locator and a shape classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import Catalog, generator, selector, verifier
from apercu.engine.store import Rows
from apercu.geometry.patches import convex_segments
from apercu.scene.surfaces import Footprint, Plane, bearing_planes, cells, large_planes, lumps

MIN_CELLS = 60
MAX_LUMPS = 48  # the largest are looked at
FAMILIAR = 0.5  # the confidence from which a shape is given its class


@dataclass(frozen=True, eq=False)
class Thing:
    """Some cells that may be one object. It is a `piece` of a lump, or the whole of one."""

    cells: Array
    surface: Plane | None  # that it is over
    lump: int = -1
    piece: bool = False
    found: Any = None  # the locator's answer


def _rows(things: Sequence[Any], name: str = "thing") -> dict[str, Array]:
    return {name: np.fromiter(things, object, len(things))}


@shared_setup
def located(context: Context) -> list[Thing]:
    answers = context.locator.locate(context.frame) if context.locator else []
    grid, things = cells(context), []
    free = np.ones(len(grid.points), bool)
    for found in answers:
        own = free & grid.of_mask(found.rectified_mask)
        things += [Thing(np.flatnonzero(own), None, found=found)] * bool(own.any())
        free &= ~own
    return things


@shared_setup
def unclaimed(context: Context) -> Array:
    """The measured cells that are not those of a known object, nor its ragged edge."""
    grid = cells(context)
    free = grid.points[:, 2] > 0
    for thing in located(context):
        own = np.bincount(thing.cells, minlength=len(free)) > 0
        depths = np.where(own, grid.points[:, 2], 0).reshape(grid.shape)
        nearest = grid.dilated(depths, 2)
        free &= ~own & (abs(grid.points[:, 2] - nearest) > 2 * grid.slack)
    return free


@shared_setup
def planes(context: Context) -> tuple[list[Plane], list[Plane]]:
    """Those that bear things, lowest first, and the others."""
    grid, world_from_camera = cells(context), context.frame.world_from_camera
    found = large_planes(grid, unclaimed(context))
    level = bearing_planes(grid, found, None if world_from_camera is None else world_from_camera[2, :3])
    return level, [plane for plane in found if not any(plane is other for other in level)]


@generator("surface", needs=["depth"])
def support_surfaces(context: Context) -> dict[str, Array]:
    """Large planes that are level: their normal is that of the plane that most things touch."""
    return _rows(planes(context)[0], "plane")


@generator("thing", needs=["depth", "locator"])
def known_objects(context: Context) -> dict[str, Array]:
    """The objects that a `Locator` finds, each by its own learned strategy."""
    return _rows(located(context))


@generator("thing", inputs=["surface"], needs=["depth"])
def standing_lumps(context: Context, surfaces: Rows) -> dict[str, Array]:
    """Unexplained points over a support surface, in groups that are joined when seen from above."""
    grid, free, things = cells(context), unclaimed(context).copy(), list[Thing]()
    for plane in (*surfaces["plane"], *planes(context)[1]):
        free &= abs(plane.heights(grid.points)) > 1.2 * grid.slack
    # Points that a sensor smears across an edge lie along the line of sight.
    free &= -(grid.normals * grid.points).sum(1) > 0.15 * np.linalg.norm(grid.points, axis=1)
    for plane in surfaces["plane"][::-1]:
        over = free & (plane.heights(grid.points) > 0)
        table = Footprint(plane.plan(grid.points[plane.cells]))
        over[over] = table.holds(plane.plan(grid.points[over]), 0.25 * grid.distance)
        for lump in lumps(grid, plane, over):
            if len(lump) >= MIN_CELLS and table.holds(
                plane.plan(grid.points[lump]).mean(0), 0.1 * grid.distance
            ):
                things.append(Thing(lump, plane, len(things)))
                free[lump] = False
    return _rows(sorted(things, key=lambda thing: -len(thing.cells))[:MAX_LUMPS])


def _above_a_lid(context: Context, thing: Thing) -> list[Array]:
    """The lump cut at its lowest level face that has something standing on it, and so on upwards."""
    grid, plane = cells(context), thing.surface
    assert plane is not None
    points, slack = grid.points[thing.cells], float(np.median(grid.slack[thing.cells]))
    heights, level = plane.heights(points), grid.normals[thing.cells] @ plane.normal > 0.9
    counts, edges = np.histogram(heights[level], np.arange(0, heights.max() + 2 * slack, slack))
    for peak in np.flatnonzero(counts >= MIN_CELLS / 2):
        lid = np.median(heights[level & (abs(heights - edges[peak] - slack / 2) < slack)])
        face, upper = level & (abs(heights - lid) < 0.7 * slack), heights > lid + slack
        if upper.sum() < MIN_CELLS or face.sum() < max(
            MIN_CELLS, 2 * (~level & (abs(heights - lid) < 0.7 * slack)).sum()
        ):
            continue
        outline = Footprint(plane.plan(points[face]))
        riders = [
            lump
            for lump in lumps(grid, plane, np.bincount(thing.cells[upper], minlength=len(grid.points)) > 0)
            if len(lump) >= MIN_CELLS and outline.holds(plane.plan(grid.points[lump]).mean(0))
        ]
        if riders:
            higher = [cut for rider in riders for cut in _above_a_lid(context, Thing(rider, plane))]
            return [np.setdiff1d(thing.cells, np.concatenate(riders)), *higher]
    return [thing.cells]


def _side_by_side(context: Context, plane: Plane, numbers: Array, segment: Array) -> list[Array]:
    """Convex segments that each reach the bottom, on ground of their own, share out the other cells."""
    grid = cells(context)
    heights, places, own = (
        plane.heights(grid.points[numbers]),
        plane.plan(grid.points[numbers]),
        segment[numbers],
    )
    slack, sizes, seeds = (
        float(np.median(grid.slack[numbers])),
        np.bincount(own),
        list[tuple[Array, Footprint]](),
    )
    for number in np.argsort(-sizes, kind="stable")[:12]:
        part = own == number
        if number and sizes[number] >= 3 * MIN_CELLS and np.ptp(heights[part]) > 4 * slack:
            outline = Footprint(places[part])
            shared = any(
                max(other.holds(places[part]).mean(), outline.holds(places[cut]).mean()) > 0.2
                for cut, other in seeds
            )
            if heights[part].min() < heights.min() + 3 * slack and not shared:
                seeds.append((part, outline))
    if len(seeds) < 2:
        return [numbers]
    from scipy.spatial import cKDTree

    owner = np.argmin([cKDTree(places[part]).query(places)[0] for part, _ in seeds], axis=0)
    return [numbers[owner == number] for number in range(len(seeds))]


@generator("thing", inputs=["thing"], needs=["depth"])
def pieces(context: Context, wholes: Rows) -> dict[str, Array]:
    """The rival reading of a lump: things stacked on a level face, or convex things that touch."""
    grid, things = cells(context), []
    usable = (
        np.bincount(np.concatenate([whole.cells for whole in wholes["thing"]]), minlength=len(grid.points))
        > 0
    )
    segment = convex_segments(grid.image, grid.surfaces, usable).at
    for whole in wholes["thing"]:
        cuts = [
            cut
            for layer in _above_a_lid(context, whole)
            for cut in _side_by_side(context, whole.surface, layer, segment)
        ]
        things += [Thing(cut, whole.surface, whole.lump, piece=True) for cut in cuts if len(cuts) > 1]
    return _rows(things)


def analysis_of(context: Context, thing: Thing) -> Any:
    """The classifier's account of a thing, which is private to the schema of its class."""
    if thing not in context.analyses:
        grid, classifier = cells(context), context.classifier
        points = grid.points[thing.cells].astype(float)
        if classifier.up is not None and thing.surface:
            points = points @ thing.surface.turn_to(classifier.up).T
        context.analyses[thing] = classifier.analyze(points)
    return context.analyses[thing]


@verifier("thing", needs=["depth", "classifier"])
def shape_class(context: Context, rows: Rows) -> Array:
    """A `ShapeClassifier`'s confidence in the class of the points, or 0 if they are like none that it knows."""
    return np.array([analysis_of(context, thing).confidence for thing in rows["thing"]])


@selector("thing", needs=["depth"])
def whole_or_pieces(context: Context, rows: Rows) -> Array:
    """A lump stays whole if it has a known shape, and belief in none of its pieces is as strong."""
    things, kept = rows["thing"], []
    likeness = [
        analysis.confidence
        if (analysis := context.analyses.get(thing)) and analysis.confidence >= FAMILIAR
        else -1
        for thing in things
    ]
    for whole in (n for n, thing in enumerate(things) if not thing.piece):
        rivals = [n for n, thing in enumerate(things) if thing.piece and thing.lump == things[whole].lump]
        kept += [whole] if not rivals or likeness[whole] > max(likeness[n] for n in rivals) else rivals
    return np.array(kept)


TABLE_CATALOG = Catalog(
    "thing", [support_surfaces, known_objects, standing_lumps, pieces, shape_class, whole_or_pieces]
)
