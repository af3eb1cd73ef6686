"""Learning skills: study each object, explore its cases on many workers, and learn its strategy."""

import hashlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import blaming, read_document, write_document
from apercu.engine.sources import Source
from apercu.errors import ApercuWarning, InputError
from apercu.geometry.symmetry import Symmetry
from apercu.learning.explore import Visit, compile_record, visit
from apercu.learning.record import Record
from apercu.learning.strategy import learn_strategy
from apercu.pose.goal import Example, Goal
from apercu.pose.model import Model
from apercu.pose.sense import SENSE_OF_KIND, Sighting, sense_named
from apercu.pose.skill import Skill, Subject
from apercu.pose.training import case_of, sightings_of
from apercu.threads import Progress

Mapper = Callable[..., Any]
_CHUNKS = 12  # of one object's cases; a worker in another process builds its tables once for each


@dataclass(frozen=True, eq=False)
class Course:
    """What all the objects of one `learn` have in common."""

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
        """The caller's executor gets whole objects if there are several. Threads gain only on cases."""
        progress = progress or (lambda *_: None)
        jobs = [(name, given, symmetries.get(name)) for name, given in models.items()]
        if executor is not None and len(jobs) > 1:
            results = []
            progress("learning", 0, len(jobs))
            for result in executor.map(self._learn_object, jobs):
                results.append(result)
                progress("learning", len(results), len(jobs))
        else:
            threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
            try:
                results = [self._learn_object(job, (executor or threads).map, progress) for job in jobs]
            finally:
                threads.shutdown(cancel_futures=True)
        for note in (note for _, notes in results for note in notes):
            warnings.warn(note, ApercuWarning, stacklevel=3)
        return [skill for skills, _ in results for skill in skills]

    def relearn(self, subject: Subject) -> Skill:
        return self._skill(subject, [], map, None)

    def _learn_object(
        self, job: tuple[str, Any, Symmetry | None], mapper: Mapper = map, progress: Progress | None = None
    ) -> tuple[list[Skill], list[str]]:
        model, skills, notes = Model.of(*job), [], []
        for sense_name in self._senses_for(model):
            sightings = sightings_of(model, sense_name, self.examples)
            subject = Subject(model, sense_name, sense_named(sense_name).study(model, sightings), self.extras)
            skills.append(self._skill(subject, sightings, mapper, progress))
            notes += skills[-1].strategy.notes + self._doubts(subject, sightings)
        return skills, notes

    def _senses_for(self, model: Model) -> list[str]:
        default = ["depth"] * bool(len(model.mesh.faces)) + ["photo"] * bool(len(model.mesh.edges))
        senses = sorted({SENSE_OF_KIND[kind] for kind in self.kinds}) or default
        if "depth" in senses and not len(model.mesh.faces):
            raise InputError(
                f"'{model.name}' is a wire frame with no faces, so it can be found in photos only"
            )
        return senses

    def _skill(
        self, subject: Subject, sightings: list[Sighting], mapper: Mapper, progress: Progress | None
    ) -> Skill:
        file = Path(self.records, f"{self._fingerprint(subject, sightings)}.record") if self.records else None
        if file and file.exists():
            with blaming(file):
                record = Record.from_document(read_document(file)[1], subject.catalog)
        else:
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
            record = self.explore(subject, sightings, mapper, progress)
            if file:
                write_document(file, "exploration record", record.to_document())
        return Skill(subject, learn_strategy(record, recall=self.goal.recall, wrong=self.goal.wrong))

    def explore(
        self,
        subject: Subject,
        sightings: list[Sighting],
        mapper: Mapper = map,
        progress: Progress | None = None,
    ) -> Record:
        stage, cases = f"exploring {subject.model.name}", [*sightings, *range(subject.sense.rehearsals)]
        progress, size = progress or (lambda *_: None), -(-len(cases) // _CHUNKS)
        progress(stage, 0, len(cases))
        visits = _visits(subject, self.goal, [])
        for chunk in mapper(
            partial(_visits, subject, self.goal), [cases[n : n + size] for n in range(0, len(cases), size)]
        ):
            visits += chunk
            progress(stage, len(visits), len(cases))
        return compile_record(subject.catalog, visits)

    def _fingerprint(self, subject: Subject, sightings: list[Sighting]) -> str:
        """Of everything that exploration depends on."""
        model = subject.model
        facts = subject.sense_name, subject.catalog.versions, self.goal.tolerances, str(model.symmetry)
        digest = hashlib.sha256(repr((facts, [(s.name, s.group, s.complete) for s in sightings])).encode())
        arrays = [*model.mesh.to_document().values(), model.symmetry.discrete]
        for s in sightings:
            arrays += [s.poses, s.frame.depth, s.frame.color, s.frame.cloud and s.frame.cloud.points]
            arrays += [s.frame.camera and s.frame.camera.matrix]
        for array in (array for array in arrays if array is not None):
            digest.update(np.ascontiguousarray(array).tobytes())
        return digest.hexdigest()[:24]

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


def _visits(subject: Subject, goal: Goal, cases: Sequence[Sighting | int]) -> list[Visit]:
    """A number stands for that rehearsal."""

    def visited(case: Sighting | int) -> Visit:
        sighting = (
            subject.sense.rehearse(subject.model, subject.target, case) if isinstance(case, int) else case
        )
        return visit(subject.catalog, case_of(subject, goal, sighting))

    if "target" not in vars(subject):  # so that compiling and cold tables are in no measured cost
        visited(0)
    return [visited(case) for case in cases]
