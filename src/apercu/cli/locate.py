"""`apercu locate`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apercu.cli.flags import refuse
from apercu.cli.frame_options import NARROWING, add_frame_options, frame_of, frames_of, input_files, search_of
from apercu.cli.outputs import picture_files
from apercu.cli.pose_tables import answer_lines
from apercu.cli.printing import note, print_json, say
from apercu.cli.progress import batch_progress
from apercu.cli.worker_options import ELSEWHERE, add_worker_options, executor_of, threads_of
from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.geometry.frame import Frame
    from apercu.pose.found import Findings
    from apercu.pose.locator import Locator

Pictures = Sequence[Path | None]  # the overlay's file and the deviation's


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "For many frames, give folders for --depth, --color or --cloud, and for the pictures."
    parser.add_argument("locator", help="the .apercu file that `learn pose` saved")
    parser.add_argument("--guess", metavar="FILE", help="refine this camera-from-model pose, with no search")
    parser.add_argument("--topmost", action="store_true", help="list the highest first, not the surest")
    parser.add_argument("--overlay", metavar="FILE", help="draw the answers into a .png or .jpg")
    parser.add_argument("--deviation", metavar="FILE", help="draw signed distances from scan to model")
    add_frame_options(parser)
    add_worker_options(parser)


@dataclass(frozen=True)
class _Printout:
    """What is printed of one frame, so that the frame need not be kept."""

    answers: list[Any]  # as JSON, or as lines
    notes: list[str]
    warned: bool


def run(arguments: Namespace) -> None:
    from apercu.report.picture_file import check_picture_name
    from apercu.workflows.load import load

    batch = frames_of(arguments)
    frames = batch or [arguments]
    names = [*map(_name_of, frames)]
    inputs = chain([arguments.locator, arguments.guess], *map(input_files, frames))
    pictures = picture_files((arguments.overlay, arguments.deviation), names, inputs)
    for path in filter(None, pictures[0]):
        check_picture_name(path)
    if arguments.deviation and not (arguments.depth or arguments.cloud):
        raise InputError("--deviation measures a scan against the model; give --depth or --cloud")
    locator = load(arguments.locator, kind="locator")
    if batch:
        _print_many(arguments, names, _in_many(arguments, locator, frames, pictures))
    else:
        _print_one(arguments, _in_one(arguments, locator, pictures[0]))


def _name_of(frame: Namespace) -> str:
    return frame.depth or frame.cloud or frame.color or "frame"


def _in_one(arguments: Namespace, locator: "Locator", pictures: Pictures) -> _Printout:
    refuse(arguments, ELSEWHERE, "is for a folder of frames")
    frame = frame_of(arguments)
    if arguments.guess is None:
        findings = locator.locate(frame, **search_of(arguments, locator, frame))
    else:
        findings = _refined(arguments, locator, frame)
    return _printout(arguments, pictures, (frame, findings))


def _in_many(
    arguments: Namespace, locator: "Locator", frames: Sequence[Namespace], pictures: Sequence[Pictures]
) -> list[_Printout]:
    from apercu.pose.region import search_mask
    from apercu.workers import each
    from apercu.workflows.locate_batches import located

    refuse(
        arguments, ("guess", "previous"), "is for one frame, and the frames of a folder are searched apart"
    )
    search = search_of(arguments, locator, frame_of(frames[0]))

    def read(own: Namespace) -> "Frame":
        frame = frame_of(own)
        try:
            search_mask(frame, search["mask"], search["roi"])
        except InputError as error:
            raise InputError(f"{_name_of(own)}: {error}") from error
        return frame

    with executor_of(arguments) as executor, batch_progress(len(frames)) as progress:
        here = partial(each, executor=threads_of(executor))
        results = located(locator, here(read, frames), search, executor)
        printouts = here(
            partial(_printout, arguments), pictures, results, progress=progress, stage="locating"
        )
        return list(printouts)


def _refined(arguments: Namespace, locator: "Locator", frame: "Frame") -> "Findings":
    from apercu.io.pose_files import read_pose
    from apercu.pose.found import Findings

    refuse(arguments, NARROWING, "narrows a search, and --guess makes none")
    name, *others = arguments.objects or locator.models
    if others:
        raise InputError("--guess is the pose of one object; name it with --objects")
    findings, found = Findings(), locator.refine(frame, name, read_pose(arguments.guess))
    findings.add([found] if found else [])
    return findings


def _printout(arguments: Namespace, pictures: Pictures, result: tuple["Frame", "Findings"]) -> _Printout:
    """Also draws the pictures."""
    frame, findings = result
    answers = findings.topmost_first(arguments.up) if arguments.topmost else findings
    if any(pictures):
        from apercu.report.overlay import draw_deviation, draw_overlay
        from apercu.report.picture_file import write_picture

        for path, draw in zip(pictures, (draw_overlay, draw_deviation), strict=True):
            if path is not None:
                write_picture(path, draw(frame, answers))
    notes = ["lost: {} from ({:.4f}, {:.4f}, {:.4f}) m".format(f.name, *f.position) for f in findings.lost]
    notes += ["the time ran out, so there may be more to find"] * findings.timed_out
    shown = [f.to_json() for f in answers] if arguments.json else [*answer_lines(answers)]
    return _Printout(shown, notes, bool(findings.notes))


def _print_one(arguments: Namespace, printout: _Printout) -> None:
    if arguments.json:
        print_json(printout.answers)
    else:
        say(*printout.answers)
    for text in printout.notes:
        note(text)


def _print_many(arguments: Namespace, names: Sequence[str], printouts: Sequence[_Printout]) -> None:
    named = list(zip(names, printouts, strict=True))
    if arguments.json:
        print_json([{"file": name, "found": printout.answers} for name, printout in named])
    for name, printout in named:
        if not arguments.json:
            say(name, *printout.answers)
        for text in printout.notes + ["see the warning about units above"] * printout.warned:
            note(f"{name}: {text}")
