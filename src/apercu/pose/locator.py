"""The `Locator`: learn once, then find poses."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from numbers import Integral
from time import monotonic
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.archive.document import Document, write_document
from apercu.engine.sources import Source, with_installed
from apercu.errors import ApercuWarning, InputError
from apercu.geometry.frame import Frame
from apercu.geometry.poses import checked_pose
from apercu.geometry.symmetry import Symmetry
from apercu.io.strategies import checked_strategy, needed_among, require
from apercu.learning.strategy import Strategy
from apercu.pose.answers import answers_of
from apercu.pose.course import Course
from apercu.pose.found import Findings, Found
from apercu.pose.goal import Example, Goal
from apercu.pose.model import Model
from apercu.pose.priors import Priors
from apercu.pose.request import Request, search_mask
from apercu.pose.scale import checked_for_scale
from apercu.pose.sense import SENSE_OF_KIND
from apercu.pose.skill import Skill, Subject
from apercu.pose.soundness import check_look, check_model
from apercu.pose.training import named_and_grouped
from apercu.threads import Progress


class Locator:
    """Finds known objects. It keeps nothing between calls, so several threads may share one."""

    def __init__(self, skills: Iterable[Skill], goal: Goal) -> None:
        self.skills, self.goal = tuple(skills), goal
        self.models = {skill.subject.model.name: skill.subject.model for skill in self.skills}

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
        request = Request(
            frame, sought, known, max_instances, search_mask(frame, mask, roi), priors, before, deadline
        )
        findings = checked_for_scale(request, request.answer())
        for note in findings.notes:
            warnings.warn(note, ApercuWarning, stacklevel=2)
        return findings

    def refine(self, frame: Frame, name: str, guess: Any) -> Found | None:
        """The verified pose near a camera-from-model `guess`, or None if the object is not there."""
        (skill,), known = self._skills_for(frame, [name])
        model, request = skill.subject.model, Request(frame, [skill], known, 1)
        start = checked_pose(guess, "the guess") @ model.model_from_centred
        answers = (
            found
            for view in skill.subject.sense.views(frame, model.diameter)
            for found in answers_of(request.search_near(skill, view, [start]), view, frame, [start])
        )
        return max(answers, key=lambda found: found.confidence, default=None)

    def strategy(self, name: str, kind: str | None = None) -> Strategy:
        """An object's learned graph, with its cross-validated recall and predicted time."""
        _check_names([name], self.models)
        own = {
            skill.subject.sense_name: skill.strategy
            for skill in self.skills
            if skill.subject.model.name == name
        }
        _check_names(
            [kind] if kind else [], [k for k, sense in SENSE_OF_KIND.items() if sense in own], "kind of input"
        )
        return own[SENSE_OF_KIND[kind]] if kind else next(iter(own.values()))

    def __or__(self, other: "Locator") -> "Locator":
        """A locator for the objects of both, with nothing relearned. Where names clash, `other` wins."""
        kept = [skill for skill in self.skills if skill.subject.model.name not in other.models]
        return Locator([*kept, *other.skills], self.goal)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is sent what a file would hold, and rebuilds the tables."""
        extras = {source.name: source for skill in self.skills for source in skill.subject.extras}
        return Locator.from_document, (self.to_document(), list(extras.values()))

    def __repr__(self) -> str:
        return f"Locator({', '.join(map(repr, self.models))})"

    def _skills_for(self, frame: Frame, objects: Iterable[str] | None) -> tuple[list[Skill], list[Skill]]:
        """Those that are sought, and all that suit the frame."""
        if not isinstance(frame, Frame):
            raise InputError(f"give an apercu.Frame, not {type(frame).__name__}")
        known = {
            s.subject.model.name: s for s in self.skills if s.subject.sense_name == SENSE_OF_KIND[frame.kind]
        }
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
        return [known[name] for name in names], list(known.values())

    def save(self, path: PathLike) -> None:
        write_document(path, "locator", self.to_document())

    def to_document(self) -> Document:
        objects = [
            {
                "model": model.to_document(),
                "skills": {
                    s.subject.sense_name: s.to_document() for s in self.skills if s.subject.model is model
                },
            }
            for model in self.models.values()
        ]
        return {"goal": asdict(self.goal), "objects": objects}

    @classmethod
    def from_document(cls, document: Document, sources: Sequence[Source] = ()) -> "Locator":
        """A strategy whose built-in sources have since changed is relearned, with a warning."""
        goal, skills = Goal(**document["goal"]), []
        require(document["objects"])
        for entry in document["objects"]:
            model = Model.from_document(entry["model"])
            check_model(model)
            require(entry["skills"])
            for sense_name, saved in entry["skills"].items():
                _check_names([sense_name], SENSE_OF_KIND.values(), "kind of input")
                check_look(model, sense_name, saved["look"])
                offered = with_installed(sources) if saved["extras"] else ()
                extras = needed_among(offered, saved["extras"], f"'{model.name}'")
                subject = Subject(model, sense_name, saved["look"], extras)
                if saved["strategy"]["versions"].items() <= subject.catalog.versions.items():
                    strategy = Strategy.from_document(saved["strategy"])
                    skills.append(Skill(subject, checked_strategy(strategy, subject.catalog)))
                    continue
                warnings.warn(
                    f"relearning '{model.name}', whose sources have changed; save it again to skip this",
                    ApercuWarning,
                    stacklevel=3,
                )
                skills.append(Course(goal).relearn(subject))
        return cls(skills, goal)


def _check_names(given: Iterable[str], known: Iterable[str], what: str = "object") -> None:
    known = list(dict.fromkeys(known))
    for name in sorted(set(given).difference(known), key=str):
        raise InputError(
            f"unknown {what} {name!r}; use one of: {', '.join(known[:20])}{' ...' * (len(known) > 20)}"
        )
