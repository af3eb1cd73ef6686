"""The skills of a `Locator`, each of which may stay in its file until it is needed."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from threading import Lock
from typing import Generic, TypeVar

from apercu.archive.atomic import PathLike
from apercu.archive.document import Document, rebuilding, whole
from apercu.engine.graph import Gate, choices
from apercu.engine.sources import Source, with_installed
from apercu.errors import ApercuWarning, InputError
from apercu.io.strategies import checked_strategy, conforms, needed_among, require
from apercu.learning.strategy import Strategy
from apercu.pose.course import Course
from apercu.pose.goal import Goal
from apercu.pose.model import Model
from apercu.pose.sense import SENSE_OF_KIND
from apercu.pose.skill import FEW, Skill, Subject
from apercu.pose.soundness import check_look, check_model

RETIRED = {"score of rough pose", "surface at 32", "outline at 32"}  # verifiers that older files may name
Value = TypeVar("Value")


class Once(Generic[Value]):
    """A value that is made at the first call, by one thread. What it was made from is then let go."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make, self._lock = make, Lock()

    def __call__(self) -> Value:
        with self._lock:
            value = self._make()
            self._make = lambda: value
            return value


@dataclass(frozen=True, eq=False)
class Entry:
    """One object and one sense."""

    name: str
    sense_name: str
    diameter: Callable[[], float]
    model: Callable[[], Model]
    skill: Callable[[], Skill]

    @classmethod
    def of(cls, skill: Skill) -> "Entry":
        model = skill.subject.model
        return cls(model.name, skill.subject.sense_name, lambda: model.diameter, lambda: model, lambda: skill)


class Models(Mapping[str, Model]):
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._models = {entry.name: entry.model for entry in entries}

    def __getitem__(self, name: str) -> Model:
        return self._models[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._models

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)


def objects_to_save(entries: Sequence[Entry]) -> list[Document]:
    objects: dict[str, Document] = {}
    for entry in entries:
        own = {"model": entry.model().to_document(), "diameter": entry.diameter(), "skills": {}}
        objects.setdefault(entry.name, own)["skills"][entry.sense_name] = entry.skill().to_document()
    return list(objects.values())


def saved_entries(
    objects: list[Document], goal: Goal, sources: Sequence[Source], path: PathLike | None
) -> list[Entry]:
    """What needs no array is checked now, and the rest as it is read."""
    require(objects)
    offered, entries = cache(partial(with_installed, sources)), []
    for saved in objects:
        name, diameter = saved["model"]["name"], saved.get("diameter")
        require(saved["skills"], conforms((name, diameter), tuple[str, float | None]))
        model = Once(partial(_model, saved["model"], path))
        for sense_name, skill in saved["skills"].items():
            if sense_name not in SENSE_OF_KIND.values():
                raise InputError(f"'{name}' was learned for the unknown input {sense_name!r}; upgrade apercu")
            extras = needed_among(offered() if skill["extras"] else (), skill["extras"], f"'{name}'")
            opened = Once(partial(_skill, model, sense_name, skill, extras, goal, path))
            entries.append(Entry(name, sense_name, partial(_diameter, diameter, model), model, opened))
    for entry in entries if len(objects) <= FEW else ():
        entry.skill()
    return entries


def _diameter(saved: float | None, model: Callable[[], Model]) -> float:
    return saved or model().diameter


def _model(saved: Document, path: PathLike | None) -> Model:
    with rebuilding(path) if path else nullcontext():
        model = Model.from_document(whole(saved))
        check_model(model)
        return model


def _migrated(strategy: Strategy) -> Strategy:
    """A gate that asked a retired verifier lets all its rows through, which costs time and loses none."""

    def opened(gate: Gate) -> Gate:
        return (
            replace(gate, tree=True) if {c.feature.verifier for c in choices(gate.tree)} & RETIRED else gate
        )

    steps = tuple(replace(step, inputs=tuple(map(opened, step.inputs))) for step in strategy.graph.steps)
    versions = {name: version for name, version in strategy.versions.items() if name not in RETIRED}
    return replace(strategy, graph=replace(strategy.graph, steps=steps), versions=versions)


def _skill(
    model: Callable[[], Model],
    sense_name: str,
    saved: Document,
    extras: tuple[Source, ...],
    goal: Goal,
    path: PathLike | None,
) -> Skill:
    """A strategy whose built-in sources have since changed is relearned, with a warning."""
    with rebuilding(path) if path else nullcontext():
        subject = Subject(model(), sense_name, whole(saved["look"]), extras)
        check_look(subject.model, sense_name, subject.look)
        strategy = _migrated(Strategy.from_document(whole(saved["strategy"])))
        if strategy.versions.items() <= subject.catalog.versions.items():
            return Skill(subject, checked_strategy(strategy, subject.catalog))
        note = f"relearning '{subject.model.name}', whose sources have changed; save it again to skip this"
        warnings.warn(note, ApercuWarning, stacklevel=2)
        return Course(goal).relearn(subject)
