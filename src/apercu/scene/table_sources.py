"""The sources of a tabletop. Two of them are whole recognisers: a locator and a shape classifier."""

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
from apercu.shape.given import Given

MIN_CELLS = 60
MAX_LUMPS = 48  # the largest are looked at
WIDE_GAP = 6  # cells; a sensor often loses the rim that joins the front of a bowl to its back
# One noisy view, part hidden, is less like its class than the copies that set the classifier's own bound.
FAMILIAR = 0.65


@dataclass(frozen=True, eq=False)
class Thing:
    """Some cells that may be one object. A piece of a larger thing has that as its `whole`."""

    cells: Array
    surface: Plane | None  # that it is over
    whole: "Thing | None" = None
    cut: str = ""  # how it was parted from the rest: "gap", "block", "shelf" or "crease"
    found: Any = None  # the locator's answer


@dataclass(frozen=True, eq=False)
class Prediction:
    points: Array  # as the classifier saw them
    chances: dict[Any, float]  # of the leading classes, best first

    @property
    def label(self) -> Any:
        return next(iter(self.chances))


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
def fringes(context: Context) -> Array:
    """The cells just round known objects, where a sensor smears them."""
    grid = cells(context)
    known = np.concatenate([np.empty(0, int), *(thing.cells for thing in located(context))])
    return grid.grown(np.bincount(known, minlength=len(grid.points)) > 0, 4)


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
        free &= ~plane.cells & (abs(plane.heights(grid.points)) > 1.2 * grid.slack)
    # Points that a sensor smears across an edge lie along the line of sight.
    free &= -(grid.normals * grid.points).sum(1) > 0.15 * np.linalg.norm(grid.points, axis=1)
    for plane in surfaces["plane"][::-1]:
        over = free & (plane.heights(grid.points) > 0)
        table = Footprint(plane.plan(grid.points[plane.cells]))
        over[over] = table.holds(plane.plan(grid.points[over]), 0.25 * grid.distance)
        for lump in lumps(grid, plane, np.flatnonzero(over), WIDE_GAP):
            if len(lump) >= MIN_CELLS and table.holds(
                plane.plan(grid.points[lump]).mean(0), 0.1 * grid.distance
            ):
                things.append(Thing(lump, plane))
                free[lump] = False
    return _rows(sorted(things, key=lambda thing: -len(thing.cells))[:MAX_LUMPS])


def _above_a_lid(context: Context, thing: Thing) -> tuple[list[Array], str]:
    """The lump cut at its lowest level face that has something standing on it.

    That face is the top of a "block" if it has walls under it, and otherwise a "shelf", such as a seat.
    """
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
            for lump in lumps(grid, plane, thing.cells[upper], WIDE_GAP)
            if len(lump) >= MIN_CELLS and outline.holds(plane.plan(grid.points[lump]).mean(0))
        ]
        if riders:
            bottom, columns = heights.min(), thing.cells % grid.shape[1]
            walls = abs(heights - (lid + bottom) / 2) < (lid - bottom) / 4
            is_block = lid - bottom > 2.5 * slack and len(set(columns[walls])) > 0.6 * len(set(columns[face]))
            base = np.setdiff1d(thing.cells, np.concatenate(riders))
            return [base, *riders], "block" if is_block else "shelf"
    return [thing.cells], ""


def _side_by_side(context: Context, plane: Plane, numbers: Array, segment: Array) -> list[Array]:
    """Convex segments that each reach the bottom, on ground of their own, share out the other cells."""
    grid = cells(context)
    points, own = grid.points[numbers], segment[numbers]
    heights, places = plane.heights(points), plane.plan(points)
    slack, sizes = float(np.median(grid.slack[numbers])), np.bincount(own)
    seeds: list[tuple[Array, Footprint]] = []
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


@shared_setup
def convex_parts(context: Context) -> Array:
    grid, free = cells(context), unclaimed(context).copy()
    for plane in (*planes(context)[0], *planes(context)[1]):
        free &= ~plane.cells
    return convex_segments(grid.image, grid.surfaces, free).at


