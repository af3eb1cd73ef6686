"""The depth sense's verifiers, with the prior weight of each measure."""

from collections.abc import Sequence

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Measure, Verifier, verifier
from apercu.engine.store import Rows
from apercu.geometry.icp import POINTS
from apercu.pose.depth import color, cues
from apercu.pose.depth.levels import FINE_SLACK, FITTED, GLANCE, POSE, ROUGH, ROUGH_SLACK
from apercu.pose.depth.scene import scene_of

W = dict(zip(cues.SURFACE + cues.OUTLINE + cues.SUPPORT, 10 * cues._RANKING.astype(float), strict=True)) | {
    "palette": 2,
    "hue": 5,
    "print": 3,
    "blended": -3,
}
_GROUPS = {"surface": cues.SURFACE, "outline": cues.OUTLINE, "support": cues.SUPPORT}


def _measures(names: Sequence[str]) -> list[Measure]:
    return [Measure(name, W[name], 2.0) for name in names]


def _cue_verifier(group: str, level: str, count: int, slack: float) -> Verifier:
    number, names = list(_GROUPS).index(group), _GROUPS[group]
    first = sum(map(len, list(_GROUPS.values())[:number]))

    def measure(context: Context, rows: Rows) -> Array:
        scene = scene_of(context)
        measured = cues.cues_of(
            context.target.aspects, scene, rows["pose"], number, count, slack, cues.scratch_for(scene)
        )
        return measured[:, first : first + len(names)]

    measure.__doc__ = f"The cues of the {group}: {', '.join(names)}."
    if level != POSE:
        return verifier(level, name=f"{group} at {count}", measures=names)(measure)
    return verifier(
        level,
        name=f"{group} at {count}",
        measures=_measures(names),
        essential=True,
        bias=-8.0 * (number == 0),
    )(measure)


def _score_verifier(level: str) -> Verifier:
    @verifier(level, name=f"score of {level}")
    def score(context: Context, rows: Rows) -> Array:
        """The ranking score that a generator left with the pose, which costs nothing."""
        return rows["score"]

    return score


@verifier(POSE, measures=_measures(color.PAINT), needs=["color", "paint"], essential=True)
def paint(context: Context, rows: Rows) -> Array:
    """Whether the fitting points have the object's hues, each its own hue, and its pattern."""
    return color.paint_cues(context, rows["pose"])


@verifier(POSE, measures=_measures(["blended"]), needs=["color"], essential=True)
def outline_color(context: Context, rows: Rows) -> Array:
    """How much of the outline has the same colour on both sides."""
    return color.contrast_cues(context, rows["pose"])


VERIFIERS = (
    *(_score_verifier(level) for level in (ROUGH, FITTED)),
    *(_cue_verifier(group, ROUGH, GLANCE, ROUGH_SLACK) for group in ("surface", "outline")),
    *(_cue_verifier(group, POSE, POINTS, FINE_SLACK) for group in _GROUPS),
    paint,
    outline_color,
)
