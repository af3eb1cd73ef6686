"""Strategies that judge every row, where `strategy` seeks one right row in each case.

The catalog's essential verifier gives each row a prior, in log-odds. A screen is a recognition graph whose
trees pick the rows that the prior leaves in doubt, and whose verdict revises those with the verifiers that
pay for themselves out of fold. `Search.survey` runs it.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import Choice, Feature, Gate, RecognitionGraph, Step, Tree, Verdict
from apercu.learning.record import Record, Truth
from apercu.learning.trees import optimal_tree
from apercu.learning.verdicts import folds_of, goal_measures, logistic

# Gains are in nats for each right row, so that rare and common goals are weighed alike.
LEAST_GAIN = 0.002
GAIN_A_SECOND = 4.0  # what a second of each case's time must buy
LOWS, HIGHS = (-np.inf, -6.0, -5.0, -3.0, -2.0), (np.inf, 5.0, 4.0, 3.0, 2.0, 1.0)
MIN_ROWS = 10


@dataclass(frozen=True)
class Screen:
    graph: RecognitionGraph
    gains: dict[str, float]  # of every verifier that was weighed, kept or not
    prices: dict[str, tuple[float, float]]

    @property
    def verifiers(self) -> tuple[str, ...]:
        """Those that it calls besides the prior."""
        return self.graph.verdicts[0].verifiers[1:] if self.graph.routes else ()

    def doubts(self, generator: str, prior: Array) -> Array:
        """Which of a generator's rows, with these priors, would go on to the verdict."""
        for route in self.graph.routes:
            if self.graph.steps[route.step].generator == generator:
                tree = route.tree
                if isinstance(tree, Choice):
                    return np.array(tree.outcomes, bool)[tree.feature.values(prior)]
                return np.full(len(prior), tree)
        return np.zeros(len(prior), bool)

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Screen":
        return cls(RecognitionGraph.from_document(document["graph"]), document["gains"], document["prices"])


IDLE = Screen(RecognitionGraph((), (), (), np.inf), {}, {})


class _Judged:
    """The goal rows of a record whose truth is known."""

    def __init__(self, record: Record, prior: str) -> None:
        self.record, self.prior, links = record, prior, record.goal_links
        truth = np.concatenate([record.yields[link].truth for link in links])
        self.known = truth != Truth.UNKNOWN
        self.right = (truth[self.known] == Truth.RIGHT) * 1.0
        self.link = np.repeat(links, [len(record.yields[link].case) for link in links])
        self.priors = np.concatenate([goal_measures(record, link, (prior,))[:, 0] for link in links])
        case = np.concatenate([record.yields[link].case for link in links])[self.known]
        self.folds = [fold[case] for fold in folds_of(record, np.ones(len(record.names), bool))]

    def fitted(self, verifiers: tuple[str, ...]) -> tuple[Array, Array]:
        """A verdict's weights and then its bias, and each row's loss out of fold."""
        names, record = (self.prior, *verifiers), self.record
        measures = np.concatenate([goal_measures(record, link, names) for link in record.goal_links])
        features = np.c_[measures[self.known], np.ones(len(self.right))]
        priors = [measure for name in names for measure in record.catalog.verifiers[name].measures]
        mean = np.array([*(prior.weight for prior in priors), 0.0])
        spread = np.array([*(1.0 if prior.spread is None else prior.spread for prior in priors), 1.0])
        log_odds = np.empty(len(features))
        for held in self.folds:
            log_odds[held] = features[held] @ logistic(features[~held], self.right[~held], mean, spread)
        return logistic(features, self.right, mean, spread), self.losses(log_odds)

    def losses(self, log_odds: Array) -> Array:
        return np.logaddexp(0, (1 - 2 * self.right) * log_odds) / max(self.right.sum(), 1)

    def seconds(self, verifier: str, others: tuple[str, ...], sharers: int) -> float:
        """What a verifier adds to each case, beside `others`."""
        record = self.record
        paid = {setup for other in others for setup in record.setups.get(other, ())}
        setups = sum(record.setup_seconds[s].mean() for s in set(record.setups.get(verifier, ())) - paid)
        return float(record.price(verifier, np.array(len(self.known) / len(record.names))) + setups / sharers)

    def band(self, link: int, gains: Array, seconds_a_row: float) -> Tree:
        """The range of priors, among a link's rows, within which a verdict gains more than it costs."""

        def profit(low: float, high: float) -> float:
            within = (self.link == link) & (low <= self.priors) & (self.priors < high)
            cost = GAIN_A_SECOND * seconds_a_row * within.sum() / len(self.record.names)
            return float(gains[within[self.known]].sum() - cost)

        low, high = max(((low, high) for low in LOWS for high in HIGHS), key=lambda band: profit(*band))
        if profit(low, high) < LEAST_GAIN:
            return False
        cuts = tuple(cut for cut in (low, high) if np.isfinite(cut))
        if not cuts:
            return True
        feature = Feature(self.prior, self.record.catalog.verifiers[self.prior].names[0], cuts)
        values = feature.values(self.priors[self.link == link])[:, None]
        cost = self.record.prices.get(self.prior, (0.0, 0.0))[1]
        return optimal_tree([feature], [cost], values, [{0: frozenset([int(np.isfinite(low))])}])


def learn_screen(record: Record, *, sharers: int = 1, imposed: tuple[str, ...] | None = None) -> Screen:
    """`sharers` screens divide the cost of set-ups. `imposed` verifiers are called on all rows, unweighed."""
    offered = [source for name, source in record.catalog.verifiers.items() if name not in record.failures]
    (prior,) = (source.name for source in offered if source.essential)
    rows = _Judged(record, prior)
    chosen = tuple(s.name for s in offered if not s.essential and (imposed is None or s.name in imposed))
    if not chosen or (imposed is None and min(rows.right.sum(), (1 - rows.right).sum()) < MIN_ROWS):
        return IDLE
    weights, losses = rows.fitted(chosen)
    gains = {}
    dearest_first = sorted(chosen, key=lambda name: -rows.seconds(name, (), sharers))
    for name in dearest_first if imposed is None else ():
        rest = tuple(other for other in chosen if other != name)
        without = rows.fitted(rest)
        gains[name] = float(without[1].sum() - losses.sum())
        if gains[name] < LEAST_GAIN + GAIN_A_SECOND * rows.seconds(name, rest, sharers):
            chosen, (weights, losses) = rest, without

    seconds = sum(rows.seconds(name, chosen[:n], sharers) for n, name in enumerate(chosen))
    seconds_a_row = seconds * len(record.names) / max(len(rows.known), 1)
    row_gains = rows.losses(rows.priors[rows.known]) - losses
    trees = {
        record.links[link].generator: imposed is not None or rows.band(link, row_gains, seconds_a_row)
        for link in record.goal_links
    }
    trees = {name: tree for name, tree in trees.items() if tree is not False and chosen}
    graph = RecognitionGraph(
        tuple(map(Step, trees)),
        tuple(Gate(number, tree=tree) for number, tree in enumerate(trees.values())),
        (Verdict((prior, *chosen), tuple(weights[:-1].tolist()), float(weights[-1])),),
        np.inf,
    )
    return Screen(
        graph, gains, {name: record.prices.get(name, (0.0, 0.0)) for name in sorted(graph.sources())}
    )
