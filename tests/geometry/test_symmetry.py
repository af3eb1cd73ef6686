import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

from apercu import Camera, InputError, Mesh
from apercu.archive.document import read_document, write_document
from apercu.geometry import pose_error
from apercu.geometry.deviation import signed_distances
from apercu.geometry.poses import moved, pose_from, random_rotation, rotation_about, rotation_angle
from apercu.geometry.render import render
from apercu.geometry.solids import box, bracket, circle, cylinder, extrusion, joined, revolution, sphere
from apercu.geometry.symmetry import Symmetry, find_symmetry

DATA = Path(__file__).parents[3] / "shared/data/pose"


def at(mesh, *place):
    return mesh.moved(pose_from(np.eye(3), place))


def random_pose(rng, spread=1.0):
    return pose_from(random_rotation(rng), rng.normal(0, spread, 3))


ICOSAHEDRON = trimesh.creation.icosahedron()
PLATE = box((1, 0.6, 0.03))
SHAPES = {  # the mesh, its number of discrete poses, and whether it also turns freely
    "bracket": (bracket(), 1, False),
    "box": (box((1, 2, 3)), 4, False),
    "nearly square box": (box((1, 1.15, 2)), 4, False),
    "bar": (box((1, 1, 3)), 8, False),
    "cube": (box((1, 1, 1)), 24, False),
    "nut": (extrusion(circle(1, segments=6), 0.8, [circle(0.5, segments=48)]), 12, False),
    "pyramid": (revolution([(0, 0), (1, 0), (0, 1.5)], 5), 5, False),
    "tetrahedron": (revolution([(0, 0), (1, 0), (0, 2**0.5)], 3), 12, False),
    "icosahedron": (Mesh(ICOSAHEDRON.vertices, ICOSAHEDRON.faces), 60, False),
    "gear": (extrusion(circle(1, segments=52) * np.tile([1, 1, 0.75, 0.75], 13)[:, None], 0.3), 26, False),
    "can": (cylinder(1, 3), 2, True),
    "squat can": (cylinder(1, 1.75), 2, True),
    "cone": (revolution([(0, 0), (1, 0), (0, 2)]), 1, True),
    "mug": (joined([cylinder(1, 2), at(box((0.5, 0.15, 0.5)), 1.2, 0, 0.4)]), 1, False),
    "plate with a boss": (joined([PLATE, at(cylinder(0.05, 0.05), 0.3, 0.1, 0.04)]), 1, False),
    "plate with a central boss": (joined([PLATE, at(cylinder(0.07, 0.05), 0, 0, 0.04)]), 2, False),
}


@pytest.mark.parametrize("name", SHAPES)
def test_symmetry_is_found_wherever_the_origin_lies(name):
    mesh, count, continuous = SHAPES[name]
    rng = np.random.default_rng(len(name))
    mesh = mesh.moved(random_pose(rng, 100 * mesh.diameter))

    symmetry = find_symmetry(mesh)

    assert (len(symmetry.discrete), symmetry.axis is not None, symmetry.spherical) == (
        count,
        continuous,
        False,
    )
    carried = moved(symmetry.poses(50), mesh.sample(50, rng)[0].points).reshape(-1, 3)
    assert np.abs(signed_distances(mesh, carried)).max() < 0.006 * mesh.diameter


def test_ball_is_spherical_about_its_centre():
    symmetry = find_symmetry(at(sphere(1), 5, 6, 7))
    assert symmetry.spherical and np.allclose(symmetry.point, (5, 6, 7), atol=0.01)


@pytest.mark.skipif(not DATA.exists(), reason="needs the real data")
def test_scanned_cans_and_boxes_are_symmetric_and_other_scans_are_not():
    for path in sorted(DATA.glob("*/models/*.ply")):
        record = json.loads(path.with_name("models_info.json").read_text())[str(int(path.stem[4:]))]
        scan = trimesh.load(path)
        symmetry = find_symmetry(Mesh(scan.vertices, scan.faces))
        # Only its print tells the mustard bottle's front from its back.
        assert bool(symmetry) == (record["symmetric"] or "mustard" in record["name"]), record["name"]
        if any(word in record["name"] for word in ("chef", "soup", "tuna", "bowl", "marker")):
            assert symmetry.axis is not None, record["name"]


DECLARED = [
    Symmetry(),
    Symmetry.n_fold(5, (1, 2, 0), (1, 1, 1), flip=(0, 0, 1)),
    Symmetry.continuous((1, 2, 3), (3, 0, 1)),
    Symmetry.continuous((1, 2, 3), (3, 0, 1), flip=True),
    Symmetry.sphere((1, 2, 3)),
]


