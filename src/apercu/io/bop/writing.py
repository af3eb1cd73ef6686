"""Adding an annotated frame to a BOP folder, and BOP's table of results."""

import json
import math
import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import checked_pose
from apercu.io.bop.dataset import Scene, View
from apercu.io.bop.layout import MODEL_FOLDERS, Record, model_files, model_infos, object_id, object_name
from apercu.io.images import write_png
from apercu.io.shapes import read_mesh
from apercu.io.writers import write_shape


def add_frame(
    folder: PathLike,
    frame: Frame,
    poses: Mapping[str, Sequence[Array]],
    *,
    models: Mapping[str, Mesh] | None = None,
    split: str = "train",
) -> View:
    """Adds a frame, and any of `models` that are new, to a data set, which is made if need be.

    A name is BOP's ("obj_000001") or the "name" of a record in models_info.json. The frame becomes a scene of
    its own, which appears whole or not at all, so no file of an earlier frame is ever rewritten.
    """
    root = Path(folder)
    if frame.camera is None:
        raise InputError("a BOP folder holds images with their camera, not clouds; give depth or a photo")
    if (root / "scene_camera.json").exists() or any(root.glob("*/scene_camera.json")):
        raise InputError(f"{folder}: is a part of a BOP data set; give the folder that holds its splits")
    if Path(split).name != split or split.startswith(".") or not split:
        raise InputError(f"a split's name must be a plain folder name, not {split!r}")
    rigid = [(name, checked_pose(pose, f"the pose of {name}")) for name in poses for pose in poses[name]]
    draft = root / split / f".apercu-{secrets.token_hex(6)}.part"
    try:
        ids = _registered(root, list(poses), models or {})
        truth = [{"obj_id": ids[name], **_pose_record(pose)} for name, pose in rigid]
        draft.mkdir(parents=True)
        camera = {"cam_K": frame.camera.matrix.ravel().tolist(), **_write_images(draft, frame)}
        _write_json(draft / "scene_gt.json", {"0": truth})
        _write_json(draft / "scene_camera.json", {"0": camera})
        return Scene(_published(draft)).views[0]
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another place") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _published(draft: Path) -> Path:
    """Renames a draft to the next free number. Renaming fails if another process has just taken that."""
    while True:
        taken = [int(child.name) for child in draft.parent.iterdir() if child.name.isdecimal()]
        scene = draft.with_name(f"{max(taken, default=0) + 1:06d}")
        try:
            return draft.rename(scene)
        except OSError:
            if not scene.exists():
                raise


def _pose_record(pose: Array) -> Record:
    return {"cam_R_m2c": pose[:3, :3].ravel().tolist(), "cam_t_m2c": (pose[:3, 3] * 1000).tolist()}


def _write_json(path: Path, table: Any) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(table, indent=1).encode())


def _write_images(scene: Path, frame: Frame) -> Record:
    if frame.color is not None:
        (scene / "rgb").mkdir()
        write_png(scene / "rgb" / "000000.png", frame.color)
    if frame.depth is None:
        return {}
    (scene / "depth").mkdir()
    depth_mm = frame.depth.astype(float) * 1000
    step_mm = 10.0 ** math.ceil(math.log10(max(depth_mm.max(), 1) / 65535))  # the finest that 16 bits allow
    write_png(scene / "depth" / "000000.png", np.rint(depth_mm / step_mm).astype(np.uint16))
    return {"depth_scale": step_mm}


def _registered(root: Path, names: list[str], models: Mapping[str, Mesh]) -> dict[str, int]:
    """The number of each named object. New models are written, and known ones must not have changed."""
    folder = next((root / name for name in MODEL_FOLDERS if model_files(root / name)), root / "models")
    files, infos = model_files(folder), model_infos(folder)
    labelled = {info["name"]: number for number, info in infos.items() if isinstance(info.get("name"), str)}
    names = list(dict.fromkeys([*names, *models]))
    ids = {name: number for name in names if (number := labelled.get(name, object_id(name))) is not None}
    for name in names:
        ids.setdefault(name, max([0, *files, *infos, *ids.values()]) + 1)
        if ids[name] not in files and name not in models:
            raise InputError(f"{root}: has no model {name!r}; give its mesh")
        if (
            ids[name] in files
            and name in models
            and not _is_same(read_mesh(files[ids[name]], "mm"), models[name])
        ):
            raise InputError(
                f"{files[ids[name]]}: is another shape than this {name!r}; use another name or folder"
            )
    if new := [name for name in names if ids[name] not in files]:
        folder.mkdir(parents=True, exist_ok=True)
        meshes = {name: models[name].scaled(1000) for name in new}
        records = {
            ids[name]: _model_record(name, mesh) | infos.get(ids[name], {}) for name, mesh in meshes.items()
        }
        _write_json(
            folder / "models_info.json", infos | records
        )  # first, so that a retry finds the same numbers
        for name, mesh in meshes.items():
            write_shape(folder / f"{object_name(ids[name])}.ply", mesh)
    return ids


def _is_same(a: Mesh, b: Mesh) -> bool:
    """Whether a pose of one is a pose of the other. A thinned copy passes."""
    bounds = [np.r_[mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)] for mesh in (a, b)]
    return np.allclose(bounds[0], bounds[1], rtol=0, atol=0.005 * a.diameter)


def _model_record(name: str, mesh_mm: Mesh) -> Record:
    record: Record = {"name": name, "diameter": mesh_mm.diameter}
    for axis, values in zip("xyz", mesh_mm.vertices.T, strict=True):
        record |= {f"min_{axis}": float(values.min()), f"size_{axis}": float(np.ptp(values))}
    return record


@dataclass(frozen=True)
class Estimate:
    scene_id: int
    image_id: int
    name: str  # such as "obj_000001"
    score: float
    camera_from_model: Array
    seconds: float = -1  # for all the objects of its image; BOP takes -1 as unknown


def write_results(path: PathLike, estimates: Iterable[Estimate]) -> None:
    """The CSV that bop_toolkit scores. It expects a name of the form METHOD_DATASET-SPLIT.csv."""
    lines = ["scene_id,im_id,obj_id,score,R,t,time"]
    for estimate in estimates:
        if (number := object_id(estimate.name)) is None:
            raise InputError(f"{path}: BOP's results need names such as obj_000001, not {estimate.name!r}")
        rotation, shift = (
            " ".join(map(str, part)) for part in _pose_record(estimate.camera_from_model).values()
        )
        cells = (
            estimate.scene_id,
            estimate.image_id,
            number,
            estimate.score,
            rotation,
            shift,
            estimate.seconds,
        )
        lines.append(",".join(map(str, cells)))
    with replacing(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())
