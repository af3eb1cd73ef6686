"""`apercu annotate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from apercu.cli.outputs import check_output_folder
from apercu.cli.printing import note, print_json, print_table, say
from apercu.errors import InputError

MAX_PHOTOS = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a mesh or a wire frame")
    parser.add_argument("photos", nargs="+", metavar="photo", help="photos that show it")
    parser.add_argument("-o", "--output", required=True, help="the BOP folder to add the examples to")
    parser.add_argument("--units", help="of the model's numbers, such as mm")
    parser.add_argument("--camera", help="the camera's calibration; by default, the focal length in EXIF")
    parser.add_argument("--name", help="of the object; by default, that of the model's file")
    parser.add_argument("--split", default="train", help="the folder within the output (default: train)")
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1; by default, any that is free")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and do not open it")


def run(arguments: Namespace) -> None:
    import contextlib
    import threading
    import webbrowser

    from apercu.io.frames import read_frame
    from apercu.io.shapes import read_mesh
    from apercu.workflows.annotate.annotator import Annotator
    from apercu.workflows.annotate.server import AnnotationServer

    if len(arguments.photos) > MAX_PHOTOS:
        raise InputError(f"{len(arguments.photos)} photos are past the limit of {MAX_PHOTOS}; two are enough")
    check_output_folder(arguments.output)
    name, mesh = arguments.name or Path(arguments.model).stem, read_mesh(arguments.model, arguments.units)
    photos = {path: read_frame(color=path, camera=arguments.camera) for path in arguments.photos}
    annotator = Annotator(name, mesh, photos, arguments.output, arguments.split)
    with AnnotationServer(annotator, arguments.port) as server, contextlib.suppress(KeyboardInterrupt):
        note(f"Open {server.url} and press Done when you have finished.")
        if not arguments.no_browser:  # a terminal's browser would not return until it is closed
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    saved = list(annotator.saved.values())
    if arguments.json:
        print_json([vars(example) for example in saved])
    elif saved:
        print_table(["photo", "saved in"], [(example.photo, example.scene) for example in saved])
    else:
        say("nothing was saved")
