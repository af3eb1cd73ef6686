"""`apercu demo scenes`."""

from argparse import ArgumentParser, Namespace

from apercu.cli.outputs import check_outputs
from apercu.cli.printing import print_json, say
from apercu.cli.progress import progress_bars
from apercu.cli.scene_tables import scene_lines


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--overlay", metavar="FILE", help="write the interpreted street as a PNG")
    parser.add_argument("-o", "--output", metavar="FILE", help="save the learned interpreter")


def run(arguments: Namespace) -> None:
    from apercu.io.images import write_png
    from apercu.report.scene_view import overlay
    from apercu.workflows.demo_scenes import TEST_PHOTOS, demo_scenes

    check_outputs([arguments.overlay, arguments.output])
    with progress_bars() as progress:
        demo = demo_scenes(progress=progress)
    if arguments.output:
        demo.interpreter.save(arguments.output)
    if arguments.overlay:
        write_png(arguments.overlay, overlay(demo.image, demo.scene))
    if arguments.json:
        print_json(demo.score.to_document(demo.scene.classes) | {"scene": demo.scene.to_document()})
        return
    say(*scene_lines(demo.scene))
    learned = f"Learned from {demo.interpreter.photos} painted streets"
    say(f"{learned}. Mean IoU on {TEST_PHOTOS} others is {demo.score.mean_iou:.2f}; above is the last.")
