"""Clouds as scenes, and scans as models."""

import numpy as np
import pytest

import apercu
from apercu.geometry.poses import inverse, moved, pose_from, rotation_about
from apercu.geometry.render import render
from apercu.geometry.solids import box
from apercu.geometry.staging import DEFAULT_CAMERA


def lifted(camera, depth):
    rows, columns = np.nonzero(depth)
    return camera.lift(columns, rows, depth[rows, columns].astype(float))


def test_a_shuffled_cloud_with_nan_and_flipped_normals(bracket_locator, stage, error, rng):
    scene = stage(1)
    points = rng.permutation(np.r_[lifted(scene.frame.camera, scene.frame.depth), np.full((500, 3), np.nan)])

    (found,) = bracket_locator.locate(
        apercu.Frame(points=points, normals=np.tile([0.0, 0, 1], (len(points), 1)))
    )

    assert error(found, scene.poses[0]) < 0.01
    assert found.mask.sum() == pytest.approx(
        ((scene.instance == 0) & (scene.frame.depth > 0)).sum(), rel=0.25
    )


def test_merged_views_in_map_coordinates(bracket_locator, part, error, rng):
    table = box((0.6, 0.6, 0.01)).moved(pose_from(np.eye(3), (0, 0, part.vertices[:, 2].min() - 0.005)))
    map_from_part, points = pose_from(rotation_about((0, 0, 1), 0.7), (5e5, 9.9e6, 300)), []
    for turn in (0, 2.1, 4.2):
        camera_from_part = pose_from(
            rotation_about((1, 0, 0), 2.3) @ rotation_about((0, 0, 1), turn), (0, 0, 0.5)
        )
        depth = render(DEFAULT_CAMERA, [part, table], [camera_from_part] * 2).depth
        points.append(moved(map_from_part @ inverse(camera_from_part), lifted(DEFAULT_CAMERA, depth)))
    points = np.concatenate(points)

    (found,) = bracket_locator.locate(apercu.Frame(points=points + rng.normal(0, 0.0003, points.shape)))

    assert error(found, map_from_part) < 0.02


def test_a_one_sided_scan_far_from_its_origin_serves_as_a_model(learn, stage, part, error):
    scene = stage(2)
    camera_from_scan = pose_from(np.eye(3), (100 * part.diameter, 0, 0))
    alone = lifted(scene.frame.camera, render(scene.frame.camera, [part], scene.poses).depth)

    locator = learn({"scan": moved(inverse(camera_from_scan), alone)})
    (found,) = locator.locate(scene.frame)

    assert error(found.camera_from_model @ inverse(camera_from_scan) @ scene.poses[0], scene.poses[0]) < 0.02


def test_priors_and_heights_are_measured_from_a_cloud_s_viewpoint(bracket_locator, stage):
    pile = stage(1, copies=8, kind="pile", distance=None, noise=0.0004)
    cloud_from_camera = pose_from(rotation_about((1, 0, 0), np.pi), (3, 2, 5))
    points = moved(cloud_from_camera, lifted(pile.frame.camera, pile.frame.depth))
    distances = np.linalg.norm(pile.poses[:, :3, 3], axis=1)
    priors = apercu.Priors(distance=(0.7 * distances.min(), 1.3 * distances.max()))

    findings = bracket_locator.locate(apercu.Frame(points=points, viewpoint=(3, 2, 5)), priors=priors)

    heights = [found.camera_from_centred[2, 3] for found in findings.topmost_first()]
    assert len(heights) >= 4
    assert heights[0] > np.median(heights) > heights[-1]


def test_a_small_part_in_a_large_hall_is_no_unit_mistake(bracket_locator, stage, error, rng):
    scene = stage(2)
    wall = np.c_[rng.uniform(-8, 8, (400_000, 2)), np.full(400_000, 9.0)]
    points = np.r_[lifted(scene.frame.camera, scene.frame.depth), wall]

    findings = bracket_locator.locate(apercu.Frame(points=points, viewpoint=(0, 0, 0)), max_instances=1)

    assert not findings.notes
    assert error(findings[0], scene.poses[0]) < 0.05
