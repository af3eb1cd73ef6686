from dataclasses import replace

import cv2
import numpy as np
import pytest

import apercu
from apercu.geometry import solids
from apercu.geometry.pose_error import surface_error
from apercu.geometry.poses import moved, pose_from, rotation_about
from apercu.geometry.render import render
from apercu.io.bop import read_bop
from apercu.pose.photo.sense import SENSE
from apercu.pose.sense import Sighting


def error(found, mesh, truth):
    """In diameters."""
    return surface_error(mesh.vertices, found.camera_from_model, truth, found.symmetry) / mesh.diameter


@pytest.mark.parametrize(("pan", "roll"), [(0, 0), (35, 0), (-45, 70), (20, 180)])
def test_a_wire_frame_alone_is_found_however_the_camera_is_rolled(front, by_lines, pan, roll):
    truth = front.pose(pan, roll, 28)
    (found,) = by_lines.locate(front.frame(truth))
    assert error(found, front.mesh, truth) < 0.005
    assert found.confidence > 0.9


@pytest.mark.parametrize("locator", ["by_lines", "by_look"])
def test_another_building_or_a_blank_photo_gives_no_answer(other_front, camera, rng, request, locator):
    frames = [other_front.frame(other_front.pose(pan)) for pan in (-30, 5)]
    frames += [
        apercu.Frame(camera=camera, color=rng.integers(top, size=(600, 800), dtype=np.uint8))
        for top in (1, 256)
    ]
    frames += [
        apercu.Frame(camera=camera.resized(*size), color=np.zeros(size[::-1], np.uint8))
        for size in [(1, 1), (9, 7), (3000, 2)]
    ]
    assert not any(request.getfixturevalue(locator).locate(frame) for frame in frames)


def test_a_guess_one_window_off_gives_way_to_the_true_pose(front, by_lines):
    truth = front.pose(15)
    found = by_lines.refine(front.frame(truth), "front", truth @ pose_from(np.eye(3), (3, 0, 0)))
    assert error(found, front.mesh, truth) < 0.005


def test_windows_that_could_be_any_of_several_give_no_answer(front, by_lines, camera):
    narrow = replace(camera, fx=2400, fy=2400)
    assert not by_lines.locate(front.frame(front.pose(5, aim=(11.2, 0, 6.3)), camera=narrow))


def test_the_look_tells_those_windows_apart(front, by_look, camera):
    truth = front.pose(5, aim=(11.2, 0, 6.3))
    (found,) = by_look.locate(front.frame(truth, camera=replace(camera, fx=2400, fy=2400)), max_instances=1)
    assert error(found, front.mesh, truth) < 0.01


def test_a_front_with_no_straight_edges_is_found_by_its_curves(round_front):
    truth = round_front.pose(25, 10)
    (found,) = round_front.learn().locate(round_front.frame(truth), max_instances=1)
    assert error(found, round_front.mesh, truth) < 0.01


