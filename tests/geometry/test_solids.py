import numpy as np
import pytest
import trimesh

from apercu import InputError, Mesh
from apercu.geometry.poses import moved, pose_from, random_rotation
from apercu.geometry.resting import centre_of_mass, resting_poses
from apercu.geometry.solids import box, bracket, circle, cylinder, extrusion, random_solid, revolution

ELL = [(0, 0), (0, 4), (2, 4), (2, 2), (4, 2), (4, 0)]
SQUARE = circle(0.5**0.5, (1, 1), 4)


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


@pytest.mark.parametrize(
    ("mesh", "volume"),
    [
        (box((1, 2, 3)), 6),
        (cylinder(1, 2, 256), 2 * np.pi),
        (revolution([(1, 0), (1, 1), (2, 1), (2, 0)], 256), 3 * np.pi),
        (extrusion(ELL, 2, [SQUARE, np.add(SQUARE, (2, 0))]), 20),
    ],
)
def test_solids_are_closed_and_have_their_volume(mesh, volume):
    assert solid(mesh).is_volume and solid(mesh).volume == pytest.approx(volume, rel=1e-3)


def test_clutter_and_the_bracket_are_closed_and_sized():
    rng = np.random.default_rng(0)
    for mesh in (random_solid(rng, 0.3) for _ in range(40)):
        assert solid(mesh).is_volume and mesh.diameter == pytest.approx(0.3) and len(mesh.faces) < 1000
    assert solid(bracket()).is_volume and 0.11 < bracket().diameter < 0.13


def test_outline_without_area_is_refused():
    with pytest.raises(InputError, match="area"):
        extrusion([(0, 0), (1, 1), (2, 2)], 1)


def test_box_rests_on_its_six_sides_and_mostly_on_the_broad_ones():
    mesh = box((1, 2, 4)).moved(pose_from(random_rotation(np.random.default_rng(0)), (300, 0, 9)))
    poses, chances = resting_poses(mesh)
    heights = moved(poses, mesh.vertices)[..., 2]
    assert np.allclose(heights.min(1), 0) and np.allclose(heights.max(1), [1, 1, 2, 2, 4, 4])
    # The solid angle of a rectangle, as a share of the sphere.
    assert chances[0] == pytest.approx(np.arcsin(8 / np.sqrt(5 * 17)) / np.pi)


def test_resting_poses_are_stable_and_a_rod_lies_at_many_rolls():
    from scipy.spatial import Delaunay

    mesh = bracket()
    assert np.allclose(centre_of_mass(mesh), solid(mesh).center_mass)
    for pose in resting_poses(mesh)[0]:
        points = moved(pose, mesh.vertices)
        assert Delaunay(points[points[:, 2] < 1e-8, :2]).find_simplex([0, 0]) >= 0
    poses, _ = resting_poses(cylinder(1, 6))
    assert (np.abs(poses[:, 2, 2]) < 1e-6).sum() >= 24


def test_flat_sheet_lies_on_either_side():
    poses, chances = resting_poses(Mesh(np.eye(3), [[0, 1, 2]]))
    assert np.allclose(chances, 0.5) and np.abs(moved(poses, np.eye(3))[..., 2]).max() < 1e-3
