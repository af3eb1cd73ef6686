import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from apercu import Camera, InputError, read_camera, read_color, read_depth, read_frame
from apercu.io import write_png
from apercu.io.frames import turned_camera
from apercu.io.images import TURNS

K = [[50, 0, 31], [0, 52, 23], [0, 0, 1]]
PLAIN = {"fx": 50, "fy": 52, "cx": 31, "cy": 23, "width": 64, "height": 48}
REALSENSE = {"fx": 50, "fy": 52, "ppx": 31, "ppy": 23, "width": 64, "height": 48}
BENT = (0.1, -0.2, 0.003, 0.004, 0.05)


@pytest.fixture
def depth(tmp_path):
    write_png(tmp_path / "d.png", np.full((48, 64), 1500, np.uint16))
    return tmp_path / "d.png"


def photo(path, pixels, orientation=1, focal_35mm=None):
    exif = Image.Exif()
    exif[0x0112] = orientation
    if focal_35mm:
        exif.get_ifd(0x8769)[0xA405] = focal_35mm
    Image.fromarray(pixels).save(path, exif=exif)
    return path


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_saves_is_read(tmp_path, suffix):
    storage = cv2.FileStorage(str(path := tmp_path / f"a.{suffix}"), cv2.FILE_STORAGE_WRITE)
    values = {
        "image_width": 64,
        "image_height": 48,
        "cameraMatrix": np.array(K, float),
        "distCoeffs": np.array([BENT]),
    }
    for name, value in values.items():
        storage.write(name, value)
    storage.release()
    assert read_camera(path) == Camera(**PLAIN, distortion=BENT)


@pytest.mark.parametrize(
    ("record", "extra"),
    [
        (PLAIN | {"depth_scale": 0.1}, {"depth_scale": 1e-4}),
        (PLAIN | {"depth_scale": 1000}, {}),
        (REALSENSE | {"depth_scale": 0.00025}, {"depth_scale": 0.00025}),
        (REALSENSE | {"model": "distortion.inverse_brown_conrady", "coeffs": BENT}, {"distortion": BENT}),
        (
            REALSENSE | {"model": 5, "coeffs": [1, 2, 3, 4, 0]},
            {"lens": "fisheye", "distortion": (1, 2, 3, 4)},
        ),
        (
            {f"rectified.2.{key}": str(value) for key, value in REALSENSE.items()} | {"rectified.9.fx": "0"},
            {},
        ),
        ({"intrinsic": {"width": 64, "height": 48, "intrinsic_matrix": np.ravel(K, "F").tolist()}}, {}),
        (
            {"width": 64, "height": 48, "k": K, "d": BENT, "distortion_model": "plumb_bob"},
            {"distortion": BENT},
        ),
        ({"cam0": {"intrinsics": [50, 52, 31, 23], "resolution": [64, 48], "camera_model": "pinhole"}}, {}),
        ({"CameraMatrix": PLAIN, "Distortion": {"K1": 1, "K3": 2, "P1": 3}}, {"distortion": (1, 0, 3, 0, 2)}),
    ],
)
def test_each_makers_camera_file(saved, record, extra):
    assert read_camera(saved("a.json", json.dumps(record))) == Camera(**PLAIN, **extra)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(PLAIN | {"distortion_model": "double_sphere"}), "double_sphere"),
        (json.dumps(PLAIN | {"RadialDistortion": [0.1, 0.2]}), "radialdistortion"),
        (json.dumps(PLAIN | {"fx": "n/a"}), "n/a"),
        (json.dumps(PLAIN)[:-9], "cut off"),
        (f"camera_matrix: {K}\ndistortion_model: plumb_bob\n", "cut off"),
        (f"camera_matrix: {K}\n", "no image size"),
        ("a: " + "[" * 40 + "]" * 40, "limit"),
        ("a: &a [1]\nb: [" + "*a, " * 99 + "]", "limit"),
        ("colour: blue", "not a camera"),
    ],
    ids=range(9),
)
def test_a_bad_camera_file_is_refused_with_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_camera(saved("a.yml", text))


def test_one_of_several_cameras_is_chosen_by_name_or_by_size(saved, depth):
    path = saved("a.json", json.dumps({"color": PLAIN | {"width": 99}, "depth": PLAIN}))
    with pytest.raises(InputError, match=r"a\.json#color"):
        read_camera(path)
    assert read_camera(f"{path}#color").width == 99
    assert read_frame(depth=depth, camera=path, units="mm").camera == Camera(**PLAIN)


def test_depths_unit_comes_from_the_user_or_the_camera_and_is_never_guessed(saved, depth, tmp_path):
    with pytest.raises(InputError, match=r"--depth-scale.*0\.001: 1\.5 m"):
        read_depth(depth)
    with pytest.raises(InputError, match="metres a count"):
        read_depth(depth, 1000)
    camera = saved("a.json", json.dumps(REALSENSE | {"depth_scale": 0.001}))
    assert np.allclose(read_frame(depth=depth, camera=camera).depth, 1.5)
    assert np.allclose(read_frame(depth=depth, camera=camera, depth_scale=1e-4).depth, 0.15)
    np.save(converted := tmp_path / "metres.npy", np.full((48, 64), 1.5))
    with pytest.raises(InputError, match="does not state its unit"):
        read_frame(depth=converted, camera=camera)
    assert np.allclose(read_frame(depth=converted, camera=camera, units="m").depth, 1.5)


