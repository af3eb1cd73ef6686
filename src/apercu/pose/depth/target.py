"""Everything about one object that the depth sources search with."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from weakref import ref

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved, pose_from, rotation_about
from apercu.pose.answers import DIFFERENT, apart
from apercu.pose.depth.aspects import Aspects, Parts, aspects_of
from apercu.pose.depth.paint import Paint
from apercu.pose.depth.pair_table import PairTable, pair_table
from apercu.pose.model import Model
from apercu.pose.sense import TABLES_HELD

SAMPLES = 16_384
DIRECTIONS, FEW_DIRECTIONS = 300, 48  # from which the model is seen
LIGHT_FACES = 2500
MAX_RESTS = 8
LOPSIDED = 0.001
GRAIN = 0.025  # diameters within which a turned surface counts as meeting the unturned one
MOSTLY = 0.8  # the share of its surface that a twin has in common with a pose
HELD_BYTES = TABLES_HELD * 10_000_000  # of pair tables
_HELD: list[tuple[ref["Target"], str, int]] = []
_holding = Lock()


def shape_look(model: Model) -> Document:
    """What is slow to derive from the mesh, and so is saved."""
    from apercu.geometry.resting import resting_poses
    from apercu.geometry.simplify import simplified

    cloud, _ = model.mesh.sample(SAMPLES, np.random.default_rng(0))
    light = simplified(model.mesh, LIGHT_FACES)
    rests: list[Array] = []
    turns = model.symmetry.poses(30 if model.symmetry.spherical else 10)[:, :3, :3]
    stable, chances = resting_poses(light)
    stable = stable[chances >= min(0.004, chances[0])][: 1 if model.symmetry.spherical else None]
    for pose in stable:
        if len(rests) < MAX_RESTS and not any(
            (turns @ pose[2, :3] @ other[2, :3]).max() > 0.98 for other in rests
        ):
            rests.append(pose)
    return {
        "samples": np.c_[cloud.points, cloud.normals].astype(np.float32),
        "colors": cloud.colors,
        "light": Mesh(light.vertices, light.faces, colors=light.colors).to_document(),
        "rests": np.array(rests),
        "lopsided": lopsidedness(model, cloud.points) > LOPSIDED,
        "ups": _thinned((stable[:, None, 2:3, :3] @ turns).reshape(-1, 3)),
    }


def lopsidedness(model: Model, points: Array) -> float:
    """The mean distance, in diameters, by which a shape with just a front and a back misses its symmetry."""
    from apercu.geometry.deviation import signed_distances

    if len(model.symmetry.discrete) != 2 or model.symmetry.axis is not None:
        return 0.0
    turned = moved(model.symmetry.discrete[1], points[:1000])
    return float(np.abs(signed_distances(model.mesh, turned)).mean()) / model.diameter


def _thinned(directions: Array) -> Array:
    """Without those within 4 degrees of an earlier one."""
    kept: list[Array] = []
    while len(directions) and len(kept) < 256:
        kept.append(directions[0])
        directions = directions[directions @ directions[0] < 0.9976]
    return np.array(kept)


def _mirror_of(values: Array, step: float) -> float:
    """The place about which most of the values have a mirror image."""
    counts = np.bincount(((values - values.min()) / step).astype(int))
    return float(values.min() + step * (np.convolve(counts, counts).argmax() + 1) / 2)


@dataclass(frozen=True, eq=False)
class Target:
    model: Model
    look: Document
    directions: int = DIRECTIONS

    def __post_init__(self) -> None:
        if self.look["samples"].shape != (SAMPLES, 6):
            raise ValueError("the surface samples are damaged")

    @cached_property
    def coarse(self) -> "Target":
        """Good enough to rank rough poses, at a sixth of the time and memory."""
        return replace(self, directions=FEW_DIRECTIONS)

    @cached_property
    def light(self) -> Mesh:
        return Mesh(**self.look["light"])

    @cached_property
    def _seen(self) -> tuple[Aspects, Parts]:
        return aspects_of(
            self.light,
            self.look["samples"],
            self.look["ups"],
            self.model.diameter,
            self.model.one_sided,
            self.directions,
        )

    @cached_property
    def aspects(self) -> Aspects:
        return self._seen[0]

    @cached_property
    def parts(self) -> Parts:
        return self._seen[1]

    @cached_property
    def pairs(self) -> PairTable:
        return self._held("pairs", pair_table(self.aspects))

    @cached_property
    def few_pairs(self) -> PairTable:
        """Enough to search one place again, and small enough for each object of a large library."""
        return self._held("few_pairs", pair_table(self.aspects, thinning=5))

    def _held(self, name: str, table: PairTable) -> PairTable:
        """The oldest tables, of any objects, are forgotten to make room for it."""
        with _holding:
            _HELD[:] = [held for held in _HELD if held[0]()]
            _HELD.append((ref(self), name, sum(array.nbytes for array in table)))
            while sum(size for *_, size in _HELD) > HELD_BYTES:
                owner, oldest, _ = _HELD.pop(0)
                getattr(owner(), "__dict__", {}).pop(oldest, None)
        return table

    @cached_property
    def paint(self) -> Paint | None:
        return Paint.of(self.look) if self.look["colors"] is not None else None

    @cached_property
    def area(self) -> float:
        """Of a typical outline."""
        return float(np.median(self.aspects.areas))

    @cached_property
    def equivalents(self) -> Array:
        """(k, 9) float32 rotations that leave the shape as it was."""
        symmetry = self.model.symmetry
        return symmetry.poses(30 if symmetry.spherical else 10)[:, :3, :3].reshape(-1, 9).astype(np.float32)

    @cached_property
    def sides(self) -> Array:
        """The symmetries among which only print can choose, the identity first."""
        return self.model.symmetry.poses(45 if self.model.symmetry.spherical else 12)

    @cached_property
    def _axes(self) -> Array:
        """Of a tight box.

        A part is usually drawn square to its own axes, which then serve better than the principal ones.
        """
        points = self.look["samples"][:, :3].astype(float)
        choices, margin = (np.eye(3), np.linalg.eigh(np.cov(points.T))[1].T), 0.02 * self.model.diameter
        return min(choices, key=lambda axes: np.prod(np.ptp(points @ axes.T, axis=0) + margin))

    @cached_property
    def turns(self) -> Array:
        """Model-from-model moves to poses easily taken for the right one: quarter turns and slides."""
        local = self.look["samples"][:, :3] @ self._axes.T
        slides = 0.25 * np.ptp(local, axis=0)[:, None] * self._axes
        shifts = pose_from(np.eye(3)[None].repeat(6, 0), np.r_[slides, -slides])
        return self._telling(np.r_[self._quarter_turns((local.min(0) + local.max(0)) / 2), shifts])

    @cached_property
    def swivels(self) -> Array:
        """The same for turns about what shows, which move only the parts that are out of sight."""
        return self._telling(pose_from(rotation_about(self._axes[:, None], np.radians([180, 32, -32])), 0))

    @cached_property
    def twins(self) -> Array:
        """Turns that move only a small feature, such as a plate's boss, which may well be hidden."""
        points, grain = self.look["samples"][:, :3], GRAIN * self.model.diameter
        turns = self._quarter_turns(
            np.array([_mirror_of(along, grain / 8) for along in self._axes @ points.T])
        )
        filled = np.zeros((int(2 / GRAIN),) * 3, bool)

        def cells(points: Array) -> tuple[Array, ...]:
            return tuple((points.T / grain + 1 / GRAIN).astype(int).clip(0, len(filled) - 1))

        filled[cells(points)] = True
        return self._telling(turns[[filled[cells(moved(t, points[:500]))].mean() > MOSTLY for t in turns]])

    def _quarter_turns(self, local_pivot: Array) -> Array:
        rotations = rotation_about(self._axes[:, None], np.radians([180, 90, -90])).reshape(-1, 3, 3)
        return pose_from(rotations, (np.eye(3) - rotations) @ (local_pivot @ self._axes))

    def _telling(self, moves: Array) -> Array:
        kept = [np.eye(4)]
        for move in moves.reshape(-1, 4, 4):
            if apart(self.model, np.array(kept), move).min() > 0.6 * DIFFERENT:
                kept.append(move)
        return np.array(kept[1:]).reshape(-1, 4, 4)
