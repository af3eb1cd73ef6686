"""A classifier with hidden layers, for measures that are too many and too weak to cut one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel

BATCH = 256
REACH = 4.5  # standard deviations at which a measure is clipped
UNIT = 28  # the stored value of one standard deviation
HIDDEN = (128, 64)
RATE, DECAY = 4e-3, 0.3
DROPOUT, INPUT_DROPOUT, GROUP_DROPOUT = 0.2, 0.15, 0.12


@dataclass(frozen=True)
class Perceptron:
    """All but the first layer's weights, which callers apply group by group to the measures they have."""

    weights: Sequence[Array]
    biases: Sequence[Array]

    def log_chances(self, hidden: Array) -> Array:
        """(rows, classes), from the first layer's rectified outputs."""
        for weights, bias in zip(self.weights[:-1], self.biases[1:-1], strict=True):
            hidden = hidden @ weights
            hidden += bias
            np.maximum(hidden, np.zeros_like(bias), out=hidden)
        return log_shares(hidden @ self.weights[-1] + self.biases[-1])


def stored_form(standard: Array) -> Array:
    """Measures in standard deviations, as bytes."""
    return np.rint(np.clip(standard, -REACH, REACH) * UNIT).astype(np.int8)


def log_shares(scores: Array) -> Array:
    by_class = np.ascontiguousarray(scores.T)  # NumPy reduces long rows far faster than short ones
    by_class = by_class - by_class.max(0)
    return np.ascontiguousarray((by_class - np.log(np.exp(by_class).sum(0))).T)


@kernel
def _adam(values: Array, slope: Array, first: Array, second: Array, rate: float, decay: float) -> None:
    step, keep = np.float32(rate), np.float32(1 - rate * decay)
    for n in range(len(values)):
        first[n] += np.float32(0.1) * (slope[n] - first[n])
        second[n] += np.float32(0.01) * (slope[n] * slope[n] + np.float32(1e-16) - second[n])
        values[n] = values[n] * keep - step * first[n] / (np.sqrt(second[n]) + np.float32(1e-7))
        first[n] = first[n] if abs(first[n]) > 1e-20 else 0  # denormal numbers are slow


@kernel
def _batch(stored: Array, rows: Array, masks: Array, picks: Array, inputs: Array) -> None:
    for n in range(len(rows)):
        row, mask = stored[rows[n]], masks[picks[n]]
        for k in range(len(row)):
            inputs[n, k] = row[k] * mask[k]


def train(
    stored: Array, targets: Array, chances: Array, groups: Array, steps: int, seed: int
) -> tuple[Array, Perceptron]:
    """Adam on rows drawn by `chances`, towards (rows, classes) `targets` that sum to one.

    `stored` holds the measures as bytes. Whole `groups` of them, given by a number for each measure, are
    sometimes hidden, so that the result also answers without any one group. Gives the first layer's
    weights, and the rest.
    """
    random = np.random.default_rng(seed)
    sizes = [stored.shape[1], *HIDDEN, targets.shape[1]]
    weights = [(random.normal(size=(a, b)) * a**-0.5 * 0.7).astype(np.float32) for a, b in pairwise(sizes)]
    biases = [np.zeros(size, np.float32) for size in sizes[1:]]
    moments = [(np.zeros(v.size, np.float32), np.zeros(v.size, np.float32)) for v in (*weights, *biases)]

    def masks(size: int, share: float) -> Array:
        return ((random.random((2 * BATCH, size)) >= share) / (1 - share)).astype(np.float32)

    shown = (random.random((2 * BATCH, groups.max() + 1)) >= GROUP_DROPOUT)[:, groups]
    input_masks = masks(sizes[0], INPUT_DROPOUT) * shown / np.float32(UNIT)
    hidden_masks = [masks(size, DROPOUT) for size in HIDDEN]
    drawn = random.choice(len(stored), (steps, BATCH), p=chances / chances.sum())
    inputs = np.empty((BATCH, sizes[0]), np.float32)
    for step, rows in enumerate(drawn):
        _batch(stored, rows, input_masks, random.integers(2 * BATCH, size=BATCH), inputs)
        layers, gates = [inputs], []
        for layer, bias, mask in zip(weights, biases, hidden_masks, strict=False):
            sums = layers[-1] @ layer + bias
            gates.append((sums > 0) * mask[step % BATCH :][:BATCH])
            layers.append(sums * gates[-1])
        error = (np.exp(log_shares(layers[-1] @ weights[-1] + biases[-1])) - targets[rows]) / BATCH
        pace = RATE * min((step + 1) / 50, 1 - step / steps)
        for n in reversed(range(len(weights))):
            slope, bias_slope = layers[n].T @ error, error.sum(0)
            if n:
                error = (error @ weights[n].T) * gates[n - 1]
            _adam(weights[n].ravel(), slope.ravel(), *moments[n], pace, DECAY)
            _adam(biases[n], bias_slope, *moments[len(weights) + n], pace, 0.0)
    return weights[0], Perceptron(weights[1:], biases)
