"""Strategies that judge every row, where `strategy` seeks one right row in each case.

The catalog's essential verifier gives each row a prior, in log-odds. A screen is a recognition graph whose
trees pick the rows that the prior leaves in doubt, and whose verdict revises those with the verifiers that
pay for themselves out of fold. `Search.survey` runs it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import Choice, Feature, Gate, RecognitionGraph, Step, Tree, Verdict
from apercu.learning.record import Record, Truth
from apercu.learning.trees import optimal_tree
from apercu.learning.verdicts import folds_of, goal_measures, logistic

# Gains are in nats for each right row, so that rare and common goals are weighed alike.
LEAST_GAIN = 0.001
WORTH = 0.06  # what must be gained by spending as long again as the prior took
LOWS, HIGHS = (-np.inf, -6.0, -5.0, -3.0, -2.0), (np.inf, 5.0, 4.0, 3.0, 2.0, 1.0)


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


class _Draft:
    """One screen being learned, from the goal rows of its record whose truth is known."""

    def __init__(self, record: Record, imposed: Sequence[str] | None, sharers: int) -> None:
        self.record = record
        self.imposed = imposed is not None
        self.sharers = sharers
        links = record.goal_links
        offered = [source for name, source in record.catalog.verifiers.items() if name not in record.failures]
        (self.prior,) = (source.name for source in offered if source.essential)
        truth = np.concatenate([record.yields[link].truth for link in links])
        self.known = truth != Truth.UNKNOWN
        self.right = (truth[self.known] == Truth.RIGHT) * 1.0
        self.link = np.repeat(links, [len(record.yields[link].case) for link in links])
        self.priors = np.concatenate([goal_measures(record, link, (self.prior,))[:, 0] for link in links])
        self.case = np.concatenate([record.yields[link].case for link in links])[self.known]
        self.folds = [fold[self.case] for fold in folds_of(record, np.ones(len(record.names), bool))]
        self.gains: dict[str, float] = {}
        self.chosen = tuple(
            s.name for s in offered if not s.essential and (imposed is None or s.name in imposed)
        )
        self.loss = cache(self._loss)

    def _design(self, verifiers: tuple[str, ...]) -> tuple[Array, Array, Array]:
        """Features that end in a column of ones, and the mean and spread of the prior on their weights."""
        names, record = (self.prior, *verifiers), self.record
        measures = np.concatenate([goal_measures(record, link, names) for link in record.goal_links])
        priors = [measure for name in names for measure in record.catalog.verifiers[name].measures]
        return (
            np.c_[measures[self.known], np.ones(len(self.right))],
            np.array([*(prior.weight for prior in priors), 0.0]),
            np.array([*(1.0 if prior.spread is None else prior.spread for prior in priors), 1.0]),
        )

    def _losses(self, log_odds: Array) -> Array:
        return np.logaddexp(0, (1 - 2 * self.right) * log_odds) / max(self.right.sum(), 1)

    def _loss(self, verifiers: tuple[str, ...]) -> Array:
        """In each case, out of fold."""
        (features, mean, spread), log_odds = self._design(verifiers), np.empty(len(self.right))
        for held in self.folds:
            log_odds[held] = features[held] @ logistic(features[~held], self.right[~held], mean, spread)
        return np.bincount(self.case, self._losses(log_odds), len(self.record.names))

    def without(self, verifier: str) -> tuple[str, ...]:
        return tuple(name for name in self.chosen if name != verifier)

    def gain(self, verifier: str) -> tuple[float, float]:
        """What a verifier adds to the others, and the variance of that estimate."""
        gains = self.loss(self.without(verifier)) - self.loss(self.chosen)
        return float(gains.sum()), float(len(gains) * gains.var() + 1 / max(self.right.sum(), 1) ** 2)

    def seconds(self, verifier: str, others: Sequence[str] = ()) -> float:
        """What a verifier adds to each case, beside `others`."""
        record = self.record
        paid = {setup for other in others for setup in record.setups.get(other, ())}
        setups = sum(record.setup_seconds[s].mean() for s in set(record.setups.get(verifier, ())) - paid)
        return float(
            record.price(verifier, np.array(len(self.known) / len(record.names))) + setups / self.sharers
        )

    def _band(self, link: int, worth: float) -> Tree:
        """The range of priors, among a link's rows, within which a verdict gains more than it costs.

        Rows are taken to share the gain as they share the prior's loss, which is far steadier.
        """
        losses = self._losses(self.priors[self.known])
        gain = max(losses.sum() - self.loss(self.chosen).sum(), sum(self.gains[name] for name in self.chosen))
        cost = worth * sum(self.seconds(name, self.chosen[:n]) for n, name in enumerate(self.chosen))

        def profit(low: float, high: float) -> float:
            within = (self.link == link) & (low <= self.priors) & (self.priors < high)
            return float(gain * losses[within[self.known]].sum() / losses.sum() - cost * within.mean())

        low, high = max(((low, high) for low in LOWS for high in HIGHS), key=lambda band: profit(*band))
        cuts = tuple(cut for cut in (low, high) if np.isfinite(cut))
        if not cuts or profit(low, high) < LEAST_GAIN:
            return profit(low, high) >= LEAST_GAIN
        feature = Feature(self.prior, self.record.catalog.verifiers[self.prior].names[0], cuts)
        values = feature.values(self.priors[self.link == link])[:, None]
        cost = self.record.prices.get(self.prior, (0.0, 0.0))[1]
        return optimal_tree([feature], [cost], values, [{0: frozenset([int(np.isfinite(low))])}])

    def finished(self, worth: float) -> Screen:
        record = self.record
        if not self.chosen or not (self.imposed or self.right.any()):
            return replace(IDLE, gains=self.gains)
        trees = {record.links[n].generator: self.imposed or self._band(n, worth) for n in record.goal_links}
        trees = {name: tree for name, tree in trees.items() if tree is not False}
        features, mean, spread = self._design(self.chosen)
        *weights, bias = logistic(features, self.right, mean, spread).tolist()
        graph = RecognitionGraph(
            tuple(map(Step, trees)),
            tuple(Gate(number, tree=tree) for number, tree in enumerate(trees.values())),
            (Verdict((self.prior, *self.chosen), tuple(weights), bias),),
            np.inf,
        )
        prices = {name: record.prices.get(name, (0.0, 0.0)) for name in sorted(graph.sources())}
        return Screen(graph, self.gains, prices)


def _pooled(gains: Array, variances: Array) -> Array:
    """Estimates drawn towards their common mean, each by as much as it is unsure."""
    spread = gains.mean() ** 2 + LEAST_GAIN**2
    trust = spread / (spread + variances)
    return trust * gains + (1 - trust) * gains.mean()


def learn_screens(
    records: Sequence[Record],
    prior_seconds: float,
    imposed: Sequence[Sequence[str] | None] = (),
    mapper: Callable[..., Iterable[Any]] = map,
) -> list[Screen]:
    """A screen for each of several goals, explored with one catalog, that will run on the same cases.

    They share the cost of set-ups, and one with few rows borrows from what a verifier does for the others.
    Costs count as shares of `prior_seconds`, a case's time so far, so the computer's speed does not matter.
    A goal's `imposed` verifiers are called on all its rows, unweighed. `mapper` may be an executor's `map`.
    """
    drafts = [_Draft(record, given, len(records)) for record, given in zip_longest(records, imposed)]
    free = [draft for draft in drafts if not draft.imposed and draft.right.any()]
    worth = WORTH / prior_seconds
    names = sorted({name for draft in free for name in draft.chosen})
    for name in sorted(names, key=lambda name: -sum(draft.seconds(name) for draft in free)):
        trying = [draft for draft in free if name in draft.chosen]
        estimates = np.array(list(mapper(partial(_Draft.gain, verifier=name), trying)))
        for draft, gain in zip(trying, _pooled(*estimates.T).tolist(), strict=True):
            draft.gains[name] = gain
            if gain < LEAST_GAIN + worth * draft.seconds(name, draft.without(name)):
                draft.chosen = draft.without(name)
    return list(mapper(partial(_Draft.finished, worth=worth), drafts))
