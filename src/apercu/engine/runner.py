"""Runs a recognition graph: route by route, in batches, until it is sure enough."""

from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.graph import Choice, Gate, RecognitionGraph, Tree, Verdict
from apercu.engine.sources import Catalog
from apercu.engine.store import Rows
from apercu.engine.workbench import Workbench

MAX_PASSES = 64
# With CROWD likely answers the scene is a heap of copies, which raises the odds of one more by CROWD_ODDS.
CROWD, LIKELY, CROWD_ODDS = 3, 2.0, 1.2
BREADTH = 3  # times as many rows are kept once several instances compete for the places


@dataclass(frozen=True)
class Drop:
    """Rows that a selector or a decision tree turned away."""

    rows: Rows
    gate: Gate
    choice: Choice | None = None  # None for the selector
    kept: Rows | None = None


@dataclass
class Search:
    """One run of a graph. After `run`, `answers` and `log_odds` hold the result, best first."""

    graph: RecognitionGraph
    catalog: Catalog
    context: Context
    judged: dict[int, float] = field(default_factory=dict)  # log-odds of each goal row that got so far
    drops: list[Drop] = field(default_factory=list)
    timed_out: bool = False

    def __post_init__(self) -> None:
        self.bench = Workbench(self.context)
        self.answers, self.log_odds = self.bench.store.rows(self.catalog.goal), np.empty(0)
        ready = (v for v in self.graph.verdicts if all(map(self._ready, v.verifiers)))
        self.verdict: Verdict | None = next(ready, None)
        self._made: dict[int, Rows] = {}
        # The winners of the contest so far. Some fall short of being answers, unless a crowd turns up.
        self._standing, self._odds = self.answers, self.log_odds
        self._wanted: int | None = 1
        self._deadline: float | None = None

    def run(self, wanted: int | None = 1, *, deadline: float | None = None, tracked: int = 0) -> "Search":
        """Seeks `wanted` answers, or all. `deadline` is on the clock of `time.monotonic`.

        The routes are passed through again, with new batches and what was found set aside, for as long
        as that finds more. With `tracked` answers from before, the first route is the one that follows
        them; if it finds them all, one batch of the last route is all that looks for newcomers.
        """
        routes, stood = self.graph.routes, 0
        self._wanted, self._deadline = wanted, deadline
        if tracked and self.verdict:
            self._try(routes[0], 0)
            self.context.claimed, routes, followed = self.answers, routes[1:], len(self.answers)
            if not routes or self._enough(followed):
                return self._finished()
            if followed >= tracked and (not self._try(routes[-1], 0) or len(self.answers) <= followed):
                return self._finished()
        for turn in range(MAX_PASSES if self.verdict else 0):
            self._made, before = {}, len(self.answers)
            for route in routes:
                stood += self._enough(len(self.answers)) and self._is_general(route)
                if self._try(route, turn):
                    sure = self._odds >= self.graph.stop
                    if self._enough(int(sure.sum())):
                        return self._finished()
                    self.context.claimed = self._standing.take(sure | (turn > 0 or tracked > 0))
                if self.timed_out or (self._enough(len(self.answers)) and stood == self.graph.patience):
                    return self._finished()
            if len(self.answers) <= before or self._enough(len(self.answers)):
                break
            self.context.claimed = self._standing
        return self._finished()

    def _is_general(self, route: Gate) -> bool:
        return any(self.catalog.generators[step.generator].general for step in self.graph.lineage(route.step))

    def _enough(self, count: int) -> bool:
        return self._wanted is not None and count >= self._wanted

    def _try(self, route: Gate, turn: int) -> bool:
        """Takes a route if there is time, which there always is for one, and says whether any row stood."""
        self.timed_out = (
            self._deadline is not None and monotonic() > self._deadline and bool(self.bench.trace)
        )
        return not self.timed_out and self._judge(self._through(route, turn))

    def survey(self) -> list[tuple[Rows, Array]]:
        """In place of `run`: takes each route once, and gives all the rows that pass, with their log-odds."""
        passed = [self._through(route, 0) for route in self.graph.routes]
        return [(rows, self._weighed(self.verdict, rows)) for rows in passed if rows and self.verdict]

    def _weighed(self, verdict: Verdict, rows: Rows) -> Array:
        measures = [self.bench.measure(self.catalog.verifiers[name], rows) for name in verdict.verifiers]
        known = np.concatenate([np.empty((len(rows), 0)), *measures], 1)
        return np.where(np.isfinite(known), known, 0) @ verdict.weights + verdict.bias

    def _ready(self, verifier: str) -> bool:
        return self.bench.ready(self.catalog.verifiers[verifier])

    def _rows_of(self, number: int, turn: int) -> Rows:
        if number not in self._made:
            step = self.graph.steps[number]
            source = self.catalog.generators[step.generator]
            ready = self.bench.ready(source)
            arguments = tuple(self._through(gate, turn) for gate in step.inputs if ready)
            batch = {"batch": step.batch + turn * source.batches} if source.batches > 1 else {}
            self._made[number] = self.bench.generate(source, arguments, **batch)
        return self._made[number]

    def _through(self, gate: Gate, turn: int) -> Rows:
        offered = rows = self._rows_of(gate.step, turn)
        if not rows:
            return rows
        selector = self.catalog.selectors[gate.selector] if gate.selector else None
        if selector and self.bench.ready(selector) and all(map(self._ready, selector.reads)):
            for name in selector.reads:
                self.bench.measure(self.catalog.verifiers[name], rows)
            rows = self.bench.select(selector, rows)
        rows = rows.take(
            slice(gate.keep and gate.keep * (BREADTH if len(self._standing) > 1 and self._wanted != 1 else 1))
        )
        if len(rows) < len(offered):
            self.drops.append(Drop(offered, gate, kept=rows))
        return rows if gate.tree is True else rows.take(self._verified(gate, gate.tree, rows))

    def _verified(self, gate: Gate, tree: Tree, rows: Rows) -> Array:
        while isinstance(tree, Choice) and not self._ready(tree.feature.verifier):
            tree = tree.fallback
        if not isinstance(tree, Choice):
            return np.full(len(rows), tree)
        self.bench.measure(self.catalog.verifiers[tree.feature.verifier], rows)
        values, verified = tree.feature.values(rows[tree.feature.measure]), np.zeros(len(rows), bool)
        for value in set(values.tolist()):
            these, outcome = values == value, tree.outcomes[value]
            if outcome is False:
                self.drops.append(Drop(rows.take(these), gate, tree))
            else:
                verified[these] = outcome is True or self._verified(gate, outcome, rows.take(these))
        return verified

    def _judge(self, rows: Rows) -> bool:
        """Gives the verdict on goal rows, and says whether any entered the contest."""
        if not rows or self.verdict is None:
            return False
        log_odds = self._weighed(self.verdict, rows)
        self.judged.update(zip(rows.ids.tolist(), log_odds.tolist(), strict=True))
        least = self.verdict.accept - (self._wanted != 1) * min(CROWD_ODDS, max(self.verdict.accept, 0))
        fresh = (log_odds >= least) & ~(rows.ids[:, None] == self._standing.ids).any(1)
        if not fresh.any():
            return False
        ids, odds = (
            np.concatenate((self._standing.ids, rows.ids[fresh])),
            np.concatenate((self._odds, log_odds[fresh])),
        )
        order = np.argsort(-odds, kind="stable")
        if self.catalog.contest and len(order) > 1:
            order = order[self.catalog.contest(self.context, Rows(rows.table, ids[order]), odds[order])]
        self._standing, self._odds = Rows(rows.table, ids[order]), odds[order]
        count = int((self._odds >= self.verdict.further).sum()) or int(
            (self._odds >= self.verdict.accept).any()
        )
        count = len(order) if np.count_nonzero(self._odds >= LIKELY) >= CROWD else count
        self.answers, self.log_odds = self._standing.take(slice(count)), self._odds[:count]
        return True

    def _finished(self) -> "Search":
        self.answers, self.log_odds = self.answers.take(slice(self._wanted)), self.log_odds[: self._wanted]
        self.context.claimed = None
        for source in self.catalog.finish:
            if self.answers and self.bench.ready(source):
                log_odds_of = dict(zip(self.answers.ids.tolist(), self.log_odds, strict=True))
                self.answers = self.bench.generate(source, (self.answers,), log_odds=self.log_odds)
                parents = self.answers.table.origins[-1].parents[0] if self.answers else None
                self.log_odds = np.array([] if parents is None else [log_odds_of[row] for row in parents])
        return self
