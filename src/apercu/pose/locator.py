"""The `Locator`: learn once, then find poses."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from functools import lru_cache
from numbers import Integral
from threading import Lock
from time import monotonic
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.archive.document import Document, write_document
from apercu.engine.sources import Source, with_installed
from apercu.errors import ApercuWarning, InputError
from apercu.geometry.frame import Frame
from apercu.geometry.poses import checked_pose
from apercu.geometry.symmetry import Symmetry
from apercu.learning.strategy import Strategy
from apercu.pose.course import Course
from apercu.pose.found import Findings, Found
from apercu.pose.goal import Example, Goal
from apercu.pose.library import Entry, Models, objects_to_save, saved_entries
from apercu.pose.priors import Priors
from apercu.pose.region import search_mask
from apercu.pose.request import Request
from apercu.pose.scale import checked_for_scale
from apercu.pose.sense import SENSE_OF_KIND, Shortlist
from apercu.pose.skill import FEW, Skill
from apercu.pose.training import named_and_grouped
from apercu.threads import Progress


class Locator:
    """Finds known objects. It keeps only tables between calls, so several threads may share one."""

    def __init__(self, skills: Iterable[Skill | Entry], goal: Goal) -> None:
        self.entries = tuple(Entry.of(skill) if isinstance(skill, Skill) else skill for skill in skills)
        self.goal, self.models = goal, Models(self.entries)
        self._shortlist, self._indexing = lru_cache(2)(_shortlist_for), Lock()

    @property
    def skills(self) -> tuple[Skill, ...]:
        return tuple(entry.skill() for entry in self.entries)

    @classmethod
    def learn(
        cls,
        models: Mapping[str, Any],
        *,
        examples: Iterable[Example] = (),
        goal: Goal | None = None,
        inputs: Iterable[str] | None = None,
        symmetries: Mapping[str, Symmetry] | None = None,
        sources: Sequence[Source] = (),
        records: PathLike | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> "Locator":
        """Learns the cheapest strategy that meets `goal` for each model: a mesh or a scan, in metres.

        `inputs` are the kinds of frame to prepare for: "depth", "cloud" or "photo". By default they are
        those of the examples; with none, depth and clouds, and photos too for a model with edges.
        `symmetries` replace those found from the shapes. `sources` join the built-in ones. What is
        explored is kept in the folder `records`, so that an interrupted call resumes, and another `recall`
        needs no new exploration. `executor` is any of `concurrent.futures`; the default is threads.
        """
        goal, examples, symmetries = goal or Goal(), list(examples), symmetries or {}
        if not isinstance(models, Mapping) or not models or not all(isinstance(name, str) for name in models):
            raise InputError('models must be a dictionary of at least one object, such as {"mug": mesh}')
        if not all(isinstance(example, Example) for example in examples):
            raise InputError("examples must be a list of apercu.Example(frame, poses={name: [pose]})")
        named = {name for example in examples for name in example.poses}
        _check_names(symmetries, models)
        _check_names(() if named & models.keys() else named, models)
        kinds = (
            [inputs] if isinstance(inputs, str) else inputs or {example.frame.kind for example in examples}
        )
        _check_names(kinds, SENSE_OF_KIND, "kind of input")
        course = Course(goal, named_and_grouped(examples), tuple(kinds), with_installed(sources), records)
        return cls(course.learn_all(models, symmetries, executor, progress), goal)

    def locate(
        self,
        frame: Frame,
        *,
        objects: Iterable[str] | None = None,
        max_instances: int | None = None,
        mask: Any = None,
        roi: Sequence[int] | None = None,
        priors: Priors | None = None,
        previous: Iterable[Found] | Found | None = None,
        timeout: float | None = None,
    ) -> Findings:
        """Every instance of `objects` (by default all), or at most `max_instances` of each, surest first.

        The search starts only within `mask` (of pixels or points) and `roi` (left, top, right, bottom).
        `previous` answers are tried first, which tracks them. After `timeout` seconds the best verified
        answers so far are returned.
        """
        if timeout is not None and not timeout >= 0:
            raise InputError(f"timeout must be a number of seconds, 0 or more; not {timeout}")
        deadline = None if timeout is None else monotonic() + timeout
        if max_instances is not None and not (isinstance(max_instances, Integral) and max_instances >= 1):
            raise InputError(
                f"max_instances must be a whole number from 1, or None for all; not {max_instances}"
            )
        sought, known = self._skills_for(frame, objects)
        if not sought:
            return Findings()
        before = [previous] if isinstance(previous, Found) else list(previous or ())
        mask, shortlist = search_mask(frame, mask, roi), None
        if len(sought) > FEW:
            with self._indexing:
                shortlist = self._shortlist(*sought)
        request = Request(frame, sought, known, max_instances, mask, priors, before, deadline, shortlist)
        findings = checked_for_scale(request, request.answer())
        for note in findings.notes:
            warnings.warn(note, ApercuWarning, stacklevel=2)
        return findings

    def refine(self, frame: Frame, name: str, guess: Any) -> Found | None:
        """The verified pose near a camera-from-model `guess`, or None if the object is not there."""
        (skill,), known = self._skills_for(frame, [name])
        start = checked_pose(guess, "the guess") @ skill.subject.model.model_from_centred
        return Request(frame, [skill], known, 1).refined(start)

    def strategy(self, name: str, kind: str | None = None) -> Strategy:
        """An object's learned graph, with its cross-validated recall and predicted time."""
        _check_names([name], self.models)
        own = {entry.sense_name: entry.skill().strategy for entry in self.entries if entry.name == name}
        _check_names(
            [kind] if kind else [], [k for k, sense in SENSE_OF_KIND.items() if sense in own], "kind of input"
        )
        return own[SENSE_OF_KIND[kind]] if kind else next(iter(own.values()))

    def __or__(self, other: "Locator") -> "Locator":
        """A locator for the objects of both, with nothing relearned. Where names clash, `other` wins."""
        kept = [entry for entry in self.entries if entry.name not in other.models]
        return Locator([*kept, *other.entries], self.goal)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is sent what a file would hold, and rebuilds the tables."""
        extras = {source.name: source for skill in self.skills for source in skill.subject.extras}
        return Locator.from_document, (self.to_document(), list(extras.values()))

    def __repr__(self) -> str:
        return f"Locator({', '.join(map(repr, self.models))})"

    def _skills_for(self, frame: Frame, objects: Iterable[str] | None) -> tuple[list[Skill], list[Entry]]:
        """Those that are sought, and all that suit the frame."""
        if not isinstance(frame, Frame):
            raise InputError(f"give an apercu.Frame, not {type(frame).__name__}")
        known = {entry.name: entry for entry in self.entries if entry.sense_name == SENSE_OF_KIND[frame.kind]}
        names = (
            [objects]
            if isinstance(objects, str)
            else list(dict.fromkeys(known or self.models if objects is None else objects))
        )
        _check_names(names, self.models)
        for name in (name for name in names if name not in known):
            raise InputError(
                f"'{name}' was not learned for a {frame.kind}; learn it with '{frame.kind}' among its inputs"
            )
        return [known[name].skill() for name in names], list(known.values())

    def save(self, path: PathLike) -> None:
        write_document(path, "locator", self.to_document())

    def to_document(self) -> Document:
        return {"goal": asdict(self.goal), "objects": objects_to_save(self.entries)}

    @classmethod
    def from_document(
        cls, document: Document, sources: Sequence[Source] = (), path: PathLike | None = None
    ) -> "Locator":
        """The document's arrays may be unread. What is later found wrong with them is blamed on `path`."""
        goal = Goal(**document["goal"])
        return cls(saved_entries(document["objects"], goal, sources, path), goal)


def _shortlist_for(*skills: Skill) -> Shortlist | None:
    return skills[0].subject.sense.shortlist([skill.subject for skill in skills])


def _check_names(given: Iterable[str], known: Iterable[str], what: str = "object") -> None:
    known = list(dict.fromkeys(known))
    for name in sorted(set(given).difference(known), key=str):
        raise InputError(
            f"unknown {what} {name!r}; use one of: {', '.join(known[:20])}{' ...' * (len(known) > 20)}"
        )
