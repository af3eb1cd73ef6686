"""A pose from a small file."""

import re
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.poses import checked_pose
from apercu.io.files import parsed_json, reading

MAX_BYTES = 16 << 20
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def read_pose(path: PathLike) -> Array:
    """A 4x4 matrix, row by row, as text, JSON or NPY; or the one answer that `locate --json` printed."""
    with reading(path, "a pose", MAX_BYTES) as file:
        if file.suffix.lower() == ".npy":
            numbers = np.load(file, mmap_mode="r", allow_pickle=False)
        else:
            text = file.read_text("utf-8-sig").strip()
            is_json = re.match(r"\{|\[\s*[\]{]", text) or file.suffix.lower() == ".json"
            numbers = np.array(_within(parsed_json(text)) if is_json else _listed(text), float)
        if numbers.size != 16:
            raise InputError(f"holds {numbers.size} numbers; a pose is a 4x4 matrix of 16, row by row")
        return checked_pose(np.array(numbers).reshape(4, 4), "its matrix")


def _listed(text: str) -> list[str]:
    """The cells of those lines that hold only numbers, which leaves out titles and comments."""
    text = text.replace(",", ".") if ";" in text and "." not in text else text  # decimal commas
    numbers: list[str] = []
    for place, line in enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1):
        cells = re.findall(r"""[^\s,;|"'\[\]]+""", line.partition("#")[0])
        words = [cell for cell in cells if not re.fullmatch(_NUMBER, cell)]
        if 0 < len(words) < len(cells) / 2 and len(cells) >= 4:
            raise InputError(f"line {place} has {words[0][:20]!r}, which is not a number; mend it")
        numbers += [] if words else cells
    return numbers


def _within(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        if len(value) != 1:
            raise InputError(f"holds {len(value)} answers; give a file with one pose")
        value = value[0]
    if isinstance(value, dict):
        if "camera_from_model" not in value and len(value) != 1:
            raise InputError("is not a pose; give a 4x4 matrix, as a list of its rows")
        return value.get("camera_from_model", *list(value.values())[:1])
    return value
