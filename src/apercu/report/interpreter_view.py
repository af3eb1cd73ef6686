"""What an interpreter has learned, as text and as a page."""

from collections.abc import Iterator

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.engine.account import route_lines
from apercu.report.page import Listing, Picture, Section, write_page
from apercu.report.scene_view import hypothesis_lines, overlay
from apercu.scene.interpreter import Interpreter
from apercu.scene.result import Scene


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
