"""One call of `locate`: each object's graph run on each view, and the answers reconciled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import RecognitionGraph
from apercu.engine.runner import Search
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.pose.answers import DIFFERENT, answers_of, apart
from apercu.pose.found import Findings, Found
from apercu.pose.priors import Priors
from apercu.pose.sense import Claim, View
from apercu.pose.skill import Skill

FOLLOWS = 1.0  # diameters that an object may move between frames and still be the same one
SURE = 0.95
WORTH_FOLLOWING = 0.1  # an alternative this likely, beside its answer, is tracked with it


@dataclass(frozen=True, eq=False)
class Request:
    frame: Frame
    sought: Sequence[Skill]
    known: Sequence[Skill]
    wanted: int | None = None
    mask: Array | None = None
    priors: Priors | None = None
    previous: Sequence[Found] = ()
    deadline: float | None = None

    def answer(self) -> Findings:
        findings, sense = Findings(), self.sought[0].subject.sense
        size = min(skill.subject.model.diameter for skill in self.sought)
        for view in sense.views(self.frame, size, self.mask):
            if findings.timed_out:
                break
            claims: list[tuple[Claim, Found]] = []
            for skill in self.sought:
                own = [found for found in findings if found.model is skill.subject.model]
                if self.wanted is None or sum(found.confidence > SURE for found in own) < self.wanted:
                    search = self.search(skill, view)
                    findings.searches.append(search)
                    answers = answers_of(search, view, self.frame, self.guesses(skill))
                    claims += [
                        (Claim(search.context, search.answers["pose"][n], search.log_odds[n]), found)
                        for n, found in enumerate(answers)
                    ]
            claims.sort(key=lambda claim: -claim[0].log_odds)
            winners = (
                sense.contest([claim for claim, _ in claims]) if len(self.sought) > 1 else range(len(claims))
            )
            seen_before = bool(findings)
            findings.add(claims[n][1] for n in winners)
            if seen_before:
                findings[:] = self._once_each(findings)
            findings.timed_out = any(search.timed_out for search in findings.searches)
        findings.lost = self._lost(findings)
        return findings

    def guesses(self, skill: Skill) -> list[Array]:
        """The previous poses of one object, centred."""
        return [self._carried(found, found.camera_from_model) for found in self._previous_of(skill)]

    def _previous_of(self, skill: Skill) -> list[Found]:
        return [found for found in self.previous if found.name == skill.subject.model.name]

    def _carried(self, found: Found, pose: Array) -> Array:
        """One of an earlier answer's poses, centred, and carried along with a camera that has moved."""
        before, now = found.frame.world_from_camera, self.frame.world_from_camera
        centred = pose @ found.model.model_from_centred
        return centred if before is None or now is None else np.linalg.solve(now, before) @ centred

    def search(self, skill: Skill, view: View) -> Search:
        """Follows the previous answers, if there are any. Fewer than were sure start a whole search."""
        previous = self._previous_of(skill)
        poses = [
            self._carried(found, each.camera_from_model)
            for found in previous
            for each in (found, *found.alternatives)
            if each.confidence >= WORTH_FOLLOWING * found.confidence
        ]
        graph = skill.led_by(skill.subject.sense.follower, len(poses)) if poses else skill.strategy.graph
        due = max(sum(sum(each.confidence for each in (f, *f.alternatives)) > SURE for f in previous), 1)
        return self._run(graph, skill, view, poses, due if poses else None)

    def search_near(self, skill: Skill, view: View, guesses: Sequence[Array]) -> Search:
        """Only the route from these centred poses."""
        graph = skill.led_by(skill.subject.sense.tracker, len(guesses))
        return self._run(replace(graph, routes=graph.routes[:1]), skill, view, guesses, 0)

    def _run(
        self, graph: RecognitionGraph, skill: Skill, view: View, poses: Sequence[Array], due: int | None
    ) -> Search:
        rivals = [other for other in self.known if other is not skill]
        context = skill.subject.context(
            view, priors=self.priors, frame=self.frame, previous=poses, rivals=rivals
        )
        return Search(graph, skill.subject.catalog, context).run(self.wanted, deadline=self.deadline, due=due)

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

    def _lost(self, findings: Sequence[Found]) -> list[Found]:
        """Pairs previous answers with new ones, nearest first, and gives those left over."""
        sought = {skill.subject.model.name for skill in self.sought}
        before = [found for found in self.previous if found.name in sought]
        places = [self._carried(found, found.camera_from_model)[:3, 3] for found in before]
        gaps = sorted(
            (
                float(np.linalg.norm(places[old] - now.camera_from_centred[:3, 3])) / now.model.diameter,
                old,
                new,
            )
            for old in range(len(before))
            for new, now in enumerate(findings)
            if now.name == before[old].name
        )
        paired: dict[int, int] = {}
        for gap, old, new in gaps:
            if gap < FOLLOWS and old not in paired and new not in paired.values():
                paired[old] = new
        return [found for old, found in enumerate(before) if old not in paired]


def search_mask(frame: Frame, mask: Any, roi: Sequence[int] | None) -> Array | None:
    """A caller's mask and region of interest as one mask on the frame's pixels, or on its points."""
    if frame.original_camera is None:
        assert frame.cloud is not None
        if roi is not None:
            raise InputError("roi= is a rectangle of an image; for a cloud give priors=Priors(box=...)")
        if mask is not None and np.size(mask) != len(frame.cloud.points):
            raise InputError(
                f"the mask has {np.size(mask)} values, and the cloud {len(frame.cloud.points)} points"
            )
        return None if mask is None else np.ravel(mask) != 0
    masks = [] if mask is None else [frame.rectified(mask)]
    if roi is not None:
        inside = np.zeros((frame.original_camera.height, frame.original_camera.width), bool)
        if len(roi) == 4:
            left, top, right, bottom = (max(int(side), 0) for side in roi)
            inside[top:bottom, left:right] = True
        if not inside.any():
            raise InputError(
                f"roi must be (left, top, right, bottom) in pixels, and meet the image; not {tuple(roi)}"
            )
        masks.append(frame.rectified(inside))
    return np.logical_and.reduce(masks) if masks else None
