"""Many frames' files, in a folder for each kind, paired by name."""

from collections.abc import Mapping
from pathlib import Path

from apercu.errors import InputError
from apercu.io.images import IMAGE_SUFFIXES
from apercu.io.shapes import shape_files


def frame_files(given: Mapping[str, str]) -> list[dict[str, str]]:
    """Each frame's file of each kind. The first kind is a folder with a file for each frame, in their order.

    Another folder holds a file of the same name, with any ending. A plain file serves every frame.
    """
    leader = next(iter(given))
    folders = {kind: _by_name(kind, Path(path)) for kind, path in given.items() if Path(path).is_dir()}
    if leader not in folders:
        raise InputError(
            f"{given[leader]}: is one frame, and {given[next(iter(folders))]} a folder; give two alike"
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

    return [{kind: file(kind, name) for kind in given} for name in folders[leader]]


def _by_name(kind: str, folder: Path) -> dict[str, list[Path]]:
    endings = {"depth": IMAGE_SUFFIXES | {".npy", ".raw"}, "color": IMAGE_SUFFIXES, "second": IMAGE_SUFFIXES}
    files: dict[str, list[Path]] = {}
    for file in shape_files(folder) if kind == "cloud" else sorted(folder.iterdir()):
        if not file.name.startswith(".") and (kind not in endings or file.suffix.lower() in endings[kind]):
            files.setdefault(file.stem.lower(), []).append(file)
    return files
