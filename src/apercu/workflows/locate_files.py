"""Files that steer a search: a mask, and the answers of an earlier one."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.geometry.poses import checked_pose, inverse
from apercu.io.files import parsed_json, reading
from apercu.io.images import read_labels
from apercu.io.pose_files import MAX_BYTES
from apercu.pose.found import Alternative, Evidence, Found
from apercu.pose.locator import Locator
from apercu.pose.region import search_mask


def read_mask(path: PathLike, frame: Frame) -> Array:
    """An image, or an NPY array with a value for each pixel or point."""
    labels = None if Path(path).suffix.lower() == ".npy" else read_labels(path)
    with reading(path, "a mask") as file:
        mask = (np.load(file, mmap_mode="r", allow_pickle=False) if labels is None else labels) != 0
        search_mask(frame, mask, None)  # so that a mask of another size is refused with its file's name
        return np.asarray(mask)


def read_answers(path: PathLike, locator: Locator, frame: Frame) -> list[Found]:
    """A JSON list of `Found.to_json()`, as much of it as tracking into `frame` needs."""
    with reading(path, "the output of `apercu locate --json`", MAX_BYTES) as file:
        records, answers = parsed_json(file.read_bytes()), []
        if not isinstance(records, list):
            raise InputError("is not a list of answers; give the output of `apercu locate --json`")
        for record in records:
            if record["name"] not in locator.models:
                raise InputError(f"holds {record['name']!r}, which this locator does not know; check it")
            pose, world = checked_pose(record["camera_from_model"], "a pose"), record.get("world_from_model")
            earlier = copy(frame)
            earlier.world_from_camera = (
                None if world is None else checked_pose(world, "a pose") @ inverse(pose)
            )
            answers.append(
                Found(
                    camera_from_model=pose,
                    confidence=float(record.get("confidence", 1)),
                    evidence=Evidence((), {}, {}),
                    alternatives=tuple(map(_alternative, record.get("alternatives", ()))),
                    visible_fraction=float(record.get("visible_fraction") or 0) or None,
                    rms_error=None,
                    covariance=None,
                    model=locator.models[record["name"]],
                    frame=earlier,
                    look_alikes={
                        name: float(chance) for name, chance in record.get("look_alikes", {}).items()
                    },
                )
            )
        return answers


def _alternative(record: dict[str, Any]) -> Alternative:
    return Alternative(checked_pose(record["camera_from_model"], "a pose"), float(record["confidence"]))
