"""`apercu evaluate`, for a saved interpreter."""

from argparse import Namespace
from typing import Any

from apercu.cli.flags import refuse
from apercu.cli.notices import note_unlabelled
from apercu.cli.printing import print_json, print_table, say
from apercu.cli.progress import progress_bars
from apercu.cli.worker_options import executor_of


def evaluate_interpreter(interpreter: Any, arguments: Namespace) -> None:
    from apercu.io.labelled_photos import read_labelled_photos

    refuse(arguments, ("objects", "input", "frames", "results"), "is for a locator, not an interpreter")
    photos = read_labelled_photos(
        arguments.folder, arguments.classes, split=arguments.split, known=interpreter.classes
    )
    note_unlabelled(photos.unlabelled)
    with executor_of(arguments) as executor, progress_bars() as progress:
        score = interpreter.evaluate(photos.images, photos.labels, executor=executor, progress=progress)
    facts = score.to_document(interpreter.classes)
    if arguments.json:
        print_json({"photos": len(photos.images), **facts})
        return
    print_table(["class", "IoU"], facts["iou"].items(), digits=3)
    say(
        f"On {len(photos.images)} photos, mean IoU is {score.mean_iou:.3f} "
        f"and pixel accuracy {score.pixel_accuracy:.3f}."
    )
