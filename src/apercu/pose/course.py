"""Learning skills: study each object, explore its cases, and learn its strategy, on many workers."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import Document
from apercu.engine.sources import Source
from apercu.errors import ApercuWarning, InputError
from apercu.geometry.symmetry import Symmetry
from apercu.io.shapes import as_metric_shape
from apercu.learning.explore import Visit, compile_record, visit
from apercu.learning.record import Record
from apercu.learning.strategy import Strategy, learn_strategy
from apercu.pose.goal import Example, Goal
from apercu.pose.model import Model
from apercu.pose.record_folder import read_record, record_file, write_record
from apercu.pose.sense import SENSE_OF_KIND, TABLES_HELD, Sighting
from apercu.pose.skill import Skill, Subject
from apercu.pose.training import case_of, sightings_of
from apercu.threads import Progress
from apercu.workers import each, worker_count

Mapper = Callable[..., Iterable[Any]]  # like `map`
MOST_SHARED = 3  # a quarter of a shared skill's time is serial, so more are sooner learned side by side
_warming = Lock()


@dataclass(frozen=True, eq=False)
class _Lesson:
    """One skill to learn. The subject has no look yet."""

    subject: Subject
    sightings: list[Sighting]
    file: str | None  # of its record, on the caller's machine
    record: Record | None  # from an earlier call

    def studied(self) -> Subject:
        return replace(self.subject, look=self.subject.sense.study(self.subject.model, self.sightings))


@dataclass(frozen=True, eq=False)
class _Learned:
    """What a worker hands back of a lesson."""

    look: Document
    strategy: Strategy
    notes: list[str]
    file: str | None
    record: Record | None  # only if the caller must write it, since it is large


@dataclass(frozen=True, eq=False)
class Course:
    """What all the objects of one `learn` have in common. Only the caller's process reads or writes files."""

    goal: Goal
    examples: Sequence[Example] = ()
    kinds: tuple[str, ...] = ()
    extras: tuple[Source, ...] = ()
    records: PathLike | None = None

    def learn_all(
        self,
        models: Mapping[str, Any],
        symmetries: Mapping[str, Symmetry],
        executor: Executor | None,
        progress: Progress | None,
    ) -> list[Skill]:
        declared = map(symmetries.get, models)
        subjects = [
            Subject(model, sense_name, {}, self.extras)
            for model in each(
                _model_of, models.values(), models, declared, read=as_metric_shape, executor=executor
            )
            for sense_name in self._senses_for(model)
        ]
        split, skills = len(subjects) - _shared_count(len(subjects), executor), []
        for skill, notes in chain(
            self._side_by_side(subjects[:split], executor, progress) if split else (),
            self._in_turn(subjects[split:], executor, progress),
        ):
            skills.append(skill)
            for note in notes:
                warnings.warn(note, ApercuWarning, stacklevel=3)
        return skills

    def relearn(self, subject: Subject) -> Skill:
        return Skill(subject, self._strategy(self.explore(subject, [])))

    def explore(self, subject: Subject, sightings: list[Sighting], mapper: Mapper = map) -> Record:
        cases = [*sightings, *range(subject.sense.rehearsals)]
        return compile_record(subject.catalog, mapper(_Visitor(subject, self.goal), cases))

    def _in_turn(
        self, subjects: list[Subject], executor: Executor | None, progress: Progress | None
    ) -> Iterator[tuple[Skill, list[str]]]:
        """One skill after another, each by all the workers."""
        shared = partial(each, executor=executor, progress=progress)
        for lesson in map(self._lesson, subjects):
            subject, record = lesson.studied(), lesson.record
            if record is None:
                exploring = partial(shared, stage=f"exploring {subject.model.name}")
                record = self.explore(subject, lesson.sightings, exploring)
                if lesson.file:
                    write_record(lesson.file, record)
            strategy = self._strategy(record, partial(shared, stage=f"planning {subject.model.name}"))
            notes = strategy.notes + self._doubts(subject, lesson.sightings)
            # A copy has no tables, which a large library would seldom use.
            yield Skill(subject if len(subjects) <= TABLES_HELD else replace(subject), strategy), notes

    def _side_by_side(
        self, subjects: list[Subject], executor: Executor | None, progress: Progress | None
    ) -> Iterator[tuple[Skill, list[str]]]:
        """Each skill by one worker, which is sent only the examples that it needs."""
        alone, lessons = replace(self, examples=())._alone, map(self._lesson, subjects)
        results = each(
            alone, lessons, executor=executor, progress=progress, stage="learning", total=len(subjects)
        )
        for done, subject in zip(results, subjects, strict=True):
            if done.file and done.record:
                write_record(done.file, done.record)
            yield Skill(replace(subject, look=done.look), done.strategy), done.notes

    def _alone(self, lesson: _Lesson) -> _Learned:
        subject = lesson.studied()
        record = lesson.record or self.explore(subject, lesson.sightings)
        strategy = self._strategy(record)
        notes = strategy.notes + self._doubts(subject, lesson.sightings)
        is_unsaved = lesson.file and not lesson.record
        return _Learned(subject.look, strategy, notes, lesson.file, record if is_unsaved else None)

    def _lesson(self, subject: Subject) -> _Lesson:
        sightings = sightings_of(subject.model, subject.sense_name, self.examples)
        file = record_file(self.records, subject, sightings, self.goal) if self.records else None
        return _Lesson(subject, sightings, file, read_record(file, subject.catalog) if file else None)

    def _strategy(self, record: Record, mapper: Mapper = map) -> Strategy:
        return learn_strategy(record, recall=self.goal.recall, wrong=self.goal.wrong, mapper=mapper)

    def _senses_for(self, model: Model) -> list[str]:
        default = ["depth"] * bool(len(model.mesh.faces)) + ["photo"] * bool(len(model.mesh.edges))
        senses = sorted({SENSE_OF_KIND[kind] for kind in self.kinds}) or default
        if "depth" in senses and not len(model.mesh.faces):
            raise InputError(
                f"'{model.name}' is a wire frame with no faces, so it can be found in photos only"
            )
        return senses

    def _doubts(self, subject: Subject, sightings: list[Sighting]) -> list[str]:
        """A note, if the poses that fit the frames best are mostly not, by the goal, the annotated ones."""
        strains = []
        for sighting in (sighting for sighting in sightings if len(sighting.poses)):
            view = subject.sense.views(sighting.frame, subject.model.diameter)[0]
            context = subject.context(view)
            for truth in view.view_from_frame @ sighting.poses:
                if (fitted := subject.sense.disagreement(context, truth)) is not None:
                    strains.append(float(self.goal.strain(subject.model, fitted[None], truth)[0]))
        if not strains or np.median(strains) <= 1:
            return []
        return [
            f"the goal is finer than the annotations of '{subject.model.name}' agree with the depth: they "
            f"are about {np.median(strains):.1f} times its tolerance apart; loosen the goal or mend the poses"
        ]


def _shared_count(skills: int, executor: Executor | None) -> int:
    """How many of the last skills are each shared among all the workers.

    Threads share all, which keeps one object in memory at a time. Processes take whole skills, which needs
    the least sending, but for a last few that would leave most of them idle.
    """
    if executor is None or isinstance(executor, ThreadPoolExecutor):
        return skills
    workers = worker_count(executor)
    left_over = skills % workers
    return left_over if left_over <= min(workers // 2, MOST_SHARED) else 0


def _model_of(shape: Any, name: str, symmetry: Symmetry | None) -> Model:
    return Model.of(name, shape, symmetry)


@dataclass(eq=False)
class _Visitor:
    """Explores one case. A number stands for that rehearsal."""

    subject: Subject
    goal: Goal
    warm: bool = False

    def __call__(self, case: Sighting | int) -> Visit:
        with _warming:
            if not self.warm:  # so that compiling and cold tables are in no measured cost
                self._visit(0)
                self.warm = True
        return self._visit(case)

    def _visit(self, case: Sighting | int) -> Visit:
        subject = self.subject
        sighting = (
            subject.sense.rehearse(subject.model, subject.target, case) if isinstance(case, int) else case
        )
        return visit(subject.catalog, case_of(subject, self.goal, sighting))
