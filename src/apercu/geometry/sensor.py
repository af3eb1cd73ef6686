"""The faults of depth and colour cameras, put into a clean rendering.

Structured light and stereo both measure disparity, which is inverse depth, by matching windows of pixels.
So their noise is smooth and grows with the square of depth, their corners are round, and they are blind
wherever their second eye is. Disparity is linear across a plane, so its second difference finds edges.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Intrinsics
from apercu.geometry.render import Rendering

_TILE = 512  # the side of a noise field, which repeats
_GRAINS = (0.7, 1.2, 2.0, 3.5, 6.0, 11.0, 60.0)  # correlation lengths of the noise fields, in pixels


@dataclass(frozen=True, kw_only=True)
class DepthSensor:
    """Lengths in pixels, unless marked. The defaults add noise and dropouts, but no bias."""

    noise: float  # metres of standard deviation at `distance`, rounding included
    distance: float  # metres
    grain: float = 0.7  # the noise's correlation length
    step: float = 1.0  # between the values that it reports, as a multiple of `noise`
    baseline: float = 0.05  # to the second eye, as a signed share of `distance`
    grazing: float = 0.1  # the cosine below which a surface is lost
    holes: float = 3.0  # a blotch is lost where a unit normal field passes this
    darkness: float = 0.25  # by how much a mesh's material lowers that, on average
    ragged: float = 0.6  # how far edges wander
    fattening: float = 0.0  # how far nearer surfaces spread
    blind_edge: float = 0.0  # half the width of the gap along edges
    blur: int = 0  # half the matching window
    jump: float = 0.015  # the relative step in depth that makes an edge
    warp: float = 0.0  # metres of slow error at `distance`

    @classmethod
    def random(cls, rng: np.random.Generator, size: float, distance: float, focal: float) -> "DepthSensor":
        """A structured-light or stereo camera whose noise is 0.2% to 2% of `size`."""
        stereo, pixels = rng.random() < 0.35, size * focal / distance
        return cls(
            noise=size * 0.002 * 10 ** rng.random(),
            distance=distance,
            grain=rng.choice(_GRAINS[3:6] if stereo else _GRAINS[1:4]),
            step=rng.uniform(0.3, 1) if stereo else rng.uniform(1, 2.5),
            baseline=rng.uniform(0.02, 0.12) * rng.choice((-1, 1)),
            grazing=rng.uniform(0.03, 0.3),
            holes=rng.uniform(2.4, 4.2),
            darkness=0.7,
            ragged=rng.uniform(0.5, 1.5),
            fattening=rng.uniform(0, 4 if stereo else 2),
            blind_edge=0.0 if stereo else max(0.0, rng.uniform(-2, 2.5)),
            blur=int(rng.uniform(2, min(3 + 0.04 * pixels, 10)) if stereo else rng.integers(1, 4)),
            jump=size / distance * (rng.uniform(0.1, 0.7) if stereo else rng.uniform(0.06, 0.15)),
            warp=size * rng.uniform(0, 0.01),
        )

    def measure(self, rendering: Rendering, rng: np.random.Generator) -> Array:
        """(h, w) float32 depth, with 0 where the sensor gives none."""
        camera = rendering.camera
        disparity = np.zeros_like(rendering.depth)  # 1 at `distance`
        np.divide(np.float32(self.distance), rendering.depth, out=disparity, where=rendering.depth > 0)
        seen = np.empty_like(disparity)
        edges = self.ragged, self.fattening, self.blind_edge, self.jump
        _spoil_edges(disparity, _field(2.0, rng), _field(2.0, rng), _floats(*edges), seen)
        # Some materials return less light than others.
        holes = self.holes - rng.exponential(self.darkness, len(rendering.meshes) + 1)
        _drop_out(
            disparity,
            rendering.normals,
            rendering.instance,
            camera.intrinsics,
            _field(6.0, rng),
            _field(2.0, rng),
            holes,
            _floats(self.grazing, self.baseline * camera.fx),
            seen,
        )
        if self.blur:
            for down, across in ((0, 1), (1, 0)):
                seen = _blurred(seen, self.blur, down, across, np.float32(self.jump))
        sigma = self.noise / self.distance
        smooth = sigma * np.sqrt(1 - self.step**2 / 12)
        errors = _floats(smooth, self.warp / self.distance, self.step * sigma, self.distance)
        _to_noisy_depth(seen, _field(self.grain, rng), _field(_GRAINS[-1], rng), errors)
        return seen


def photograph(rendering: Rendering, rng: np.random.Generator, targets: int = 0) -> Array:
    """(h, w, 3) RGB under a random light, gain and colour cast.

    A mesh without colour gets a random one, which copies among the first `targets` meshes share.
    """
    count = len(rendering.meshes)
    greys, tints = rng.uniform(30, 235, (count, 1)), rng.normal(0, 80, (count, 3)) * rng.random((count, 1))
    first_copies = [rendering.meshes.index(mesh) for mesh in rendering.meshes[:targets]]
    color = rendering.painted((greys + tints).clip(10, 250)[[*first_copies, *range(targets, count)]])
    light = rng.normal((0, -0.5, -1), 0.5)
    ambient = rng.uniform(0.45, 0.8)
    light *= (1.1 - ambient) / np.linalg.norm(light)
    gains = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.09, 3))
    fields = _field(0.7, rng), _field(_GRAINS[-1], rng)
    _shade(color, rendering.normals, _floats(*light, ambient), _floats(*gains, rng.uniform(1, 4)), *fields)
    return color


def _floats(*values: float) -> Array:
    return np.array(values, np.float32)


@cache
def _tiled_field(grain: float) -> Array:
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE))
    spectrum = np.fft.rfft2(np.random.default_rng(int(grain * 10)).normal(size=(_TILE, _TILE)))
    field = np.fft.irfft2(spectrum * np.exp(-2 * (np.pi * grain * frequency) ** 2))
    return np.tile(((field - field.mean()) / field.std()).astype(np.float32), (2, 2))


def _field(grain: float, rng: np.random.Generator) -> Array:
    """Smooth unit normal noise that repeats, from a random place."""
    top, left = rng.integers(_TILE, size=2)
    return _tiled_field(grain)[top : top + _TILE, left : left + _TILE]


@inline
def _noise(field: Array, row: int, column: int) -> float:
    return field[row & (_TILE - 1), column & (_TILE - 1)]


@inline
def _at(image: Array, row: int, column: int) -> float:
    return image[max(0, min(row, image.shape[0] - 1)), max(0, min(column, image.shape[1] - 1))]


@inline
def _nearer_across_edge(
    disparity: Array, row: int, column: int, down: int, across: int, jump: float
) -> float:
    """The greatest disparity of a pixel and two on either side, if an edge lies among them; or else -1."""
    a, b = _at(disparity, row - down, column - across), _at(disparity, row + down, column + across)
    own = disparity[row, column]
    return max(a, b, own) if abs(a + b - 2 * own) > jump else -1.0


@kernel
def _spoil_edges(disparity: Array, first: Array, second: Array, settings: Array, out: Array) -> None:
    ragged, fattening, blind_edge, jump = settings[0], settings[1], settings[2], settings[3]
    height, width = disparity.shape
    for row in range(height):
        own, above, below = disparity[row], disparity[max(row - 4, 0)], disparity[min(row + 4, height - 1)]
        for column in range(width):
            value = out[row, column] = own[column]
            sides = own[np.uint64(max(column - 4, 0))] + own[np.uint64(min(column + 4, width - 1))]
            if max(abs(sides - value - value), abs(above[column] + below[column] - value - value)) <= jump:
                continue
            p, q = _noise(first, row, column), _noise(second, row, column)
            down, across = int(np.rint(p * ragged)), int(np.rint(q * ragged))
            other = _at(disparity, row + down, column + across)
            if (
                abs(other - value) > jump
                and _nearer_across_edge(disparity, row, column, down, across, jump) > 0
            ):
                value = other
            spread, gap = int(fattening * (1 + 0.4 * p) + 0.5), int(blind_edge * (1 + 0.4 * q) + 0.5)
            spread = spread if blind_edge == 0 else min(spread, gap)
            for way in range(2):
                nearer = _nearer_across_edge(disparity, row, column, way * spread, (1 - way) * spread, jump)
                value = nearer if nearer > value + jump else value
            for way in range(2):
                if _nearer_across_edge(disparity, row, column, way * gap, (1 - way) * gap, jump) > 0:
                    value = 0
            out[row, column] = value


@kernel
def _drop_out(
    disparity: Array,
    normals: Array,
    instance: Array,
    intrinsics: Intrinsics,
    blotches: Array,
    specks: Array,
    holes: Array,
    settings: Array,
    out: Array,
) -> None:
    """Clears what is too steep, too far, too dark, or hidden from the second eye."""
    fx, fy, cx, cy = intrinsics
    grazing, shift = settings[0], settings[1]
    height, width = disparity.shape
    for row in range(height):
        y, horizon = (row - cy) / fy, -np.inf
        for place in range(width):
            column = place if shift < 0 else width - 1 - place
            speck, x = _noise(specks, row, column), (column - cx) / fx
            in_second_eye = place + abs(shift) * disparity[row, column]
            horizon = max(horizon, in_second_eye)
            facing = normals[row, column, 0] * x + normals[row, column, 1] * y + normals[row, column, 2]
            steep = facing**2 < (grazing * (1 + 0.3 * speck)) ** 2 * (1 + x * x + y * y)
            dark = _noise(blotches, row, column) + 0.3 * speck > holes[instance[row, column]]
            shadowed = in_second_eye < horizon - 2 - abs(speck)
            if dark or steep or shadowed or disparity[row, column] < 0.15:
                out[row, column] = 0


@kernel
def _blurred(disparity: Array, radius: int, down: int, across: int, jump: float) -> Array:
    """The mean along one direction, over the pairs of pixels on either side that have no edge between."""
    height, width = disparity.shape
    out, counts = disparity.copy(), np.empty(width, np.float32)
    zero, two, margin = np.float32(0), np.float32(2), radius * across
    for row in range(radius * down, height - radius * down):
        own, sums = disparity[row, margin : width - margin], out[row, margin : width - margin]
        for column in range(len(own)):
            counts[column] = 1
        for reach in range(1, radius + 1):
            a = disparity[row - reach * down, margin - reach * across :]
            b = disparity[row + reach * down, margin + reach * across :]
            for column in range(len(own)):
                pair = a[column] + b[column]
                smooth = (abs(pair - two * own[column]) < jump) & (a[column] * b[column] * own[column] > zero)
                sums[column] += pair if smooth else zero
                counts[column] += two if smooth else zero
        for column in range(len(own)):
            sums[column] /= counts[column]
    return out


@kernel
def _to_noisy_depth(image: Array, fine: Array, slow: Array, settings: Array) -> None:
    sigma, warp, step, distance = settings[0], settings[1], settings[2], settings[3]
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            if image[row, column] > 0:
                value = (
                    image[row, column] + sigma * _noise(fine, row, column) + warp * _noise(slow, row, column)
                )
                if step > 0:
                    value = np.rint(value / step) * step
                image[row, column] = distance / value if value > 0.05 else 0


@kernel
def _shade(color: Array, normals: Array, light: Array, gains: Array, fine: Array, slow: Array) -> None:
    """`light` is a direction times its strength, then the ambient part; `gains` is RGB, then noise."""
    x, y, z, ambient = light[0], light[1], light[2], light[3]
    zero, shadows, top = np.float32(0), np.float32(0.06), np.float32(255)
    for row in range(color.shape[0]):
        for column in range(color.shape[1]):
            lit = normals[row, column, 0] * x + normals[row, column, 1] * y + normals[row, column, 2] * z
            level = ambient + max(lit, zero) + shadows * _noise(slow, row, column)
            grain = gains[3] * _noise(fine, row, column)
            for channel in range(3):
                value = np.float32(color[row, column, channel]) * level * gains[channel] + grain
                color[row, column, channel] = np.uint8(min(max(value, zero), top))
