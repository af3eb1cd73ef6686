"""The consistent interpretation of a photo: objects that meet their key evidence, then wholes and scenes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.engine.belief import probability
from apercu.engine.context import Context
from apercu.engine.sources import Verifier
from apercu.io.labels import UNLABELLED
from apercu.scene.blackboard import Blackboard, Hypothesis, log_odds_of
from apercu.scene.evidence import fails, weighed
from apercu.scene.experts import Instance
from apercu.scene.objects import CONTACTS, Objects, basis, contest, measured
from apercu.scene.photos import resized_labels
from apercu.scene.result import Finding
from apercu.scene.schemas import Hierarchy

MAX_CONTESTS = 6
INSIDE = 0.75  # share of an object's border
TOUCH = 0.3  # share of its border on one side


@dataclass(frozen=True)
class _Entry:
    """Where a hypothesis came from."""

    name: str
    objects: Objects
    number: int
    measures: dict[str, Array]
    confidence: float


def settled(
    hierarchy: Hierarchy, handicaps: Array, sources: Sequence[Verifier], context: Context, board: Blackboard
) -> Objects:
    """An object that fails its key evidence is withdrawn, and its regions are contested again."""
    keys = {section: key for section, name in enumerate(hierarchy.classes) if (key := hierarchy[name].key)}
    tested = {test.measure for key in keys.values() for test in key}
    sources = [source for source in sources if tested.intersection(source.names)]
    barred, contests = np.zeros(board.chances.shape, bool), 0
    while True:
        objects, contests = contest(context, board, handicaps, barred), contests + 1
        if not keys:
            return objects
        measures = measured(objects, sources)
        failed = np.any(
            [(objects.section == section) & fails(key, measures) for section, key in keys.items()], 0
        )
        if not failed.any():
            return objects
        lost = failed[objects.of_region]
        barred[lost, objects.label[lost] if contests < MAX_CONTESTS else slice(None)] = True


def label_image(objects: Objects, shape: Sequence[int]) -> Array:
    by_region = np.where(objects.label < 0, UNLABELLED, objects.label).astype(np.uint8)
    return resized_labels(by_region.take(objects.regions.index), shape)


class Assembly:
    """The hypotheses of settled objects, and of the scenes that they form."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        instances: Sequence[Instance],
        sources: Sequence[Verifier],
        objects: Objects,
        first: Blackboard,
    ) -> None:
        self.hierarchy, self.instances, self.sources, self.first = hierarchy, instances, sources, first
        self.objects, measures = objects, measured(objects, sources)
        self.entries: list[_Entry] = []
        self.whole: dict[int, int] = {}
        self.id_of = np.full(len(self.objects.area), -1)  # of each object
        self._add_objects(measures)
        self.links = self._links()
        self._join_parts()
        for scene in hierarchy.scenes():
            self._add_scenes(scene)

    def _add_objects(self, measures: dict[str, Array]) -> None:
        objects, classes = self.objects, self.hierarchy.classes
        confidence, grounds = np.zeros(len(objects.area)), basis(measures)
        for section in set(objects.section.tolist()) - {-1}:
            log_odds = grounds @ self.instances[section].expert.calibration
            log_odds = weighed(log_odds, self.hierarchy[classes[section]].secondary, measures)
            confidence = np.where(objects.section == section, probability(log_odds), confidence)
        for number in np.argsort(-objects.area, kind="stable").tolist():
            if objects.section[number] >= 0:
                self.id_of[number], name = len(self.entries), classes[objects.section[number]]
                self.entries.append(_Entry(name, objects, number, measures, float(confidence[number])))

    def _links(self) -> dict[int, dict[int, list[float]]]:
        """For each object, by id, the length of each kind of contact with each other one."""
        one, other, kind, length = self.objects.contacts
        pairs, pair = np.unique(one * len(self.id_of) + other, return_inverse=True)
        lengths = np.bincount(pair * len(CONTACTS) + kind, length, len(pairs) * len(CONTACTS))
        ends = (self.id_of[end].tolist() for end in np.divmod(pairs, len(self.id_of)))
        links: dict[int, dict[int, list[float]]] = defaultdict(dict)
        for first, second, sides in zip(*ends, lengths.reshape(-1, len(CONTACTS)).tolist(), strict=True):
            links[first][second] = sides
        return links

    def _join_parts(self) -> None:
        """A part belongs to the object of its whole's class with which it shares most border."""
        wholes = {
            name: {self.hierarchy.classes[n] for n in self.hierarchy.members(whole)} - {name}
            for name in self.hierarchy.classes
            if (whole := self.hierarchy[name].part_of)
        }
        for number, entry in enumerate(self.entries):
            options = {
                other: sum(sides)
                for other, sides in self.links[number].items()
                if other >= 0 and self.entries[other].name in wholes.get(entry.name, ())
            }
            for other in sorted(options, key=options.__getitem__, reverse=True):
                if number not in self._upwards(other):
                    self.whole[number] = other
                    break

    def _upwards(self, number: int) -> list[int]:
        return [number, *(self._upwards(self.whole[number]) if number in self.whole else ())]

    def _add_scenes(self, name: str) -> None:
        """A scene's instances are the touching groups of its parts. Belief in one is that in its parts."""
        tops = np.array([self._upwards(number)[-1] for number in range(len(self.entries))] + [-1])
        belongs = np.array([self.hierarchy[entry.name].part_of == name for entry in self.entries] + [False])
        ids, count = self.id_of[self.objects.of_region], len(self.hierarchy.classes)
        inside = belongs[tops[ids]]
        if not inside.any():
            return
        # Regions outside it keep their classes, so that its contacts with them can be measured.
        label = np.where(inside, count, self.objects.label)
        strength = np.array([entry.confidence for entry in self.entries] + [0.0])[ids]
        groups, schema = Objects(self.objects.context, label, strength), self.hierarchy[name]
        measures = measured(groups, self.sources)
        confidence = probability(weighed(log_odds_of(measures["support"]), schema.secondary, measures))
        for number in np.flatnonzero((groups.section == count) & ~fails(schema.key, measures)).tolist():
            parts = np.unique(tops[ids[groups.of_region == number]]).tolist()
            if len({self.entries[part].name for part in parts}) >= min(self._kinds_of_part(name), 2):
                self.whole |= dict.fromkeys(parts, len(self.entries))
                self.entries.append(_Entry(name, groups, number, measures, float(confidence[number])))

    def _kinds_of_part(self, scene: str) -> int:
        names = [*self.hierarchy.classes, *self.hierarchy.scenes()]
        return sum(self.hierarchy[name].part_of == scene for name in names)

    def _relations(self, number: int) -> tuple[tuple[str, int], ...]:
        links = self.links.get(number, {})
        totals = [sum(side) for side in zip(*links.values(), strict=True)]
        found = []
        for other, sides in links.items():
            side = sides.index(max(sides))
            if other >= 0 and sum(sides) >= INSIDE * sum(totals) and other < number and min(sides) > 0:
                found.append(("inside", other))
            elif other >= 0 and sides[side] >= TOUCH * totals[side]:
                found.append((CONTACTS[side], other))
        return tuple(found)

    def owners(self, shape: Sequence[int]) -> Array:
        by_region = self.id_of[self.objects.of_region].astype(np.int32)
        return resized_labels(by_region.take(self.objects.regions.index), shape)

    def hypotheses(self, shape: Sequence[int]) -> list[Hypothesis]:
        down, across = np.divide(shape[:2], self.objects.regions.index.shape).tolist()
        kinds = {name: tuple(self.hierarchy.chain(name, "is_a")) for name in self.hierarchy}
        parts = defaultdict(list)
        for part, whole in sorted(self.whole.items()):
            parts[whole].append(part)
        found = []
        for number, entry in enumerate(self.entries):
            left, top, right, bottom = entry.objects.boxes[entry.number].tolist()
            box = round(left * across), round(top * down), round(right * across), round(bottom * down)
            area = round(entry.objects.area[entry.number] * across * down)
            family = kinds[entry.name], self.whole.get(number), tuple(parts[number])
            found.append(
                Hypothesis(number, entry.name, entry.confidence, box, area, *family, self._relations(number))
            )
        return found

    def evidence(self, number: int) -> list[Finding]:
        entry = self.entries[number]
        schema, found = self.hierarchy[entry.name], []
        if entry.objects is self.objects:
            section = int(self.objects.section[entry.number])
            weights = self.objects.regions.area * (self.objects.of_region == entry.number)
            weights = weights / weights.sum()
            found.append(Finding("measure", "first look", float(weights @ self.first.chances[:, section])))
            added = sorted(self.instances[section].findings(weights).items(), key=lambda item: -abs(item[1]))
            found += [Finding("log-odds", what, value) for what, value in added if abs(value) >= 0.05]
        found.append(Finding("measure", "support", float(entry.measures["support"][entry.number])))
        for role, tests in (("key", schema.key), ("secondary", schema.secondary)):
            for test in tests or ():
                value = entry.measures[test.measure][entry.number]
                effect = test.effect if role == "secondary" else None
                found.append(Finding(role, str(test), float(value), bool(test.met(value)), effect))
        return found
