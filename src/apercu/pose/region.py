"""Where in a frame a search may start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.frame import Frame


def search_mask(frame: Frame, mask: Any, roi: Sequence[int] | None) -> Array | None:
    """A caller's mask and region of interest as one mask on the frame's pixels, or on its points."""
    if frame.original_camera is None:
        assert frame.cloud is not None
        if roi is not None:
            raise InputError("roi= is a rectangle of an image; for a cloud give priors=Priors(box=...)")
        if mask is not None and np.size(mask) != len(frame.cloud.points):
            raise InputError(
                f"the mask has {np.size(mask)} values, and the cloud {len(frame.cloud.points)} points"
            )
        return None if mask is None else np.ravel(mask) != 0
    masks = [] if mask is None else [frame.rectified(mask)]
    if roi is not None:
        inside = np.zeros((frame.original_camera.height, frame.original_camera.width), bool)
        if len(roi) == 4:
            left, top, right, bottom = (max(int(side), 0) for side in roi)
            inside[top:bottom, left:right] = True
        if not inside.any():
            raise InputError(
                f"roi must be (left, top, right, bottom) in pixels, and meet the image; not {tuple(roi)}"
            )
        masks.append(frame.rectified(inside))
    return np.logical_and.reduce(masks) if masks else None
