"""The pose demo: build a part, learn it, and find it in a scene that it has not seen."""

import json
from dataclasses import dataclass
from itertools import count
from os.path import lexists
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter

import numpy as np

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.pose_error import rotation_error_deg
from apercu.geometry.solids import bracket
from apercu.io import read_frame, write_png, write_shape
from apercu.pose.found import Findings
from apercu.pose.locator import Locator
from apercu.report.overlay import draw_overlay
from apercu.threads import Progress
from apercu.workflows.demo_scene import workbench

FILES = {
    "mesh": "bracket.ply",
    "locator": "bracket.apercu",
    "depth": "depth.png",
    "color": "color.png",
    "camera": "camera.json",
    "overlay": "found.png",
}
_DEPTH_SCALE = 1e-4


@dataclass(frozen=True, eq=False)
class Demo:
    files: dict[str, Path]
    locator: Locator
    findings: Findings
    truths: Array  # (n, 4, 4) camera-from-model
    seconds: float

    @property
    def errors(self) -> list[tuple[float, float]]:
        """Metres and degrees between each answer and the nearest planted pose."""
        errors = []
        for found in self.findings:
            gaps = np.linalg.norm(self.truths[:, :3, 3] - found.position, axis=1)
            turn = rotation_error_deg(found.camera_from_model, self.truths[gaps.argmin()])
            errors.append((float(gaps.min()), float(turn)))
        return errors


def _free_folder(wanted: PathLike) -> Path:
    """The first of wanted, wanted-2, wanted-3 ... in which none of the demo's names is taken."""
    first = Path(wanted) if Path(wanted).name not in ("", "..") else Path(wanted).resolve()
    folders = (first if number == 1 else Path(f"{first}-{number}") for number in count(1))
    folder = next(
        folder
        for folder in folders
        if not folder.is_file() and not any(lexists(folder / name) for name in FILES.values())
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another place") from error
    return folder


def demo_pose(folder: PathLike, progress: Progress) -> Demo:
    folder, part = _free_folder(folder), bracket()
    files = {role: folder / name for role, name in FILES.items()}
    locator = Locator.learn({"bracket": part}, progress=progress)

    progress("staging a new scene", 0, 0)
    staged, truths = workbench(part)
    assert staged.camera is not None and staged.depth is not None and staged.color is not None
    locator.save(files["locator"])
    write_shape(files["mesh"], part.scaled(1000))
    write_png(files["depth"], np.rint(staged.depth / _DEPTH_SCALE).astype(np.uint16))
    write_png(files["color"], staged.color)
    lens = {name: getattr(staged.camera, name) for name in ("fx", "fy", "cx", "cy", "width", "height")}
    with replacing(files["camera"]) as stream:
        stream.write(json.dumps(lens | {"depth_scale": 1000 * _DEPTH_SCALE}, indent=1).encode())

    progress("locating", 0, 1)
    frame = read_frame(depth=files["depth"], color=files["color"], camera=files["camera"])
    locator.locate(frame)  # the first search may compile
    start = perf_counter()
    findings = locator.locate(frame)
    seconds = perf_counter() - start
    write_png(files["overlay"], draw_overlay(frame, findings))
    progress("locating", 1, 1)
    return Demo(files, locator, findings, truths, seconds)
