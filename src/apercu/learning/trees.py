"""Step three (section 3.3.3): the decision tree of least expected cost, by the EDC/EPC recursion."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import Choice, Feature, Tree

# The values that each feature, by number, must have.
Subgoal = Mapping[int, frozenset[int]]
_UNKNOWN, _NOT_READY = -1, -2


def expected_seconds(tree: Tree) -> float:
    return tree.expected_seconds if isinstance(tree, Choice) else 0.0


def optimal_tree(
    features: Sequence[Feature],
    costs: Sequence[float],
    values: Array,
    subgoals: Sequence[Subgoal],
    *,
    optional: frozenset[int] = frozenset(),
    smoothing: float = 0.5,
) -> Tree:
    """The cheapest way to learn whether a hypothesis meets any subgoal.

    P(e | k, n) is counted, with `smoothing`, among the rows of (rows, features) `values` that agree
    with the knowledge state n. An `optional` feature may not be ready at run time: it gets a fallback,
    in which it is taken to be satisfied.
    """

    @cache
    def decide(state: tuple[int, ...]) -> Tree:
        alive = [goal for goal in subgoals if all(state[k] < 0 or state[k] in goal[k] for k in goal)]
        open_features = [{k for k in goal if state[k] == _UNKNOWN} for goal in alive]
        if not all(open_features) or not alive:
            return bool(alive)
        known = [k for k, value in enumerate(state) if value >= 0]
        rows = values[(values[:, known] == [state[k] for k in known]).all(1)]
        paths = [path(state, k, rows[:, k]) for k in range(len(state)) if state[k] == _UNKNOWN]
        return min(paths, key=expected_seconds)  # EDC(n) is the least EPC(n, k)

    def path(state: tuple[int, ...], k: int, seen: Array) -> Choice:
        counts = np.bincount(seen[seen >= 0], minlength=len(features[k].cuts) + 1) + smoothing
        chances = counts / max(counts.sum(), 1e-12)
        outcomes = tuple(decide((*state[:k], value, *state[k + 1 :])) for value in range(len(counts)))
        path_cost = costs[k] + chances @ [expected_seconds(outcome) for outcome in outcomes]
        fallback = decide((*state[:k], _NOT_READY, *state[k + 1 :])) if k in optional else True
        return Choice(features[k], outcomes, tuple(chances.tolist()), float(path_cost), fallback)

    return decide((_UNKNOWN,) * len(features))
