"""The route by appearance: key points of the look, matched in the photo and grown into poses."""

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import generator, selector
from apercu.engine.store import Rows
from apercu.pose.photo.keypoints import COARSE_SIDE, FINE_SIDE, MAX_MATCHES, grown, matched
from apercu.pose.photo.outlines import is_open
from apercu.pose.photo.setups import described_key_points, grey_photo
from apercu.pose.photo.tables import Columns

TOLERANCE_PX = 3.5  # at the size at which key points were found


def _matches(context: Context, side: int) -> Columns:
    picture, seen = grey_photo(context), described_key_points(context, side)
    known = context.target.key_tables[side == FINE_SIDE]
    if not len(known["point"]):
        return {}
    found = matched(seen.take(is_open(context, seen.sights)), known, context.model.diameter)
    return found | {"pitch": np.full(len(found["point"]), max(picture.long_side / side, 0.7))}


@generator("match", needs=["look", "photos"])
def coarse_key_points(context: Context) -> Columns:
    """Matches in a small copy of the photo, which suit an object that fills much of it."""
    return _matches(context, COARSE_SIDE)


@generator("match", needs=["look"], general=True)
def fine_key_points(context: Context) -> Columns:
    """Matches in a large copy of the photo, to more views of the object."""
    return _matches(context, FINE_SIDE)


@selector("match", keeps=(MAX_MATCHES,))
def clearest_matches(context: Context, rows: Rows) -> Array:
    """Those whose descriptors are nearest, beside the runners-up in their views."""
    return np.arange(len(rows))


@generator("guess", inputs=["match"])
def pose_from_points(context: Context, matches: Rows) -> Columns:
    """Grows the poses that single matches suggest, and counts the matches that come to agree."""
    tolerance = TOLERANCE_PX * float(matches["pitch"][0])
    poses, zooms, counts, seeds = grown(
        grey_photo(context).camera, matches["point"], matches["sight"], matches["pose"], tolerance
    )
    kept = context.admits(poses) & (counts >= 0.4 * counts.max(initial=0))
    return {
        "pose": poses[kept],
        "zoom": zooms[kept],
        "score": counts[kept].astype(float),
        "parents": seeds[kept],
    }


SOURCES = (coarse_key_points, fine_key_points, clearest_matches, pose_from_points)
