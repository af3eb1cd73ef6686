"""A rough pose fitted to the photo, with the evidence for it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.geometry.camera import Camera
from apercu.geometry.poses import moved, rotation_about
from apercu.pose.photo import edges, seeking
from apercu.pose.photo.adjust import adjusted, point_ties
from apercu.pose.photo.evidence import LineEvidence, likeness, line_evidence
from apercu.pose.photo.picture import values_at, zoomed
from apercu.pose.photo.segments import Segments
from apercu.pose.photo.setups import grey_photo, second_photo, second_segments, traced_segments
from apercu.pose.photo.support import Support, support
from apercu.pose.photo.target import Target

LEAST_TOLERANCE_PX = 1.5
DRAFTING_ERROR = 0.0015  # diameters by which a wire frame's lines are taken to be off
LARGE_PX = 350  # an object this large is compared at half size
CELL_PX = 36  # each square of the photo counts as one patch, however many are tried
ALIKE = 0.55  # the least correlation of a patch that is found
UNMISTAKABLE = 100.0  # the likeness from which lines have nothing to add
LIFTED_WEIGHT = 0.15  # of a patch that only lies on a face, beside one that was triangulated


class Placed(NamedTuple):
    pose: Array
    zoom: float


@dataclass(frozen=True, eq=False)
class Fitter:
    context: Context

    @property
    def target(self) -> Target:
        return self.context.target

    @property
    def camera(self) -> Camera:
        return grey_photo(self.context).camera

    def size_px(self, pose: Array) -> float:
        diameter = self.context.model.diameter
        return float(self.camera.fx * diameter / max(np.linalg.norm(pose[:3, 3]), 0.3 * diameter))

    def tolerance_px(self, pose: Array) -> float:
        return max(LEAST_TOLERANCE_PX, DRAFTING_ERROR * self.size_px(pose))

    def limits(self, at: Placed) -> Array:
        return edges.farthest_seen(self.target.surface, zoomed(self.camera, at.zoom), at.pose)

    def on_lines(
        self,
        at: Placed,
        reaches: tuple[float, ...],
        spacing_px: float = 8.0,
        limits: Array = edges.NOTHING_HIDDEN,
    ) -> tuple[Placed, Array]:
        """`reaches` are in tolerances. Also gives the ties."""
        tolerance, segments = self.tolerance_px(at.pose), traced_segments(self.context)
        reaches_px = tuple(reach * tolerance for reach in reaches)
        pose, zoom, ties = seeking.fitted(
            self.target.wire, segments, self.camera, *at, reaches_px, spacing_px=spacing_px, limits=limits
        )
        return Placed(pose, zoom), ties

    def jostled(self, at: Placed, tries: int = 9) -> Placed:
        """The best of several fits from nearby, since a frame or a moulding offers an edge several lines."""
        rng, best = np.random.default_rng(0), self.lines(at, 10.0).total
        for reach in np.resize([2.0, 3.0, 5.0], tries):
            pose, stride = at.pose.copy(), 0.6 * reach * self.tolerance_px(at.pose)
            pose[:3, 3] += rng.normal(size=3) * (1, 1, 2.5) * stride * pose[2, 3] / self.camera.fx
            pose[:3, :3] = rotation_about(rng.normal(size=3), 4 * stride / self.size_px(pose)) @ pose[:3, :3]
            trial = self.on_lines(Placed(pose, at.zoom), (reach + 1, reach, 2, 1.5, 1.5), 14.0)[0]
            if (evidence := self.lines(trial, 10.0).total) > best:
                at, best = trial, evidence
        return at

    def lines(
        self, at: Placed, spacing_px: float = 6.0, limits: Array = edges.NOTHING_HIDDEN
    ) -> LineEvidence:
        segments, camera = traced_segments(self.context), zoomed(self.camera, at.zoom)
        return line_evidence(self._support(segments, camera, at.pose, spacing_px, limits))

    def in_photo(self, at: Placed) -> float:
        """The share of the wire frame that faces the camera and lies within the photo."""
        wire, camera = self.target.wire, zoomed(self.camera, at.zoom)
        ends = moved(at.pose, wire.ends.reshape(-1, 3)).reshape(-1, 2, 3)
        facing = np.einsum("nkd,nd->nk", wire.normals @ at.pose[:3, :3].T, ends[:, 0]).min(1) <= 0
        points = ends[facing, :1] + np.array([[0.1], [0.5], [0.9]]) * np.diff(ends[facing], axis=1)
        pixels = camera.project(points)
        inside = (points[..., 2] > 0) & ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(-1)
        return float(inside.mean()) if inside.size else 0.0

    def second_lines(self, at: Placed) -> tuple[float, float]:
        """The evidence in the other view, and how much of the wire frame it shows beside this one."""
        camera, pose = second_photo(self.context).camera, self.context.frame.second_from_camera @ at.pose
        limits = edges.farthest_seen(self.target.surface, camera, pose)
        there = self._support(second_segments(self.context), camera, pose, 6.0, limits)
        here = edges.predicted(self.target.wire, self.camera, at.pose, 12.0, self.limits(at))[:, 4].sum()
        return line_evidence(there).total, min(there.lengths.sum() / max(here, 1), 1.0)

    def _support(
        self, segments: Segments, camera: Camera, pose: Array, spacing_px: float, limits: Array
    ) -> Support:
        samples = edges.predicted(self.target.wire, camera, pose, spacing_px, limits)
        return support(self.target.wire, segments, camera, pose, samples, 1.4 * self.tolerance_px(pose))

    def on_look(
        self, at: Placed, count: int, limits: Array = edges.NOTHING_HIDDEN, *, finely: bool = False
    ) -> tuple[Placed, Array, float]:
        """Fitted to at most `count` patches. Also gives the ties, and the likeness."""
        patches, camera = self.target.patches, zoomed(self.camera, at.zoom)
        level = int(self.size_px(at.pose) > LARGE_PX and not finely)
        chosen, weight = self._best_patches(at, count, limits, 6 * 2**level)
        points = patches["point"][chosen].astype(float)
        pixels, scores, pitch = self.target.album.sought(
            np.stack([points, patches["normal"][chosen]], 1),
            patches["view"][chosen],
            grey_photo(self.context).pyramid,
            camera,
            at.pose,
            level,
            3 if finely else 4,
        )
        found = np.flatnonzero(scores > ALIKE)
        weights = np.where(patches["triangulated"][chosen[found]], 1, LIFTED_WEIGHT) * scores[found] ** 2
        ties = point_ties(points[found], pixels[found], weights / weights.max(initial=1e-9))
        if len(found) < 4:
            return at, ties, likeness(scores, np.full(len(scores), np.inf), weight)
        coarseness = float(np.median(pitch[found]))
        pose, zoom, _ = adjusted(self.camera, *at, ties, tuple(coarseness * np.array([5, 4, 3, 2, 2, 2])))
        errors = np.linalg.norm(zoomed(self.camera, zoom).project(moved(pose, points)) - pixels, axis=1)
        return Placed(pose, zoom), ties, likeness(scores, errors / pitch, weight)

    def _best_patches(self, at: Placed, count: int, limits: Array, apart_px: float) -> tuple[Array, float]:
        """Those in sight that were seen from most nearly this direction, one to a cell of the image.

        Also gives how many patches each stands for, so that a pose which explains more of the photo wins.
        """
        patches, camera = self.target.patches, zoomed(self.camera, at.zoom)
        pose = at.pose.astype(np.float32)
        points = patches["lifted"] @ pose[:3, :3].T + pose[:3, 3]
        points[:, 2] = np.maximum(points[:, 2], 1e-9)
        pixels, size = camera.project(points), np.array([camera.width, camera.height])
        towards = -points @ pose[:3, :3] / np.sqrt(np.einsum("nd,nd->n", points, points))[:, None]
        seen = (pixels[:, 0] > 0) & (pixels[:, 1] > 0) & (pixels[:, 0] < size[0]) & (pixels[:, 1] < size[1])
        seen = np.flatnonzero(seen & (np.einsum("nd,nd->n", towards, patches["normal"]) > 0.2))
        seen = seen[points[seen, 2] < values_at(limits, pixels[seen] * limits.shape[::-1] / size - 0.5)]
        turn = np.arccos(np.einsum("nd,nd->n", towards[seen], self.target.patch_sights[seen]).clip(-1, 1))
        seen = seen[
            np.argsort(
                turn + 0.6 * patches["rank"][seen] - 0.3 * patches["triangulated"][seen], kind="stable"
            )
        ]

        def one_a_cell(side_px: float) -> Array:
            return seen[np.sort(np.unique(np.floor(pixels[seen] / side_px) @ (1, 1e4), return_index=True)[1])]

        area = np.ptp(pixels[seen], axis=0).prod() if len(seen) else 0.0
        chosen = one_a_cell(max(apart_px, 0.7 * np.sqrt(area / count)))[:count]
        worth = max(len(one_a_cell(CELL_PX)), min(len(one_a_cell(apart_px)), 100))
        return chosen, worth / max(len(chosen), 1)
