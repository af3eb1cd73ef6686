"""Opening whatever apercu has saved."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.archive.document import blaming, read_document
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
    found, document = read_document(path)
    if found not in _CLASS_OF_KIND or kind not in (None, found):
        raise InputError(f"{path}: holds a saved {found}; give a saved {kind or ' or '.join(_CLASS_OF_KIND)}")
    saved_class = getattr(import_module("apercu"), _CLASS_OF_KIND[found])
    options = {"sources": sources} if found in ("locator", "recognizer") else {}
    with blaming(path):
        try:
            return saved_class.from_document(document, **options)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
