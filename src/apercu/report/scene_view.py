"""An interpreted scene as pictures, and what an interpreter has learned as text."""

import colorsys
import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.engine.account import route_lines
from apercu.geometry.frame import Frame
from apercu.io.labels import UNLABELLED
from apercu.report.page import Listing, Picture, Section, write_page
from apercu.scene.interpreter import Interpreter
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
    """The frame's colour image, or else its depth in greys."""
    if frame.color is not None or frame.depth is None:
        return np.asarray(frame.color)
    near, far = np.quantile(frame.depth[frame.depth > 0], [0.02, 0.98]) if frame.depth.any() else (0, 1)
    grey = np.interp(frame.depth, [near, far + 1e-6], [240, 60]) * (frame.depth > 0)
    return grey.astype(np.uint8)[..., None].repeat(3, axis=2)


def finding_text(finding: Finding) -> str:
    if finding.role == "log-odds":
        return f"{finding.what}: {finding.value:+.2f} log-odds"
    text = f"{finding.what}: {finding.value:.3g}"
    if finding.met is None:
        return text
    steps = f", so {finding.effect:+d} on the scale" if finding.met and finding.effect else ""
    return f"{finding.role} evidence, {text}, {'met' if finding.met else 'not met'}{steps}"


def hypothesis_lines(scene: Scene, number: int) -> Iterator[str]:
    evidence, found = scene.evidence(number), scene.hypotheses[number]

    def named(other: int) -> str:
        return f"{other} {scene.hypotheses[other].name}"

    yield f"{named(number)}: {found.belief}, confidence {found.confidence:.2f}"
    yield f"  {found.area} pixels in {found.box}"
    yield from (f"  a kind of {kind}" for kind in found.kinds)
    if found.whole is not None:
        yield f"  part of {named(found.whole)}"
    if found.parts:
        yield f"  parts: {', '.join(map(named, found.parts))}"
    yield from (f"  {relation} {named(other)}" for relation, other in found.relations)
    yield "evidence:"
    yield from (f"  {finding_text(finding)}" for finding in evidence)


def schema_lines(interpreter: Interpreter, name: str) -> Iterator[str]:
    schema = interpreter.schemas[name]
    links = [
        f", {word} {other}"
        for word, other in (("a kind of", schema.is_a), ("part of", schema.part_of))
        if other
    ]
    yield f"schema {name}{''.join(links)}"
    strategies = (
        interpreter.experts[interpreter.classes.index(name)].strategies if name in interpreter.classes else {}
    )
    for round_, screen in strategies.items():
        yield f"  to {round_}: {', '.join(screen.verifiers) or 'nothing pays'}"
        for route in screen.graph.routes:
            yield from (f"    {line}" for line in route_lines(screen.graph, route, {}))
    yield from (f"  key evidence: {test}" for test in schema.key or ())
    yield from (f"  secondary evidence: {test}, {test.effect:+d}" for test in schema.secondary or ())


def interpreter_lines(interpreter: Interpreter) -> Iterator[str]:
    yield f"shared classifier: {', '.join(interpreter.classifier.shared)}"
    for trial in interpreter.trials:
        verdict = ", chosen" * trial.chosen
        yield f"  {trial.what}: mean IoU {trial.mean_iou:.3f} in {1e3 * trial.seconds:.0f} ms{verdict}"
    for name in interpreter.schemas:
        yield from schema_lines(interpreter, name)


def write_interpreter_page(
    path: PathLike, interpreter: Interpreter, image: Array | None, scene: Scene | None, number: int | None
) -> None:
    """Its schemas, after a photo's interpretation and the evidence for one hypothesis, if those are given."""
    sections = [Section("Schemas", [Listing("\n".join(interpreter_lines(interpreter)))])]
    if image is not None and scene:
        blocks: list[Picture | Listing] = [Picture(overlay(image, scene), "Objects, by id and class")]
        if number is not None:
            lit = np.where(scene.mask(number)[..., None], image, image // 3)
            blocks += [
                Picture(lit, f"Hypothesis {number}"),
                Listing("\n".join(hypothesis_lines(scene, number))),
            ]
        sections.insert(0, Section("The photo", blocks))
    write_page(path, "An interpreter", sections)
