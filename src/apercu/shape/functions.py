"""The cascade's lowest level: types of section, axis and scaling, each a Gaussian over a curve's points."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape.cylinder import FUNCTIONS, Cylinder, along_arc

POINTS = {"section": 16, "axis": 6, "scaling": 6}
POINT_NOISE = {"section": 0.04, "axis": 0.012, "scaling": 0.05}  # a floor under every deviation
OUTLINE_DOUBT = 0.1  # the variance about a known outline, as a share of that between outlines


def _ellipse(height: float) -> Array:
    angles = np.arange(32) * np.pi / 16
    return np.c_[np.cos(angles), height * np.sin(angles)]


def _rectangle(height: float) -> Array:
    return np.array([[1, height], [-1, height], [-1, -height], [1, -height]])


def _arc(turn: float) -> Array:
    angles = np.linspace(0, turn, 12)
    return np.c_[np.sin(angles), np.zeros(12), np.cos(angles) - 1] / turn


STANDARD_OUTLINES: dict[str, dict[str, Array]] = {
    "section": {
        "circular": _ellipse(1),
        "elliptical": _ellipse(0.5),
        "square": _rectangle(1),
        "rectangular": _rectangle(0.5),
        "flat": _rectangle(0.1),
    },
    "axis": {
        "straight": np.array([[0.0, 0, 0], [1, 0, 0]]),
        "down-turning": np.array([[0, 0, 0], [0.75, 0, 0], [0.95, 0, -0.15]]),
        "curved": _arc(1.4),
        "looped": _arc(3.1),
    },
    "scaling": {
        "constant": np.ones(2),
        "decreasing": np.array([1, 0.4]),
        "pointed": np.array([1, 0.05]),
        "up-level-down": np.array([0.3, 1, 1, 1, 1, 0.3]),
        "waisted": np.array([1, 0.5, 0.5, 1]),
    },
}


def standard_curve(function: str, points: Array) -> Array:
    """(points, d): the curve resampled evenly by arc length, scaled by that length, in a pose of its own.

    Because that pose depends on nothing learned, sums of such curves do not depend on their order.
    """
    steps = np.linspace(0, 1, POINTS[function], endpoint=function != "section")
    if function == "scaling":
        sizes = np.interp(steps, np.linspace(0, 1, len(points)), points) + 1e-9 * points.max()
        return (sizes if sizes @ (steps - 0.5) <= 0 else sizes[::-1])[:, None] / sizes.mean()
    if function == "section":
        points = points - along_arc(np.vstack([points, points[:1]]), np.arange(64) / 64).mean(axis=0)
        points = np.roll(points, -np.argmax((points**2).sum(axis=1)), axis=0)
        points = np.vstack([points, points[:1]])
    curve = along_arc(points, steps) / np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    curve -= curve.mean(axis=0)
    if function == "section":
        plane = 2 * np.pi * (curve @ [1, 1j])
        plane *= np.exp(-1j * np.angle(plane[0]))
        plane = plane if (plane.conj() * np.roll(plane, -1)).imag.sum() > 0 else plane.conj()
        plane = plane if (plane**2).imag.sum() >= 0 else np.roll(plane[::-1], 1).conj()
        return np.c_[plane.real, plane.imag]
    curve = curve @ np.linalg.svd(curve)[2].T
    curve[:, 1] *= np.copysign(1, curve[:, 1] @ (steps - 0.5) ** 2)
    curve = curve if curve[-1, 1] >= curve[0, 1] else curve[::-1]
    return curve * [np.copysign(1, curve[-1, 0] - curve[0, 0]), 1, np.copysign(1, curve[0, 2])]


def curves_of(cylinder: Cylinder) -> tuple[Array, ...]:
    sizes = along_arc(
        np.c_[cylinder.axis, 1e-9 * cylinder.length * cylinder.scaling / cylinder.scaling.max()],
        np.linspace(0, 1, POINTS["scaling"]),
    )[:, 3]
    return tuple(map(standard_curve, FUNCTIONS, (cylinder.section, cylinder.axis, sizes)))


def aligned(curves: Array, means: Array, weights: Array) -> Array:
    """(curves, types, points, d): each curve laid on each type's mean by weighted least squares.

    A curve may run either way, and a section may start at any of its points, turned over or not.
    """
    count, dimensions = curves.shape[1:]
    ways = np.stack([curves, curves[:, ::-1] * ([1, -1] if dimensions == 2 else 1)], axis=1)
    if dimensions == 2:
        ways = ways[:, :, (np.arange(count) + np.arange(count)[:, None]) % count].reshape(
            len(curves), -1, count, 2
        )
    shares = (weights / weights.sum(axis=1, keepdims=True))[:, None, :, None]
    laid = np.broadcast_to(ways[:, None], (len(ways), len(means), *ways.shape[1:]))
    if dimensions > 1:
        middle = (shares * means[:, None]).sum(axis=2, keepdims=True)
        laid = laid - np.swapaxes(shares, -1, -2) @ laid
        cross = np.swapaxes(laid, -1, -2) @ (shares * (means[:, None] - middle))
        if dimensions == 2:
            angle = np.arctan2(cross[..., 0, 1] - cross[..., 1, 0], cross[..., 0, 0] + cross[..., 1, 1])
            turn = np.stack([np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)], -1).reshape(
                cross.shape
            )
        else:
            left, _, right = np.linalg.svd(cross)
            turn = left @ right
        laid = laid @ turn + middle
    best = (shares * (laid - means[:, None]) ** 2).sum(axis=(3, 4)).argmin(axis=2)
    return np.take_along_axis(laid, best[:, :, None, None, None], axis=2)[:, :, 0]


@cache
def _uninformed(function: str) -> tuple[Array, Array]:
    """The mean and covariance of a curve of which nothing is known."""
    rows = np.array(
        [standard_curve(function, points).ravel() for points in STANDARD_OUTLINES[function].values()]
    )
    return rows.mean(axis=0), np.cov(rows.T)


class FunctionTypes:
    """The types of one function, as a count, a sum and a sum of products each."""

    def __init__(self, function: str, outlines: Mapping[str, Array | None]) -> None:
        self.function, self.outlines = function, dict(outlines)
        self.moments: dict[str, Array] = {}  # of the row (1, *points) with itself, which holds all three
        self._gaussians: tuple[Array, ...] | None = None

    @property
    def names(self) -> list[str]:
        return sorted(self.outlines.keys() | self.moments.keys())

    def add(self, name: str, curve: Array, weight: float) -> None:
        row = np.r_[1, curve.ravel()]
        self.moments[name] = self.moments.get(name, 0) + weight * np.outer(row, row)
        self._gaussians = None

    def gaussian(self, name: str) -> tuple[Array, Array]:
        """The mean and covariance of a type's points, with a prior that is worth one instance."""
        mean, covariance = _uninformed(self.function)
        if (outline := self.outlines.get(name)) is not None:
            mean, covariance = outline.ravel(), OUTLINE_DOUBT * covariance
        moments = self.moments.get(name, 0) + np.outer(np.r_[1, mean], np.r_[1, mean])
        mean = moments[0, 1:] / moments[0, 0]
        covariance = (moments[1:, 1:] + covariance) / moments[0, 0] - np.outer(mean, mean)
        return mean, covariance + POINT_NOISE[self.function] ** 2 * np.eye(len(mean))

    def log_likelihoods(self, curves: Array) -> Array:
        """(curves, types) log densities of standard curves."""
        if self._gaussians is None:
            means, covariances = map(np.array, zip(*map(self.gaussian, self.names), strict=True))
            shape = len(means), POINTS[self.function], -1
            weights = 1 / np.diagonal(covariances, axis1=1, axis2=2).reshape(shape).sum(axis=2)
            self._gaussians = means.reshape(shape), weights, np.linalg.inv(np.linalg.cholesky(covariances))
        means, weights, whiten = self._gaussians
        residuals = (aligned(curves, means, weights) - means).reshape(len(curves), len(means), -1, 1)
        constant = np.log(np.diagonal(whiten, axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
        return constant - 0.5 * ((whiten @ residuals) ** 2).sum(axis=(2, 3))

    def to_document(self) -> dict[str, Any]:
        return {"outlines": self.outlines, "moments": self.moments}


@cache
def standard_types(function: str) -> FunctionTypes:
    """The built-in vocabulary, untouched by any learning."""
    outlines = STANDARD_OUTLINES[function]
    return FunctionTypes(
        function, {name: standard_curve(function, points) for name, points in outlines.items()}
    )
