from dataclasses import replace

import numpy as np
import pytest
import trimesh

from apercu import Camera, Mesh
from apercu.geometry.deviation import signed_distances
from apercu.geometry.poses import moved, pose_from, random_rotation, rotation_about
from apercu.geometry.render import render
from apercu.geometry.simplify import simplified
from apercu.geometry.solids import box, bracket, joined, random_solid, sphere

CAMERA = Camera(fx=110, fy=120, cx=61.3, cy=44.8, width=120, height=90)
RAYS = CAMERA.lift(*np.indices((120, 90)).transpose(0, 2, 1), np.ones((90, 120)))


@pytest.mark.parametrize("seed", range(4))
def test_depth_instances_and_normals_match_a_ray_tracer(seed):
    pytest.importorskip("embreex")
    rng = np.random.default_rng(seed)
    # The camera stands inside the box, so its faces reach behind the camera and are seen from the back.
    meshes = [bracket(), random_solid(rng, 0.15), box((1, 1.2, 1.4))]
    poses = [pose_from(random_rotation(rng), rng.normal((0, 0, 0.2), 0.02)) for _ in meshes]
    scene = joined([mesh.moved(pose) for mesh, pose in zip(meshes, poses, strict=True)])
    traced = trimesh.Trimesh(scene.vertices, scene.faces, process=False)
    rays = RAYS.reshape(-1, 3)
    faces = trimesh.ray.ray_pyembree.RayMeshIntersector(traced).intersects_first(0 * rays, rays)
    normals = traced.face_normals[faces]
    slopes = (normals * rays).sum(1)

    drawn = render(CAMERA, meshes, poses)

    depth = (normals * traced.triangles[faces, 0]).sum(1) / slopes
    assert np.isclose(drawn.depth.ravel(), depth, rtol=1e-5).mean() > 0.999
    starts = np.cumsum([0, *(len(mesh.faces) for mesh in meshes)])
    same = (starts[drawn.instance] + drawn.face).ravel() == faces
    assert same.mean() > 0.97  # where the bracket's parts overlap, two faces share a plane
    assert np.allclose(
        drawn.normals.reshape(-1, 3)[same], (-np.sign(slopes)[:, None] * normals)[same], atol=1e-5
    )


def test_edges_that_pass_through_pixel_centres_leave_no_cracks():
    camera = Camera(fx=100, fy=100, cx=20, cy=20, width=41, height=41)
    drawn = render(camera, [box((0.2, 0.2, 0.2))], [pose_from(np.eye(3), (0, 0, 1.1))])
    assert np.count_nonzero(drawn.depth) == 21 * 21
    assert np.allclose(drawn.depth[10:31, 10:31], 1)


@pytest.mark.parametrize("place", [(0, 0, -3), (1e12, 0, 1), (np.nan, 0, 1), (0, 0, np.nan)])
def test_what_is_out_of_sight_draws_nothing(place):
    drawn = render(CAMERA, [box((1, 1, 1))], [pose_from(np.eye(3), place)])
    assert not drawn.depth.any() and not drawn.color.any()
    assert (drawn.instance == -1).all() and (drawn.face == -1).all()


@pytest.mark.parametrize("textured", [False, True])
def test_colour_is_perspective_correct(textured):
    uv = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 0.9999
    sheet = Mesh(np.c_[uv, np.zeros(4)], [[0, 1, 2], [0, 2, 3]], colors=np.c_[uv, np.zeros(4)])
    if textured:
        rows, columns = np.indices((256, 256))
        sheet = replace(sheet, colors=None, uv=uv, texture=np.dstack([columns, 255 - rows, 0 * rows]))
    pose = pose_from(rotation_about((1, 0.3, 0), 1.1), (-0.5, -0.2, 0.6))
    drawn = render(CAMERA, [sheet], [pose])
    on = drawn.depth > 0
    expected = moved(np.linalg.inv(pose), RAYS[on] * drawn.depth[on, None]) * 255
    assert on.sum() > 1000 and np.abs(drawn.color[on] - expected).max() < 0.6


def test_unwelded_mesh_far_from_its_origin_is_simplified_with_its_shape_and_colour():
    ball = sphere(0.01, 100)
    corners = ball.vertices[ball.faces].reshape(-1, 3)
    soup = Mesh(corners + 50, np.arange(len(corners)).reshape(-1, 3), colors=(corners * 49 + 0.5))

    light = simplified(soup, 800)

    assert 700 <= len(light.faces) <= 800 and simplified(light, 800) is light
    assert np.allclose(np.linalg.norm(light.vertices - 50, axis=1), 0.01, rtol=0.02)
    assert np.linalg.norm(light.area_vectors, axis=1).sum() == pytest.approx(4e-4 * np.pi, rel=0.02)
    assert np.abs(light.colors / 255 - ((light.vertices - 50) * 49 + 0.5)).mean() < 0.02


@pytest.mark.parametrize("mesh", [bracket(), box((1, 0.6, 0.01))], ids=["bracket", "thin plate"])
def test_finely_cut_cad_keeps_its_corners_and_stays_closed(mesh):
    fine = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    while len(fine.faces) < 10_000:
        fine = fine.subdivide()

    light = simplified(Mesh(fine.vertices, fine.faces), 2000)

    assert len(light.faces) <= 2000 and np.abs(light.area_vectors.sum(0)).max() < 1e-9
    assert np.abs(signed_distances(light, fine.vertices)).max() < 0.002 * mesh.diameter


def test_triangles_whose_corners_do_not_quite_meet_are_simplified_as_one_surface():
    ball = sphere(1, 60)
    corners = ball.vertices[ball.faces].reshape(-1, 3)
    corners += np.random.default_rng(0).normal(0, 1e-4, corners.shape)
    light = simplified(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)), 1000)
    assert np.abs(signed_distances(light, ball.vertices)).max() < 0.02
