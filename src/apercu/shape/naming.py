"""Naming the parts of a shape whose class is known: by regression on features, and by overlaid examples."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import squared_gaps
from apercu.geometry.vectors import f32
from apercu.shape.examples import Example, copies
from apercu.shape.features import local_measures
from apercu.shape.observed import Observed
from apercu.shape.overlay import Overlay, overlays

COPIES = (
    ("nothing", False, False),
    ("nothing", True, False),
    *[("piece", False, False)] * 4,
    ("back", False, False),
)
ROWS, ROWS_A_COPY, CENTRES = 1024, 256, 800
CODE_EMPHASIS, KERNEL_WIDTH, RIDGE = 2.5, 1.0, 3e-4
POSES, MOST_OVERLAYS = 3, 8
TRUST_SCALE = 0.2  # an overlay whose misfit is worse by this share counts for 1/e as much
NAME_WEIGHT = 0.1  # what it costs an overlay to match keys that the regression names differently
REGRESSION_SHARE, CYLINDER_SHARE = 0.5, 0.25
SIDED_SHARE = 0.1  # of the surface
SYMMETRIC_MISFIT = 0.25
RARITY = 0.25  # votes shrink small parts, so each is divided by this power of its part's usual share


def _point_features(shape: Observed, count: int) -> Array:
    """Of the surface's first points: local measures at the point itself, the rest from the keys around it."""
    surface = shape.surface
    rows = np.arange(min(count, len(surface.points)))
    angles, balls, spheres = local_measures(surface.columns, surface.normal_columns, rows, surface.spacing)
    local = np.hstack([angles, balls.reshape(len(rows), -1), 0.3 * np.log(spheres)])
    wider = surface.spread(np.hstack([surface.features[:, local.shape[1] :], shape.encoding.codes]))
    return np.hstack([local, wider[rows]], dtype=f32)


class _Regression:
    """Kernel ridge regression from a point's features to its part."""

    def __init__(self, features: Array, truth: Array, codes: int) -> None:
        self.mean, self.unit = features.mean(axis=0), np.sqrt(features.std(axis=0) + f32(0.02))
        self.unit[-codes:] /= CODE_EMPHASIS
        rows, weights = (
            (features - self.mean) / self.unit,
            truth @ (truth.mean(axis=0) + f32(0.01)) ** f32(-0.5),
        )
        chances = weights.astype(float) / weights.sum(dtype=float)
        self.centres = rows[
            np.random.default_rng(0).choice(len(rows), min(CENTRES, len(rows)), False, chances)
        ]
        self.width = f32(KERNEL_WIDTH) * rows.var(axis=0).sum()
        basis = self._basis(features)
        basis *= np.sqrt(weights)[:, None]
        gram = (basis.T @ basis).astype(float)
        gram += RIDGE * np.diag(gram).mean() * np.eye(len(gram))
        self.weights = np.linalg.solve(gram, basis.T @ (truth * np.sqrt(weights)[:, None])).astype(f32)

    def _basis(self, features: Array) -> Array:
        gaps = squared_gaps((features - self.mean) / self.unit, self.centres)
        gaps /= -self.width
        return np.exp(gaps, out=gaps)

    def __call__(self, features: Array) -> Array:
        votes = (self._basis(features) @ self.weights).clip(1e-6, 1)
        return votes / votes.sum(axis=1, keepdims=True)


def pooled(votes: Array, group: Array, groups: int) -> Array:
    """(groups, names): the mean vote in each group of points."""
    sums = np.stack([np.bincount(group, column, groups) for column in votes.T], axis=1)
    return sums / (sums.sum(axis=1, keepdims=True) + 1e-12)


@dataclass(frozen=True, eq=False)
class Member:
    """A kept example, unpacked."""

    shape: Observed
    truth: Array | None  # (points, names), one 1 in each row

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.shape.surface.points)

    @cached_property
    def key_truth(self) -> Array:
        assert self.truth is not None
        return pooled(self.truth, self.shape.surface.owner, len(self.shape.keys.weight)).astype(f32)

    def rigid_gaps(self, overlay: Overlay) -> Array:
        """From each of the overlaid shape's keys, before the flow, to this surface."""
        return self.tree.query(overlay.posed)[0]

    def strain(self, overlay: Overlay) -> float:
        return float((self.rigid_gaps(overlay) ** 2).mean())

    def names_its_sides(self) -> bool:
        """Whether its mirror image looks like it, with other names: a left wing and a right one."""
        if self.truth is None:
            return False
        keys = self.shape.keys
        image = replace(keys, places=keys.places * np.array([1, 1, -1], f32))
        fits = [overlays(self.shape, other, poses=POSES, mirror=False)[0] for other in (keys, image)]
        kept = [keys.weight @ (fit.matches @ self.key_truth * self.key_truth).sum(axis=1) for fit in fits]
        return bool(kept[1] < kept[0] - SIDED_SHARE and fits[1].misfit < SYMMETRIC_MISFIT)


