"""The learner as a whole: from a record to a recognition graph, and how well it will do."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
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
from apercu.learning.replay import Replay
from apercu.learning.verdicts import folds_of, learn_verdicts


@dataclass(frozen=True)
class Validation:
    """Each case was answered by a strategy that had not seen its group."""

    goal_recall: float
    recall: float
    recall_interval: tuple[float, float]  # 95%, Wilson's
    wrong: float  # share of all cases, those with nothing to find included
    seconds: float  # predicted CPU time with something to find; from real cases if there are any
    absent_seconds: float
    real_cases: int
    rendered_cases: int
    missed: tuple[str, ...]
    unreached: tuple[str, ...]  # no source made a right hypothesis there, so its annotation may be wrong

    @property
    def met(self) -> bool:
        return self.recall >= self.goal_recall

    def __str__(self) -> str:
        counts = {"real": self.real_cases, "rendered": self.rendered_cases}
        basis = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        low, high = self.recall_interval
        text = f"recall {self.recall:.2f} ({low:.2f} to {high:.2f}) on {basis} cases"
        text += f", {1e3 * self.seconds:.1f} ms"
        if self.met:
            return f"goal met: {text}"
        missed = ", ".join(self.missed[:6]) + (
            f" and {len(self.missed) - 6} more" if len(self.missed) > 6 else ""
        )
        return f"goal of recall {self.goal_recall:g} not met: {text}; missed {missed or 'none'}"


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


def wilson(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    if trials == 0:
        return 0.0, 1.0
    half = z * np.sqrt(successes * (trials - successes) / trials + z * z / 4)
    low, high = (successes + z * z / 2 + np.array([-half, half])) / (trials + z * z)
    return float(max(low, 0)), float(min(high, 1))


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


def _early_curve(
    record: Record, recall: float, wrong: float, objective: Objective
) -> list[tuple[int, float]]:
    curve, groups = [], np.unique(record.groups, return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    for share in (16, 4):
        train = order < (groups.max() + 1) // share
        if (train & record.present).any() and (unseen := ~train & record.present).any():
            early = fit(record, train, recall, wrong, objective)
            outcome = early.replay.outcome(early.plan.attempts, early.plan.halt)
            curve.append((int(train.sum()), float(outcome.right[unseen].mean())))
    return curve


def learn_strategy(
    record: Record, *, recall: float = 0.95, wrong: float = 0.02, objective: Objective = "cost"
) -> Strategy:
    """The cheapest graph that reaches `recall`, or failing that the best; its `validation` says which."""
    if not working_links(record):
        raised = "".join(f"; '{source}' failed ({cause})" for source, cause in record.failures.items())
        raise InputError(f"no chain of generators leads to the level '{record.catalog.goal}'{raised}")
    everything = np.ones(len(record.names), bool)
    final = fit(record, everything, recall, wrong, objective)
    attempts, halt = final.plan.attempts, final.plan.halt
    outcome = final.replay.outcome(attempts, halt)
    right, mistaken = outcome.right.copy(), outcome.wrong.copy()
    for held_out in folds_of(record, everything):
        if not held_out.all():
            fold = fit(record, ~held_out, recall, wrong, objective)
            unseen = fold.replay.outcome(fold.plan.attempts, fold.plan.halt)
            right[held_out], mistaken[held_out] = unseen.right[held_out], unseen.wrong[held_out]

    def mean_seconds(cases: Array) -> float:
        cases = cases & record.real if (cases & record.real).any() else cases
        return float(outcome.seconds[cases].mean()) if cases.any() else 0.0

    present, names = record.present, np.array(record.names)
    solved, trials = int(right[present].sum()), int(present.sum())
    reached = np.isin(np.arange(len(names)), list(final.cover.routes))
    validation = Validation(
        recall,
        solved / max(trials, 1),
        wilson(solved, trials),
        float(mistaken.mean()),
        mean_seconds(present) + sum(sum(record.prices.get(s.name, ())) for s in record.catalog.finish),
        mean_seconds(~present),
        int((present & record.real).sum()),
        int((present & ~record.real).sum()),
        missed=tuple(
            sorted(names[present & ~right].tolist(), key=lambda n: not record.real[record.names.index(n)])
        ),
        unreached=tuple(names[present & ~reached].tolist()),
    )
    graph = final.replay.graph(attempts, halt)
    used = graph.sources().union(
        *(s.reads for s in record.catalog.selectors.values() if s.name in graph.sources())
    )
    prices = {name: record.prices.get(name, (0.0, 0.0)) for name in sorted(used)}
    for setup in sorted({setup for name in used for setup in record.setups.get(name, ())}):
        prices[f"set-up: {setup}"] = float(record.setup_seconds[setup].mean()), 0.0
    ends = np.bincount(outcome.attempts[present] - 1, minlength=len(attempts)) / max(trials, 1)
    return Strategy(
        graph,
        validation,
        {name: record.catalog.versions[name] for name in sorted(used)},
        prices,
        tuple(ends.tolist()),
        tuple((seconds, count / max(trials, 1)) for count, seconds in sorted(final.considered.items())),
        (*_early_curve(record, recall, wrong, objective), (len(names) * 2 // 3, validation.recall)),
        final.cover.terms,
        record.failures,
    )
