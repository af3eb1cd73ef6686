"""A photo's light and colour, at its own size and smaller."""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup


@shared_setup
def lab(context: Context) -> Array:
    """(h, w, 3) `uint8`, in which 128 is grey."""
    return cv2.cvtColor(context.image, cv2.COLOR_RGB2Lab)


@shared_setup
def light(context: Context, level: int) -> Array:
    """Brightness, halved in size `level` times. It is nearly logarithmic, so exposure hardly matters."""
    if level:
        return halved(light(context, level - 1))
    return cv2.LUT(cv2.extractChannel(lab(context), 0), np.log(np.arange(256, dtype=np.float32) + 30) * 40)


def halved(image: Array) -> Array:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


@shared_setup
def half_lab(context: Context) -> Array:
    return halved(lab(context)).astype(np.float32)