@dataclass(frozen=True)
class Match:
    member: Member
    overlay: Overlay
    trust: float


class ClassParts:
    """A class's kept examples, made ready for overlays and naming."""

    def __init__(self, examples: list[Example]) -> None:
        self.names = sorted({name for example in examples for name in example.part_names}, key=repr)
        self.members, features, truths = [], [], []
        for example in examples:
            shape, truth = example.observed(), None
            if example.parts is not None:
                columns = np.array([*map(self.names.index, example.part_names)])
                truth = np.eye(len(self.names), dtype=f32)[columns[example.parts[shape.surface.rows]]]
                features.append(_point_features(shape, ROWS))
                truths.append(truth[:ROWS])
                for copy, rows in copies(shape.surface, COPIES):
                    features.append(_point_features(copy, ROWS_A_COPY))
                    truths.append(truth[rows[:ROWS_A_COPY]])
            self.members.append(Member(shape, truth))
        self.mirror = not any(member.names_its_sides() for member in self.members[:3])
        if self.names:
            self.regression = _Regression(
                np.vstack(features), np.vstack(truths), shape.encoding.codes.shape[1]
            )
            self.usual_shares = np.vstack(truths).mean(axis=0)

    def matches(self, shape: Observed, guesses: Array | None) -> list[Match]:
        """The overlays on the examples that deserve any trust, best first."""
        found = []
        for member in self.members:
            unlike: Array | float = 0.0
            if guesses is not None:
                at_keys = guesses[shape.surface.chosen]
                agreed = (
                    at_keys @ member.key_truth.T
                    if member.truth is not None
                    else at_keys.mean(axis=1, keepdims=True)
                )
                unlike = NAME_WEIGHT * (at_keys.max(axis=1, keepdims=True) - agreed)
            found += [
                (member, overlay)
                for overlay in overlays(
                    shape, member.shape.keys, poses=POSES, unlike=unlike, mirror=self.mirror
                )
            ]
        if not self.mirror:  # a flow can bend an upturned shape into place, so the stiff fit settles sides
            found = [
                min((pair for pair in found if pair[0] is member), key=lambda pair: pair[0].strain(pair[1]))
                for member in self.members
            ]
        found = sorted(found, key=lambda pair: pair[1].misfit)[:MOST_OVERLAYS]
        trust = np.exp([(1 - overlay.misfit / found[0][1].misfit) / TRUST_SCALE for _, overlay in found])
        return [
            Match(*pair, share)
            for pair, share in zip(found, trust / trust.sum(), strict=True)
            if share > 0.02
        ]

    @cached_property
    def variation(self) -> float:
        """The worst mean gap between examples that are laid stiffly over each other."""
        pairs = list(permutations(self.members[:3], 2))
        gaps = [b.rigid_gaps(overlays(a.shape, b.shape.keys, poses=POSES)[0]) for a, b in pairs]
        return float(max(map(np.mean, gaps), default=np.inf))

    def guesses(self, shape: Observed) -> Array | None:
        """(points, names) by regression alone, or None if no example has names."""
        return self.regression(_point_features(shape, len(shape.surface.points))) if self.names else None

    def votes(self, shape: Observed, guesses: Array, matches: list[Match], cylinder: Array) -> Array:
        """(points, names): the regression, the overlaid examples, and the rest of each point's cylinder."""
        share = REGRESSION_SHARE if self.mirror else REGRESSION_SHARE / 4  # features cannot tell sides apart
        surface, votes = shape.surface, share * guesses
        for match in matches:
            if match.member.truth is not None:
                nearest = match.member.tree.query(match.overlay.carried(surface))[1]
                lent = match.member.truth[nearest] + surface.spread(
                    match.overlay.matches @ match.member.key_truth
                )
                votes = votes + (1 - share) * match.trust * lent / 2
        of_cylinder = pooled(votes, cylinder, cylinder.max() + 1)[cylinder]
        votes = (1 - CYLINDER_SHARE) * votes + CYLINDER_SHARE * of_cylinder
        return votes * (self.usual_shares + 0.01) ** -RARITY
