"""A `Frame` from the files that a sensor's software saved."""

from dataclasses import replace
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.io.cameras import camera_of, read_calibration
from apercu.io.images import TURNS, Photo, depth_of, read_counts, read_photo
from apercu.io.shapes import read_cloud
from apercu.io.units import metres_per


def read_frame(
    *,
    depth: PathLike | None = None,
    color: PathLike | None = None,
    camera: PathLike | Camera | None = None,
    cloud: PathLike | None = None,
    units: str | None = None,
    depth_scale: float | None = None,
    color_camera: PathLike | Camera | None = None,
    **options: Any,
) -> Frame:
    """Reads `depth`, `color` or both with their `camera`; or a `cloud`. Other options go to `Frame`.

    Depth's unit is `depth_scale` (metres a count), or else `units`, or else the camera file's scale.
    A photo alone is turned upright with its camera, and needs no camera if EXIF gives its focal length.
    `color_camera` is for colour that is not yet aligned with depth.
    """
    seen: dict[str, Any]
    if cloud is not None:
        if any(given is not None for given in (depth, color, camera, color_camera)):
            raise InputError("give either a cloud, or images with their camera, not both")
        scan = read_cloud(cloud, units)
        seen = {
            "points": scan.points,
            "colors": scan.colors,
            "normals": scan.normals,
            "viewpoint": scan.viewpoint,
        }
        return _frame([cloud], seen | {name: value for name, value in options.items() if value is not None})
    photo = None if color is None else read_photo(color)
    if depth is None:
        if photo is None or color is None:
            raise InputError("there is nothing to look at; give --depth, --color or --cloud")
        lens = _upright_camera(photo, color, camera or color_camera)
        return _frame([color], {"camera": lens, "color": photo.upright, **options})
    counts = read_counts(depth, _stated_size(camera) if str(depth).lower().endswith(".raw") else None)
    if camera is None:
        raise InputError(f"{depth}: a depth image needs its camera; give --camera (camera= in Python)")
    lens = _camera_for(camera, counts, depth)
    if depth_scale is None:
        depth_scale = _stated_scale(lens, counts) if units is None else metres_per(units)
    seen = {"camera": lens, "depth": depth_of(counts, depth_scale, depth)}
    if photo is not None and color is not None:
        is_turned = color_camera is None and photo.stored.shape[:2] != counts.shape == photo.upright.shape[:2]
        seen["color"] = photo.upright if is_turned else photo.stored
        if color_camera is not None:
            seen["color_camera"] = _camera_for(color_camera, photo.stored, color)
    return _frame([depth, color], seen | options)


def _frame(paths: list[PathLike | None], arguments: dict[str, Any]) -> Frame:
    try:
        return Frame(**arguments)
    except InputError as error:
        raise InputError(f"{' and '.join(str(path) for path in paths if path)}: {error}") from error


def _stated_size(camera: PathLike | Camera | None) -> tuple[int, int] | None:
    if camera is None:
        return None
    lens = vars(camera) if isinstance(camera, Camera) else read_calibration(camera)
    return lens["width"] and (lens["width"], lens["height"])


def _stated_scale(camera: Camera, counts: Array) -> float | None:
    """A camera's scale is for raw counts. Depth with fractions has been converted already, to some unit."""
    is_raw = counts.dtype.kind != "f" or not (np.nan_to_num(counts) % 1).any()
    return camera.depth_scale if is_raw else None


def _size(pixels: Array) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def _camera_for(source: PathLike | Camera, pixels: Array, image: PathLike) -> Camera:
    width, height = size = _size(pixels)
    if isinstance(source, Camera):
        camera, name = source, "the camera"
    else:
        calibration, name = read_calibration(source, size), str(source)
        camera = camera_of(calibration, size, source)
        is_central = abs(camera.cx / width - 0.5) < 0.16 and abs(camera.cy / height - 0.5) < 0.2
        if calibration["width"] is None and not is_central:
            raise InputError(
                f"{source}: gives no image size, and its centre ({camera.cx:.0f}, {camera.cy:.0f}) does not "
                f"suit the {width}x{height} of {image}; give the right camera, or add its width and height"
            )
    if (camera.width, camera.height) != size:
        raise InputError(
            f"{image}: is {width}x{height}, but {name} is for {camera.width}x{camera.height}; "
            "give the camera of this image"
        )
    return camera


def _upright_camera(photo: Photo, path: PathLike, source: PathLike | Camera | None) -> Camera:
    """A calibration describes the pixels as stored, unless only the upright photo fits it."""
    width, height = _size(photo.upright)
    if source is None:
        if (focal := photo.focal_px) is None:
            raise InputError(
                f"{path}: has no focal length in its EXIF record; give --camera (camera= in Python)"
            )
        cx, cy = (width - 1) / 2, (height - 1) / 2
        return Camera(fx=focal, fy=focal, cx=cx, cy=cy, width=width, height=height, focal_is_estimate=True)
    if (width, height) != _size(photo.stored):
        stated = vars(source) if isinstance(source, Camera) else read_calibration(source)
        is_wide = stated["width"] > stated["height"] if stated["width"] else stated["cx"] > stated["cy"]
        if is_wide == (width > height):
            return _camera_for(source, photo.upright, path)
    return turned_camera(_camera_for(source, photo.stored, path), photo.orientation)


def turned_camera(camera: Camera, orientation: int) -> Camera:
    """The camera of `images.turned(pixels, orientation)`."""
    transpose, across, down = TURNS[orientation]
    if orientation == 1:
        return camera
    if any(camera.distortion[12:]):
        raise InputError("a camera with a tilted sensor cannot be turned with its photo; clear the EXIF turn")
    terms = np.r_[camera.distortion, np.zeros(14)]
    along_x, along_y = (
        ([3, 8, 9], [2, 10, 11]) if camera.lens == "brown" else ([], [])
    )  # tangential and prism
    if transpose:
        terms[along_x + along_y] = terms[along_y + along_x]
        camera = replace(
            camera,
            fx=camera.fy,
            fy=camera.fx,
            cx=camera.cy,
            cy=camera.cx,
            width=camera.height,
            height=camera.width,
        )
    if across:
        terms[along_x] *= -1
        camera = replace(camera, cx=camera.width - 1 - camera.cx)
    if down:
        terms[along_y] *= -1
        camera = replace(camera, cy=camera.height - 1 - camera.cy)
    return replace(camera, distortion=tuple(terms[: len(camera.distortion)]))
