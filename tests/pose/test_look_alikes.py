"""Symmetry, print, ties between poses, and one object inside another."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import apercu
from apercu.geometry.poses import moved, pose_from, rotation_about, rotation_angle
from apercu.geometry.render import render
from apercu.geometry.solids import box, bracket, cylinder, joined, sphere
from apercu.geometry.staging import DEFAULT_CAMERA
from apercu.pose.depth.sense import SENSE
from apercu.pose.depth.target import Target, shape_look
from apercu.pose.model import Model
from apercu.pose.skill import Skill, Subject
from apercu.workflows.locate_files import read_answers

CARTON, CAN = box((0.16, 0.1, 0.05)), cylinder(0.035, 0.12)
SMALLER = box((0.135, 0.1, 0.05))
MUG = joined([cylinder(0.04, 0.1), box((0.04, 0.012, 0.06)).moved(pose_from(np.eye(3), (0.055, 0, 0)))])
PLATE = joined(
    [box((0.16, 0.1, 0.006)), cylinder(0.016, 0.022).moved(pose_from(np.eye(3), (0.045, 0.015, 0.012)))]
)
CAMERA_FROM_TABLE = pose_from(rotation_about((1, 0, 0), 2.2), (0, 0.03, 0.6))


def printed(mesh):
    """Red at one end and blue at the other, with green along one side."""
    shares = (mesh.vertices - mesh.vertices.min(0)) / np.ptp(mesh.vertices, axis=0)
    return replace(mesh, colors=np.c_[shares[:, 0], 0.7 * shares[:, 1], 1 - shares[:, 0]])


def standing(mesh, turn, seed=0, tilt=2.2):
    """A frame of the mesh on a table, and its pose."""
    view = pose_from(rotation_about((1, 0, 0), tilt), CAMERA_FROM_TABLE[:3, 3])
    pose = view @ pose_from(rotation_about((0, 0, 1), turn), (0, 0, -mesh.vertices[:, 2].min()))
    table = box((1.2, 1.2, 0.01)).moved(pose_from(np.eye(3), (0, 0, -0.005)))
    drawn = render(DEFAULT_CAMERA, [mesh, table], [pose, view])
    noise = np.random.default_rng(seed).normal(0, 0.0007, drawn.depth.shape) * (drawn.depth > 0)
    return apercu.Frame(camera=DEFAULT_CAMERA, depth=drawn.depth + noise, color=drawn.color), pose


@pytest.fixture(scope="module")
def locator(learn):
    return learn({"carton": printed(CARTON), "smaller": SMALLER, "can": CAN, "mug": MUG})


@pytest.fixture(scope="module")
def plate_locator(learn):
    return learn({"plate": PLATE})


def test_a_symmetric_pose_is_steady_and_its_free_turn_shows_in_the_covariance(locator):
    answers = [
        locator.locate(standing(CAN, turn, seed)[0], objects=["can"])[0]
        for seed, turn in enumerate((0, 1, 4))
    ]

    assert str(answers[0].symmetry).startswith("continuous about z")
    assert all(
        rotation_angle(found.camera_from_model, answers[0].camera_from_model) < 0.03 for found in answers
    )
    variances, directions = np.linalg.eigh(answers[0].covariance[:3, :3])
    assert variances[-1] > 0.5 > 1000 * variances[-2]
    assert abs(directions[:, -1] @ CAMERA_FROM_TABLE[:3, 2]) > 0.99


@pytest.mark.parametrize("turn", [0.5, 0.5 + np.pi])
def test_print_settles_which_way_a_carton_faces(locator, turn):
    frame, pose = standing(printed(CARTON), turn)
    (found,) = locator.locate(frame, objects=["carton"])
    assert rotation_angle(found.camera_from_model, pose) < 0.03


def test_one_patch_is_not_two_objects(locator):
    frame = standing(printed(CARTON), 0.5)[0]
    assert [found.name for found in locator.locate(frame)] == ["carton"]
    assert not locator.locate(frame, objects=["smaller"])


def test_a_mug_whose_handle_shows_is_not_a_can_and_is_not_ambiguous(locator):
    frame, pose = standing(MUG, 0.0)
    (found,) = locator.locate(frame)
    assert (found.name, found.ambiguous) == ("mug", False)
    assert found.camera_from_model[:3, 0] @ pose[:3, 0] > 0.99  # the handle's direction


def test_a_mug_whose_handle_is_hidden_shares_its_confidence_with_a_cup(locator):
    cup = Subject(model := Model.of("cup", cylinder(0.04, 0.1)), "depth", SENSE.study(model, []))
    both = apercu.Locator([Skill(cup, locator.strategy("can"))], locator.goal) | locator

    (hidden,) = both.locate(standing(MUG, np.pi / 2, tilt=1.75)[0], objects=["mug", "cup"])
    (shown,) = both.locate(standing(MUG, 0.0, tilt=1.75)[0], objects=["mug", "cup"])

    assert {hidden.name, *hidden.look_alikes} == {"mug", "cup"}
    assert hidden.confidence + sum(hidden.look_alikes.values()) <= 1 and hidden.confidence < shown.confidence
    assert shown.name == "mug" and sum(shown.look_alikes.values()) < 0.2 * shown.confidence


def test_only_a_shape_with_a_small_feature_has_twins():
    def twins(mesh):
        return Target(model := Model.of("part", mesh), shape_look(model)).twins, model

    turns, model = twins(PLATE)
    corners = moved(model.centred_from_model, box((0.16, 0.1, 0.006)).vertices)

    assert len(turns) == 3 and not len(twins(CARTON)[0]) and not len(twins(bracket())[0])
    for turn in turns:
        assert cdist(moved(turn, corners), corners).min(1).max() < 0.001


@pytest.mark.parametrize("turn", [0.3, 1.5, 2.7, 3.9])
def test_a_plate_on_its_boss_is_given_both_ways_round(plate_locator, turn):
    over = pose_from(rotation_about((1, 0, 0), np.pi), 0)
    frame, pose = standing(PLATE.moved(over), turn)
    truths = pose @ over @ [np.eye(4), np.diag([-1, -1, 1, 1])]

    (found,) = plate_locator.locate(frame)

    poses = np.array([each.camera_from_model for each in (found, *found.alternatives)])
    assert found.ambiguous and all(rotation_angle(poses, truth).min() < 0.05 for truth in truths)


def test_a_tracked_plate_does_not_jump_when_its_boss_goes_out_of_sight(plate_locator):
    poses = [pose_from(rotation_about((1, 0, 0), tilt), (0, 0, 0.5)) for tilt in np.linspace(-1.35, -0.1, 10)]
    findings, ambiguous, wall = None, [], box((1, 1, 0.01)).moved(pose_from(np.eye(3), (0, 0, 0.7)))
    for pose in poses:
        depth = render(DEFAULT_CAMERA, [PLATE, wall], [pose, np.eye(4)]).depth
        frame = apercu.Frame(camera=DEFAULT_CAMERA, depth=depth)
        (found,) = findings = plate_locator.locate(frame, previous=findings)
        assert rotation_angle(found.camera_from_model, pose) < 0.05
        ambiguous.append(found.ambiguous)
    assert not ambiguous[0] and ambiguous[-1]


def test_a_tracked_plate_that_was_turned_round_is_corrected(plate_locator):
    frame, pose = standing(PLATE, 0.3)
    (found,) = plate_locator.locate(frame)
    before = replace(found, camera_from_model=pose @ np.diag([-1, -1, 1, 1]))
    (found,) = plate_locator.locate(frame, previous=before, max_instances=1)
    assert rotation_angle(found.camera_from_model, pose) < 0.05


def test_answers_that_are_read_back_keep_their_doubts(plate_locator, tmp_path):
    frame = standing(PLATE.moved(pose_from(rotation_about((1, 0, 0), np.pi), 0)), 0.3)[0]
    found = replace(plate_locator.locate(frame)[0], look_alikes={"lid": 0.1})
    (tmp_path / "found.json").write_text(json.dumps([found.to_json()]))
    (read,) = read_answers(tmp_path / "found.json", plate_locator, frame)
    assert read.ambiguous and read.look_alikes == found.look_alikes
    assert np.allclose(read.alternatives[0].camera_from_model, found.alternatives[0].camera_from_model)


def test_a_tie_keeps_its_pose_while_it_is_tracked(plate_locator):
    on_its_boss = PLATE.moved(pose_from(rotation_about((1, 0, 0), np.pi), 0))
    (first,) = findings = plate_locator.locate(standing(on_its_boss, 0.3)[0])
    for seed in range(1, 10):
        (found,) = findings = plate_locator.locate(standing(on_its_boss, 0.3, seed)[0], previous=findings)
        assert found.ambiguous and rotation_angle(found.camera_from_model, first.camera_from_model) < 0.05


def test_a_boss_that_fits_only_another_answer_s_pixels_is_no_evidence(plate_locator):
    # A plate with its boss down, and another above it, just where that boss would end if it were up.
    lower = pose_from(np.eye(3), (0, 0, 0.5))
    upper = pose_from(rotation_about((0, 0, 1), 0.2), (0.1, 0, 0.5 - 0.02))
    floor = pose_from(np.eye(3), (0, 0, 0.56))
    drawn = render(DEFAULT_CAMERA, [PLATE, PLATE, box((1, 1, 0.01))], [lower, upper, floor])

    findings = plate_locator.locate(apercu.Frame(camera=DEFAULT_CAMERA, depth=drawn.depth))

    (found,) = (each for each in findings if abs(each.camera_from_model[0, 3]) < 0.02)
    poses = np.array([each.camera_from_model for each in (found, *found.alternatives)])
    assert found.ambiguous and rotation_angle(poses, lower).min() < 0.05


def test_a_tie_is_reported_with_both_poses(learn):
    # The two ends differ only in a lug, which is out of sight whichever way the bar lies.
    bar = joined(
        [box((0.16, 0.05, 0.04)), box((0.02, 0.02, 0.02)).moved(pose_from(np.eye(3), (0.06, 0, -0.03)))]
    )
    pose = pose_from(rotation_about((1, 0, 0), np.pi + 0.2) @ rotation_about((0, 0, 1), 0.4), (0, 0, 0.5))
    wall = box((1.2, 1.2, 0.01)).moved(pose_from(np.eye(3), (0, 0, -0.2)))
    frame = apercu.Frame(camera=DEFAULT_CAMERA, depth=render(DEFAULT_CAMERA, [bar, wall], [pose, pose]).depth)

    (found,) = learn({"bar": bar}).locate(frame)

    assert found.ambiguous
    assert found.confidence < 0.8
    poses = [found.camera_from_model, *(other.camera_from_model for other in found.alternatives)]
    assert min(rotation_angle(each, pose) for each in poses) < 0.1


@pytest.mark.parametrize("origin", [(0.08, 0.05, 0.025), (12, 0, 0)])
def test_a_declared_symmetry_is_placed_on_the_shape_wherever_the_origin_is(origin):
    carton = CARTON.moved(pose_from(np.eye(3), origin))
    model = Model.of("carton", carton, apercu.Symmetry.n_fold(2, flip=(1, 0, 0)))
    assert np.abs(model.symmetry.discrete[:, :3, 3]).max() < 0.003
    with pytest.raises(apercu.InputError, match="'carton' is not continuous about z"):
        Model.of("carton", carton, apercu.Symmetry.continuous())


def test_a_mug_may_be_declared_round():
    assert np.allclose(Model.of("mug", MUG, apercu.Symmetry.continuous()).symmetry.point[:2], (-0.0175, 0))


@pytest.mark.parametrize("sign", [1, -1])
def test_of_a_symmetric_part_s_poses_the_one_that_the_priors_allow_is_given(locator, sign):
    up = sign * CAMERA_FROM_TABLE[:3, 2]
    (found,) = locator.locate(standing(CAN, 1.0)[0], objects=["can"], priors=apercu.Priors(up=up))
    assert found.camera_from_model[:3, 2] @ up > 0.99


def test_a_sphere_is_studied_without_trying_all_its_turns():
    assert len(shape_look(Model.of("ball", sphere(0.03)))["rests"]) == 1
