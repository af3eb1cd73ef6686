"""The text of `--symmetry`."""

import re
from typing import TYPE_CHECKING, Any

from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.geometry.symmetry import Symmetry

_SYMMETRY = r"(?:(?P<axis>[xyz]):(?P<order>round|[0-9]{1,4})(?::(?P<flip>[xyz]))?|sphere)(?:@(?P<point>.*))?"


def symmetry_of(text: str, shape: Any) -> "Symmetry":
    """Axes pass through the middle of the shape's surface, unless `@X,Y,Z` gives a point in metres."""
    import numpy as np

    from apercu.geometry.symmetry import Symmetry
    from apercu.io.shapes import points_of

    if text.lower() == "none":
        return Symmetry()
    advice = f"--symmetry {text}: use none, sphere, z:round, z:6 or z:6:x, with any axis, and perhaps @X,Y,Z"
    if not (parts := re.fullmatch(_SYMMETRY, text.lower())):
        raise InputError(advice)
    if parts["point"] is not None:
        try:
            point = np.array(parts["point"].split(","), float)
        except ValueError as error:
            raise InputError(advice) from error
    elif len(getattr(shape, "faces", ())) and (areas := np.linalg.norm(shape.area_vectors, axis=1)).any():
        point = np.average(shape.vertices[shape.faces].mean(1), 0, areas)
    else:
        point = np.nanmean(points_of(shape), 0)
    if parts["axis"] is None:
        return Symmetry.sphere(point)
    axis, flip = (name and np.eye(3)["xyz".index(name)] for name in parts.group("axis", "flip"))
    if parts["order"] == "round":
        return Symmetry.continuous(axis, point, flip=flip is not None)
    return Symmetry.n_fold(int(parts["order"]), axis, point, flip=flip)
