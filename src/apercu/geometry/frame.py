"""What a sensor saw: images with their camera, or a cloud."""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from apercu.arrays import Array, checked_colors
from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.geometry.cloud import Cloud, as_cloud
from apercu.geometry.poses import checked_pose

_ARRAYS = ("depth", "color", "color_known", "color_from_depth", "second_from_camera", "world_from_camera")
_CAMERAS = ("camera", "original_camera", "color_camera")


class Frame:
    """Either `camera` with `depth` (metres), `color` or both; or `points`, an (n, 3) cloud in metres.

    Once built, `camera` is an ideal pinhole, `depth` is float32 with 0 where nothing was measured,
    and `color` has the size of `depth`. Poses found in a cloud are in the cloud's own coordinates.
    The frame holds copies, so a driver may reuse its buffers.

    - Integer depth needs `depth_scale`, in metres a count, from here or from the camera.
    - Removing lens distortion may change the images' size. `original_camera` is the one that was given,
      and `rectified` and `unrectified` carry masks between the two.
    - Colour from another camera needs `color_camera` and the pose `color_from_depth`. Where that camera or
      the lens gave no colour, `color` is black and `color_known` is false; otherwise `color_known` is None.
    - `second` is another view of the same moment, and `second_from_camera` its pose.
    - `points` may also be a `Cloud`, an (h, w, 3) array or an Open3D cloud.
    """

    def __init__(
        self,
        *,
        camera: Camera | None = None,
        depth: Any = None,
        color: Any = None,
        depth_scale: float | None = None,
        color_camera: Camera | None = None,
        color_from_depth: Any = None,
        points: Any = None,
        colors: Any = None,
        normals: Any = None,
        viewpoint: Any = None,
        second: "Frame | None" = None,
        second_from_camera: Any = None,
        world_from_camera: Any = None,
    ) -> None:
        self.camera = self.original_camera = camera
        self.color_camera = color_camera
        self.depth: Array | None = None
        self.color: Array | None = None
        self.color_known: Array | None = None
        self.cloud: Cloud | None = None
        self.second = second
        self.color_from_depth = _optional_pose(color_from_depth, "color_from_depth")
        self.second_from_camera = _optional_pose(second_from_camera, "second_from_camera")
        self.world_from_camera = _optional_pose(world_from_camera, "world_from_camera")

        if (second is None) != (second_from_camera is None) or not isinstance(second, Frame | None):
            raise InputError("a second view needs both second=, a Frame, and its pose second_from_camera=")
        if points is not None:
            _refuse("points", camera=camera, depth=depth, color=color, depth_scale=depth_scale)
            _refuse("points", color_camera=color_camera, color_from_depth=color_from_depth)
            self.cloud = as_cloud(points, colors, normals, viewpoint)
        elif camera is None or (depth is None and color is None):
            raise InputError("a frame needs either camera= with depth=, color= or both; or points=")
        elif not isinstance(camera, Camera) or not isinstance(color_camera, Camera | None):
            raise InputError("a camera must be an apercu.Camera(fx=, fy=, cx=, cy=, width=, height=)")
        else:
            _refuse("images", colors=colors, normals=normals, viewpoint=viewpoint)
            self.depth = None if depth is None else _metric_depth(depth, depth_scale, camera)
            self.color = None if color is None else _rgb(color)
            self._check_sizes(camera)
            self._straighten(camera)

    def _check_sizes(self, camera: Camera) -> None:
        if self.color_camera is not None or self.color_from_depth is not None:
            if any(
                part is None for part in (self.color_camera, self.color_from_depth, self.depth, self.color)
            ):
                raise InputError(
                    "aligning colour needs both images, color_camera= and the pose color_from_depth= "
                    "(the identity, if they share a lens)"
                )
        elif self.depth is not None and self.color is not None and self.depth.shape != self.color.shape[:2]:
            raise InputError(
                f"depth is {_size(self.depth)} but colour is {_size(self.color)}; give aligned images, "
                "or the colour camera and its pose (color_camera=, color_from_depth=)"
            )
        _check_size(self.depth, "the depth image", camera)
        _check_size(self.color, "the colour image", self.color_camera or camera)

    def _straighten(self, camera: Camera) -> None:
        """Removes distortion, and brings colour into the depth camera."""
        if camera.is_pinhole and self.color_camera is None:
            return
        self.camera = _pinhole(camera)
        if self.depth is not None:
            self.depth = _rectified(self.depth, camera)
        if self.color is None:
            return
        source = self.color_camera or camera
        known = _rectified(np.ones(self.color.shape[:2], bool), source)
        self.color, self.color_known = _rectified(self.color, source, smooth=True), known
        if self.color_camera is not None:
            self.color, self.color_known = self._from_color_camera(self.color, known)

    def _from_color_camera(self, *images: Array) -> list[Array]:
        from apercu.geometry.lens import pixels_seen_by

        assert (
            self.camera and self.color_camera and self.depth is not None and self.color_from_depth is not None
        )
        matches = pixels_seen_by(_pinhole(self.color_camera), self.color_from_depth, self.camera, self.depth)
        unseen = matches < 0
        if unseen.all():
            raise InputError(
                "the colour camera sees none of the depth; check that color_from_depth is in metres"
            )
        aligned = [image.reshape(-1, *image.shape[2:]).take(matches, axis=0) for image in images]
        for image in aligned:
            image[unseen] = 0
        return aligned

    @property
    def kind(self) -> Literal["depth", "cloud", "photo"]:
        return "cloud" if self.cloud is not None else "photo" if self.depth is None else "depth"

    def rectified(self, mask: Any, *, on_color: bool = False) -> Array:
        """A mask on the caller's image, as booleans on this frame's.

        With a separate colour camera, the mask is on its image if `on_color`, or if only that size fits.
        """
        if self.original_camera is None:
            raise InputError("a mask needs a frame with images, and this one is a cloud")
        mask = _image(mask, "a mask") != 0
        other = self.color_camera
        if other is not None and (on_color or (_fits(mask, other) and not _fits(mask, self.original_camera))):
            _check_size(mask, "the mask", other)
            return self._from_color_camera(_rectified(mask, other))[0]
        _check_size(mask, "the mask", self.original_camera)
        return _rectified(mask, self.original_camera)

    def unrectified(self, mask: Array) -> Array:
        """A mask (or an RGB picture) on this frame's image, as it lies on the image of `original_camera`."""
        if self.original_camera is None or self.original_camera.is_pinhole:
            return mask
        from apercu.geometry.lens import rectifier

        lens = rectifier(self.original_camera)
        _check_size(mask, "the mask", lens.pinhole)
        return lens.unrectified(mask)

    def to_document(self) -> dict[str, Any]:
        cameras = {name: getattr(self, name) and asdict(getattr(self, name)) for name in _CAMERAS}
        parts = {
            "cloud": self.cloud and self.cloud.to_document(),
            "second": self.second and self.second.to_document(),
        }
        return {name: getattr(self, name) for name in _ARRAYS} | cameras | parts

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Frame":
        cameras = {name: document.get(name) and Camera(**document[name]) for name in _CAMERAS}
        frame = cls(
            camera=cameras["camera"],
            depth=document["depth"],
            color=document["color"],
            points=document["cloud"] and Cloud(**document["cloud"]),
            second=document["second"] and cls.from_document(document["second"]),
            second_from_camera=document["second_from_camera"],
            world_from_camera=document["world_from_camera"],
        )
        frame.original_camera, frame.color_camera = cameras["original_camera"], cameras["color_camera"]
        frame.color_known, frame.color_from_depth = document["color_known"], document["color_from_depth"]
        return frame

    def __repr__(self) -> str:
        parts = [repr(self.cloud) if self.camera is None else f"{self.camera.width}x{self.camera.height}"]
        if self.depth is not None:
            measured = self.depth[self.depth > 0]
            span = f"{measured.min(initial=np.inf):.3g} to {measured.max(initial=0):.3g} m"
            parts.append(f"depth {span} in {measured.size / self.depth.size:.0%} of pixels")
        parts += [
            name for name in ("color", "second", "world_from_camera") if getattr(self, name) is not None
        ]
        return f"Frame({', '.join(parts)})"


