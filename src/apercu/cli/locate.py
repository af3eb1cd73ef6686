"""`apercu locate`."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apercu.cli.frame_options import NARROWING, add_frame_options, flag, frame_of, input_files, search_of
from apercu.cli.outputs import check_output
from apercu.cli.printing import note, print_json, print_table, say
from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.arrays import Array
    from apercu.geometry.frame import Frame
    from apercu.pose.found import Findings, Found
    from apercu.pose.locator import Locator


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("locator", help="the .apercu file that `learn pose` saved")
    parser.add_argument("--guess", metavar="FILE", help="refine this camera-from-model pose, with no search")
    parser.add_argument("--topmost", action="store_true", help="list the highest first, not the surest")
    parser.add_argument("--overlay", metavar="FILE", help="draw the answers into a .png or .jpg")
    parser.add_argument("--deviation", metavar="FILE", help="draw signed distances from scan to model")
    add_frame_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.report.picture_file import check_picture_name, write_picture
    from apercu.workflows.load import load

    pictures = [path for path in (arguments.overlay, arguments.deviation) if path is not None]
    for path in pictures:
        check_output(path, [arguments.locator, arguments.guess, *input_files(arguments)])
        check_picture_name(path)
    if len({Path(path).resolve() for path in pictures}) < len(pictures):
        raise InputError(f"{pictures[0]}: is named for both pictures; give each its own name")
    locator, frame = load(arguments.locator, kind="locator"), frame_of(arguments)
    if arguments.deviation and frame.kind == "photo":
        raise InputError("--deviation measures a scan against the model; give --depth or --cloud")
    if arguments.guess is None:
        findings = locator.locate(frame, **search_of(arguments, locator, frame))
    else:
        findings = _refined(arguments, locator, frame)
    answers = findings.topmost_first(arguments.up) if arguments.topmost else findings
    if pictures:
        from apercu.report.overlay import draw_deviation, draw_overlay

        for path, draw in ((arguments.overlay, draw_overlay), (arguments.deviation, draw_deviation)):
            if path is not None:
                write_picture(path, draw(frame, answers))
    if arguments.json:
        print_json([found.to_json() for found in answers])
    else:
        print_answers(answers)
    for found in findings.lost:
        note("lost: {} from ({:.4f}, {:.4f}, {:.4f}) m".format(found.name, *found.position))
    if findings.timed_out:
        note("the time ran out, so there may be more to find")


def _refined(arguments: Namespace, locator: "Locator", frame: "Frame") -> "Findings":
    from apercu.io.pose_files import read_pose
    from apercu.pose.found import Findings

    for name in (name for name in NARROWING if getattr(arguments, name) is not None):
        raise InputError(f"--guess makes no search, so {flag(name)} does not apply; leave one of them out")
    name, *others = arguments.objects or locator.models
    if others:
        raise InputError("--guess is the pose of one object; name it with --objects")
    findings, found = Findings(), locator.refine(frame, name, read_pose(arguments.guess))
    findings.add([found] if found else [])
    return findings


def _pose_cells(pose: "Array") -> list[str]:
    from apercu.geometry.poses import quaternion_xyzw

    position = " ".join(f"{value:8.5f}" for value in pose[:3, 3])
    return [position, " ".join(f"{value:7.4f}" for value in quaternion_xyzw(pose))]


def print_answers(answers: Sequence["Found"], extra: dict[str, Sequence[Any]] | None = None) -> None:
    """A row for each, with `extra` columns, and then whatever makes a pose less than unique."""
    from apercu.geometry.poses import rotation_angle

    if not answers:
        say("not found")
        return
    frame, extra = answers[0].frame, extra or {}
    in_world, (unit, scale) = (
        frame.world_from_camera is not None,
        ("px", 1) if frame.kind == "photo" else ("mm", 1e3),
    )
    place = "world" if in_world else "cloud" if frame.kind == "cloud" else "camera"
    columns = [
        "#",
        "object",
        "confidence",
        f"{place} x y z (m)",
        "quaternion x y z w",
        "visible",
        f"rms ({unit})",
    ]
    rows = [
        [
            number,
            found.name,
            f"{found.confidence:.3f}",
            *_pose_cells(found.world_from_model if in_world else found.camera_from_model),
            None if found.visible_fraction is None else f"{found.visible_fraction:.0%}",
            None if found.rms_error is None else f"{scale * found.rms_error:.2f}",
            *(values[number - 1] for values in extra.values()),
        ]
        for number, found in enumerate(answers, 1)
    ]
    print_table([*columns, *extra], rows)
    for name, symmetry in {found.name: found.symmetry for found in answers if found.symmetry}.items():
        say(f"{name} is symmetric ({symmetry}), so its pose is one of several that fit its shape")
    for number, found in enumerate(answers, 1):
        if found.ambiguous:
            other = found.alternatives[0]
            turn = math.degrees(rotation_angle(other.camera_from_model, found.camera_from_model))
            say(
                f"#{number} is ambiguous: a pose turned by {turn:.0f} degrees has confidence "
                f"{other.confidence:.3f}; --json gives both"
            )
