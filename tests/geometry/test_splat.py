import numpy as np
import pytest
from scipy.spatial import cKDTree

from apercu import Camera, Cloud
from apercu.geometry.deviation import signed_distances
from apercu.geometry.poses import inverse, moved, pose_from, random_rotation, sphere_directions
from apercu.geometry.solids import box, bracket, joined, sphere
from apercu.geometry.splat import depth_views
from apercu.geometry.staging import stage_scene


def lifted(camera, depth):
    rows, columns = np.nonzero(depth)
    return camera.lift(columns, rows, depth[rows, columns].astype(float))


def points_of(view):
    return moved(inverse(view.view_from_cloud), lifted(view.camera, view.depth))


@pytest.fixture(scope="module")
def scene():
    camera = Camera(fx=286.2, fy=287.9, cx=162.6, cy=121.1, width=320, height=240)
    return stage_scene([bracket()] * 8, np.random.default_rng(1), kind="pile", camera=camera, noise=0.0003)


@pytest.mark.parametrize("axes", [(1, 1, 1), (1, -1, -1)])
def test_shuffled_cloud_gives_back_its_depth_image(scene, axes):
    frame = scene.frame
    points = (lifted(frame.camera, frame.depth) * axes).astype(np.float32)
    points = np.r_[points, np.full((500, 3), np.nan), np.zeros((500, 3)), [[1e9, 0, 1], [np.inf, 0, 1]]]
    colors = np.r_[frame.color[frame.depth > 0], np.zeros((1002, 3), np.uint8)]
    order = np.random.default_rng(0).permutation(len(points))

    (view,) = depth_views(Cloud(points[order], colors[order]), 0.001)

    assert view.sees_free_space and np.array_equal(view.depth, frame.depth)
    assert np.allclose(view.camera.intrinsics, frame.camera.intrinsics, atol=0.01)
    assert np.array_equal(view.color[frame.depth > 0], frame.color[frame.depth > 0])


def test_detail_finer_than_asked_is_averaged(scene):
    points = lifted(scene.frame.camera, scene.frame.depth)
    (view,) = depth_views(Cloud(points), 2.5 * np.median(points[:, 2]) / 286)
    assert view.camera.fx == pytest.approx(scene.frame.camera.fx / 2) and (view.depth > 0).mean() > 0.9


@pytest.mark.parametrize("change", ["rounded", "thinned", "moved with its viewpoint"])
def test_one_layer_is_seen_from_its_sensor_without_pinholes(scene, change):
    rng = np.random.default_rng(0)
    points, viewpoint = lifted(scene.frame.camera, scene.frame.depth), None
    if change == "rounded":
        points = points.round(3)
    elif change == "thinned":
        points = points[rng.random(len(points)) < 0.3]
    else:
        viewpoint = np.array([5e5, 9e6, 100])
        points = moved(pose_from(random_rotation(rng), viewpoint), points)

    (view,) = depth_views(Cloud(points, viewpoint=viewpoint), 0.001)

    height, width = view.depth.shape
    assert view.sees_free_space and view.shows(points).mean() > 0.95
    assert (view.depth[height // 3 : -height // 3, width // 3 : -width // 3] > 0).mean() > 0.93


def test_scan_moved_to_map_coordinates_is_shown_from_its_front(scene):
    rng = np.random.default_rng(0)
    pose = pose_from(random_rotation(rng), (5e5, 9e6, 100))
    points = moved(pose, lifted(scene.frame.camera, scene.frame.depth))

    views = depth_views(Cloud(points), 0.001)

    assert len(views) <= 4 and not any(view.sees_free_space for view in views)
    front = [view for view in views if view.view_from_cloud[2, :3] @ pose[:3, 2] > 0.5]
    parts = points[(scene.instance >= 0)[scene.frame.depth > 0]]
    assert np.any([view.shows(parts) for view in front], axis=0).mean() > 0.8


def test_merged_views_are_covered_and_nothing_shows_through():
    rng = np.random.default_rng(0)
    centre = np.array([1e7, 2e6, 0])
    points = sphere(1, 64).sample(60_000, rng)[0].points + centre

    views = depth_views(Cloud(np.r_[points, centre + rng.normal(0, 1e4, (20, 3))]), 0.001)

    assert 3 <= len(views) <= 8
    assert cKDTree(np.concatenate([points_of(view) for view in views])).query(points[:2000])[0].max() < 0.03
    for view in views:
        seen = points_of(view) - centre
        assert np.quantile(np.abs(np.linalg.norm(seen, axis=1) - 1), 0.99) < 0.015
        assert (seen @ view.view_from_cloud[2, :3] < 0).mean() > 0.995


def test_all_round_scan_becomes_the_faces_of_a_cube():
    rays = sphere_directions(150_000)
    room = box((4, 6, 3))
    points = rays / (np.abs(rays) / (2, 3, 1.5)).max(1, keepdims=True)

    views = depth_views(Cloud(points), 0.001)

    assert len(views) == 6 and all(view.sees_free_space and (view.depth > 0).mean() > 0.99 for view in views)
    assert np.abs(signed_distances(room, points_of(views[0]))).mean() < 0.005


def test_what_stands_in_a_merged_scan_of_a_room_is_shown():
    crate = box((0.8, 0.8, 0.8)).moved(pose_from(np.eye(3), (1, 1, -1)))
    points = joined([box((4, 5, 3)), crate]).sample(100_000, np.random.default_rng(0))[0].points
    top = points[np.isclose(points[:, 2], -0.6)]
    views = depth_views(Cloud(points + 1e6), 0.001)
    assert np.any([view.shows(top + 1e6) for view in views], axis=0).mean() > 0.8


@pytest.mark.parametrize(
    "points", [[[1, 2, 3]], [[1, 2, 3]] * 100, np.eye(3), np.outer(range(200), (1, 1, 1))]
)
def test_degenerate_clouds_give_small_finite_views(points):
    views = depth_views(Cloud(points), 0.001)
    assert views and all(np.isfinite(view.depth).all() and view.depth.size < 1e6 for view in views)
