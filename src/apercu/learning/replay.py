"""What a list of routes would have cost and answered in each case, read from the record."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import Gate, RecognitionGraph, Step, Verdict, choices
from apercu.learning.dnf import Term
from apercu.learning.preconditions import Literal, Precondition, Preconditions, per_call
from apercu.learning.record import Truth
from apercu.learning.verdicts import log_odds_of


@dataclass(frozen=True, eq=False)
class Attempt:
    """One batch of one route. For each case, the log-odds and truth of its best row."""

    route: Term
    batch: int
    general: bool
    log_odds: Array
    truth: Array
    expenses: Array  # rows of `Replay.expenses`, which attempts may share


class Halt(NamedTuple):
    """As in `RecognitionGraph`."""

    stop: float
    patience: int | None = None


@dataclass(frozen=True)
class Outcome:
    """For each case."""

    seconds: Array
    right: Array
    wrong: Array
    attempts: Array  # how many were made


def _leniency(route: Term, link: int) -> Literal:
    return next(literal for literal in route if literal.link == link)


def _exit(route: Term) -> Literal:
    return min(route)


class Replay:
    def __init__(self, conditions: Preconditions, verdicts: tuple[Verdict, ...]) -> None:
        self.conditions, self.record, self.verdicts = conditions, conditions.record, verdicts
        self.log_odds, self.accept = log_odds_of(self.record, verdicts)
        self._expenses: list[Array] = []
        self._numbers: dict[Hashable, int] = {}
        self._stacked = np.empty((0, len(self.accept)))
        self.attempts = cache(self._attempts)

    def _expense(self, key: Hashable, seconds: Array) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._expenses)
            self._expenses.append(seconds)
        return self._numbers[key]

    def _attempts(self, route: Term) -> list[Attempt]:
        record, goal = self.record, ~_exit(route).link
        live: dict[int, Array] = {}
        rows_out: dict[int, Array] = {}
        costs: list[tuple[Term, Array]] = []
        sources = set(self.conditions.judges)

        def through(condition: Precondition) -> tuple[Array, Array]:
            source = condition.source
            sources.update(choice.feature.verifier for choice in choices(condition.tree))
            sources.update(record.catalog.selectors[condition.selector].reads if condition.selector else ())
            return live[source] & condition.admitted, self.conditions.seconds(
                condition, live[source], rows_out[source]
            )

        for link in record.lineage(goal):
            made, name = record.yields[link], record.links[link].generator
            upstream = frozenset(literal for literal in route if literal.link in record.lineage(link))
            live[link], called = np.ones(len(made.case), bool), np.ones(made.seconds.shape, bool)
            rows_in, spent = np.zeros(made.seconds.shape), np.zeros(made.seconds.shape)
            for condition, parents in zip(
                self.conditions.of(_leniency(route, link)), made.parents, strict=True
            ):
                passed, seconds = through(condition)
                counts = per_call(record.yields[condition.source], passed)
                live[link] &= True if parents is None else passed[parents]
                called, rows_in = called & (counts > 0), rows_in + counts
                costs.append((upstream | {("gate", condition.source)}, seconds))
            live[link] &= called[made.case, made.batch]
            scale = record.price(name, rows_in) / (record.price(name, made.rows_in) + 1e-12)
            spent += called * made.seconds * np.where(made.rows_in > 0, scale, 1)
            rows_out[link] = (
                called * made.rows_out * np.where(made.rows_in > 0, rows_in / (made.rows_in + 1e-9), 1)
            )
            costs.append((upstream, spent))
            sources.add(name)

        made = record.yields[goal]
        judged, seconds = through(self.conditions.of(_exit(route))[0])
        verdict = sum(record.price(name, per_call(made, judged)) for name in self.conditions.judges)
        costs.append((route, seconds + verdict))
        setups = sorted({setup for name in sources for setup in record.setups.get(name, ())})
        shared = [self._expense(setup, record.setup_seconds[setup]) for setup in setups]

        rows = np.flatnonzero(judged)
        rows = rows[np.argsort(self.log_odds[goal][rows], kind="stable")]  # so that the best is written last
        best = np.full(made.seconds.shape, -np.inf)
        truth = np.full(made.seconds.shape, Truth.UNKNOWN, np.int8)
        best[made.case[rows], made.batch[rows]] = self.log_odds[goal][rows]
        truth[made.case[rows], made.batch[rows]] = made.truth[rows]
        attempts = []
        general = any(
            record.catalog.generators[record.links[n].generator].general for n in record.lineage(goal)
        )
        for batch in range(made.seconds.shape[1]):
            batches = [min(batch, seconds.shape[1] - 1) for _, seconds in costs]
            own = [
                self._expense((key, b), seconds[:, b])
                for (key, seconds), b in zip(costs, batches, strict=True)
            ]
            attempts.append(
                Attempt(route, batch, general, best[:, batch], truth[:, batch], np.array([*shared, *own]))
            )
        return attempts

    def outcome(self, attempts: Sequence[Attempt], halt: Halt) -> Outcome:
        """Pays for each shared step once, keeps the best row, and halts as the runner does."""
        if len(self._stacked) < len(self._expenses):
            self._stacked = np.array(self._expenses)
        log_odds = np.array([attempt.log_odds for attempt in attempts])
        running = np.ones(log_odds.shape, bool)
        so_far = np.maximum.accumulate(log_odds)
        running[1:] = so_far[:-1] < np.maximum(halt.stop, self.accept)
        if halt.patience is not None:
            stood = np.zeros(log_odds.shape, int)
            stood[1:] = (so_far[:-1] >= self.accept) & np.array([[a.general] for a in attempts])[1:]
            running[1:] &= stood.cumsum(0)[:-1] < halt.patience
        expenses, first = np.unique(
            np.concatenate([attempt.expenses for attempt in attempts]), return_index=True
        )
        payer = np.repeat(np.arange(len(attempts)), [len(attempt.expenses) for attempt in attempts])[first]
        best = np.where(running, log_odds, -np.inf).argmax(0), np.arange(len(self.accept))
        answered = log_odds[best] >= self.accept
        truth = np.array([attempt.truth for attempt in attempts])[best]
        return Outcome(
            (self._stacked[expenses] * running[payer]).sum(0),
            answered & (truth == Truth.RIGHT),
            answered & ((truth == Truth.WRONG) | (truth == Truth.ASKEW)),
            running.sum(0),
        )

    def graph(self, attempts: Sequence[Attempt], halt: Halt) -> RecognitionGraph:
        steps: dict[Step, int] = {}

        def gates(literal: Literal, attempt: Attempt) -> tuple[Gate, ...]:
            return tuple(
                Gate(
                    step(condition.source, attempt),
                    condition.selector or None,
                    condition.keep,
                    condition.tree,
                )
                for condition in self.conditions.of(literal)
            )

        def step(number: int, attempt: Attempt) -> int:
            link = self.record.links[number]
            made = Step(
                link.generator,
                gates(_leniency(attempt.route, number), attempt),
                min(attempt.batch, link.batches - 1),
            )
            return steps.setdefault(made, len(steps))

        routes = tuple(gates(_exit(attempt.route), attempt)[0] for attempt in attempts)
        return RecognitionGraph(tuple(steps), routes, self.verdicts, *halt)
