"""Sources that say how a region and its surroundings look: place, colour and texture."""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import verifier
from apercu.engine.store import Rows
from apercu.scene.boxes import CELL, box_means, cells_of, integral
from apercu.scene.light import half_lab, light
from apercu.scene.regions import STEP, regions

DIRECTIONS = 8
PATTERNS = 8
_TEXTURE = DIRECTIONS + PATTERNS
_LEVELS = 3
_NEAR = np.array([(0, 0, 8, 8), (0, 0, 20, 20), (0, 0, 6, 32), (0, 0, 40, 6)], np.float32)
_FAR = np.array(
    [
        *((0, 0, half, half) for half in (14, 48, 1000)),
        (0, 0, 6, 48),
        (0, 0, 1000, 8),
        *(
            (x * far, y * far, half, half)
            for far, half in ((12, 6), (28, 12), (72, 28))
            for x, y in ((0, -1), (0, 1), (-1, 0), (1, 0))
        ),
    ],
    np.float32,
)


def numbered(name: str, count: int) -> list[str]:
    return [f"{name} {number}" for number in range(count)]


@verifier("region", measures=["across", "down", "off centre", "area"], needs=["photo"])
def place(context: Context, rows: Rows) -> Array:
    """Where the region lies in the photo, and its area."""
    found = regions(context)
    across, down = (found.centre[rows["region"]] / found.index.shape[::-1]).T
    return np.column_stack([across, down, abs(across - 0.5), np.log(found.area[rows["region"]] / STEP**2)])


@shared_setup
def colour_maps(context: Context) -> Array:
    """At half size: brightness, its rank in the photo, two hues, and how vivid the colour is."""
    level, red, yellow = cv2.split(half_lab(context))
    levels = level.astype(np.uint8)
    counts = np.bincount(levels[::2, ::2].ravel(), minlength=256)
    rank = cv2.LUT(levels, ((np.cumsum(counts) - counts / 2) / counts.sum()).astype(np.float32))
    gain = 4 / (level + 60)  # shade dulls a colour
    red, yellow = (red - 128) * gain, (yellow - 128) * gain
    vividness = np.sqrt(red**2 + yellow**2)  # cv2.magnitude's last bit depends on how a buffer is aligned
    return cv2.merge([light(context, 1) / 40 - 4.8, rank - 0.5, red, yellow, vividness])


def _compressed(values: Array) -> Array:
    roots = abs(values)
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)


@verifier("region", measures=numbered("colour", 21), needs=["photo"])
def colour(context: Context, rows: Rows) -> Array:
    """The region's mean colour and its spread, alone and beside those of the whole photo."""
    found, maps = regions(context), colour_maps(context)
    mean = found.mean(maps, 2)
    spread = np.sqrt(np.maximum(found.mean(maps * maps, 2) - mean**2, 0))
    apart = mean - np.median(mean, axis=0)
    measures = [mean, np.sqrt(spread), _compressed(apart), _compressed(mean[:, 2:]), found.colour / 255]
    return np.hstack(measures)[rows["region"]]


