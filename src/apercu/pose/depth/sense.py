"""Depth images and clouds as a `Sense`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Catalog, Crowd, Trust
from apercu.engine.store import Rows
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.pose.depth import refinement, segments
from apercu.pose.depth.contest import coincide, contest, taken_by, winners
from apercu.pose.depth.duel import advantage, look_alike
from apercu.pose.depth.levels import FITTED, NUDGED, POSE, ROUGH
from apercu.pose.depth.paint import mesh_colors, painted_mesh, seen_colors
from apercu.pose.depth.pair_sampling import point_pairs
from apercu.pose.depth.polish import polished
from apercu.pose.depth.rivals import hear_rivals
from apercu.pose.depth.shortlist import IndexedSearch, common_index
from apercu.pose.depth.sides import polish
from apercu.pose.depth.target import Target, shape_look
from apercu.pose.depth.verifiers import VERIFIERS, in_plain_view, told_by_surroundings
from apercu.pose.model import Model
from apercu.pose.sense import Claim, Sense, Sighting, View

# Each round of rehearsals: the kind of scene, its number of copies, and how much is hidden, if that is set.
_ROUND: tuple[tuple[Any, int, float | None], ...] = (
    *[("table", 1, None)] * 4,
    ("table", 0, None),
    ("table", 0, 0.0),
    ("pile", 6, None),
    ("floating", 1, None),
)
_MUST_SHOW = 0.5  # of its outline, in view and measured, for an instance to count towards recall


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
            refinement.follow,
            common_index,
            refinement.nudge,
            refinement.settle,
            refinement.turn_over,
            refinement.distinct_selector(ROUGH, (4, 8, 16, 32, 48), 3),
            refinement.distinct_selector(NUDGED, (2, 3, 5, 8), 6),
            refinement.distinct_selector(FITTED, (1, 2, 3), 6),
            refinement.distinct_selector(POSE, (4, 8), 8),
            *VERIFIERS,
        ),
        contest,
        challenge=refinement.twins,
        finish=(hear_rivals, polish),
        crowd=Crowd(earns=in_plain_view),
        trust=Trust(absence=0.4, real=3, gain=0.4, accept=-1.2, stop=4),
    )
    tracker, follower = refinement.previous_poses.name, refinement.follow.name
    same_place = 0.7
    rehearsals = 96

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
        return set() if target.paint is None else {"paint"}

    def rehearse(self, model: Model, target: Target, number: int) -> Sighting:
        from apercu.geometry.staging import stage_scene

        kind, copies, occlusion = _ROUND[number % len(_ROUND)]
        rng, meshes = np.random.default_rng([7, number]), as_made(target)
        staged = stage_scene(
            [meshes[number % len(meshes)]] * copies, rng, kind=kind, size=model.diameter, occlusion=occlusion
        )
        shown = staged.instance >= 0
        copy_at, name = staged.instance[shown], f"render {number}"
        measured = np.bincount(copy_at, np.asarray(staged.frame.depth)[shown] > 0, copies) / (
            np.bincount(copy_at, minlength=copies) + 1
        )
        required = bool((staged.visible * measured >= _MUST_SHOW).any())
        return Sighting(name, staged.frame, staged.poses, name, real=False, required=required)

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

    def shortlist(self, subjects: Sequence[Any]) -> IndexedSearch:
        return IndexedSearch([subject.target for subject in subjects])

    def contest(self, claims: Sequence[Claim]) -> list[int]:
        return winners(claims)

    def in_place_of(self, loser: Claim, winner: Claim) -> float:
        return loser.log_odds + advantage(loser, winner) if coincide(loser, winner) else -np.inf

    def advantage(self, context: Context, pair: Rows, lead: float, others: Array) -> float:
        duel = (
            Claim(context, pair["pose"][0], 0),
            Claim(context, pair["pose"][1], 0),
            taken_by(context, others),
        )
        return advantage(*duel) + look_alike(*duel) * (told_by_surroundings(context, pair) - lead)

    def disagreement(self, context: Context, pose: Array) -> Array:
        return polished(context, refinement.settled(context, pose[None])[0][0]).pose


@lru_cache(2)
def as_made(target: Target) -> list[Mesh]:
    """The model, and copies that differ from it by up to 3%, as real objects seem to."""
    mesh, rng = painted_mesh(target.look), np.random.default_rng(0)
    copies = [mesh]
    for scale, bending in ((0.975, 0.005), (0.99, 0.014), (1.01, 0.018), (1.025, 0.009)):
        waves = rng.normal(0, 7 / mesh.diameter, (3, 3))
        ripple = bending * mesh.diameter * np.sin(mesh.vertices @ waves + rng.uniform(0, 6, 3))
        copies.append(replace(mesh, vertices=scale * mesh.vertices + ripple))
    return copies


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
