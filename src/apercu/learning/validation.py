"""How well a strategy will do, and whether that meets the goal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_NAMED = 8  # cases in one line


@dataclass(frozen=True)
class Validation:
    """Each case was answered by a strategy that had not seen its group."""

    goal_recall: float
    recall: float
    recall_interval: tuple[float, float]  # 95%, Wilson's
    wrong: float  # share of all cases, those with nothing to find included
    seconds: float  # predicted CPU time with something to find; from real cases if there are any
    absent_seconds: float
    real_cases: int
    rendered_cases: int
    missed: tuple[str, ...]
    unreached: tuple[str, ...]  # no source made a right hypothesis there, so its annotation may be wrong
    goal_wrong: float = 1.0  # files of the first release do not hold it

    @property
    def shortfalls(self) -> list[str]:
        """The parts of the goal that were not met."""
        failed = {
            f"recall {self.goal_recall:g}": self.recall < self.goal_recall,
            f"wrong {self.goal_wrong:g}": self.wrong > self.goal_wrong,
        }
        return [part for part, is_failed in failed.items() if is_failed]

    @property
    def met(self) -> bool:
        return not self.shortfalls

    @property
    def recall_text(self) -> str:
        """With a third digit if two would seem to meet a goal that it misses."""
        digits = 3 if self.recall < self.goal_recall <= round(self.recall, 2) else 2
        low, high = self.recall_interval
        return f"{self.recall:.{digits}f} ({low:.2f} to {high:.2f})"

    def __str__(self) -> str:
        counts = {"real": self.real_cases, "rendered": self.rendered_cases}
        basis = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        text = f"recall {self.recall_text} on {basis} cases, {1e3 * self.seconds:.1f} ms"
        if self.met:
            return f"goal met: {text}"
        text += f", wrong {self.wrong:.3f}; missed {some_of(self.missed) or 'none'}"
        return f"goal of {' and '.join(self.shortfalls)} not met: {text}"


def some_of(cases: Sequence[str]) -> str:
    return ", ".join(cases[:_NAMED]) + f" and {len(cases) - _NAMED} more" * (len(cases) > _NAMED)


def wilson(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    if trials == 0:
        return 0.0, 1.0
    half = z * np.sqrt(successes * (trials - successes) / trials + z * z / 4)
    low, high = (successes + z * z / 2 + np.array([-half, half])) / (trials + z * z)
    return float(max(low, 0)), float(min(high, 1))
