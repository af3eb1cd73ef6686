"""The names and records that reading and writing a BOP folder share."""

import re
from pathlib import Path
from typing import Any

from apercu.errors import InputError
from apercu.io.files import parsed_json, reading

MODEL_FOLDERS = ("models", "models_cad", "models_reconst", "models_eval")
MAX_JSON_BYTES = 1 << 30

Record = dict[str, Any]


def object_name(obj_id: int) -> str:
    return f"obj_{obj_id:06d}"


def object_id(name: str) -> int | None:
    """1 for "obj_000001", and None for a name of another form."""
    match = re.fullmatch(r"obj_([0-9]{1,9})", name)
    return int(match[1]) if match else None


def numbered_records(path: Path) -> dict[int, Any]:
    with reading(path, "a BOP table", MAX_JSON_BYTES) as file:
        return {int(number): record for number, record in parsed_json(file.read_bytes()).items()}


def model_files(folder: Path) -> dict[int, Path]:
    """Where an object has several files, PLY is the one."""
    files = sorted(folder.glob("obj_*.*"), key=lambda file: (file.suffix.lower() == ".ply", file))
    models = (
        (object_id(file.stem), file) for file in files if file.suffix.lower() in (".ply", ".obj", ".stl")
    )
    return {number: file for number, file in models if number is not None}


def model_infos(folder: Path) -> dict[int, Record]:
    file = folder / "models_info.json"
    infos = numbered_records(file) if file.exists() else {}
    if not all(isinstance(info, dict) for info in infos.values()):
        raise InputError(f"{file}: does not hold a record for each object; mend it")
    return infos
