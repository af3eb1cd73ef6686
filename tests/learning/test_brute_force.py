"""The learner's two optimisations, against trying everything."""

from itertools import combinations, product

import numpy as np
import pytest

from apercu.engine.graph import Choice, Feature
from apercu.learning.dnf import And, Or, best_term, normal_form
from apercu.learning.trees import expected_seconds, optimal_tree

LITERALS = "abcdefg"
SUBSETS = [frozenset(chosen) for size in range(8) for chosen in combinations(LITERALS, size)]


def random_tree(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return str(rng.choice(list(LITERALS)))
    return (And, Or)[rng.integers(2)](tuple(random_tree(rng, depth - 1) for _ in range(rng.integers(2, 4))))


def satisfied(tree, literals):
    if isinstance(tree, str):
        return tree in literals
    return (all if isinstance(tree, And) else any)(satisfied(child, literals) for child in tree.children)


@pytest.mark.parametrize("seed", range(20))
def test_normal_form_is_exactly_the_minimal_satisfying_sets(seed):
    tree = random_tree(np.random.default_rng(seed), 3)
    satisfying = [chosen for chosen in SUBSETS if satisfied(tree, chosen)]

    assert set(normal_form(tree)) == {a for a in satisfying if not any(b < a for b in satisfying)}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("spare", "cap"), [(0, 200), (0, 0), (2, 200)])
def test_best_term_is_the_cheapest_cover(seed, spare, cap):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, 2) for _ in range(5)]
    costs = dict(zip(LITERALS, rng.uniform(1, 9, 7), strict=True))

    def enough(literals):
        return sum(satisfied(tree, literals) for tree in trees) >= len(trees) - spare

    term, count = best_term([normal_form(tree) for tree in trees], costs.get, spare=spare, cap=cap)

    assert enough(term)
    assert (count is None) == (cap == 0)
    least = min(sum(map(costs.get, chosen)) for chosen in SUBSETS if enough(chosen))
    assert sum(map(costs.get, term)) == pytest.approx(least, rel=1e-3)


def every_tree(unused, sizes):
    """As (feature, subtrees), with None for a leaf."""
    yield None
    for k in unused:
        for subtrees in product(list(every_tree(unused - {k}, sizes)), repeat=sizes[k]):
            yield k, subtrees


def walked(tree, row):
    known = {}
    while tree is not None:
        known[tree[0]] = row[tree[0]]
        tree = tree[1][row[tree[0]]]
    return known


def decided(known, subgoals):
    met = any(all(known.get(k) in goal[k] for k in goal) for goal in subgoals)
    return met or all(any(k in known and known[k] not in goal[k] for k in goal) for goal in subgoals)


@pytest.mark.parametrize("seed", range(12))
def test_decision_tree_is_the_cheapest_that_decides(seed):
    rng = np.random.default_rng(seed)
    sizes, costs = (2, 2, 3), rng.uniform(1, 5, 3)
    features = [Feature(str(k), str(k), tuple(range(1, size))) for k, size in enumerate(sizes)]
    rows = list(product(*map(range, sizes)))
    counts = rng.integers(1, 30, len(rows))  # so that features depend on each other
    subgoals = [
        {
            int(k): frozenset(rng.choice(sizes[k], sizes[k] - 1, replace=False))
            for k in rng.choice(3, 2, replace=False)
        }
        for _ in range(2)
    ]

    tree = optimal_tree(features, costs, np.repeat(rows, counts, 0), subgoals, smoothing=0)

    walks = ([walked(candidate, row) for row in rows] for candidate in every_tree({0, 1, 2}, sizes))
    least = min(
        np.average([costs[list(known)].sum() for known in walk], weights=counts)
        for walk in walks
        if all(decided(known, subgoals) for known in walk)
    )
    assert expected_seconds(tree) == pytest.approx(least)
    for row in rows:
        node = tree
        while isinstance(node, Choice):
            node = node.outcomes[row[int(node.feature.verifier)]]
        assert node == any(all(row[k] in goal[k] for k in goal) for goal in subgoals)
