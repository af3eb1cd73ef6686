"""The final accept or reject, which the paper left out: P(right | measures) by logistic regression."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from apercu.arrays import Array
from apercu.engine.belief import probability
from apercu.engine.graph import Verdict
from apercu.learning.record import Record, Truth

MAX_ACCEPT = 2.2  # a row that is right nine times in ten is an answer, whatever else it lets through
CLEARANCE = 0.5
MIN_CASES = 8


def folds_of(record: Record, cases: Array, count: int = 3) -> list[Array]:
    """Splits the marked cases, keeping each group together."""
    groups = np.unique(np.array(record.groups)[cases], return_inverse=True)[1]
    fold = np.full(len(cases), -1)
    fold[cases] = groups % count
    return [fold == number for number in range(count) if (fold == number).any()]


def logistic(
    features: Array, labels: Array, mean: Array, spread: Array, counts: Array | float = 1.0
) -> Array:
    """The most probable weights under a Gaussian prior, by Newton's method.

    `spread` is each weight's standard deviation, or a matrix whose columns are the ways that they may vary.
    """
    ways = np.diag(spread) if spread.ndim == 1 else spread
    scaled, offset, steps = features @ ways, features @ mean, np.zeros(ways.shape[1])

    def loss(steps: Array) -> float:
        misfits = np.logaddexp(0, (1 - 2 * labels) * (offset + scaled @ steps))
        return float((counts * misfits).sum() + steps @ steps / 2)

    for _ in range(30):
        chance = probability(offset + scaled @ steps)
        curvature = (scaled.T * (counts * chance * (1 - chance))) @ scaled + np.eye(len(steps))
        change = np.linalg.solve(curvature, scaled.T @ (counts * (labels - chance)) - steps)
        while loss(steps + change) > loss(steps) + 1e-9:
            change /= 2
        steps += change
        if np.abs(change).max() < 1e-3:
            break
    return mean + ways @ steps


@dataclass(frozen=True)
class GoalRows:
    case: Array
    truth: Array
    features: Array  # the measures, then a column of ones
    counts: Array  # how much each case counts
    absence: float

    def best(self, truth: Truth, log_odds: Array) -> Array:
        """Each case's highest row of that truth, or -1."""
        rows = np.flatnonzero(self.truth == truth)
        rows, best = rows[np.argsort(log_odds[rows], kind="stable")], np.full(len(self.counts), -1)
        best[self.case[rows]] = rows
        return best

    def samples(self, weights: Array, cases: Array) -> tuple[Array, Array, Array]:
        """The rows that decide each case, with labels and counts: only a best row is ever an answer.

        An askew row that a right one beats says nothing of absence, so it only teaches the ranking.
        """
        log_odds = self.features @ weights
        right, wrong, askew = (self.best(t, log_odds)[cases] for t in (Truth.RIGHT, Truth.WRONG, Truth.ASKEW))
        paired = (right >= 0) & (askew >= 0)
        ranked = self.features[right[paired]] - self.features[askew[paired]]
        rows = np.r_[right[right >= 0], wrong[wrong >= 0], askew[(askew >= 0) & (right < 0)]]
        truth = self.truth[np.r_[rows, right[paired]]]
        counts = self.counts[self.case[np.r_[rows, right[paired]]]] * np.where(
            truth == Truth.WRONG, self.absence, 1
        )
        return np.r_[self.features[rows], ranked], (truth == Truth.RIGHT) * 1.0, counts


def goal_measures(record: Record, link: int, verifiers: tuple[str, ...]) -> Array:
    made = record.yields[link]
    return np.nan_to_num(
        np.hstack([np.empty((len(made.case), 0)), *(made.measures[name] for name in verifiers)])
    )


def _ready(record: Record, verifiers: tuple[str, ...]) -> Array:
    return record.ready(frozenset().union(*(record.catalog.verifiers[name].needs for name in verifiers)))


