"""A posed model drawn over the depth, pixel by pixel, in a small window round it."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.engine.context import Context
from apercu.geometry.render import draw
from apercu.geometry.vectors import f32
from apercu.pose.depth.scene import noise

ACROSS, MARGIN = 80, 8  # of the window's pixels: the most for the model, and the room round it
# What the depth shows where the model is. The first three are on it.
TIGHT, CLOSE, LOOSE, FREE, FAR_FREE, SUNK, HIDDEN, MISSING, OFF_IMAGE, NO_MODEL = range(10)
_UNUSED = np.empty((ACROSS + 2 * MARGIN + 2,) * 2, np.int32)  # for outputs of `draw` that nothing reads


class Overlay(NamedTuple):
    """Pixel (row, column) of each image is the frame's (top + row * step, left + column * step)."""

    top: int
    left: int
    step: int
    drawn: Array  # the model's depth, or 0
    seen: Array  # the frame's depth; 0 if it is missing, and -1 off the image
    marks: Array  # uint8
    slopes: Array  # (rows, columns, 2) of `drawn`, across and down
    pitch: float  # metres from one pixel to the next, at the model
    noise: float  # metres of standard deviation, at the model


def overlay_of(context: Context, pose: Array) -> Overlay:
    return context.remembered((Overlay, pose.tobytes()), lambda: _drawn_over(context, pose))


def _drawn_over(context: Context, pose: Array) -> Overlay:
    placed, diameter = np.array(pose, float, order="C"), context.model.diameter
    fx, fy, cx, cy = intrinsics = context.camera.intrinsics
    top, left, step, drawn = _window(context.target.aspects.hull, placed, intrinsics, context.depth.shape)
    light, scaled = context.target.light, (fx / step, fy / step, (cx - left) / step, (cy - top) / step)
    draw(light.vertices, light.faces, placed, scaled, 0, drawn, _UNUSED, _UNUSED)
    z = max(placed[2, 3], 0.3 * diameter)
    pitch, sigma = f32(step * z / fx), f32(noise(context)[0] * z * z)
    seen, marks, slopes = _compared(context.depth, top, left, step, drawn, pitch, sigma, f32(diameter))
    return Overlay(top, left, step, drawn, seen, marks, slopes, pitch, sigma)


@kernel
def _window(
    hull: Array, pose: Array, intrinsics: tuple[float, float, float, float], shape: tuple[int, int]
) -> tuple[int, int, int, Array]:
    """Its top, left and step, and a blank image. What lies over an image's width outside is cut off."""
    (fx, fy, cx, cy), (height, width) = intrinsics, shape
    left, right, top, bottom = 2.0 * width, -1.0 * width, 2.0 * height, -1.0 * height
    for n in range(hull.shape[1]):
        x, y, z = hull[0, n], hull[1, n], hull[2, n]
        far = max(pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3], 1e-9)
        column = fx * (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) / far + cx
        row = fy * (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) / far + cy
        column, row = min(max(column, -width), 2 * width), min(max(row, -height), 2 * height)
        left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
    step = int(max(right - left, bottom - top) / ACROSS) + 1
    size = int((bottom - top) / step) + 2 * MARGIN + 2, int((right - left) / step) + 2 * MARGIN + 2
    return int(top) - MARGIN * step, int(left) - MARGIN * step, step, np.zeros(size, np.float32)


@inline
def _slope(before: float, z: float, after: float, steepest: float) -> float:
    """The gentler of the two, since the other may lie across an edge."""
    slope = z - before if abs(z - before) < abs(after - z) else after - z
    return min(max(slope, -steepest), steepest)


@kernel
def _compared(
    depth: Array, top: int, left: int, step: int, drawn: Array, pitch: float, sigma: float, diameter: float
) -> tuple[Array, Array, Array]:
    height, width = drawn.shape
    seen, marks = np.full(drawn.shape, -1, np.float32), np.full(drawn.shape, NO_MODEL, np.uint8)
    slopes = np.zeros((height, width, 2), np.float32)
    for row in range(max(-(top // step), 0), min((depth.shape[0] - 1 - top) // step + 1, height)):
        source, target = depth[top + row * step], seen[row]
        for column in range(max(-(left // step), 0), min((depth.shape[1] - 1 - left) // step + 1, width)):
            target[np.uint64(column)] = source[np.uint64(left + column * step)]
    tight = f32(np.sqrt((1.5 * sigma) ** 2 + (0.004 * diameter) ** 2 + (0.3 * pitch / step) ** 2))
    loose = max(f32(np.sqrt((2.5 * sigma) ** 2 + (0.022 * diameter) ** 2)), f32(1.7) * tight)
    close, far = np.sqrt(tight * loose), loose + f32(0.1) * diameter
    for row in range(2, height - 2):
        above, own, below, shown, out = drawn[row - 1], drawn[row], drawn[row + 1], seen[row], marks[row]
        for column in range(np.uint64(2), np.uint64(width - 2)):
            z, other = own[column], shown[column]
            if z == 0:
                continue
            across = _slope(own[column - np.uint64(1)], z, own[column + np.uint64(1)], f32(4) * pitch)
            down = _slope(above[column], z, below[column], f32(4) * pitch)
            slopes[row, column, 0], slopes[row, column, 1] = across, down
            gap = abs(other - z) * pitch / np.sqrt(pitch * pitch + across * across + down * down)
            off = (FREE if other > z else SUNK) + (abs(other - z) > far)
            mark = (gap > tight) + (gap > close) if gap < loose else off
            out[column] = mark if other > 0 else MISSING if other == 0 else OFF_IMAGE
    return seen, marks, slopes
