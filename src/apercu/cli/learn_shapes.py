"""`apercu learn shapes`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from apercu.cli.outputs import check_output
from apercu.cli.printing import print_json, print_table, say
from apercu.cli.progress import progress_bars
from apercu.cli.worker_options import add_worker_options, executor_of
from apercu.errors import InputError

UP = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1), "-x": (-1, 0, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", help="holds a folder of shapes for each class; NAME.parts names the parts of NAME.ply"
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the .apercu file to write")
    parser.add_argument("--add-to", metavar="FILE", help="a saved classifier to add these examples to")
    parser.add_argument("--use-size", action="store_true", help="size matters, and all files share one unit")
    parser.add_argument(
        "--up", choices=UP, type=str.lower, help="the axis that is up in all files, if stance matters"
    )
    parser.add_argument("--knowledge", metavar="FILE", help="background knowledge, as TOML")
    learners = ("supervised", "competitive", "proportional")
    parser.add_argument(
        "--learner", choices=learners, help="how cylinders get their labels (default: supervised)"
    )
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.shape.classifier import ShapeClassifier
    from apercu.workflows.load import load
    from apercu.workflows.shape_folders import read_part_names, training_set

    files, classes, part_files = training_set(arguments.folder)
    check_output(arguments.output, [*files, *part_files, arguments.knowledge])
    if not arguments.add_to:
        classifier = ShapeClassifier(
            knowledge=arguments.knowledge, use_size=arguments.use_size, up=UP.get(arguments.up)
        )
    elif arguments.knowledge or arguments.use_size or arguments.up:
        raise InputError(
            "--add-to keeps the saved classifier's --knowledge, --use-size and --up; leave them out"
        )
    else:
        classifier = load(arguments.add_to, kind="classifier")
    classifier.learner = arguments.learner or classifier.learner
    parts = [file and read_part_names(file) for file in part_files]
    with executor_of(arguments) as executor, progress_bars() as progress:
        classifier.partial_fit(files, classes, parts, executor=executor, progress=progress)
    classifier.save(arguments.output)
    counts, accuracy = Counter(classes), classifier.held_out_accuracy_
    if arguments.json:
        facts = {"classes": classifier.classes_, "examples": counts, "held_out_accuracy": accuracy}
        print_json({"file": arguments.output, **facts})
        return
    named = Counter(label for label, file in zip(classes, part_files, strict=True) if file)
    print_table(
        ["class", "examples", "with part names"], [(label, n, named[label]) for label, n in counts.items()]
    )
    if accuracy is not None:
        say(f"Held-out examples, whole and damaged, were classified rightly {accuracy:.0%} of the time.")
    say(f"Saved {len(classifier.classes_)} classes to {arguments.output}")
