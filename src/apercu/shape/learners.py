"""The paper's three learners (section 5). They differ only in where a cylinder's labels come from."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from apercu.errors import InputError
from apercu.shape.compound import MAX_PARTS, Compound
from apercu.shape.counts import ClassCounts, Instance, PartLabels, numbered
from apercu.shape.cylinder import FUNCTIONS, Cylinder
from apercu.shape.functions import standard_types
from apercu.shape.network import Evidence, Network
from apercu.shape.tallies import Chances

LEARNERS = ("supervised", "competitive", "proportional")
MAX_PASSES = 10
SETTLED = 0.02  # passes end when no count of any instance moves by more
LEAST_SHARE = 1e-3  # smaller fractions of a count are not kept


def check_learner(learner: str) -> None:
    if learner not in LEARNERS:
        raise InputError(f"unknown learner {learner!r}; use one of: {', '.join(LEARNERS)}")


def _plain_shape(cylinder: Cylinder) -> str:
    longest, middle, shortest = np.sort([cylinder.length, *cylinder.sides])[::-1]
    return "plate" if shortest < 0.33 * middle else "rod" if middle < 0.4 * longest else "block"


def taught(instance: Instance, label: str) -> list[PartLabels]:
    """The teacher's labels. Where it gave none, fixed rules stand in, so order still cannot matter."""
    compound = instance.compound
    names = [f"{label}: {_plain_shape(part)}" if part.name is None else str(part.name) for part in compound]
    by_size = np.argsort([-part.length * part.sides.sum() for part in compound], kind="stable")
    slots = dict(zip(by_size.tolist(), numbered(names[number] for number in by_size), strict=True))
    types = [part.types for part in compound]
    if None in types:
        vocabularies = zip(map(standard_types, FUNCTIONS), instance.curves, strict=True)
        likeliest = [
            np.take(known.names, known.log_likelihoods(curves).argmax(1)).tolist()
            for known, curves in vocabularies
        ]
        types = [given or guess for given, guess in zip(types, zip(*likeliest, strict=True), strict=True)]
    return [
        PartLabels(slots[number], {name: 1.0}, tuple({kind: 1.0} for kind in kinds or ()))
        for number, (name, kinds) in enumerate(zip(names, types, strict=True))
    ]


def _counted(chances: Chances, learner: str) -> Chances:
    """The winner takes the whole count, or each value takes its probability."""
    least = max(chances.values(), default=0) * (1 if learner == "competitive" else LEAST_SHARE)
    kept = {name: chance for name, chance in chances.items() if chance >= least}
    return {name: chance / sum(kept.values()) for name, chance in kept.items()}


def inferred(network: Network, instance: Instance, label: str, learner: str) -> list[PartLabels]:
    """Labels from the network itself, given only the class. A cylinder that fits no slot opens one."""
    slots = list(network.classes.setdefault(label, ClassCounts()).slots.rows)
    evidence = Evidence(network, instance)
    mapping, labels = evidence.mapping(label), []
    fresh = (name for number in count(1) if (name := f"{label}: part {number}") not in slots)
    vacant = [slot for row, slot in enumerate(slots) if row not in mapping.slots]
    for cylinder, row in enumerate(mapping.slots):
        components, types = evidence.beliefs(label, cylinder, row)
        slot = slots[row] if row is not None else vacant.pop() if len(slots) >= MAX_PARTS else next(fresh)
        shares = tuple(_counted(chances, learner) for chances in types)
        labels.append(PartLabels(slot, _counted(components, learner) or {slot: 1.0}, shares))
    return labels


def _change(old: PartLabels, new: PartLabels) -> float:
    levels = zip((old.components, *old.types), (new.components, *new.types), strict=True)
    moves = [abs(a.get(name, 0) - b.get(name, 0)) for a, b in levels for name in a.keys() | b.keys()]
    return max(old.slot != new.slot, *moves)


def _keep_layout(model: ClassCounts, compound: Compound, labels: list[PartLabels]) -> None:
    def rank(layout: Compound) -> tuple[int, float]:
        return len(layout), float(layout.chord_lengths.sum() / layout.chord_lengths.max())

    if (layout := model.layout) is None or rank(compound) > rank(layout):
        model.fullest = [
            part.arguments() | {"name": given.slot} for part, given in zip(compound, labels, strict=True)
        ]


def learn(network: Network, instances: Sequence[Instance], classes: Sequence[str], learner: str) -> int:
    """Adds the instances to the network's counts, and returns the number of passes that it took."""
    check_learner(learner)
    lessons: dict[int, list[PartLabels]] = {}
    passes, change = 0, np.inf
    while change > SETTLED and passes < (1 if learner == "supervised" else MAX_PASSES):
        passes, change = passes + 1, 0.0
        for number, (instance, label) in enumerate(zip(instances, classes, strict=True)):
            labels = (
                taught(instance, label)
                if learner == "supervised"
                else inferred(network, instance, label, learner)
            )
            if number in lessons:  # a later pass revises an instance's counts; it does not count it twice
                network.count(instance, label, lessons[number], -1)
            change = max(change, *map(_change, lessons[number], labels)) if number in lessons else np.inf
            network.count(instance, label, labels)
            lessons[number] = labels
    for number, labels in lessons.items():
        network.classes[classes[number]].drop_unused_slots()
        _keep_layout(network.classes[classes[number]], instances[number].compound, labels)
    return passes
