"""Photos, depth images and label images."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.camera import MAX_PIXELS
from apercu.io.files import companion, reading, require_whole, within_limit
from apercu.io.units import length_text

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm", ".pfm"}
)
_DECODERS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")
_TIFF_PIECES = ((273, 279), (324, 325))  # the tags with the offsets and sizes of strips, and of tiles
_ORIENTATION, _EXIF, _FOCAL_MM, _FOCAL_35MM = 0x0112, 0x8769, 0x920A, 0xA405
_PLANE_RESOLUTION, _PLANE_UNIT, _FULL_WIDTH = 0xA20E, 0xA210, 0xA002
# For each EXIF orientation, what sets the stored image upright: (transpose, then mirror across, and down).
TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


@dataclass(frozen=True)
class Photo:
    stored: Array  # (h, w, 3) RGB, as the sensor gave it
    orientation: int  # EXIF's
    focal_px: float | None  # from EXIF

    @property
    def upright(self) -> Array:
        return turned(self.stored, self.orientation)


def turned(pixels: Array, orientation: int) -> Array:
    transpose, across, down = TURNS[orientation]
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return np.ascontiguousarray(pixels[:: -1 if down else 1, :: -1 if across else 1])


@contextmanager
def opened(file: Path) -> Iterator[Image.Image]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # of large images and odd EXIF records
        Image.preinit()  # loads the first four decoders; asked for one that it lacks, Pillow loads all it has
        try:
            image = Image.open(file, formats=_DECODERS)
        except Image.DecompressionBombError as error:
            raise InputError(
                f"is past the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels; shrink it"
            ) from error
        with image:
            within_limit(image.width * image.height, MAX_PIXELS, "pixels")
            if tags := getattr(image, "tag_v2", None):  # libtiff would print its own complaint
                for starts, sizes in _TIFF_PIECES:
                    ends = map(sum, zip(tags.get(starts, ()), tags.get(sizes, ()), strict=False))
                    require_whole(file.stat().st_size, max(ends, default=0), "bytes")
            yield image


def is_deep(image: Image.Image) -> bool:
    """Whether it has one channel of more than 8 bits, as depth has."""
    return image.mode[0] in "IF"


def read_photo(path: PathLike) -> Photo:
    with reading(path, "an image") as file, opened(file) as image:
        if is_deep(image):  # grey from an industrial camera, which seldom fills its 16 bits
            grey = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
            stored = np.rint(grey * (255 / (grey.max() or 1))).astype(np.uint8)[..., None].repeat(3, axis=2)
        else:
            stored = np.array(image if image.mode == "RGB" else image.convert("RGB"))
        try:
            exif = image.getexif()  # after decoding, since Pillow turns a TIFF itself and drops the tag
            orientation, focal = exif.get(_ORIENTATION, 1), _focal_px(exif.get_ifd(_EXIF), *image.size)
        except (SyntaxError, ValueError, TypeError, OSError):  # the pixels are sound, whatever the tags hold
            orientation, focal = 1, None
        return Photo(stored, orientation if orientation in TURNS else 1, focal)


def _focal_px(tags: dict[int, Any], width: int, height: int) -> float | None:
    focal = float(tags.get(_FOCAL_35MM) or 0) * math.hypot(width, height) / math.hypot(36, 24)
    if not focal > 0 and all(tags.get(tag) for tag in (_FOCAL_MM, _PLANE_RESOLUTION, _FULL_WIDTH)):
        unit_mm = {2: 25.4, 3: 10, 4: 1}.get(tags.get(_PLANE_UNIT, 2), math.nan)
        full_side = max(tags[_FULL_WIDTH], tags.get(_FULL_WIDTH + 1, 0))
        focal = (
            float(tags[_FOCAL_MM]) * float(tags[_PLANE_RESOLUTION]) / unit_mm * max(width, height) / full_side
        )
    return focal if 0 < focal < math.inf else None


def read_color(path: PathLike) -> Array:
    """(h, w, 3) RGB, turned upright as its EXIF record says. `read_frame` turns the camera with it."""
    return read_photo(path).upright


def texture_file(owner: Path, name: str) -> Path | None:
    """None for a texture that is missing or of a kind that is not read, which leaves its mesh plain."""
    file = companion(owner, name)
    return file if file and file.suffix.lower() in IMAGE_SUFFIXES else None


def read_texture(path: PathLike) -> Array:
    return read_photo(path).stored


def read_labels(path: PathLike) -> Array:
    """(h, w) integers from a grey or palette image, such as a mask."""
    with reading(path, "a label image") as file, opened(file) as image:
        labels = np.array(image)
        if labels.ndim == 3 and (labels[..., :3] == labels[..., :1]).all():
            labels = labels[..., 0]
        if labels.ndim != 2 or labels.dtype.kind == "f":
            raise InputError("is not a label image; save one whole number a pixel, as a grey or palette PNG")
        return labels.astype(np.uint8) if labels.dtype == bool else labels


def read_counts(path: PathLike, size: tuple[int, int] | None = None) -> Array:
    """(h, w) numbers of a depth image, as stored. A `.raw` file needs its `size`, (width, height)."""
    with reading(path, "a depth image") as file:
        if file.suffix.lower() == ".raw":
            return _bare_counts(file, size)
        if file.suffix.lower() == ".npy":
            from apercu.io.formats.npy import MAX_COLUMNS, mapped

            counts = mapped(file)
            counts = counts[..., 0] if counts.ndim == 3 and counts.shape[2] == 1 else counts
            if counts.ndim != 2 or counts.shape[1] <= MAX_COLUMNS or counts.dtype.kind not in "fiu":
                raise InputError(
                    f"is not a depth image (it holds {counts.dtype} of shape {counts.shape}); check it"
                )
            within_limit(counts.size, MAX_PIXELS, "pixels")
            return np.array(counts)
        with opened(file) as image:
            if not is_deep(image):
                raise InputError(
                    "is an 8-bit or colour picture, not depth; give the 16-bit PNG, TIFF, NPY or .raw"
                )
            pieces = getattr(image, "tile", [])
            if image.format == "PPM" and any(
                codec != "raw" and how[-1] != 65535 for codec, _, _, how in pieces
            ):
                raise InputError(
                    "is a PGM whose maximum is not 65535, so its counts are rescaled; save it as PNG"
                )
            return np.asarray(image)


def _bare_counts(file: Path, size: tuple[int, int] | None) -> Array:
    if size is None:
        raise InputError("does not state its size; read it with a camera file that does")
    (width, height), held = size, file.stat().st_size
    if held != 2 * width * height:
        raise InputError(
            f"is cut off, or is not 16-bit depth of {width}x{height} ({held:,} bytes); check its camera"
        )
    return np.fromfile(file, "<u2").reshape(height, width)


def read_depth(path: PathLike, depth_scale: float | None = None) -> Array:
    """(h, w) float32 metres, 0 where nothing was measured. `depth_scale` is metres a count."""
    return depth_of(read_counts(path), depth_scale, path)


def depth_of(counts: Array, depth_scale: float | None, path: PathLike) -> Array:
    measured = (counts > 0) & (counts < np.inf)
    if not measured.any():
        raise InputError(f"{path}: has no measured depth (every pixel is zero or NaN); capture it again")
    if depth_scale is None:
        middle = float(np.median(counts[measured]))
        choices = ", ".join(f"{scale:g}: {length_text(middle * scale)}" for scale in (1, 1e-3, 2e-4, 1e-4))
        raise InputError(
            f"{path}: does not state its unit; give --depth-scale (depth_scale= in Python) "
            f"in metres a count. Its median depth would be, at {choices}"
        )
    if not 0 < depth_scale <= 1:
        raise InputError(
            f"the depth scale is metres a count, from above 0 to 1 (0.001 for mm), not {depth_scale}"
        )
    with np.errstate(over="ignore"):
        return np.where(measured, counts * np.float64(depth_scale), 0).astype(np.float32)


def png_bytes(pixels: Array) -> bytes:
    """From (h, w, 3) or (h, w) `uint8`, or (h, w) `uint16`."""
    stream = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(stream, "PNG", compress_level=3)
    return stream.getvalue()


def write_png(path: PathLike, pixels: Array) -> None:
    with replacing(path) as stream:
        stream.write(png_bytes(pixels))
