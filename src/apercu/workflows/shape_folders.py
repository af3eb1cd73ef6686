"""Finding shapes in users' folders: a folder for each class, with part names in files beside the shapes."""

from collections.abc import Iterable
from pathlib import Path

from apercu.archive.atomic import PathLike
from apercu.errors import InputError
from apercu.io.files import reading
from apercu.io.shapes import shape_files

PART_SUFFIXES = (".parts", ".seg")
MAX_PARTS_BYTES = 1 << 30


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def _shapes_in(folder: Path) -> list[Path]:
    """Meshes and clouds; where there are none, cylinders as JSON."""
    return shape_files(folder) or [entry for entry in _visible(folder) if entry.suffix.lower() == ".json"]


def shapes_at(paths: Iterable[PathLike]) -> list[Path]:
    """The files that were named, and the shapes in the folders that were."""
    files = []
    for path in map(Path, paths):
        if not (found := _shapes_in(path) if path.is_dir() else [path]):
            raise InputError(f"{path}: holds no meshes or clouds; give a folder that does, or a file")
        files += found
    return files


def read_part_names(path: PathLike) -> list[str]:
    """A name on each line, for each point, face or vertex of a shape."""
    with reading(path, "part names, one a line", MAX_PARTS_BYTES) as file:
        return [name for line in file.read_text("utf-8-sig").splitlines() if (name := line.strip())]


def training_set(path: PathLike) -> tuple[list[Path], list[str], list[Path | None]]:
    """Each shape under the class folders, its class, and its file of part names if it has one."""
    root = Path(path)
    folders = [entry for entry in _visible(root) if entry.is_dir()] if root.is_dir() else []
    if not folders:
        raise InputError(
            f"{path}: is not a folder of class folders; lay shapes out as {root / 'CLASS' / 'NAME.ply'}"
        )
    files, classes, parts = [], [], []
    for folder in folders:
        beside = {entry.stem: entry for entry in _visible(folder) if entry.suffix.lower() in PART_SUFFIXES}
        for file in shapes_at([folder]):
            files.append(file)
            classes.append(folder.name)
            parts.append(beside.get(file.stem))
    return files, classes, parts