def _fitted(record: Record, train: Array, verifiers: tuple[str, ...], wrong: float) -> tuple[Verdict, float]:
    """A verdict, and its mean loss out of fold."""
    sources, trust = [record.catalog.verifiers[name] for name in verifiers], record.catalog.trust
    measures = np.concatenate([goal_measures(record, link, verifiers) for link in record.goal_links])
    priors = [measure for source in sources for measure in source.measures]
    free = np.array([prior.spread is None for prior in priors], bool)
    centre, scale = (measures.mean(0) * free, measures.std(0)) if len(measures) else (free * 0.0, free * 1.0)
    rows = GoalRows(
        np.concatenate([record.yields[link].case for link in record.goal_links]),
        np.concatenate([record.yields[link].truth for link in record.goal_links]),
        np.c_[measures - centre, np.ones(len(measures))],
        np.where(record.real, trust.real, 1.0),
        trust.absence,
    )
    mean = np.array([*(prior.weight for prior in priors), sum(source.bias for source in sources)])
    spreads = [
        3 / (size + 1e-9) if p.spread is None else p.spread for p, size in zip(priors, scale, strict=True)
    ]
    spread = np.c_[np.diag([*spreads, trust.bias if any(mean) else 10.0]), trust.gain * mean]

    def fit(cases: Array) -> Array:
        weights = mean
        if not any(mean):  # with no prior to rank rows by, all of them give the first ranking
            known = cases[rows.case] & (rows.truth != Truth.UNKNOWN)
            weights = logistic(rows.features[known], (rows.truth[known] == Truth.RIGHT) * 1.0, mean, spread)
        for _ in range(2):
            features, labels, counts = rows.samples(weights, cases)
            weights = logistic(features, labels, mean, spread, counts)
        return weights

    ready = train & _ready(record, verifiers)
    cases = ready if ready.sum() >= MIN_CASES else train
    losses, alarms = [], []
    for held_out in folds_of(record, cases):
        weights = fit(cases & ~held_out)
        features, labels, _ = rows.samples(weights, held_out)
        losses += np.logaddexp(0, (1 - 2 * labels) * (features @ weights)).tolist()
        alarms += (features @ weights)[labels == 0].tolist()

    def passed_by(share: float) -> float:
        """The level that wrong rows pass in this share of cases."""
        allowed = int(share * cases.sum())
        return float(sorted(alarms)[-allowed - 1] + 0.1) if len(alarms) > allowed else -np.inf

    accept, further = (
        float(np.clip(passed_by(share), 0, MAX_ACCEPT)) for share in (wrong / trust.absence, wrong)
    )
    further = max(further, accept - float(np.log(trust.absence)))
    # Real instances score lower than made-up ones, so any room above the wrong rows is given to them.
    accept = min(accept, max(trust.accept, passed_by(wrong) + CLEARANCE))
    weights = fit(cases)
    bias = float(weights[-1] - weights[:-1] @ centre)
    return Verdict(verifiers, tuple(weights[:-1].tolist()), bias, accept, further), float(
        np.mean(losses or [0.0])
    )


def learn_verdicts(record: Record, train: Array, wrong: float) -> tuple[Verdict, ...]:
    """One verdict for each set of verifiers that may be ready, the fullest first.

    A verifier that is not essential joins if it lowers the loss out of fold by a tenth, and by more if
    it is slow beside the search that it judges. `accept` is set so that a share `wrong` of cases would
    give a wrong answer, if the catalog's share of `absence` held no right one.
    """
    catalog = record.catalog
    usable = [
        s for s in catalog.verifiers.values() if s.level == catalog.goal and s.name not in record.failures
    ]
    chosen = tuple(source.name for source in usable if source.essential)
    others = [source.name for source in usable if not source.essential]
    search = min(
        sum(record.yields[n].seconds[:, 0].mean() for n in record.lineage(g)) for g in record.goal_links
    )
    search += sum(sum(record.prices.get(name, ())) for name in chosen) + 1e-3

    def burden(name: str) -> float:
        setups = set(record.setups.get(name, ())).difference(
            *(record.setups.get(other, ()) for other in chosen)
        )
        seconds = sum(record.prices.get(name, ())) + sum(
            record.setup_seconds[setup].mean() for setup in setups
        )
        return float(1.1 + 0.25 * seconds / search)

    while others:
        loss = _fitted(record, train, chosen, wrong)[1]
        gains = {
            name: loss - (_fitted(record, train, (*chosen, name), wrong)[1] + 0.01) * burden(name)
            for name in others
        }
        best = max(others, key=gains.__getitem__)
        if gains[best] <= 0:
            break
        chosen = (*chosen, others.pop(others.index(best)))

    needs = sorted({catalog.verifiers[name].needs for name in chosen} - {frozenset()}, key=sorted)
    subsets = dict.fromkeys(
        tuple(name for name in chosen if catalog.verifiers[name].needs <= frozenset().union(*offered))
        for size in reversed(range(len(needs) + 1))
        for offered in combinations(needs, size)
    )
    # With none of its verifiers ready, a verdict would accept blindly.
    ordered = sorted((names for names in subsets if names or not chosen), key=len, reverse=True)
    return tuple(_fitted(record, train, names, wrong)[0] for names in ordered)


def log_odds_of(record: Record, verdicts: tuple[Verdict, ...]) -> tuple[dict[int, Array], Array]:
    """The log-odds of each goal link's rows, and each case's `accept` level, as the runner has them."""
    log_odds = {link: np.full(len(record.yields[link].case), -np.inf) for link in record.goal_links}
    accept = np.zeros(len(record.names))
    for verdict in reversed(verdicts):
        ready = _ready(record, verdict.verifiers)
        accept[ready] = verdict.accept
        for link, values in log_odds.items():
            rows = ready[record.yields[link].case]
            values[rows] = (
                goal_measures(record, link, verdict.verifiers)[rows] @ verdict.weights + verdict.bias
            )
    return log_odds, accept
