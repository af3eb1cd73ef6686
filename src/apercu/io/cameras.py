"""Camera files of OpenCV, ROS, Kalibr, RealSense, Open3D and BOP, in JSON, YAML or XML."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.io.files import reading
from apercu.io.settings import read_settings

CAMERA_SUFFIXES = frozenset({".json", ".yml", ".yaml", ".xml"})
MAX_CAMERA_BYTES = 16 << 20

# Keys and names are compared in lower case, with only their letters and digits.
_MATRICES = ("cameramatrix", "intrinsicmatrix", "camk", "k", "intrinsics", "intrinsic", "mtx", "matrix")
_COEFFICIENTS = re.compile(
    r"(cam|camera|lens)?dist(ortion)?(co[a-z]*|param[a-z]*|vec[a-z]*|matrix)?|coeffs|d"
)
_MODEL_KEYS = ("distortionmodel", "lens", "model", "cameramodel", "modeltype", "cameratype")
_LENSES = {
    **dict.fromkeys(("brown", "plumbbob", "rationalpolynomial", "radtan", "radialtangential"), "brown"),
    **dict.fromkeys(("brownconrady", "opencv", "fullopencv", "pinhole", "none", ""), "brown"),
    # librealsense projects through both as OpenCV does, but for second-order tangential terms.
    **dict.fromkeys(("modifiedbrownconrady", "inversebrownconrady"), "brown"),
    **dict.fromkeys(("fisheye", "equidistant", "equi", "kannalabrandt4", "opencvfisheye"), "fisheye"),
}
_REALSENSE_MODELS = (
    "none",
    "modifiedbrownconrady",
    "inversebrownconrady",
    "ftheta",
    "brownconrady",
    "kannalabrandt4",
)

Record = dict[str, Any]


def read_camera(path: PathLike, size: tuple[int, int] | None = None) -> Camera:
    """`size` is the (width, height) of the camera's images, for a file that does not give it.

    Of several cameras in one file, "cameras.json#color" names one; so does a `size` that only one has.
    """
    return camera_of(read_calibration(path, size), size, path)


def camera_of(calibration: Record, size: tuple[int, int] | None, path: PathLike) -> Camera:
    if calibration["width"] is None:
        if size is None:
            raise InputError(f"{path}: gives no image size; pass size=(width, height), or use read_frame")
        calibration = calibration | {"width": size[0], "height": size[1]}
    return Camera(**calibration)


def file_and_choice(path: PathLike) -> tuple[PathLike, str]:
    """Parts "cameras.json#color"."""
    file, mark, choice = str(path).rpartition("#")
    is_choice = mark and Path(file).suffix.lower() in CAMERA_SUFFIXES and not os.path.lexists(path)
    return (file, choice) if is_choice else (path, "")


def read_calibration(path: PathLike, size: tuple[int, int] | None = None) -> Record:
    """The arguments of a `Camera`, with None for a size that the file does not give."""
    path, choice = file_and_choice(path)
    with reading(path, "a camera file", MAX_CAMERA_BYTES) as file:
        document = _snapshot(file) if file.suffix.lower() == ".csv" else read_settings(file)
        if isinstance(document, str) and re.fullmatch(r"[-+.,\deE\s]+", document):
            document = {"K": document}  # a bare matrix, as NumPy saves it
        found = dict(_cameras(document, "", 3, {}))
        if not found:
            raise InputError(
                "is cut off or not a camera file (it has no camera matrix, nor fx, fy, cx and cy)"
            )
        named = [record for name, record in found.items() if choice in ("", name)]
        chosen = [_calibration(record) for record in [r for r in named if _size(r) == size] or named]
        if not chosen or any(other != chosen[0] for other in chosen):
            raise InputError(
                f"holds the cameras {', '.join(found)[:120]!r}; "
                f"choose one, as in {f'{file.name}#{next(iter(found))}'!r}"
            )
        camera_of(chosen[0], (1, 1), path)  # checks the values
        return chosen[0]


def _snapshot(file: Path) -> Record:
    """The table of names and values that RealSense Viewer saves beside a frame. It has no coefficients."""
    rows = (re.split("[,;]", line) for line in file.read_text("utf-8-sig").splitlines())
    record = {_key(row[0]): row[1].strip('" ') for row in rows if len(row) > 1}
    names = {"width": "resolutionx", "height": "resolutiony", "model": "distorsion"}
    names |= {name: name for name in ("fx", "fy", "ppx", "ppy")}
    return {name: record[key] for name, key in names.items()} if record.keys() >= {*names.values()} else {}


def _key(name: Any) -> str:
    return re.sub(r"[^a-z0-9]", "", str(name).lower())


def _cameras(node: Any, name: str, levels: int, outer: Record) -> Iterator[tuple[str, Record]]:
    """The records that hold intrinsics, by the keys that lead to them, with what stands round them."""
    if not isinstance(node, dict):
        return
    record = {_key(key): value for key, value in node.items()}
    if (intrinsics := _intrinsics(record)) is not None:
        yield name, outer | record | {"_intrinsics": intrinsics}
    elif levels:
        around = outer | {key: value for key, value in record.items() if not _is_branch(key, value)}
        for key, child in _unflattened(node).items():
            if isinstance(child, dict):
                yield from _cameras(child, f"{name}.{key}".lstrip("."), levels - 1, around)


def _is_branch(key: str, value: Any) -> bool:
    return isinstance(value, dict) and not _COEFFICIENTS.fullmatch(key)


def _unflattened(node: Record) -> Record:
    """RealSense Viewer saves keys such as "rectified.2.fx", and zeros for the sizes that it lacks."""
    streams = [key.removesuffix("fx") for key in node if key.endswith(".fx") and _number(node[key])]
    names = ("fx", "fy", "ppx", "ppy", "width", "height")
    return node | {stream[:-1]: {name: node.get(stream + name) for name in names} for stream in streams}


def _calibration(record: Record) -> Record:
    values = [*record["_intrinsics"], *_size(record), _depth_scale(record)]
    names = ("fx", "fy", "cx", "cy", "width", "height", "depth_scale")
    return dict(zip(names, values, strict=True)) | _lens(record)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"has {value!r:.40} in place of a number; mend it") from None


def _numbers(value: Any) -> Array:
    if isinstance(value, dict):
        record = {_key(key): item for key, item in value.items()}
        if "data" not in record:
            raise InputError("is cut off (a matrix has no data); copy it again")
        numbers = _numbers(record["data"])
        if "rows" in record and len(numbers) != int(record["rows"]) * int(record["cols"]):
            raise InputError(
                "is cut off or damaged (a matrix has too few or too many numbers); copy it again"
            )
        return numbers
    if isinstance(value, str):
        value = re.findall(r"[^\s,\[\]()]+", value)
    return np.array([_number(item) for item in np.array(value, object).ravel()])


def _first(record: Record, keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _intrinsics(record: Record) -> list[float] | None:
    for names in ("fx fy cx cy", "fx fy ppx ppy", "flx fly cx cy", "camerafx camerafy cameracx cameracy"):
        if all(name in record for name in names.split()):
            return [_number(record[name]) for name in names.split()]
    for key in _MATRICES:
        value = record.get(key)
        if value is None or (isinstance(value, dict) and "data" not in map(_key, value)):
            continue
        numbers = _numbers(value)
        if len(numbers) == 4 and key == "intrinsics":  # Kalibr
            return numbers.tolist()
        if len(numbers) == 16 and np.array_equal(numbers[12:], [0, 0, 0, 1]) and not numbers[3:12:4].any():
            numbers = numbers.reshape(4, 4)[:3, :3].ravel()  # ScanNet
        if len(numbers) != 9:
            raise InputError(f"has a camera matrix of {len(numbers)} numbers, not 9; check it")
        matrix = numbers.reshape(3, 3)
        matrix = matrix.T if matrix[2, :2].any() else matrix  # Open3D and MATLAB store it by columns
        if (
            not np.allclose([matrix[1, 0], *matrix[2]], [0, 0, 0, 1])
            or abs(matrix[0, 1]) > 0.002 * matrix[0, 0]
        ):
            raise InputError(
                "has a camera matrix that is not [fx 0 cx; 0 fy cy; 0 0 1]; calibrate without skew"
            )
        return matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    return None


def _size(record: Record) -> tuple[int, int] | tuple[None, None]:
    width, height = (
        _first(record, (side, f"image{side}", f"camera{side}", f"img{side}", side[0]))
        for side in ("width", "height")
    )
    if (
        width is None
        and (pair := _first(record, ("resolution", "cameraresolution", "imagesize"))) is not None
    ):
        width, height = _numbers(pair)
    if width is None or height is None or not _number(width):
        return None, None
    return int(_number(width)), int(_number(height))


def _lens(record: Record) -> Record:
    lens = _lens_model(record)
    for key in record:  # dropping what is not understood would bend every pose
        if "distortion" in key and key not in _MODEL_KEYS and not _COEFFICIENTS.fullmatch(key):
            raise InputError(
                f"has the unknown entry {key!r:.40}; give distortion_coefficients in OpenCV's order"
            )
    listed = _first(record, tuple(filter(_COEFFICIENTS.fullmatch, record)))
    if isinstance(listed, dict) and "k1" in map(_key, listed):
        record, listed = record | {_key(key): value for key, value in listed.items()}, None
    if listed == "" or (listed is None and "distortionmodel" in record and "cameramatrix" in record):
        raise InputError("is cut off (its distortion coefficients are missing); copy it again")
    if listed is not None:
        coefficients = _numbers(listed).tolist()
    else:
        names = ("k1 k2 k3 k4" if lens == "fisheye" else "k1 k2 p1 p2 k3 k4 k5 k6").split()
        coefficients = [_number(_first(record, (name, f"camera{name}")) or 0) for name in names]
    usual = 4 if lens == "fisheye" else 5
    if (listed is None or lens == "fisheye") and not any(coefficients[usual:]):
        coefficients = coefficients[:usual]
    if lens == "brown" and not any(coefficients):
        coefficients = []
    return {"lens": lens, "distortion": tuple(coefficients)}


def _lens_model(record: Record) -> str:
    lenses = {"fisheye"} if str(record.get("fisheyemodel", "")).lower() in ("1", "true") else set()
    for key in _MODEL_KEYS:
        name = _key(record.get(key) or "").removeprefix("rs2").removeprefix("distortion")
        if name.isdigit() and ("ppx" in record or "coeffs" in record) and int(name) < len(_REALSENSE_MODELS):
            name = _REALSENSE_MODELS[int(name)]
        if name not in _LENSES:
            raise InputError(
                f"has the unknown lens model {record[key]!r:.40}; "
                "calibrate with OpenCV's standard or fisheye model"
            )
        lenses.add(_LENSES[name])
    return "fisheye" if "fisheye" in lenses else "brown"


def _depth_scale(record: Record) -> float | None:
    """Metres a count. Three conventions share one key, so a value that is odd for its own is not taken."""
    if (value := _first(record, ("depthscale", "depthunits"))) is None:
        return None
    value = _number(value)
    if "ppx" in record:  # RealSense: metres a count
        return value if 0 < value <= 0.01 else None
    if "intrinsicmatrix" in record:  # Open3D: counts a metre
        return 1 / value if value >= 100 else None
    return value / 1000 if 0.01 < value <= 10 else None  # BOP: millimetres a count
