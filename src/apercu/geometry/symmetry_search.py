"""Finds a mesh's symmetry by trying whole groups, largest first.

A group of rotations is cyclic, dihedral, one of three polyhedral groups, or continuous. Each is a template
about the z axis, so a guess is a template and a frame. The frame is fitted to the surface, and the guess
stands if no rotation in it carries the surface away from itself. What is found is thus an exact group,
even of a rough scan.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import cKDTree

from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import (
    basis_around,
    inverse,
    moved,
    pose_from,
    rotation_about,
    rotation_angle,
    sphere_directions,
)
from apercu.geometry.symmetry import Symmetry

_MAX_ORDER = 64
_SAMPLES = 30_000
_OUTLYING = 0.002  # the share of the surface that is too small to count as a feature
_CELL = 1 / 64  # of the look-up grid, in diameters
_X, _Z = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
_UNEVEN_TURNS = np.radians([180, 90, 137.5, 52.5, 32.5, 20, 105, 12.4])  # no n-fold shape passes them all
# For each polyhedral group: the order of its main axis, and the angle from that to the nearest 2-fold axis.
_POLYHEDRA = {5: np.arctan(2) / 2, 4: np.pi / 4, 3: np.arctan(np.sqrt(2))}


Template = Array | list[Array]


class _Surface:
    """Samples of a mesh, in diameters from its centroid and along its principal axes."""

    def __init__(self, mesh: Mesh, tolerance: float) -> None:
        samples, _ = mesh.sample(_SAMPLES, np.random.default_rng(0))
        assert samples.normals is not None
        self.tolerance = tolerance
        self.spreads, axes = np.linalg.eigh(np.cov(samples.points.T))
        self.model_from_local = pose_from(axes * np.linalg.det(axes), samples.points.mean(0))
        self.points = moved(inverse(self.model_from_local), samples.points) / mesh.diameter
        self.normals = samples.normals @ self.model_from_local[:3, :3]
        self.spacing = np.sqrt(np.linalg.norm(mesh.area_vectors, axis=1).sum() / _SAMPLES) / mesh.diameter
        self.tree = cKDTree(self.points, balanced_tree=False, compact_nodes=False)

        self.corner = self.points.min(0) - 3 * _CELL
        cells = ((self.points - self.corner) / _CELL).astype(int)
        owners = np.full(cells.max(0) + 4, -1)
        owners[tuple(cells.T)] = np.arange(_SAMPLES)
        self.owners = owners[tuple(distance_transform_edt(owners < 0, None, False, True))]

    def near(self, points: Array) -> tuple[Array, Array]:
        """The offset of each point from a sample that is roughly its nearest, and that sample's normal."""
        cells = np.moveaxis(((points - self.corner) / _CELL).astype(int), -1, 0)
        owners = self.owners.ravel()[np.ravel_multi_index(tuple(cells), self.owners.shape, mode="clip")]
        return points - self.points.take(owners, 0), self.normals.take(owners, 0)

    def misfit(self, poses: Array, count: int = 128) -> Array:
        """A quick root mean square distance from the surface after each pose."""
        return np.sqrt(_squared_gaps(*self.near(moved(poses, self.points[:count])), _CELL).mean(-1))

    def survives(self, poses: Array, count: int) -> bool:
        """Whether the surface stays within tolerance, and no feature stands out from its roughness by more.

        A CAD model has no roughness, so its smallest boss counts. A scan's dents are forgiven. Over the
        many `poses` of a continuous turn each dent meets each bump, so more counts as roughness.
        """
        points = moved(poses, self.points[:count]).reshape(-1, 3)
        offsets, normals = self.near(points)
        squares = _squared_gaps(offsets, normals, 2 * _CELL)
        doubtful = np.flatnonzero(_squared_gaps(offsets, normals, 0) > self.tolerance**2)
        gaps, nearest = self.tree.query(
            points[doubtful], distance_upper_bound=2 * self.tolerance + self.spacing
        )
        nearest = nearest.clip(max=_SAMPLES - 1)
        exact = _squared_gaps(points[doubtful] - self.points[nearest], self.normals[nearest], self.spacing)
        squares[doubtful] = np.where(np.isfinite(gaps), exact, 1)
        shares = 0.9 if poses.ndim == 2 else 0.95, 0.95, 1 - _OUTLYING
        roughness, bulk, feature = np.sqrt(np.quantile(squares, shares))
        return bool(bulk <= self.tolerance and feature <= self.tolerance + roughness)

    def fitted(self, frame: Array, template: Array) -> Array:
        """Gauss-Newton on the frame, for the point-to-plane distances after each of the template's poses."""
        template = template[:: -(-len(template) // 8)]
        for _ in range(6):
            poses = frame @ template @ inverse(frame)
            before = self.points[: 1200 // len(template)]
            after = moved(poses, before)
            offsets, normals = self.near(after)
            turned = normals @ poses[:, :3, :3]
            slopes = np.concatenate(
                [np.cross(after, normals) - np.cross(before, turned), normals - turned], -1
            )
            slopes, gaps = slopes.reshape(-1, 6), (offsets * normals).sum(-1).ravel()
            step = np.linalg.solve(slopes.T @ slopes + 1e-2 * np.eye(6), -slopes.T @ gaps)
            frame = pose_from(rotation_about(step[:3] + 1e-30, np.linalg.norm(step[:3])), step[3:]) @ frame
            if np.abs(step).max() < 2e-4:
                break
        return frame

    def confirmed(self, frame: Array, template: Template) -> Array | None:
        """The fitted frame, if the surface has the template's symmetry in it.

        Each item of the template is a pose, or a stack that samples a continuous turn.
        """
        each = np.concatenate([item.reshape(-1, 4, 4) for item in template])
        if self.misfit(frame @ each @ inverse(frame)).max() > 1.5 * self.tolerance:
            return None
        frame = self.fitted(frame, each)
        poses = (frame @ item @ inverse(frame) for item in template)
        count = max(3000, 12_000 // len(each))
        return frame if all(self.survives(pose, count) for pose in poses) else None


def largest_group(mesh: Mesh, tolerance: float) -> Symmetry:
    if not mesh.area_vectors.any():
        return Symmetry()
    surface = _Surface(mesh, tolerance)
    for symmetry, template, guess in _guesses(surface):
        frame = surface.confirmed(guess, template)
        if frame is not None:
            frame = surface.model_from_local @ pose_from(frame[:3, :3], frame[:3, 3] * mesh.diameter)
            return symmetry.moved(frame)
    return Symmetry()


def _guesses(surface: _Surface) -> Iterator[tuple[Symmetry, Template, Array]]:
    """A symmetry about z, the poses that test it, and a frame for it; the largest first."""
    turns = pose_from(rotation_about(_Z, _UNEVEN_TURNS), 0)
    flip = pose_from(rotation_about(_X, np.pi), 0)
    axes = np.eye(3)
    is_round = surface.spreads[0] > 0.75 * surface.spreads[2]
    if is_round:  # the principal axes say nothing
        yield Symmetry.sphere(), pose_from(rotation_about(sphere_directions(8), _UNEVEN_TURNS), 0), np.eye(4)
        axes = np.r_[axes, sphere_directions(1600)[:800]]
    else:  # two of them may still be arbitrary
        fan = np.radians(np.arange(3, 180, 3))
        axes = np.r_[axes, rotation_about(_X, fan)[:, 1], rotation_about(_Z, fan)[:, 0]]
    frames = pose_from(basis_around(axes).swapaxes(1, 2), 0)

    def best_frames(template: Array, among: Array, count: int = 1) -> list[Array]:
        """The frames that suit the template best, with axes well apart."""
        misfits = surface.misfit(among[:, None] @ template @ inverse(among)[:, None], 64).max(1)
        found: list[Array] = []
        while len(found) < count and misfits.min() < 0.9 * surface.tolerance + 0.002:
            frame = among[misfits.argmin()]
            misfits[np.abs(among[:, :3, 2] @ frame[:3, 2]) > 0.9] = np.inf
            found.append(frame)
        return found

    for rough in best_frames(turns[1:3], frames):
        yield Symmetry.continuous(flip=True), [turns, flip], rough
        yield Symmetry.continuous(), [turns], rough

    guesses = []
    for order in range(2, _MAX_ORDER + 1):
        steps = np.unique([1, order // 3 or 1, order // 2]) if order > 5 else np.ones(1)
        probe = pose_from(rotation_about(_Z, steps * 2 * np.pi / order), 0)
        for rough in best_frames(probe, frames if order <= 12 else frames[:3], 3 if order == 2 else 1):
            cyclic = Symmetry.n_fold(order)
            frame = surface.confirmed(rough, cyclic.discrete[1:])
            if frame is None:
                continue
            guesses.append((cyclic, frame))
            larger = [(Symmetry.n_fold(order, flip=_X), np.pi / 2)]
            if is_round and order in _POLYHEDRA:
                larger.append((_polyhedral(order), _POLYHEDRA[order]))
            spun = frame @ pose_from(rotation_about(_Z, np.linspace(0, 2 * np.pi / order, 90, False)), 0)
            for group, tilt in larger:
                misfits = surface.misfit(spun @ _half_turn(tilt) @ inverse(spun), 256)
                guesses.append((group, spun[misfits.argmin()]))
    for group, frame in sorted(guesses, key=lambda guess: -len(guess[0].discrete)):
        yield group, group.discrete[1:], frame


def _half_turn(tilt: float) -> Array:
    """About the axis `tilt` radians from z towards x."""
    return pose_from(rotation_about((np.sin(tilt), 0, np.cos(tilt)), np.pi), 0)


@cache
def _polyhedral(order: int) -> Symmetry:
    generators = pose_from(rotation_about(_Z, 2 * np.pi / order), 0), _half_turn(_POLYHEDRA[order])
    group = [np.eye(4)]
    for member in group:
        for product in (member @ generator for generator in generators):
            if rotation_angle(np.array(group), product).min() > 0.1:
                group.append(product)
    return Symmetry(np.array(group))


def _squared_gaps(offsets: Array, normals: Array, radius: float) -> Array:
    """Squared distances to discs, from offsets to their centres."""
    along = np.einsum("...d,...d->...", offsets, normals) ** 2
    across = np.sqrt(np.abs(np.einsum("...d,...d->...", offsets, offsets) - along))
    return along + np.maximum(across - radius, 0) ** 2
