"""Step one (section 3.3.1): apply every source to every case, and note costs, measures and truth."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from apercu.arrays import Array
from apercu.engine.sources import Catalog
from apercu.engine.store import Rows
from apercu.engine.workbench import Call, SourceError, Workbench
from apercu.learning.record import MAX_ROWS, Case, Link, Record, Truth, Yield, links_of

UNRANKED = np.iinfo(np.int32).max
SURE_LOG_ODDS = 4.0


@dataclass
class Visit:
    """One case explored. It holds plain data only, so that it can come back from another machine."""

    name: str
    group: str
    present: bool
    real: bool
    offers: frozenset[str]
    yields: list[Yield]
    trace: list[Call]
    failures: dict[str, str]


class _Explorer:
    def __init__(self, catalog: Catalog, case: Case) -> None:
        self.catalog, self.case, self.bench = catalog, case, Workbench(case.context)
        self.kept: list[list[Rows]] = []  # for each link and batch, in the order of their ids
        self.failures: dict[str, str] = {}

    def follow(self, link: Link) -> Yield:
        source = self.catalog.generators[link.generator]
        calls, kept, ranks, parents = np.zeros((3, 1, link.batches)), [], [], []
        for batch in range(link.batches):
            arguments = tuple(self.kept[n][min(batch, len(self.kept[n]) - 1)] for n in link.inputs)
            traced = len(self.bench.trace)
            try:
                made = self.bench.generate(
                    source, arguments, **({"batch": batch} if source.batches > 1 else {})
                )
            except SourceError as error:
                self.failures[error.source], made = error.cause, self.bench.store.rows(source.output).take([])
            for call in self.bench.trace[traced:]:
                calls[:, 0, batch] = call.seconds, call.rows_in, call.rows_out
            rank, keep = self._ranked(made)
            kept.append(made.take(keep))
            ranks.append({name: places[keep] for name, places in rank.items()})
            parents += [[p if p is None else p[keep] for p in made.table.origins[-1].parents]] if made else []
        self.kept.append(kept)
        rows = Rows(kept[0].table, np.concatenate([rows.ids for rows in kept]))
        measures = {
            name: self._measured(name, rows).astype(np.float32)
            for name, verifier in self.catalog.verifiers.items()
            if verifier.level == source.output
        }
        at_goal = source.output == self.catalog.goal and len(rows) > 0
        return Yield(
            np.zeros(len(rows), np.int32),
            np.repeat(np.arange(link.batches, dtype=np.int32), list(map(len, kept))),
            self._truth(rows, measures) if at_goal else np.full(len(rows), Truth.UNKNOWN, np.int8),
            [self._places(n, [ids[place] for ids in parents]) for place, n in enumerate(link.inputs)],
            measures,
            {name: np.concatenate([rank[name] for rank in ranks]) for name in ranks[0]},
            *calls,
        )

    def finish(self, yields: list[Yield]) -> None:
        """Finishes one right row, if there is one, only so that the cost of that is known."""
        for made, batches in zip(yields, self.kept, strict=True):
            if (made.truth == Truth.RIGHT).any():
                ids = np.concatenate([rows.ids for rows in batches])
                rows = Rows(batches[0].table, ids[made.truth == Truth.RIGHT][:1])
                for source in filter(self.bench.ready, self.catalog.finish):
                    rows = self.bench.generate(source, (rows,), log_odds=np.full(len(rows), SURE_LOG_ODDS))
                return

    def _truth(self, rows: Rows, measures: dict[str, Array]) -> Array:
        """An unconfirmed row that the priors are sure of is more likely unannotated than wrong."""
        truth, log_odds = np.array(self.case.truth(rows), np.int8), np.zeros(len(rows))
        for name, values in measures.items():
            verifier = self.catalog.verifiers[name]
            log_odds += verifier.bias + np.nan_to_num(values) @ [
                measure.weight for measure in verifier.measures
            ]
        doubted = truth == Truth.UNCONFIRMED
        truth[doubted] = Truth.UNKNOWN if (log_odds[doubted] > SURE_LOG_ODDS).any() else Truth.WRONG
        return truth

    def _places(self, link: int, parents: list[Array | None]) -> Array | None:
        """Parents' ids as places in the yield of their link."""
        known = [ids for ids in parents if ids is not None]
        if len(known) < len(parents):
            return None
        listed = np.concatenate([rows.ids for rows in self.kept[link]])
        return np.searchsorted(listed, np.concatenate([np.empty(0, int), *known])).astype(np.int32)

    def _measured(self, name: str, rows: Rows) -> Array:
        verifier = self.catalog.verifiers[name]
        try:
            if self.bench.ready(verifier):
                return self.bench.measure(verifier, rows)
        except SourceError as error:
            self.failures[error.source] = error.cause
        return np.full((len(rows), len(verifier.names)), np.nan)

    def _ranked(self, rows: Rows) -> tuple[dict[str, Array], Array]:
        """Each selector's rank of each row, and the rows that any of them would keep."""
        own_order = np.arange(len(rows), dtype=np.int32)
        selectors = [s for s in self.catalog.selectors.values() if s.level == rows.table.level]
        ranks, keep = {}, np.zeros(len(rows), bool)
        for selector in selectors:
            ranks[selector.name] = own_order
            needs = selector.needs.union(*(self.catalog.verifiers[name].needs for name in selector.reads))
            if rows and needs <= self.case.context.offers:
                for name in selector.reads:
                    self._measured(name, rows)
                try:
                    order = self.bench.select(selector, rows).ids - rows.ids[0]
                    ranks[selector.name] = np.full(len(rows), UNRANKED, np.int32)
                    ranks[selector.name][order] = np.arange(len(order))
                except SourceError as error:
                    self.failures[error.source] = error.cause
            keep |= ranks[selector.name] < max(selector.keeps)
        if selectors:
            return ranks, keep
        return {"": own_order}, (own_order < MAX_ROWS) | self.catalog.every_row


