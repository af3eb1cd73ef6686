"""Arguments, progress and printing.

A command is a module of this package with `add_arguments(parser)` and `run(arguments)`, and a line in
`COMMANDS`. Only the command that was asked for is imported. Every command has `--json`.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Any, NoReturn

from apercu.errors import ApercuError, InputError

# The words that the user types: (module, summary).
COMMANDS = {
    "demo pose": ("demo_pose", "learn a bracket, then find it in a scene that it has not seen"),
    "learn pose": ("learn_pose", "learn to locate objects, from meshes, scans or a BOP folder"),
    "locate": ("locate", "find objects' poses in a depth frame, a cloud or a photo"),
    "evaluate": ("evaluate", "score what was learned on annotated data"),
    "explain": ("explain", "show a learned strategy, and why it answers as it does"),
    "learn shapes": ("learn_shapes", "learn classes of shape from a folder for each"),
    "classify": ("classify", "give a shape's class, its parts, and what it lacks"),
    "describe": ("describe", "turn a mesh or a cloud into a few generalized cylinders"),
    "demo shapes": ("demo_shapes", "learn planes, tanks and buildings, then classify cut scans of them"),
    "annotate": ("annotate", "give photos their poses in a browser, and save them as examples"),
    "learn scenes": ("learn_scenes", "learn schemas from labelled photos"),
    "interpret": ("interpret", "label a photo or a tabletop: its objects, their parts and their relations"),
    "demo scenes": ("demo_scenes", "learn from painted streets, then interpret another"),
    "info": ("info", "show what apercu reads from a file or a BOP folder"),
}
# The first word of two-word commands: (summary, the second word when none is given).
GROUPS = {
    "demo": ("learn and recognise on generated data", "pose"),
    "learn": ("learn from models or examples, and save the result", None),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"apercu {version('apercu')}")
        parser.exit()


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="apercu", description="3D object recognition that learns from a few examples.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    menus = {"": parser.add_subparsers(metavar="COMMAND", required=True)}
    for name, (module_name, summary) in COMMANDS.items():
        group, _, word = name.rpartition(" ")
        if group not in menus:
            about = GROUPS[group][0]
            entry = menus[""].add_parser(group, help=about, description=about)
            menus[group] = entry.add_subparsers(metavar="JOB", required=True)
        command = menus[group].add_parser(word, help=summary, description=summary, allow_abbrev=False)
        if words[: name.count(" ") + 1] == name.split():
            module = import_module(f"apercu.cli.{module_name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.set_defaults(run=module.run)
    return parser


def _completed(words: list[str]) -> list[str]:
    if not words:
        return ["--help"]
    default = GROUPS.get(words[0], ("", None))[1]
    named = len(words) > 1 and (not words[1].startswith("-") or words[1] in ("-h", "--help"))
    return [words[0], default, *words[1:]] if default and not named else words


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command. The status is 0 for an answer and 2 for bad input."""
    from apercu.cli.notices import compiling_announced, plain_warnings
    from apercu.cli.printing import note

    if argv is None:  # a short process, in which looking for cycles among numba's objects is time lost
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    words = _completed(list(sys.argv[1:] if argv is None else argv))
    try:
        try:
            arguments = _parser(words).parse_args(words)
            # `info` seldom needs a kernel, and does not wait for numba to load.
            with plain_warnings(), nullcontext() if words[0] == "info" else compiling_announced():
                arguments.run(arguments)
        finally:
            sys.stdout.flush()
    except ApercuError as error:
        note(f"apercu: {error}")
        return 2
    except MemoryError:
        note("apercu: out of memory; give a smaller input, or close other programs")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        return 141
    except OSError as error:
        note(f"apercu: {error.filename or 'input or output'}: {error.strerror or error}")
        return 2
    return 0
