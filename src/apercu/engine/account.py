"""A graph, and a search, in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from apercu.engine.belief import probability
from apercu.engine.graph import Choice, Feature, Gate, RecognitionGraph, Tree
from apercu.engine.runner import Search
from apercu.engine.store import Table

Prices = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Fate:
    """What became of one hypothesis."""

    level: str
    row: int
    source: str
    kept: bool
    reason: str
    measures: dict[str, float]


def _time(seconds: float) -> str:
    return f"{1e3 * seconds:.2g} ms" if seconds < 0.01 else f"{1e3 * seconds:.0f} ms"


def _priced(source: str, prices: Prices) -> str:
    call, row = prices.get(source, (0, 0))
    parts = [_time(call)] * bool(call) + [f"{_time(row)} a row"] * bool(row)
    return f"{source} [{' + '.join(parts)}]" if parts else source


def _range(feature: Feature, value: int) -> str:
    if value == 0:
        return f"under {feature.cuts[0]:.3g}"
    low = feature.cuts[value - 1]
    return f"{low:.3g} or more" if value == len(feature.cuts) else f"{low:.3g} to {feature.cuts[value]:.3g}"


def tree_lines(tree: Tree, prices: Prices, indent: str = "") -> Iterator[str]:
    if not isinstance(tree, Choice):
        return
    yield f"{indent}test '{tree.feature.measure}' by {_priced(tree.feature.verifier, prices)}"
    branches = [
        (f"{_range(tree.feature, value)} (p {chance:.2f})", outcome)
        for value, (chance, outcome) in enumerate(zip(tree.probabilities, tree.outcomes, strict=True))
    ]
    for label, branch in branches + [("not ready", tree.fallback)] * (tree.fallback is not True):
        yield f"{indent}  {label}:" + ("" if isinstance(branch, Choice) else " keep" if branch else " drop")
        yield from tree_lines(branch, prices, indent + "    ")


def route_lines(graph: RecognitionGraph, gate: Gate, prices: Prices) -> Iterator[str]:
    step = graph.steps[gate.step]
    for argument in step.inputs:
        yield from route_lines(graph, argument, prices)
    yield _priced(step.generator, prices)
    if gate.selector:
        yield f"  keep {gate.keep} by {_priced(gate.selector, prices)}"
    yield from tree_lines(gate.tree, prices, "  ")


def graph_lines(graph: RecognitionGraph, prices: Prices, ends: Sequence[float]) -> Iterator[str]:
    """Each route with its costs and probabilities. Batches of one route are told together."""
    routes = [
        (list(route_lines(graph, gate, prices)), share)
        for gate, share in zip(graph.routes, ends, strict=True)
    ]
    for number, (lines, batches) in enumerate(groupby(routes, key=lambda route: route[0]), 1):
        shares = [share for _, share in batches]
        repeats = f", up to {len(shares)} batches," if len(shares) > 1 else ""
        yield f"route {number}{repeats} ends {sum(shares):.0%} of searches"
        yield from (f"  {line}" for line in lines)
    for verdict in graph.verdicts:
        yield f"verdict: accept from {probability(verdict.accept):.2f}, by " + ", ".join(
            _priced(name, prices) for name in verdict.verifiers
        )
    waiting = (
        "" if graph.patience is None else f", or {graph.patience} general batches after the first answer"
    )
    yield f"stop at {probability(graph.stop):.3f}{waiting}"
    yield from (_priced(name, prices) for name in prices if name.startswith("set-up"))


def lineage(table: Table, row: int) -> list[tuple[Table, int]]:
    """A row's ancestors through each first argument that has parents, earliest first, and then itself."""
    origin = table.origin_of(row)
    for argument, parents in zip(origin.arguments, origin.parents, strict=False):
        if parents is not None:
            return [*lineage(argument.table, int(parents[row - origin.first])), (table, row)]
    return [(table, row)]


def fates(search: Search) -> list[Fate]:
    """Why each hypothesis of a finished search was kept or dropped."""
    store, goal, final = search.bench.store, search.catalog.goal, search.answers.table
    reasons: dict[tuple[str, int], tuple[bool, str]] = {}
    for drop in search.drops:
        rows = drop.rows
        if drop.choice is None:
            reason = f"not among the {drop.gate.keep} that '{drop.gate.selector or 'best first'}' keeps"
            spared = set(drop.kept.ids.tolist()) if drop.kept else set()
            reasons |= {
                (rows.table.level, row): (False, reason) for row in rows.ids.tolist() if row not in spared
            }
            continue
        feature = drop.choice.feature
        for row, value in zip(rows.ids.tolist(), rows[feature.measure], strict=True):
            reason = f"{feature.measure} is {value:.3g}, {_range(feature, int(feature.values(value)))}"
            reasons[rows.table.level, row] = False, reason
    for table in store.values():
        for origin in table.origins:
            for argument in origin.arguments:
                reasons |= {
                    (argument.table.level, row): (True, f"given to {origin.source}")
                    for row in argument.ids.tolist()
                }
    answers = {
        row for answer in search.answers.ids for table, row in lineage(final, answer) if table.level == goal
    }
    for row, log_odds in search.judged.items():
        chance = f"confidence {probability(log_odds):.3f}"
        if row in answers:
            reasons[goal, row] = True, f"accepted with {chance}"
        elif search.verdict and log_odds < search.verdict.accept:
            reasons[goal, row] = False, f"{chance} is under {probability(search.verdict.accept):.2f}"
        else:
            reasons[goal, row] = False, f"{chance}, but another answer explains the same evidence better"
    reasons |= {(final.level, row): (True, "the answer") for row in search.answers.ids.tolist()}
    return [
        Fate(
            level,
            row,
            table.origin_of(row).source,
            *reasons.get((level, row), (False, "not needed")),
            table.measures_of(row),
        )
        for level, table in store.items()
        for row in range(table.size)
    ]
