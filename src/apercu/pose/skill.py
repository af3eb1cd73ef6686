"""How to find one object with one sense."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.graph import RecognitionGraph
from apercu.engine.sources import Catalog, Source
from apercu.geometry.frame import Frame
from apercu.geometry.poses import inverse
from apercu.learning.strategy import Strategy
from apercu.pose.model import Model
from apercu.pose.own_sources import adopted
from apercu.pose.priors import Priors
from apercu.pose.sense import Sense, Sighting, View, sense_named

if TYPE_CHECKING:
    from apercu.pose.library import Entry

FEW = 12  # objects that are each worth a search of their own; more share one, and are read only as needed


@dataclass(frozen=True, eq=False)
class Subject:
    """An object as one sense knows it. `extras` are the user's own sources."""

    model: Model
    sense_name: str
    look: Document
    extras: tuple[Source, ...] = ()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Another process rebuilds the tables sooner than it could receive them."""
        return Subject, (self.model, self.sense_name, self.look, self.extras)

    @property
    def sense(self) -> Sense:
        return sense_named(self.sense_name)

    @cached_property
    def catalog(self) -> Catalog:
        own, extras = self.sense.catalog, adopted(self.extras, self.model, self.sense_name)
        return replace(own, sources=(*own.sources, *extras)) if self.extras else own

    @cached_property
    def target(self) -> Any:
        return self.sense.prepare(self.model, self.look)

    def context(
        self,
        view: View,
        *,
        priors: Priors | None = None,
        frame: Frame | None = None,
        previous: Sequence[Array] = (),
        held: Sequence[Array] = (),
        shortlisted: Sequence[Array] | Array = (),
        rivals: Sequence["Entry"] = (),
        training: Sighting | None = None,
    ) -> Context:
        def admits(poses: Array, *, as_given: bool = False) -> Array:
            if priors is None:
                return np.ones(len(poses), bool)
            turns = (
                np.eye(4)[None]
                if as_given
                else self.model.symmetry.poses(45 if self.model.symmetry.spherical else 10)
            )
            equivalents = (inverse(view.view_from_frame) @ poses)[:, None] @ turns
            admitted = priors.admits(equivalents.reshape(-1, 4, 4), frame)
            return admitted.reshape(len(poses), len(turns)).sum(1) > 0

        target = self.target if training is None else self.sense.held_out(self.target, training)
        given = {"previous": len(previous), "shortlisted": len(shortlisted), "rivals": len(rivals)}
        offers = self.sense.offers(target) | {name for name in given if given[name]}
        return view.context.narrowed(
            offers,
            sense=self.sense,
            model=self.model,
            target=target,
            priors=priors,
            admits=admits,
            previous=view.view_from_frame @ np.reshape(previous, (-1, 4, 4)),
            held=view.view_from_frame @ np.reshape(held, (-1, 4, 4)),
            shortlisted=shortlisted,
            rivals=rivals,
        )


@dataclass(frozen=True, eq=False)
class Skill:
    subject: Subject
    strategy: Strategy

    @property
    def name(self) -> str:
        return self.subject.model.name

    @cached_property
    def own_sources(self) -> list[str]:
        """The names of the user's sources that the strategy calls."""
        return self.strategy.needed(self.subject.extras)

    def led_by(self, leads: Mapping[str, int], others: int | None = None) -> RecognitionGraph:
        """A route from each generator that is given some poses; then the last few `others`, or all."""
        generators, graph = self.subject.catalog.generators, self.strategy.graph
        own = len(graph.routes)
        for generator in (name for name in reversed([*leads]) if leads[name]):
            level = generators[generator].output
            peers = {name for name, g in generators.items() if g.output == level and level not in g.inputs}
            graph = graph.led_by(generator, peers, 2 * leads[generator])
        last = graph.routes[-own:][0 if others is None else max(own - others, 0) :]
        return replace(graph, routes=graph.routes[:-own] + last)

    def to_document(self) -> Document:
        return {
            "look": self.subject.look,
            "strategy": self.strategy.to_document(),
            "extras": self.own_sources,
        }
