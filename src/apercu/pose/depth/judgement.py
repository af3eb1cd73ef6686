"""A small network that weighs all the cues of a pose together. `tools/learn_second_look.py` trains it.

It has seen only renders of generated solids, so its say shrinks as the depth gets noisier and less like them.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.pose.depth.inspection import inspected
from apercu.pose.depth.overlay import overlay_of
from apercu.pose.depth.scene import noise

WEIGHTS = Path(__file__).with_name("judgement.npz")
NOISE, SAY = (0.005, 0.009), (0.85, 0.12)  # its share of the log-odds, at two noises in diameters
HOPELESS = (-6.0, -2.5)  # log-odds under which it could not save a pose, at those noises
_FEW_RIGHT = 1.0  # log-odds that it loses to the wrong poses' outnumbering the right ones in training


@cache
def _layers() -> list[tuple[Array, Array]]:
    with np.load(WEIGHTS) as saved:
        return [(saved[f"weights {n}"], saved[f"biases {n}"]) for n in range(len(saved.files) // 2)]


def say_at(relative_noise: Any) -> Any:
    return np.interp(relative_noise, NOISE, SAY)


def all_cues(context: Context, poses: Array, first: Array) -> Array:
    diameter, area = context.model.diameter, context.target.area
    return np.concatenate((first, [inspected(overlay_of(context, p), diameter, area) for p in poses]), 1)


def forward(layers: list[tuple[Array, Array]], values: Array) -> Array:
    for number, (weights, biases) in enumerate(layers):
        values = (np.maximum(values, 0) if number else values) @ weights + biases
    return values[:, 0]


def corrections(context: Context, poses: Array, first: Array, log_odds: Array) -> Array:
    """What to add to the `log_odds` that the cues of the `first` look gave, unless they are hopeless."""
    say = say_at(noise(context)[0] * poses[:, 2, 3] ** 2 / context.model.diameter)
    change, worth = np.zeros(len(poses)), log_odds > np.interp(say, SAY[::-1], HOPELESS[::-1])
    if worth.any():
        own = forward(_layers(), all_cues(context, poses[worth], first[worth]))
        change[worth] = say[worth] * (own + _FEW_RIGHT - log_odds[worth])
    return change
