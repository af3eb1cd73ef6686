"""Means of maps over boxes, by integral images."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.scene.light import halved

CELL = 4  # pixels; maps that are summed over boxes have one value a cell


@kernel
def integral(cells: Array) -> Array:
    height, width, channels = cells.shape
    sums = np.zeros((height + 1, width + 1, channels), np.float32)
    along = np.empty(channels, np.float32)
    for row in range(height):
        along[:] = 0
        for column in range(width):
            for channel in range(channels):
                along[channel] += cells[row, column, channel]
                sums[row + 1, column + 1, channel] = sums[row, column + 1, channel] + along[channel]
    return sums


@kernel
def box_means(sums: Array, centre: Array, boxes: Array) -> Array:
    """(n, boxes, channels) means from an `integral` of cells.

    A box is its offset right and down from each centre, then its half width and height, in pixels. One
    that leaves the image shrinks to the cells at the border.
    """
    height, width, channels = sums.shape[0] - 1, sums.shape[1] - 1, sums.shape[2]
    means = np.empty((len(centre), len(boxes), channels), np.float32)
    for n in range(len(centre)):
        for b in range(len(boxes)):
            x, y = centre[n, 0] + boxes[b, 0] + CELL / 2, centre[n, 1] + boxes[b, 1] + CELL / 2
            left = min(max(int((x - boxes[b, 2]) / CELL), 0), width - 1)
            top = min(max(int((y - boxes[b, 3]) / CELL), 0), height - 1)
            right = max(min(int((x + boxes[b, 2]) / CELL), width), left + 1)
            bottom = max(min(int((y + boxes[b, 3]) / CELL), height), top + 1)
            share = np.float32(1 / ((right - left) * (bottom - top)))
            for c in range(channels):
                total = (
                    sums[bottom, right, c] - sums[bottom, left, c] - sums[top, right, c] + sums[top, left, c]
                )
                means[n, b, c] = total * share
    return means


def cells_of(maps: Array, stride: int) -> Array:
    """Maps that have one value every `stride` pixels, averaged to one a cell."""
    return maps if stride == CELL else cells_of(halved(maps), 2 * stride)