def _optional_pose(value: Any, name: str) -> Array | None:
    return None if value is None else checked_pose(value, name)


def _refuse(kind: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(
                f"{name}= does not go with {kind}; images take depth= and color=, and points take colors="
            )


def _array(value: Any, name: str) -> Array:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of numbers, not {type(value).__name__} of {array.dtype}")
    return array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array


def _image(value: Any, name: str) -> Array:
    image = _array(value, name)
    if image.ndim != 2 or image.size == 0:
        raise InputError(f"{name} must have shape (height, width), not {image.shape}")
    return image


def _metric_depth(value: Any, scale: float | None, camera: Camera) -> Array:
    given = _image(value.filled(0) if isinstance(value, np.ma.MaskedArray) else value, "depth")
    if scale is None and given.dtype.kind != "f":
        scale = camera.depth_scale
        if scale is None and given.any():
            typical = np.median(given[given != 0].astype(float))
            raise InputError(
                f"depth is {given.dtype} with no unit; give depth_scale=, in metres a count: its median of "
                f"{typical:g} is {typical * 1e-3:.3g} m at 0.001, and {typical * 1e-4:.3g} m at 0.0001"
            )
    with np.errstate(over="ignore"):
        depth = np.array(given, np.float32, order="C")
        if scale is not None:
            if not (isinstance(scale, int | float | np.number) and 0 < scale < np.inf):
                raise InputError(f"depth_scale must be a number of metres above zero, not {scale!r}")
            depth *= np.float32(scale)
    # As unsigned integers, the bits of NaN and of negative numbers sort above those of infinity.
    bits, infinity = depth.view(np.uint32), np.float32(np.inf).view(np.uint32)
    if (top := bits.max()) >= infinity:
        bits *= bits < infinity
        top = bits.max()
    if top == 0:
        raise InputError(
            "depth holds no measurement (all zero, negative or NaN); check the sensor and its range"
        )
    return depth


def _rgb(value: Any) -> Array:
    given = _array(value, "color")
    color = checked_colors(np.dstack([given] * 3) if given.ndim == 2 else given, "color", (None, None))
    return color.copy() if np.may_share_memory(color, given) else color


def _size(image: Array) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"


def _fits(image: Array, camera: Camera) -> bool:
    return image.shape[:2] == (camera.height, camera.width)


def _check_size(image: Array | None, name: str, camera: Camera) -> None:
    if image is not None and not _fits(image, camera):
        raise InputError(
            f"{name} is {_size(image)} but its camera is for {camera.width}x{camera.height}; "
            "use the calibration of this image size"
        )


def _pinhole(camera: Camera) -> Camera:
    if camera.is_pinhole:
        return camera
    from apercu.geometry.lens import rectifier

    return rectifier(camera).pinhole


def _rectified(image: Array, camera: Camera, *, smooth: bool = False) -> Array:
    if camera.is_pinhole:
        return image
    from apercu.geometry.lens import rectifier

    return rectifier(camera).rectified(image, smooth=smooth)