@generator("thing", inputs=["thing"], needs=["depth"])
def pieces(context: Context, wholes: Rows) -> dict[str, Array]:
    """The rival reading of a lump: things that nearly touch, are stacked, or are convex and touch."""
    things = []
    for whole in wholes["thing"]:
        plane, how = whole.surface, "gap"
        cuts = [cut for cut in lumps(cells(context), plane, whole.cells) if len(cut) >= MIN_CELLS]
        if len(cuts) < 2:
            cuts, how = _above_a_lid(context, whole)
        if len(cuts) < 2:
            cuts, how = _side_by_side(context, plane, whole.cells, convex_parts(context)), "crease"
        things += [Thing(cut, plane, whole, how) for cut in cuts if len(cuts) > 1 and len(cut) >= MIN_CELLS]
    return _rows(things)


def _upright(context: Context, thing: Thing) -> Array:
    """Its points, turned so that the surface's normal is the classifier's up, if that has one."""
    points, up = cells(context).points[thing.cells].astype(float), context.classifier.up
    return points if up is None or thing.surface is None else points @ thing.surface.turn_to(up).T


@verifier("thing", measures=["likeness", "likest class"], needs=["depth", "classifier"])
def likeness(context: Context, rows: Rows) -> Array:
    """How like one class the surface is, and no other; 1 is what the `ShapeClassifier` calls familiar."""
    cascade, measures = context.classifier.cascade_, []
    for thing in rows["thing"]:
        scores, best = cascade.surface_scores(Given(_upright(context, thing)).observed)
        chance = 1 / np.exp(scores - scores.max()).sum()
        measures.append((best * chance / max(cascade.calibration.least_likeness, 0.05), scores.argmax()))
    return np.array(measures)


@generator("classified", inputs=["thing"], needs=["depth", "classifier"])
def likeliest_classes(context: Context, rows: Rows) -> dict[str, Array]:
    """What a `ShapeClassifier` predicts for a familiar thing, with cylinders and overlays in a close call."""
    classifier, shapes = context.classifier, [_upright(context, thing) for thing in rows["thing"]]
    predictions = []
    for points, chances in zip(shapes, classifier.predict_proba(shapes), strict=True):
        best = np.argsort(-chances, kind="stable")[:3]
        leaders = dict(zip(classifier.classes_[best].tolist(), chances[best].tolist(), strict=True))
        predictions.append(Prediction(points, leaders))
    return _rows(predictions, "prediction") | {"thing": rows["thing"]}


@selector("thing", needs=["depth"])
def whole_or_pieces(context: Context, rows: Rows) -> Array:
    """Keeps a lump whole, or its pieces, by which has the known shape.

    A piece of the whole's own class is a mere fragment, unless it stands on a block. With no known shape
    on either side, every cut holds but that at a shelf.
    """
    things = list(rows["thing"])

    measures = (
        np.c_[rows["likeness"], rows["likest class"]]
        if "classifier" in context.offers
        else np.zeros((len(rows), 2))
    )

    def belief(thing: Thing) -> tuple[float, float]:
        like, likest = measures[things.index(thing)]
        return (like, likest) if like >= FAMILIAR else (0, -1)

    def reading(whole: Thing) -> list[Thing]:
        (like, label), parts = belief(whole), [thing for thing in things if thing.whole is whole]
        rivals = [thing for part in parts for thing in reading(part)]
        how = parts[0].cut if parts else ""
        best = max((sure for sure, name in map(belief, rivals) if name != label or how == "block"), default=0)
        if how == "block":
            return [whole] if like and not best else rivals
        return [whole] if not rivals or like > best or (how == "shelf" and not best) else rivals

    kept = (part for thing in things if thing.whole is None for part in reading(thing))
    return np.array(
        [things.index(thing) for thing in kept if fringes(context)[thing.cells].mean() < 0.7], int
    )


TABLE_CATALOG = Catalog(
    "thing",
    [support_surfaces, known_objects, standing_lumps, pieces, likeness, whole_or_pieces, likeliest_classes],
)
