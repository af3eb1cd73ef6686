"""Points in space, with what a scanner recorded beside them."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from apercu.arrays import Array, checked, checked_colors
from apercu.errors import InputError


@dataclass(frozen=True, eq=False)
class Cloud:
    """(n, 3) float64 points, NaN allowed, with optional RGB colours and normals for each."""

    points: Array
    colors: Array | None = None
    normals: Array | None = None
    viewpoint: Array | None = None  # where the sensor stood, if known

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", checked(self.points, "points", (None, 3)))
        count = len(self.points)
        if self.colors is not None:
            object.__setattr__(self, "colors", checked_colors(self.colors, "colors", (count,)))
        if self.normals is not None:
            object.__setattr__(self, "normals", checked(self.normals, "normals", (count, 3)))
        if self.viewpoint is not None:
            object.__setattr__(self, "viewpoint", checked(self.viewpoint, "viewpoint", (3,)))

    def __repr__(self) -> str:
        extras = [name for name in ("colors", "normals", "viewpoint") if getattr(self, name) is not None]
        return f"Cloud({', '.join([f'{len(self.points)} points', *extras])})"

    def to_document(self) -> dict[str, Any]:
        """What `Cloud(**document)` takes."""
        return {item.name: getattr(self, item.name) for item in fields(self)}


def as_cloud(points: Any, colors: Any = None, normals: Any = None, viewpoint: Any = None) -> Cloud:
    """A copy of a `Cloud`, an Open3D cloud, or an (n, 3) or (h, w, 3) array, with at least one point.

    The other arguments replace what the cloud itself holds.
    """
    parts = {"points": points}
    if hasattr(points, "point"):  # Open3D's tensor cloud
        names = {"points": "positions", "colors": "colors", "normals": "normals"}
        parts |= {name: points.point[key].cpu().numpy() for name, key in names.items() if key in points.point}
    elif hasattr(points, "points"):  # Open3D holds an empty list for what it lacks
        held = {item.name: getattr(points, item.name, None) for item in fields(Cloud)}
        parts = {
            name: part for name, part in held.items() if part is not None and (name == "points" or len(part))
        }
    given = {"colors": colors, "normals": normals, "viewpoint": viewpoint}
    for name, part in (parts | {name: part for name, part in given.items() if part is not None}).items():
        try:
            array = np.array(part, None if name == "colors" else np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be an array of numbers: {error}") from error
        parts[name] = (
            array.reshape(array.shape[0] * array.shape[1], array.shape[2]) if array.ndim == 3 else array
        )
    cloud = Cloud(**parts)
    if not any(
        (np.isfinite(some).all(1) & some.any(1)).any() for some in (cloud.points[::997], cloud.points)
    ):
        raise InputError("the cloud holds no measurement (it is empty, or all zero or NaN); check the sensor")
    return cloud
