"""Symmetry, print, ties between poses, and one object inside another."""

from dataclasses import replace

import numpy as np
import pytest

import apercu
from apercu.geometry.poses import pose_from, rotation_about, rotation_angle
from apercu.geometry.render import render
from apercu.geometry.solids import box, cylinder, joined, sphere
from apercu.geometry.staging import DEFAULT_CAMERA
from apercu.pose.depth.target import shape_look
from apercu.pose.model import Model

CARTON, CAN = box((0.16, 0.1, 0.05)), cylinder(0.035, 0.12)
SMALLER = box((0.135, 0.1, 0.05))
MUG = joined([cylinder(0.04, 0.1), box((0.04, 0.012, 0.06)).moved(pose_from(np.eye(3), (0.055, 0, 0)))])
CAMERA_FROM_TABLE = pose_from(rotation_about((1, 0, 0), 2.2), (0, 0.03, 0.6))


def printed(mesh):
    """Red at one end and blue at the other, with green along one side."""
    shares = (mesh.vertices - mesh.vertices.min(0)) / np.ptp(mesh.vertices, axis=0)
    return replace(mesh, colors=np.c_[shares[:, 0], 0.7 * shares[:, 1], 1 - shares[:, 0]])


def standing(mesh, turn, seed=0):
    """A frame of the mesh on a table, and its pose."""
    pose = CAMERA_FROM_TABLE @ pose_from(rotation_about((0, 0, 1), turn), (0, 0, -mesh.vertices[:, 2].min()))
    table = box((1.2, 1.2, 0.01)).moved(pose_from(np.eye(3), (0, 0, -0.005)))
    drawn = render(DEFAULT_CAMERA, [mesh, table], [pose, CAMERA_FROM_TABLE])
    noise = np.random.default_rng(seed).normal(0, 0.0007, drawn.depth.shape) * (drawn.depth > 0)
    return apercu.Frame(camera=DEFAULT_CAMERA, depth=drawn.depth + noise, color=drawn.color), pose


@pytest.fixture(scope="module")
def locator(learn):
    return learn({"carton": printed(CARTON), "smaller": SMALLER, "can": CAN, "mug": MUG})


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
