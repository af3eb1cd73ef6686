"""`ShapeClassifier`: classes, part names and missing parts, from a few meshes, scans or compounds."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Self

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import Document, write_document
from apercu.arrays import Array, checked
from apercu.errors import InputError
from apercu.shape.analysis import Analysis, analyzed
from apercu.shape.cascade import Cascade, lesson_of, normalised
from apercu.shape.compound import Compound
from apercu.shape.estimator import Classifier, NotFittedError
from apercu.shape.given import Given
from apercu.shape.knowledge import Knowledge, read_knowledge
from apercu.shape.learners import check_learner
from apercu.shape.network import Network
from apercu.shape.signatures import Signatures
from apercu.threads import Progress, serial_libraries
from apercu.workers import each


def _listed(shapes: Any) -> list[Any]:
    is_one = isinstance(shapes, str | os.PathLike | Compound) or not isinstance(shapes, Iterable)
    if is_one or (isinstance(shapes, np.ndarray) and shapes.ndim == 2):
        raise InputError("expected a list of shapes, and got one; put it in a list")
    return list(shapes)


class ShapeClassifier(Classifier):
    """Learns classes from one or more shapes each, in scikit-learn's manner.

    A shape is a file, (n, 3) points, a mesh, or a list of cylinders. Pose and size are ignored, unless
    `use_size` says that all shapes share a unit, or `up` gives the direction that is up in all of them.
    `learner` says how cylinders get their labels: "supervised", "competitive" or "proportional".
    `knowledge` is a TOML file or a `Knowledge`.
    """

    classes_: Array

    def __init__(
        self,
        *,
        learner: str = "supervised",
        knowledge: Knowledge | PathLike | None = None,
        use_size: bool = False,
        up: Sequence[float] | Array | None = None,
    ) -> None:
        self.learner, self.knowledge, self.use_size, self.up = learner, knowledge, use_size, up

    def fit(
        self,
        shapes: Any,
        classes: Any,
        parts: Any = None,
        *,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """`parts` gives each shape None, or a name for each of its points, faces, vertices or cylinders."""
        up = None if self.up is None else checked(self.up, "up", (3,))
        if up is not None and not 0 < np.linalg.norm(up) < np.inf:
            raise InputError("up must be a direction, such as (0, 0, 1)")
        knowledge = (
            self.knowledge if isinstance(self.knowledge, Knowledge | None) else read_knowledge(self.knowledge)
        )
        cascade = Cascade(
            Network(knowledge),
            Signatures(),
            bool(self.use_size),
            None if up is None else up / np.linalg.norm(up),
        )
        return self._learn(cascade, [], shapes, classes, parts, executor, progress)

    def partial_fit(
        self,
        shapes: Any,
        classes: Any,
        parts: Any = None,
        *,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Adds examples, of old classes or new ones, without the earlier shapes."""
        if not hasattr(self, "classes_"):
            return self.fit(shapes, classes, parts, executor=executor, progress=progress)
        return self._learn(self._cascade, self.classes_.tolist(), shapes, classes, parts, executor, progress)

    def _learn(
        self,
        cascade: Cascade,
        old: list[Any],
        shapes: Any,
        classes: Any,
        parts: Any,
        executor: Executor | None,
        progress: Progress | None,
    ) -> Self:
        shapes, classes = _listed(shapes), np.atleast_1d(np.asarray(classes, object)).tolist()
        classes = [label.item() if isinstance(label, np.generic) else label for label in classes]
        parts = [None] * len(shapes) if parts is None else list(parts)
        if not len(shapes) == len(classes) == len(parts) > 0:
            raise InputError(
                f"got {len(shapes)} shapes, {len(classes)} classes and {len(parts)} lists of parts; "
                "give one of each for every example"
            )
        kinds = {type(label) for label in old + classes}
        if len(kinds) > 1 or not kinds <= {str, int, bool, float} or any(label != label for label in classes):
            raise InputError("classes must be all text, or all numbers of one kind, and none missing")
        check_learner(self.learner)
        lessons = each(
            partial(lesson_of, cascade.up),
            shapes,
            parts,
            read=Given.read,
            executor=executor,
            progress=progress,
            stage="Learning shapes",
        )
        cascade.add(list(lessons), [*map(str, classes)], self.learner)
        return self._adopt(cascade, old + classes)

    def _adopt(self, cascade: Cascade, classes: list[Any]) -> Self:
        self._cascade, self.classes_ = cascade, np.unique(classes)
        row = {label: number for number, label in enumerate(sorted(cascade.signatures.classes))}
        self._rows = np.array([row[str(label)] for label in self.classes_.tolist()])
        return self

    @property
    def cascade_(self) -> Cascade:
        """All that it has learned."""
        if not hasattr(self, "classes_"):
            raise NotFittedError("this classifier has learned nothing yet; call fit first")
        return self._cascade

    @property
    def held_out_accuracy_(self) -> float | None:
        """Of the surface evidence, on examples held out whole and damaged; None with one example a class."""
        return self.cascade_.calibration.accuracy

    def predict_proba(self, shapes: Any, *, executor: Executor | None = None) -> Array:
        """(shapes, classes) probabilities, in the order of `classes_`."""
        cascade = self.cascade_
        cascade.calibration  # noqa: B018 - once, and not in every thread
        scores = each(cascade.scores, _listed(shapes), read=Given.read, executor=executor)
        return np.reshape([normalised(row)[self._rows] for row in scores], (-1, len(self.classes_)))

    def predict(self, shapes: Any, *, executor: Executor | None = None) -> Array:
        """The likeliest class of each shape. Only `analyze` can answer "none of these"."""
        likeliest = self.predict_proba(shapes, executor=executor).argmax(axis=1)
        return self.classes_[likeliest]

    def analyze(self, shape: Any, label: Any = None) -> Analysis:
        """The whole cascade on one shape. Give `label` when its class is known."""
        cascade = self.cascade_
        if label is not None and str(label) not in cascade.signatures.classes:
            raise InputError(f"{label!r} is not a learned class; use one of `classes_`")
        names = {str(name): name for name in self.classes_.tolist()}
        with serial_libraries():
            return analyzed(
                cascade,
                shape if isinstance(shape, Given) else Given(shape),
                names,
                None if label is None else str(label),
            )

    def save(self, path: PathLike) -> None:
        write_document(path, "classifier", self.to_document())

    def to_document(self) -> Document:
        cascade = self.cascade_.to_document()
        return {"classes": self.classes_.tolist(), "learner": self.learner, "cascade": cascade}

    @classmethod
    def from_document(cls, document: Document) -> Self:
        cascade = Cascade.from_document(document["cascade"])
        classifier = cls(learner=document["learner"], use_size=cascade.use_size, up=cascade.up)
        return classifier._adopt(cascade, document["classes"])
