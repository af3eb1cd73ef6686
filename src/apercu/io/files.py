"""What every reader shares: limits, and errors that name the file."""

import json
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.errors import ApercuError, InputError

MAX_FILE_BYTES = 8 << 30
MAX_POINTS = 200_000_000
MAX_TRIANGLES = 50_000_000


@contextmanager
def reading(path: PathLike, kind: str, max_bytes: int = MAX_FILE_BYTES) -> Iterator[Path]:
    """Checks the file, and turns whatever goes wrong in the block into one line that starts with its name.

    Decoders answer a damaged file with exceptions of every class, so all of them are caught.
    """
    try:
        file = Path(path)
    except TypeError:
        raise InputError(f"expected the path of {kind}, not a {type(path).__name__}") from None
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"is {'a folder' if file.is_dir() else 'not a regular file'}; give {kind}")
        if status.st_size == 0:
            raise InputError("is empty; copy or export it again")
        within_limit(status.st_size, max_bytes, "bytes")
        with np.errstate(all="ignore"):  # a damaged file holds any bits at all
            yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except ApercuError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename is not None:
            raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
        cause = "too large for this computer's memory" if isinstance(error, MemoryError) else None
        cause = cause or "cut off, damaged or of another kind"
        raise InputError(f"{path}: cannot be read as {kind} ({cause}); export it again") from error


def within_limit(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"has {count:,} {things}, past the limit of {limit:,}; thin or split it")
    if count < 0:
        raise InputError(f"is damaged (it claims {count} {things}); export it again")


def require_whole(found: int, promised: int, things: str) -> None:
    if found < promised:
        raise InputError(f"is cut off (it has {found:,} of {promised:,} {things}); copy or export it again")


def parsed_json(data: bytes | str) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(f"is cut off or not JSON (line {error.lineno}: {error.msg}); mend it") from error


def companion(owner: Path, name: str) -> Path | None:
    """A material or texture that `owner` names, if it is a file in the owner's folder or below."""
    folder, name = owner.absolute().parent.resolve(), name.strip().strip('"').replace("\\", "/")
    for relative in (name, name.rpartition("/")[2]):  # exporters often write a path of their own computer
        if relative.startswith("/") or ":" in relative or "\0" in relative or len(relative) > 255:
            continue
        file = (folder / relative).resolve()
        if file.is_relative_to(folder) and file.is_file():
            return file
    return None
