"""An interpreted scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.workbench import Call
from apercu.errors import InputError
from apercu.scene.blackboard import Hypothesis


@dataclass(frozen=True)
class Finding:
    """One piece of a hypothesis's private evidence.

    The `role` says what its `value` is: a "measure"; the "log-odds" that a source added; or the measure that
    "key" or "secondary" evidence tested.
    """

    role: str
    what: str
    value: float
    met: bool | None = None
    effect: int | None = None  # steps of belief, if secondary evidence is met


@dataclass(frozen=True)
class Scene:
    classes: tuple[str, ...]
    labels: Array  # (h, w) numbers of classes; 255 where there is no answer
    trace: Sequence[Call] = field(repr=False)  # every source that was called
    _hypotheses: Callable[[], Sequence[Hypothesis]] = field(repr=False)
    _owners: Callable[[], Array] = field(repr=False)
    _evidence: Callable[[int], list[Finding]] = field(repr=False)
    _details: Callable[[], dict[int, Any]] = field(default=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Another process is sent the hypotheses, and not the means of putting them together."""
        evidence = [self.evidence(found) for found in self.hypotheses]
        return vars(self) | {
            "_hypotheses": partial(list, self.hypotheses),
            "_owners": partial(np.asarray, self.owners),
            "_evidence": evidence.__getitem__,
            "_details": partial(dict, self.details),
        }

    @cached_property
    def hypotheses(self) -> Sequence[Hypothesis]:
        """Each at the position of its id. They are put together when first asked for."""
        return self._hypotheses()

    @cached_property
    def owners(self) -> Array:
        """(h, w) ids of the objects that the pixels show, or -1."""
        return self._owners()

    @cached_property
    def details(self) -> dict[int, Any]:
        """On a tabletop, the `Found` or the `Analysis` of each recognised object, by id."""
        return self._details()

    def find(self, name: str) -> list[Hypothesis]:
        """One section of the blackboard: the hypotheses of a class, a general class or a scene."""
        return [found for found in self.hypotheses if name == found.name or name in found.kinds]

    def mask(self, hypothesis: Hypothesis | int) -> Array:
        """(h, w) booleans. A scene's pixels are those of its parts."""
        number = self._number(hypothesis)
        ids = [number]
        for whole in ids if self.hypotheses[number].name not in self.classes else ():
            ids += self.hypotheses[whole].parts
        return np.isin(self.owners, ids)

    def evidence(self, hypothesis: Hypothesis | int) -> list[Finding]:
        return self._evidence(self._number(hypothesis))

    def _number(self, hypothesis: Hypothesis | int) -> int:
        number = hypothesis.id if isinstance(hypothesis, Hypothesis) else hypothesis
        if number not in range(len(self.hypotheses)):
            raise InputError(
                f"there is no hypothesis {number}; give one from 0 to {len(self.hypotheses) - 1}"
            )
        return number

    def to_document(self) -> dict[str, Any]:
        def told(finding: Finding) -> dict[str, Any]:
            return {name: value for name, value in vars(finding).items() if value is not None}

        hypotheses = [
            h.to_document() | {"evidence": list(map(told, self.evidence(h)))} for h in self.hypotheses
        ]
        for number, detail in self.details.items():
            if hasattr(detail, "camera_from_model"):
                hypotheses[number]["camera_from_model"] = detail.camera_from_model.tolist()
            else:
                hypotheses[number]["cylinders"] = [cylinder.name for cylinder in detail.cylinders]
        height, width = self.labels.shape
        return {"width": width, "height": height, "classes": self.classes, "hypotheses": hypotheses}
