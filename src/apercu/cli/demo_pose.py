"""`apercu demo`."""

import shlex
from argparse import ArgumentParser, Namespace

from apercu.cli.pose_tables import answer_lines
from apercu.cli.printing import print_json, say
from apercu.cli.progress import progress_bars


def add_arguments(parser: ArgumentParser) -> None:
    about = "for the demo's files (default: apercu-demo); if their names are taken, FOLDER-2 is used"
    parser.add_argument("--folder", default="apercu-demo", help=about)


def run(arguments: Namespace) -> None:
    from apercu.workflows.demo_pose import demo_pose

    with progress_bars() as progress:
        done = demo_pose(arguments.folder, progress)
    files, errors = done.files, done.errors
    options = [word for role in ("depth", "color", "camera") for word in (f"--{role}", str(files[role]))]
    command = shlex.join(["apercu", "locate", str(files["locator"]), *options])
    if arguments.json:
        answers = [
            found.to_json() | {"error_m": shift, "error_deg": turn}
            for found, (shift, turn) in zip(done.findings, errors, strict=True)
        ]
        facts = {"planted": done.truths, "found": answers, "seconds": done.seconds}
        print_json(facts | {"files": files, "next": command})
        return
    say("Learned a bracket from its mesh alone, on renders of it.")
    say(f"  {done.locator.strategy('bracket').validation}")
    say(
        f"Found {len(errors)} in {1e3 * done.seconds:.0f} ms, in a new scene with {len(done.truths)} planted:"
    )
    say()
    off_by = [f"{1e3 * shift:.2f} mm, {turn:.2f} deg" for shift, turn in errors]
    say(*answer_lines(done.findings, {"off by": off_by}))
    say()
    say(f"The picture is {files['overlay']}. Try next:")
    say(f"  {command}")
