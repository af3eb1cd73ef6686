"""What a file holds, in its own units."""

from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import read_kind
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.io.cameras import CAMERA_SUFFIXES, file_and_choice, read_calibration
from apercu.io.files import reading
from apercu.io.formats.npy import MAX_COLUMNS, mapped
from apercu.io.images import IMAGE_SUFFIXES, is_deep, opened, read_counts, read_photo
from apercu.io.shapes import SHAPE_SUFFIXES, bounds_of, read_stored
from apercu.io.units import METRES_PER

Facts = dict[str, Any]


def summary(path: PathLike) -> Facts:
    if Path(path).is_dir():
        return _dataset(path)
    if file_and_choice(path)[1]:
        return _camera(path)
    with reading(path, "a file of a known kind") as file:
        suffix, describe = file.suffix.lower(), _saved
        if suffix == ".npy":
            shape = mapped(file).shape
            is_image = (len(shape) == 2 or shape[2:] == (1,)) and shape[1] > MAX_COLUMNS
            describe = _depth if is_image else _shape
        elif suffix in IMAGE_SUFFIXES:
            with opened(file) as image:
                describe = _depth if is_deep(image) else _image
        elif suffix in SHAPE_SUFFIXES:
            describe = _text if suffix == ".txt" or file.name.lower().endswith("metadata.csv") else _shape
        elif suffix in CAMERA_SUFFIXES:
            describe = _camera
        elif suffix == ".raw":
            raise InputError("does not state its size; give it to `apercu locate`, with its --camera")
        elif suffix != ".apercu":
            known = " ".join(sorted(SHAPE_SUFFIXES | IMAGE_SUFFIXES | CAMERA_SUFFIXES | {".apercu"}))
            raise InputError(f"is of no kind that apercu reads; give one of: {known}")
    return describe(path)


def _text(path: PathLike) -> Facts:
    """A bare camera matrix is also three points, and the likelier of the two."""
    try:
        return _camera(path)
    except InputError:
        return _shape(path)


def _shape(path: PathLike) -> Facts:
    stored = read_stored(path)
    shape, bounds = stored.shape, bounds_of(stored.shape)
    facts: Facts
    if isinstance(shape, Mesh):
        facts = {
            "kind": "cad" if stored.is_cad else "mesh",
            "vertices": len(shape.vertices),
            "triangles": len(shape.faces),
            "edges": len(shape.edges),
            "area": np.linalg.norm(shape.area_vectors, axis=1).sum(),
            "texture": shape.texture is not None,
        }
    else:
        facts = {
            "kind": "cloud",
            "points": len(shape.points),
            "finite_points": np.isfinite(shape.points).all(axis=1).sum(),
            "normals": shape.normals is not None,
            "viewpoint": shape.viewpoint,
        }
    metres = stored.metres_per_unit[0] if stored.metres_per_unit else np.nan
    unit = next((name for name, size in METRES_PER.items() if abs(metres / size - 1) < 1e-7), None)
    facts |= {
        "colors": shape.colors is not None,
        "unit": unit,
        "bounds": bounds,
        "size": np.ptp(bounds, axis=0),
    }
    return facts | {"bounds_mm": bounds * 1000} if stored.is_cad else facts


def _size(pixels: Array) -> Facts:
    return {"width": pixels.shape[1], "height": pixels.shape[0]}


def _depth(path: PathLike) -> Facts:
    counts = read_counts(path)
    measured = counts[(counts > 0) & (counts < np.inf)]
    return {
        "kind": "depth",
        **_size(counts),
        "dtype": counts.dtype.name,
        "zero_pixels": counts.size - measured.size,
        "min_nonzero": measured.min() if measured.size else None,
        "max": measured.max(initial=0),
    }


def _image(path: PathLike) -> Facts:
    photo = read_photo(path)
    return {
        "kind": "image",
        **_size(photo.upright),
        "exif_orientation": photo.orientation,
        "exif_focal_px": photo.focal_px,
    }


def _camera(path: PathLike) -> Facts:
    facts = {"kind": "camera", **read_calibration(path)}
    facts["metres_per_count"] = facts.pop("depth_scale")
    if facts["lens"] == "brown":
        facts["distortion"] += (0.0,) * (5 - len(facts["distortion"]))
    return facts


def _saved(path: PathLike) -> Facts:
    kind, version = read_kind(path)
    return {"kind": "saved", "holds": kind, "format_version": version}


def _dataset(path: PathLike) -> Facts:
    from apercu.io.bop import read_bop

    dataset = read_bop(path)
    splits = {}
    for name, scenes in dataset.splits.items():
        views = dataset.views(name)
        splits[name] = {
            "scenes": len(scenes),
            "frames": len(views),
            "annotated": sum(view.is_annotated for view in views),
            "depth": any(view.depth_path for view in views),
            "color": any(view.color_path for view in views),
        }
    return {"kind": "bop", "models": list(dataset.models), "splits": splits}
