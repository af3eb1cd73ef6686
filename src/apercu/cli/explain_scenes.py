"""`apercu explain`, for a saved interpreter."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from apercu.cli.frame_options import NARROWING, input_files
from apercu.cli.printing import note, print_json, say
from apercu.cli.scene_tables import scene_lines
from apercu.cli.worker_options import ELSEWHERE
from apercu.errors import InputError


def add_scene_options(parser: ArgumentParser) -> None:
    scenes = parser.add_argument_group("for an interpreter (the photo is --color)")
    scenes.add_argument(
        "--hypothesis", type=int, metavar="ID", help="the one to explain, as `interpret` numbers it"
    )
    scenes.add_argument(
        "--toml", action="store_true", default=None, help="print the schemas as a file to edit"
    )


def explain_interpreter(interpreter: Any, arguments: Namespace) -> None:
    from apercu.io.images import read_color
    from apercu.report import interpreter_view, scene_view

    narrowing = [getattr(arguments, name) for name in (*NARROWING, *ELSEWHERE, "objects", "data", "split")]
    if any(narrowing) or set(input_files(arguments)) - {None, arguments.color}:
        raise InputError(
            f"{arguments.saved}: holds an interpreter, which takes only --color, --hypothesis, --toml and -o"
        )
    number, image = arguments.hypothesis, arguments.color and read_color(arguments.color)
    if number is not None and image is None:
        raise InputError("--hypothesis needs its photo; give --color")
    if arguments.toml:
        say(*interpreter.schemas.to_toml().split("\n"))
        return
    scene = None if image is None else interpreter.interpret(image)
    if scene and number is not None:
        lines = list(scene_view.hypothesis_lines(scene, number))
        lines += interpreter_view.schema_lines(interpreter, scene.hypotheses[number].name)
    else:
        lines = list(interpreter_view.interpreter_lines(interpreter))
    if arguments.output:
        interpreter_view.write_interpreter_page(arguments.output, interpreter, image, scene, number)
        note(f"Wrote {arguments.output}")
    if arguments.json and scene:
        print_json(scene.to_document() if number is None else scene.to_document()["hypotheses"][number])
    elif arguments.json:
        experts = dict(zip(interpreter.classes, (e.to_document() for e in interpreter.experts), strict=True))
        print_json([asdict(schema) | experts.get(name, {}) for name, schema in interpreter.schemas.items()])
    elif scene and number is None:
        say(*scene_lines(scene))
        say("Add --hypothesis ID for the evidence of one of them.")
    else:
        say(*lines)
