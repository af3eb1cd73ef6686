import numpy as np
import pytest
import trimesh

from apercu import Camera, Cloud, InputError, Mesh
from apercu.geometry.deviation import signed_distances
from apercu.geometry.poses import pose_from, random_rotation, rotation_about
from apercu.geometry.render import render
from apercu.geometry.scan import mesh_from_scan
from apercu.geometry.simplify import simplified
from apercu.geometry.solids import box, bracket, circle, extrusion, revolution, sphere
from apercu.geometry.winding import flipped, is_one_sided, wound_outwards

ELL = extrusion([(0, 0), (0, 4), (2, 4), (2, 2), (5, 2), (5, 0)], 2)


def area(mesh):
    return np.linalg.norm(mesh.area_vectors, axis=1).sum()


@pytest.mark.parametrize(("count", "noise"), [(3000, 0), (40_000, 0.004)])
def test_closed_scan_far_from_its_origin_becomes_its_surface(count, noise):
    rng = np.random.default_rng(0)
    truth = ELL.moved(pose_from(random_rotation(rng), (1e7, 3e5, 0)))
    samples, _ = truth.sample(count, rng)
    points = samples.points + rng.normal(0, noise * truth.diameter, (count, 3))
    points[:10] += rng.normal(0, 100, (10, 3))
    points[10] = np.nan

    mesh = mesh_from_scan(Cloud(points, normals=-samples.normals))

    for model in (mesh, simplified(mesh, 2000)):
        surface, _ = model.sample(2000, rng)
        assert area(model) == pytest.approx(area(truth), rel=0.12)
        assert np.abs(signed_distances(truth, surface.points)).mean() < 0.003 * truth.diameter
        assert (signed_distances(truth, surface.points + 0.3 * surface.normals) > 0).mean() > 0.98
    assert not is_one_sided(mesh)


@pytest.mark.parametrize("viewpoint", [None, (0, 0, 0)])
def test_one_sided_scan_faces_its_sensor(viewpoint):
    camera = Camera(fx=400, fy=400, cx=80, cy=80, width=160, height=160)
    pose = pose_from(rotation_about((1, 0.2, -0.3), 2.1), (0, 0, 0.35))
    depth = render(camera, [bracket()], [pose]).depth
    rows, columns = np.nonzero(depth)

    mesh = mesh_from_scan(Cloud(camera.lift(columns, rows, depth[rows, columns]), viewpoint=viewpoint))

    drawn = render(camera, [mesh], [np.eye(4)])
    both = (drawn.depth > 0) & (depth > 0)
    assert is_one_sided(mesh) and both.sum() > 0.92 * ((drawn.depth > 0) | (depth > 0)).sum()
    assert np.median(np.abs(drawn.depth - depth)[both]) < 0.0002
    assert (mesh.area_vectors[drawn.face[both], 2] < 0).mean() > 0.97


@pytest.mark.parametrize("points", [np.eye(3), np.ones((500, 3)), np.full((500, 3), np.nan)])
def test_scan_without_a_surface_is_refused(points):
    with pytest.raises(InputError, match="scan"):
        mesh_from_scan(Cloud(points))


BALL = sphere(1)
DOME = Mesh(BALL.vertices, BALL.faces[BALL.area_vectors[:, 2] > 0])


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("mesh", [bracket(), ELL, DOME], ids=["bracket", "ell", "dome"])
def test_winding_is_restored_even_without_shared_vertices(mesh, share):
    corners = mesh.vertices[mesh.faces].reshape(-1, 3)
    soup = Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    spoilt = flipped(soup, np.random.default_rng(0).random(len(soup.faces)) < share)
    assert np.allclose(wound_outwards(spoilt).area_vectors, mesh.area_vectors)
    assert wound_outwards(mesh) is mesh and is_one_sided(spoilt) == (mesh is DOME)


STAR = extrusion(circle(1, segments=10) * np.tile([1, 0.2], 5)[:, None], 0.4)
SPIKE = revolution([(0, 0), (0.2, 0), (0, 2)], 3)


@pytest.mark.parametrize("mesh", [STAR, SPIKE, ELL, sphere(1, 12)], ids=["star", "spike", "ell", "ball"])
def test_signed_distances_match_brute_force_and_winding_numbers(mesh):
    rng = np.random.default_rng(0)
    points = mesh.vertices[rng.integers(len(mesh.vertices), size=600)] + rng.normal(0, 0.3, (600, 3))
    triangles = mesh.vertices[mesh.faces] - points[:, None, None]
    flat = triangles.reshape(-1, 3, 3)
    nearest = np.linalg.norm(trimesh.triangles.closest_point(flat, np.zeros((len(flat), 3))), axis=1)
    rays = triangles / np.linalg.norm(triangles, axis=-1, keepdims=True)
    inside = np.arctan2(np.linalg.det(rays), 1 + (rays * np.roll(rays, 1, 2)).sum((2, 3))).sum(1) > np.pi

    distances = signed_distances(mesh, points)

    assert np.allclose(distances, nearest.reshape(600, -1).min(1) * np.where(inside, -1, 1))


def test_missing_points_have_no_distance():
    distances = signed_distances(box((2, 2, 2)), [[np.nan, 0, 0], [np.inf, 0, 0], [0, 0, 0], [0, 0, 4]])
    np.testing.assert_allclose(distances, [np.nan, np.nan, -1, 3])


@pytest.mark.parametrize("thickness", [0.0006, 0.002])
def test_scan_of_a_thin_plate_keeps_both_sides(thickness):
    rng, plate = np.random.default_rng(0), box((0.1, 0.03, thickness))

    mesh = mesh_from_scan(Cloud(plate.sample(20_000, rng)[0].points + rng.normal(0, 0.0001, (20_000, 3))))

    surface, _ = mesh.sample(2000, rng)
    assert not is_one_sided(mesh) and area(mesh) == pytest.approx(area(plate), rel=0.12)
    assert (surface.points[:, 2] * surface.normals[:, 2] > 0).mean() > 0.95
    assert np.abs(signed_distances(plate, surface.points)).mean() < 0.0002
