"""`apercu evaluate`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from apercu.cli.evaluate_scenes import evaluate_interpreter
from apercu.cli.flags import refuse
from apercu.cli.outputs import check_output
from apercu.cli.printing import print_json, print_table
from apercu.cli.progress import progress_bars
from apercu.cli.worker_options import add_worker_options, executor_of
from apercu.errors import InputError

_HEADINGS = {
    "add": "ADD(-S)",
    "vsd": "VSD",
    "mssd": "MSSD",
    "mspd": "MSPD",
    "average_recall": "BOP AR",
    "wrong_answers": "wrong",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("saved", help="a saved .apercu file")
    parser.add_argument("folder", help="annotated data; a BOP folder, or for an interpreter labelled photos")
    parser.add_argument("--classes", metavar="FILE", help="for an interpreter: names of the masks' labels")
    poses = parser.add_argument_group("for a locator")
    poses.add_argument("--split", help="of the BOP folder (default: test, or the only one)")
    poses.add_argument("--objects", nargs="+", metavar="NAME", help="those to score (default: all)")
    kinds = ("rgbd", "depth", "cloud", "photo")
    poses.add_argument("--input", choices=kinds, help="what the locator is shown (default: all it can use)")
    poses.add_argument("--frames", type=int, metavar="N", help="at most this many of each scene")
    poses.add_argument("--results", metavar="FILE", help="write BOP's results CSV")
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.archive.document import read_kind
    from apercu.workflows.load import load

    kind, _ = read_kind(arguments.saved)
    if kind not in _OF_KIND:
        raise InputError(
            f"{arguments.saved}: holds a saved {kind}; `evaluate` scores a {' or '.join(_OF_KIND)}"
        )
    _OF_KIND[kind](load(arguments.saved), arguments)


def _evaluate_locator(locator: Any, arguments: Namespace) -> None:
    from apercu.workflows.evaluate import evaluate

    refuse(arguments, ["classes"], "is for an interpreter, not a locator")
    check_output(arguments.results, [arguments.saved])
    if arguments.results is not None and not arguments.results.lower().endswith(".csv"):
        raise InputError(f"{arguments.results}: the results are CSV; end the name with .csv")
    options = {name: getattr(arguments, name) for name in ("split", "objects", "input", "frames")}
    with executor_of(arguments) as executor, progress_bars() as progress:
        evaluation = evaluate(locator, arguments.folder, **options, executor=executor, progress=progress)
    if arguments.results:
        evaluation.write_results(arguments.results)
    if arguments.json:
        print_json(evaluation.to_json())
        return
    rows = [
        [
            "all" if name is None else name,
            scores["instances"],
            *(None if scores[key] is None else f"{scores[key]:.3f}" for key in _HEADINGS),
            round(1e3 * scores["median_seconds"], 1),
            evaluation.symmetries.get(name or "", ""),
        ]
        for name in [*evaluation.symmetries, None]
        for scores in [evaluation.scores(name)]
    ]
    print_table(["object", "instances", *_HEADINGS.values(), "median CPU (ms)", "symmetry"], rows)


# The kind of saved file: how to score what it holds.
_OF_KIND = {"interpreter": evaluate_interpreter, "locator": _evaluate_locator}
