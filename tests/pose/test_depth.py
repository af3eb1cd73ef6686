"""Poses planted in rendered depth frames, and recovered through the public interface."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import apercu
from apercu.geometry.poses import pose_from, rotation_about, rotation_angle
from apercu.geometry.render import render
from apercu.geometry.solids import box, joined


def depth_only(frame, **changes):
    return apercu.Frame(**{"camera": frame.camera, "depth": frame.depth} | changes)


def test_with_1_mm_of_noise_the_pose_is_good_to_half_a_millimetre_and_degree(bracket_locator, stage):
    errors = []
    for scene in map(stage, range(9)):
        (found,) = bracket_locator.locate(scene.frame)
        pose, truth = found.camera_from_model, scene.poses[0]
        errors.append((np.linalg.norm(pose[:3, 3] - truth[:3, 3]), np.degrees(rotation_angle(pose, truth))))
    assert (np.median(errors, 0) < (0.0005, 0.5)).all()


def test_a_third_hidden_it_is_found_with_or_without_colour(bracket_locator, stage, error):
    scenes = [stage(seed, occlusion=0.33) for seed in range(10, 20)]
    for frames in ([scene.frame for scene in scenes], [depth_only(scene.frame) for scene in scenes]):
        answers = [bracket_locator.locate(frame, max_instances=1) for frame in frames]
        errors = [
            error(found[0], scene.poses[0]) for found, scene in zip(answers, scenes, strict=True) if found
        ]
        assert sum(each < 0.03 for each in errors) >= 9


def test_an_absent_object_is_reported_in_at_most_one_scene_of_twenty(bracket_locator, stage):
    scenes = [stage(seed, copies=0, occlusion=None, noise=None, distance=None) for seed in range(20, 80)]
    assert sum(len(bracket_locator.locate(scene.frame)) for scene in scenes) <= 3


def test_every_copy_in_a_bin_comes_once(bracket_locator, stage, error):
    pile = stage(1, copies=8, kind="pile", distance=None, noise=0.0004)

    findings = bracket_locator.locate(pile.frame)

    copies = [np.argmin([error(found, pose) for pose in pile.poses]) for found in findings]
    assert all(error(found, pile.poses[copy]) < 0.05 for found, copy in zip(findings, copies, strict=True))
    assert len(set(copies)) == len(copies)
    assert set(copies) >= set(np.flatnonzero(pile.visible > 0.6))
    heights = [found.camera_from_centred[2, 3] for found in findings.topmost_first()]
    assert heights == sorted(heights)


def test_a_tracked_pile_is_followed_whole_after_the_camera_moves(bracket_locator, stage, part):
    frame = depth_only(stage(1, copies=8, kind="pile", distance=None, noise=0.0004).frame)
    before = [found for found in bracket_locator.locate(frame) if found.confidence > 0.9]
    back = 0.03 * part.diameter

    after = bracket_locator.locate(
        depth_only(frame, depth=frame.depth + back * (frame.depth > 0)), previous=before
    )

    assert len(before) >= 4 and not after.lost
    for found in before:
        assert min(np.linalg.norm(now.position - found.position - (0, 0, back)) for now in after) < 0.002


@pytest.mark.parametrize("flaw", ["3% larger", "3% smaller", "an extra lug"])
def test_an_inexact_model_is_still_found(bracket_locator, stage, part, error, flaw):
    lug = box([0.12 * part.diameter] * 3).moved(pose_from(np.eye(3), part.vertices[0]))
    made = {
        "3% larger": part.scaled(1.03),
        "3% smaller": part.scaled(0.97),
        "an extra lug": joined([part, lug]),
    }
    for scene in (stage(seed, mesh=made[flaw]) for seed in range(3)):
        (found,) = bracket_locator.locate(scene.frame)
        assert error(found, scene.poses[0]) < 0.05


def test_the_result_tells_its_pixels_residual_and_world_pose(bracket_locator, stage):
    scene, world_from_camera = stage(4, occlusion=0.3), pose_from(rotation_about((1, 2, 3), 1.0), (4, 5, 6))

    (found,) = bracket_locator.locate(depth_only(scene.frame, world_from_camera=world_from_camera))

    true_mask = scene.instance == 0
    assert (found.mask & true_mask).sum() / (found.mask | true_mask).sum() > 0.8
    assert found.visible_fraction == pytest.approx(scene.visible[0], abs=0.12)
    assert 0.0003 < found.rms_error < 0.0015
    assert np.allclose(found.world_from_model, world_from_camera @ scene.poses[0], atol=0.02)
    assert found.evidence.route[-1] == "polish"
    assert found.belief >= apercu.Belief.BELIEF
    spreads = np.sqrt(np.diag(found.covariance))
    assert (spreads > 0).all()
    assert (spreads[3:] < 0.001).all()


def test_deviation_shows_a_planted_bump(bracket_locator, stage):
    scene = stage(4, noise=0.0002)
    rows, columns = np.nonzero(scene.instance == 0)
    bump = np.zeros(scene.instance.shape, bool)
    bump[rows, columns] = np.hypot(rows - rows[len(rows) // 2], columns - columns[len(rows) // 2]) < 7
    depth = np.where(scene.frame.depth > 0, scene.frame.depth - 0.003 * bump, 0)

    deviation = bracket_locator.locate(depth_only(scene.frame, depth=depth))[0].deviation()

    assert 0.001 < np.nanmedian(deviation[bump]) < 0.0035
    assert abs(np.nanmedian(deviation[~bump])) < 0.0002


def test_a_mask_a_region_and_priors_narrow_the_search(bracket_locator, stage, error):
    scene = stage(5, copies=2, distance=None)
    for copy, pose in enumerate(scene.poses):
        rows, columns = np.nonzero(scene.instance == copy)
        place = pose[:3, 3] + pose[:3, :3] @ bracket_locator.models["bracket"].centre
        for options in (
            {"mask": scene.instance == copy},
            {
                "roi": (
                    *np.quantile([columns, rows], 0.25, axis=1),
                    *np.quantile([columns, rows], 0.75, axis=1),
                )
            },
            {"priors": apercu.Priors(box=[place - 0.01, place + 0.01])},
            {"priors": apercu.Priors(up=pose[:3, 2], viewpoint=-place @ pose[:3, :3], viewpoint_deg=5)},
        ):
            assert [
                error(found, pose) < 0.03 for found in bracket_locator.locate(scene.frame, **options)
            ] == [True]
    assert not bracket_locator.locate(scene.frame, priors=apercu.Priors(distance=(5, 6)))


def test_refine_mends_a_guess_and_refuses_one_in_empty_space(bracket_locator, stage, error):
    scene = stage(6)
    guess = scene.poses[0] @ pose_from(rotation_about((1, 1, 0), 0.2), (0.008, -0.006, 0.005))

    assert error(bracket_locator.refine(scene.frame, "bracket", guess), scene.poses[0]) < 0.01
    assert bracket_locator.refine(scene.frame, "bracket", pose_from(np.eye(3), (0, 0, 0.2))) is None


def test_a_tracked_object_is_followed_lost_and_found_again(bracket_locator, stage, error):
    first, elsewhere = stage(7), stage(8)
    before = bracket_locator.locate(first.frame)

    followed = bracket_locator.locate(first.frame, previous=before, max_instances=1)
    gone = bracket_locator.locate(stage(20, copies=0).frame, previous=followed)
    again = bracket_locator.locate(elsewhere.frame, previous=gone.lost)

    assert followed[0].evidence.route[0] == "follow"
    assert not followed.lost
    assert (list(gone), gone.lost) == ([], list(followed))
    assert error(again[0], elsewhere.poses[0]) < 0.02


def test_a_timeout_gives_what_is_verified_so_far(bracket_locator, stage, error):
    pile = stage(1, copies=8, kind="pile", distance=None, noise=0.0004)

    hurried = bracket_locator.locate(pile.frame, timeout=0)

    assert hurried.timed_out
    assert len(hurried) < len(bracket_locator.locate(pile.frame))
    assert all(min(error(found, pose) for pose in pile.poses) < 0.05 for found in hurried)


@pytest.mark.parametrize("factor", [10, 1 / 10, 25.4, 1000, 1 / 1000])
def test_a_unit_mistake_is_named_and_gives_no_pose(bracket_locator, stage, factor):
    frame = stage(2).frame
    with pytest.warns(apercu.ApercuWarning, match=f"{max(factor, 1 / factor):g} times too"):
        assert not bracket_locator.locate(depth_only(frame, depth=frame.depth * factor))


def test_a_frame_too_small_or_too_bare_to_hold_anything_gives_nothing(bracket_locator):
    for width, height in ((1, 1), (3, 2), (9, 40), (641, 479)):
        camera = apercu.Camera(fx=width, fy=width, cx=width / 2, cy=height / 2, width=width, height=height)
        depth, color = np.full((height, width), 0.5), np.zeros((height, width, 3), np.uint8)
        assert not bracket_locator.locate(apercu.Frame(camera=camera, depth=depth, color=color))


def test_a_large_image_of_an_object_alone_is_searched_as_well(bracket_locator, stage, part, error):
    scene = stage(9)
    camera = replace(scene.frame.camera.resized(1920, 1440), width=1919)

    (found,) = bracket_locator.locate(
        apercu.Frame(camera=camera, depth=render(camera, [part], scene.poses).depth)
    )

    assert error(found, scene.poses[0]) < 0.002


def test_threads_and_a_new_process_give_the_same_answer(bracket_locator, stage, tmp_path):
    frame = depth_only(stage(3).frame)
    bracket_locator.save(tmp_path / "part.apercu")
    np.save(tmp_path / "depth.npy", frame.depth)
    script = (
        "import sys, numpy as np, apercu; from apercu import Camera;"
        f"frame = apercu.Frame(camera={frame.camera!r}, depth=np.load('depth.npy'));"
        "print(apercu.load('part.apercu').locate(frame)[0].to_json())"
    )

    loaded = apercu.load(tmp_path / "part.apercu")
    with ThreadPoolExecutor(4) as threads:
        answers = set(threads.map(lambda _: str(loaded.locate(frame)[0].to_json()), range(8)))
    other = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )

    assert answers == {other.stdout.strip()} == {str(bracket_locator.locate(frame)[0].to_json())}


def test_a_strategy_prices_its_sources_and_not_single_poses(bracket_locator):
    assert len(bracket_locator.strategy("bracket").prices) < 60


def test_mistakes_in_a_call_are_named(bracket_locator, stage):
    frame = stage(0).frame
    for options, message in (
        ({"objects": ["mug"]}, "unknown object 'mug'"),
        ({"max_instances": 0}, "max_instances"),
        ({"roi": (900, 900, 950, 950)}, "roi"),
        ({"mask": np.ones((10, 10))}, "10x10"),
    ):
        with pytest.raises(apercu.InputError, match=message):
            bracket_locator.locate(frame, **options)
    with pytest.raises(apercu.InputError, match="not learned for a photo"):
        bracket_locator.locate(apercu.Frame(camera=frame.camera, color=frame.color))


def test_a_newcomer_far_away_does_not_stand_in_for_a_lost_object(bracket_locator, stage):
    scene = stage(5, copies=2, distance=None)
    first, second = (
        bracket_locator.locate(scene.frame, mask=scene.instance == n, max_instances=1) for n in range(2)
    )
    far = replace(first[0], camera_from_model=pose_from(np.eye(3), (0, 0, -0.3)) @ first[0].camera_from_model)

    findings = bracket_locator.locate(scene.frame, previous=[far], mask=scene.instance == 1, max_instances=1)

    assert findings.lost == [far]
    assert np.allclose(findings[0].position, second[0].position, atol=0.001)
    assert not bracket_locator.locate(scene.frame, previous=first, mask=np.zeros_like(scene.instance))


def test_mask_and_deviation_lie_on_the_image_of_a_distorting_lens(bracket_locator, stage):
    frame = stage(2).frame
    (found,) = bracket_locator.locate(
        depth_only(frame, camera=replace(frame.camera, distortion=(-0.02, 0, 0, 0)))
    )
    assert found.mask.shape == found.deviation().shape == frame.depth.shape
    assert abs(np.nanmedian(found.deviation()[found.mask])) < 0.0005
