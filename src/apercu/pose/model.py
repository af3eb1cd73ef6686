"""An object to locate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved, pose_from
from apercu.geometry.symmetry import Symmetry, find_symmetry

MAX_MISFIT = 0.06  # diameters by which a declared symmetry may move the surface


@dataclass(frozen=True, eq=False)
class Model:
    """`mesh` and `symmetry` are centred, like all poses in a search, since an origin may lie far off."""

    name: str
    mesh: Mesh
    centre: Array  # in the user's frame
    symmetry: Symmetry
    one_sided: bool = False

    @classmethod
    def of(cls, name: str, given: Any, symmetry: Symmetry | None = None) -> "Model":
        """From a mesh or a scan in metres, in any form that `as_metric_shape` takes."""
        from apercu.geometry.scan import mesh_from_scan
        from apercu.geometry.winding import is_one_sided, wound_outwards
        from apercu.io.shapes import as_metric_shape

        shape = as_metric_shape(given)
        if isinstance(shape, Mesh) and not len(shape.faces) and not len(shape.edges):
            shape = Cloud(shape.vertices, shape.colors)
        mesh = mesh_from_scan(shape) if isinstance(shape, Cloud) else shape
        centred_from_model = pose_from(np.eye(3), -mesh.centre)
        centred = mesh.moved(centred_from_model)
        solid = bool(np.abs(centred.area_vectors).sum() > 0)
        if not centred.diameter > 0 or not (solid or len(mesh.edges)):
            raise InputError(f"the model of '{name}' has no surface and no edges; export it again")
        # A wire frame's faces only hide its edges, which need not share their symmetry.
        surface = solid and not len(mesh.edges)
        centred = wound_outwards(centred) if surface else centred
        if symmetry is not None:
            symmetry = symmetry.moved(centred_from_model)
            symmetry = _placed_on(centred, symmetry, name) if solid and symmetry else symmetry
        else:
            symmetry = find_symmetry(centred) if surface else Symmetry()
        return cls(name, centred, mesh.centre, symmetry, surface and is_one_sided(centred))

    @property
    def diameter(self) -> float:
        return self.mesh.diameter

    @cached_property
    def model_from_centred(self) -> Array:
        return pose_from(np.eye(3), self.centre)

    @cached_property
    def centred_from_model(self) -> Array:
        return pose_from(np.eye(3), -self.centre)

    @cached_property
    def users_mesh(self) -> Mesh:
        """In the model's own frame."""
        return self.mesh.moved(self.model_from_centred)

    @cached_property
    def landmarks(self) -> Array:
        """A few points spread over the model, on which pose errors are measured."""
        if np.abs(self.mesh.area_vectors).sum() > 0:
            return self.mesh.sample(48, np.random.default_rng(0))[0].points
        return self.mesh.extremes

    def to_document(self) -> dict[str, Any]:
        parts = {"mesh": self.mesh.to_document(), "symmetry": self.symmetry.to_document()}
        return {"name": self.name, "centre": self.centre, "one_sided": self.one_sided} | parts

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Model":
        mesh, symmetry = Mesh(**document["mesh"]), Symmetry.from_document(document["symmetry"])
        return cls(document["name"], mesh, document["centre"], symmetry, document["one_sided"])


def _placed_on(mesh: Mesh, declared: Symmetry, name: str) -> Symmetry:
    """A declared symmetry, moved to the surface's centroid if it plainly belongs there and not where it is.

    It need only hold for most of the surface, so that a mug may be declared round.
    """
    from apercu.geometry.deviation import signed_distances

    points = mesh.sample(2000, np.random.default_rng(0))[0].points
    turns = declared.poses(45)[1:]
    # The point that all its turns leave in place, and that lies nearest the centroid.
    loose, centroid = (np.eye(3) - turns[:, :3, :3]).reshape(-1, 3), points.mean(0)
    offset = np.linalg.lstsq(loose, turns[:, :3, 3].ravel() - loose @ centroid, rcond=1e-3)[0]
    options = [declared, declared.moved(pose_from(np.eye(3), -offset))]

    def misfit(symmetry: Symmetry) -> float:
        some = symmetry.poses(45)[1 :: 1 + len(turns) // 12]
        distances = np.abs(signed_distances(mesh, moved(some, points[:150]).reshape(-1, 3)))
        return float(np.quantile(distances.reshape(len(some), -1), 0.7, axis=1).max()) / mesh.diameter

    misfits = list(map(misfit, options))
    best = int(misfits[1] + 0.005 < misfits[0])
    if misfits[best] > MAX_MISFIT:
        raise InputError(
            f"'{name}' is not {declared}: that moves its surface by {misfits[best]:.0%} of its diameter; "
            "check the symmetry's axis"
        )
    return options[best]
