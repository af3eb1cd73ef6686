"""AND/OR dependency trees, their disjunctive normal form, and its best term (section 3.3.2)."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Term = frozenset[Any]
MAX_TERMS = 200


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
    """An integer programme with a variable for each literal, each term and each instance."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import dok_array

    terms = list(dict.fromkeys(term for form in forms for term in form))
    literals = sorted({literal for term in terms for literal in term}, key=repr)
    column = {key: n for n, key in enumerate([*literals, *terms])}
    # Each pair says: this variable is at most the sum of those.
    bounded = [(column[term], [column[literal]]) for term in terms for literal in sorted(term, key=repr)]
    bounded += [(len(column) + n, [column[term] for term in form]) for n, form in enumerate(forms)]
    matrix = dok_array((len(bounded) + 1, len(column) + len(forms)))
    for row, (this, those) in enumerate(bounded):
        matrix[row, this], matrix[row, those] = -1, 1
    matrix[len(bounded), len(column) :] = 1
    costs = np.array([cost(literal) for literal in literals], float)
    solution = milp(
        np.r_[costs / max(costs.max(initial=0), 1e-12) + 1e-9, np.zeros(len(terms) + len(forms))],
        constraints=LinearConstraint(matrix.tocsr(), np.r_[np.zeros(len(bounded)), len(forms) - spare]),
        integrality=np.r_[np.ones(len(literals)), np.zeros(len(terms) + len(forms))],
        bounds=Bounds(0, 1),
        options={"node_limit": 200},
    )
    chosen = np.ones(len(literals)) if solution.x is None else solution.x
    return frozenset(literal for literal, share in zip(literals, chosen, strict=False) if share > 0.5)
