"""The set-ups that the photo sources share."""

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.pose.photo.keypoints import COARSE_SIDE, KeyPoints
from apercu.pose.photo.picture import LONG_SIDE, Picture
from apercu.pose.photo.placing import surprise_map
from apercu.pose.photo.segments import Segments, find_segments


@shared_setup
def grey_photo(context: Context) -> Picture:
    """Of the region that is searched, if there is one."""
    return Picture.of(context.frame).cropped(*context.region).within(LONG_SIDE).stretched()


@shared_setup
def second_photo(context: Context) -> Picture:
    return Picture.of(context.frame.second).within(LONG_SIDE).stretched()


@shared_setup
def traced_segments(context: Context) -> Segments:
    return find_segments(grey_photo(context).grey)


@shared_setup
def second_segments(context: Context) -> Segments:
    return find_segments(second_photo(context).grey)


@shared_setup
def segment_map(context: Context) -> Array:
    return surprise_map(traced_segments(context), grey_photo(context).camera)


@shared_setup
def described_key_points(context: Context, side: int) -> KeyPoints:
    photo = grey_photo(context)
    return KeyPoints.of(photo.scaled(min(side / photo.long_side, 2)), 500 if side <= COARSE_SIDE else 2500)
