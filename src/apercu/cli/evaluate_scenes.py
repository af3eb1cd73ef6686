"""`apercu evaluate`, for a saved interpreter."""

from argparse import Namespace
from typing import Any

from apercu.cli.printing import note, print_json, print_table, say
from apercu.cli.progress import progress_bars
from apercu.errors import InputError


def evaluate_interpreter(interpreter: Any, arguments: Namespace) -> None:
    from apercu.io.labelled_photos import read_labelled_photos

    for name in ("objects", "input", "frames", "results"):
        if getattr(arguments, name) is not None:
            raise InputError(
                f"--{name} is for a locator, and {arguments.saved} is an interpreter; leave it out"
            )
    photos = read_labelled_photos(
        arguments.folder, arguments.classes, split=arguments.split, known=interpreter.classes
    )
    if photos.unlabelled:
        note(f"Leaving out {len(photos.unlabelled)} photos with no labels, such as {photos.unlabelled[0]}")
    with progress_bars() as progress:
        score = interpreter.evaluate(photos.images, photos.labels, progress=progress)
    facts = score.to_document(interpreter.classes)
    if arguments.json:
        print_json({"photos": len(photos.images), **facts})
        return
    print_table(["class", "IoU"], facts["iou"].items(), digits=3)
    say(
        f"On {len(photos.images)} photos, mean IoU is {score.mean_iou:.3f} "
        f"and pixel accuracy {score.pixel_accuracy:.3f}."
    )
