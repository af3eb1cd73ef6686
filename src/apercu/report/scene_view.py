"""An interpreted scene as a picture, and one of its hypotheses in words."""

import colorsys
import io
from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.geometry.frame import Frame
from apercu.io.labels import UNLABELLED
from apercu.report.backdrop import shaded
from apercu.scene.result import Finding, Scene

MIN_NAMED_SHARE = 0.003  # of the image; smaller objects get no caption


def palette() -> Array:
    """(256, 3) colours of the classes, far apart for neighbouring numbers. Unlabelled is black."""
    colours = [
        colorsys.hsv_to_rgb((0.58 + 0.381966 * n) % 1, (0.8, 0.55, 1)[n % 3], (1, 0.9, 0.7, 1)[n % 4])
        for n in range(255)
    ]
    return np.rint(255 * np.array([*colours, (0, 0, 0)])).astype(np.uint8)


def write_labels(path: PathLike, labels: Array) -> None:
    """A palette PNG, whose pixels are the numbers of classes and which also shows them in colour."""
    image, stream = Image.fromarray(labels), io.BytesIO()
    image.putpalette(palette().tobytes())
    image.save(stream, "PNG", compress_level=3)
    with replacing(path) as file:
        file.write(stream.getvalue())


def overlay(image: Array, scene: Scene) -> Array:
    """The photo tinted by class, with objects outlined, and the larger ones captioned by id and name."""
    import cv2

    labels, owners = scene.labels, scene.owners
    tinted = cv2.addWeighted(np.ascontiguousarray(image), 0.55, palette()[labels], 0.45, 0)
    tinted = np.where((labels == UNLABELLED)[..., None], image, tinted)
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        tinted[here][(owners[here] != owners[there]) & (np.minimum(owners[here], owners[there]) >= 0)] = 255
    picture = Image.fromarray(tinted)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(11, max(labels.shape) // 60))
    for found in scene.hypotheses:
        left, top, right, bottom = found.box
        inside = owners[top:bottom, left:right] == found.id
        if found.area >= MIN_NAMED_SHARE * labels.size and inside.any():
            depth = cv2.distanceTransform(np.pad(inside, 1).astype(np.uint8), cv2.DIST_L1, 3)
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            text = f"{found.id} {found.name[:30]}"
            text = text if font.getlength(text) < 2.2 * (right - left) else str(found.id)
            half = font.getlength(text) / 2
            place = (
                float(np.clip(left + column, half, max(picture.width - half, half))),
                max(top + int(row), 6),
            )
            pen.text(place, text, "white", font, "mm", stroke_width=1, stroke_fill="black")
    return np.asarray(picture)


def backdrop(frame: Frame) -> Array:
    """The frame's colour image, or else its depth shaded."""
    assert frame.camera is not None
    return shaded(frame.camera, np.asarray(frame.depth)) if frame.color is None else frame.color


def _finding_text(finding: Finding) -> str:
    if finding.role == "log-odds":
        return f"{finding.what}: {finding.value:+.2f} log-odds"
    text = f"{finding.what}: {finding.value:.3g}"
    if finding.met is None:
        return text
    steps = f", so {finding.effect:+d} on the scale" if finding.met and finding.effect else ""
    return f"{finding.role} evidence, {text}, {'met' if finding.met else 'not met'}{steps}"


def id_and_name(scene: Scene, number: int) -> str:
    return f"{number} {scene.hypotheses[number].name}"


def hypothesis_lines(scene: Scene, number: int) -> Iterator[str]:
    evidence, found = scene.evidence(number), scene.hypotheses[number]
    named = partial(id_and_name, scene)
    yield f"{named(number)}: {found.belief}, confidence {found.confidence:.2f}"
    yield f"  {found.area} pixels in {found.box}"
    yield from (f"  a kind of {kind}" for kind in found.kinds)
    if found.whole is not None:
        yield f"  part of {named(found.whole)}"
    if found.parts:
        yield f"  parts: {', '.join(map(named, found.parts))}"
    yield from (f"  {relation} {named(other)}" for relation, other in found.relations)
    yield "evidence:"
    yield from (f"  {_finding_text(finding)}" for finding in evidence)
