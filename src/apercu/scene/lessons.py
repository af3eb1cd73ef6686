"""Learning the shared region classifier, and which sources are worth its while."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from apercu.arrays import Array
from apercu.engine.sources import Verifier
from apercu.engine.workbench import Workbench
from apercu.learning.perceptron import UNIT, stored_form, train
from apercu.scene.classifier import FURTHER, SAVED_AS, SHARED, Input, RegionClassifier
from apercu.scene.course import FOLDS, Course
from apercu.scene.network import NETWORK_SOURCES
from apercu.scene.photos import varied
from apercu.scene.regions import regions, superpixels
from apercu.scene.scores import Score, tally

VIEWS, VIEWS_WITH_NETWORK, MAX_VIEWS_EACH = 300, 200, 20
MAX_ROWS, MAX_ROWS_EACH = 240_000, 600
TRIAL_PHOTOS = 36  # that choose a network
IOU_A_DOUBLING = 0.008  # what twice the time must buy
CLEAR_HARM = 0.05  # share of the loss; a shared source is cheap, and hiding one is a noisy test
_MIRROR = 4  # inputs that tell a mirrored view, since traffic keeps to one side and writing runs one way


@dataclass(frozen=True)
class _Sample:
    """Regions drawn from views of the photos. View 0 of each is the photo itself."""

    photo: Array
    view: Array
    counts: Array  # (rows, classes) true pixels, scaled up for the regions that were not drawn
    stored: dict[str, Array]  # by source


class _Sampler:
    def __init__(self, course: Course, sources: Sequence[Verifier]) -> None:
        self.course, self.sources = course, sources
        looks = list(course.each("timing the sources", self._look, course.some(TRIAL_PHOTOS)[::3]))
        self.scales: dict[str, tuple[Array, Array]] = {}
        for source in sources:
            measures = np.vstack([measures[source.name] for measures, _ in looks])
            spread = np.maximum(measures.std(0), 0.02)
            self.scales[source.name] = measures.mean(0).astype(np.float32), 1 / spread.astype(np.float32)
        self.seconds = {s.name: float(np.median([seconds[s.name] for _, seconds in looks])) for s in sources}

    def _look(self, photo: int) -> tuple[dict[str, Array], dict[str, float]]:
        bench = Workbench(self.course.context(photo))
        rows = bench.generate(superpixels, ())
        measures, seconds = {}, {}
        for source in self.sources:
            paid = bench.context.setup_seconds
            measures[source.name] = bench.measure(source, rows)[::3]
            seconds[source.name] = bench.trace[-1].seconds + bench.context.setup_seconds - paid
        self.course.remember(photo, bench.context)
        return measures, seconds

    def _drawn(
        self, sources: Sequence[Verifier], wanted: float, item: tuple[int, int]
    ) -> tuple[Array, list[Array]]:
        course = self.course
        (photo, view), random = item, np.random.default_rng([course.seed, *item])
        image, labels = course.images[photo], course.labels[photo]
        image, labels = varied(image, labels, view % 2 == 1, random) if view else (image, labels)
        bench = Workbench(course.context(photo, image if view else None))
        rows = bench.generate(superpixels, ())
        counts = tally(regions(bench.context).index, len(rows), labels, len(course.classes))
        weights = counts @ course.class_weights
        chances = np.minimum(weights * wanted / (weights.sum() + 1e-12), 1)
        taken = random.random(len(rows)) < chances
        measures = [(bench.measure(s, rows.take(taken)), *self.scales[s.name]) for s in sources]
        stored = [stored_form((values - mean) * scale) for values, mean, scale in measures]
        if not view:
            course.remember(photo, bench.context)
        return (counts[taken] / chances[taken, None]).astype(np.float32), stored

    def sample(self, stage: str, sources: Sequence[Verifier], photos: Sequence[int], views: int) -> _Sample:
        drawn = partial(self._drawn, sources, min(MAX_ROWS / (len(photos) * views), MAX_ROWS_EACH))
        items = [(photo, view) for photo in photos for view in range(views)]
        counts, stored = zip(*self.course.each_anywhere(stage, drawn, items), strict=True)
        photo, view = np.repeat(items, list(map(len, counts)), axis=0).T
        by_source = {
            s.name: np.vstack(parts) for s, parts in zip(sources, zip(*stored, strict=True), strict=True)
        }
        return _Sample(photo, view, np.vstack(counts), by_source)

    def committee(self, stage: str, sample: _Sample, names: Sequence[str], steps: int) -> RegionClassifier:
        course = self.course
        mirror = np.repeat((sample.view % 2 * 2 * UNIT).astype(np.int8)[:, None], _MIRROR, axis=1)
        stored = np.hstack([*(sample.stored[name] for name in names), mirror])
        sizes = [sample.stored[name].shape[1] for name in names]
        groups = np.repeat(np.arange(len(names) + 1), [*sizes, _MIRROR])
        weights = sample.counts * course.class_weights
        targets = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
        taught = [(course.fold[sample.photo] != fold) | (not course.validates) for fold in range(FOLDS)]

        lessons = [(weights.sum(1) * taught[n], groups, steps, course.seed * FOLDS + n) for n in range(FOLDS)]
        trained = course.each_anywhere(stage, partial(train, stored, targets), *zip(*lessons, strict=True))
        firsts, members = zip(*trained, strict=True)
        parts = np.split(np.hstack(firsts).astype(SAVED_AS).astype(np.float32), np.cumsum(sizes))
        inputs = {name: Input(*self.scales[name], part) for name, part in zip(names, parts, strict=False)}
        knows = np.array([sample.counts[rows].any(0) for rows in taught])
        return RegionClassifier(inputs, tuple(names), members, knows)

    def tried(
        self, classifier: RegionClassifier, sample: _Sample
    ) -> Callable[[Sequence[str]], tuple[float, float]]:
        """Gives the mean IoU and the loss, out of fold, of the classifier on some of its sources."""
        folds = [(sample.view == 0) & (self.course.fold[sample.photo] == fold) for fold in range(FOLDS)]
        members = [classifier.member(fold) for fold in range(FOLDS)]
        sums = [
            {
                name: sample.stored[name][rows] @ (given.weights / UNIT)
                for name, given in member.inputs.items()
            }
            for member, rows in zip(members, folds, strict=True)
        ]
        counts = np.vstack([sample.counts[rows] for rows in folds])
        weights = counts * self.course.class_weights

        def score(names: Sequence[str]) -> tuple[float, float]:
            chances = np.vstack(
                [m.chances(np.add.reduce([s[n] for n in names])) for m, s in zip(members, sums, strict=True)]
            )
            loss = -(weights * np.log(chances + 1e-3)).sum() / weights.sum()
            return Score.of_regions(chances.argmax(1), counts).mean_iou, float(loss)

        return score


@dataclass(frozen=True)
class Trial:
    """One way that was weighed for the shared classifier."""

    what: str
    mean_iou: float  # out of fold
    seconds: float  # CPU time of its sources, a photo
    chosen: bool


def _network_trials(sampler: _Sampler) -> list[Trial]:
    """Short lessons with no network, and with each size."""
    plain = [source.name for source in (*SHARED, *FURTHER)]
    sample = sampler.sample("trying the network", sampler.sources, sampler.course.some(TRIAL_PHOTOS), 1)
    trials = []
    for extra in ([], *([source.name] for source in NETWORK_SOURCES)):
        names, what = plain + extra, extra[0] if extra else "no network"
        score = sampler.tried(
            sampler.committee(f"trying {what}", sample, names, min(sampler.course.steps, 400)), sample
        )(names)[0]
        trials.append(Trial(what, score, sum(sampler.seconds[name] for name in names), False))
    best = max(trials, key=lambda trial: trial.mean_iou - IOU_A_DOUBLING * np.log2(trial.seconds))
    return [replace(trial, chosen=trial is best) for trial in trials]


def learn_classifier(course: Course) -> tuple[RegionClassifier, list[Trial]]:
    offered = (NETWORK_SOURCES if course.validates else NETWORK_SOURCES[-1:]) if course.network else ()
    sampler = _Sampler(course, (*SHARED, *FURTHER, *offered))
    trials = _network_trials(sampler) if len(offered) > 1 else []
    network = [s for s in offered if not trials or any(t.chosen and t.what == s.name for t in trials)]
    sources = (*SHARED, *network, *FURTHER)

    count = len(course.images)
    views = int(
        np.clip((VIEWS_WITH_NETWORK if network else VIEWS) // count, 1, MAX_VIEWS_EACH // (1 + len(network)))
    )
    sample = sampler.sample("measuring regions", sources, range(count), views)
    classifier = sampler.committee(
        "training the classifier", sample, [source.name for source in sources], course.steps
    )

    names = list(classifier.inputs)
    if course.validates:
        score = sampler.tried(classifier, sample)
        for source in sorted(SHARED, key=lambda source: -sampler.seconds[source.name])[:-1]:
            rest = [name for name in names if name != source.name]
            (iou, loss), (iou_without, loss_without) = score(names), score(rest)
            needless = iou_without >= iou and loss_without <= (1 - CLEAR_HARM) * loss
            seconds = sum(sampler.seconds[name] for name in rest)
            trials.append(Trial(f"without {source.name}", iou_without, seconds, needless))
            names = rest if needless else names
    shared = tuple(name for name in names if name not in {source.name for source in FURTHER})
    return replace(
        classifier, inputs={name: classifier.inputs[name] for name in names}, shared=shared
    ), trials
