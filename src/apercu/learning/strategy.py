"""The learner as a whole: from a record to a recognition graph, and how well it will do."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.graph import RecognitionGraph
from apercu.engine.sources import Source
from apercu.errors import InputError
from apercu.learning.dependencies import Cover, Objective, cover
from apercu.learning.ordering import Plan, Planner, working_links
from apercu.learning.preconditions import Preconditions
from apercu.learning.record import Record
from apercu.learning.replay import Outcome, Replay
from apercu.learning.validation import Validation, wilson
from apercu.learning.verdicts import folds_of, learn_verdicts


@dataclass(frozen=True)
class Strategy:
    graph: RecognitionGraph
    validation: Validation
    versions: dict[str, int]  # of the sources that the graph needs
    prices: dict[str, tuple[float, float]]  # seconds a call and a row, of those and their set-ups
    ends: tuple[float, ...]  # for each route, the share of cases with something to find that end there
    considered: tuple[tuple[float, float], ...]  # seconds and recall of the plans that were weighed
    curve: tuple[tuple[int, float], ...]  # recall on the other cases, after learning from so many
    terms: int | None  # in the DNF of all training cases; None past the cap
    failures: dict[str, str]  # sources that raised during exploration, and were left out

    @property
    def notes(self) -> list[str]:
        return [
            f"source '{name}' was left out, because it raised {why}" for name, why in self.failures.items()
        ]

    def needed(self, sources: Iterable[Source]) -> list[str]:
        """The names of those among `sources` that it calls, in any variant."""
        called = {*self.versions, *(name.rpartition(" (")[0] for name in self.versions)}
        return sorted(called.intersection(source.name for source in sources))

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Strategy":
        validation: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in document["validation"].items()
        }
        graph = RecognitionGraph.from_document(document["graph"])
        fields: dict[str, Any] = document | {"graph": graph, "validation": Validation(**validation)}
        return cls(**fields)


@dataclass(frozen=True)
class Fit:
    """A plan learned from some cases of a record. `replay.outcome` tries it on all of them."""

    replay: Replay
    cover: Cover
    plan: Plan
    considered: dict[int, float]


def fit(
    record: Record, train: Array, recall: float = 0.95, wrong: float = 0.02, objective: Objective = "cost"
) -> Fit:
    """Steps two and three on the cases marked in `train`."""
    verdicts = learn_verdicts(record, train, wrong)
    conditions = Preconditions(record, train, verdicts[0].verifiers)
    covered = cover(conditions, recall, objective)
    # A plan that just met the goal in training would fall short on new cases, so it needs a margin.
    trials = int((train & record.present).sum())
    needed = next((n for n in range(trials) if wilson(n, trials, 1.28)[0] >= recall), trials)
    planner = Planner(Replay(conditions, verdicts), needed, wrong)
    return Fit(planner.replay, covered, planner.plan(covered, objective != "cost"), planner.considered)


@dataclass(frozen=True)
class _Trial:
    """A `Fit` tried on every case, as plain data, so that it can come back from another machine."""

    graph: RecognitionGraph
    outcome: Outcome
    reached: list[int]  # the training cases in which some source made a right row
    considered: dict[int, float]
    terms: int | None


def _tried(record: Record, recall: float, wrong: float, objective: Objective, train: Array) -> _Trial:
    fitted = fit(record, train, recall, wrong, objective)
    replay, plan, covered = fitted.replay, (fitted.plan.attempts, fitted.plan.halt), fitted.cover
    return _Trial(
        replay.graph(*plan), replay.outcome(*plan), [*covered.routes], fitted.considered, covered.terms
    )


def _small_training_sets(record: Record) -> list[Array]:
    """The training cases of the learning curve's first points."""
    groups = np.unique(record.groups, return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    subsets = (order < (groups.max() + 1) // share for share in (16, 4))
    return [train for train in subsets if (train & record.present).any() and (~train & record.present).any()]


def _validation(
    record: Record, final: _Trial, folds: Iterable[tuple[Array, _Trial]], recall: float, wrong: float
) -> Validation:
    """`folds` pairs the cases that were held out with the trial that lacked them."""
    right, mistaken = final.outcome.right.copy(), final.outcome.wrong.copy()
    for held_out, trial in folds:
        right[held_out], mistaken[held_out] = trial.outcome.right[held_out], trial.outcome.wrong[held_out]

    def mean_seconds(cases: Array) -> float:
        cases = cases & record.real if (cases & record.real).any() else cases
        return float(final.outcome.seconds[cases].mean()) if cases.any() else 0.0

    present, names = record.present, np.array(record.names)
    solved, count = int(right[present].sum()), int(present.sum())
    missed, reached = present & ~right, np.isin(np.arange(len(names)), final.reached)
    return Validation(
        goal_recall=recall,
        goal_wrong=wrong,
        recall=solved / max(count, 1),
        recall_interval=wilson(solved, count),
        wrong=float(mistaken.mean()),
        seconds=mean_seconds(present)
        + sum(sum(record.prices.get(s.name, ())) for s in record.catalog.finish),
        absent_seconds=mean_seconds(~present),
        real_cases=int((present & record.real).sum()),
        rendered_cases=int((present & ~record.real).sum()),
        missed=(*names[missed & record.real].tolist(), *names[missed & ~record.real].tolist()),
        unreached=tuple(names[present & ~reached].tolist()),
    )


def _prices(record: Record, used: list[str]) -> dict[str, tuple[float, float]]:
    prices = {name: record.prices.get(name, (0.0, 0.0)) for name in used}
    for setup in sorted({setup for name in used for setup in record.setups.get(name, ())}):
        prices[f"set-up: {setup}"] = float(record.setup_seconds[setup].mean()), 0.0
    return prices


def learn_strategy(
    record: Record,
    *,
    recall: float = 0.95,
    wrong: float = 0.02,
    objective: Objective = "cost",
    mapper: Callable[..., Iterable[Any]] = map,
) -> Strategy:
    """The cheapest graph that reaches `recall`, or failing that the best; its `validation` says which.

    It is fitted to all the cases, to each fold's and to a few. `mapper` may share those fits out.
    """
    if not working_links(record):
        raised = "".join(f"; '{source}' failed ({cause})" for source, cause in record.failures.items())
        raise InputError(f"no chain of generators leads to the level '{record.catalog.goal}'{raised}")
    everything, present = np.ones(len(record.names), bool), record.present
    folds = [cases for cases in folds_of(record, everything) if not cases.all()]
    early = _small_training_sets(record)
    training_sets = [everything, *(~held_out for held_out in folds), *early]
    final, *trials = mapper(partial(_tried, record, recall, wrong, objective), training_sets)

    validation = _validation(record, final, zip(folds, trials, strict=False), recall, wrong)
    curve = [
        (int(train.sum()), float(trial.outcome.right[~train & present].mean()))
        for train, trial in zip(early, trials[len(folds) :], strict=True)
    ]
    graph, count = final.graph, max(int(present.sum()), 1)
    selectors = [s for s in record.catalog.selectors.values() if s.name in graph.sources()]
    used = sorted(graph.sources().union(*(selector.reads for selector in selectors)))
    ends = np.bincount(final.outcome.attempts[present] - 1, minlength=len(graph.routes)) / count
    return Strategy(
        graph=graph,
        validation=validation,
        versions={name: record.catalog.versions[name] for name in used},
        prices=_prices(record, used),
        ends=tuple(ends.tolist()),
        considered=tuple((seconds, solved / count) for solved, seconds in sorted(final.considered.items())),
        curve=(*curve, (len(everything) * 2 // 3, validation.recall)),
        terms=final.terms,
        failures=record.failures,
    )
