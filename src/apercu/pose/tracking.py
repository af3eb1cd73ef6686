"""The answers of the frame before, as they bear on this one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.geometry.frame import Frame
from apercu.pose.found import Alternative, Found

FOLLOWS = 1.0  # diameters that an object may move between frames and still be the same one
WORTH_FOLLOWING = 0.1  # an alternative this likely, beside its answer, is tracked with it
SURE, MOSTLY_SHOWN = 0.95, 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """One object's `previous` answers. Poses are centred, and carried along with a camera that has moved."""

    frame: Frame
    previous: Sequence[Found]

    @property
    def poses(self) -> list[Array]:
        return [self._carried(found, found) for found in self.previous]

    @property
    def starts(self) -> list[Array]:
        """Those, and their likelier alternatives."""
        return [
            self._carried(found, each)
            for found in self.previous
            for each in _with_alternatives(found)
            if each.confidence >= WORTH_FOLLOWING * found.confidence
        ]

    @property
    def due(self) -> int:
        """How many must be found again, for nothing to seem lost. Much hidden ones come and go."""
        chances = (
            sum(each.confidence for each in _with_alternatives(found)) + sum(found.look_alikes.values())
            for found in self.previous
            if (found.visible_fraction or 1) >= MOSTLY_SHOWN
        )
        return max(sum(chance > SURE for chance in chances), 1)

    def lost(self, answers: Sequence[Found]) -> list[Found]:
        """Pairs previous answers with the object's new ones, nearest first, and gives those left over."""
        gaps = sorted(
            (
                float(np.linalg.norm(pose[:3, 3] - now.camera_from_centred[:3, 3])) / now.model.diameter,
                old,
                new,
            )
            for old, pose in enumerate(self.poses)
            for new, now in enumerate(answers)
        )
        paired: dict[int, int] = {}
        for gap, old, new in gaps:
            if gap < FOLLOWS and old not in paired and new not in paired.values():
                paired[old] = new
        return [found for old, found in enumerate(self.previous) if old not in paired]

    def _carried(self, found: Found, option: Found | Alternative) -> Array:
        before, now = found.frame.world_from_camera, self.frame.world_from_camera
        centred = option.camera_from_model @ found.model.model_from_centred
        return centred if before is None or now is None else np.linalg.solve(now, before) @ centred


def _with_alternatives(found: Found) -> list[Found | Alternative]:
    return [found, *found.alternatives]
