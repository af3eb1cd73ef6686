"""`apercu interpret`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apercu.cli.flags import refuse
from apercu.cli.outputs import picture_files
from apercu.cli.printing import print_json, say
from apercu.cli.progress import batch_progress
from apercu.cli.scene_tables import scene_lines
from apercu.cli.worker_options import ELSEWHERE, add_worker_options, executor_of, threads_of
from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.arrays import Array
    from apercu.scene.result import Scene


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a saved interpreter and then photos; or, with --depth, a locator, a shape classifier or both",
    )
    parser.add_argument(
        "--labels", metavar="PNG", help="write each pixel's class; a folder for several photos"
    )
    parser.add_argument(
        "--overlay", metavar="PNG", help="write the photo with its objects; a folder for several"
    )
    parser.add_argument(
        "--schemas", metavar="FILE", help="hierarchy and evidence in place of those written before"
    )
    parser.add_argument("--network-from", metavar="NAME", help="a folder that holds its network's weights")
    parser.add_argument("--explain", type=int, metavar="ID", help="show the evidence for one hypothesis")
    table = parser.add_argument_group("a tabletop")
    table.add_argument("--depth", metavar="FILE", help="a depth image")
    table.add_argument("--color", metavar="FILE", help="its colour image")
    table.add_argument("--camera", metavar="FILE", help="its camera")
    table.add_argument("--depth-scale", type=float, metavar="METRES", help="a count of the depth image")
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    printouts = _tabletop(arguments) if arguments.depth else _photos(arguments)
    if arguments.json:
        documents = [{"file": file} | printout for file, printout in printouts]
        print_json(documents[0] if len(documents) == 1 else documents)
    else:
        for file, lines in printouts:
            say(*[file] * (len(printouts) > 1), *lines)


def _photos(arguments: Namespace) -> list[tuple[str, Any]]:
    from apercu.io.images import read_color
    from apercu.workers import each
    from apercu.workflows.batches import interpret_all
    from apercu.workflows.load import load

    if len(arguments.files) < 2 or arguments.color or arguments.camera or arguments.depth_scale:
        raise InputError("give a saved interpreter and then photos, or for a tabletop --depth and --camera")
    saved, *photos = arguments.files
    outputs = picture_files(
        (arguments.labels, arguments.overlay), photos, [*arguments.files, arguments.schemas]
    )
    interpreter = load(saved, kind="interpreter")
    interpreter = interpreter.with_schemas(arguments.schemas) if arguments.schemas else interpreter
    interpreter = interpreter.with_network(arguments.network_from) if arguments.network_from else interpreter
    with executor_of(arguments) as executor, batch_progress(len(photos)) as progress:
        scenes = interpret_all(interpreter, photos, executor=executor, progress=progress)
        images = [partial(read_color, photo) for photo in photos]
        printouts = each(
            partial(_printout, arguments), outputs, scenes, images, executor=threads_of(executor)
        )
        return list(zip(photos, printouts, strict=True))


def _tabletop(arguments: Namespace) -> list[tuple[str, Any]]:
    from apercu.io.frames import read_frame
    from apercu.report.scene_view import backdrop
    from apercu.scene.tabletop import Tabletop
    from apercu.workflows.load import load

    refuse(arguments, ELSEWHERE, "is for photos, and a tabletop is one frame")
    images = arguments.depth, arguments.color, arguments.camera
    (outputs,) = picture_files((arguments.labels, arguments.overlay), images[:1], [*arguments.files, *images])
    saved = {type(learned).__name__: learned for learned in map(load, arguments.files)}
    if len(saved) < len(arguments.files) or "Interpreter" in saved or arguments.schemas:
        raise InputError(
            "--depth takes at most one saved locator and one saved shape classifier, and no --schemas"
        )
    frame = read_frame(depth=images[0], color=images[1], camera=images[2], depth_scale=arguments.depth_scale)
    scene = Tabletop(saved.get("Locator"), saved.get("ShapeClassifier")).interpret(frame)
    return [(arguments.depth, _printout(arguments, outputs, scene, partial(backdrop, frame)))]


def _printout(
    arguments: Namespace, outputs: Sequence[Path | None], scene: "Scene", image: Callable[[], "Array"]
) -> Any:
    """Writes a scene's pictures, and gives what will be printed of it: JSON, or lines."""
    from apercu.io.images import write_png
    from apercu.report.scene_view import hypothesis_lines, overlay, write_labels

    lines = [] if arguments.explain is None else list(hypothesis_lines(scene, arguments.explain))
    labels, picture = outputs
    if labels:
        write_labels(labels, scene.labels)
    if picture:
        write_png(picture, overlay(image(), scene))
    if arguments.json:
        document = scene.to_document()
        return document["hypotheses"][arguments.explain] if lines else document
    return lines or list(scene_lines(scene))
