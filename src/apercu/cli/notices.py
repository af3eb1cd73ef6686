"""What any command may have to say while it works: warnings, and that it is compiling."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from apercu.cli.printing import note
from apercu.errors import ApercuWarning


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
    """numba sends this event only for a kernel that is not in its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                note("compiling for this computer, which happens once and can take a minute ...")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
