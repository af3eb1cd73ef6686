"""Opening whatever apercu has saved."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.archive.document import open_document, rebuilding, whole
from apercu.engine.sources import Source
from apercu.errors import InputError

_CLASS_OF_KIND = {
    "locator": "Locator",
    "classifier": "ShapeClassifier",
    "interpreter": "Interpreter",
    "recognizer": "Recognizer",
}


def load(path: PathLike, *, sources: Sequence[Source] = (), kind: str | None = None) -> Any:
    """A `Locator`, `ShapeClassifier`, `Interpreter` or `Recognizer`; with `kind`, only that one.

    A file holds no code. What was learned with the user's own `sources` needs them again.
    """
    found, document = open_document(path)
    if found not in _CLASS_OF_KIND or kind not in (None, found):
        raise InputError(f"{path}: holds a saved {found}; give a saved {kind or ' or '.join(_CLASS_OF_KIND)}")
    saved_class = getattr(import_module("apercu"), _CLASS_OF_KIND[found])
    with rebuilding(path):
        if found == "locator":
            return saved_class.from_document(document, sources, path)
        return saved_class.from_document(
            whole(document), **{"sources": sources} if found == "recognizer" else {}
        )
