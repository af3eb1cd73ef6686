"""Runs a recognition graph: route by route, in batches, until it is sure enough."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.graph import Choice, Gate, RecognitionGraph, Tree, Verdict
from apercu.engine.sources import Catalog
from apercu.engine.standings import Standings
from apercu.engine.store import Rows
from apercu.engine.workbench import Workbench

MAX_PASSES = 64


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
        self._standings = Standings(self.catalog, self.context, self.answers)
        self._wanted: int | None = 1
        self._deadline: float | None = None

    def run(
        self, wanted: int | None = 1, *, deadline: float | None = None, due: int | None = None
    ) -> "Search":
        """Seeks `wanted` answers, or all. `deadline` is on the clock of `time.monotonic`.

        With `due`, the first route is one that follows earlier answers. If it finds that many, the last
        route alone looks for newcomers. Once that many are found, the first route to fail ends the search.
        """
        self._wanted, self._deadline = wanted, deadline
        if self.verdict and due is None:
            self._sweep(self.graph.routes)
        elif self.verdict and due is not None:
            lead, *routes = self.graph.routes
            self._try(lead, 0)
            self.context.claimed = self._standings.answers
            if routes and not self._enough(self._standings.answered):
                self._sweep(routes[-1:] if self._standings.answered >= due else routes, due)
        return self._finished()

    def _sweep(self, routes: Sequence[Gate], due: int | None = None) -> None:
        """Goes round the routes, with new batches and what was found set aside, until each in turn fails."""
        standings, stood, fruitless = self._standings, 0, 0
        for turn in range(MAX_PASSES):
            self._made = {}
            for route in routes:
                before = standings.answered
                stood += self._enough(before) and self._is_general(route)
                if self._try(route, turn):
                    sure = standings.log_odds >= self.graph.stop
                    if self._enough(int(sure.sum())):
                        return
                    self.context.claimed = standings.rows.take(sure | (turn > 0 or due is not None))
                fruitless = 0 if standings.answered > before else fruitless + 1
                regained = due is not None and standings.answered >= due
                if self.timed_out or fruitless >= (1 if regained else len(routes)):
                    return
                if self._enough(standings.answered) and stood == self.graph.patience:
                    return
            if self._enough(standings.answered):
                return
            self.context.claimed = standings.rows

    def _is_general(self, route: Gate) -> bool:
        return any(self.catalog.generators[step.generator].general for step in self.graph.lineage(route.step))

    def _enough(self, count: int) -> bool:
        return self._wanted is not None and count >= self._wanted

    def _try(self, route: Gate, turn: int) -> bool:
        """Takes a route if there is time, which there always is for one, and says whether any row stood."""
        self.timed_out = (
            self._deadline is not None and monotonic() > self._deadline and bool(self.bench.trace)
        )
        return not self.timed_out and self._judge(self._through(route, turn, last=True))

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

    def _through(self, gate: Gate, turn: int, last: bool = False) -> Rows:
        offered = rows = self._rows_of(gate.step, turn)
        if not rows:
            return rows
        selector = self.catalog.selectors[gate.selector] if gate.selector else None
        if selector and self.bench.ready(selector) and all(map(self._ready, selector.reads)):
            for name in selector.reads:
                self.bench.measure(self.catalog.verifiers[name], rows)
            rows = self.bench.select(selector, rows)
        # At the last gate, the rivals of one copy would crowd out those of another.
        if gate.keep and self._wanted != 1 and (last or len(self._standings.rows) > 1):
            rows = rows.take(slice(gate.keep * self.catalog.crowd.breadth))
        else:
            rows = rows.take(slice(gate.keep))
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
        return self._standings.enter(rows, log_odds, self.verdict, several=self._wanted != 1)

    def _finished(self) -> "Search":
        self.context.claimed = None
        if self.catalog.challenge and (answers := self._standings.answers.take(slice(self._wanted))):
            self._judge(self.bench.generate(self.catalog.challenge, (answers,)))
        self.answers = self._standings.answers.take(slice(self._wanted))
        self.log_odds = self._standings.log_odds[: len(self.answers)]
        for source in self.catalog.finish:
            if self.answers and self.bench.ready(source):
                log_odds_of = dict(zip(self.answers.ids.tolist(), self.log_odds, strict=True))
                self.answers = self.bench.generate(source, (self.answers,), log_odds=self.log_odds)
                parents = self.answers.table.origins[-1].parents[0] if self.answers else None
                self.log_odds = np.array([] if parents is None else [log_odds_of[row] for row in parents])
        return self
