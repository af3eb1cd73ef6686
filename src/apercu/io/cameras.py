"""Camera files of OpenCV, ROS, Kalibr, RealSense, Open3D and BOP, in JSON, YAML or XML."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.io.files import parsed_json, reading

CAMERA_SUFFIXES = frozenset({".json", ".yml", ".yaml", ".xml"})
MAX_CAMERA_BYTES = 16 << 20

# Keys and names are compared in lower case, with only their letters and digits.
_MATRICES = ("cameramatrix", "intrinsicmatrix", "camk", "k", "intrinsics", "intrinsic", "mtx", "matrix")
_COEFFICIENTS = (
    *("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distcoefs", "distcoef"),
    *("distortionparameters", "distortion", "coeffs", "dist", "d", "camdist"),
)
_MODEL_KEYS = ("distortionmodel", "lens", "model", "cameramodel", "modeltype", "cameratype")
_LENSES = {
    **dict.fromkeys(("brown", "plumbbob", "rationalpolynomial", "radtan", "radialtangential"), "brown"),
    **dict.fromkeys(("brownconrady", "opencv", "fullopencv", "pinhole", "none", ""), "brown"),
    # librealsense projects through both as OpenCV does, but for a second-order change in the tangential terms.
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
    """`size` is the (width, height) of the camera's images, for a file that does not give it."""
    return camera_of(read_calibration(path), size, path)


def camera_of(calibration: Record, size: tuple[int, int] | None, path: PathLike) -> Camera:
    if calibration["width"] is None:
        if size is None:
            raise InputError(f"{path}: gives no image size; pass size=(width, height), or use read_frame")
        calibration = calibration | {"width": size[0], "height": size[1]}
    return Camera(**calibration)


def read_calibration(path: PathLike) -> Record:
    """The arguments of a `Camera`, with None for a size that the file does not give."""
    with reading(path, "a camera file", MAX_CAMERA_BYTES) as file:
        found = dict(_calibrations(_document(file), "", 3))
        if not found:
            raise InputError(
                "is cut off or not a camera file (it has no camera matrix, nor fx, fy, cx and cy)"
            )
        first = next(iter(found.values()))
        if any(other != first for other in found.values()):
            raise InputError(
                f"holds several cameras ({', '.join(found)[:80]}); save the one that you need alone"
            )
        Camera(**first | {"width": first["width"] or 1, "height": first["height"] or 1})  # checks the values
        return first


def _document(file: Path) -> Any:
    text = file.read_text("utf-8-sig", "replace").strip()
    if "\0" in text:
        raise InputError("is not a camera file in plain text (it is binary, or UTF-16); save it as UTF-8")
    if text.startswith("<"):
        return _xml(text)
    if text.startswith(("{", "[")):
        return parsed_json(text)
    if re.fullmatch(r"[-+.,\deE\s]+", text):  # a bare matrix, as NumPy saves it
        return {"K": text}
    import yaml

    # OpenCV's first line and its tags are not YAML. The base loader reads every value as text.
    text = re.sub(r"(?m)^%YAML.*|!!opencv-\w+", "", text).expandtabs(2)
    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader) if text.count("[") < 1000 else yaml.BaseLoader
        return next((document for document in yaml.load_all(text, loader) if document), None)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(
            f"is cut off or not a camera file (its YAML breaks at line {line}); check it"
        ) from error


def _xml(text: str) -> Any:
    from xml.etree import ElementTree

    def plain(node: Any) -> Any:
        return {child.tag: plain(child) for child in node} if len(node) else (node.text or "").strip(' \n"')

    return plain(ElementTree.fromstring(text))


def _key(name: Any) -> str:
    return re.sub(r"[^a-z0-9]", "", str(name).lower())


def _calibrations(
    node: Any, name: str, levels: int, outer: Record | None = None
) -> Iterator[tuple[str, Record]]:
    """The cameras in a document, by the keys that lead to them."""
    if not isinstance(node, dict):
        return
    record = {_key(key): value for key, value in node.items()}
    if (intrinsics := _intrinsics(record)) is not None:
        around = (outer or {}) | record
        width, height = _size(around)
        rest = {"width": width, "height": height, "depth_scale": _depth_scale(around)}
        yield name, dict(zip(("fx", "fy", "cx", "cy"), intrinsics, strict=True)) | rest | _lens(around)
    elif levels:
        for key, child in node.items():
            yield from _calibrations(child, f"{name}.{key}".lstrip("."), levels - 1, record)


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
    return np.array(value, float).ravel()


def _first(record: Record, keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _intrinsics(record: Record) -> list[float] | None:
    for names in ("fx fy cx cy", "fx fy ppx ppy", "flx fly cx cy", "camerafx camerafy cameracx cameracy"):
        if all(name in record for name in names.split()):
            return [float(record[name]) for name in names.split()]
    for key in _MATRICES:
        value = record.get(key)
        if value is None or (isinstance(value, dict) and "data" not in map(_key, value)):
            continue
        numbers = _numbers(value)
        if len(numbers) == 4 and key == "intrinsics":  # Kalibr
            return numbers.tolist()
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
    if width is None or height is None or not float(width):
        return None, None
    return int(float(width)), int(float(height))


def _lens(record: Record) -> Record:
    listed = _first(record, _COEFFICIENTS)
    if isinstance(listed, dict) and "k1" in listed:
        record, listed = record | listed, None
    coefficients = [] if listed is None else _numbers(listed).tolist()
    lens = "fisheye" if str(record.get("fisheyemodel", "")).lower() in ("1", "true") else "brown"
    for key in _MODEL_KEYS:
        if key not in record:
            continue
        name = _key(record[key]).removeprefix("rs2").removeprefix("distortion")
        if "ppx" in record and name.isdigit() and int(name) < len(_REALSENSE_MODELS):
            name = _REALSENSE_MODELS[int(name)]
        if name not in _LENSES:
            raise InputError(
                f"has the unknown lens model {str(record[key])[:40]!r}; "
                "calibrate with OpenCV's standard or fisheye model"
            )
        lens = "fisheye" if _LENSES[name] == "fisheye" else lens
    if listed is None:
        names = ("k1 k2 k3 k4" if lens == "fisheye" else "k1 k2 p1 p2 k3 k4 k5 k6").split()
        coefficients = [float(_first(record, (name, f"camera{name}")) or 0) for name in names]
        if lens == "brown" and not any(coefficients[5:]):
            coefficients = coefficients[:5] if any(coefficients) else []
    if lens == "fisheye" and not any(coefficients[4:]):
        coefficients = coefficients[:4]
    return {"lens": lens, "distortion": tuple(coefficients)}


def _depth_scale(record: Record) -> float | None:
    """Metres a count. Three conventions share one key, so a value that is odd for its own is not taken."""
    if (value := _first(record, ("depthscale", "depthunits"))) is None:
        return None
    value = float(value)
    if "ppx" in record:  # RealSense: metres a count
        return value if 0 < value <= 0.01 else None
    if "intrinsicmatrix" in record:  # Open3D: counts a metre
        return 1 / value if value >= 100 else None
    return value / 1000 if 0.01 < value <= 10 else None  # BOP: millimetres a count
