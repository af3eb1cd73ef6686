"""Writing a file so that a crash, a full disk or Ctrl-C leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from apercu.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A binary stream whose content takes the place of `path` once the block ends without error."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is not a regular file; give the name of a file to write")
    draft = target.with_name(f".apercu-{secrets.token_hex(6)}.part")
    try:
        with draft.open("x+b") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); choose another place") from error
    finally:
        if draft.exists():
            draft.unlink()