def test_examples_find_a_dim_blurred_and_half_hidden_front(front, by_look, camera):
    truth = front.pose(45, 30)
    color = cv2.GaussianBlur(front.color(truth) // 3, (0, 0), 1.5)
    color[:, :380] = 40
    (found,) = by_look.locate(apercu.Frame(camera=camera, color=color), max_instances=1)
    assert error(found, front.mesh, truth) < 0.01
    assert found.evidence.measures["likeness"] > 0


def test_the_error_lies_within_the_reported_covariance(front, by_look):
    truth = front.pose(5, 10)
    (found,) = by_look.locate(front.frame(truth), max_instances=1)
    shift = found.camera_from_centred[:3, 3] - moved(truth, front.mesh.centre[None])[0]
    spread = np.sqrt(np.diag(found.covariance)[3:])
    assert (np.abs(shift) < 6 * spread).all()
    assert spread.max() < 0.05
    assert found.rms_error < 0.5


@pytest.mark.parametrize("locator", ["by_lines", "by_look"])
def test_an_estimated_focal_length_is_refined(front, camera, request, locator):
    truth, guessed = front.pose(35), replace(camera, fx=745, fy=745, focal_is_estimate=True)
    frame = apercu.Frame(camera=guessed, color=front.color(truth))
    (found,) = request.getfixturevalue(locator).locate(frame, max_instances=1)
    assert found.frame.camera.fx == pytest.approx(700, rel=0.01)
    assert error(found, front.mesh, truth) < 0.015
    ((batched,),) = apercu.locate_all(request.getfixturevalue(locator), [frame], max_instances=1)
    assert batched.frame.camera.fx == found.frame.camera.fx and frame.camera.fx == 745


def test_a_second_view_refuses_a_scale_model(front, by_lines):
    truth, rig = front.pose(15), pose_from(np.eye(3), (-1.5, 0, 0))
    second = front.frame(rig @ truth)
    (found,) = by_lines.locate(front.frame(truth, second=second, second_from_camera=rig), max_instances=1)
    assert error(found, front.mesh, truth) < 0.005
    short = pose_from(np.eye(3), (-0.5, 0, 0))  # so the same two photos show something a third of the size
    assert not by_lines.locate(front.frame(truth, second=second, second_from_camera=short))


def test_two_copies_are_both_found_and_a_mask_picks_one(front, by_lines, camera):
    left, right = (pose_from(np.eye(3), (x, 0, 0)) @ front.pose(10, distance=48) for x in (-12, 12))
    frame = front.frame(left, right)
    found = sorted(by_lines.locate(frame), key=lambda one: one.position[0])
    assert [
        error(one, front.mesh, truth) < 0.02 for one, truth in zip(found, (left, right), strict=True)
    ] == [True] * 2
    (one,) = by_lines.locate(frame, roi=(400, 0, 800, 600))
    assert error(one, front.mesh, right) < 0.02


def test_a_previous_answer_is_tracked_without_a_search(front, by_lines):
    before, now = by_lines.locate(front.frame(front.pose(20))), front.pose(22, 1)
    (found,) = findings = by_lines.locate(front.frame(now), previous=before, max_instances=1)
    assert error(found, front.mesh, now) < 0.005
    assert "geometric matching" not in {call.source for call in findings.searches[0].bench.trace}


@pytest.mark.parametrize("locator", ["by_lines", "by_look"])
def test_a_saved_locator_gives_the_same_answer(front, tmp_path, request, locator):
    locator, frame = request.getfixturevalue(locator), front.frame(front.pose(5))
    locator.save(tmp_path / "front.apercu")
    before, after = (
        one.locate(frame, max_instances=1)[0] for one in (locator, apercu.load(tmp_path / "front.apercu"))
    )
    np.testing.assert_array_equal(before.camera_from_model, after.camera_from_model)


def test_an_example_is_explored_without_its_own_look(front, by_look):
    target = by_look.skills[0].subject.target
    held = SENSE.held_out(target, Sighting("", front.frame(), np.empty((0, 4, 4)), target.views[0].group))
    assert set(target.patches["view"]) == {0, 1}
    assert set(held.patches["view"]) == set(held.key_points["view"]) == {1}


def photographed(mesh, pose, camera, rng):
    drawn = render(camera.resized(2 * camera.width, 2 * camera.height), [mesh], [pose])
    shaded = drawn.color * (0.7 + 0.3 * drawn.normals @ [0.6, -0.64, -0.48])[..., None]
    behind = cv2.resize(
        rng.uniform(10, 70, (20, 26, 3)), drawn.depth.shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    color = np.where(drawn.depth[..., None] > 0, shaded, behind).clip(0, 255).astype(np.uint8)
    return apercu.Frame(
        camera=camera, color=cv2.resize(color, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    )


def test_a_small_object_is_found_by_its_texture_alone(camera, rng):
    ball = solids.sphere(0.05)
    paint = cv2.resize(
        rng.integers(256, size=(30, 30, 3), dtype=np.uint8), (300, 300), interpolation=cv2.INTER_CUBIC
    )
    ball = replace(ball, uv=0.5 + ball.vertices @ [[7, 0], [0, 7], [4, 3]], texture=paint)
    truth = pose_from(rotation_about((1, 2, 3), 0.7), (0.05, -0.03, 0.45))
    locator = apercu.Locator.learn({"ball": ball}, inputs=["photo"])
    (found,) = locator.locate(photographed(ball, truth, camera, rng), max_instances=1)
    assert surface_error(ball.vertices, found.camera_from_model, truth) < 0.05 * ball.diameter


def test_a_plain_mesh_is_found_by_its_creases(camera, rng):
    part = solids.bracket()
    truth = pose_from(rotation_about((1, 0.3, 0.2), 2.2), (0, 0, 2 * part.diameter)) @ pose_from(
        np.eye(3), -part.centre
    )
    locator = apercu.Locator.learn({"part": part}, inputs=["photo"])
    (found,) = locator.locate(photographed(part, truth, camera, rng), max_instances=1)
    assert error(found, part, truth) < 0.02


def test_real_photos_of_one_building_are_told_from_another(data):
    house, castle = (read_bop(data / "buildings" / name) for name in ("model-house", "castle-entry"))
    mesh = house.models["obj_000001"].mesh
    locator = apercu.Locator.learn({"house": mesh}, inputs=["photo"])
    for view in house.views("test")[::4]:
        (found,) = locator.locate(view.frame(), max_instances=1)
        assert error(found, mesh, view.poses["obj_000001"][0]) < 0.05
    assert not any(locator.locate(view.frame()) for view in castle.views("test")[::4])
