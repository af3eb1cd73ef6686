"""`Tabletop`: what is on a table, what stands on what, what hides what, and what is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.belief import probability
from apercu.engine.context import Context
from apercu.engine.store import Rows
from apercu.engine.workbench import Workbench
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.geometry.poses import moved
from apercu.io.labels import UNLABELLED
from apercu.scene import table_sources as sources
from apercu.scene.blackboard import Hypothesis
from apercu.scene.result import Finding, Scene
from apercu.scene.surfaces import Cells, Footprint, Plane, cells
from apercu.scene.table_sources import FAMILIAR, Prediction, Thing

if TYPE_CHECKING:
    from apercu.pose.locator import Locator
    from apercu.shape.classifier import ShapeClassifier

SUPPORT, BACKDROP, UNKNOWN = GENERAL = "support surface", "backdrop", "unknown"
MAX_CUTS = 4  # how often a lump is cut into pieces, and those into theirs
MIN_EDGE = 5  # cells of occluding edge


@dataclass
class _Post:
    """A hypothesis while the schemas are still relating it to the others."""

    name: str
    kind: str
    confidence: float
    cells: Array
    body: Array  # points of all of it that is known, seen or not
    findings: list[Finding] = field(default_factory=list)
    detail: Any = None  # a `Found` or a `Prediction`
    relations: list[tuple[str, int]] = field(default_factory=list)


class Tabletop:
    """A schema for support surfaces, one for each object that `locator` knows, and one for each class of
    `classifier`. Either may be left out. Whatever else stands there is "unknown".
    """

    def __init__(self, locator: "Locator | None" = None, classifier: "ShapeClassifier | None" = None) -> None:
        if not (locator is None or hasattr(locator, "locate")) or not (
            classifier is None or hasattr(classifier, "classes_")
        ):
            raise InputError("give a learned Locator and then a fitted ShapeClassifier; either may be None")
        self.locator, self.classifier = locator, classifier

    @property
    def classes(self) -> tuple[str, ...]:
        """Every name that a hypothesis can have."""
        objects = self.locator.models if self.locator else ()
        shapes = map(str, self.classifier.classes_ if self.classifier else ())
        return tuple(dict.fromkeys([*GENERAL, *objects, *shapes]))

    def _numbered(self, posts: list[_Post]) -> tuple[str, ...]:
        """The classes of a scene's labels: all, or only those that it shows if a byte cannot number all."""
        shown = tuple(dict.fromkeys([*GENERAL, *(post.name for post in posts)]))
        if len(shown) > UNLABELLED:
            raise InputError(f"the frame shows over {UNLABELLED - len(GENERAL)} kinds of object; crop it")
        return classes if len(classes := self.classes) <= UNLABELLED else shown

    def interpret(self, frame: Frame) -> Scene:
        """Labels and boxes lie on the frame's own images, which have no lens distortion."""
        if not isinstance(frame, Frame) or frame.depth is None:
            raise InputError("a tabletop needs a depth image: give apercu.Frame(camera=..., depth=...)")
        experts = {"locator": self.locator, "classifier": self.classifier}
        offers = ["depth", *(name for name, expert in experts.items() if expert is not None)]
        bench = Workbench(Context(offers, frame=frame, **experts))
        context = bench.context
        known = bench.generate(sources.known_objects, ())
        wholes = bench.generate(sources.standing_lumps, (bench.generate(sources.support_surfaces, ()),))
        generations = [wholes]
        for _ in range(MAX_CUTS):
            generations.append(bench.generate(sources.pieces, (generations[-1],)))
        readings = Rows(wholes.table, np.concatenate([rows.ids for rows in generations]))
        if bench.ready(sources.likeness):
            bench.measure(sources.likeness, readings)
        others, likeness, predicted = bench.select(sources.whole_or_pieces, readings), {}, {}
        if others and bench.ready(sources.likeness):
            likeness = dict(zip(others["thing"], others["likeness"].tolist(), strict=True))
            named = bench.generate(sources.likeliest_classes, (others.where("likeness", FAMILIAR),))
            predicted = dict(zip(named["thing"], named["prediction"], strict=True)) if named else {}

        grid, (level, upright) = cells(context), sources.planes(context)
        things = [thing for rows in (known, others) if rows for thing in rows["thing"]]
        posts = [_surface(grid, plane, SUPPORT) for plane in level] + [
            _object(context, thing, likeness.get(thing), predicted.get(thing)) for thing in things
        ]
        objects = range(len(level), len(posts))
        posts += [_surface(grid, plane, BACKDROP) for plane in upright]
        owner = np.full(len(grid.points), -1)
        for number, post in enumerate(posts):
            owner[post.cells] = number
        _fill_seams(grid, owner)
        for front, back in _occlusions(grid, owner, objects):
            posts[front].relations.append(("hides", back))
        for number in objects if level else ():
            _stand(grid, posts, number, objects, level)
        return self._scene(frame.depth.shape, grid, posts, owner, bench)

    def _scene(
        self, shape: Sequence[int], grid: Cells, posts: list[_Post], owner: Array, bench: Workbench
    ) -> Scene:
        def enlarged(by_cell: Array) -> Array:
            return (
                by_cell.reshape(grid.shape)
                .repeat(grid.stride, 0)
                .repeat(grid.stride, 1)[: shape[0], : shape[1]]
            )

        hypotheses = []
        for number, post in enumerate(posts):
            rows, columns = np.divmod(own := np.flatnonzero(owner == number), grid.shape[1])
            corners = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * grid.stride
            left, top, right, bottom = np.minimum(corners, [shape[1], shape[0]] * 2).tolist()
            x, y, z = ((post.body.min(0) + post.body.max(0)) / 2).tolist()
            facts = (
                post.confidence,
                (left, top, right, bottom),
                len(own) * grid.stride**2,
                (post.kind,),
            )
            hypotheses.append(
                Hypothesis(number, post.name, *facts, relations=tuple(post.relations), position=(x, y, z))
            )
        classes = self._numbered(posts)
        numbers = np.array([*(classes.index(post.name) for post in posts), UNLABELLED], np.uint8)
        return Scene(
            classes,
            enlarged(numbers[owner]),
            bench.trace,
            lambda: hypotheses,
            lambda: enlarged(owner),
            lambda number: posts[number].findings,
            lambda: {number: self._in_full(post.detail) for number, post in enumerate(posts) if post.detail},
        )

    def _in_full(self, detail: Any) -> Any:
        """Naming and completing a thing's parts costs more than all the rest, and so waits to be asked."""
        if self.classifier is not None and isinstance(detail, Prediction):
            return self.classifier.analyze(detail.points, label=detail.label)
        return detail


