"""Pooled surface features as evidence for the class. They are learned as sums, like the rest of the cascade.

Each class has a mean signature for full views and one for one-sided views, and all share a covariance.
A few examples of each class are kept beside the sums, to compare with and to calibrate on.
"""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import unit
from apercu.geometry.vectors import f32
from apercu.shape.columns import by_label, labelled
from apercu.shape.encoder import shipped
from apercu.shape.examples import FULL, ONE_SIDED, VIEWS, Example

KEPT = 10  # examples of a class; further ones only add to the sums
VIEW_WEIGHTS = np.array([1.0, 0.5])  # of full and one-sided copies in the covariance
PRIOR_WEIGHT = 2.0  # of the invented classes' covariance
PRIOR_EXAMPLES = 200  # this many examples halve that weight
SHRINKAGE = 0.3
NEAREST_EXAMPLE = 0.35  # its share in a class's likeness; the class mean has the rest
BEARING_DEVIATIONS = np.r_[0.15, np.full(7, 0.1)]  # priors, worth one example
VIEW_TRUST = np.array([1, 0.87], f32)  # one-sided views of different classes are more alike than full ones
_IN_VIEW = np.equal([[FULL], [ONE_SIDED]], VIEWS).astype(float)


@dataclass(frozen=True)
class ClassSums:
    count: int
    signatures: Array  # (view, dimension), each example adding the mean of its copies
    bearings: Array
    examples: list[Example] = field(default_factory=list)


def _view_means(example: Example) -> Array:
    return _IN_VIEW @ example.signatures / _IN_VIEW.sum(axis=1, keepdims=True)


class Signatures:
    def __init__(self) -> None:
        size = len(shipped()["within"])
        self.classes: dict[str, ClassSums] = {}
        self.products = np.zeros((size, size))
        self.bearing_squares = np.zeros(len(BEARING_DEVIATIONS))

    def add(self, label: str, example: Example, sign: int = 1) -> None:
        """A sign of -1 takes a kept example out again."""
        rows = example.signatures.astype(float)
        old = self.classes.get(label, ClassSums(0, np.zeros(1), np.zeros(1)))
        self.products += (rows.T * (sign * VIEW_WEIGHTS[VIEWS])) @ rows
        self.bearing_squares += sign * (example.bearings**2).mean(axis=0)
        kept = (
            [*old.examples, example]
            if sign > 0
            else [other for other in old.examples if other is not example]
        )
        self.classes[label] = ClassSums(
            old.count + sign,
            old.signatures + sign * _view_means(example),
            old.bearings + sign * example.bearings.mean(axis=0),
            sorted(kept, key=lambda one: one.digest)[:KEPT],
        )
        self.__dict__.pop("scorer", None)

    def without(self, held_out: list[tuple[str, Example]]) -> "Signatures":
        rest = copy(self)
        rest.classes, rest.products = dict(self.classes), self.products.copy()
        rest.bearing_squares = self.bearing_squares.copy()
        for label, example in held_out:
            rest.add(label, example, -1)
        return rest

    @cached_property
    def scorer(self) -> "Scorer":
        return Scorer(self)

    def to_document(self) -> dict[str, Any]:
        """The shared sums take half a megabyte, and are left out while a few kept examples give them."""
        classes = {
            label: vars(sums) | {"examples": [one.to_document() for one in sums.examples]}
            for label, sums in self.classes.items()
        }
        counts = [sums.count for sums in self.classes.values()]
        if max(counts) <= KEPT and sum(counts) <= 100:
            return labelled(classes)
        products = self.products[np.triu_indices(len(self.products))].astype(f32)
        return labelled(classes) | {"products": products, "bearing_squares": self.bearing_squares}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Signatures":
        made = cls()
        for label, sums in by_label(document).items():
            examples = [Example(**one) for one in sums["examples"]]
            if "products" in document:
                made.classes[label] = ClassSums(**sums | {"examples": examples})
            else:
                for example in examples:
                    made.add(label, example)
        if "products" in document:
            upper = np.triu_indices(len(made.products))
            made.products[upper] = made.products.T[upper] = document["products"]
            made.bearing_squares += document["bearing_squares"]
        return made


class Scorer:
    """Each class's likeness to a signature, which is a cosine after whitening. Classes are sorted."""

    def __init__(self, sums: Signatures) -> None:
        from scipy.linalg import cholesky, solve_triangular

        self.labels = sorted(sums.classes)
        classes = [sums.classes[label] for label in self.labels]
        counts = np.array([one.count for one in classes])[:, None]
        means = np.array([one.signatures for one in classes]) / counts[..., None]
        copies = _IN_VIEW.sum(axis=1) * VIEW_WEIGHTS
        between = (means * np.sqrt(counts * copies)[..., None]).reshape(-1, means.shape[2])
        within = (sums.products - between.T @ between) / (counts.sum() * copies.sum())
        within += np.diag(
            shipped()["within"] * PRIOR_WEIGHT * PRIOR_EXAMPLES / (PRIOR_EXAMPLES + counts.sum())
        )
        within += SHRINKAGE * np.diag(within).mean() * np.eye(len(within))
        self.whiten = solve_triangular(cholesky(within), np.eye(len(within))).astype(f32)
        self.ends = np.cumsum([0, *(len(one.examples) for one in classes)])
        examples = np.array([_view_means(example) for one in classes for example in one.examples], f32)
        self.means, self.examples = (
            VIEW_TRUST[:, None, None] * unit(rows.swapaxes(0, 1).astype(f32) @ self.whiten)
            for rows in (means, examples)
        )

        self.bearings = np.array([one.bearings for one in classes]) / counts
        scatter = sums.bearing_squares - (counts * self.bearings**2).sum(axis=0)
        self.bearing_variance = (scatter + BEARING_DEVIATIONS**2) / (counts.sum() + 1) * (1 + 1 / counts)

    def likeness(self, signatures: Array) -> Array:
        """(classes, shapes), from -1 to 1."""
        directions = unit(signatures.astype(f32) @ self.whiten).T
        nearest = np.maximum.reduceat(self.examples @ directions, self.ends[:-1], axis=1)
        return (
            (NEAREST_EXAMPLE * nearest + (1 - NEAREST_EXAMPLE) * (self.means @ directions))
            .max(axis=0)
            .astype(float)
        )

    def nearest_example(self, row: int, signature: Array) -> int:
        return int(
            (self.examples[:, self.ends[row] : self.ends[row + 1]] @ (signature @ self.whiten))
            .max(axis=0)
            .argmax()
        )

    def bearing_odds(self, bearings: Array, weights: Array) -> Array:
        """(classes, shapes) Student-t log likelihoods of size and stance, each measure with its weight."""
        if not weights.any():
            return np.zeros((len(self.labels), len(bearings)))
        variance = self.bearing_variance[:, None]
        return (
            -(
                4.5 * np.log1p((bearings - self.bearings[:, None]) ** 2 / (8 * variance))
                + np.log(variance) / 2
            )
            @ weights
        )
