"""The options that name a frame's files and narrow a search, shared by `locate` and `explain`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apercu.cli.flags import require

if TYPE_CHECKING:
    from apercu.geometry.frame import Frame
    from apercu.pose.locator import Locator

_POSES = ("color_from_depth", "world_from_camera", "second_from_camera")
_FILES = ("depth", "color", "cloud", "camera", "color_camera", "second", *_POSES, "mask", "previous")
_FOLDERS = ("depth", "cloud", "color", "second", "camera", "world_from_camera")  # the first given leads
_PRIORS = ("up", "model_up", "tilt_deg", "distance", "viewpoint", "viewpoint_deg", "box")
NARROWING = ("max_instances", "mask", "roi", "previous", "timeout", *_PRIORS)


def add_frame_options(parser: ArgumentParser) -> None:
    def file(name: str, about: str) -> None:
        frame.add_argument(name, metavar="FILE", help=about)

    frame = parser.add_argument_group("the frame (a pose file holds a 4x4 matrix, in metres)")
    file("--depth", "a depth image")
    file("--color", "a colour image; alone, it is a photo")
    file("--camera", "the calibration of the depth image, or of the photo")
    file("--cloud", "a point cloud, in place of images")
    frame.add_argument("--depth-scale", type=float, metavar="METRES", help="of one count of depth")
    frame.add_argument("--units", help="of the cloud or the depth: m, cm, mm, um, in or ft")
    file("--color-camera", "the calibration of colour that is not aligned with the depth")
    file("--color-from-depth", "the pose between those two cameras")
    file("--second", "a second photo of the same moment, from a camera like the first")
    file("--second-from-camera", "the pose between the two photos")
    file("--world-from-camera", "the camera's pose, which adds world_from_model to each answer")

    search = parser.add_argument_group("the search")
    search.add_argument("--objects", nargs="+", metavar="NAME", help="the objects to seek (default: all)")
    search.add_argument("--max-instances", type=int, metavar="N", help="of each object (default: all)")
    search.add_argument("--mask", metavar="FILE", help="an image or .npy that is not zero where to search")
    search.add_argument("--roi", type=int, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="pixels")
    search.add_argument("--previous", metavar="FILE", help="an earlier --json output, to track from")
    search.add_argument("--timeout", type=float, metavar="SECONDS", help="then give the best so far")

    def numbers(name: str, parts: str, about: str) -> None:
        priors.add_argument(name, type=float, nargs=len(parts.split()), metavar=(*parts.split(),), help=about)

    priors = parser.add_argument_group("priors (in metres, and in the world's frame if that is given)")
    numbers("--up", "X Y Z", "the direction in the scene in which the object stands")
    numbers("--model-up", "X Y Z", "the model's own up (default: 0 0 1)")
    priors.add_argument("--tilt-deg", type=float, metavar="DEG", help="how far it may lean (default: 15)")
    numbers("--distance", "NEAR FAR", "from the camera")
    numbers("--viewpoint", "X Y Z", "the direction towards the camera, in the model's frame")
    priors.add_argument("--viewpoint-deg", type=float, metavar="DEG", help="its spread (default: 45)")
    numbers("--box", "X0 Y0 Z0 X1 Y1 Z1", "the corners between which the object's centre lies")


def input_files(arguments: Namespace) -> list[str | None]:
    return [getattr(arguments, name) for name in _FILES]


def frames_of(arguments: Namespace) -> list[Namespace]:
    """Where options name folders, the arguments as they would be for each frame alone. Otherwise none."""
    given = {name: path for name in _FOLDERS if (path := getattr(arguments, name)) is not None}
    shows_something = arguments.depth or arguments.cloud or arguments.color
    if not (shows_something and any(Path(path).is_dir() for path in given.values())):
        return []
    from apercu.workflows.frame_folders import frame_files

    return [Namespace(**vars(arguments) | files) for files in frame_files(given)]


def names_a_frame(arguments: Namespace) -> bool:
    return any(input_files(arguments))


def frame_of(arguments: Namespace) -> "Frame":
    from apercu.io.frames import read_frame
    from apercu.io.pose_files import read_pose

    require(arguments, {"color_camera": "color_from_depth", "color_from_depth": "color_camera"})
    require(arguments, {"second": "second_from_camera", "second_from_camera": "second"})
    require(arguments, {"depth_scale": "depth", "color_camera": "depth"})
    given = ("depth", "color", "cloud", "camera", "color_camera", "units", "depth_scale")
    options = {name: getattr(arguments, name) for name in given}
    options |= {name: read_pose(path) for name in _POSES if (path := getattr(arguments, name)) is not None}
    if arguments.second is not None:
        options["second"] = read_frame(color=arguments.second, camera=arguments.camera)
    return read_frame(**options)


def search_of(arguments: Namespace, locator: "Locator", frame: "Frame") -> dict[str, Any]:
    """What `Locator.locate` takes besides the frame."""
    from apercu.pose.priors import Priors
    from apercu.workflows.locate_files import read_answers, read_mask

    require(arguments, {"model_up": "up", "tilt_deg": "up", "viewpoint_deg": "viewpoint"})
    limits = {name: value for name in _PRIORS if (value := getattr(arguments, name)) is not None}
    if "box" in limits:
        limits["box"] = limits["box"][:3], limits["box"][3:]
    return {name: getattr(arguments, name) for name in ("objects", "max_instances", "roi", "timeout")} | {
        "priors": Priors(**limits) if limits else None,
        "mask": None if arguments.mask is None else read_mask(arguments.mask, frame),
        "previous": None if arguments.previous is None else read_answers(arguments.previous, locator, frame),
    }
