"""Answers drawn over their frame. Where the frame had lens distortion, the picture has none."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.geometry.render import NEAR, render
from apercu.pose.found import ON_SURFACE, Found
from apercu.pose.model import Model
from apercu.report.backdrop import Backdrop, backdrop_of, resampled

Color = tuple[int, int, int]
PALETTE = ((0, 214, 170), (255, 176, 32), (84, 170, 255), (255, 104, 160), (176, 224, 48), (184, 136, 255))
CREASE_DEG = 35.0
_AXES = ((255, 70, 70), (70, 230, 70), (70, 130, 255))
_INK, _WHITE = (18, 22, 30), (255, 255, 255)
_COLD_TO_HOT = np.array([(33, 82, 200), (110, 180, 240), (245, 245, 240), (250, 165, 90), (200, 30, 40)])
_FINE = 2  # drawing is done this many times larger, which smooths its lines
_LONGEST_LABEL = 40


def draw_overlay(frame: Frame, answers: Sequence[Found], truths: Sequence[tuple[Model, Array]] = ()) -> Array:
    """(h, w, 3) RGB. Each answer has its visible surface tinted, its lines, its axes and its label.

    `truths` are camera-from-model poses, and are outlined in white.
    """
    canvas = _Canvas(backdrop_of(frame, answers))
    for model, camera_from_model in truths:
        canvas.shape(model.mesh, camera_from_model @ model.model_from_centred, canvas.camera, _WHITE, tint=0)
    colors = [PALETTE[number % len(PALETTE)] for number in range(len(answers))]
    for found, color in zip(answers, colors, strict=True):
        canvas.shape(found.model.mesh, found.camera_from_centred, canvas.camera_of(found), color, tint=0.5)
    for found in answers:
        canvas.axes(found)
    for found, color in zip(answers, colors, strict=True):
        canvas.label(found, f"{found.confidence:.2f}" + " ambiguous" * found.ambiguous, color)
    return canvas.finished(answers)


def draw_deviation(frame: Frame, answers: Sequence[Found]) -> Array:
    """Signed distances from the scan to each model: red outside it and blue inside, with their scale."""
    backdrop = backdrop_of(frame, answers)
    grey = backdrop.picture.convert("L").point(lambda value: 20 + value // 2).convert("RGB")
    canvas = _Canvas(replace(backdrop, picture=grey))
    distances, labels = np.full((grey.height, grey.width), np.nan), []
    for found in answers:
        own = found.rectified_deviation()
        measured = own[np.isfinite(own)]
        labels.append(f"rms {1e3 * np.sqrt(np.mean(measured**2)):.2g} mm" if len(measured) else "not seen")
        own = (
            resampled(own, grey.size) if frame.cloud is None else _splatted(backdrop, frame.cloud.points, own)
        )
        distances = np.where(np.isfinite(own), own, distances)
    if (known := np.isfinite(distances)).any():
        limit = _round_above(max(float(np.quantile(np.abs(distances[known]), 0.98)), 1e-6))
        colors = Image.fromarray(np.dstack([_heat(np.nan_to_num(distances) / limit), known * np.uint8(255)]))
        colors = colors.resize(canvas.image.size, Image.Resampling.NEAREST)
        canvas.image.paste(colors, mask=colors)
        canvas.scale(limit)
    for found, words in zip(answers, labels, strict=True):
        canvas.label(found, words, _WHITE)
    return canvas.finished(answers)


def _splatted(backdrop: Backdrop, points: Array, values: Array) -> Array:
    """Each point's value on the pixels round it that no nearer point takes."""
    camera, known = backdrop.camera, np.isfinite(values)
    seen = moved(backdrop.view_from_frame, points[known])
    order = np.argsort(-seen[:, 2])
    order = order[seen[order, 2] > NEAR]
    pixels, image = np.rint(camera.project(seen[order])), np.full((camera.height, camera.width), np.nan)
    for offset in ((1, 1), (-1, -1), (1, -1), (-1, 1), (0, 1), (1, 0), (0, -1), (-1, 0), (0, 0)):
        inside = ((pixels + offset >= 0) & (pixels + offset < image.shape[::-1])).all(1)
        columns, rows = (pixels[inside] + offset).astype(int).T
        image[rows, columns] = values[known][order][inside]
    return image


def _heat(shares: Array) -> Array:
    stops = np.linspace(-1, 1, len(_COLD_TO_HOT))
    return np.stack([np.interp(shares, stops, channel) for channel in _COLD_TO_HOT.T], -1).astype(np.uint8)


