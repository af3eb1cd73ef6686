"""The global blackboard (section 2.1.4), and the rounds in which schema instances read and write it."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.belief import Belief, probability

_SLIGHT = 1e-3  # no chance is taken to be nearer to 0 or 1


def log_odds_of(chances: Array) -> Array:
    return np.log((chances + _SLIGHT) / (1 - chances + _SLIGHT))


@dataclass(frozen=True)
class Claim:
    """What an instance posts while it works: its belief in some regions, and nothing of why."""

    section: int
    regions: Array
    log_odds: Array


@dataclass(frozen=True)
class Hypothesis:
    """A global hypothesis: an object, a part or a scene. `Scene.evidence` has what is private to it."""

    id: int
    name: str
    confidence: float  # the probability that it is right
    box: tuple[int, int, int, int]  # left, top, right and bottom, in pixels; the last two are just outside
    area: int  # pixels
    kinds: tuple[str, ...] = ()  # the more general classes that it belongs to
    whole: int | None = None
    parts: tuple[int, ...] = ()
    relations: tuple[tuple[str, int], ...] = ()  # such as ("on", 3)
    position: tuple[float, float, float] | None = None  # metres from the camera, where there is depth

    @property
    def belief(self) -> Belief:
        return Belief.of(self.confidence)

    def related(self, relation: str) -> list[int]:
        return [other for name, other in self.relations if name == relation]

    def to_document(self) -> dict[str, Any]:
        relations = {name: self.related(name) for name, _ in self.relations}
        return vars(self) | {"belief": str(self.belief), "relations": relations}


class Blackboard:
    """A section for each class, which holds the belief that each region is of that class.

    Instances read it as it stood when the round began, and their claims are posted together at its end,
    in a fixed order. So they may run on any threads, and the result is the same.
    """

    def __init__(self, chances: Array) -> None:
        self.chances, self.log_odds = chances, log_odds_of(chances)  # (regions, sections)

    def after(
        self, strategies: Sequence[Callable[[], Iterable[Claim]]], pool: Executor | None
    ) -> "Blackboard":
        """The board after one round, in which rivals for a region share one unit of belief."""
        chances = self.chances.copy()
        for claims in list((pool.map if pool else map)(lambda strategy: list(strategy()), strategies)):
            for claim in claims:
                chances[claim.regions, claim.section] = probability(claim.log_odds)
        chances += 1e-9
        return Blackboard(chances / chances.sum(1, keepdims=True))
