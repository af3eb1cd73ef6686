"""One call of `locate`: which searches are run on each view."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.geometry.frame import Frame
from apercu.pose.answers import answer_of
from apercu.pose.found import Findings, Found
from apercu.pose.library import Entry
from apercu.pose.priors import Priors
from apercu.pose.reconciling import claims_of, once_each, winners
from apercu.pose.sense import Claim, Shortlist, View
from apercu.pose.skill import Skill
from apercu.pose.tracking import SURE, Track

SURE_ODDS = np.log(SURE / (1 - SURE))
SEVERAL = 3  # copies of a shortlisted object, from which it is given a whole search of its own
NEAR_MISS = 3.0  # log-odds under an answer's, down to which a shortlisted pose's place is searched again
MOST_DOUBTS, ROUTES_AGAIN = 3, 5  # such poses of one object, and the routes of that search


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
            sure, seen_before = Counter(f.name for f in findings if f.confidence > SURE), bool(findings)
            searches = self._searches(view, done={name for name in sure if sure[name] == self.wanted})
            findings.searches += searches
            for search, place, beaten in winners(searches):
                before = self._track(search.context.model.name).poses
                findings.add([answer_of(search, place, view, self.frame, before, beaten)])
            if seen_before:
                findings[:] = once_each(findings, self.wanted)
            findings.timed_out = self._is_late() if self.shortlist else any(s.timed_out for s in searches)
        for name in (skill.name for skill in self.sought if self.previous):
            findings.lost += self._track(name).lost([found for found in findings if found.name == name])
        findings.lost.sort(key=self.previous.index)
        return findings

    def refined(self, guess: Array) -> Found | None:
        """The best answer of the route from this centred pose."""
        (skill,), answers = self.sought, []
        graph = skill.led_by({skill.subject.sense.tracker: 1}, others=0)
        for view in skill.subject.sense.views(self.frame, skill.subject.model.diameter):
            context = self._context(
                skill, view, previous=[guess], held=[guess], rivals=self._rivals_of(skill)
            )
            if (search := Search(graph, skill.subject.catalog, context).run(1, due=0)).answers:
                answers.append(answer_of(search, 0, view, self.frame, [guess], {}))
        return max(answers, key=lambda found: found.confidence, default=None)

    def _searches(self, view: View, done: set[str]) -> list[Search]:
        """With a shortlist, a whole search is for what is heaped, or found by a user's source."""
        own = {name for name, count in Counter(f.name for f in self.previous).items() if count >= SEVERAL}
        own |= {skill.name for skill in self.sought if not self.shortlist or skill.own_sources}
        searches = [self._whole(skill, view) for skill in self.sought if skill.name in own - done]
        if self.shortlist:
            searches += self._shortlisted(self.shortlist, view, own | done, _sure(searches))
        return searches

    def _whole(self, skill: Skill, view: View) -> Search:
        """The object's graph, led by a route from its previous answers if there are any."""
        starts = (track := self._track(skill.name)).starts
        context = self._context(skill, view, previous=starts, held=track.poses, rivals=self._rivals_of(skill))
        graph = skill.led_by({skill.subject.sense.follower: len(starts)})
        search = Search(graph, skill.subject.catalog, context)
        return search.run(self.wanted, deadline=self.deadline, due=track.due if starts else None)

    def _shortlisted(
        self, shortlist: Shortlist, view: View, passed: set[str], sure: list[Claim]
    ) -> list[Search]:
        """A route for each object that is tracked or on the list, and then more where that leaves doubt.

        A verdict's levels were learned on whole searches, which come at each pose from many sides.
        """
        tracked = {found.name for found in self.previous} - passed
        searches = {skill: self._brief(skill, view, {}) for skill in self.sought if skill.name in tracked}
        contexts = [self._context(skill, view) for skill in self.sought]
        for number, poses in shortlist(contexts, sure + _sure(searches.values()), self.deadline).items():
            if (skill := self.sought[number]).name not in passed and not (searches and self._is_late()):
                searches[skill] = self._brief(skill, view, {shortlist.generator: len(poses)}, poses)
        sure = sure + _sure(searches.values())
        for skill, search in searches.items():
            if len(own := _sure([search])) == self.wanted or self._is_late():
                continue
            if len(own) >= SEVERAL:
                searches[skill] = self._whole(skill, view)
            elif doubts := _doubts(search, sure):
                searches[skill] = self._again(skill, view, shortlist, own + doubts)
        return [*searches.values()]

    def _brief(
        self, skill: Skill, view: View, leads: dict[str, int], listed: Array | tuple[()] = ()
    ) -> Search:
        """Only the routes from the object's previous answers, and from its `listed` poses."""
        starts = (track := self._track(skill.name)).starts
        context = self._context(skill, view, previous=starts, held=track.poses, shortlisted=listed)
        graph = skill.led_by({skill.subject.sense.follower: len(starts)} | leads, others=0)
        return Search(graph, skill.subject.catalog, context).run(self.wanted, due=0)

    def _again(self, skill: Skill, view: View, shortlist: Shortlist, claims: list[Claim]) -> Search:
        """These poses, and the object's last few routes on their pixels alone."""
        poses, held = np.array([claim.pose for claim in claims]), self._track(skill.name).poses
        context = self._context(skill, view, shortlisted=poses, held=held)
        context = context.narrowed(["one of many"], mask=shortlist.pixels_of(claims))
        graph = skill.led_by({shortlist.generator: len(claims)}, ROUTES_AGAIN)
        return Search(graph, skill.subject.catalog, context).run(self.wanted, deadline=self.deadline)

    def _context(self, skill: Skill, view: View, **given: Any) -> Context:
        return skill.subject.context(view, priors=self.priors, frame=self.frame, **given)

    def _rivals_of(self, skill: Skill) -> list[Entry]:
        return [other for other in self.known if other.name != skill.name]

    def _track(self, name: str) -> Track:
        return Track(self.frame, [found for found in self.previous if found.name == name])

    def _is_late(self) -> bool:
        return self.deadline is not None and monotonic() > self.deadline


def _sure(searches: Iterable[Search]) -> list[Claim]:
    return [claim for search in searches for claim in claims_of(search) if claim.log_odds > SURE_ODDS]


def _doubts(search: Search, sure: Sequence[Claim]) -> list[Claim]:
    """The likeliest poses that are nearly answers, or barely so, and that no `sure` one excludes."""
    least, judged = search.verdict.accept - NEAR_MISS if search.verdict else np.inf, search.judged
    rows = sorted((row for row in judged if least < judged[row] <= SURE_ODDS), key=lambda row: -judged[row])
    poses = search.bench.store[search.catalog.goal].columns.get("pose", ())
    claims = [Claim(search.context, poses[row], judged[row]) for row in rows[:MOST_DOUBTS]]
    return [claim for claim in claims if len(sure) in search.context.sense.contest([*sure, claim])]
