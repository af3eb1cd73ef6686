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

    def run(self, wanted: int | None = 1, *, deadline: float | None = None, leads: int = 0) -> "Search":
        """Seeks `wanted` answers, or all. `deadline` is on the clock of `time.monotonic`.

        The routes are passed through again, with new batches and what was found set aside, for as long
        as that finds more. The first `leads` routes are tried only once, and what they find is trusted.
        """
        stood = 0
        for turn in range(MAX_PASSES if self.verdict else 0):
            self._made, before = {}, len(self.answers)
            for number, route in list(enumerate(self.graph.routes))[leads if turn else 0 :]:
                self.timed_out = deadline is not None and monotonic() > deadline and bool(self.bench.trace)
                if self.timed_out:
                    return self._finished(wanted)
                if self._judge(self._through(route, turn)):
                    sure = self.log_odds >= self.graph.stop
                    if wanted is not None and sure.sum() >= wanted:
                        return self._finished(wanted)
                    self.context.claimed = self.answers.take(sure | (turn > 0 or number < leads))
                before = len(self.answers) if number < leads else before
                if wanted is not None and len(self.answers) >= wanted:
                    if stood == self.graph.patience or number < leads:
                        return self._finished(wanted)
                    stood += 1
            if len(self.answers) <= before or (wanted is not None and len(self.answers) >= wanted):
                break
            self.context.claimed = self.answers
        return self._finished(wanted)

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
        """Gives the verdict on goal rows, and says whether any is accepted."""
        if not rows or self.verdict is None:
            return False
        log_odds = self._weighed(self.verdict, rows)
        self.judged.update(zip(rows.ids.tolist(), log_odds.tolist(), strict=True))
        accepted = (log_odds >= self.verdict.accept) & ~np.isin(rows.ids, self.answers.ids)
        if not accepted.any():
            return False
        ids, log_odds = np.r_[self.answers.ids, rows.ids[accepted]], np.r_[self.log_odds, log_odds[accepted]]
        order = np.argsort(-log_odds, kind="stable")
        if self.catalog.contest and len(order) > 1:
            order = order[self.catalog.contest(self.context, Rows(rows.table, ids[order]), log_odds[order])]
        order = order[: max(np.count_nonzero(log_odds[order] >= self.verdict.further), 1)]
        self.answers, self.log_odds = Rows(rows.table, ids[order]), log_odds[order]
        return True

    def _finished(self, wanted: int | None) -> "Search":
        self.answers, self.log_odds = self.answers.take(slice(wanted)), self.log_odds[:wanted]
        self.context.claimed = None
        for source in self.catalog.finish:
            if self.answers and self.bench.ready(source):
                log_odds_of = dict(zip(self.answers.ids.tolist(), self.log_odds, strict=True))
                self.answers = self.bench.generate(source, (self.answers,), log_odds=self.log_odds)
                parents = self.answers.table.origins[-1].parents[0] if self.answers else None
                self.log_odds = np.array([] if parents is None else [log_odds_of[row] for row in parents])
        return self
