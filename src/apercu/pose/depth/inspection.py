"""Cues from an overlay: what the model's pixels show, and how the part that fits comes to an end.

A true copy ends at a step or a crease all round. A surface that only resembles it runs on, or drifts away.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.vectors import f32
from apercu.pose.depth.overlay import LOOSE, MARGIN, NO_MODEL, Overlay

# How the scene goes on, beyond the last pixel that fits.
LEVEL, LEVEL_AT_FIRST, STEP_DOWN, DROP, BEND_DOWN, BEND_UP, STEP_UP, UNSEEN = range(8)
_ENDINGS, _SIDES = 8, 8
_NEAR, _FAR = 2.5, 5.5  # pixels beyond it at which that is read
# The shares of each mark inside the model and at its edges; of each ending on its outline and within it;
# then the cues of direction, of holes and of scale.
_ENDS = 2 * NO_MODEL
_WAYS = _ENDS + 2 * _ENDINGS
_SCALES = _WAYS + 6
INSPECTED = _SCALES + 4


@kernel
def inspected(overlay: Overlay, diameter: float, typical_area: float) -> Array:
    cues = np.zeros(INSPECTED, np.float32)
    area, outline = _count_marks(overlay, f32(diameter), cues)
    _count_endings(overlay, f32(diameter), outline, np.zeros(_SIDES, np.float32), cues)
    cues[_WAYS + 4], cues[_WAYS + 5] = _holes(overlay, area)
    cues[_SCALES] = np.log(min(area, 1500))
    cues[_SCALES + 1] = np.log(area * overlay.pitch**2 / typical_area + 0.01)
    cues[_SCALES + 2] = np.log(min(overlay.noise / diameter, 0.03) + 0.002)
    cues[_SCALES + 3] = np.log(min(area * overlay.step**2, 20_000))
    return cues


@inline
def _count_marks(overlay: Overlay, diameter: float, cues: Array) -> tuple[float, float]:
    """Returns the pixels of the model, and those on its outline."""
    drawn, marks, jump = overlay.drawn, overlay.marks, f32(3) * overlay.pitch + f32(0.02) * diameter
    area = outline = f32(1)
    for row in range(2, drawn.shape[0] - 2):
        for column in range(2, drawn.shape[1] - 2):
            if marks[row, column] == NO_MODEL:
                continue
            twice = f32(2) * drawn[row, column]
            across = abs(drawn[row, column - 2] + drawn[row, column + 2] - twice)
            down = abs(drawn[row - 2, column] + drawn[row + 2, column] - twice)
            cues[marks[row, column] + NO_MODEL * (max(across, down) > jump)] += 1
            beside = drawn[row, column - 1], drawn[row, column + 1], drawn[row - 1, column]
            area, outline = area + f32(1), outline + f32(min(min(beside), drawn[row + 1, column]) == 0)
    for k in range(_ENDS):
        cues[k] = np.sqrt(cues[k] / area)
    return area, outline


@inline
def _way_out(marks: Array, row: int, column: int) -> tuple[float, float]:
    """The unit step out of the fitting pixels at one on their border; zero elsewhere, and at a speck."""
    x = y = f32(0)
    beside = marks[row, column - 1], marks[row, column + 1], marks[row - 1, column], marks[row + 1, column]
    if marks[row, column] > LOOSE or max(beside) <= LOOSE:
        return x, y
    for down in range(-2, 3):
        for across in range(-2, 3):
            off = f32(marks[row + down, column + across] > LOOSE)
            x, y = x + off * f32(across), y + off * f32(down)
    length = np.sqrt(x * x + y * y)
    return (x / length, y / length) if length > 6 else (f32(0), f32(0))


@inline
def _ending(overlay: Overlay, row: int, column: int, x: float, y: float, diameter: float) -> int:
    """Against the model's plane there, carried through the depth just inside."""
    pitch, inner = overlay.pitch, (int(row - y + 0.5), int(column - x + 0.5))
    inner = inner if overlay.marks[inner] <= LOOSE else (row, column)
    across, down = overlay.slopes[inner[0], inner[1], 0], overlay.slopes[inner[0], inner[1], 1]
    near_at = int(row + _NEAR * y + 0.5), int(column + _NEAR * x + 0.5)
    far_at = int(row + _FAR * y + 0.5), int(column + _FAR * x + 0.5)
    near, far = overlay.seen[near_at], overlay.seen[far_at]
    if near <= 0 and far <= 0:
        return UNSEEN
    near_at, far_at = near_at if near > 0 else far_at, far_at if far > 0 else near_at
    base = overlay.seen[inner] - across * inner[1] - down * inner[0]
    near = overlay.seen[near_at] - base - across * near_at[1] - down * near_at[0]
    far = overlay.seen[far_at] - base - across * far_at[1] - down * far_at[0]
    slack = np.hypot(2.5 * overlay.noise, 0.01 * diameter) + 0.2 * pitch + 0.5 * np.hypot(across, down)
    if abs(near) < slack:
        return LEVEL if abs(far) < slack + 0.4 * pitch else LEVEL_AT_FIRST
    if abs(near) < 0.7 * abs(far) and abs(near) < 8 * pitch:
        return BEND_DOWN if far > 0 else BEND_UP
    return STEP_UP if near < 0 else DROP if near > slack + 0.12 * diameter else STEP_DOWN


