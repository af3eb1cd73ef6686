"""Refusing a bad output path before the long work that would fill it."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from apercu.archive.atomic import PathLike
from apercu.errors import InputError


def check_output(path: PathLike | None, inputs: Iterable[PathLike | None] = ()) -> None:
    """Raises unless `path` can be written and is none of the `inputs`. None stands for an unused option."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """As `check_output`, and no two may be the same file."""
    read = {_identity(Path(given)) for given in inputs if given and Path(given).exists()}
    written: set[Path] = set()
    for path in (path for path in paths if path is not None):
        try:
            if (target := Path(path).resolve()) in written:
                raise InputError(f"{path}: would be written twice; give both outputs their own names")
            written.add(target)
            if target.exists():
                if not target.is_file():
                    raise InputError(f"{path}: is not a regular file; give the name of a file to write")
                if _identity(target) in read:
                    raise InputError(f"{path}: is also an input, and would be lost; choose another name")
                target.open("r+b").close()
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror}); choose another place") from error


def check_output_folder(folder: PathLike) -> None:
    """Raises unless the folder can be written, or made."""
    nearest = next(place for place in (Path(folder), *Path(folder).absolute().parents) if place.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another folder") from error


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


def picture_files(
    options: Sequence[str | None], subjects: Sequence[str], inputs: Iterable[PathLike | None]
) -> list[list[Path | None]]:
    """For each subject, the checked file of each option. In a folder, that is a PNG named after it."""

    def path(given: str | None, subject: str) -> Path | None:
        if given is None:
            return None
        if Path(given).is_dir():
            return Path(given, f"{Path(subject).stem}.png")
        if len(subjects) > 1:
            raise InputError(f"{given}: is not a folder; for several pictures, make one and name it")
        return Path(given)

    files = [[path(given, subject) for given in options] for subject in subjects]
    check_outputs((file for own in files for file in own), inputs)
    return files
