"""Schemas at work (section 2.1.3): the learned strategies of each class, and the instances that run them."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.engine.sources import Catalog, Measure, generator, verifier
from apercu.engine.store import Rows
from apercu.learning.screening import IDLE, Screen
from apercu.scene.blackboard import Blackboard, Claim
from apercu.scene.classifier import SECOND_LOOKS
from apercu.scene.relations import relation_sources

SUGGESTED = -3.5  # log-odds from which a region is a candidate in its own right
VERIFY, COOPERATE = "verify", "cooperate"


@generator("candidate")
def from_below(context: Context) -> dict[str, Array]:
    """The regions in which the blackboard holds some belief in the class."""
    return {"region": np.flatnonzero(context.board.log_odds[:, context.section] >= SUGGESTED)}


@generator("candidate")
def from_its_whole(context: Context) -> dict[str, Array]:
    """The other regions in which the class is predicted, because its whole or its scene is believed there."""
    expected = context.board.chances[:, context.predictors].sum(1) > 0.5
    return {"region": np.flatnonzero(expected & (context.board.log_odds[:, context.section] < SUGGESTED))}


@verifier("candidate", measures=[Measure("posted belief", weight=1.0, spread=0.1)], essential=True)
def posted_belief(context: Context, rows: Rows) -> Array:
    """The log-odds of the class in the region, as the blackboard has them."""
    return context.board.log_odds[rows["region"], context.section]


def catalogs(others: Mapping[int, str]) -> dict[str, Catalog]:
    """What a schema may call in each round."""
    start = [from_below, from_its_whole, posted_belief]
    rounds = {VERIFY: SECOND_LOOKS, COOPERATE: relation_sources(others)}
    return {
        name: Catalog("candidate", [*start, *sources], every_row=True) for name, sources in rounds.items()
    }


@dataclass(frozen=True)
class Expert:
    """The learned half of one class's schema."""

    predictors: Sequence[int]
    strategies: dict[str, Screen] = field(default_factory=dict)  # by round
    handicap: float = 0.0  # log-odds in its favour, in a contest for a region
    calibration: Sequence[float] = (1.0, 0.0, 0.0)  # an object's log-odds, from support, size and one

    def to_document(self) -> dict[str, Any]:
        return vars(self) | {"strategies": {name: s.to_document() for name, s in self.strategies.items()}}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Expert":
        strategies = {name: Screen.from_document(screen) for name, screen in document["strategies"].items()}
        return cls(document["predictors"], strategies, document["handicap"], document["calibration"])


class Instance:
    """One schema pursuing its class in one photo. Its `searches` are its private blackboard."""

    def __init__(self, section: int, expert: Expert) -> None:
        self.section, self.expert = section, expert
        self.searches: dict[str, tuple[Search, list[tuple[Rows, Array]]]] = {}

    def seeing(self, context: Context, board: Blackboard) -> Context:
        return context.narrowed(board=board, section=self.section, predictors=self.expert.predictors)

    def doubts(self, round_: str, context: Context) -> Array:
        """The regions that a round's strategy will look into."""
        screen, found = self.expert.strategies.get(round_, IDLE), [np.empty(0, int)]
        for source in (from_below, from_its_whole) if screen.graph.routes else ():
            regions = source.function(context)["region"]
            found.append(regions[screen.doubts(source.name, context.board.log_odds[regions, self.section])])
        return np.concatenate(found)

    def pursue(self, round_: str, catalog: Catalog, context: Context) -> Iterator[Claim]:
        search = Search(self.expert.strategies[round_].graph, catalog, context)
        self.searches[round_] = search, search.survey()
        for rows, log_odds in self.searches[round_][1]:
            yield Claim(self.section, rows["region"], log_odds)

    def findings(self, weights: Array) -> dict[str, float]:
        """The mean log-odds that each measure added, over regions whose `weights` sum to one."""
        found: dict[str, float] = {}
        for search, judged in self.searches.values():
            (verdict,) = search.graph.verdicts
            names = [name for source in verdict.verifiers for name in search.catalog.verifiers[source].names]
            for rows, _ in judged:
                share = weights[rows["region"]]
                for name, weight in list(zip(names, verdict.weights, strict=True))[1:] if share.any() else ():
                    found[name] = found.get(name, 0.0) + float(weight * share @ rows[name])
        return found


def play_round(
    round_: str,
    catalog: Catalog,
    instances: Sequence[Instance],
    context: Context,
    board: Blackboard,
    pool: Executor | None = None,
) -> Blackboard:
    """Starts each instance whose class is in doubt somewhere, and gives the board after their claims."""
    strategies = []
    for instance in instances:
        seen = instance.seeing(context, board)
        if len(doubts := instance.doubts(round_, seen)):
            for source in instance.expert.strategies[round_].verifiers:
                context.asked.setdefault(source, np.zeros(len(board.chances), bool))[doubts] = True
            strategies.append(partial(instance.pursue, round_, catalog, seen))
    return board.after(strategies, pool)
