"""What to ask of a hypothesis before it is transformed: the bounds that its right ancestors kept to."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import Choice, Feature, Tree
from apercu.learning.record import MAX_ROWS, Record, Truth, Yield
from apercu.learning.trees import Subgoal, expected_seconds, optimal_tree

# The share of right ancestors that a precondition keeps: strict for a quick try, then lenient.
COVERAGES = (0.85, 0.98, 0.98)
STRICT, LENIENT, UNTESTED = range(3)  # the last only selects
MAX_FEATURES = 6
MIN_ANCESTORS = 8  # fewer teach no bound
MARGIN = 0.3  # standard deviations by which a bound is widened


@dataclass(frozen=True, order=True)
class Literal:
    """A link with its precondition. A negative `link`, `~n`, is the verdict on the rows of goal link n."""

    link: int
    leniency: int


@dataclass(frozen=True, eq=False)
class Precondition:
    """On the rows of link `source`."""

    source: int
    selector: str
    keep: int
    tree: Tree
    selected: Array
    admitted: Array


@dataclass(frozen=True, eq=False)
class _Test:
    feature: Feature
    allowed: frozenset[int]
    best: int | None  # the value on the good side of the right ancestors' median
    values: Array  # of each row; -1 where the verifier was not ready

    @property
    def passed(self) -> Array:
        return np.isin(self.values, [-1, *self.allowed])


def per_call(made: Yield, rows: Array) -> Array:
    """(cases, batches) counts of the marked rows."""
    calls = made.case[rows] * made.seconds.shape[1] + made.batch[rows]
    return np.bincount(calls, minlength=made.seconds.size).reshape(made.seconds.shape)


class Preconditions:
    """Learned from the cases marked in `train`, for a verdict that calls the verifiers `judges`."""

    def __init__(self, record: Record, train: Array, judges: tuple[str, ...]) -> None:
        self.record, self.train, self.judges = record, train, judges
        self.right = [made.truth == Truth.RIGHT for made in record.yields]
        self._ancestors: dict[tuple[int, int], Array] = {
            (~n, 0): self.right[n].copy() for n in record.goal_links
        }
        for n in reversed(range(len(record.links))):
            made = record.yields[n]
            for place, source in enumerate(record.links[n].inputs):
                parents, rows = made.parents[place], record.yields[source]
                ancestors = np.isin(rows.case, made.case[self.right[n]])
                if parents is not None:
                    ancestors = np.bincount(parents[self.right[n]], minlength=len(rows.case)) > 0
                self._ancestors[n, place] = ancestors
                self.right[source] = self.right[source] | ancestors
        self.of, self.leniencies = cache(self._learned), cache(self._leniencies)

    def inputs(self, link: int) -> tuple[int, ...]:
        return (~link,) if link < 0 else self.record.links[link].inputs

    def parents(self, link: int) -> list[Array | None]:
        return [np.arange(len(self.right[~link]))] if link < 0 else self.record.yields[link].parents

    def _leniencies(self, link: int) -> tuple[int, ...]:
        """Only those that differ, or the normal form would count one route many times."""
        strict, lenient = (
            [(c.selector, c.keep, c.tree) for c in self.of(Literal(link, own))] for own in (STRICT, LENIENT)
        )
        return (LENIENT,) if strict == lenient else (STRICT, LENIENT)

    def _learned(self, literal: Literal) -> list[Precondition]:
        return [self._on_argument(literal, place) for place in range(len(self.inputs(literal.link)))]

    def _on_argument(self, literal: Literal, place: int) -> Precondition:
        source, coverage = self.inputs(literal.link)[place], COVERAGES[literal.leniency]
        made, whole = self.record.yields[source], self.parents(literal.link)[place] is None
        ancestors = self._ancestors[literal.link, place] & self.train[made.case] & (not whole)

        def demerit(option: tuple[str, int, Array]) -> tuple[float, float]:
            """The share of right ancestors that a selection loses, beyond what it may; then its seconds."""
            name, keep, firsts = option
            lost = (made.ranks[name][firsts] >= keep).sum() / max(len(firsts), 1)
            reads = self.record.catalog.selectors[name].reads if name else ()
            choosing = sum(self.record.price(called, made.rows_out).sum() for called in (name, *reads))
            onward = self._onward(literal.link, per_call(made, made.ranks[name] < keep), set(reads))
            return max(lost, 1 - coverage), choosing + onward

        options = [self._selection(made, name, ancestors, coverage) for name in made.ranks]
        selector, keep, firsts = min(options, key=demerit) if len(options) > 1 else options[0]
        selected = made.ranks[selector] < keep
        tree: Tree = True
        if len(firsts) >= MIN_ANCESTORS and literal.leniency != UNTESTED:
            tree = self._tree(
                literal.link, source, selector, selected & self.train[made.case], firsts, coverage
            )
        return Precondition(source, selector, keep, tree, selected, selected & self._verified(made, tree))

    def _selection(
        self, made: Yield, selector: str, ancestors: Array, coverage: float
    ) -> tuple[str, int, Array]:
        """How many rows to keep, and each call's best-ranked right ancestor, which alone must survive."""
        keeps = self.record.catalog.selectors[selector].keeps if selector else (4, 16, 64, MAX_ROWS)
        rows = np.flatnonzero(ancestors)
        rows = rows[np.argsort(made.ranks[selector][rows], kind="stable")]
        firsts = rows[
            np.unique(made.case[rows] * made.seconds.shape[1] + made.batch[rows], return_index=True)[1]
        ]
        rank = np.quantile(made.ranks[selector][firsts], coverage) if len(firsts) >= MIN_ANCESTORS else np.inf
        return selector, min((keep for keep in keeps if keep > rank), default=max(keeps)), firsts

    def _tests(self, made: Yield, firsts: Array, rows: Array, coverage: float) -> list[_Test]:
        """Each verifier's most telling measure, cut into three values."""
        tests = []
        for name, measures in made.measures.items():
            if name in self.record.failures:
                continue
            options = []
            for measure, column in zip(self.record.catalog.verifiers[name].names, measures.T, strict=True):
                known = firsts[np.isfinite(column[firsts])]
                if len(known) < MIN_ANCESTORS:
                    continue
                right, real = column[known], column[known[self.record.real[made.case[known]]]]
                low, middle, high = np.quantile(right, [(1 - coverage) / 2, 0.5, (1 + coverage) / 2])
                if len(real):  # renders may not speak for a real sensor
                    low = min(low, np.quantile(real, 1 - coverage))
                    high = max(high, np.quantile(real, coverage))
                margin = MARGIN * right.std() + 1e-6 * (1 + abs(middle))
                low, high = low - margin, high + margin
                below, above = (column[rows] < low).sum(), (column[rows] > high).sum()
                cuts, allowed, best = (low, high), {1}, None
                if min(below, above) <= 0.1 * max(below, above):
                    cuts, allowed, best = (
                        ((low, middle), {1, 2}, 2) if below > above else ((middle, high), {0, 1}, 0)
                    )
                feature = Feature(name, measure, tuple(map(float, cuts)))
                values = np.where(np.isnan(column), -1, feature.values(column))
                options.append(_Test(feature, frozenset(allowed), best, values))
            tests += sorted(options, key=lambda test: test.passed[rows].sum())[:1]
        return tests

    def _tree(
        self, link: int, source: int, selector: str, rows: Array, firsts: Array, coverage: float
    ) -> Tree:
        """Takes the tests that save more than they cost, most profitable first, and orders them."""
        record, made = self.record, self.record.yields[source]
        paid = record.catalog.selectors[selector].reads if selector else ()

        def testing(tests: list[_Test], among: Array) -> float:
            names = [test.feature.verifier for test in tests if test.feature.verifier not in paid]
            return float(sum(record.price(name, per_call(made, among)).sum() for name in names))

        def gain(tests: list[_Test], among: Array) -> float:
            passed = among & np.logical_and.reduce([test.passed for test in tests])
            tested = {test.feature.verifier for test in [*chosen, *tests]}.union(paid)
            after = self._onward(link, per_call(made, passed), tested)
            before = self._onward(
                link, per_call(made, among), {t.feature.verifier for t in chosen}.union(paid)
            )
            return before - after - testing(tests, among)

        # Every test risks a right row, so it must save a share of the whole route, and not just of its end.
        spent = sum(record.yields[n].seconds[self.train].sum() for n in record.lineage(source))
        least_gain = max(0.05 * self._onward(link, per_call(made, rows), set(paid)), 0.02 * spent)
        chosen: list[_Test] = []
        tests, left = self._tests(made, firsts, rows, coverage), rows
        while tests and len(chosen) < MAX_FEATURES:
            best = max(tests, key=lambda test: gain([test], left))
            if gain([best], left) <= least_gain:
                break
            chosen, left = [*chosen, best], left & best.passed
            tests.remove(best)
        if not chosen:
            return True
        subgoals: list[Subgoal] = [{k: test.allowed for k, test in enumerate(chosen)}]
        for k, test in enumerate(chosen):  # strong evidence may make the other tests a waste
            others, strong = chosen[:k] + chosen[k + 1 :], rows & (test.values == test.best)
            failed = strong & ~np.logical_and.reduce([other.passed for other in chosen])
            if test.best is not None and self._onward(link, per_call(made, failed), set()) < testing(
                others, strong
            ):
                subgoals.append({k: frozenset([test.best])})
        verifiers = [record.catalog.verifiers[test.feature.verifier] for test in chosen]
        return optimal_tree(
            [test.feature for test in chosen],
            [testing([test], rows) / max(rows.sum(), 1) for test in chosen],
            np.stack([test.values[rows] for test in chosen], 1),
            subgoals,
            optional=frozenset(k for k, verifier in enumerate(verifiers) if verifier.needs),
        )

    def _onward(self, link: int, counts: Array, paid: set[str]) -> float:
        """Seconds that rows cost once let through to a link: its own, then the cheapest way to a verdict."""
        record = self.record
        if link < 0:
            return float(sum(record.price(name, counts).sum() for name in self.judges if name not in paid))
        nexts = [n for n, other in enumerate(record.links) if link in other.inputs]
        nexts += [~link] * (link in record.goal_links)
        rest = min(self._onward(n, np.minimum(counts, 1), set()) for n in nexts)
        return float(record.price(record.links[link].generator, counts).sum()) + rest

    def _verified(self, made: Yield, tree: Tree) -> Array:
        if not isinstance(tree, Choice):
            return np.full(len(made.case), tree)
        place = self.record.catalog.verifiers[tree.feature.verifier].names.index(tree.feature.measure)
        column = made.measures[tree.feature.verifier][:, place]
        outcomes = np.choose(tree.feature.values(column), [self._verified(made, t) for t in tree.outcomes])
        return np.where(np.isnan(column), self._verified(made, tree.fallback), outcomes)

    def seconds(self, condition: Precondition, live: Array, rows_out: Array) -> Array:
        """(cases, batches) cost of selecting among `rows_out` rows and verifying the `live` ones."""
        record, made = self.record, self.record.yields[condition.source]
        spent = expected_seconds(condition.tree) * per_call(made, live & condition.selected)
        if condition.selector:
            names = (condition.selector, *record.catalog.selectors[condition.selector].reads)
            spent = spent + sum(record.price(name, rows_out) for name in names)
        return spent
