"""Surface features that were learned on invented classes: a code for each key, a signature for the shape.

The weights in `encoder.npz` depend on no user's data. `tools/learn_shape_encoder.py` makes them.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from io import BytesIO

import numpy as np

from apercu.arrays import Array
from apercu.engine.belief import probability
from apercu.geometry.points import unit
from apercu.geometry.vectors import f32
from apercu.shape.surface import Surface

CONTEXT_REACH = (0.7, 2.0)  # along the surface, in radii of the shape


@dataclass(frozen=True, eq=False)
class Encoding:
    codes: Array  # (keys, 32) unit vectors, alike where members of a class correspond
    rim: Array  # for each key, the probability that surface is missing right beside it
    cut_odds: float  # log odds that a piece of the shape is cut away
    one_side_odds: float  # and that it was seen from one side only
    signature: Array


@cache
def _stored() -> bytes:
    return files("apercu.shape").joinpath("encoder.npz").read_bytes()


@cache
def shipped() -> dict[str, Array]:
    with np.load(BytesIO(_stored())) as arrays:
        return {name: values.astype(f32) for name, values in arrays.items()}


@cache
def encoder_version() -> str:
    """Signatures can be compared only within one version."""
    return hashlib.sha256(_stored()).hexdigest()[:16]


@cache
def _upper(size: int) -> Array:
    return np.flatnonzero(np.triu(np.ones((size, size))))


def _root(moments: Array) -> Array:
    values, vectors = np.linalg.eigh(moments)
    return ((vectors * np.sqrt(np.abs(values))) @ vectors.T).take(_upper(len(moments)))


def _rough_root(moments: Array) -> Array:
    """Four Newton-Schulz steps towards the square root, as the network was trained with."""
    trace, one = np.trace(moments) + f32(1e-3), np.eye(len(moments), dtype=f32)
    root, inverse = moments / trace, one
    for _ in range(4):
        step = f32(1.5) * one - f32(0.5) * inverse @ root
        root, inverse = root @ step, step @ inverse
    return (root * np.sqrt(trace)).take(_upper(len(moments)))


def _layout(features: Array, weight: Array) -> Array:
    """Soft histograms of where the surface lies along its principal axes, and which way it faces there."""

    def binned(values: Array, counts: tuple[int, ...]) -> tuple[Array, Array]:
        x, y, z = (
            np.maximum(
                1 - np.abs(np.minimum(column, 1)[:, None] * (count - 1) - np.arange(count, dtype=f32)), 0
            )
            for column, count in zip(values.T, counts, strict=True)
        )
        return (x[:, :, None] * y[:, None]).reshape(len(x), -1).T * weight, z

    place, facing = 2 * features[:, -6:-3], (3 * features[:, -3:]) ** 2
    plane, depth = binned(place / np.array([1.8, 1.1, 0.7], f32), (6, 5, 4))
    even_plane, even_depth = binned(place / np.maximum(2 * np.sqrt(weight @ place**2), f32(0.06)), (4, 4, 4))
    faced = even_plane @ (even_depth[:, :, None] * facing[:, None]).reshape(len(place), -1)
    return np.sqrt(np.concatenate([(plane @ depth).ravel(), faced.ravel()]))


def run_network(
    model: dict[str, Array], features: Array, weight: Array, path: Array, histograms: Array
) -> tuple[Array, Array, list[Array]]:
    """The network's outputs for each key and for the shape, and the blocks of the unprojected signature."""

    def layer(name: str, values: Array) -> Array:
        return values @ model[f"{name}.weight"].T + model[f"{name}.bias"]

    inputs = (features - model["feature_mean"]) / model["feature_unit"]
    local = np.maximum(layer("second", np.maximum(layer("first", inputs), 0)), 0)
    message, seen, overall = layer("message", local) * weight[:, None], [local], weight @ local
    for reach in CONTEXT_REACH:
        near = np.square(np.maximum(f32(reach) - path, f32(0)))
        seen.append(near @ message / (near @ weight)[:, None])
    placed = np.maximum(layer("third", np.concatenate(seen, axis=1)) + model["overall.weight"] @ overall, 0)
    traits = layer("traits", placed)
    traits -= weight @ traits
    spread = _rough_root((traits.T * weight) @ traits)
    pooled = np.sqrt(np.concatenate([overall, weight @ placed]) + f32(0.01))
    whole = layer(
        "whole", np.concatenate([pooled, (histograms - model["pair_mean"]) / model["pair_unit"], spread])
    )

    mean, leading = weight @ features, inputs @ model["leading"]
    middle, second = weight @ leading, (leading.T * weight) @ leading
    blocks = [
        np.concatenate([mean, np.sqrt(weight @ (features - mean) ** 2), histograms]),
        _root(second - np.outer(middle, middle)),
        _root(second),
        _layout(features, weight),
        spread,
        whole[2:] / np.linalg.norm(whole[2:]),
    ]
    return layer("keys", placed), whole[:2], blocks


def encode(surface: Surface) -> Encoding:
    model = shipped()
    keys, odds, blocks = run_network(
        model, surface.features, surface.weight, surface.path, surface.histograms
    )
    signature = (np.concatenate(blocks) - model["signature_mean"]) @ model["projection"]
    return Encoding(unit(keys[:, 1:]), probability(keys[:, 0]), float(odds[0]), float(odds[1]), signature)
