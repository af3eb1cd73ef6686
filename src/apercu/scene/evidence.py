"""Key and secondary evidence (section 2.1.5): applying it, and learning it in the form that a user writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.learning.verdicts import logistic
from apercu.scene.objects import basis
from apercu.scene.schemas import Evidence

# Log-odds at which each step of the five-point scale begins, and at which the last one ends.
_LOG_ODDS = np.array([-7, -np.log(19), 0, np.log(4), np.log(19), 7])
_STEPS = np.array([0.001, 1, 2, 3, 4, 4.999])
MIN_OBJECTS = 12
MAX_SECONDARY = 3
LEAST_GAIN = 1.0  # nats, in each fold
KEY_RIGHT = 0.1  # at most this share of the objects that fail key evidence are right

Measures = Mapping[str, Array]


def stepped(log_odds: Array, steps: Array | int) -> Array:
    """Log-odds moved by whole steps of the five-point scale."""
    return np.interp(np.interp(log_odds, _LOG_ODDS, _STEPS) + steps, _STEPS, _LOG_ODDS)


def fails(key: Sequence[Evidence] | None, measures: Measures) -> Array:
    failed = np.zeros(len(next(iter(measures.values()))), bool)
    for test in key or ():
        failed |= ~test.met(measures[test.measure])
    return failed


def weighed(log_odds: Array, secondary: Sequence[Evidence] | None, measures: Measures) -> Array:
    return stepped(log_odds, sum(test.effect * test.met(measures[test.measure]) for test in secondary or ()))


def _tests(measures: Measures, quantiles: Sequence[float]) -> Iterator[tuple[Evidence, Array]]:
    """Round bounds on each measure, and the objects that meet them."""
    if len(measures["area"]) < 2 * MIN_OBJECTS:
        return
    cuts = np.quantile(np.array(list(measures.values())), quantiles, axis=1).T
    for (name, values), bounds in zip(measures.items(), cuts, strict=True):
        for bound in sorted({float(f"{bound:.2g}") for bound in bounds}):
            for test in (Evidence(name, at_least=bound), Evidence(name, at_most=bound)):
                met = test.met(values)
                if MIN_OBJECTS <= met.sum() <= len(met) - MIN_OBJECTS:
                    yield test, met


def _least_by_fold(gains: Array, fold: Array) -> float:
    return float(np.bincount(fold, gains).min())


def learn_key(measures: Measures, right: Array, regret: Array, fold: Array) -> list[Evidence]:
    """The test, if any, whose failures are seldom right, and in every fold better left to their rivals.

    `regret` is how many more of each object's pixels the next best classes would have had right. Only least
    area and support are tried: a learned bound on anything else can withdraw a large, sure object.
    """
    options = [
        (_least_by_fold(regret * ~met, fold), test)
        for test, met in _tests(
            {name: measures[name] for name in ("area", "support")}, (0.1, 0.25, 0.5, 0.75)
        )
        if test.at_least > 0 and right[~met].mean() <= KEY_RIGHT
    ]
    gain, test = max(options, key=lambda option: option[0], default=(0.0, None))
    return [test] if test and gain > 0 else []


def learn_confidence(measures: dict[str, Array], right: Array, fold: Array) -> tuple[Array, list[Evidence]]:
    """Weights on an object's `basis`, and the secondary evidence that then lowers the loss in every fold."""
    weights = logistic(basis(measures), right * 1.0, np.array([1.0, 0.2, 0.0]), np.array([0.5, 0.3, 1.0]))
    log_odds, secondary = basis(measures) @ weights, list[Evidence]()
    tests = list(_tests(measures, (0.2, 0.5, 0.8, 0.92)))

    def losses(log_odds: Array) -> Array:
        return np.logaddexp(0, (1 - 2 * right) * log_odds)

    while tests and len(secondary) < MAX_SECONDARY:
        now = weighed(log_odds, secondary, measures)
        gains = {effect: losses(now) - losses(stepped(now, effect)) for effect in (1, -1)}
        options = [(_least_by_fold(gains[e] * met, fold), test, e) for test, met in tests for e in gains]
        gain, test, effect = max(options, key=lambda option: option[0])
        if gain < LEAST_GAIN:
            break
        secondary.append(replace(test, effect=effect))
        tests = [option for option in tests if option[0].measure != test.measure]
    return weights, secondary
