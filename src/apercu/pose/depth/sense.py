"""Depth images and clouds as a `Sense`."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.poses import moved
from apercu.pose.depth import refinement, segments
from apercu.pose.depth.contest import contest, winners
from apercu.pose.depth.levels import FITTED, POSE, ROUGH
from apercu.pose.depth.paint import mesh_colors, painted_mesh, seen_colors
from apercu.pose.depth.pair_sampling import point_pairs
from apercu.pose.depth.polish import polish, polished
from apercu.pose.depth.target import Target, shape_look
from apercu.pose.depth.verifiers import VERIFIERS
from apercu.pose.model import Model
from apercu.pose.sense import Claim, Sense, Sighting, View

# The kinds of scene in each round of rehearsals, and how many copies of the object they hold.
_ROUND = (
    ("table", 1),
    ("table", 0),
    ("table", 1),
    ("pile", 6),
    ("table", 1),
    ("floating", 1),
    ("table", 1),
    ("table", 1),
)
_MUST_SHOW = 0.5  # of its outline, for an instance to count towards recall


class DepthSense(Sense):
    catalog = Catalog(
        POSE,
        (
            segments.support_planes,
            segments.segments,
            segments.misfit,
            segments.likeliest_segments,
            segments.segment_alignment,
            segments.resting_poses,
            point_pairs,
            refinement.previous_poses,
            refinement.nudge,
            refinement.settle,
            refinement.turn_over,
            refinement.distinct_selector(ROUGH, (2, 4, 8, 16, 32)),
            refinement.distinct_selector(FITTED, (1, 2, 3)),
            refinement.distinct_selector(POSE, (3, 6)),
            *VERIFIERS,
        ),
        contest,
        finish=(polish,),
    )
    tracker = refinement.previous_poses.name
    rehearsals = 80

    def study(self, model: Model, sightings: Sequence[Sighting]) -> Document:
        look = shape_look(model)
        look |= mesh_colors(look)
        shown = [
            (view, view.view_from_frame @ pose)
            for sighting in sightings
            if len(sighting.poses)
            for view in self.views(sighting.frame, model.diameter)
            if "color" in view.context.offers
            for pose in sighting.poses
        ]
        return look | (seen_colors(look, model.diameter, shown) if look["colors"] is None else {})

    def prepare(self, model: Model, look: Document) -> Target:
        return Target(model, look)

    def offers(self, target: Target) -> set[str]:
        return set() if target.paint is None else {"paint", "print"} if target.paint.printed else {"paint"}

    def rehearse(self, model: Model, target: Target, number: int) -> Sighting:
        from apercu.geometry.staging import stage_scene

        kind, copies = _ROUND[number % len(_ROUND)]
        staged = stage_scene(
            [_painted(target)] * copies, np.random.default_rng([7, number]), kind=kind, size=model.diameter
        )  # type: ignore[arg-type]
        name = f"render {number}"
        return Sighting(
            name,
            staged.frame,
            staged.poses,
            name,
            real=False,
            required=bool((staged.visible >= _MUST_SHOW).any()),
        )

    def views(self, frame: Frame, size: float, mask: Array | None = None) -> list[View]:
        if frame.cloud is None:
            assert frame.camera is not None and frame.depth is not None
            return [View(_context(frame.camera, frame.depth, frame.color, mask, True))]
        from apercu.geometry.splat import depth_views

        views = []
        for view in depth_views(frame.cloud, size / 200):
            marked = (
                None
                if mask is None
                else _marked(view.camera, moved(view.view_from_cloud, frame.cloud.points[mask]))
            )
            views.append(
                View(
                    _context(view.camera, view.depth, view.color, marked, view.sees_free_space),
                    view.view_from_cloud,
                )
            )
        return views

    def contest(self, claims: Sequence[Claim]) -> list[int]:
        return winners(claims)

    def disagreement(self, context: Context, pose: Array) -> Array:
        return polished(context, refinement.settled(context, pose[None])[0][0])[0]


_painted = lru_cache(2)(lambda target: painted_mesh(target.look))


def _context(
    camera: Camera, depth: Array, color: Array | None, mask: Array | None, sees_free_space: bool
) -> Context:
    color = None if color is None else np.ascontiguousarray(color)
    return Context(
        ["color"] * (color is not None),
        camera=camera,
        depth=depth,
        color=color,
        mask=mask,
        sees_free_space=sees_free_space,
    )


def _marked(camera: Camera, points: Array) -> Array:
    """The pixels that hold any of these points, and their neighbours."""
    pixels = np.rint(camera.project(points[points[:, 2] > 0]))
    columns, rows = (
        pixels[((pixels >= 1) & (pixels < (camera.width - 1, camera.height - 1))).all(1)].astype(int).T
    )
    marked = np.zeros((camera.height, camera.width), bool)
    for down, across in np.ndindex(3, 3):
        marked[rows + down - 1, columns + across - 1] = True
    return marked


SENSE = DepthSense()
