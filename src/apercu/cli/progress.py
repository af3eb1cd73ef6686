"""Progress on standard error, driven by the library's plain callback."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from apercu.cli.printing import note, printable
from apercu.threads import Progress


def batch_progress(count: int) -> AbstractContextManager[Progress | None]:
    """One input is answered too soon to need any."""
    return progress_bars() if count > 1 else nullcontext()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Gives `progress(stage, done, total)`, where a total of 0 is unknown.

    A terminal gets a bar for each stage. Anything else, such as a log, gets each stage's name once,
    with its first result, so that a bad input gets its one line alone.
    """
    if not sys.stderr.isatty():
        announced = set()

        def announce(stage: str, done: int, total: int) -> None:
            if stage not in announced and (done or not total):
                announced.add(stage)
                note(f"{stage} ...")

        yield announce
        return

    from rich import progress as bars
    from rich.console import Console

    name = bars.TextColumn("{task.description}", markup=False)
    columns = (name, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        tasks = {}

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                for task in display.tasks:
                    if task.total is None:  # a stage of unknown length ends when the next begins
                        display.update(task.id, completed=1, total=1)
                tasks[stage] = display.add_task(printable(stage), total=None)
            display.update(tasks[stage], completed=done, total=total or None)

        yield advance
