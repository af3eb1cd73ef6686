"""What a command may say while it works: warnings, what it leaves out, and that it is compiling."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any

from apercu.cli.printing import note
from apercu.errors import ApercuWarning


def note_unlabelled(photos: Sequence[Any]) -> None:
    if photos:
        note(f"Leaving out {len(photos)} photos with no labels, such as {photos[0]}")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each different `ApercuWarning` becomes one line on standard error."""
    said, show_other = set(), warnings.showwarning

    def show(message: Any, category: type[Warning], *place: Any, **rest: Any) -> None:
        if not issubclass(category, ApercuWarning):
            show_other(message, category, *place, **rest)
        elif str(message) not in said:
            said.add(str(message))
            note(f"apercu: warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", ApercuWarning)
        warnings.showwarning = show
        yield


@contextmanager
def compiling_announced() -> Iterator[None]:
    from numba.core import event

    with event.install_listener("numba:compile", _announcer(Lock())):
        yield


def announce_compiling(first: Any) -> None:
    """For the life of a worker process. The one that takes the lock `first` speaks for all."""
    from numba.core import event

    event.register("numba:compile", _announcer(first))


def _announcer(first: Any) -> Any:
    """numba sends its event only for a kernel that is not in its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if first.acquire(False):
                note("compiling for this computer, which happens once and can take a minute ...")

        def on_end(self, _: event.Event) -> None:
            pass

    return Announcer()
