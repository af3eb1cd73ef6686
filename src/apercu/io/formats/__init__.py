"""One module a format of meshes and clouds. Each has `read(file) -> Stored`."""

from dataclasses import dataclass

from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh


@dataclass(frozen=True)
class Stored:
    """A shape in its file's own numbers, and what the file says they mean."""

    shape: Mesh | Cloud
    metres_per_unit: tuple[float, float, float] | None = None  # along x, y and z
    is_cad: bool = False  # converted to metres from a unit that the file is sure of
