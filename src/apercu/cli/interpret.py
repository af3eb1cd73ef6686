"""`apercu interpret`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apercu.cli.outputs import check_output
from apercu.cli.printing import print_json, print_table, say
from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.arrays import Array
    from apercu.scene.result import Scene

MAX_ROWS = 25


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


def print_scene(scene: "Scene") -> None:
    def named(other: int) -> str:
        return f"{other} {scene.hypotheses[other].name}"

    largest = sorted(scene.hypotheses, key=lambda found: -found.area)[:MAX_ROWS]
    rows = [
        (
            found.id,
            found.name,
            str(found.belief),
            found.area,
            None if found.whole is None else named(found.whole),
            [f"{how} {named(other)}" for how, other in found.relations if how in ("on", "inside", "hides")][
                :3
            ]
            or None,
        )
        for found in sorted(largest, key=lambda found: found.id)
    ]
    print_table(["id", "name", "belief", "pixels", "part of", "relations"], rows)
    if len(scene.hypotheses) > MAX_ROWS:
        say(f"and {len(scene.hypotheses) - MAX_ROWS} smaller ones, which --json lists")


def run(arguments: Namespace) -> None:
    results = _tabletop(arguments) if arguments.depth else _photos(arguments)
    if arguments.json:
        print_json(results[0] if len(results) == 1 else results)


def _photos(arguments: Namespace) -> list[dict[str, Any]]:
    from apercu.io.images import read_color
    from apercu.workflows.load import load

    if len(arguments.files) < 2 or arguments.color or arguments.camera or arguments.depth_scale:
        raise InputError("give a saved interpreter and then photos, or for a tabletop --depth and --camera")
    saved, *photos = arguments.files
    outputs = _outputs(arguments, photos, [*arguments.files, arguments.schemas])
    interpreter, results = load(saved, kind="interpreter"), []
    interpreter = interpreter.with_schemas(arguments.schemas) if arguments.schemas else interpreter
    interpreter = interpreter.with_network(arguments.network_from) if arguments.network_from else interpreter
    for photo, paths in zip(photos, outputs, strict=True):
        image = read_color(photo)
        if len(photos) > 1 and not arguments.json:
            say(photo)
        results.append({"file": photo} | _told(arguments, image, interpreter.interpret(image), *paths))
    return results


def _tabletop(arguments: Namespace) -> list[dict[str, Any]]:
    from apercu.io.frames import read_frame
    from apercu.report.scene_view import backdrop
    from apercu.scene.tabletop import Tabletop
    from apercu.workflows.load import load

    images = arguments.depth, arguments.color, arguments.camera
    (paths,) = _outputs(arguments, [arguments.depth], [*arguments.files, *images])
    saved = {type(learned).__name__: learned for learned in map(load, arguments.files)}
    if len(saved) < len(arguments.files) or "Interpreter" in saved or arguments.schemas:
        raise InputError(
            "--depth takes at most one saved locator and one saved shape classifier, and no --schemas"
        )
    frame = read_frame(depth=images[0], color=images[1], camera=images[2], depth_scale=arguments.depth_scale)
    scene = Tabletop(saved.get("Locator"), saved.get("ShapeClassifier")).interpret(frame)
    return [{"file": arguments.depth} | _told(arguments, backdrop(frame), scene, *paths)]


def _outputs(arguments: Namespace, images: list[str], inputs: list[Any]) -> list[list[Path | None]]:
    """The label image and the overlay of each image. In a folder they are named after it."""

    def path(given: str | None, image: str) -> Path | None:
        if given is None or Path(given).is_dir():
            return Path(given, f"{Path(image).stem}.png") if given else None
        if len(images) > 1:
            raise InputError(f"{given}: is not a folder; for several photos, make one and name it")
        return Path(given)

    outputs = [[path(given, image) for given in (arguments.labels, arguments.overlay)] for image in images]
    written: set[Path] = set()
    for output in (output for pair in outputs for output in pair if output):
        if output.resolve() in written:
            raise InputError(
                f"{output}: would be written twice; use separate folders, and photos of different names"
            )
        check_output(output, inputs)
        written.add(output.resolve())
    return outputs


def _told(
    arguments: Namespace, image: "Array", scene: "Scene", labels: Path | None, picture: Path | None
) -> dict[str, Any]:
    from apercu.io.images import write_png
    from apercu.report.scene_view import hypothesis_lines, overlay, write_labels

    lines = [] if arguments.explain is None else list(hypothesis_lines(scene, arguments.explain))
    if labels:
        write_labels(labels, scene.labels)
    if picture:
        write_png(picture, overlay(image, scene))
    if arguments.json:
        document = scene.to_document()
        return document["hypotheses"][arguments.explain] if lines else document
    for line in lines:
        say(line)
    if not lines:
        print_scene(scene)
    return {}
