"""One object's answers in one image against its annotations, by ADD(-S) and by BOP's three measures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry import pose_error
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.pose_error import BOP_PIXELS, BOP_SHARES
from apercu.geometry.symmetry import Symmetry
from apercu.io import bop, read_mesh
from apercu.pose.locator import Locator
from apercu.workflows.bop_examples import listed_symmetry

ADD_LIMIT = 0.1  # diameters


def matched(errors: Array, threshold: float) -> int:
    """How many instances are found, given (answers, instances) errors with the surest answer first.

    Each answer in turn takes the free instance that it fits best, if that is under the threshold.
    """
    free = np.ones(errors.shape[1], bool)
    for own in errors:
        if (fitting := free & (own < threshold)).any():
            free[np.where(fitting, own, np.inf).argmin()] = False
    return int((~free).sum())


@dataclass(frozen=True, eq=False)
class Yardstick:
    """An object as it is scored, in the data set's own frame."""

    name: str  # the locator's
    mesh: Mesh
    diameter: float
    symmetry: Symmetry
    symmetric: bool  # so that ADD-S applies

    @cached_property
    def points(self) -> Array:
        has_surface = np.abs(self.mesh.area_vectors).sum() > 0
        return (
            self.mesh.sample(4000, np.random.default_rng(0))[0].points if has_surface else self.mesh.vertices
        )

    def score(
        self, poses: Sequence[Array], truths: Sequence[Array], counted: int, frame: Frame
    ) -> tuple[dict[str, float], int]:
        """The hits among the first `counted` truths by each measure, and the answers that fit no truth."""
        mesh, camera, depth = self.mesh, frame.camera, frame.depth
        assert camera is not None

        def table(
            error: Callable[[Array, Array], float | Array], some: Sequence[Array], *shape: int
        ) -> Array:
            errors = [[error(pose, truth) for truth in some] for pose in poses]
            return np.array(errors).reshape(len(poses), len(some), *shape)

        def mean_hits(errors: Array, thresholds: Array) -> float:
            return float(np.mean([matched(errors, threshold) for threshold in thresholds]))

        valid, add = truths[:counted], table(self._add, truths)
        mssd = table(lambda pose, truth: pose_error.mssd(mesh.vertices, pose, truth, self.symmetry), valid)
        mspd = table(
            lambda pose, truth: pose_error.mspd(mesh.vertices, pose, truth, camera, self.symmetry), valid
        )
        hits = {
            "add": float(matched(add[:, :counted], ADD_LIMIT)),
            "mssd": mean_hits(mssd / self.diameter, BOP_SHARES),
            "mspd": mean_hits(mspd * 640 / camera.width, BOP_PIXELS),
        }
        if depth is not None and len(mesh.faces):
            tolerances = BOP_SHARES * self.diameter / mesh.diameter

            def vsd(pose: Array, truth: Array) -> Array:
                if self._far_apart(pose, truth):
                    return np.ones(len(tolerances))
                return pose_error.vsd(mesh, pose, truth, camera, depth, tolerances=tolerances)

            by_tolerance = table(vsd, valid, len(tolerances)).transpose(2, 0, 1)
            hits["vsd"] = float(np.mean([mean_hits(errors, BOP_SHARES) for errors in by_tolerance]))
        return hits, len(poses) - matched(add, ADD_LIMIT)

    def _far_apart(self, pose: Array, truth: Array) -> bool:
        return bool(np.linalg.norm((pose - truth) @ np.r_[self.mesh.centre, 1]) > 2 * self.diameter)

    def _add(self, pose: Array, truth: Array) -> float:
        if self._far_apart(pose, truth):
            return np.inf
        return (pose_error.add_s if self.symmetric else pose_error.add)(
            self.points, pose, truth
        ) / self.diameter


def yardsticks_of(
    locator: Locator, dataset: bop.Dataset, objects: Iterable[str] | None
) -> dict[str, Yardstick]:
    """By BOP's name. An object may also go by the "name" of its record in models_info.json.

    Symmetries are the data set's. Only if it lists none for any object are they the locator's own.
    """
    labelled = {str(model.info.get("name")): name for name, model in dataset.models.items()}
    listed = {name: listed_symmetry(model) for name, model in dataset.models.items()}
    yardsticks = {}
    for name in locator.models if objects is None else objects:
        if name not in locator.models:
            raise InputError(f"unknown object {name!r}; use one of: {', '.join(locator.models)}")
        model, bop_name = locator.models[name], labelled.get(name, name)
        if bop_name not in dataset.models:
            continue
        given = dataset.models[bop_name]
        resampled = given.path.parent.with_name("models_eval") / given.path.name
        mesh = read_mesh(resampled, "mm") if resampled.exists() else given.mesh
        own = not any(listed.values()) and given.info.get("symmetric", True)
        symmetry = model.symmetry.moved(model.model_from_centred) if own else listed[bop_name] or Symmetry()
        stated = given.info.get("diameter")
        diameter = stated / 1000 if isinstance(stated, int | float) and stated > 0 else mesh.diameter
        yardsticks[bop_name] = Yardstick(
            name, mesh, diameter, symmetry, bool(given.info.get("symmetric", symmetry))
        )
    if not yardsticks:
        raise InputError(
            f"{dataset.folder}: has no model named {' or '.join(list(objects or locator.models)[:5])}; "
            'learn from this folder, or give the object that "name" in models_info.json'
        )
    return yardsticks
