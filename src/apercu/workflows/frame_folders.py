"""Many frames' files, in a folder for each kind, paired by name."""

import re
from collections.abc import Mapping
from pathlib import Path

from apercu.errors import InputError
from apercu.io.images import IMAGE_SUFFIXES
from apercu.io.shapes import shape_files

_SHARED = ("camera", "world_from_camera")
_IMAGE_ENDINGS = {
    "depth": IMAGE_SUFFIXES | {".npy", ".raw"},
    "color": IMAGE_SUFFIXES,
    "second": IMAGE_SUFFIXES,
}


def frame_files(given: Mapping[str, str]) -> list[dict[str, str]]:
    """Each frame's file of each kind. The first kind is a folder with a file for each frame, in their order.

    Another folder holds a file of the same name, with any ending. One camera or pose may serve every frame.
    """
    leader = next(iter(given))
    folders = {kind: _by_name(kind, Path(path)) for kind, path in given.items() if Path(path).is_dir()}
    if single := [given[kind] for kind in given if kind not in folders and kind not in _SHARED]:
        raise InputError(
            f"{single[0]}: is one file, and {given[next(iter(folders))]} a folder; give two alike"
        )
    if not folders[leader]:
        raise InputError(f"{given[leader]}: holds no {leader} files; give a folder that does, or a file")

    def file(kind: str, name: str) -> str:
        if kind not in folders:
            return given[kind]
        if name not in folders[kind]:
            raise InputError(f"{given[kind]}: has no file named {name}; name each like its {leader} file")
        first, *others = folders[kind][name]
        if others:
            raise InputError(f"{first}: {others[0].name} has the same name; keep one of them in this folder")
        return str(first)

    return [
        {kind: file(kind, name) for kind in given} for name in sorted(folders[leader], key=_counting_order)
    ]


def _counting_order(name: str) -> list[str | int]:
    """So that frame 9 comes before frame 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]


def _by_name(kind: str, folder: Path) -> dict[str, list[Path]]:
    endings = _IMAGE_ENDINGS.get(kind)
    files: dict[str, list[Path]] = {}
    for file in shape_files(folder) if kind == "cloud" else sorted(folder.iterdir()):
        if not file.name.startswith(".") and (endings is None or file.suffix.lower() in endings):
            files.setdefault(file.stem.lower(), []).append(file)
    return files
