"""An object as a compound of cylinders, with each part's relations to a primary one."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.geometry.solids import joined
from apercu.shape.cylinder import Cylinder

MAX_PARTS = 64


class Relations(NamedTuple):
    """A part against the primary part. The first three are the paper's; lengths are in primary lengths."""

    axis_sine: float
    section_sine: float  # NaN when either section is round
    log_length: float
    log_girth: float
    along: float  # from the primary's middle to the part's, along the primary and unsigned
    away: float  # and across it


class Compound(tuple[Cylinder, ...]):
    """The cylinders of one object."""

    def __new__(cls, cylinders: Iterable[Cylinder]) -> "Compound":
        compound = super().__new__(cls, cylinders)
        if not 0 < len(compound) <= MAX_PARTS or not all(isinstance(part, Cylinder) for part in compound):
            raise InputError(
                f"a compound holds 1 to {MAX_PARTS} cylinders and nothing else, not {len(compound)} items"
            )
        return compound

    @cached_property
    def chord_lengths(self) -> Array:
        return np.linalg.norm([part.chord for part in self], axis=1)

    @property
    def primary(self) -> Cylinder:
        """The part with the longest axis."""
        return self[int(self.chord_lengths.argmax())]

    @cached_property
    def relation_table(self) -> Array:
        """(primary, part, relation): the `Relations` that would hold with each part as the primary."""
        lengths = np.maximum(self.chord_lengths, 1e-9 * self.chord_lengths.max() + 1e-300)
        ways = np.array([part.chord for part in self]) / lengths[:, None]
        majors = np.array([part.major_direction for part in self])
        centres = np.array([part.centre for part in self])
        girths = np.array([np.linalg.norm(part.sides) for part in self])
        offsets = (centres - centres[:, None]) / lengths[:, None, None]
        along = np.abs(np.einsum("pcd,pd->pc", offsets, ways))
        sines = [np.sqrt(np.maximum(1 - (units @ units.T) ** 2, 0)) for units in (ways, majors)]
        away = np.sqrt(np.maximum((offsets**2).sum(axis=2) - along**2, 0))
        return np.stack(
            [*sines, np.log(lengths / lengths[:, None]), np.log(girths / lengths[:, None]), along, away], -1
        )

    def relations(self) -> list[Relations]:
        """Of each part, in order, to the primary."""
        return [Relations(*row) for row in self.relation_table[self.chord_lengths.argmax()].tolist()]

    def transformed(self, linear: Array, shift: Array) -> "Compound":
        return Compound(part.transformed(linear, shift) for part in self)

    def mesh(self) -> Mesh:
        return joined([part.mesh() for part in self])

    def to_document(self) -> list[dict[str, Any]]:
        return [part.to_document() for part in self]

    @classmethod
    def from_document(cls, document: list[dict[str, Any]]) -> "Compound":
        return cls(Cylinder(**part) for part in document)

    def to_json(self) -> str:
        return json.dumps({"cylinders": self.to_document()})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Compound":
        try:
            return cls.from_document(json.loads(text)["cylinders"])
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(
                f"not a list of cylinders as `apercu describe --json` writes it ({error})"
            ) from error