@inline
def _count_endings(overlay: Overlay, diameter: float, outline: float, sides: Array, cues: Array) -> None:
    """Edges fix a pose only if they face several ways, and one whole side that runs on disproves it."""
    drawn, margin = overlay.drawn, MARGIN - 2
    xx = xy = yy = edge_x = edge_y = level_x = level_y = f32(0)
    for row in range(margin, drawn.shape[0] - margin):
        for column in range(margin, drawn.shape[1] - margin):
            x, y = _way_out(overlay.marks, row, column)
            if x == 0 and y == 0:
                continue
            ending = _ending(overlay, row, column, x, y, diameter)
            beyond = drawn[int(row + 3 * y + 0.5), int(column + 3 * x + 0.5)]
            own = beyond == 0 or beyond > drawn[row, column] + 12 * overlay.pitch
            cues[_ENDS + ending + _ENDINGS * (not own)] += 1
            if own and STEP_DOWN <= ending <= BEND_DOWN:
                xx, xy, yy, edge_x, edge_y = xx + x * x, xy + x * y, yy + y * y, edge_x + x, edge_y + y
            if ending == LEVEL:
                level_x, level_y = level_x + x, level_y + y
                sides[int((np.arctan2(y, x) / np.pi + 1) * (_SIDES / 2)) % _SIDES] += own
    cues[_WAYS], cues[_WAYS + 1] = 2 * np.sqrt(max(xx * yy - xy * xy, 0)), np.hypot(edge_x, edge_y)
    cues[_WAYS + 2] = np.hypot(level_x, level_y)
    for side in range(_SIDES):
        cues[_WAYS + 3] = max(cues[_WAYS + 3], sides[side] + sides[(side + 1) % _SIDES])
    for k in range(_ENDS, _WAYS + 4):
        cues[k] = np.sqrt(min(cues[k] / outline, 1.5))


@inline
def _holes(overlay: Overlay, area: float) -> tuple[float, float]:
    """How much of the gaps between fitting pixels of a row, where the model has none, is filled and open."""
    filled = clear = f32(0)
    for row in range(len(overlay.marks)):
        marks, seen, last = overlay.marks[row], overlay.seen[row], -1
        for column in range(len(marks)):
            if marks[column] == NO_MODEL:
                continue
            if marks[column] <= LOOSE and last >= 0:
                for gap in range(last + 2, column - 1):
                    bridge = seen[last] + (seen[column] - seen[last]) * (gap - last) / (column - last)
                    slack = 3 * overlay.noise + overlay.pitch
                    filled += abs(seen[gap] - bridge) < slack
                    clear += seen[gap] > bridge + slack
            last = column if marks[column] <= LOOSE else -1
    return np.sqrt(filled / area), np.sqrt(clear / area)