def _surface(grid: Cells, plane: Plane, name: str) -> _Post:
    """Confidence is the share of the points near the plane that also face its way."""
    near = grid.grown(plane.cells, 1) & (abs(plane.heights(grid.points)) < grid.slack)
    findings = [Finding("measure", "share of the frame", float(plane.cells.mean()))]
    findings.append(Finding("measure", "metres from the camera", -plane.offset))
    flatness = float(plane.cells.sum() / max(near.sum(), plane.cells.sum()))
    return _Post(name, "surface", flatness, np.flatnonzero(plane.cells), grid.points[plane.cells], findings)


def _object(context: Context, thing: Thing, like: float | None, prediction: Prediction | None) -> _Post:
    if found := thing.found:
        findings = [Finding("log-odds", name, value) for name, value in found.evidence.weights.items()]
        body = moved(found.camera_from_centred, found.model.mesh.extremes)
        return _Post(found.name, "object", found.confidence, thing.cells, body, findings, found)
    body = cells(context).points[thing.cells]
    findings = (
        [] if like is None else [Finding("key", f"likeness at least {FAMILIAR}", like, like >= FAMILIAR)]
    )
    if prediction is None:
        return _Post(UNKNOWN, "object", 0.0, thing.cells, body, findings)
    findings += [Finding("measure", f"chance of {name}", p) for name, p in prediction.chances.items()]
    # The classifier supposes that it is of some class, which is an even bet at the bound of the familiar.
    confidence = prediction.chances[prediction.label] * float(probability(6 * ((like or 0) - FAMILIAR)))
    return _Post(str(prediction.label), "object", confidence, thing.cells, body, findings, prediction)


def _fill_seams(grid: Cells, owner: Array) -> None:
    """Measured cells that no schema took, at edges and creases, go to a neighbour at the same depth."""
    depth = grid.points[:, 2]
    for step in (1, -1, grid.shape[1], -grid.shape[1]) * 3:
        left = np.flatnonzero((owner < 0) & (depth > 0))  # none is on the border
        left = left[abs(depth[left + step] - depth[left]) < 2 * grid.slack[left]]
        owner[left] = owner[left + step]


def _occlusions(grid: Cells, owner: Array, objects: range) -> list[tuple[int, int]]:
    """Pairs of objects, front then back, between which depth jumps. A few cells may be lost there."""
    depth, size = grid.points[:, 2], objects.stop
    seen = np.flatnonzero((owner >= objects.start) & (owner < size) & (depth > 0))
    votes = np.zeros((size, size))
    for step in (sign * 3 * along for sign in (1, -1) for along in (1, grid.shape[1])):
        beside = (seen + step).clip(0, len(owner) - 1)
        edge = np.isin(owner[beside], objects) & (owner[beside] != owner[seen])
        edge &= depth[beside] - depth[seen] > 4 * grid.slack[seen]
        np.add.at(votes, (owner[seen[edge]], owner[beside[edge]]), 1)
    return [(int(a), int(b)) for a, b in np.argwhere((votes >= MIN_EDGE) & (votes > 2 * votes.T))]


def _stand(grid: Cells, posts: list[_Post], number: int, objects: range, level: list[Plane]) -> None:
    """It stands on the highest object that lies under its middle, or else on the surface below it.

    One that is seen to clear that surface, as something in a hand does, stands on nothing.
    """
    post = posts[number]
    below = [n for n, plane in enumerate(level) if np.median(plane.heights(post.body)) > 0]
    if not below:
        return
    plane, slack = level[below[-1]], float(grid.slack[post.cells].max())

    def span(other: _Post) -> Array:
        return np.quantile(plane.heights(other.body), [0.01, 0.99])

    (base, top), middle = span(post), Footprint(plane.plan(post.body)).corners.mean(0)
    post.findings.append(Finding("measure", "metres from its base to the surface", float(base)))
    is_hidden = any(("hides", number) in other.relations for other in posts)
    reach = np.inf if is_hidden else 3 * slack + 0.5 * (top - base)
    under = [
        (span(posts[other])[1], other)
        for other in objects
        if base > 2 * slack
        and span(posts[other])[0] < base - slack
        and base - reach < span(posts[other])[1] < top
        and Footprint(plane.plan(posts[other].body)).holds(middle, slack)
    ]
    if under or base < reach:
        post.relations.append(("on", max(under)[1] if under else below[-1]))
