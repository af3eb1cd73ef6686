"""A folder of photos and their labels, laid out in any of the usual ways."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.io.class_lists import read_classes
from apercu.io.images import IMAGE_SUFFIXES, read_color
from apercu.io.labels import (
    BACKGROUND,
    IGNORED,
    UNLABELLED,
    labelme_names,
    plain,
    read_labelme,
    read_mask,
)

_PHOTO_FOLDERS = ("images", "photos", "jpegimages", "img", "imgs")
_LABEL_FOLDERS = ("labels", "masks", "annotations", "segmentationclass")
_CLASS_FILES = ("classes", "class_names", "class_dict", "labelmap", "label_colors", "labels")
_ENDING = re.compile(r"[-_.](l|labels?|mask|gt|seg)$")


@dataclass(frozen=True)
class _OnDemand(Sequence[Array]):
    size: int
    read: Callable[[int], Array]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, number: Any) -> Any:
        chosen = range(self.size)[number]
        return self.read(chosen) if isinstance(chosen, int) else list(map(self.read, chosen))


@dataclass(frozen=True)
class LabelledPhotos:
    """`images` and `labels` read their files when indexed, so any number of photos fits in memory."""

    classes: tuple[str, ...]
    images: Sequence[Array]
    labels: Sequence[Array]
    files: list[Path]  # all that are read
    unlabelled: list[Path]  # photos that were left out, for want of labels


def _entries(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, which keeps the frames of a video together."""
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(visible, key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry.name))


def _subfolder(folder: Path, names: Sequence[str]) -> Path | None:
    return next(
        (e for name in names for e in _entries(folder) if e.name.lower() == name and e.is_dir()), None
    )


def _pairs(folder: Path) -> tuple[dict[Path, Path], list[Path]]:
    """Each photo's label file, and the photos that have none."""
    photo_folder = _subfolder(folder, _PHOTO_FOLDERS) or folder
    label_folder = _subfolder(folder, _LABEL_FOLDERS) or photo_folder
    candidates: dict[str, list[Path]] = {}
    for file in _entries(label_folder):
        if file.suffix.lower() in (*IMAGE_SUFFIXES, ".json"):
            for stem in {file.stem.lower(), _ENDING.sub("", file.stem.lower())}:
                candidates.setdefault(stem, []).append(file)
    pairs, photos = {}, [file for file in _entries(photo_folder) if file.suffix.lower() in IMAGE_SUFFIXES]
    for photo in photos:
        found = [file for file in candidates.get(photo.stem.lower(), ()) if file != photo]
        if label_folder == photo_folder:  # of a.jpg and a.png side by side, the second is the mask
            found = [file for file in found if file.suffix.lower() not in (".jpg", ".jpeg")]
        if len(found) > 1:
            raise InputError(f"{photo}: has two label files, {found[0].name} and {found[1].name}; keep one")
        if found:
            pairs[photo] = found[0]
    return pairs, sorted(set(photos) - {*pairs, *pairs.values()})


def _class_file(*folders: Path) -> Path | None:
    files = (file for folder in folders for file in _entries(folder) if file.is_file())
    listed = (file for file in files if file.suffix.lower() in (".json", ".txt", ".csv"))
    return next((file for file in listed if file.stem.lower() in _CLASS_FILES), None)


def read_labelled_photos(
    path: PathLike, class_file: PathLike | None = None, *, split: str | None = None, known: Sequence[str] = ()
) -> LabelledPhotos:
    """From a folder with images/ and labels/, or with labels beside the photos, or with such a `split` in it.

    With the `known` classes of an interpreter, labels are numbered as they are, and the default split is
    test/ or val/. Without, it is train/.
    """
    if not Path(path).is_dir():
        raise InputError(f"{path}: is not a folder; give one that holds images/ and labels/")
    folder = _subfolder(Path(path), [split.lower()] if split else ["test", "val"] if known else ["train"])
    if split and not folder:
        raise InputError(f"{path}: has no folder '{split}'; check --split")
    folder = folder or Path(path)
    pairs, unlabelled = _pairs(folder)
    if not pairs:
        raise InputError(
            f"{folder}: has no photo with labels; put NAME.jpg in images/ and NAME.png in labels/, "
            "or LabelMe's NAME.json beside each photo"
        )
    photos, label_files = list(pairs), list(pairs.values())
    drawn = [file for file in label_files if file.suffix.lower() == ".json"]
    is_split = bool(split) or folder.resolve().name.lower() in ("train", "test", "val", "valid", "validation")
    class_file = class_file or _class_file(folder, *[folder.resolve().parent] * is_split)
    if class_file:
        listed = read_classes(class_file)
    elif known:
        listed = dict(enumerate(known))
    elif len(drawn) == len(pairs):
        names = {plain(name): name for name in sorted(set().union(*map(labelme_names, drawn)))}
        listed = dict(enumerate(({BACKGROUND: BACKGROUND} | names).values()))
    else:
        raise InputError(
            f'{folder}: has no classes.json; write one, like ["sky", "road"] for masks of numbers or '
            '{"sky": "#4682b4", "road": "#804080"} for colours'
        )
    named = {code: name for code, name in listed.items() if plain(name) not in IGNORED}
    classes = tuple(known or dict.fromkeys(named.values()))
    number = {plain(name): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
    if len(classes) > UNLABELLED:
        raise InputError(f"{class_file or folder}: has over {UNLABELLED} classes; merge some")
    for name in (name for name in named.values() if plain(name) not in number):
        raise InputError(f"{class_file}: has the class '{name}', which was not learned; rename it \"void\"")
    numbers = dict.fromkeys(listed, UNLABELLED) | {
        c: number.get(n, number[plain(n)]) for c, n in named.items()
    }

    photo = lru_cache(1)(lambda n: read_color(photos[n]))

    def labels(n: int) -> Array:
        file = label_files[n]
        found = read_labelme(file, classes) if file.suffix.lower() == ".json" else read_mask(file, numbers)
        if found.shape != (size := photo(n).shape[:2]):
            sizes = f"{found.shape[1]}x{found.shape[0]}, but {photos[n].name} is {size[1]}x{size[0]}"
            raise InputError(f"{file}: is {sizes}; save labels at the size of their photo")
        return found

    files = [*photos, *label_files, *([Path(class_file)] if class_file else [])]
    return LabelledPhotos(
        classes, _OnDemand(len(pairs), photo), _OnDemand(len(pairs), labels), files, unlabelled
    )
