import numpy as np
import pytest
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial import cKDTree

from apercu import Cylinder, InputError, Mesh, describe
from apercu.geometry import solids
from apercu.geometry.poses import pose_from, random_rotation
from apercu.shape import views
from apercu.shape.neighbours import JUMP_COST
from apercu.shape.surface import Surface


def points_on(mesh, rng, count=2000):
    return mesh.sample(count, rng)[0].points


def gap(mesh, points, rng):
    """How far the farthest 5% of the points are from the mesh."""
    return np.quantile(cKDTree(points_on(mesh, rng, 20_000)).query(points)[0], 0.95)


def test_neighbours_and_paths_equal_scipys(rng):
    surface = Surface(rng.normal(size=(200, 3)))
    gaps = np.linalg.norm(surface.points[surface.neighbours] - surface.points[:, None], axis=2)
    np.testing.assert_allclose(gaps, cKDTree(surface.points).query(surface.points, 12)[0], rtol=1e-3)
    steps = JUMP_COST * np.linalg.norm(surface.keys[:, None] - surface.keys, axis=2)
    near = surface.owner[:, None], surface.owner[surface.neighbours[:, :7]]
    steps[near] = steps[near] / JUMP_COST
    np.testing.assert_allclose(surface.path, floyd_warshall(steps, directed=False), atol=1e-4)


def test_normals_point_outward(rng):
    surface = Surface(points_on(solids.sphere(1), rng))
    assert (surface.columns * surface.normal_columns).sum(axis=0).min() > 0.9


@pytest.mark.parametrize(("radius", "height"), [(0.1, 2), (0.5, 0.9), (1, 0.1)])
def test_a_rod_a_can_and_a_disc_are_one_cylinder_in_the_callers_frame(radius, height, rng):
    pose = pose_from(random_rotation(rng), [5e5, 4e6, 100])
    (cylinder,) = describe(solids.cylinder(radius, height).moved(pose))
    assert abs(cylinder.chord @ pose[:3, 2]) == pytest.approx(height, abs=0.06)
    np.testing.assert_allclose(cylinder.sides, 2 * radius, rtol=0.08)
    np.testing.assert_allclose(cylinder.centre, pose[:3, 3], atol=0.03, rtol=0)


def test_a_square_table_is_a_top_and_four_legs(rng):
    legs = [
        solids.cylinder(0.04, 0.7).moved(pose_from(np.eye(3), [x, y, -0.37]))
        for x in (-0.4, 0.4)
        for y in (-0.4, 0.4)
    ]
    table = solids.joined([solids.box([1, 1, 0.04]), *legs])
    for _ in range(3):
        top, *found = describe(points_on(table, rng))
        np.testing.assert_allclose(sorted([top.length, *top.sides]), [0.04, 1, 1], atol=0.06)
        np.testing.assert_allclose([leg.length for leg in found], [0.7] * 4, atol=0.07)


@pytest.mark.parametrize("wall", [0.02, 0.16])
def test_a_mug_is_a_hollow_body_and_a_bent_handle(wall, rng):
    body = solids.revolution([(0, 0), (1, 0), (1, 2.2), (1 - wall, 2.2), (1 - wall, wall), (0, wall)])
    arc = solids.circle(0.7, (1, 1.1), degrees=(-90, 90))
    mug = solids.joined([body, Cylinder(np.insert(arc, 1, 0, axis=1), solids.circle(0.13), [1]).mesh()])
    cup, handle = describe(points_on(mug, rng))
    assert cup.wall == pytest.approx(wall, abs=0.05)
    assert sorted(cup.open_ends) == [False, True]
    assert handle.length == pytest.approx(0.7 * np.pi, rel=0.2)


@pytest.mark.parametrize("damage", ["noise", "outliers", "holes", "one side", "repeats", "gaps"])
def test_a_damaged_scan_is_still_covered_by_a_few_cylinders(damage, scan, rng):
    clean = points = scan("plane", 0, 4000)[0]
    if damage == "noise":
        points = points + rng.normal(0, 0.05, points.shape)
    elif damage == "outliers":
        points = np.vstack(
            [points, points.mean(axis=0) + rng.uniform(-12, 12, (150, 3)), [[1e7, 0, 0], [0, 1e4, 0]]]
        )
    elif damage == "holes":
        points = points[cKDTree(points[:12]).query(points)[0] > 0.5]
    elif damage == "one side":
        clean = points = points[views.one_side(points, np.linalg.eigh(np.cov(points.T))[1][:, 0], 0.17, rng)]
    else:
        points = np.vstack([points, points if damage == "repeats" else np.full((900, 3), np.nan)])
    cylinders = describe(points)
    assert 3 <= len(cylinders) <= 8
    assert gap(cylinders.mesh(), clean, rng) < 0.25
    assert np.abs(cylinders.mesh().vertices - clean.mean(axis=0)).max() < 10


def test_pose_size_and_point_order_change_nothing(scan, rng):
    points = scan("tank", 0)[0]
    lengths = [part.length for part in describe(points)]
    moved = describe(rng.permutation(points) @ random_rotation(rng) * 1e-3 + 7)
    np.testing.assert_allclose([1e3 * part.length for part in moved], lengths, rtol=0.01)


@pytest.mark.parametrize(
    "points",
    [np.c_[np.arange(99.0), np.zeros((99, 2))], np.c_[np.argwhere(np.ones((20, 20))), np.zeros(400)]],
)
def test_a_line_and_a_flat_grid_are_one_cylinder(points):
    (cylinder,) = describe(points)
    np.testing.assert_allclose(
        np.ptp(cylinder.mesh().vertices, axis=0), np.ptp(points, axis=0), atol=0.1 * points.max()
    )


@pytest.mark.parametrize(
    "shape",
    [
        np.zeros((0, 3)),
        np.ones((99, 3)),
        np.eye(3),
        np.full((99, 3), np.nan),
        Mesh(np.zeros((3, 3)), [[0, 1, 2]]),
        None,
    ],
)
def test_what_is_no_shape_is_refused(shape):
    with pytest.raises(InputError):
        describe(shape)
