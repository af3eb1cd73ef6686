"""Reading a BOP folder. Nothing but its listing is read until it is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import checked_pose, pose_from
from apercu.io.bop.layout import (
    MODEL_FOLDERS,
    Record,
    model_files,
    model_infos,
    numbered_records,
    object_name,
)
from apercu.io.images import depth_of, read_counts, read_photo
from apercu.io.shapes import read_mesh

_MAX_STRETCH = 0.05  # published annotations are not all exact rotations
_IMAGE_ENDINGS = (".png", ".jpg", ".tif", ".jpeg", ".tiff")


@dataclass(frozen=True)
class Model:
    obj_id: int
    path: Path
    info: Record = field(repr=False)  # its record in models_info.json, in millimetres, or {}

    @cached_property
    def mesh(self) -> Mesh:
        return read_mesh(self.path, units="mm")


@dataclass(frozen=True)
class Scene:
    folder: Path

    @property
    def scene_id(self) -> int:
        return int(name) if (name := self.folder.resolve().name).isdecimal() else 0

    @cached_property
    def views(self) -> list["View"]:
        cameras = numbered_records(self.folder / "scene_camera.json")
        truths, infos = (
            numbered_records(file) if file.exists() else {}
            for file in (self.folder / "scene_gt.json", self.folder / "scene_gt_info.json")
        )
        return [View(self, n, cameras[n], truths.get(n), infos.get(n)) for n in sorted(cameras)]


@dataclass(frozen=True, eq=False)
class View:
    """One image of a scene. Its pixels are read only by `frame`."""

    scene: Scene
    image_id: int
    _camera: Record = field(repr=False)
    _truth: list[Record] | None = field(repr=False)
    _info: list[Record] | None = field(repr=False)

    @property
    def scene_id(self) -> int:
        return self.scene.scene_id

    @property
    def is_annotated(self) -> bool:
        return self._truth is not None

    @cached_property
    def poses(self) -> dict[str, list[Array]]:
        """The camera-from-model pose of each instance, by object."""
        poses: dict[str, list[Array]] = {}
        with self._blaming("scene_gt.json"):
            for record in self._truth or []:
                shift = np.array(record["cam_t_m2c"], float).reshape(3) / 1000
                left, stretch, right = np.linalg.svd(np.reshape(record["cam_R_m2c"], (3, 3)))
                if np.abs(stretch - 1).max() > _MAX_STRETCH:
                    raise InputError("has a cam_R_m2c that is not a rotation; mend it")
                pose = checked_pose(pose_from(left @ right, shift), "each pose")
                poses.setdefault(object_name(int(record["obj_id"])), []).append(pose)
        return poses

    @cached_property
    def visible_fractions(self) -> dict[str, list[float]]:
        """In the order of `poses`. Without scene_gt_info.json, every instance counts as wholly visible."""
        fractions: dict[str, list[float]] = {name: [] for name in self.poses}
        truth = self._truth or []
        with self._blaming("scene_gt_info.json"):
            for record, info in zip(truth, self._info or [{}] * len(truth), strict=bool(truth)):
                fractions[object_name(int(record["obj_id"]))].append(float(info.get("visib_fract", 1)))
        return fractions

    @property
    def color_path(self) -> Path | None:
        return self._image("rgb") or self._image("gray")

    @property
    def depth_path(self) -> Path | None:
        return self._image("depth")

    def frame(self, *, depth: bool = True, color: bool = True) -> Frame:
        """Reads those of the two images that are asked for and that the scene has."""
        images: dict[str, Any] = {}
        if color and (path := self.color_path):
            images["color"] = read_photo(path).stored
        if depth and (path := self.depth_path):
            with self._blaming("scene_camera.json"):
                if "depth_scale" not in self._camera:
                    raise InputError("has no depth_scale; add it, in millimetres a count")
                scale = float(self._camera["depth_scale"]) / 1000
            images["depth"] = depth_of(read_counts(path), scale, path)
        if not images:
            kinds = " or ".join(["depth"] * depth + ["rgb", "gray"] * color)
            raise InputError(
                f"{self.scene.folder}: has no image {self.image_id:06d} in {kinds}; copy it again"
            )
        height, width = images.get("depth", images.get("color", np.empty((0, 0)))).shape[:2]
        with self._blaming("scene_camera.json"):
            (fx, _, cx), (_, fy, cy), _ = np.reshape(self._camera["cam_K"], (3, 3))
            return Frame(camera=Camera(fx=fx, fy=fy, cx=cx, cy=cy, width=width, height=height), **images)

    def _image(self, kind: str) -> Path | None:
        files = (self.scene.folder / kind / f"{self.image_id:06d}{ending}" for ending in _IMAGE_ENDINGS)
        return next((file for file in files if file.is_file()), None)

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            cause = (
                error
                if isinstance(error, InputError)
                else f"is not as BOP defines it ({error!r:.80}); mend it"
            )
            raise InputError(f"{self.scene.folder / name}: image {self.image_id}: {cause}") from error


@dataclass(frozen=True)
class Dataset:
    folder: Path
    models: dict[str, Model]  # by names such as "obj_000001"
    splits: dict[str, list[Scene]]  # by folder name, such as "train_pbr" or "test"

    def scenes(self, split: str | None = None) -> list[Scene]:
        """The scenes of one split, or of all. "test" also finds a lone "test_primesense"."""
        if split is None:
            return [scene for scenes in self.splits.values() for scene in scenes]
        names = [split] if split in self.splits else [n for n in self.splits if n.startswith(f"{split}_")]
        if len(names) != 1:
            raise InputError(
                f"{self.folder}: has no split {split!r}; choose from: {', '.join(self.splits) or 'none'}"
            )
        return self.splits[names[0]]

    def views(self, split: str | None = None) -> list[View]:
        return [view for scene in self.scenes(split) for view in scene.views]


def read_bop(path: PathLike) -> Dataset:
    """A data set's folder, or that of one split or one scene, whose models are then found above it."""
    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f"{path}: is not a folder; give a BOP data set, or one of its scenes")
    try:
        if _is_scene(folder):
            split = folder.resolve().parent
            return Dataset(folder, _models(split.parent), {split.name: [Scene(folder)]})
        if scenes := _scenes(folder):
            return Dataset(
                folder, _models(folder) or _models(folder.resolve().parent), {folder.resolve().name: scenes}
            )
        splits = {child.name: scenes for child in _folders(folder) if (scenes := _scenes(child))}
        models = _models(folder)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}); check the path") from error
    if not splits and not models:
        raise InputError(
            f"{path}: is not a BOP folder (it has no models/obj_*.ply or scene_camera.json); check it"
        )
    return Dataset(folder, models, splits)


def is_bop(path: PathLike) -> bool:
    """Whether a folder is laid out like a data set, a split or a scene."""
    patterns = ("scene_camera.json", "*/scene_camera.json", "*/*/scene_camera.json", "models*/obj_*.*")
    return any(next(Path(path).glob(pattern), None) for pattern in patterns)


def _is_scene(folder: Path) -> bool:
    return (folder / "scene_camera.json").exists()


def _folders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))


def _scenes(split: Path) -> list[Scene]:
    return [Scene(child) for child in _folders(split) if _is_scene(child)]


def _models(root: Path) -> dict[str, Model]:
    for name in MODEL_FOLDERS:
        if files := model_files(root / name):
            infos = model_infos(root / name)
            return {object_name(n): Model(n, file, infos.get(n, {})) for n, file in sorted(files.items())}
    return {}