@pytest.mark.parametrize("suffix", ["tiff", "pfm"])
def test_float_depth_has_zero_where_nothing_was_measured(tmp_path, suffix):
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), np.array([[2.5, np.nan], [np.inf, -1]], np.float32))
    assert read_depth(path, 1).tolist() == [[2.5, 0], [0, 0]]


def test_bad_images_are_refused(saved, depth, tmp_path, rng):
    write_png(tmp_path / "zero.png", np.zeros((48, 64), np.uint16))
    picture = photo(tmp_path / "a.jpg", rng.integers(0, 256, (48, 64, 3), np.uint8))
    for path in (
        tmp_path / "zero.png",
        picture,
        saved("cut.png", depth.read_bytes()[:70]),
        tmp_path / "none.png",
    ):
        with pytest.raises(InputError, match=path.name):
            read_depth(path, 0.001)
    with pytest.raises(InputError, match="cut off"):
        read_color(saved("cut.jpg", picture.read_bytes()[:-500]))
    with pytest.raises(InputError, match="rescaled"):
        read_depth(saved("twelve.pgm", b"P5 1 1 4095 \1\1"), 0.001)
    assert read_depth(saved("sixteen.pgm", b"P5 1 1 65535 \1\1"), 1) == 257
    with pytest.raises(InputError, match="limit"):
        read_color(saved("vast.pgm", b"P5 90000 90000 255 0"))


def test_a_camera_without_a_size_takes_its_images_unless_it_cannot_be_meant_for_it(saved, depth):
    assert read_frame(
        depth=depth, camera=saved("K.txt", "50 0 31\n0 52 23\n0 0 1"), units="mm"
    ).camera == Camera(**PLAIN)
    with pytest.raises(InputError, match="does not suit"):
        read_frame(depth=depth, camera=saved("K.txt", "100 0 62\n0 104 46\n0 0 1"), units="mm")
    with pytest.raises(InputError, match=r"64x48.*128x96"):
        read_frame(depth=depth, camera=Camera(**PLAIN).resized(128, 96), units="mm")


@pytest.mark.parametrize("orientation", TURNS)
def test_a_photo_and_its_camera_are_turned_together(tmp_path, orientation):
    camera, pixels = Camera(**PLAIN), np.zeros((48, 64, 3), np.uint8)
    pixels[5, 9] = 255
    path = photo(tmp_path / "a.png", pixels, orientation)
    frame = read_frame(color=path, camera=camera)
    with Image.open(path) as image:
        assert np.array_equal(frame.color, ImageOps.exif_transpose(image))
    ((row, column),) = np.argwhere(frame.color[..., 0])
    ray, turned_ray = camera.lift(9, 5, 1), frame.camera.lift(column, row, 1)
    assert sorted(abs(ray)) == pytest.approx(sorted(abs(turned_ray)))

    def off_centre(lens, ray):
        pixel = cv2.projectPoints(
            ray[None], np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.distortion)
        )[0]
        return sorted(abs(pixel.ravel() - (lens.cx, lens.cy)))

    bent = Camera(**PLAIN, distortion=(*BENT, 0, 0, 0, 0.01, 0.02, 0.03, 0.04))
    assert off_centre(turned_camera(bent, orientation), turned_ray) == pytest.approx(off_centre(bent, ray))


def test_a_photo_with_no_camera_takes_its_focal_length_from_exif(tmp_path):
    pixels = np.zeros((48, 72, 3), np.uint8)
    camera = read_frame(color=photo(tmp_path / "a.jpg", pixels, 6, focal_35mm=50)).camera
    assert (camera.width, camera.height, camera.focal_is_estimate) == (48, 72, True)
    assert camera.fx == pytest.approx(100)
    with pytest.raises(InputError, match="--camera"):
        read_frame(color=photo(tmp_path / "b.jpg", pixels))


def test_reading_a_frame_loads_no_heavy_package(saved, depth, tmp_path):
    paths = (
        depth,
        photo(tmp_path / "a.jpg", np.zeros((48, 64, 3), np.uint8)),
        saved("a.json", json.dumps(PLAIN)),
    )
    script = (
        "import sys, apercu; _, d, c, k = sys.argv;"
        "apercu.read_frame(depth=d, color=c, camera=k, units='mm');"
        "print(sorted({'trimesh', 'scipy', 'cv2', 'yaml'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True).strip() == "[]"


@pytest.mark.parametrize("separator", ",;")
def test_a_snapshot_from_realsense_viewer_is_read(tmp_path, rng, separator):
    counts, raw, table = (
        rng.integers(1, 9000, (48, 64)),
        tmp_path / "a_Depth.RAW",
        tmp_path / "a_metadata.csv",
    )
    counts.astype("<u2").tofile(raw)
    text = (
        "Frame Info: \nType,Depth\nFormat,Z16\nResolution x,64\nResolution y,48\nBytes per pixel,2\n\n"
        "Intrinsic:,\nFx,50.000000\nFy,52.000000\nPPx,31.000000\nPPy,23.000000\nDistorsion,Brown Conrady\n"
    ).replace(",", separator)
    table.write_text(text)

    frame = read_frame(depth=raw, camera=table, depth_scale=0.001)

    assert np.allclose(frame.depth, counts / 1000) and np.array_equal(frame.camera.matrix, K)
    with pytest.raises(InputError, match="does not state its size"):
        read_frame(depth=raw, depth_scale=0.001)
    raw.write_bytes(raw.read_bytes()[:-2])
    with pytest.raises(InputError, match="cut off"):
        read_frame(depth=raw, camera=frame.camera, depth_scale=0.001)
    table.write_text(text[: text.index("3.000000\nDist")])
    with pytest.raises(InputError, match="cut off"):
        read_camera(table)