def _round_above(value: float) -> float:
    decade = 10.0 ** np.floor(np.log10(value))
    return float(next(step * decade for step in (1, 2, 3, 5, 10) if step * decade >= value))


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _thickened(lines: Array, width: int) -> Image.Image:
    lines = lines.copy()
    for step in range(width - 1):
        spreading = lines[::-1, ::-1] if step % 2 else lines  # to either side in turn
        spreading[1:] |= spreading[:-1]
        spreading[:, 1:] |= spreading[:, :-1]
    return Image.fromarray(lines * np.uint8(255))


def _changes(depth: Array, normals: Array, step: float) -> tuple[Array, Array]:
    """The pixels on the outline, and those on a crease or on a step of depth."""
    outline, creases = np.zeros((2, *depth.shape), bool)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        outline[here] |= (depth[here] > 0) != (depth[there] > 0)
        bent = np.einsum("ijk,ijk->ij", normals[here], normals[there]) < np.cos(np.radians(CREASE_DEG))
        creases[here] |= (depth[here] > 0) & (bent | (np.abs(depth[here] - depth[there]) > step))
    return outline, creases


class _Canvas:
    def __init__(self, backdrop: Backdrop) -> None:
        width, height = backdrop.picture.size
        self.backdrop, self.camera = backdrop, backdrop.camera.resized(_FINE * width, _FINE * height)
        self.image = backdrop.picture.resize((_FINE * width, _FINE * height), Image.Resampling.NEAREST)
        self.pen = ImageDraw.Draw(self.image, "RGBA")
        self.stroke = round(max(self.image.size) / 640)
        self.font = _font(round(max(self.image.size) / 58) + 4)
        self.labels: list[Array] = []

    def camera_of(self, found: Found) -> Camera:
        """An answer in a photo may come with a focal length of its own."""
        return self.camera if found.frame.camera is None else found.frame.camera.resized(*self.image.size)

    def _box(self, mesh: Mesh, frame_from_centred: Array, camera: Camera) -> Array:
        """Left, top, right and bottom of the mesh, within the picture."""
        points = moved(self.backdrop.view_from_frame @ frame_from_centred, mesh.extremes)
        size = self.image.size
        if points[:, 2].min() <= NEAR:
            return np.array([0, 0, *size]) * (points[:, 2].max() > NEAR)
        pixels, margin = camera.project(points), 3 * self.stroke
        return np.array([pixels.min(0) - margin, pixels.max(0) + margin]).clip(0, size).astype(int).ravel()

    def shape(self, mesh: Mesh, frame_from_centred: Array, camera: Camera, color: Color, tint: float) -> None:
        left, top, right, bottom = self._box(mesh, frame_from_centred, camera).tolist()
        if min(right - left, bottom - top) < 2:
            return
        crop = replace(
            camera, cx=camera.cx - left, cy=camera.cy - top, width=right - left, height=bottom - top
        )
        pose = self.backdrop.view_from_frame @ frame_from_centred
        drawn = render(crop, [mesh], [pose])
        visible = np.ones(drawn.depth.shape, bool)
        if self.backdrop.depth is not None:
            seen = self.backdrop.depth[
                np.ix_(np.arange(top, bottom) // _FINE, np.arange(left, right) // _FINE)
            ]
            drawn_near = np.maximum.reduce(
                [drawn.depth, np.roll(drawn.depth, -1, 0), np.roll(drawn.depth, -1, 1)]
            )
            visible = (seen == 0) | (drawn_near - seen < 3 * ON_SURFACE * mesh.diameter)

        def paint(ink: Any, where: Image.Image, opacity: float) -> None:
            self.image.paste(ink, (left, top, right, bottom), where.point(lambda value: value * opacity))

        lit = 0.45 + 0.55 * (drawn.normals @ np.array([-0.3, -0.6, -0.74], np.float32)).clip(0, 1)
        surface = Image.fromarray((lit[..., None] * np.array(color, np.float32)).astype(np.uint8))
        paint(surface, _thickened((drawn.depth > 0) & visible, 1), tint / 2 if len(mesh.edges) else tint)
        if len(mesh.edges):
            lines = _wire_frame(mesh, pose, crop, drawn.depth)
            return paint(color, _thickened(lines, self.stroke + 1), 1)
        outline, creases = _changes(drawn.depth, drawn.normals, ON_SURFACE * mesh.diameter)
        pale = tuple((channel + 2 * 255) // 3 for channel in color)
        paint(pale, _thickened(creases & visible, self.stroke - 1), 0.9 if tint else 0)
        paint(color, _thickened(outline, self.stroke), 0.55)
        paint(color, _thickened(outline & visible, self.stroke + 1), 1)

    def axes(self, found: Found) -> None:
        """The model's x, y and z in red, green and blue, from its centre: its origin may be far off."""
        tips = np.r_[np.zeros((1, 3)), 0.3 * found.model.diameter * np.eye(3)]
        tips = moved(self.backdrop.view_from_frame @ found.camera_from_centred, tips)
        if tips[:, 2].min() <= NEAR:
            return
        centre, *ends = map(tuple, self.camera_of(found).project(tips).tolist())
        for axis in np.argsort(-tips[1:, 2]):
            for ink, width in (((*_INK, 150), self.stroke + 4), (_AXES[axis], self.stroke + 1)):
                self.pen.line([centre, ends[axis]], ink, width)
            self.pen.circle(ends[axis], 1.7 * self.stroke, _AXES[axis])
        self.pen.circle(centre, 1.7 * self.stroke, _WHITE)

    def label(self, found: Found, words: str, color: Color) -> None:
        left, top, right, bottom = self._box(
            found.model.mesh, found.camera_from_centred, self.camera_of(found)
        )
        name = "".join(letter if letter.isprintable() else "?" for letter in found.name[:_LONGEST_LABEL])
        if right > left and bottom > top:
            self._tag(f"{name}  {words}", (left + right) / 2, top, color)

    def _tag(self, text: str, middle: float, bottom: float, color: Color) -> None:
        """Moves down until it covers no earlier one."""
        size = np.array([self.font.getlength(text) + self.font.size, 1.5 * self.font.size])
        corner = np.minimum((middle - size[0] / 2, bottom - size[1]), self.image.size - size).clip(0)
        while any((corner < other[2:]).all() and (other[:2] < corner + size).all() for other in self.labels):
            corner[1] += size[1] / 2
        self.labels.append(box := np.r_[corner, corner + size])
        self.pen.rounded_rectangle(box.tolist(), size[1] / 4, (*_INK, 215))
        self.pen.text((corner + size / 2).tolist(), text, color, self.font, "mm")

    def scale(self, limit: float) -> None:
        unit, (width, height) = self.font.size, self.image.size
        left, right, top = width - 20 * unit, width - 2 * unit, height - 4 * unit
        self.pen.rounded_rectangle(
            (left - unit, top - unit, right + unit, top + 3 * unit), unit / 3, (*_INK, 225)
        )
        bar = _heat(np.tile(np.linspace(-1, 1, right - left), (unit, 1)))
        self.image.paste(Image.fromarray(bar), (left, top))
        ends = f"-{1e3 * limit:g} mm inside", "0", f"+{1e3 * limit:g} mm outside"
        for across, text, side in zip((left, (left + right) / 2, right), ends, "lmr", strict=True):
            self.pen.text((across, top + 2 * unit), text, _WHITE, self.font, f"{side}m")

    def finished(self, answers: Sequence[Found]) -> Array:
        if not answers:
            self._tag("not found", self.image.width / 2, 2.5 * self.font.size, _WHITE)
        return np.asarray(self.image.reduce(_FINE))


def _wire_frame(mesh: Mesh, pose: Array, camera: Camera, depth: Array) -> Array:
    """The pixels of those edges that the mesh's own faces do not hide."""
    lines, ends = np.zeros(depth.shape, bool), moved(pose, mesh.vertices)[mesh.edges]
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) * camera.fx / ends[..., 2].min(1).clip(NEAR)
    counts = (1.5 * lengths).clip(1, 2 * sum(depth.shape)).astype(int)
    edge = np.repeat(np.arange(len(ends)), counts)
    along = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]) / counts[edge]
    points = ends[edge, 0] + along[:, None] * (ends[edge, 1] - ends[edge, 0])
    points = points[points[:, 2] > NEAR]
    pixels = np.rint(camera.project(points))
    inside = ((pixels >= 0) & (pixels < depth.shape[::-1])).all(1)
    columns, rows = pixels[inside].astype(int).T
    shown = (depth[rows, columns] == 0) | (points[inside, 2] - depth[rows, columns] < 0.02 * mesh.diameter)
    lines[rows[shown], columns[shown]] = True
    return lines
