"""One zip holds `document.json` and an `.npy` member for each array in it. Nothing is pickled."""

import json
import math
import mmap
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike, replacing
from apercu.errors import ApercuError, InputError

FORMAT_VERSION = 2
MAX_EXPANDED_BYTES = 8 << 30
MAX_JSON_BYTES = 256 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, RuntimeError)

Document = dict[str, Any]


def write_document(path: PathLike, kind: str, document: Document) -> None:
    """Saves nested dictionaries (text keys), lists, numbers, text, None and arrays. Tuples become lists."""
    arrays: list[np.ndarray] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        if isinstance(value, np.generic):
            return plain(value.item())
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": str(value)}
        if isinstance(value, dict):
            if any(key.startswith("$") for key in value):  # a user's name, which must not read as a tag
                return {"$items": plain(list(value.items()))}
            return {key: plain(item) for key, item in value.items()}
        return [plain(item) for item in value] if isinstance(value, list | tuple) else value

    header = {"format": "apercu", "version": FORMAT_VERSION, "kind": kind, "content": plain(document)}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as members:
        members.writestr(zipfile.ZipInfo("document.json"), json.dumps(header), zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with members.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Reports whatever goes wrong while rebuilding values from a document as damage to its file."""
    try:
        yield
    except ApercuError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    except (
        *_DAMAGE,
        AttributeError,
        MemoryError,
        ArithmeticError,
        SyntaxError,
        tokenize.TokenError,
    ) as error:
        raise InputError(
            f"{path}: is not a whole apercu file (cut off, damaged or of another kind); "
            "copy or learn it again"
        ) from error


@contextmanager
def rebuilding(path: PathLike) -> Iterator[None]:
    """As `blaming`, and a refusal also names the file."""
    try:
        with blaming(path):
            yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {error}") from error


class _Mapped(mmap.mmap):
    """Unlike an open file, a mapping has its own position in each forked process."""

    def seekable(self) -> bool:
        return True


@dataclass(frozen=True)
class Unread:
    """An array that is still in its file, even one that has since been replaced or deleted."""

    members: zipfile.ZipFile
    mapped: _Mapped
    name: str

    def read(self) -> np.ndarray:
        if self.mapped.size() != len(self.mapped):
            raise InputError("was overwritten while it was in use; load it again")
        with self.members.open(self.name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # only a member that is read to its end has its checksum verified
                raise zipfile.BadZipFile(self.name)
            return array


def whole(value: Any) -> Any:
    """With every `Unread` array read."""
    if isinstance(value, list):
        return [whole(item) for item in value]
    if isinstance(value, dict):
        return {key: whole(item) for key, item in value.items()}
    return value.read() if isinstance(value, Unread) else value


def _opened(path: PathLike) -> tuple[zipfile.ZipFile, Document]:
    """A saved file's members and its `document.json`, once both are known to be within bounds."""
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path}: is not a regular file; give a saved .apercu file")
    with Path(path).open("rb") as stream:
        mapped: Any = _Mapped(stream.fileno(), 0, access=mmap.ACCESS_COPY)
    members = zipfile.ZipFile(mapped)
    expanded, unread = sum(member.file_size for member in members.infolist()), set(members.namelist())
    if expanded > MAX_EXPANDED_BYTES or members.getinfo("document.json").file_size > MAX_JSON_BYTES:
        raise InputError(
            f"{path}: expands past the limit of {MAX_EXPANDED_BYTES >> 30} GB "
            f"({MAX_JSON_BYTES >> 20} MB of JSON); split the library"
        )

    def untagged(value: Document) -> Any:
        if "$array" in value:
            unread.remove(name := f"{value['$array']}.npy")  # once each, so the limit above holds
            return Unread(members, mapped, name)
        if "$float" in value:
            return float(value["$float"])
        return dict(value["$items"]) if "$items" in value else value

    header = json.loads(members.read("document.json"), object_hook=untagged)
    if header["format"] != "apercu":
        raise ValueError("another program's document")
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {header['version']}, and this apercu reads up to "
            f"{FORMAT_VERSION}; upgrade apercu"
        )
    if not isinstance(header["kind"], str):
        raise ValueError("a kind that is not text")
    return members, header


def read_kind(path: PathLike) -> tuple[str, int]:
    """The kind and format version of a saved file, whose checksums are verified."""
    with blaming(path):
        members, header = _opened(path)
        if damaged := members.testzip():
            raise zipfile.BadZipFile(damaged)
        return header["kind"], header["version"]


def open_document(path: PathLike) -> tuple[str, Document]:
    """The kind and content of a saved file, with its arrays `Unread`."""
    with blaming(path):
        header = _opened(path)[1]
        return header["kind"], header["content"]


def read_document(path: PathLike) -> tuple[str, Document]:
    kind, document = open_document(path)
    with rebuilding(path):
        return kind, whole(document)
