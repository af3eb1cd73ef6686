"""Checks on a saved model and its look, since kernels trust the shapes and ranges of their arrays."""

from typing import Any

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.io.strategies import conforms, require
from apercu.pose.model import Model

_FARTHEST = 1e12  # no sound length, pixel or count is larger


def check_model(model: Model) -> None:
    require(conforms((model.name, model.one_sided, model.symmetry.spherical), tuple[str, bool, bool]))
    _array(model.centre, "f8", 3)
    _array(model.mesh.vertices, "f8", None, 3)
    require(model.diameter > 1e-9, np.abs(model.mesh.centre).max() < 0.01 * model.diameter)
    _poses(model.symmetry.discrete)


def check_look(model: Model, sense_name: str, look: Document) -> None:
    {"depth": _check_depth_look, "photo": _check_photo_look}[sense_name](model, look)


def _array(value: Any, dtype: str, *shape: int | None) -> Array:
    require(isinstance(value, np.ndarray) and value.dtype == dtype and value.ndim == len(shape))
    require(*(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True)))
    require(value.dtype.kind in "bu" or (np.abs(value) < _FARTHEST).all())
    return value


def _poses(value: Any) -> Array:
    rotations = _array(value, "f8", None, 4, 4)[:, :3, :3]
    require(np.allclose(rotations @ rotations.mT, np.eye(3), atol=0.05))
    return value


def _table(table: Document, **columns: tuple[Any, ...]) -> None:
    """Each column is given as its type and the shape of one row."""
    count = len(table[next(iter(columns))])
    for name, (dtype, *shape) in columns.items():
        _array(table[name], dtype, count, *shape)


def _within(points: Array, model: Model) -> bool:
    return bool((np.abs(points) <= model.diameter).all())


def _check_depth_look(model: Model, look: Document) -> None:
    from apercu.pose.depth.target import SAMPLES

    samples, light = _array(look["samples"], "f4", SAMPLES, 6), Mesh(**look["light"])
    require(_within(samples[:, :3], model), np.allclose(np.linalg.norm(samples[:, 3:], axis=1), 1, atol=0.01))
    require(_within(light.vertices, model), light.diameter > 0.1 * model.diameter, light.area_vectors.any())
    require(
        len(_poses(look["rests"])), len(_array(look["ups"], "f8", None, 3)), conforms(look["lopsided"], bool)
    )
    if look["colors"] is not None:
        _array(look["colors"], "u1", SAMPLES, 3)
    if "painted" in look:
        require(_array(look["painted"], "?", SAMPLES).any())


def _check_photo_look(model: Model, look: Document) -> None:
    from apercu.pose.photo.landmarks import PROBES
    from apercu.pose.photo.target import Target

    point, number, index, flag = ("f4", 3), ("f4",), ("i8",), ("?",)
    _table(look["wire_frame"], ends=("f8", 2, 3), normals=("f8", 2, 3), kinds=index, curves=index)
    landmarks, patches, keys = look["landmarks"], look["patches"], look["key_points"]
    _table(
        landmarks, model_from_landmark=("f8", 4, 4), arms=("f8", 2), round=flag, probes=("f4", PROBES, 4, 3)
    )
    _array(look["repeats"], "f8", None, 4, 4)
    require(isinstance(look["views"], list), isinstance(patches, dict), isinstance(keys, dict))
    for view in look["views"]:
        require(
            _array(view["grey"], "u1", None, None).size, _array(view["intrinsics"], "f8", 4)[:2].min() > 0
        )
        require(_poses(view["pose"][None]).size, view["frame_side"] > 0, conforms(view["group"], str | None))
    if patches or keys:
        _table(patches, point=point, normal=point, lifted=point, triangulated=flag, rank=number, view=index)
        _table(keys, point=point, sight=point, tangent=point, size=number, descriptor=("u1", 128))
        _table(keys, point=point, view=index, group=index, fine=flag)
        require(np.isin(np.r_[patches["view"], keys["view"]], range(len(look["views"]))).all())
    require(0 <= Target.of(look).repeated < _FARTHEST)
