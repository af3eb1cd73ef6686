"""Labels: index or colour PNG masks, or LabelMe's JSON."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.camera import MAX_PIXELS
from apercu.io.class_lists import Code
from apercu.io.files import parsed_json, reading, within_limit
from apercu.io.images import opened

UNLABELLED = 255
BACKGROUND = "background"
MAX_STRAY = 0.05  # share of a colour mask that may have unlisted colours, as smoothed outlines do
IGNORED = {"void", "unlabelled", "unlabeled", "ignore"}


def plain(name: str) -> str:
    return name.strip(" _").casefold()


def read_mask(path: PathLike, numbers: dict[Code, int]) -> Array:
    """(h, w) `uint8`, with each number or colour replaced as `numbers` says."""
    colours = {int.from_bytes(bytes(code)): n for code, n in numbers.items() if isinstance(code, tuple)}
    indices = {code: n for code, n in numbers.items() if isinstance(code, int)}
    with reading(path, "a mask") as file, opened(file) as image:
        if image.format == "JPEG":
            raise InputError("is a JPEG, which blurs labels into each other; save masks as PNG")
        by_colour = bool(colours) and (not indices or image.mode.startswith("RGB"))
        pixels = np.asarray(image.convert("RGBA") if by_colour or len(image.getbands()) > 1 else image)
        clear = pixels[..., 3] == 0 if pixels.ndim == 3 else False
        if by_colour:
            values = pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32)
            table = {0: UNLABELLED} | colours
        else:
            if pixels.ndim == 3 and (pixels[..., :3] != pixels[..., :1]).any():
                raise InputError(
                    'is in colour; give each class\'s colour in classes.json, like {"sky": "#4682b4"}'
                )
            values = pixels[..., 0] if pixels.ndim == 3 else pixels
            table = {UNLABELLED: UNLABELLED} | indices
        codes = np.array(sorted(table))
        places = np.searchsorted(codes, values).clip(max=len(codes) - 1)
        stray = (codes[places] != values) & ~np.asarray(clear)
        if stray.mean() > MAX_STRAY * by_colour:
            seen, counts = np.unique(values[stray], return_counts=True)
            what = f"colour #{seen[counts.argmax()]:06x}" if by_colour else f"number {seen[counts.argmax()]}"
            raise InputError(f'holds the {what}, which no class has; list it, as "void" if it is unlabelled')
        return np.where(
            stray | clear, UNLABELLED, np.array([table[code] for code in codes.tolist()], np.uint8)[places]
        )


def _labelme(file: Path) -> dict[str, Any]:
    document = parsed_json(file.read_bytes())
    if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
        raise InputError(
            'is not LabelMe\'s JSON (it has no "shapes"); export it from LabelMe, or as PNG masks'
        )
    return document


def labelme_names(path: PathLike) -> set[str]:
    with reading(path, "LabelMe's JSON") as file:
        return {shape["label"].strip() for shape in _labelme(file)["shapes"]}


def read_labelme(path: PathLike, classes: Sequence[str]) -> Array:
    """Later shapes cover earlier ones. What none covers is the background, if that is among the classes."""
    numbers = dict.fromkeys(IGNORED, UNLABELLED) | {plain(name): n for n, name in enumerate(classes)}
    with reading(path, "LabelMe's JSON") as file:
        document = _labelme(file)
        size = int(document["imageWidth"]), int(document["imageHeight"])
        within_limit(math.prod(size), MAX_PIXELS, "pixels")
        image = Image.new("L", size, numbers.get(BACKGROUND, UNLABELLED))
        for shape in document["shapes"]:
            if plain(shape["label"]) not in numbers:
                raise InputError(
                    f"has the label '{shape['label']}', which is no class; list it, or correct it"
                )
            _draw(ImageDraw.Draw(image), shape, numbers[plain(shape["label"])], 4 * max(size))
        return np.array(image)


def _draw(pen: ImageDraw.ImageDraw, shape: dict[str, Any], number: int, reach: int) -> None:
    """Lines and points get LabelMe's own sizes."""
    kind, points = (
        shape.get("shape_type") or "polygon",
        np.reshape(shape["points"], (-1, 2)).clip(-reach, reach),
    )
    if kind == "rectangle":
        pen.rectangle([*points.min(0), *points.max(0)], number)
    elif kind in ("circle", "point"):
        radius = math.dist(*points) if kind == "circle" else 5
        pen.ellipse([*(points[0] - radius), *(points[0] + radius)], number)
    elif kind in ("line", "linestrip"):
        pen.line(points.ravel().tolist(), number, 10)
    elif kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as patch:
            pen.bitmap(
                points.min(0).astype(int).tolist(),
                Image.fromarray(np.asarray(patch.convert("L")) > 0),
                number,
            )
    elif kind not in ("polygon", "oriented_rectangle"):
        raise InputError(f"has a shape of type '{kind}', which covers no pixels; redraw it as a polygon")
    elif len(points) > 2:
        pen.polygon(points.ravel().tolist(), number)