def visit(catalog: Catalog, case: Case) -> Visit:
    """Explores one case. Cases are independent, so any executor may map this over them."""
    explorer = _Explorer(catalog, case)
    yields = [explorer.follow(link) for link in links_of(catalog)]
    explorer.finish(yields)
    facts = case.name, case.group or case.name, case.present, case.real, case.context.offers
    return Visit(*facts, yields, explorer.bench.trace, explorer.failures)


def _pooled(link: Link, number: int, visits: list[Visit]) -> Yield:
    parts = [seen.yields[number] for seen in visits]
    parents: list[Array | None] = []
    for place, source in enumerate(link.inputs):
        starts = np.cumsum([0, *(len(seen.yields[source].case) for seen in visits)])
        known = [
            p + start
            for part, start in zip(parts, starts, strict=False)
            if (p := part.parents[place]) is not None
        ]
        parents.append(np.concatenate(known).astype(np.int32) if len(known) == len(parts) else None)
    plain = ("batch", "truth", "seconds", "rows_in", "rows_out")
    return replace(
        parts[0],
        case=np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.case) for part in parts]),
        parents=parents,
        measures={
            name: np.concatenate([part.measures[name] for part in parts]) for name in parts[0].measures
        },
        ranks={name: np.concatenate([part.ranks[name] for part in parts]) for name in parts[0].ranks},
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in plain},
    )


def _calmed(seconds: Array) -> Array:
    """Timings with the odd stall, such as compiling, cut down."""
    return np.minimum(seconds, 3 * np.quantile(seconds[seconds > 0], 0.75)) if seconds.any() else seconds


def _price(calls: list[Call]) -> tuple[float, float]:
    """Seconds a call and a row: a line through the calls' times, with neither below zero."""
    rows, seconds = np.array([(max(call.rows_in, 1), call.seconds) for call in calls]).T
    seconds = _calmed(seconds / rows) * rows
    slope = np.cov(rows, seconds, bias=True)[0, 1] / rows.var() if rows.var() > 0 else np.inf
    a_row = float(np.clip(slope, 0, seconds.mean() / rows.mean()))
    return float(seconds.mean() - a_row * rows.mean()) + _wait(calls), a_row


def _wait(calls: list[Call]) -> float:
    """What nearly every call waits is the source's own doing. The rest is other threads' turns."""
    return float(np.quantile([call.waited for call in calls] or [0], 0.1))


def compile_record(catalog: Catalog, explored: Iterable[Visit]) -> Record:
    visits, links = list(explored), links_of(catalog)
    calls: dict[str, list[Call]] = defaultdict(list)
    setup_seconds: dict[str, Array] = defaultdict(lambda: np.zeros(len(visits)))
    for number, seen in enumerate(visits):
        for call in seen.trace:
            calls[call.source].append(call)
            for name, seconds in call.setups.items():
                setup_seconds[name][number] = seconds
    yields = [_pooled(link, number, visits) for number, link in enumerate(links)]
    for link, made in zip(links, yields, strict=True):
        made.seconds = _calmed(made.seconds) + (made.seconds > 0) * _wait(calls.get(link.generator, []))
    failures = {source: cause for seen in visits for source, cause in seen.failures.items()}
    for made in yields:  # a selector that raised leaves its level to the others
        made.ranks = {name: ranks for name, ranks in made.ranks.items() if name not in failures} or made.ranks
    return Record(
        catalog,
        links,
        yields,
        names=[seen.name for seen in visits],
        groups=[seen.group for seen in visits],
        present=np.array([seen.present for seen in visits]),
        real=np.array([seen.real for seen in visits]),
        offers=[seen.offers for seen in visits],
        prices={source: _price(made) for source, made in calls.items()},
        setups={
            source: sorted({name for call in made for name in call.setups}) for source, made in calls.items()
        },
        setup_seconds={name: _calmed(seconds) for name, seconds in setup_seconds.items()},
        failures=failures,
    )


def explore(catalog: Catalog, cases: Iterable[Case]) -> Record:
    return compile_record(catalog, (visit(catalog, case) for case in cases))