@kernel
def _textures(image: Array, index: Array, stride: int, count: int) -> tuple[Array, Array]:
    """Sums, by region and by cell, of edge strength in each direction, and counts of local patterns.

    A pattern is how many of a pixel's eight neighbours are clearly brighter, and how many darker.
    """
    height, width = image.shape
    shrink = CELL // stride
    by_region = np.zeros((count, _TEXTURE + 1), np.float32)
    by_cell = np.zeros((height // shrink + 1, width // shrink + 1, _TEXTURE), np.float32)
    strength = np.empty(width, np.float32)
    direction, pattern = np.empty(width, np.uint8), np.empty(width, np.uint8)
    for row in range(1, height - 1):
        above, here, below = image[row - 1], image[row], image[row + 1]
        for x in range(width - 2):
            across = above[x + 2] - above[x] + below[x + 2] - below[x] + 2 * (here[x + 2] - here[x])
            down = below[x] - above[x] + below[x + 2] - above[x + 2] + 2 * (below[x + 1] - above[x + 1])
            wide, tall = abs(across), abs(down)
            turn = (tall > 0.2 * wide) + (tall > 0.67 * wide) + (tall > 1.5 * wide) + (tall > 5 * wide)
            direction[x] = (DIRECTIONS - turn if across * down < 0 else turn) & (DIRECTIONS - 1)
            strength[x] = np.sqrt(np.sqrt(np.float32(across * across + down * down)))
        for x in range(width - 2):
            high, low = here[x + 1] + np.float32(0.8), here[x + 1] - np.float32(0.8)
            brighter = (here[x] > high) + (here[x + 2] > high)
            darker = (here[x] < low) + (here[x + 2] < low)
            for side in range(3):
                brighter += (above[x + side] > high) + (below[x + side] > high)
                darker += (above[x + side] < low) + (below[x + side] < low)
            pattern[x] = DIRECTIONS + min(3 * (min(brighter + 2, 8) // 3) + min(darker + 2, 8) // 3, 7)
        for x in range(width - 2):
            n = np.uint64(index[row * stride + stride // 2, (x + 1) * stride + stride // 2])
            by_region[n, direction[x]] += strength[x]
            by_region[n, pattern[x]] += 1
            by_region[n, _TEXTURE] += 1
            cell = np.uint32(x + 1) // np.uint32(shrink)
            by_cell[row // shrink, cell, direction[x]] += strength[x]
            by_cell[row // shrink, cell, pattern[x]] += 1
    return by_region, by_cell


@shared_setup
def texture_maps(context: Context) -> tuple[Array, Array]:
    """Mean texture, as (regions, sizes, kinds) and (rows, columns, sizes, kinds)."""
    found = regions(context)
    height, width = light(context, 2).shape
    by_region, by_cell = [], []
    for level in range(_LEVELS):
        sums, cells = _textures(light(context, level), found.index, 2**level, len(found))
        by_region.append(sums[:, :-1] / np.maximum(sums[:, -1:], 1))
        by_cell.append(cells[:height, :width] * np.float32((2**level / CELL) ** 2))
    return np.stack(by_region, 1), np.stack(by_cell, 2)


@kernel
def _apart(textures: Array) -> Array:
    """Rows of texture with the strength of their edges set apart from the directions."""
    shares = np.empty((len(textures), _TEXTURE + 1), np.float32)
    for n in range(len(textures)):
        strength = np.float32(0.1)
        for k in range(DIRECTIONS):
            strength += textures[n, k]
        for k in range(_TEXTURE):
            shares[n, k] = textures[n, k] * (np.float32(1) / strength if k < DIRECTIONS else np.float32(1))
        shares[n, _TEXTURE] = strength
    flat = shares.reshape(-1)
    for k in range(len(flat)):
        flat[k] = np.sqrt(abs(flat[k]))
    return shares


@verifier("region", measures=numbered("texture", 2 * (_TEXTURE + 1)), needs=["photo"])
def texture(context: Context, rows: Rows) -> Array:
    """Histograms of edge directions and of local patterns in the region, at two sizes."""
    return _apart(texture_maps(context)[0][rows["region"], :2].reshape(-1, _TEXTURE))


@shared_setup
def texture_sums(context: Context) -> Array:
    cells = texture_maps(context)[1]
    return integral(cells.reshape(*cells.shape[:2], -1))


@verifier("region", measures=numbered("near texture", len(_NEAR) * _LEVELS * (_TEXTURE + 1)), needs=["photo"])
def near_texture(context: Context, rows: Rows) -> Array:
    """The same histograms at three sizes, in squares and strips about the region."""
    means = box_means(texture_sums(context), regions(context).centre[rows["region"]], _NEAR)
    return _apart(means.reshape(-1, _TEXTURE))


@shared_setup
def surround_sums(context: Context) -> Array:
    cells = texture_maps(context)[1]
    mix = np.zeros((_LEVELS, _TEXTURE, 7), np.float32)
    mix[:2, 0, 0] = mix[:2, 4, 1] = mix[:2, 1:4, 2] = mix[:2, 5:8, 3] = 0.5  # upright, level, two slants
    mix[0, DIRECTIONS, 4] = mix[0, -1, 5] = 1  # flat, and speckled
    mix[2, :DIRECTIONS, 6] = 0.25
    textures = cells.reshape(*cells.shape[:2], -1) @ mix.reshape(-1, 7)
    return integral(np.dstack([cells_of(colour_maps(context)[..., [0, 2, 3, 4]], 2), textures]))


@verifier("region", measures=numbered("surround", len(_FAR) * 11), needs=["photo"])
def surround(context: Context, rows: Rows) -> Array:
    """Colour and texture in boxes about, above, below and beside the region, out to the whole photo."""
    means = box_means(surround_sums(context), regions(context).centre[rows["region"]], _FAR)
    means[:, 1:, :3] -= colour_of(context)[rows["region"], None]
    return _compressed(means)


@shared_setup
def colour_of(context: Context) -> Array:
    return regions(context).mean(colour_maps(context), 2)[:, [0, 2, 3]]
