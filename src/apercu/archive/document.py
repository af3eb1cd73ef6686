"""One zip holds `document.json` and an `.npy` member for each array in it. Nothing is pickled."""

import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike, replacing
from apercu.errors import ApercuError, InputError

FORMAT_VERSION = 1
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
def _opened(path: PathLike) -> Iterator[tuple[zipfile.ZipFile, Document]]:
    """A saved file's members and its `document.json`, once both are known to be within bounds."""
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path}: is not a regular file; give a saved .apercu file")
    with blaming(path), zipfile.ZipFile(Path(path)) as members:
        expanded = sum(member.file_size for member in members.infolist())
        if expanded > MAX_EXPANDED_BYTES or members.getinfo("document.json").file_size > MAX_JSON_BYTES:
            raise InputError(
                f"{path}: expands past the limit of {MAX_EXPANDED_BYTES >> 30} GB "
                f"({MAX_JSON_BYTES >> 20} MB of JSON); split the library"
            )
        header = json.loads(members.read("document.json"))
        if header["format"] != "apercu":
            raise ValueError("another program's document")
        if header["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: has format version {header['version']}, and this apercu reads up to "
                f"{FORMAT_VERSION}; upgrade apercu"
            )
        if not isinstance(header["kind"], str):
            raise ValueError("a kind that is not text")
        yield members, header


def read_kind(path: PathLike) -> tuple[str, int]:
    """The kind and format version of a saved file, whose checksums are verified."""
    with _opened(path) as (members, header):
        if damaged := members.testzip():
            raise zipfile.BadZipFile(damaged)
        return header["kind"], header["version"]


def read_document(path: PathLike) -> tuple[str, Document]:
    """The kind and content of a saved file."""
    with _opened(path) as (members, header):
        unread = set(members.namelist())

        def restored(value: Any) -> Any:
            if isinstance(value, list):
                return [restored(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "$array" in value:
                unread.remove(name := f"{value['$array']}.npy")  # once each, so the limit above holds
                with members.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # only a member that is read to its end has its checksum verified
                        raise zipfile.BadZipFile(name)
                    return array
            if "$float" in value:
                return float(value["$float"])
            return {key: restored(item) for key, item in value.get("$items", value.items())}

        return header["kind"], restored(header["content"])
