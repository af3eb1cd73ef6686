"""The low level: a photo cut into small regions of even colour, and the borders between them."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import generator
from apercu.scene.light import lab

STEP = 12  # pixels between neighbouring regions
COMPACTNESS = 13.0  # the colour difference, in 8-bit Lab, that counts as much as one step of distance


@dataclass(frozen=True)
class Regions:
    index: Array  # (h, w) region of each pixel
    area: Array
    centre: Array  # (n, 2) x and y
    colour: Array  # (n, 3) mean Lab

    def __len__(self) -> int:
        return len(self.area)

    def mean(self, maps: Array, stride: int = 1) -> Array:
        """(n, channels) means of (h, w, channels) maps that have one value every `stride` pixels."""
        return _means(self.index, np.ascontiguousarray(maps, np.float32), stride, self.centre)


@kernel
def _assign(planes: Array, centres: Array, reach: int, weight: float, index: Array) -> None:
    """Gives each pixel to the nearest centre, a row of x, y and colour."""
    height, width = index.shape
    least = np.full((height, width), np.inf, np.float32)
    spatial = np.float32(weight)
    for n in range(len(centres)):
        x, y, one, two, three = centres[n, 0], centres[n, 1], centres[n, 2], centres[n, 3], centres[n, 4]
        left, right = max(int(x) - reach + 1, 0), min(int(x) + reach + 1, width)
        for row in range(max(int(y) - reach + 1, 0), min(int(y) + reach + 1, height)):
            down = spatial * (np.float32(row) - y) ** 2
            for step in range(right - left):
                column = np.uint64(left + step)
                distance = down + spatial * (np.float32(left + step) - x) ** 2
                distance += (planes[0, row, column] - one) ** 2 + (planes[1, row, column] - two) ** 2
                distance += (planes[2, row, column] - three) ** 2
                nearer = distance < least[row, column]
                least[row, column] = np.fmin(distance, least[row, column])
                index[row, column] = n if nearer else index[row, column]


@kernel
def _totals(planes: Array, index: Array, count: int) -> Array:
    """Each region's sums of x, y and colour, and its area."""
    totals = np.zeros((count, 6), np.float32)
    for row in range(index.shape[0]):
        for column in range(index.shape[1]):
            n = np.uint64(index[row, column])
            totals[n, 0] += column
            totals[n, 1] += row
            for channel in range(3):
                totals[n, 2 + channel] += planes[channel, row, column]
            totals[n, 5] += 1
    return totals


@shared_setup
def regions(context: Context) -> Regions:
    """SLIC (Achanta et al., 2012) with no connectivity step."""
    planes = np.ascontiguousarray(lab(context).transpose(2, 0, 1), np.float32)
    planes[1:] *= 1.5  # 8-bit Lab stretches lightness, and hue matters more than shade
    height, width = planes.shape[1:]
    down, across = (np.arange(size) * max(round(size / STEP), 1) // size for size in (height, width))
    index = (down[:, None] * (across[-1] + 1) + across).astype(np.int32)
    totals = _totals(planes, index, index[-1, -1] + 1)
    for _ in range(3):
        _assign(planes, totals / np.maximum(totals[:, 5:], 1), STEP + 1, (COMPACTNESS / STEP) ** 2, index)
        totals = _totals(planes, index, len(totals))
    used = totals[:, 5] > 0
    means = totals[used] / totals[used, 5:]
    index = index if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[index]
    return Regions(
        index, totals[used, 5], means[:, :2].copy(), means[:, 2:5] / np.array([1, 1.5, 1.5], np.float32)
    )


@generator("region", needs=["photo"], general=True)
def superpixels(context: Context) -> dict[str, Array]:
    """Cuts the photo into regions of even colour, about twelve pixels across."""
    return {"region": np.arange(len(regions(context)))}


@kernel
def _means(index: Array, maps: Array, stride: int, centre: Array) -> Array:
    height, width, channels = maps.shape
    sums, counts = np.zeros((len(centre), channels), np.float32), np.zeros(len(centre), np.float32)
    for row in range(height):
        for column in range(width):
            n = np.uint64(index[row * stride + stride // 2, column * stride + stride // 2])
            counts[n] += 1
            for channel in range(channels):
                sums[n, channel] += maps[row, column, channel]
    for k in range(len(centre)):
        row, column = (
            min(int(centre[k, 1]) // stride, height - 1),
            min(int(centre[k, 0]) // stride, width - 1),
        )
        for channel in range(channels):
            sums[k, channel] = sums[k, channel] / counts[k] if counts[k] else maps[row, column, channel]
    return sums


@shared_setup
def borders(context: Context) -> tuple[Array, Array]:
    """The (n, 2) pairs of regions that touch, and the length of each pair's border in pixels."""
    found = regions(context)
    return _borders(found.index, len(found))


@kernel
def _borders(index: Array, count: int) -> tuple[Array, Array]:
    room = 24  # later neighbours of one region; more are specks
    others, lengths = np.full((count, room), -1, np.int32), np.zeros((count, room), np.float32)
    for row in range(0, index.shape[0] - 1):
        for column in range(0, index.shape[1] - 1):
            for side in range(2):
                one, other = index[row, column], index[row + side, column + 1 - side]
                if one != other:
                    one, other = min(one, other), max(one, other)
                    for slot in range(room):
                        if others[one, slot] == other or others[one, slot] < 0:
                            others[one, slot] = other
                            lengths[one, slot] += 1
                            break
    pairs, border, size = np.empty((count * room, 2), np.int32), np.empty(count * room, np.float32), 0
    for one in range(count):
        for slot in range(room):
            if others[one, slot] >= 0:
                pairs[size, 0], pairs[size, 1], border[size] = one, others[one, slot], lengths[one, slot]
                size += 1
    return pairs[:size], border[:size]
