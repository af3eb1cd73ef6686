"""`apercu learn scenes`."""

from argparse import ArgumentParser, Namespace

from apercu.cli.notices import note_unlabelled
from apercu.cli.outputs import check_output
from apercu.cli.printing import print_json, print_table, say
from apercu.cli.progress import progress_bars
from apercu.cli.worker_options import add_worker_options, executor_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", help="holds images/ and labels/, or photos with LabelMe's JSON beside them")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the .apercu file to write")
    parser.add_argument(
        "--classes", metavar="FILE", help="names of the masks' numbers or colours (default: classes.json)"
    )
    parser.add_argument(
        "--schemas", metavar="FILE", help="your own hierarchy and evidence, as TOML or Python"
    )
    parser.add_argument(
        "--network", action="store_true", help="offer the learner DINOv2-small (the 'network' extra)"
    )
    parser.add_argument(
        "--network-from", metavar="NAME", help="the same, from this folder or Hugging Face name"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the training's random choices")
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.io.labelled_photos import read_labelled_photos
    from apercu.scene.interpreter import Interpreter

    photos = read_labelled_photos(arguments.folder, arguments.classes)
    check_output(arguments.output, [*photos.files, *photos.unlabelled, arguments.schemas])
    note_unlabelled(photos.unlabelled)
    with executor_of(arguments) as executor, progress_bars() as progress:
        interpreter = Interpreter.learn(
            photos.images,
            photos.labels,
            photos.classes,
            schemas=arguments.schemas or (),
            network=arguments.network_from or arguments.network,
            seed=arguments.seed,
            executor=executor,
            progress=progress,
        )
    interpreter.save(arguments.output)
    score = interpreter.validation and interpreter.validation.to_document(photos.classes)
    sources = {
        name: [source for screen in expert.strategies.values() for source in screen.verifiers]
        for name, expert in zip(photos.classes, interpreter.experts, strict=True)
    }
    if arguments.json:
        facts = {"photos": interpreter.photos, "shared": interpreter.classifier.shared, "sources": sources}
        print_json({"file": arguments.output, **facts, "validation": score})
        return
    rows = [
        (n, score and score["iou"].get(n), interpreter.schemas[n].part_of, s or None)
        for n, s in sources.items()
    ]
    print_table(["class", "IoU", "part of", "further sources"], rows, digits=2)
    say(f"All classes share: {', '.join(interpreter.classifier.shared)}.")
    say(
        f"Mean IoU on held-out photos is about {score['mean_iou']:.2f}."
        if score
        else "With under 3 photos, none was held out."
    )
    say(f"Saved {len(sources)} classes, learned from {interpreter.photos} photos, to {arguments.output}")
