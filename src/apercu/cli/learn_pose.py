"""`apercu learn pose`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from apercu.cli.flags import flag, refuse
from apercu.cli.outputs import check_output
from apercu.cli.pose_tables import facts_of, print_skills
from apercu.cli.printing import print_json, say
from apercu.cli.progress import progress_bars
from apercu.cli.resuming import records_for
from apercu.cli.symmetry_option import symmetry_of
from apercu.cli.worker_options import add_worker_options, executor_of
from apercu.errors import InputError

_GOAL = {
    "surface": "mean surface error, as a share of the diameter (default: 0.1, if no tolerance is given)",
    "rotation_deg": "error of rotation",
    "depth": "error of distance, as a share of it",
    "image_angle_deg": "error of direction from the camera",
    "recall": "the share of instances to find (default: 0.95)",
    "wrong": "the share of searches that may answer wrongly (default: 0.02)",
}
_EXAMPLES = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="meshes or scans; or one BOP folder")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the .apercu file to write")
    parser.add_argument("--units", help="of the models: m, cm, mm, um, in or ft")
    parser.add_argument("--name", nargs="+", help="of each model (default: its file's name)")
    kinds = ("depth", "cloud", "photo")
    parser.add_argument("--inputs", nargs="+", choices=kinds, help="the kinds of frame to prepare for")
    parser.add_argument(
        "--symmetry",
        action="append",
        default=[],
        metavar="[NAME=]KIND",
        help="in place of the one found: none, sphere, z:round or z:6; z:6:x adds a half turn about x",
    )
    about = "keep what is explored here, so that another --recall or --wrong needs no new exploration"
    parser.add_argument("--records", metavar="FOLDER", help=about)
    folder = parser.add_argument_group("a BOP folder")
    folder.add_argument("--objects", nargs="+", metavar="NAME", help="those to learn (default: all)")
    folder.add_argument("--split", help="that holds the examples (default: train, if there is one)")
    about = f"the most frames to use for each object (default: {_EXAMPLES}); 0 learns from the models alone"
    folder.add_argument("--examples", type=int, metavar="N", help=about)
    goal = parser.add_argument_group("the goal")
    for name, about in _GOAL.items():
        goal.add_argument(flag(name), type=float, metavar="DEG" if "deg" in name else "SHARE", help=about)
    add_worker_options(parser, default="processes")  # much of learning holds the interpreter's lock


def run(arguments: Namespace) -> None:
    from apercu.pose.goal import Goal
    from apercu.pose.locator import Locator

    check_output(arguments.output, arguments.models)
    if Path(arguments.output).suffix.lower() != ".apercu" and Path(arguments.output).exists():
        raise InputError(f"{arguments.output}: exists, and is not named .apercu; choose another name")
    goal = Goal(**{name: value for name in _GOAL if (value := getattr(arguments, name)) is not None})
    given = _from_folder(arguments) if Path(arguments.models[0]).is_dir() else _from_files(arguments)
    for declared in arguments.symmetry:
        name, _, kind = declared.rpartition("=")
        if name and name not in given["models"]:
            raise InputError(f"--symmetry names {name!r}; use one of: {', '.join(given['models'])}")
        for own in [name] if name else given["models"]:
            given["symmetries"][own] = symmetry_of(kind, given["models"][own])
    with records_for(arguments.output, arguments.records) as records:
        with executor_of(arguments) as executor, progress_bars() as progress:
            locator = Locator.learn(
                **given,
                goal=goal,
                inputs=arguments.inputs,
                records=records,
                executor=executor,
                progress=progress,
            )
        locator.save(arguments.output)
    if arguments.json:
        print_json({"file": arguments.output, "objects": [facts_of(skill) for skill in locator.skills]})
    else:
        print_skills(locator.skills)
        say(f"Saved {arguments.output}")


def _from_files(arguments: Namespace) -> dict[str, Any]:
    from apercu.io.shapes import as_metric_shape

    refuse(arguments, ("objects", "split", "examples"), "is for a BOP folder")
    names = arguments.name or [Path(file).stem for file in arguments.models]
    if not len(set(names)) == len(names) == len(arguments.models):
        raise InputError(
            f"{' and '.join(arguments.models)}: each model needs its own name; give --name for all"
        )
    shapes = (as_metric_shape(file, arguments.units) for file in arguments.models)
    return {"models": dict(zip(names, shapes, strict=True)), "symmetries": {}}


def _from_folder(arguments: Namespace) -> dict[str, Any]:
    from apercu.io.bop import read_bop
    from apercu.workflows.bop_examples import examples_of, listed_symmetry

    folder, *others = arguments.models
    dataset, most = read_bop(folder), _EXAMPLES if arguments.examples is None else arguments.examples
    refuse(arguments, ("units", "name"), "is for model files, and a BOP folder states its own")
    if others or most < 0:
        raise InputError(f"{folder}: give one BOP folder, alone, and --examples of 0 or more")
    if not dataset.models:
        raise InputError(f"{folder}: has no models/obj_*.ply; give the whole data set")
    if unknown := [name for name in arguments.objects or () if name not in dataset.models]:
        raise InputError(f"{folder}: has no object {unknown[0]!r}; use one of: {', '.join(dataset.models)}")
    models = {name: dataset.models[name] for name in arguments.objects or dataset.models}
    # Given one split or scene of a data set, whose models lie above it, all that it holds are examples.
    is_part = not any(model.path.parent.parent.samefile(folder) for model in models.values())
    splits = [name for name in dataset.splits if is_part or name.partition("_")[0] == "train"]
    splits = [arguments.split] if arguments.split else ["train"] if "train" in splits else splits
    views = [view for split in splits if most for view in dataset.views(split)]
    listed = {name: listed_symmetry(model) for name, model in models.items()}
    return {
        "models": {name: model.mesh for name, model in models.items()},
        "symmetries": {name: symmetry for name, symmetry in listed.items() if symmetry is not None},
        "examples": examples_of(views, models, most, depth=set(arguments.inputs or ()) != {"photo"}),
    }
