"""AND/OR dependency trees, their disjunctive normal form, and its best term (section 3.3.2)."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array

Term = frozenset[Any]
MAX_TERMS = 200
MAX_BRANCHES = 100


@dataclass(frozen=True)
class And:
    children: tuple[Hashable, ...]


@dataclass(frozen=True)
class Or:
    children: tuple[Hashable, ...]


class TooManyTermsError(Exception):
    """The normal form grew past its cap, as in the worst case it must."""


def pruned(terms: Iterable[Term]) -> list[Term]:
    """Without any term that is a superset of another, since it can never be the cheaper."""
    kept: list[Term] = []
    for term in sorted(dict.fromkeys(terms), key=len):
        if not any(other <= term for other in kept):
            kept.append(term)
    return kept


def conjoined(forms: Iterable[Sequence[Term]], cap: float = np.inf) -> list[Term]:
    """The symbolic cross product of normal forms."""
    terms: list[Term] = [frozenset()]
    for form in forms:
        # A term that already satisfies this form would only give supersets of itself.
        product = [
            term | extra
            for term in terms
            for extra in ([frozenset()] if any(t <= term for t in form) else form)
        ]
        if len(product) > 10 * cap or len(terms := pruned(product)) > cap:
            raise TooManyTermsError
    return terms


def normal_form(tree: Hashable) -> list[Term]:
    """Anything that is not an `And` or an `Or` is a literal."""
    if isinstance(tree, Or):
        return pruned(term for child in tree.children for term in normal_form(child))
    if isinstance(tree, And):
        return conjoined(map(normal_form, tree.children))
    return [frozenset([tree])]


def best_term(
    forms: Sequence[Sequence[Term]], cost: Callable[[Any], float], *, spare: int = 0, cap: int = MAX_TERMS
) -> tuple[Term, int | None]:
    """The cheapest set of literals that satisfies all the instances' forms but `spare` of them.

    Also returns the number of terms in the normal form of their AND. Where that is over `cap`, or
    instances may be spared, the term comes from a cover solver instead; over the cap the number is None.
    """
    try:
        terms = conjoined(sorted(forms, key=len), cap)
    except TooManyTermsError:
        return _cover(forms, cost, spare), None
    best = _cover(forms, cost, spare) if spare else min(terms, key=lambda term: sum(map(cost, term)))
    return best, len(terms)


def _cover(forms: Sequence[Sequence[Term]], cost: Callable[[Any], float], spare: int) -> Term:
    """Branch and bound on the instance that is dearest to satisfy. Exact until `MAX_BRANCHES` run out."""
    terms = list(dict.fromkeys(term for form in forms for term in form))
    literals = sorted({literal for term in terms for literal in term}, key=repr)
    costs = np.array([cost(literal) for literal in literals], float) + 1e-12
    holds = np.array([[literal in term for literal in literals] for term in terms])
    barred = np.array([[0 if term in form else np.inf for term in terms] for form in map(set, forms)])
    best, least, branches = np.ones(len(literals), bool), np.inf, 0

    def branch(chosen: Array, needed: Array, spare: int) -> None:
        nonlocal best, least, branches
        extra = holds @ (costs * ~chosen) + barred[needed]  # of each term, for each instance
        dearest, spent = np.argsort(-extra.min(1), kind="stable"), costs @ chosen
        bound = extra[dearest[spare]].min() if spare < len(dearest) else 0.0
        if spent + bound >= least or (branches > MAX_BRANCHES and least < np.inf):
            return
        if bound == 0:
            best, least = chosen, spent
            return
        branches += 1
        if spare:
            branch(chosen, np.delete(needed, dearest[0]), spare - 1)
        options = extra[dearest[0]]
        for term in np.argsort(options, kind="stable"):
            if spent + options[term] < least:
                branch(chosen | holds[term], needed, spare)

    branch(np.zeros(len(literals), bool), np.arange(len(forms)), spare)
    return frozenset(literal for literal, kept in zip(literals, best, strict=True) if kept)
