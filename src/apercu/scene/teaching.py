"""Learning each schema: its place in the hierarchy, its strategies, its handicap and its evidence.

Every photo is seen here through the member of the classifier that was not trained on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog
from apercu.engine.store import Rows
from apercu.learning.explore import compile_record, visit
from apercu.learning.record import Case, Record, Truth
from apercu.learning.screening import learn_screens
from apercu.scene.blackboard import Blackboard
from apercu.scene.classifier import FURTHER, RegionClassifier, first_look, second_look
from apercu.scene.course import FOLDS, MAX_PHOTOS, Course
from apercu.scene.evidence import fails, learn_confidence, learn_key
from apercu.scene.experts import COOPERATE, VERIFY, Expert, Instance, catalogs, play_round
from apercu.scene.objects import contest, lasting, measured, object_sources, region_boxes
from apercu.scene.regions import regions
from apercu.scene.schemas import Hierarchy, Schema
from apercu.scene.scores import Score, tally
from apercu.scene.structure import contrasts, segments

DRAWN_ROWS = 20_000
MAX_RELATED = 16  # the commonest classes, to which all schemas learn relations
ENCLOSED, STANDING = 0.7, 0.5  # shares of a border that make a part of a whole, and of a scene


def learn_wholes(course: Course) -> list[Schema]:
    """A class is part of one that encloses it. Small things and what they stand on make a scene."""
    count, pixels = len(course.classes), course.pixels.sum(0)
    (below, beside), low = np.zeros((2, count, count)), np.zeros(count)
    for labels in course.labels:
        low += np.bincount(labels[len(labels) // 2 :].ravel(), minlength=count)[:count]
        for borders, one, other in (
            (below, labels[:-1], labels[1:]),
            (beside, labels[:, :-1], labels[:, 1:]),
        ):
            edge = (one != other) & (one < count)
            borders += tally(one[edge], count, other[edge], count)
    wholes: dict[int, str] = {}
    is_backdrop = below.sum(0) < 0.6 * below.sum(1)  # like the sky, it is seldom under anything
    is_ground = low > 0.9 * pixels  # it keeps to the lower half of the photos
    for part in np.argsort(pixels, kind="stable"):
        around = (below + below.T + beside + beside.T)[part]
        whole, ground = around.argmax(), below[part].argmax()
        if (
            around[whole] > ENCLOSED * around.sum()
            and not is_backdrop[whole]
            and pixels[whole] > 1.5 * pixels[part]
        ):
            wholes[part] = course.classes[whole]
        elif (
            below[part, ground] > STANDING * below[part].sum()
            and is_ground[ground]
            and pixels[ground] > 2 * pixels[part]
        ):
            wholes[part] = wholes[ground] = f"{course.classes[ground]} scene"
    return [Schema(name, part_of=wholes.get(n)) for n, name in enumerate(course.classes)]


def commonest(course: Course) -> list[int]:
    return sorted(np.argsort(-course.pixels.sum(0), kind="stable")[:MAX_RELATED].tolist())


@dataclass(frozen=True)
class _Seen:
    """One photo, as far as the schemas have got with it."""

    fold: int
    seconds: float  # of the first look
    context: Context
    board: Blackboard
    counts: Array  # (regions, classes) true pixels
    drawn: Array  # the class of one pixel of each region, or -1 where the region was not drawn

    def afresh(self) -> Context:
        """A context that has forgotten whatever depends on the blackboard, and all large maps."""
        context = Context(self.context.offers, asked={})
        context.memo = lasting(self.context, contrasts, segments, second_look)
        return context

    def truth(self, section: int, rows: Rows) -> Array:
        drawn = self.drawn[rows["region"]]
        return np.where(drawn < 0, Truth.UNKNOWN, drawn == section)


@dataclass(frozen=True)
class Taught:
    hierarchy: Hierarchy
    experts: list[Expert]
    score: Score  # of the labels that they give the training photos


class Teacher:
    def __init__(self, course: Course, classifier: RegionClassifier) -> None:
        self.course, self.classifier = course, classifier
        self.members = [classifier.member(fold) for fold in range(FOLDS)]
        self.catalogs = catalogs({n: course.classes[n] for n in commonest(course)})
        photos = course.some(MAX_PHOTOS)
        self._draw = DRAWN_ROWS / (course.pixels[photos] @ course.class_weights).sum()
        self.first_looks = list(course.each("looking at unseen photos", self._first_look, photos))
        self.seconds = float(np.median([seen.seconds for seen in self.first_looks]))

    def _first_look(self, photo: int) -> _Seen:
        course, fold = self.course, int(self.course.fold[photo])
        context = course.context(photo, classifier=self.members[fold])
        board, seconds = Blackboard(first_look(context).chances), context.setup_seconds
        for source in FURTHER:
            second_look(context, source.name)
        segments(context), region_boxes(context)
        counts = tally(regions(context).index, len(board.chances), course.labels[photo], len(course.classes))
        # Rows are drawn as the classifier's were, so that both weigh the classes alike.
        weights = np.cumsum(counts * course.class_weights, axis=1)
        top = np.maximum(weights[:, -1:], 1 / self._draw)
        drawn = (weights <= top * np.random.default_rng([course.seed, photo]).random(top.shape)).sum(1)
        seen = _Seen(fold, seconds, context, board, counts, np.where(drawn < len(course.classes), drawn, -1))
        return replace(seen, context=seen.afresh())

    def teach(
        self, written: Sequence[Schema], *, cooperation: bool = True, every_source: bool = False
    ) -> Taught:
        """The options are for ablations."""
        classes, wholes = self.course.classes, learn_wholes(self.course)
        hierarchy, photos = Hierarchy(classes, written, wholes), self.first_looks
        experts = [Expert(hierarchy.predictors(name)) for name in classes]
        for round_ in (VERIFY, COOPERATE)[: 1 + cooperation]:
            catalog, photos = self.catalogs[round_], [replace(p, context=p.afresh()) for p in photos]
            imposed = [
                tuple(catalog.verifiers) if every_source else self._imposed(hierarchy[n]) for n in classes
            ]
            work = partial(self._explored, catalog, photos)
            instances = [Instance(*numbered) for numbered in enumerate(experts)]
            records = list(self.course.each(f"learning to {round_}", work, instances))
            screens = learn_screens(records, self.seconds, imposed, self.course.pool.map)
            experts = [
                replace(expert, strategies=expert.strategies | {round_: screen})
                for expert, screen in zip(experts, screens, strict=True)
            ]
            instances = [Instance(*numbered) for numbered in enumerate(experts)]
            boards = [play_round(round_, catalog, instances, seen.context, seen.board) for seen in photos]
            photos = [replace(seen, board=board) for seen, board in zip(photos, boards, strict=True)]

        chances, counts = np.vstack([p.board.chances for p in photos]), np.vstack([p.counts for p in photos])
        handicaps = self._handicaps(np.log(chances + 1e-30), counts)
        learned = self._evidence(photos, handicaps)
        return Taught(
            Hierarchy(
                classes, written, [s.over(whole) for (s, _), whole in zip(learned, wholes, strict=True)]
            ),
            [
                replace(expert, handicap=float(handicap), calibration=weights.tolist())
                for expert, handicap, (_, weights) in zip(experts, handicaps, learned, strict=True)
            ],
            Score.of_regions((np.log(chances + 1e-30) + handicaps).argmax(1), counts),
        )

    def _imposed(self, schema: Schema) -> Sequence[str] | None:
        if not self.course.pixels[:, self.course.classes.index(schema.name)].any():
            return ()
        if schema.sources is None and not self.course.validates:  # nothing can be shown to pay, or not to
            return [source.name for source in FURTHER]
        return schema.sources

    def _explored(self, catalog: Catalog, photos: Sequence[_Seen], instance: Instance) -> Record:
        cases = (
            Case(
                str(n),
                instance.seeing(p.context, p.board),
                partial(p.truth, instance.section),
                group=str(p.fold),
            )
            for n, p in enumerate(photos)
        )
        return compile_record(catalog, (visit(catalog, case) for case in cases))

    def _handicaps(self, log_chances: Array, counts: Array) -> Array:
        """What each class should be given, in log-odds, for the best mean IoU."""
        stride = 1 + counts.size * counts.shape[1] // 5_000_000
        log_chances, counts, handicaps = log_chances[::stride], counts[::stride], np.zeros(counts.shape[1])
        for section in np.tile(np.arange(len(handicaps)), 2) if self.course.validates else ():
            rivals = log_chances + handicaps
            rivals[:, section] = -np.inf
            rival, lead = rivals.argmax(1), log_chances[:, section] - rivals.max(1)
            options = np.array([0, -0.3, 0.3, -0.6, 0.6, -1, 1])
            scores = [
                Score.of_regions(np.where(lead + h > 0, section, rival), counts).mean_iou for h in options
            ]
            handicaps[section] = options[np.argmax(scores - 0.02 / len(handicaps) * options**2)]
        return handicaps

    def _evidence(self, photos: Sequence[_Seen], handicaps: Array) -> list[tuple[Schema, Array]]:
        """Each class's key and secondary evidence, and its calibration."""
        classes, parts = self.course.classes, []
        sources = object_sources(classes)
        for seen in photos:
            objects, each = contest(seen.context, seen.board, handicaps), np.arange(len(seen.counts))
            rival = contest(
                seen.context, seen.board, handicaps, objects.label[:, None] == np.arange(len(classes))
            )
            weights = seen.counts * self.course.class_weights
            own, labelled, regret = (
                np.bincount(objects.of_region, values)
                for values in (
                    seen.counts[each, objects.label],
                    seen.counts.sum(1),
                    weights[each, rival.label] - weights[each, objects.label],
                )
            )
            measures, known = measured(objects, sources), labelled > objects.area / 2
            facts = objects.section, own > labelled / 2, regret, np.full(len(own), seen.fold)
            parts.append(np.array([*facts, *measures.values()], np.float32)[:, known])
        section, right, regret, fold, *columns = np.hstack(parts)
        learned = []
        for number, name in enumerate(classes):
            rows, folds = section == number, fold.astype(int)
            its = {measure: column[rows] for measure, column in zip(measures, columns, strict=True)}
            key = learn_key(its, right[rows], regret[rows], folds[rows])
            rows[rows] = kept = ~fails(key, its)
            its = {measure: column[kept] for measure, column in its.items()}
            calibration, secondary = learn_confidence(its, right[rows], folds[rows])
            learned.append((Schema(name, key=key, secondary=secondary), calibration))
        return learned
