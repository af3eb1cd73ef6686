"""A drawing as PNG or JPEG."""

from pathlib import Path

from PIL import Image

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.io.images import write_png


def check_picture_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: a picture is written as PNG or JPEG; end the name with .png or .jpg")


def write_picture(path: PathLike, pixels: Array) -> None:
    check_picture_name(path)
    if Path(path).suffix.lower() == ".png":
        return write_png(path, pixels)
    with replacing(path) as stream:
        Image.fromarray(pixels).save(stream, "JPEG", quality=90, subsampling=0)
