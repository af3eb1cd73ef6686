"""The levels of abstraction. Each kind of pose has the columns "pose" and "score", which only ranks."""

import numpy as np

from apercu.arrays import Array
from apercu.geometry.vectors import f32

PLANE, SEGMENT = "plane", "segment"
ROUGH, NUDGED, FITTED, POSE, POLISHED = "rough pose", "nudged pose", "fitted pose", "pose", "polished pose"

GLANCE = 32  # points that a rough pose is checked at
# Diameters by which a right pose's surface may be off, besides the noise.
ROUGH_SLACK, NUDGED_SLACK, FINE_SLACK = f32(0.04), f32(0.03), f32(0.02)
WORTHLESS = -9.0


def scored(poses: Array, scores: Array, parents: Array | None = None) -> dict[str, Array]:
    """A generator's answer, best first."""
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > WORTHLESS)]
    return {"pose": poses[order], "score": scores[order]} | (
        {} if parents is None else {"parents": parents[order]}
    )
