"""Refusing a bad output path before the long work that would fill it."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from apercu.archive.atomic import PathLike
from apercu.errors import InputError


def check_output(path: PathLike | None, inputs: Iterable[PathLike | None] = ()) -> None:
    """Raises unless `path` can be written and is none of the `inputs`. None stands for an unused option."""
    if path is None:
        return
    try:
        target = Path(path).resolve()
        if target.exists():
            if not target.is_file():
                raise InputError(f"{path}: is not a regular file; give the name of a file to write")
            if any(given and Path(given).exists() and target.samefile(given) for given in inputs):
                raise InputError(f"{path}: is also an input, and would be lost; choose another name")
            target.open("r+b").close()
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); choose another place") from error
