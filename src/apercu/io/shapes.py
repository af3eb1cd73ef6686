"""Meshes and clouds, from files or from the objects that users already hold."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.io.files import MAX_POINTS, reading, within_limit
from apercu.io.formats import Stored
from apercu.io.units import meanings, metres_per

# The module in `formats` that reads each ending.
FORMATS = {
    **{f".{name}": name for name in ("ply", "obj", "stl", "off", "gltf", "step", "pcd", "las", "npy", "xyz")},
    **dict.fromkeys((".pts", ".csv", ".tsv", ".txt", ".asc", ".xyzn", ".xyzrgb"), "xyz"),
    ".glb": "gltf",
    ".stp": "step",
    ".laz": "las",
}
SHAPE_SUFFIXES = frozenset(FORMATS)


def read_stored(path: PathLike) -> Stored:
    with reading(path, "a mesh or a point cloud") as file:
        if file.suffix.lower() not in FORMATS:
            raise InputError(f"is not named as a mesh or a point cloud; give one of: {' '.join(FORMATS)}")
        stored = import_module(f"apercu.io.formats.{FORMATS[file.suffix.lower()]}").read(file)
        points = points_of(stored.shape)
        within_limit(len(points), MAX_POINTS, "points")
        if not np.isfinite(points[:1000]).all(axis=1).any() and not np.isfinite(points).all(axis=1).any():
            raise InputError("has no finite points; export it again")
        return stored


def read_shape(path: PathLike) -> Mesh | Cloud:
    """A mesh, or a cloud if the file has only points, in the file's own units (STEP gives metres)."""
    return read_stored(path).shape


def read_mesh(path: PathLike, units: str | None = None) -> Mesh:
    """A mesh in metres. `units` is that of the file's numbers; GLB and STEP state their own.

    Vertices and faces keep the file's order. A file of points alone gives a mesh with no faces.
    """
    shape = as_metric_shape(path, units)
    if isinstance(shape, Mesh):
        return shape
    finite = np.isfinite(shape.points).all(axis=1)
    return Mesh(shape.points[finite], colors=None if shape.colors is None else shape.colors[finite])


def read_cloud(path: PathLike, units: str | None = None) -> Cloud:
    """A cloud in metres, in the file's order, with any NaN kept. A mesh gives its vertices."""
    shape = as_metric_shape(path, units)
    return shape if isinstance(shape, Cloud) else Cloud(shape.vertices, shape.colors)


def as_shape(value: Any, units: str | None = None) -> Mesh | Cloud:
    """A path, (n, 3) points, or an apercu, trimesh or Open3D object.

    Without `units` the numbers stay as they are. With `units` the result is in metres.
    """
    if units is not None:
        return as_metric_shape(value, units)
    return read_shape(value) if isinstance(value, str | os.PathLike) else _held(value)


def as_metric_shape(value: Any, units: str | None = None) -> Mesh | Cloud:
    """Like `as_shape`, but always in metres: a file must state its unit or be given one."""
    given = None if units is None else np.full(3, metres_per(units))
    if not isinstance(value, str | os.PathLike):
        return _held(value) if given is None else _scaled(_held(value), given)
    stored = read_stored(value)
    if given is not None and not stored.is_cad:
        return _scaled(stored.shape, given)
    if stored.metres_per_unit is None:
        length = float(np.ptp(bounds_of(stored.shape), axis=0).max())
        raise InputError(
            f"{value}: does not state its unit; give --units (units= in Python). "
            f"Its longest side would be, in {meanings(length)}"
        )
    return _scaled(stored.shape, np.array(stored.metres_per_unit))


def shape_files(folder: PathLike) -> list[Path]:
    """The meshes and clouds in a folder, by name. Hidden files are left out."""
    files = (file for file in Path(folder).iterdir() if file.suffix.lower() in FORMATS and file.is_file())
    return sorted(file for file in files if not file.name.startswith("."))


def points_of(shape: Mesh | Cloud) -> Array:
    return shape.vertices if isinstance(shape, Mesh) else shape.points


def bounds_of(shape: Mesh | Cloud) -> Array:
    """(2, 3) least and greatest coordinates of the finite points."""
    points = points_of(shape)
    finite = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])
    return np.array([[(kept := axis[finite]).min(), kept.max()] for axis in points.T]).T


def _scaled(shape: Mesh | Cloud, factors: Array) -> Mesh | Cloud:
    if (factors == 1).all():
        return shape
    if isinstance(shape, Mesh):
        return replace(shape, vertices=shape.vertices * factors)
    viewpoint = None if shape.viewpoint is None else shape.viewpoint * factors
    return replace(shape, points=shape.points * factors, viewpoint=viewpoint)


def _held(value: Any) -> Mesh | Cloud:
    if isinstance(value, Mesh | Cloud):
        return value
    if hasattr(value, "to_legacy"):  # Open3D's tensor geometry
        value = value.to_legacy()
    if hasattr(value, "geometry") and hasattr(value, "graph"):
        from apercu.io.trimeshes import shape_of_scene

        return shape_of_scene(value)
    if hasattr(value, "vertices") and hasattr(value, "visual"):
        from apercu.io.trimeshes import shape_of_trimesh

        return shape_of_trimesh(value)
    if hasattr(value, "vertices") and hasattr(value, "triangles"):
        colors = _attribute(value, "vertex_colors")
        return Mesh(np.array(value.vertices), np.reshape(value.triangles, (-1, 3)), colors=colors)
    if hasattr(value, "points") and hasattr(value, "lines") and hasattr(value, "has_lines"):
        return Mesh(np.array(value.points), edges=np.reshape(value.lines, (-1, 2)))
    if hasattr(value, "points"):
        return Cloud(np.array(value.points), _attribute(value, "colors"), _attribute(value, "normals"))
    from apercu.io.formats.npy import cloud_of_array

    try:
        array = np.asarray(value.cpu().numpy() if hasattr(value, "cpu") else value)  # a tensor
    except (TypeError, ValueError, RuntimeError):
        array = np.asarray(None)
    if array.dtype == object:
        raise InputError(
            "a shape is a path, (n, 3) points, or a trimesh or Open3D object, not this "
            + type(value).__name__
        )
    return cloud_of_array(array)


def _attribute(geometry: Any, name: str) -> Array | None:
    """Open3D holds an empty array for what it lacks."""
    values = getattr(geometry, name, None)
    return None if values is None or not len(values) else np.array(values)
