"""The paper's five-point scale of belief (section 2.1.5)."""

from bisect import bisect_right
from enum import IntEnum

import numpy as np

from apercu.arrays import Array

_STEPS = (0.05, 0.5, 0.8, 0.95)


class Belief(IntEnum):
    NO_EVIDENCE = 0
    SLIM_EVIDENCE = 1
    PARTIAL_SUPPORT = 2
    BELIEF = 3
    STRONG_BELIEF = 4

    @classmethod
    def of(cls, probability: float) -> "Belief":
        return cls(bisect_right(_STEPS, probability))

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def probability(log_odds: Array | float) -> Array:
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds) / 2)
