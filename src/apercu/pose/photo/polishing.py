"""The last fit of an accepted pose, and how sure it is."""

from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import generator
from apercu.engine.store import Rows
from apercu.pose.photo.adjust import FOCAL_DOUBT, adjusted, residuals
from apercu.pose.photo.fitting import UNMISTAKABLE, Fitter, Placed
from apercu.pose.photo.picture import zoomed
from apercu.pose.photo.tables import Columns, from_rows

PATCHES = 400
LINES_BESIDE_LOOK = 0.05  # the weight of a line's sample, when patches hold the pose too


def polished(fitter: Fitter, at: Placed, likeness: float = 0.0) -> dict[str, Any]:
    limits, by_look = fitter.limits(at), likeness > 0
    if by_look:
        at = fitter.on_look(at, PATCHES // 2, limits, finely=True)[0]
        (at, ties, _), reach = fitter.on_look(at, PATCHES, limits, finely=True), 1.5
        if likeness <= UNMISTAKABLE:
            on_lines = fitter.on_lines(at, (2,), 8.0, limits)[1]
            on_lines[:, 6] *= LINES_BESIDE_LOOK
            ties = np.r_[ties, on_lines]
    else:
        at, ties = fitter.on_lines(at, (2, 2, 1.5, 1.5, 1.5, 1.2, 1.2), 4.0, limits)
        reach = 1.2 * fitter.tolerance_px(at.pose)
    pose, zoom, information = adjusted(fitter.camera, *at, ties, (reach,) * 5)
    errors = residuals(zoomed(fitter.camera, zoom), pose, ties)
    weights = ties[:, 6] * (np.abs(errors) < 2 * reach)
    noise = np.sqrt((weights @ errors**2 + 1) / (weights.sum() + 1))
    return {
        "pose": pose,
        "zoom": zoom,
        "told_apart": by_look,
        "covariance": _covariance(fitter, pose, information / noise**2),
        "rms_error": noise * fitter.context.frame.camera.fx / fitter.camera.fx,
    }


def _covariance(fitter: Fitter, pose: Array, information: Array) -> Array:
    """Of the pose alone. Doubt about the focal length becomes doubt about the distance."""
    size = 7 if fitter.camera.focal_is_estimate else 6
    vague = np.r_[np.ones(3), np.full(3, fitter.context.model.diameter), FOCAL_DOUBT]
    carried = np.c_[np.eye(6), np.eye(6)[5] * pose[2, 3]][:, :size]
    return carried @ np.linalg.inv((information + np.diag(vague**-2))[:size, :size]) @ carried.T


@generator("polished pose", inputs=["pose"])
def polish_in_the_photo(context: Context, rows: Rows, log_odds: Array) -> Columns:
    """Fits patches and lines together, to a fraction of a pixel."""
    given = zip(rows["pose"], rows["zoom"], rows["likeness"], strict=True)
    fits = [polished(Fitter(context), Placed(pose, zoom), alike) for pose, zoom, alike in given]
    return from_rows(fits) | {"parents": np.arange(len(rows))}
