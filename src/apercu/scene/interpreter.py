"""`Interpreter`: learns schemas from labelled photos, and interprets new ones."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import write_document
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog, Verifier
from apercu.errors import InputError
from apercu.scene.assembly import Assembly, label_image, settled
from apercu.scene.blackboard import Blackboard
from apercu.scene.classifier import RegionClassifier, first_look
from apercu.scene.course import course_of
from apercu.scene.experts import COOPERATE, VERIFY, Expert, Instance, catalogs, play_round
from apercu.scene.lessons import Trial, learn_classifier
from apercu.scene.network import NETWORK_SOURCES, Network
from apercu.scene.objects import lasting, object_sources
from apercu.scene.photos import (
    MAX_WORKING_PIXELS,
    at_working_size,
    checked_classes,
    checked_pairs,
    checked_photo,
)
from apercu.scene.result import Scene
from apercu.scene.schemas import Hierarchy, Schema, as_schemas, unknown
from apercu.scene.scores import Score
from apercu.scene.teaching import Teacher, commonest
from apercu.threads import Progress, serial_libraries
from apercu.workers import each


@dataclass(frozen=True, eq=False, repr=False)
class Interpreter:
    schemas: Hierarchy
    experts: Sequence[Expert]
    classifier: RegionClassifier
    related: Sequence[int]  # the classes to which relations were learned
    working_pixels: int
    network: Network | None
    photos: int  # that it learned from
    validation: Score | None  # by the classifier's members, on the photos that each had left out
    trials: Sequence[Trial]

    @classmethod
    def learn(
        cls,
        images: Sequence[Array],
        labels: Sequence[Array],
        class_names: Sequence[str],
        *,
        schemas: PathLike | Iterable[Schema] = (),
        network: bool | PathLike = False,
        seed: int = 0,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> "Interpreter":
        """From (h, w, 3) RGB images and their (h, w) numbers of classes, in which 255 is unlabelled.

        `schemas` overrides what would be learned. `network` offers the learner a pretrained DINOv2-small:
        True fetches it from Hugging Face, and a folder or another name there may be given instead.
        """
        written = as_schemas(schemas)
        _check(Hierarchy(checked_classes(class_names), written))
        with course_of(images, labels, class_names, network, seed, progress, executor) as course:
            classifier, trials = learn_classifier(course)
            return cls.taught(Teacher(course, classifier), written, trials)

    @classmethod
    def taught(
        cls, teacher: Teacher, written: Sequence[Schema] = (), trials: Sequence[Trial] = (), **ablation: bool
    ) -> "Interpreter":
        course, taught = teacher.course, teacher.teach(written, **ablation)
        used = any(source.name in teacher.classifier.shared for source in NETWORK_SOURCES)
        return cls(
            taught.hierarchy,
            taught.experts,
            teacher.classifier,
            commonest(course),
            course.working_pixels,
            course.network if used else None,
            len(course.images),
            taught.score if course.validates else None,
            trials,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.schemas.classes

    @cached_property
    def catalogs(self) -> dict[str, Catalog]:
        return catalogs({n: self.classes[n] for n in self.related})

    @cached_property
    def _object_sources(self) -> list[Verifier]:
        return object_sources(self.classes)

    def interpret(self, image: Array, *, pool: Executor | None = None) -> Scene:
        """Schema instances run on the threads of `pool`, if one is given. The result is the same."""
        image = checked_photo(image)
        with serial_libraries():
            inputs: dict[str, Any] = {"classifier": self.classifier, "network": self.network, "asked": {}}
            context = Context(
                ["photo", "network"], image=at_working_size(image, self.working_pixels), **inputs
            )
            first = first_look(context)
            instances = [Instance(*numbered) for numbered in enumerate(self.experts)]
            boards = [Blackboard(first.chances)]
            for round_ in (VERIFY, COOPERATE):
                boards.append(play_round(round_, self.catalogs[round_], instances, context, boards[-1], pool))
            handicaps = np.array([expert.handicap for expert in self.experts])
            objects = settled(self.schemas, handicaps, self._object_sources, context, boards[-1])
        searches = [search for instance in instances for search, _ in instance.searches.values()]
        trace = first.trace + [call for search in searches for call in search.bench.trace]
        context.memo = lasting(context)
        whole = cache(partial(Assembly, self.schemas, instances, self._object_sources, objects, boards[0]))
        shape = image.shape[:2]
        return Scene(
            self.classes,
            label_image(objects, shape),
            trace,
            serial_libraries()(lambda: whole().hypotheses(shape)),
            serial_libraries()(lambda: whole().owners(shape)),
            lambda number: whole().evidence(number),
        )

    def evaluate(
        self,
        images: Sequence[Array],
        labels: Sequence[Array],
        *,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> Score:
        count = len(self.classes)
        pairs = checked_pairs(images, labels, count)
        scores = each(
            self._score, pairs, executor=executor, progress=progress, stage="interpreting", total=len(images)
        )
        return sum(scores, Score(np.zeros((count + 1, count), int)))

    def _score(self, pair: tuple[Array, Array]) -> Score:
        return Score.of_pixels(self.interpret(pair[0]).labels, pair[1], len(self.classes))

    def with_schemas(self, schemas: PathLike | Iterable[Schema]) -> "Interpreter":
        """With these in place of any written before. Hierarchy and evidence apply at once."""
        hierarchy = _check(Hierarchy(self.classes, as_schemas(schemas), self.schemas.learned))
        for name in self.classes:
            if hierarchy[name].sources not in (None, self.schemas[name].sources):
                raise InputError(
                    f"the sources of '{name}' can change only by learning; learn with these schemas"
                )
        return replace(self, schemas=hierarchy)

    def with_network(self, name: PathLike) -> "Interpreter":
        """With its network's weights read from another folder, or another name on Hugging Face."""
        return replace(self, network=self.network and Network(os.fspath(name), self.network.digest))

    def save(self, path: PathLike) -> None:
        write_document(path, "interpreter", self.to_document())

    def to_document(self) -> dict[str, Any]:
        return {
            "schemas": self.schemas.to_document(),
            "experts": [expert.to_document() for expert in self.experts],
            "classifier": self.classifier.to_document(),
            "related": self.related,
            "working_pixels": self.working_pixels,
            "network": self.network and {"name": self.network.name, "digest": self.network.digest},
            "photos": self.photos,
            "validation": self.validation and self.validation.confusion,
            "trials": list(map(asdict, self.trials)),
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Interpreter":
        if not 0 < document["working_pixels"] <= 16 * MAX_WORKING_PIXELS:
            raise ValueError("the working size is out of range")
        return cls(
            _check(Hierarchy.from_document(document["schemas"])),
            [Expert.from_document(expert) for expert in document["experts"]],
            RegionClassifier.from_document(document["classifier"]),
            document["related"],
            document["working_pixels"],
            document["network"] and Network(**document["network"]),
            document["photos"],
            None if document["validation"] is None else Score(document["validation"]),
            [Trial(**trial) for trial in document["trials"]],
        )

    def __getstate__(self) -> dict[str, Any]:
        """Another process makes its own catalogs."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"Interpreter({len(self.classes)} classes, learned from {self.photos} photos)"


def _check(hierarchy: Hierarchy) -> Hierarchy:
    measures = [name for source in object_sources(hierarchy.classes) for name in source.names]
    sources = [
        n for catalog in catalogs({}).values() for n, s in catalog.verifiers.items() if not s.essential
    ]
    for schema in hierarchy.values():
        for test in (*(schema.key or ()), *(schema.secondary or ())):
            if test.measure not in measures:
                raise unknown(test.measure, f"a measure (in schema '{schema.name}')", measures)
        for name in sorted(set(schema.sources or ()) - set(sources)):
            raise unknown(name, f"a further source (in schema '{schema.name}')", sources)
    return hierarchy
