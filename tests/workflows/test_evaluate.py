import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import apercu
from apercu.geometry.poses import pose_from, rotation_about
from apercu.geometry.solids import box, bracket
from apercu.io.bop import add_frame
from apercu.workflows.pose_scores import Yardstick, matched


def test_the_surest_answer_chooses_first_even_if_that_costs_a_match():
    errors = np.array([[0.1, 0.2], [0.1, 0.9]])
    assert (matched(errors, 0.5), matched(errors[::-1], 0.5), matched(errors, 0.1)) == (1, 2, 0)


def test_a_known_shift_gets_the_recalls_worked_out_by_hand():
    brick, camera = (
        box((0.3, 0.4, 1e-4)),
        apercu.Camera(fx=1000, fy=1000, cx=640, cy=480, width=1280, height=960),
    )
    stick = Yardstick("brick", brick, 0.5, apercu.Symmetry(), False)
    truth, frame = (
        pose_from(np.eye(3), (0, 0, 1)),
        apercu.Frame(camera=camera, depth=np.full((960, 1280), 1.0)),
    )
    hits, wrong = stick.score([pose_from(np.eye(3), (0.056, 0, 1))], [truth], 1, frame)
    # 0.112 diameters; 28 pixels at a width of 640; the outlines differ in 0.112 of 0.356 m, which is 0.31.
    assert hits == pytest.approx({"add": 0, "mssd": 0.8, "mspd": 0.5, "vsd": 0.4}) and wrong == 1


def test_a_symmetric_pose_is_right_and_an_uncounted_instance_is_neither_hit_nor_wrong():
    camera = apercu.Camera(fx=100, fy=100, cx=32, cy=24, width=64, height=48)
    frame, brick = apercu.Frame(camera=camera, color=np.zeros((48, 64, 3), np.uint8)), box((0.1, 0.2, 0.05))
    stick = Yardstick("brick", brick, brick.diameter, apercu.Symmetry.n_fold(2), True)
    truths = pose_from(np.tile(np.eye(3), (2, 1, 1)), [(0, 0, 1), (0, 0, 2)])
    turned = truths @ pose_from(rotation_about((0, 0, 1), np.pi), 0)
    assert stick.score(turned[:1], truths, 1, frame) == ({"add": 1, "mssd": 1, "mspd": 1}, 0)
    assert stick.score(turned[1:], truths, 1, frame) == ({"add": 0, "mssd": 0, "mspd": 0}, 0)
    assert stick.score([], truths, 2, frame) == ({"add": 0, "mssd": 0, "mspd": 0}, 0)


def test_a_misplaced_annotation_is_a_miss_and_a_wrong_answer(bracket_locator, bench, tmp_path):
    frame, truths = bench
    poses = [truths[0], truths[1], truths[2] @ pose_from(np.eye(3), (0, 0, 0.2))]
    add_frame(tmp_path, frame, {"bracket": poses}, models={"bracket": bracket()}, split="val")
    evaluation = apercu.evaluate(bracket_locator, tmp_path)
    scores = evaluation.scores()
    assert [scores[key] for key in ("add", "mssd", "wrong_answers")] == pytest.approx([2 / 3, 2 / 3, 1 / 3])

    evaluation.write_results(tmp_path / "r.csv")
    rows = [line.split(",") for line in (tmp_path / "r.csv").read_text().splitlines()[1:]]
    shifts_mm = np.array(sorted(np.array(row[5].split(), float).tolist() for row in rows))
    assert np.allclose(shifts_mm, 1000 * truths[:, :3, 3], atol=1)
    assert len({(*row[:3], row[6]) for row in rows}) == 1  # bop_toolkit needs one time for an image


def test_visibility_and_the_list_of_targets_decide_what_counts(bracket_locator, bench_set, tmp_path):
    folder = shutil.copytree(bench_set, tmp_path / "set")
    shares = [{"visib_fract": share} for share in (0.9, 0.05, 0.8)]
    (folder / "test/000001/scene_gt_info.json").write_text(json.dumps({"0": shares}))
    assert apercu.evaluate(bracket_locator, folder).scores()["instances"] == 2
    target = {"scene_id": 1, "im_id": 0, "obj_id": 1, "inst_count": 1}
    (folder / "test_targets_bop19.json").write_text(json.dumps([target]))
    assert apercu.evaluate(bracket_locator, folder).scores()["instances"] == 1


def test_another_process_gives_the_same_poses(bracket_locator, bench_set):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        (there,) = apercu.evaluate(bracket_locator, bench_set, executor=executor).outcomes
    (here,) = apercu.evaluate(bracket_locator, bench_set).outcomes
    assert len(here.poses) == 3 and np.allclose(here.poses, there.poses)
