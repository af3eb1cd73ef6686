"""The engine and the learner for a goal level of the user's own, with no vision in it."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import Document, write_document
from apercu.arrays import Array
from apercu.engine.account import graph_lines
from apercu.engine.belief import probability
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.engine.sources import Catalog, Generator, Selector, Source, Verifier
from apercu.engine.store import Rows
from apercu.errors import ApercuWarning, InputError
from apercu.io.strategies import checked_strategy, conforms, needed_among, require
from apercu.learning.explore import explore
from apercu.learning.record import Case
from apercu.learning.strategy import Strategy, learn_strategy


@dataclass(frozen=True)
class Answer:
    """A row of the goal level. `answer["name"]` is one of its columns."""

    columns: dict[str, Any]
    confidence: float

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A learned strategy, with the sources that it calls."""

    catalog: Catalog
    strategy: Strategy

    @classmethod
    def learn(
        cls,
        goal: str,
        sources: Sequence[Source],
        cases: Iterable[Case],
        *,
        recall: float = 0.95,
        wrong: float = 0.02,
    ) -> "Recognizer":
        """The cheapest way to a right row of the level `goal`, in the share `recall` of the cases."""
        cases, catalog = list(cases), _catalog(goal, sources)
        if not all(isinstance(case, Case) for case in cases) or not any(case.present for case in cases):
            raise InputError("cases must be a list of apercu.Case, of which some hold something to find")
        if not (0 < recall <= 1 and 0 <= wrong < 1):
            raise InputError(f"recall and wrong are shares from 0 to 1, not {recall} and {wrong}")
        strategy = learn_strategy(explore(catalog, cases), recall=recall, wrong=wrong)
        for note in strategy.notes:
            warnings.warn(note, ApercuWarning, stacklevel=2)
        return cls(catalog, strategy)

    def find(self, context: Context, max_answers: int | None = 1) -> list[Answer]:
        """The accepted rows, surest first; with `max_answers=None`, all that it can find."""
        if not isinstance(context, Context) or (max_answers is not None and max_answers < 1):
            raise InputError("find takes an apercu.Context(name=value, ...), and max_answers of 1 or more")
        search = Search(self.strategy.graph, self.catalog, context).run(max_answers)
        columns = search.answers.columns()
        return [
            Answer({name: column[place] for name, column in columns.items()}, chance)
            for place, chance in enumerate(probability(search.log_odds).tolist())
        ]

    def explain(self) -> str:
        """The recognition graph in words."""
        return "\n".join(graph_lines(self.strategy.graph, self.strategy.prices, self.strategy.ends))

    def __repr__(self) -> str:
        return f"Recognizer({self.catalog.goal!r}, {self.strategy.validation})"

    def save(self, path: PathLike) -> None:
        needed = self.strategy.needed(self.catalog.sources)
        document = {"goal": self.catalog.goal, "sources": needed, "strategy": self.strategy.to_document()}
        write_document(path, "recognizer", document)

    @classmethod
    def from_document(cls, document: Document, sources: Sequence[Source] = ()) -> "Recognizer":
        """The cases are not saved, so a strategy whose sources have changed cannot be relearned."""
        require(conforms(goal := document["goal"], str))
        needed = needed_among(_catalog(goal, sources).sources, document["sources"], f"finding a {goal}")
        catalog, strategy = _catalog(goal, needed), Strategy.from_document(document["strategy"])
        if changed := strategy.versions.items() - catalog.versions.items():
            name, _ = min(changed)
            raise InputError(f"was learned with another version of the source '{name}'; learn it again")
        return cls(catalog, checked_strategy(strategy, catalog))


def _catalog(goal: str, sources: Sequence[Source]) -> Catalog:
    for source in sources:
        if not isinstance(source, Generator | Verifier | Selector):
            raise InputError(
                f"{source!r} is no source; declare it with @apercu.generator, verifier or selector"
            )
    return Catalog(goal, tuple(sources), _once_each)


def _once_each(context: Context, rows: Rows, log_odds: Array) -> Array:
    """Two routes may make the same row."""
    columns = [column.reshape(len(rows), -1).tolist() for column in rows.columns().values()]
    firsts: dict[str, int] = {}
    for place, row in enumerate(zip(*columns, strict=True)):
        firsts.setdefault(repr(row), place)
    return np.array(list(firsts.values()), int)
