"""What exploration saw. Every later step replays this record, and runs no source."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog, Crowd
from apercu.engine.store import Rows

MAX_ROWS = 256  # that go on from a level without a selector


class Truth(IntEnum):
    """Of a goal row. Booleans serve for the first two."""

    WRONG = 0
    RIGHT = 1
    ASKEW = 2  # wrong, but on a true instance: the rival of a right row, not evidence of absence
    UNKNOWN = 3
    UNCONFIRMED = 4  # wrong, unless the annotation left an instance out


@dataclass(frozen=True)
class Case:
    """A training input. It is solved when the best accepted row is right."""

    name: str
    context: Context
    truth: Callable[[Rows], Array]  # a `Truth` for each goal row, asked after all are measured
    present: bool = True  # it holds something that must be found, and so counts towards recall
    group: str | None = None  # cases that look alike; cross-validation keeps them together
    real: bool = True  # not made up by the program


@dataclass(frozen=True)
class Link:
    """A generator applied to the rows of earlier links. Loops are unrolled, so links form no cycle."""

    generator: str
    inputs: tuple[int, ...]
    batches: int


def links_of(catalog: Catalog) -> list[Link]:
    """Every way to apply the generators that leads to the goal level, inputs first."""
    sources = catalog.generators
    family = {name: name.split(" (")[0] if source.variants else name for name, source in sources.items()}
    links: list[Link] = []
    passes: list[dict[str, int]] = []  # the most times that a path to each link goes through each source
    size = -1
    while size < len(links):
        size = len(links)
        for name, source in sources.items():
            arguments: list[tuple[int, ...]] = [()]
            for level in source.inputs:
                made = [n for n, link in enumerate(links) if sources[link.generator].output == level]
                arguments = [(*earlier, n) for earlier in arguments for n in made]
            for inputs in arguments:
                link = Link(name, inputs, max([source.batches, *(links[n].batches for n in inputs)]))
                used = {key: max(passes[n].get(key, 0) for n in inputs) for m in inputs for key in passes[m]}
                used[family[name]] = used.get(family[name], 0) + 1
                if used[family[name]] <= source.loops and link not in links:
                    links.append(link)
                    passes.append(used)
    useful = {n for n, link in enumerate(links) if sources[link.generator].output == catalog.goal}
    for n in reversed(range(len(links))):
        useful.update(links[n].inputs if n in useful else ())
    number = {old: new for new, old in enumerate(sorted(useful))}
    return [
        Link(links[n].generator, tuple(map(number.__getitem__, links[n].inputs)), links[n].batches)
        for n in number
    ]


@dataclass
class Yield:
    """The rows that one link made, over all cases. Only rows that some selector kept are listed.

    Arrays of shape (cases, batches) describe the calls, and the others the rows.
    """

    case: Array
    batch: Array
    truth: Array
    parents: list[Array | None]  # for each argument, rows of that link's yield
    measures: dict[str, Array]  # by verifier: (rows, measures), NaN where it was not ready
    ranks: dict[str, Array]  # by selector, or "" for the generator's own order
    seconds: Array  # of the generator
    rows_in: Array
    rows_out: Array


def _left_behind(*_: Any, **__: Any) -> Any:
    raise RuntimeError("a record that came from another process can be replayed, but runs no source")


@dataclass
class Record:
    catalog: Catalog
    links: list[Link]
    yields: list[Yield]
    names: list[str]
    groups: list[str]
    present: Array
    real: Array
    offers: list[frozenset[str]]
    prices: dict[str, tuple[float, float]]  # of each source: seconds a call, and seconds a row
    setups: dict[str, list[str]]  # that each source uses
    setup_seconds: dict[str, Array]  # in each case
    failures: dict[str, str] = field(default_factory=dict)  # sources that raised, and were left out

    def __getstate__(self) -> dict[str, Any]:
        """Another process needs only what the sources declare, and their code may not bear pickling."""
        sources = [replace(source, function=_left_behind) for source in self.catalog.sources]
        finish = [replace(source, function=_left_behind) for source in self.catalog.finish]
        bare = replace(
            self.catalog, sources=sources, finish=finish, contest=None, challenge=None, crowd=Crowd()
        )
        return vars(self) | {"catalog": bare}

    @cached_property
    def goal_links(self) -> list[int]:
        return [n for n in range(len(self.links)) if self.level(n) == self.catalog.goal]

    def level(self, link: int) -> str:
        return self.catalog.generators[self.links[link].generator].output

    def lineage(self, link: int) -> list[int]:
        """The links that one depends on, and itself, earliest first."""
        return sorted({link}.union(*map(self.lineage, self.links[link].inputs)))

    def ready(self, needs: frozenset[str]) -> Array:
        return np.array([needs <= offers for offers in self.offers])

    def price(self, source: str, rows: Array) -> Array:
        """Seconds to call a verifier or selector on so many rows."""
        call, row = self.prices.get(source, (0.0, 0.0))
        return (rows > 0) * call + rows * row

    def to_document(self) -> dict[str, Any]:
        plain = ("names", "groups", "present", "real", "prices", "setups", "setup_seconds", "failures")
        return {name: getattr(self, name) for name in plain} | {
            "versions": self.catalog.versions,
            "yields": [vars(made) for made in self.yields],
            "offers": [sorted(offers) for offers in self.offers],
        }

    @classmethod
    def from_document(cls, document: dict[str, Any], catalog: Catalog) -> "Record":
        if document["versions"] != catalog.versions:
            raise ValueError("the record was made with other sources")
        fields = {name: value for name, value in document.items() if name != "versions"}
        fields["yields"] = [Yield(**made) for made in document["yields"]]
        fields["offers"] = list(map(frozenset, document["offers"]))
        return cls(catalog=catalog, links=links_of(catalog), **fields)
