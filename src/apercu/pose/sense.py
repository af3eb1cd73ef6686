"""What a `Locator` needs from a kind of input. Each kind brings its sources; the rest is shared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog
from apercu.engine.store import Rows
from apercu.geometry.frame import Frame
from apercu.pose.model import Model

TABLES_HELD = 36  # objects whose search tables may all be in memory at once
# The sense that serves each kind of frame. It is `SENSE` in the module `apercu.pose.<name>.sense`.
SENSE_OF_KIND = {"depth": "depth", "cloud": "depth", "photo": "photo"}


@dataclass(frozen=True, eq=False)
class Sighting:
    """A training frame for one object, with (n, 4, 4) centred poses."""

    name: str
    frame: Frame
    poses: Array
    group: str
    real: bool = True
    required: bool = True  # some copy shows well enough that it must be found
    complete: bool = True  # no copy goes without a pose


@dataclass(frozen=True, eq=False)
class View:
    """A frame as sources see it. `context` is shared by all the objects sought."""

    context: Context
    view_from_frame: Array = field(default_factory=lambda: np.eye(4))


@dataclass(frozen=True)
class Claim:
    """An answer, as it competes with those for other objects in the same view."""

    context: Context
    pose: Array
    log_odds: float


class Shortlist(Protocol):
    """One search for many objects. `generator` takes its poses into each object's own graph."""

    generator: str

    def __call__(
        self, contexts: Sequence[Context], known: Sequence[Claim], deadline: float | None
    ) -> dict[int, Array]:
        """The poses of each object that is worth verifying, likeliest first, away from `known` answers."""

    def pixels_of(self, claims: Sequence[Claim]) -> Array:
        """A mask that holds a search to these poses' places."""


class Sense(ABC):
    """The goal level of `catalog` has a column "pose": (n, 4, 4) view-from-model, for the centred model.

    Its last `finish` generator may add the columns "covariance", "rms_error" and "visible_fraction",
    and "zoom", which multiplies an estimated focal length.
    Its column "told_apart" marks a pose that fits better than its symmetric equivalents.
    Besides what `views` gives them, sources find in their context:

    - `model`, and `target`, which is what `prepare` made of it;
    - `priors`, or None, and `admits(poses)`, which says which poses the priors allow, modulo symmetry;
    - `previous`: (n, 4, 4) poses to start from, when "previous" is offered;
    - `held`: those of them that were answers, and so keep their place in a tie;
    - `shortlisted`: the poses that a `Shortlist` gave the object, when "shortlisted" is offered;
    - `rivals`: the library's entries for the other known objects, when "rivals" is offered.

    The offer "one of many" asks a source to spare memory: it is searching one place, for a large library.
    """

    catalog: Catalog
    tracker: str  # the generator that proposes the `previous` poses, in place of the general one
    follower: str  # the same for poses that were verified a moment ago, which need less work
    same_place = 0.3  # diameters between the centres of a wrong pose and the instance that it lies on
    rehearsals: int  # how many frames to make up for learning

    @abstractmethod
    def study(self, model: Model, sightings: Sequence[Sighting]) -> Document:
        """The object's look, as the examples show it. It is saved, and the examples are not."""

    @abstractmethod
    def prepare(self, model: Model, look: Document) -> Any:
        """The tables that sources search. They are rebuilt on first use after loading."""

    @abstractmethod
    def rehearse(self, model: Model, target: Any, number: int) -> Sighting:
        """One made-up frame, the same for the same number. Some must lack the object."""

    @abstractmethod
    def views(self, frame: Frame, size: float, mask: Array | None = None) -> list[View]:
        """For objects whose diameter is `size` or more. `mask` is on the frame's pixels or points."""

    def shortlist(self, subjects: Sequence[Any]) -> Shortlist | None:
        """For these objects, if the sense can search for them all at once."""
        return None

    def held_out(self, target: Any, sighting: Sighting) -> Any:
        """The target that a training frame is explored with, so that none is matched against itself."""
        return target

    def offers(self, target: Any) -> set[str]:
        """What the object adds to the frame's offers."""
        return set()

    def contest(self, claims: Sequence[Claim]) -> list[int]:
        """The positions of those claims, given best first, that can all be true."""
        return list(range(len(claims)))

    def in_place_of(self, loser: Claim, winner: Claim) -> float:
        """The log-odds of the `loser` as another reading of the same thing; minus infinity if it is none."""
        return -np.inf

    def advantage(self, context: Context, pair: Rows, lead: float, others: Array) -> float:
        """Log-odds for the first of two rival rows, beyond its verdict's `lead`, among the `others` found."""
        return 0.0

    def disagreement(self, context: Context, pose: Array) -> Array | None:
        """The nearest pose that fits the frame, to check an annotation against."""
        return None


@cache
def sense_named(name: str) -> Sense:
    sense: Sense = import_module(f"apercu.pose.{name}.sense").SENSE
    return sense
