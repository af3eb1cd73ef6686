"""How well labels agree with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apercu.arrays import Array


def tally(groups: Array, size: int, labels: Array, classes: int) -> Array:
    """(size, classes) counts of each label in each group, without unlabelled pixels."""
    cells = groups.astype(np.intp) * (classes + 1) + np.minimum(labels, classes)
    return np.bincount(cells.ravel(), minlength=size * (classes + 1)).reshape(size, -1)[:, :classes]


@dataclass(frozen=True)
class Score:
    confusion: Array  # pixels, by answer and then by true class; a last row holds those with no answer

    @classmethod
    def of_pixels(cls, answers: Array, truth: Array, classes: int) -> "Score":
        return cls(tally(np.minimum(answers, classes), classes + 1, truth, classes))

    @classmethod
    def of_regions(cls, answers: Array, counts: Array) -> "Score":
        """From (regions, classes) counts of true pixels. A negative answer is none."""
        size = counts.shape[1] + 1
        return cls(np.column_stack([np.bincount(answers % size, column, size) for column in counts.T]))

    def __add__(self, other: "Score") -> "Score":
        return Score(self.confusion + other.confusion)

    @property
    def iou(self) -> Array:
        """Of each class; NaN for one that is nowhere in the truth."""
        hits, truth = np.diag(self.confusion), self.confusion.sum(0)
        return np.where(truth > 0, hits / np.maximum(truth + self.confusion[:-1].sum(1) - hits, 1e-9), np.nan)

    @property
    def mean_iou(self) -> float:
        return float(np.nanmean(self.iou)) if self.confusion.any() else 0.0

    @property
    def pixel_accuracy(self) -> float:
        return float(np.trace(self.confusion) / max(self.confusion.sum(), 1))

    def to_document(self, classes: Sequence[str]) -> dict[str, Any]:
        iou = {name: float(v) for name, v in zip(classes, self.iou, strict=True) if not np.isnan(v)}
        return {"mean_iou": self.mean_iou, "pixel_accuracy": self.pixel_accuracy, "iou": iou}
