"""The depth sense's verifiers, with the prior weight of each measure."""

from collections.abc import Sequence

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Measure, Verifier, verifier
from apercu.engine.store import Rows
from apercu.geometry.icp import POINTS
from apercu.pose.depth import color, cues
from apercu.pose.depth.aspects import outline_areas
from apercu.pose.depth.detail import DETAIL, details_of
from apercu.pose.depth.judgement import corrections
from apercu.pose.depth.levels import FITTED, NUDGED, POSE
from apercu.pose.depth.scene import layout, scene_of

# Each object's verdict starts from these, as `tools/fit_depth_priors.py` fits them to many objects' renders.
# Renders flatter colour's pattern and undersell its hues, so the colours' weights are set by judgement.
BIAS = -0.3
PRIOR_WEIGHTS = {
    **{"fit": 0, "spilt": -10.5, "free": -5.5, "flat": -5.7, "sunk": -3.0, "hidden": 1.6, "vague": -65.6},
    **{"edge": 4.0, "leak": -4.6, "buried": -3.3, "rests": 0.3, "balanced": 1.4},
    **{"clean": 1.1, "snug": 1.3, "drift": -4.1, "stray": -4.3, "inner free": -5.5, "inner missing": -3.6},
    **{"bent": 2.2, "cornered": 1.9, "outlined": 1.1, "overrun": -3.0, "scant": -6, "noisy": -3},
    **{"palette": 1.5, "hue": 4, "print": 4.5, "blended": -5},
}
MUCH_HIDDEN, EDGE_ON = 0.3, 0.6  # shares of its points, and of its typical outline
_FIRST_WEIGHTS = np.array(
    [PRIOR_WEIGHTS[name] for name in cues.SURFACE + cues.OUTLINE + cues.SUPPORT + DETAIL]
)
_GROUPS = {"surface": cues.SURFACE, "outline": cues.OUTLINE, "support": cues.SUPPORT}


def _measures(names: Sequence[str]) -> list[Measure]:
    return [Measure(name, PRIOR_WEIGHTS[name], 0.3 + 0.15 * abs(PRIOR_WEIGHTS[name])) for name in names]


def _cue_verifier(group: str) -> Verifier:
    number, names = list(_GROUPS).index(group), _GROUPS[group]
    first = sum(map(len, list(_GROUPS.values())[:number]))

    def measure(context: Context, rows: Rows) -> Array:
        scene = scene_of(context)
        measured = cues.cues_of(context.target.aspects, scene, rows["pose"], number, cues.scratch_for(scene))
        return measured[:, first : first + len(names)]

    measure.__doc__ = f"The cues of the {group}: {', '.join(names)}."
    name, bias = f"{group} at {POINTS}", BIAS * (number == 0)
    return verifier(POSE, name=name, measures=_measures(names), essential=True, bias=bias)(measure)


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


@verifier(POSE, measures=_measures(["blended"]), needs=["color"], essential=True, bias=0.3)
def outline_color(context: Context, rows: Rows) -> Array:
    """How much of the outline has the same colour on both sides."""
    return color.contrast_cues(context, rows["pose"])


@verifier(POSE, measures=_measures(DETAIL), essential=True)
def detail(context: Context, rows: Rows) -> Array:
    """Finer cues of the surface and the outline."""
    scene = scene_of(context)
    return details_of(context.target.aspects, scene, rows["pose"], cues.scratch_for(scene))


@verifier(POSE, measures=[Measure("second look", 1, 0.15)], essential=True)
def second_look(context: Context, rows: Rows) -> Array:
    """The log-odds to add, once the model has been drawn over the depth and compared pixel by pixel."""
    return corrections(context, rows["pose"], *first_look(context, rows["pose"]))


def first_look(context: Context, poses: Array) -> tuple[Array, Array]:
    """Every cue of shape, with no part of the scene set aside as already explained; and their log-odds."""
    scene, aspects = layout(context).scene, context.target.aspects
    scratch = cues.scratch_for(scene)
    groups = (cues.cues_of(aspects, scene, poses, n, scratch) for n in range(3))
    first = np.concatenate((sum(groups), details_of(aspects, scene, poses, scratch)), 1)
    return first, first @ _FIRST_WEIGHTS + BIAS


def in_plain_view(context: Context, rows: Rows) -> Array:
    """In a heap, a gap looks like a copy that is much hidden, and the bin's wall like one that is edge on."""
    areas = outline_areas(context.target.aspects, rows["pose"])
    return (rows["hidden"] < MUCH_HIDDEN) & (areas > EDGE_ON * context.target.area)


def told_by_surroundings(context: Context, pair: Rows) -> float:
    """Log-odds for the first of two judged poses, from their support and their paint alone."""
    names = cues.SUPPORT + color.PAINT * (paint.needs <= context.offers)
    return sum(PRIOR_WEIGHTS[name] * float(np.subtract(*pair[name])) for name in names)


VERIFIERS = (
    *map(_score_verifier, (NUDGED, FITTED)),
    *map(_cue_verifier, _GROUPS),
    detail,
    paint,
    outline_color,
    second_look,
)
