"""From the paper's one term to routes in order: cheap ones first, ending in a general one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from apercu.learning.dependencies import Cover
from apercu.learning.dnf import Term
from apercu.learning.preconditions import LENIENT, STRICT, UNTESTED, Literal
from apercu.learning.record import Record, Truth
from apercu.learning.replay import Attempt, Halt, Replay

STOPS = (3.0, 4.0, 5.0, 6.5, 8.0, np.inf)  # log-odds; the least is right 19 times in 20
PATIENCES = (1, 2, 3, None)
MAX_LEADING = 8
WORTH = 0.02  # a change must save this share of the time, or it fits the timings' noise


@dataclass(frozen=True)
class Plan:
    attempts: tuple[Attempt, ...]
    halt: Halt


def uniform_route(replay: Replay, goal_link: int, leniency: int) -> Term:
    links = [~goal_link, *replay.record.lineage(goal_link)]
    return frozenset(Literal(link, max(leniency, replay.conditions.leniencies(link)[0])) for link in links)


def _last_resort(replay: Replay, goal_link: int) -> Term:
    """Lenient, and with nothing but the verdict to turn a goal row away: one odd measure must not lose it."""
    earlier = {literal for literal in uniform_route(replay, goal_link, LENIENT) if literal.link >= 0}
    return frozenset({*earlier, Literal(~goal_link, UNTESTED)})


def _general_sources(record: Record, goal_link: int) -> frozenset[str]:
    """Without their variants. There are none if the route was never ready."""
    sources = [record.catalog.generators[record.links[n].generator] for n in record.lineage(goal_link)]
    ready = record.ready(frozenset().union(*(source.needs for source in sources))).any()
    return frozenset(source.name.split(" (")[0] for source in sources if source.general and ready)


def working_links(record: Record) -> list[int]:
    """The goal links on whose way no generator or selector raised."""

    def sources(link: int) -> set[str]:
        return {record.links[link].generator, *record.yields[link].ranks}

    return [
        g
        for g in record.goal_links
        if not any(sources(n) & record.failures.keys() for n in record.lineage(g))
    ]


class Planner:
    """Seeks the plan of least expected cost that solves `needed` training cases, or as many as it can."""

    def __init__(self, replay: Replay, needed: int, wrong: float) -> None:
        self.replay, self.train = replay, replay.conditions.train
        self.counted = self.train & replay.record.present
        self.needed, self.wrong_allowed = needed, int(wrong * self.train.sum())
        self.considered: dict[int, float] = {}  # the least seconds seen for each number of cases solved

    def tally(self, attempts: tuple[Attempt, ...], halt: Halt) -> tuple[int, int, float]:
        outcome = self.replay.outcome(attempts, halt)
        solved, seconds = int(outcome.right[self.counted].sum()), float(outcome.seconds[self.train].mean())
        self.considered[solved] = min(seconds, self.considered.get(solved, np.inf))
        return solved, int(outcome.wrong[self.train].sum()), seconds

    def loss(self, plan: Plan) -> tuple[int, float]:
        solved, wrong, seconds = self.tally(plan.attempts, plan.halt)
        return max(self.needed - solved, 0) + max(wrong - self.wrong_allowed, 0), seconds

    def general(self) -> tuple[Attempt, ...]:
        """A route for each source that assumes nothing, those that solve most for their cost first."""
        record = self.replay.record
        sources = {link: _general_sources(record, link) for link in working_links(record)}
        routes = [
            self._best_of([link for link in sources if sources[link] == own])
            for own in dict.fromkeys(filter(None, sources.values()))
        ]
        tallies = {route: self.tally(route, Halt(STOPS[0])) for route in routes}
        routes.sort(key=lambda route: tallies[route][2] / (tallies[route][0] + 1))
        return tuple(attempt for route in routes for attempt in route)

    def _best_of(self, links: list[int]) -> tuple[Attempt, ...]:
        """The surest route to any of these goal links, with three times the effort that any case needed.

        Made-up cases are tidier than the world, so it is judged by a single batch and given effort to spare.
        """
        options = [tuple(self.replay.attempts(_last_resort(self.replay, link))) for link in links]
        tallies = np.array(
            [np.mean([self.tally((one,), Halt(np.inf)) for one in option], 0) for option in options]
        )
        solved, seconds = tallies[:, 0], tallies[:, 2]
        best = options[np.where(solved >= 0.99 * solved.max(), seconds, np.inf).argmin()]
        reached = np.array([attempt.truth == Truth.RIGHT for attempt in best])[:, self.counted]
        effort = max(3 * (reached.argmax(0).max(initial=0) + 1), 2 * len(best) // 3)
        return best[:effort] if reached.any() else best

    def plan(self, cover: Cover, only_term: bool) -> Plan:
        replay, tail = self.replay, self.general()
        links = working_links(replay.record)
        seen = dict.fromkeys(
            route for routes in cover.routes.values() for route in routes if ~min(route).link in links
        )
        in_term = [route for route in seen if route <= cover.term]
        uniform = [uniform_route(replay, link, leniency) for link in links for leniency in (STRICT, LENIENT)]
        routes = (
            in_term
            if only_term
            else dict.fromkeys([*in_term, *(route for route in uniform if route in seen)])
        )
        candidates = [attempt for route in routes or uniform[-1:] for attempt in replay.attempts(route)]
        solved, wrong, _ = self.tally((*candidates, *tail), Halt(np.inf))
        self.needed = min(self.needed, solved - solved // 50)
        self.wrong_allowed = max(self.wrong_allowed, wrong)

        def completed(leading: tuple[Attempt, ...], halt: Halt) -> Plan:
            return Plan(tuple(dict.fromkeys((*leading, *tail))) or tuple(candidates[:1]), halt)

        alarm = max(self._strongest_alarm(candidates), replay.record.catalog.trust.stop - 0.1)
        halts = [Halt(stop, patience) for stop in STOPS if stop > alarm for patience in PATIENCES]
        leading, halt = self._greedy(candidates), Halt(halts[0].stop)
        loss = self.loss(completed(leading, halt))
        while True:
            changes = [(changed, halt) for changed in self._changes(leading, candidates)]
            changes += [(leading, other) for other in halts]
            losses = [self.loss(completed(*change)) for change in changes]
            # A longer list must pay its way, and a shorter one need only be nearly as good.
            growth = [len(changed) - len(leading) for changed, _ in changes]
            scores = [
                (short, s * (1 + WORTH * (g if g else 0.5)))
                for (short, s), g in zip(losses, growth, strict=True)
            ]
            best = min(range(len(changes)), key=scores.__getitem__)
            if scores[best] >= (loss[0], loss[1] * (1 - 1e-3 * (growth[best] >= 0))):
                return completed(leading, halt)
            (leading, halt), loss = changes[best], losses[best]

    def _strongest_alarm(self, candidates: list[Attempt]) -> float:
        """A wrong row must seldom be enough to end the search."""
        alarms = np.max([np.where(a.truth == Truth.WRONG, a.log_odds, -np.inf) for a in candidates], 0)[
            self.train
        ]
        return float(min(np.sort(alarms)[-1 - len(alarms) // 50], STOPS[-2] - 0.1))

    def _greedy(self, candidates: list[Attempt]) -> tuple[Attempt, ...]:
        """Appends the attempt that solves most new cases for its cost, until enough are solved."""
        chosen: tuple[Attempt, ...] = ()
        solved, seconds = 0, 0.0
        while (
            solved < self.needed and len(chosen) < MAX_LEADING and (options := self._next(chosen, candidates))
        ):
            tallies = [self.tally((*chosen, attempt), Halt(STOPS[0])) for attempt in options]
            best = int(
                np.argmax([(more - solved) / (max(cost - seconds, 0) + 1e-7) for more, _, cost in tallies])
            )
            if tallies[best][0] <= solved:
                break
            chosen, (solved, _, seconds) = (*chosen, options[best]), tallies[best]
        return chosen

    def _next(self, chosen: tuple[Attempt, ...], candidates: list[Attempt]) -> list[Attempt]:
        """Each route's first unused batch. Batches are alike, so a lucky later one must not be picked."""
        unused = [attempt for attempt in candidates if attempt not in chosen]
        return [next(batches) for _, batches in groupby(unused, key=lambda attempt: attempt.route)]

    def _changes(
        self, leading: tuple[Attempt, ...], candidates: list[Attempt]
    ) -> Iterator[tuple[Attempt, ...]]:
        """Deletions, swaps of neighbours, replacements and insertions."""
        for n in range(len(leading)):
            rest = leading[:n] + leading[n + 1 :]
            yield rest
            yield (*rest[: n + 1], leading[n], *rest[n + 1 :])
            yield from ((*rest[:n], attempt, *rest[n:]) for attempt in self._next(rest, candidates))
        for attempt in self._next(leading, candidates) if len(leading) < MAX_LEADING else ():
            yield from ((*leading[:n], attempt, *leading[n:]) for n in {0, len(leading)})
