"""Step two (section 3.3.2): trace right hypotheses back to the sources and features that made them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Literal as OneOf

import numpy as np

from apercu.learning.dnf import And, Or, Term, best_term, normal_form
from apercu.learning.preconditions import Literal, Preconditions, per_call
from apercu.learning.record import Truth

Objective = OneOf["cost", "false hypotheses"]


@dataclass(frozen=True)
class Cover:
    """`routes` gives the terms of each case that was reached, and `term` covers them all but those spared."""

    routes: dict[int, list[Term]]
    term: Term
    terms: int | None  # in the normal form of all cases together; None past the cap


def dependency_trees(conditions: Preconditions) -> dict[int, Or]:
    """For each training case, the OR of the ways in which its right goal rows came about.

    Hypotheses are replaced by the preconditions that they meet, as the paper replaces them by features.
    """
    record = conditions.record

    @cache
    def derivation(link: int, row: int) -> Hashable:
        parents = [None if places is None else int(places[row]) for places in conditions.parents(link)]
        literals = [
            literal
            for literal in (Literal(link, leniency) for leniency in conditions.leniencies(link))
            if all(p is None or c.admitted[p] for c, p in zip(conditions.of(literal), parents, strict=True))
        ]
        sources = zip(conditions.inputs(link), parents, strict=True)
        return And((Or(tuple(literals)), *(whole(n) if p is None else derivation(n, p) for n, p in sources)))

    def whole(link: int) -> Hashable:
        return And(tuple(Literal(n, conditions.leniencies(n)[-1]) for n in record.lineage(link)))

    ways: dict[int, dict[Hashable, None]] = {}
    for link in record.goal_links:
        made = record.yields[link]
        for row in np.flatnonzero(
            (made.truth == Truth.RIGHT) & (conditions.train & record.present)[made.case]
        ):
            ways.setdefault(int(made.case[row]), {})[derivation(~link, int(row))] = None
    return {case: Or(tuple(found)) for case, found in sorted(ways.items())}


def cover(conditions: Preconditions, recall: float, objective: Objective) -> Cover:
    """The best term of the AND of all cases' trees, which may leave out the share that `recall` allows."""
    record = conditions.record

    @cache
    def cost(literal: Literal) -> float:
        if literal.link < 0:
            made = record.yields[~literal.link]
            judged = per_call(made, conditions.of(literal)[0].admitted)[conditions.train]
            return float(sum(record.price(name, judged).sum() for name in conditions.judges)) * (
                objective == "cost"
            )
        made = record.yields[literal.link]
        rows = conditions.train[made.case]
        for condition, parents in zip(conditions.of(literal), made.parents, strict=True):
            rows = rows if parents is None else rows & condition.admitted[parents]
        if objective == "false hypotheses":
            return float((rows & ~conditions.right[literal.link]).sum())
        return float(
            made.seconds[conditions.train].sum() * (rows.sum() + 1) / (conditions.train[made.case].sum() + 1)
        )

    routes = {
        case: form for case, tree in dependency_trees(conditions).items() if (form := normal_form(tree))
    }
    needed = int(np.ceil(recall * (conditions.train & record.present).sum()))
    return Cover(routes, *best_term(list(routes.values()), cost, spare=max(len(routes) - needed, 0)))
