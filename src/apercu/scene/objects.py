"""From beliefs in regions to objects: the contest for each region, and what can be measured of a winner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, Setup, shared_setup
from apercu.engine.sources import Verifier, generator, verifier
from apercu.engine.store import Rows
from apercu.engine.workbench import Workbench
from apercu.scene.blackboard import Blackboard, log_odds_of
from apercu.scene.regions import Regions, borders, regions
from apercu.scene.structure import group_summary, merged

CONTACTS = ("on", "under", "beside")


@kernel
def _boxes(index: Array, count: int) -> Array:
    boxes = np.zeros((count, 4), np.float32)
    boxes[:, :2] = np.inf
    for row in range(index.shape[0]):
        start = 0
        for column in range(1, index.shape[1] + 1):
            n = index[row, start]
            if column == index.shape[1] or index[row, column] != n:
                boxes[n, 0], boxes[n, 1] = min(boxes[n, 0], start), min(boxes[n, 1], row)
                boxes[n, 2], boxes[n, 3], start = max(boxes[n, 2], column), row + 1, column
    return boxes


@shared_setup
def region_boxes(context: Context) -> Array:
    return _boxes(regions(context).index, len(regions(context)))


def lasting(context: Context, *others: Setup[Any]) -> dict[Any, Any]:
    """The memo of the small set-ups that objects need, and of `others`, without the large maps."""
    return memo_of(context, regions, borders, region_boxes, *others)


@dataclass(frozen=True)
class Objects:
    """Runs of touching regions that have the same `label`. Regions with a negative label are in none."""

    context: Context
    label: Array  # of each region
    strength: Array  # of each region: the chance of its label

    @property
    def regions(self) -> Regions:
        return regions(self.context)

    @cached_property
    def of_region(self) -> Array:
        pairs = borders(self.context)[0]
        joined = pairs[self.label[pairs[:, 0]] == self.label[pairs[:, 1]]]
        root = merged(joined, np.zeros(len(joined), np.float32), self.regions.area, 1.0)
        return np.unique(root, return_inverse=True)[1]

    @cached_property
    def section(self) -> Array:
        """The label of each object."""
        return self.label[np.unique(self.of_region, return_index=True)[1]]

    @cached_property
    def area(self) -> Array:
        return np.bincount(self.of_region, self.regions.area)

    def mean(self, values: Array) -> Array:
        return np.bincount(self.of_region, self.regions.area * values) / self.area

    @cached_property
    def boxes(self) -> Array:
        _, least, most = group_summary(self.of_region, self.regions.area, region_boxes(self.context))
        return np.c_[least[:, :2], most[:, 2:]][: len(self.area)]

    @cached_property
    def contacts(self) -> tuple[Array, Array, Array, Array]:
        """Each stretch of border from both sides: its object, the other, which of `CONTACTS`, its length."""
        pairs, lengths = borders(self.context)
        outer = self.of_region[pairs[:, 0]] != self.of_region[pairs[:, 1]]
        one, other = np.r_[pairs[outer], pairs[outer, ::-1]].T
        across, down = (self.regions.centre[other] - self.regions.centre[one]).T
        kind = np.where(abs(across) > abs(down), 2, down < 0)
        return self.of_region[one], self.of_region[other], kind, np.tile(lengths[outer], 2)


def contest(context: Context, board: Blackboard, handicaps: Array, barred: Array | bool = False) -> Objects:
    """Gives each region to the class with the best claim, but for the `barred` (regions, classes)."""
    claims = np.where(barred | (board.chances < 1e-8), -np.inf, np.log(board.chances + 1e-30) + handicaps)
    winner = claims.argmax(1)
    each = np.arange(len(winner)), winner
    return Objects(context, np.where(claims[each] > -np.inf, winner, -1), board.chances[each])


@generator("object")
def winners(context: Context) -> dict[str, Array]:
    """Joins the touching regions that one class has won."""
    return {"object": np.arange(len(context.objects.area))}


@verifier("object")
def support(context: Context, rows: Rows) -> Array:
    """The mean chance of the object's class over its regions."""
    return context.objects.mean(context.objects.strength)[rows["object"]]


@verifier("object", measures=["area", "width", "height", "aspect", "fill", "across", "down"])
def extent(context: Context, rows: Rows) -> Array:
    """Size and place as shares of the photo, height over width, and the share of its box that it fills."""
    objects, size = context.objects, context.objects.regions.index.shape[::-1]
    boxes, area = objects.boxes[rows["object"]], objects.area[rows["object"]]
    sides, middle = boxes[:, 2:] - boxes[:, :2], (boxes[:, 2:] + boxes[:, :2]) / 2
    shares = [
        area / np.prod(size),
        sides / size,
        sides[:, 1] / sides[:, 0],
        area / sides.prod(1),
        middle / size,
    ]
    return np.column_stack(shares)


def _contacts(context: Context, rows: Rows, classes: int) -> Array:
    objects = context.objects
    one, other, kind, length = objects.contacts
    cell = (one * len(CONTACTS) + kind) * (classes + 1) + np.where(
        objects.section < 0, classes, objects.section
    )[other]
    shape = len(objects.area), len(CONTACTS), classes + 1
    lengths = np.bincount(cell, length, np.prod(shape)).reshape(shape)[rows["object"]]
    lengths = np.concatenate([lengths, lengths.sum(1, keepdims=True)], axis=1)
    return (lengths / np.maximum(lengths.sum(2, keepdims=True), 1))[..., :classes]


def _above(context: Context, rows: Rows, classes: int) -> Array:
    objects = context.objects
    down, labelled = objects.regions.centre[:, 1], (objects.label >= 0) & (objects.label < classes)
    cell = down.astype(int)[labelled] * classes + objects.label[labelled]
    height = len(objects.regions.index)
    higher = (
        np.bincount(cell, objects.regions.area[labelled], height * classes).reshape(-1, classes).cumsum(0)
    )
    return (higher[-1] - higher[objects.mean(down).astype(int)[rows["object"]]]) / np.maximum(higher[-1], 1)


def object_sources(classes: Sequence[str]) -> list[Verifier]:
    def declared(name: str, function: partial[Array], relations: Sequence[str], summary: str) -> Verifier:
        measures = [f"{relation} {other}" for relation in relations for other in classes]
        return replace(verifier("object", name=name, measures=measures)(function), summary=summary)

    contacts = "The shares of its lower, upper, side and whole border that touch each class."
    return [
        support,
        extent,
        declared("contacts", partial(_contacts, classes=len(classes)), (*CONTACTS, "inside"), contacts),
        declared(
            "order",
            partial(_above, classes=len(classes)),
            ["above"],
            "The share of each class that lies lower in the photo than the object's centre.",
        ),
    ]


def measured(objects: Objects, sources: Sequence[Verifier]) -> dict[str, Array]:
    """Every measure of every object, by name."""
    bench = Workbench(objects.context.narrowed(objects=objects))
    rows = bench.generate(winners, ())
    return {
        name: column
        for source in sources
        for name, column in zip(source.names, bench.measure(source, rows).T, strict=True)
    }


def basis(measures: dict[str, Array]) -> Array:
    """What an object's confidence rests on before any secondary evidence: its support, its size, and one."""
    support = measures["support"]
    return np.column_stack([log_odds_of(support), np.log(measures["area"] * 100), np.ones(len(support))])


def memo_of(context: Context, *setups: Setup[Any]) -> dict[Any, Any]:
    """What a context remembers of some set-ups, to be handed to another."""
    return {key: value for key, value in context.memo.items() if isinstance(key, tuple) and key[0] in setups}