@pytest.mark.parametrize("symmetry", DECLARED, ids=str)
def test_nearest_beats_every_sampled_equivalent_and_steady_unites_them(symmetry, tmp_path):
    rng = np.random.default_rng(0)
    poses, reference = np.array([random_pose(rng) for _ in range(10)]), random_pose(rng)
    sampled = symmetry.poses(15)
    assert np.allclose(sampled[0], np.eye(4))

    angles = rotation_angle(symmetry.nearest(poses, reference), reference)

    brute = rotation_angle(poses[:, None] @ sampled, reference).min(1)
    assert (angles <= brute + 1e-9).all() and (angles > brute - np.radians(15)).all()
    equivalents = poses[0] @ sampled
    assert np.allclose(symmetry.steady(equivalents), symmetry.steady(poses[0]))
    points = rng.normal(size=(32, 3))
    assert pose_error.surface_error(points, equivalents, poses[0], symmetry).max() < 1e-9
    write_document(tmp_path / "s", "symmetry", symmetry.to_document())
    assert np.allclose(Symmetry.from_document(read_document(tmp_path / "s")[1]).poses(15), sampled)


def test_steady_pose_does_not_jump_when_the_part_is_square_to_the_camera():
    rng = np.random.default_rng(0)
    cube = find_symmetry(box((1, 1, 1)))
    shakes = pose_from(rotation_about(rng.normal(size=(40, 3)), np.radians(3)), 0)
    for symmetry in (cube, Symmetry.n_fold(2, flip=(1, 0, 0)), Symmetry.n_fold(4), Symmetry.continuous()):
        for square in cube.discrete:
            steady = symmetry.steady(shakes @ square)
            assert rotation_angle(steady, symmetry.steady(square)).max() < np.radians(12)


def test_bop_record_is_read_in_millimetres():
    flip = [1, 0, 0, 0, 0, -1, 0, 0, 0, 0, -1, 20, 0, 0, 0, 1]
    record = {
        "symmetries_discrete": [flip],
        "symmetries_continuous": [{"axis": [0, 0, 1], "offset": [5, 0, 0]}],
    }
    symmetry = Symmetry.from_bop(record)
    assert str(symmetry) == "continuous about z, and end over end"
    assert symmetry.discrete[1, 2, 3] == pytest.approx(0.02) and symmetry.point[0] == pytest.approx(0.005)
    assert not Symmetry.from_bop({"diameter": 3})
    with pytest.raises(InputError, match="16 numbers"):
        Symmetry.from_bop({"symmetries_discrete": [[1, 2]]})


def test_errors_of_planted_shifts_and_turns():
    camera = Camera(fx=500, fy=500, cx=80, cy=80, width=160, height=160)
    mesh, truth = box((0.1, 0.1, 0.1)), pose_from(np.eye(3), (0, 0, 1))
    points, aside = mesh.vertices, pose_from(np.eye(3), (0.01, 0, 1))
    turned = truth @ pose_from(rotation_about((0, 0, 1), np.pi / 2), 0)

    assert pose_error.add(points, aside, truth) == pytest.approx(0.01)
    assert pose_error.mspd(points, aside, truth, camera) == pytest.approx(5 / 0.95)
    assert pose_error.image_angle_error_deg(aside, truth) == pytest.approx(np.degrees(np.arctan(0.01)))
    assert pose_error.depth_error(pose_from(np.eye(3), (0, 0, 1.1)), truth) == pytest.approx(0.1)
    assert pose_error.rotation_error_deg(turned, truth) == pytest.approx(90)
    assert pose_error.add_s(points, turned, truth) == pytest.approx(0)
    assert pose_error.mssd(points, turned, truth) == pytest.approx(0.1)
    assert pose_error.mssd(points, turned, truth, Symmetry.n_fold(4)) == pytest.approx(0)
    assert pose_error.mssd(points, turned, truth, Symmetry.continuous()) < 0.001

    depth = render(camera, [mesh], [truth]).depth
    assert np.allclose(pose_error.vsd(mesh, turned, truth, camera, depth), 0)
    assert np.allclose(pose_error.vsd(mesh, aside, truth, camera, depth), 10 / 58, atol=0.02)
    farther = pose_error.vsd(mesh, pose_from(np.eye(3), (0, 0, 1.02)), truth, camera, depth)
    assert (farther[:2] == 1).all() and (farther[2:] < 0.1).all()  # 2 cm is 0.115 diameters
    assert (pose_error.vsd(mesh, truth, truth, camera, np.full_like(depth, 0.5)) == 1).all()
