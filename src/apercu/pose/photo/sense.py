"""The sense that serves photos."""

from collections.abc import Sequence

import cv2
import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog, Trust
from apercu.geometry.frame import Frame
from apercu.pose.model import Model
from apercu.pose.photo import judging, line_route, look_route, stereo_route
from apercu.pose.photo.outlines import outline, overlap
from apercu.pose.photo.polishing import polish_in_the_photo
from apercu.pose.photo.rehearsal import rehearsal
from apercu.pose.photo.target import Target, look_of
from apercu.pose.sense import Claim, Sense, Sighting, View

SAME_THING = 0.7  # of the larger outline, that two different objects do not share


class PhotoSense(Sense):
    catalog = Catalog(
        "pose",
        (*look_route.SOURCES, *line_route.SOURCES, *stereo_route.SOURCES, *judging.SOURCES),
        judging.contest,
        (polish_in_the_photo,),
        trust=Trust(bias=0.4, stop=5.0),  # real clutter is worse than any that is made up
    )
    tracker = follower = judging.previous_poses.name
    rehearsals = 16

    def study(self, model: Model, sightings: Sequence[Sighting]) -> Document:
        return look_of(model, sightings)

    def prepare(self, model: Model, look: Document) -> Target:
        return Target.of(look)

    def rehearse(self, model: Model, target: Target, number: int) -> Sighting:
        return rehearsal(model, target, number)

    def held_out(self, target: Target, sighting: Sighting) -> Target:
        """A made-up photo is painted on the model's faces, so it has no relief."""
        return target.without(sighting.group) if sighting.real else target.flattened

    def views(self, frame: Frame, size: float, mask: Array | None = None) -> list[View]:
        """A mask also cuts the photo down, so that a small object in a large photo keeps its detail."""
        assert frame.camera is not None
        region = 0, 0, frame.camera.width, frame.camera.height
        if mask is not None and mask.any():
            left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
            margin = max(width, height, 200) // 2
            region = max(left - margin, 0), max(top - margin, 0), width + 2 * margin, height + 2 * margin
        offers = ["second"] * (frame.second is not None and frame.second.color is not None)
        return [View(Context(offers, frame=frame, mask=mask, region=region))]

    def offers(self, target: Target) -> set[str]:
        return target.offers

    def contest(self, claims: Sequence[Claim]) -> list[int]:
        outlines = [outline(c.context.model.mesh, c.context.frame.camera, c.pose) for c in claims]
        kept: list[int] = []
        for place, own in enumerate(outlines):
            kept += [] if any(overlap(own, outlines[other])[1] > SAME_THING for other in kept) else [place]
        return kept


SENSE = PhotoSense()
