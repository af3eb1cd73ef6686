from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from apercu import Camera, Cloud, Frame, InputError
from apercu.archive.document import read_document, write_document
from apercu.geometry.poses import pose_from
from apercu.geometry.render import render
from apercu.geometry.solids import box

CAMERA = Camera(fx=150, fy=150, cx=80, cy=60, width=160, height=120)
DEPTH, COLOR = np.ones((120, 160)), np.zeros((120, 160, 3), np.uint8)
LENSES = [
    replace(CAMERA, distortion=(-0.25, 0.08, 0.002, -0.001, 0)),
    replace(CAMERA, distortion=(0.15, -0.3, 0, 0, 0.1)),
    replace(CAMERA, distortion=(-0.03, 0.01, 0, 0), lens="fisheye"),
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"depth": DEPTH[:60]}, "160x60 but its camera is for 160x120"),
        ({"color": COLOR[:60]}, "160x60 but its camera is for 160x120"),
        ({"depth": DEPTH, "color": COLOR[:60]}, "160x120 but colour is 160x60"),
        ({"depth": DEPTH * 0}, "no measurement"),
        ({"depth": DEPTH * np.nan}, "no measurement"),
        ({"depth": (DEPTH * 800).astype(np.uint16)}, "depth_scale.*0.8 m at 0.001"),
        ({"depth": DEPTH, "depth_scale": 0}, "above zero"),
        ({"depth": COLOR}, "shape"),
        ({"depth": "depth.png"}, "array of numbers"),
        ({"depth": DEPTH, "colors": COLOR}, "colors= does not go"),
        ({"depth": DEPTH, "color": COLOR, "color_camera": CAMERA}, "color_from_depth"),
        ({"depth": DEPTH, "second_from_camera": np.eye(4)}, "second="),
        ({"depth": DEPTH, "camera": np.eye(3)}, "apercu.Camera"),
        ({"points": np.ones((5, 3))}, "camera= does not go"),
        ({"camera": None, "points": np.full((5, 3), np.nan)}, "no measurement"),
        ({"camera": None, "points": np.ones((5, 2))}, "shape"),
        ({}, "needs either"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        Frame(**{"camera": CAMERA} | arguments)


def test_depth_is_cleaned_in_a_copy():
    depth, color = DEPTH.astype(np.float32), COLOR.copy()
    depth[0, :4] = np.nan, np.inf, -np.inf, -1
    frame = Frame(camera=CAMERA, depth=depth, color=color)
    assert np.isnan(depth[0, 0])
    depth[:], color[:] = 5, 5
    assert frame.depth[0, :5].tolist() == [0, 0, 0, 0, 1] and not frame.color.any() and frame.kind == "depth"


def test_counts_take_a_stated_scale_and_grey_becomes_rgb():
    counts, scaled = np.full((120, 160), 800, np.uint16), replace(CAMERA, depth_scale=0.001)
    assert np.allclose(Frame(camera=scaled, depth=counts).depth, 0.8)
    assert np.allclose(Frame(camera=scaled, depth=counts, depth_scale=0.0001).depth, 0.08)
    assert np.allclose(Frame(camera=scaled, depth=DEPTH).depth, 1)
    photo = Frame(camera=CAMERA, color=COLOR[..., 0] + 7)
    assert photo.kind == "photo" and photo.color.shape == (120, 160, 3) and (photo.color == 7).all()


@pytest.mark.parametrize("lens", LENSES)
def test_spots_seen_through_a_lens_land_where_the_pinhole_puts_them(lens):
    project = cv2.fisheye.projectPoints if lens.lens == "fisheye" else cv2.projectPoints
    for spot in np.array([[0.47, 0.33, 1], [-0.4, 0.1, 1], [0, -0.3, 1]]):
        pixel = project(spot[None, None], np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.distortion))[0]
        mask = np.linalg.norm(np.indices((160, 120)).T - pixel.ravel(), axis=-1) < 4

        frame = Frame(camera=lens, depth=np.where(mask, 1.0, 2.0), color=mask.astype(np.uint8) * 255)

        assert frame.camera.is_pinhole and set(np.unique(frame.depth)) <= {0, 1, 2}
        for found in (frame.depth == 1, frame.color[..., 0] > 127, frame.rectified(mask)):
            assert np.allclose(np.argwhere(found).mean(0)[::-1], frame.camera.project(spot), atol=0.5)
        assert (frame.unrectified(frame.depth == 1) != mask).sum() < 0.25 * mask.sum()
    assert frame.unrectified(frame.depth > 0).mean() > 0.97


def two_camera_frame():
    meshes = [replace(box((s, s, 0.01)), colors=np.full((8, 3), c)) for s, c in ((0.2, 200), (9, 50))]
    poses = pose_from(np.array([np.eye(3)] * 2), [(0, 0, 0.6), (0, 0, 1.5)])
    color_camera = Camera(fx=380, fy=380, cx=250, cy=170, width=500, height=340)
    color_from_depth = pose_from(np.eye(3), (0.05, 0, 0))
    here, there = render(CAMERA, meshes, poses), render(color_camera, meshes, color_from_depth @ poses)
    images = {"depth": here.depth, "color": there.color}
    return (
        Frame(camera=CAMERA, **images, color_camera=color_camera, color_from_depth=color_from_depth),
        here,
        there,
    )


def test_colour_from_another_camera_is_aligned_and_never_painted_on_what_it_cannot_see():
    frame, here, there = two_camera_frame()
    known = frame.color_known
    assert (frame.color[known] != here.color[known]).mean() < 0.004
    assert 50 * 6 < (~known).sum() < 50 * 14  # the plate is 50 pixels tall, and shifts 7.5 against the wall
    assert (frame.rectified(there.instance == 0) != (here.instance == 0)).mean() < 0.004


def test_clouds_come_organised_wrapped_or_from_open3d():
    points = np.random.default_rng(0).random((4, 5, 3))
    flat = points.reshape(-1, 3)
    open3d = SimpleNamespace(points=flat.tolist(), colors=flat.tolist(), normals=[])
    for frame in (Frame(points=points, colors=points), Frame(points=Cloud(flat, flat)), Frame(points=open3d)):
        assert frame.kind == "cloud" and frame.cloud.normals is None
        assert np.array_equal(frame.cloud.points, flat) and not np.shares_memory(frame.cloud.points, flat)
        assert np.array_equal(frame.cloud.colors, np.rint(flat * 255))


def test_frames_survive_saving(tmp_path):
    photo = Frame(camera=replace(LENSES[0], focal_is_estimate=True), color=COLOR + 9)
    stereo = Frame(camera=CAMERA, color=COLOR, second=photo, second_from_camera=np.eye(4))
    cloud = Frame(points=np.eye(3), viewpoint=(1, 2, 3), world_from_camera=np.eye(4))
    for frame in (photo, stereo, cloud, two_camera_frame()[0]):
        write_document(tmp_path / "frame", "frame", frame.to_document())
        loaded = Frame.from_document(read_document(tmp_path / "frame")[1])
        np.testing.assert_equal(loaded.to_document(), frame.to_document())
        assert repr(loaded) == repr(frame)
