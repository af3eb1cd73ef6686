"""One call of `locate`: the objects' graphs run on each view, and the answers reconciled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.geometry.frame import Frame
from apercu.pose.answers import DIFFERENT, answer_of, apart
from apercu.pose.found import Findings, Found
from apercu.pose.library import Entry
from apercu.pose.priors import Priors
from apercu.pose.sense import Claim, Shortlist, View
from apercu.pose.skill import Skill
from apercu.pose.tracking import SURE, Track

SURE_ODDS = np.log(SURE / (1 - SURE))
SEVERAL = 3  # copies of a shortlisted object, from which it is given a whole search of its own


@dataclass(frozen=True, eq=False)
class Request:
    frame: Frame
    sought: Sequence[Skill]
    known: Sequence[Entry] = ()
    wanted: int | None = None
    mask: Array | None = None
    priors: Priors | None = None
    previous: Sequence[Found] = ()
    deadline: float | None = None
    shortlist: Shortlist | None = None  # of all that are sought

    def answer(self) -> Findings:
        findings, sense = Findings(), self.sought[0].subject.sense
        size = min(skill.subject.model.diameter for skill in self.sought)
        for view in sense.views(self.frame, size, self.mask):
            if findings.timed_out:
                break
            sure = Counter(found.name for found in findings if found.confidence > SURE)
            searches = self._searches(view, done={name for name in sure if sure[name] == self.wanted})
            seen_before = bool(findings)
            findings.searches += searches
            findings.add(self._winners(searches, view))
            if seen_before:
                findings[:] = self._once_each(findings)
            findings.timed_out = any(s.timed_out for s in searches) or bool(
                self.shortlist and self._is_late()
            )
        tracked = {found.name for found in self.previous} & {skill.name for skill in self.sought}
        lost = [
            old for name in tracked for old in self._track(name).lost([f for f in findings if f.name == name])
        ]
        findings.lost = [found for found in self.previous if found in lost]
        return findings

    def refined(self, guess: Array) -> Found | None:
        """The best answer of the route from this centred pose."""
        (skill,), answers = self.sought, []
        for view in skill.subject.sense.views(self.frame, skill.subject.model.diameter):
            context = self._context(skill, view, previous=[guess], rivals=self._rivals_of(skill))
            if (search := self._led(skill, context, skill.subject.sense.tracker, 1)).answers:
                answers.append(answer_of(search, 0, view, self.frame, [guess]))
        return max(answers, key=lambda found: found.confidence, default=None)

    def _searches(self, view: View, done: set[str]) -> list[Search]:
        """With a shortlist, an object has a whole search only if it is tracked, or comes in numbers."""
        own = {each.name for each in (self.previous if self.shortlist else self.sought)}
        searches = [self._whole(skill, view) for skill in self.sought if skill.name in own - done]
        if self.shortlist is None:
            return searches
        known = [claim for search in searches for claim in _claims(search) if claim.log_odds > SURE_ODDS]
        contexts = [self._context(skill, view) for skill in self.sought]
        for number, poses in self.shortlist(contexts, known, self.deadline).items():
            if (skill := self.sought[number]).name in own | done or (searches and self._is_late()):
                continue
            context = self._context(skill, view, shortlisted=poses)
            search = self._led(skill, context, self.shortlist.generator, len(poses))
            heaped = np.sum(search.log_odds > SURE_ODDS) >= SEVERAL and len(search.answers) != self.wanted
            searches.append(self._whole(skill, view) if heaped and not self._is_late() else search)
        return searches

    def _whole(self, skill: Skill, view: View) -> Search:
        """The object's graph, led by a route from its previous answers if there are any."""
        track = self._track(skill.name)
        context = self._context(skill, view, previous=(starts := track.starts), rivals=self._rivals_of(skill))
        graph = skill.led_by(skill.subject.sense.follower, len(starts)) if starts else skill.strategy.graph
        search = Search(graph, skill.subject.catalog, context)
        return search.run(self.wanted, deadline=self.deadline, due=track.due if starts else None)

    def _led(self, skill: Skill, context: Context, generator: str, count: int) -> Search:
        """Only the route from the poses that this generator is given."""
        graph = skill.led_by(generator, count)
        search = Search(replace(graph, routes=graph.routes[:1]), skill.subject.catalog, context)
        return search.run(self.wanted, due=0)

    def _context(self, skill: Skill, view: View, **given: Any) -> Context:
        return skill.subject.context(view, priors=self.priors, frame=self.frame, **given)

    def _rivals_of(self, skill: Skill) -> list[Entry]:
        return [other for other in self.known if other.name != skill.name]

    def _track(self, name: str) -> Track:
        return Track(self.frame, [found for found in self.previous if found.name == name])

    def _is_late(self) -> bool:
        return self.deadline is not None and monotonic() > self.deadline

    def _winners(self, searches: Sequence[Search], view: View) -> list[Found]:
        entrants = [(claim, search, n) for search in searches for n, claim in enumerate(_claims(search))]
        entrants.sort(key=lambda entrant: -entrant[0].log_odds)
        if len(searches) > 1:
            entrants = [entrants[n] for n in searches[0].context.sense.contest([e[0] for e in entrants])]
        return [
            answer_of(search, place, view, self.frame, self._track(search.context.model.name).poses)
            for _, search, place in entrants
        ]

    def _once_each(self, findings: Sequence[Found]) -> list[Found]:
        """Views of one cloud overlap, so the surest answer in each place stands."""
        kept: list[Found] = []
        for found in findings:
            pose, model = found.camera_from_centred, found.model
            thickness = np.ptp(model.mesh.extremes, axis=0).min()
            crowded = any(
                np.linalg.norm(other.camera_from_centred[:3, 3] - pose[:3, 3]) < 0.4 * thickness
                or (other.model is model and apart(model, other.camera_from_centred, pose) < DIFFERENT)
                for other in kept
            )
            if not crowded and sum(other.model is model for other in kept) != self.wanted:
                kept.append(found)
        return kept


def _claims(search: Search) -> list[Claim]:
    poses = search.answers["pose"] if search.answers else ()
    return [Claim(search.context, pose, odds) for pose, odds in zip(poses, search.log_odds, strict=True)]
