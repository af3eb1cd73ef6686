"""Options that need each other, or that do not apply."""

from argparse import Namespace
from collections.abc import Iterable, Mapping

from apercu.errors import InputError


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def require(arguments: Namespace, needs: Mapping[str, str]) -> None:
    for name, needed in needs.items():
        if getattr(arguments, name) is not None and getattr(arguments, needed) is None:
            raise InputError(f"{flag(name)} needs {flag(needed)}; give both or neither")


def refuse(arguments: Namespace, names: Iterable[str], reason: str) -> None:
    for name in names:
        if getattr(arguments, name) is not None:
            raise InputError(f"{flag(name)} {reason}; leave it out")
