"""From a finished search to answers in the user's terms."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.engine.account import lineage
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.engine.store import Rows
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.geometry.pose_error import surface_error
from apercu.geometry.poses import inverse
from apercu.pose.found import Alternative, Evidence, Found
from apercu.pose.model import Model
from apercu.pose.sense import View

DIFFERENT = 0.1  # diameters of mean surface distance between poses that are not the same answer
WORTH_TELLING = 4.0  # log-odds below the answer's, down to which a rival pose is an alternative
MAX_ALTERNATIVES = 4


def apart(model: Model, poses: Array, other: Array) -> Array:
    """In diameters, modulo symmetry."""
    return surface_error(model.landmarks, poses, other, model.symmetry) / model.diameter


def answer_of(
    search: Search,
    place: int,
    view: View,
    frame: Frame,
    previous: Sequence[Array],
    beaten: dict[str, float],
) -> Found:
    """`previous` are centred poses, whose turn about a symmetry the answer keeps.

    `beaten` are the log-odds of other objects in its place, least first.
    """
    model, table, frame_from_view = search.context.model, search.answers.table, inverse(view.view_from_frame)
    row = int(search.answers.ids[place])
    ancestry = lineage(table, row)
    judged = next(
        r for level, r in reversed(ancestry) if level.level == search.catalog.goal and r in search.judged
    )
    rivals, rival_odds = _rival_poses(search, judged, place)
    odds = np.exp(np.r_[search.log_odds[place], rival_odds, [*beaten.values()]].clip(max=50))
    chances = odds / (1 + odds.sum())
    extra = {name: table.columns[name][row] for name in table.columns}
    pose, *others = (frame_from_view @ pose for pose in (extra["pose"], *rivals))
    pose = pose if extra.get("told_apart") else _steady(search.context, view, pose, previous)
    pose, *others = (each @ model.centred_from_model for each in (pose, *others))
    turn = np.kron(np.eye(2), frame_from_view[:3, :3])
    return Found(
        pose,
        float(chances[0]),
        _evidence(search, judged, tuple(level.origin_of(r).source for level, r in ancestry)),
        tuple(map(Alternative, others, chances[1:].tolist())),
        visible_fraction=float(extra["visible_fraction"]) if "visible_fraction" in extra else None,
        rms_error=float(extra["rms_error"]) if "rms_error" in extra else None,
        covariance=turn @ extra["covariance"] @ turn.T if "covariance" in extra else None,
        model=model,
        frame=refocused(frame, _zoomed(frame.camera, float(extra.get("zoom", 1)))),
        look_alikes=dict(zip(reversed(beaten), chances[::-1].tolist(), strict=False)),
    )


def refocused(frame: Frame, camera: Camera | None) -> Frame:
    """A pose that was fitted along with the focal length is right only with that camera."""
    if camera is not None:
        frame = copy(frame)
        frame.camera = camera
    return frame


def _zoomed(camera: Camera | None, zoom: float) -> Camera | None:
    return None if zoom == 1 or camera is None else replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom)


def _steady(context: Context, view: View, pose: Array, previous: Sequence[Array]) -> Array:
    """The usual representative of the pose's equivalents, or the first after it that the priors allow."""
    nearest = min(previous, key=lambda before: np.linalg.norm(before[:3, 3] - pose[:3, 3]), default=None)
    pose = context.model.symmetry.steady(pose, nearest)
    if context.priors is None:
        return pose
    equivalents = pose @ context.model.symmetry.poses(10)
    return equivalents[context.admits(view.view_from_frame @ equivalents, as_given=True).argmax()]


def _rival_poses(search: Search, judged: int, place: int) -> tuple[list[Array], list[float]]:
    """Different poses in the same place that are nearly as likely, with their log-odds, best first."""
    context, own = search.context, search.judged[judged]
    model, table = context.model, search.bench.store[search.catalog.goal]
    poses, floor = table.columns["pose"], max(own - WORTH_TELLING, -2)
    rows = np.array(
        sorted((r for r in search.judged if search.judged[r] > floor - 2), key=search.judged.__getitem__)
    )
    if len(rows) < 2:
        return [], []
    gaps = np.linalg.norm(poses[rows, None, :3, 3] - search.answers["pose"][:, :3, 3], axis=-1)
    rows, last = rows[(gaps.argmin(1) == place) & (gaps.min(1) < 0.4 * model.diameter)], judged
    odds: dict[int, float] = {}
    others = np.delete(search.answers["pose"], place, 0)
    while len(odds) < MAX_ALTERNATIVES and len(rows := rows[rows != last]):
        if not len(rows := rows[apart(model, poses[rows], poses[last]) > DIFFERENT]):
            break
        last = rows[-1]
        lead = search.judged[last] - own
        pair = Rows(table, np.array([last, judged]))
        odds[last] = own + min(lead + context.sense.advantage(context, pair, lead, others), 0)
    kept = sorted((row for row in odds if odds[row] > floor), key=lambda row: -odds[row])
    return [poses[row] for row in kept], [odds[row] for row in kept]


def _evidence(search: Search, judged: int, route: tuple[str, ...]) -> Evidence:
    assert search.verdict is not None
    measures = search.bench.store[search.catalog.goal].measures_of(judged)
    names = [
        name for verifier in search.verdict.verifiers for name in search.catalog.verifiers[verifier].names
    ]
    weights = {
        name: weight * measures[name] for name, weight in zip(names, search.verdict.weights, strict=True)
    }
    return Evidence(route, measures, weights)
