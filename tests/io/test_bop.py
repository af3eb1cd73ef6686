import csv
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from apercu import Camera, Frame, InputError, Mesh
from apercu.geometry.poses import pose_from, random_rotation
from apercu.io.bop import Estimate, add_frame, read_bop, write_results, writing


@pytest.fixture
def example(pyramid, rng):
    camera = Camera(fx=50, fy=52, cx=31, cy=23, width=64, height=48)
    frame = Frame(camera=camera, depth=rng.uniform(1, 2, (48, 64)), color=rng.integers(0, 256, (48, 64, 3)))
    mesh = Mesh(pyramid[0] / 10, pyramid[1], np.array([[0, 4]]))
    return frame, mesh, pose_from(random_rotation(rng), [0.1, 0.2, 1.5])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_added_frame_reads_back_from_the_set_its_split_or_its_scene(tmp_path, example):
    frame, mesh, pose = example
    scene = add_frame(tmp_path, frame, {"roof": [pose]}, models={"roof": mesh}).scene.folder
    assert np.allclose(
        json.loads((scene / "scene_gt.json").read_text())["0"][0]["cam_t_m2c"], [100, 200, 1500]
    )
    for folder in (tmp_path, scene.parent, scene):
        dataset = read_bop(folder)
        (view,), model = dataset.views("train"), dataset.models["obj_000001"]
        assert model.info["name"] == "roof" and np.allclose(model.mesh.vertices, mesh.vertices)
        assert np.array_equal(model.mesh.edges, mesh.edges)
        assert np.allclose(view.poses["obj_000001"], [pose]) and view.visible_fractions == {"obj_000001": [1]}
        assert view.frame().camera == frame.camera and np.array_equal(view.frame().color, frame.color)
        assert np.abs(view.frame().depth - frame.depth).max() < 6e-5
        assert view.frame(depth=False).depth is None


def test_frames_added_at_once_all_arrive_and_change_no_earlier_file(tmp_path, example):
    frame, mesh, pose = example
    add_frame(tmp_path, frame, {"roof": [pose]}, models={"roof": mesh})
    before = contents(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda count: add_frame(tmp_path, frame, {"roof": [pose] * count}), range(2, 8)))
    assert before.items() <= contents(tmp_path).items()
    assert sorted(len(view.poses["obj_000001"]) for view in read_bop(tmp_path).views()) == list(range(1, 8))


def test_a_refused_or_interrupted_addition_leaves_nothing(tmp_path, example, monkeypatch):
    frame, mesh, pose = example
    add_frame(tmp_path, frame, {"roof": [pose]}, models={"roof": mesh})
    before = contents(tmp_path)
    with pytest.raises(InputError, match="another shape"):
        add_frame(tmp_path, frame, {"roof": [pose]}, models={"roof": mesh.scaled(2)})
    with pytest.raises(InputError, match="no model 'door'"):
        add_frame(tmp_path, frame, {"door": [pose]})

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(writing, "_write_json", interrupt)
    with pytest.raises(KeyboardInterrupt):
        add_frame(tmp_path, frame, {"roof": [pose]})
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["scene_gt.json", "scene_camera.json", "scene_gt_info.json"])
@pytest.mark.parametrize("text", ['{"0": [', "[]", '{"0": [1, 2]}', '{"0": {"a": 1}}'])
def test_a_damaged_table_is_named(tmp_path, example, name, text):
    frame, mesh, pose = example
    scene = add_frame(tmp_path, frame, {"roof": [pose]}, models={"roof": mesh}).scene.folder
    (scene / name).write_text(text)
    with pytest.raises(InputError, match=name):
        [(view.frame(), view.poses, view.visible_fractions) for view in read_bop(tmp_path).views()]


def test_results_have_rotations_by_rows_and_millimetres(tmp_path, example):
    pose = example[2]
    write_results(tmp_path / "a.csv", [Estimate(48, 3, "obj_000012", np.float32(0.5), pose, 0.25)])
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [row[key] for key in ("scene_id", "im_id", "obj_id", "score", "time")] == [
        "48",
        "3",
        "12",
        "0.5",
        "0.25",
    ]
    assert np.allclose(np.array(row["R"].split(), float), pose[:3, :3].ravel())
    assert np.allclose(np.array(row["t"].split(), float), [100, 200, 1500])


@pytest.mark.parametrize("name", ["pose/lm", "pose/ycbv", "pose/visp", "buildings/model-house"])
def test_public_sets_agree_with_their_own_records(data, name):
    dataset = read_bop(data / name)
    assert all(view.poses.keys() == view.visible_fractions.keys() for view in dataset.views())
    view = dataset.views("test")[0]
    model = dataset.models[next(iter(view.poses))]
    assert model.mesh.diameter * 1000 == pytest.approx(model.info["diameter"], rel=0.03)
    assert view.frame().kind == ("depth" if name.startswith("pose") else "photo")
