"""Photos and their labels as the sources want them: checked, at one working size, and varied for training."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from apercu.arrays import Array, checked_colors
from apercu.errors import InputError
from apercu.io.labels import UNLABELLED

MAX_WORKING_PIXELS = 480 * 360
MIN_SIDE = 32
MAX_ASPECT = 50


def checked_photo(image: Any, name: str = "the image") -> Array:
    """(h, w, 3) RGB, from that or from grey."""
    image = np.asarray(image)
    if image.ndim == 2 or (image.ndim == 3 and image.shape[2] == 1):
        image = image.reshape(*image.shape[:2], 1).repeat(3, axis=2)
    if image.ndim != 3:
        raise InputError(f"{name} must be an (h, w, 3) array of RGB, such as apercu.read_color gives")
    image = checked_colors(image, name, (None, None))
    if not 0 < max(image.shape[:2]) <= MAX_ASPECT * min(image.shape[:2]):
        raise InputError(f"{name} is empty, or over {MAX_ASPECT} times as long as it is wide; crop it")
    return image


def checked_classes(names: Any) -> tuple[str, ...]:
    if isinstance(names, str | dict | set) or not all(isinstance(name, str) and name for name in names):
        raise InputError("class_names must be a list of names, in the order of the labels' numbers")
    if not 2 <= len(set(names)) == len(names) <= UNLABELLED:
        raise InputError(f"class_names must hold from 2 to {UNLABELLED} names, all different")
    return tuple(map(str, names))


def checked_pairs(
    images: Sequence[Any], labels: Sequence[Any], classes: int
) -> Iterator[tuple[Array, Array]]:
    if len(images) != len(labels) or not len(images):
        raise InputError(f"there are {len(images)} images and {len(labels)} label images; give one for each")
    for number in range(len(images)):
        image, label = checked_photo(images[number], f"image {number}"), np.asarray(labels[number])
        if label.shape != image.shape[:2] or label.dtype.kind not in "iub":
            raise InputError(
                f"labels {number} must be whole numbers of shape {image.shape[:2]}, like their image, "
                f"not {label.dtype} of shape {label.shape}"
            )
        stray = label[((label < 0) | (label >= classes)) & (label != UNLABELLED)]
        if len(stray):
            raise InputError(
                f"labels {number} hold {stray[0]}, but there are {classes} class names; "
                f"number classes from 0, and mark unlabelled pixels {UNLABELLED}"
            )
        yield image, label.astype(np.uint8)


def at_working_size(image: Array, pixels: int) -> Array:
    """With about so many pixels. One that is near enough is left alone, which keeps its fine texture."""
    scale = np.sqrt(pixels / (image.shape[0] * image.shape[1]))
    if 0.9 <= scale <= 1.1 and min(image.shape[:2]) >= MIN_SIDE:
        return image
    size = [max(round(side * scale), MIN_SIDE) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def resized_labels(labels: Array, shape: Sequence[int]) -> Array:
    if labels.shape == tuple(shape[:2]):
        return labels
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def varied(image: Array, labels: Array, mirrored: bool, random: np.random.Generator) -> tuple[Array, Array]:
    """As if taken from a little nearer or further, less level, and with another exposure."""
    size, zoom, roll = (
        labels.shape[::-1],
        np.exp(random.uniform(-0.1, 0.3)),
        np.radians(random.normal(0, 1.5)),
    )
    turn = (
        zoom * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]]) * (1 - 2 * mirrored, 1)
    )
    middle = (np.array(size) - 1) / 2
    shift = random.uniform(-1, 1, 2) * (abs(zoom - 1) * middle * (1, 0.6) + 4)
    warp = np.c_[turn, middle - turn @ middle + shift]
    image, labels = (
        cv2.warpAffine(given, warp, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
        for given, flags in ((image, cv2.INTER_CUBIC), (labels, cv2.INTER_NEAREST))
    )
    gain = np.exp(random.normal(0, 0.15) + random.normal(0, 0.03, 3))
    curve = np.linspace(0, 1, 256)[None, :, None] ** np.exp(random.normal(0, 0.2)) * gain
    return cv2.LUT(image, np.rint(curve.clip(0, 1) * 255).astype(np.uint8)), labels
