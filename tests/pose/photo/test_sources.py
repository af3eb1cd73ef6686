import cv2
import numpy as np
import pytest

import apercu
from apercu.engine.workbench import Workbench
from apercu.geometry import solids
from apercu.geometry.poses import inverse, moved, pose_from, random_rotation, rotation_about, rotation_angle
from apercu.pose.model import Model
from apercu.pose.photo import edges, line_route, stereo_route
from apercu.pose.photo.adjust import adjusted, point_ties
from apercu.pose.photo.anchors import elliptic_arcs
from apercu.pose.photo.blobs import find_blobs
from apercu.pose.photo.segments import find_segments
from apercu.pose.photo.sense import SENSE
from apercu.pose.photo.vanishing import orientations
from apercu.pose.photo.wireframe import Kind, hiding_surface, wire_frame
from apercu.pose.sense import Sighting

NO_POSES = np.empty((0, 4, 4))


def reduced(large):
    return cv2.resize(large, None, None, 1 / 8, 1 / 8, cv2.INTER_AREA)


def test_segments_lie_on_a_drawn_polygon_to_a_fraction_of_a_pixel():
    corners = np.array([[30.2, 40.7], [160.4, 25.1], [175.9, 120.3], [60.5, 170.8]])
    large = cv2.fillPoly(
        np.full((1600, 1600), 60, np.uint8), [np.rint((corners + 0.5) * 8 - 0.5).astype(np.int32)], 180
    )
    found = find_segments(reduced(large))
    ends = found.ends[found.lengths > 20]
    assert len(ends) <= 6
    assert found.lengths.sum() == pytest.approx(cv2.arcLength(corners.astype(np.float32), True), rel=0.03)
    outline = corners.astype(np.float32)
    assert max(abs(cv2.pointPolygonTest(outline, end, True)) for end in ends.reshape(-1, 2).tolist()) < 0.3


def test_a_drawn_ellipse_is_recovered():
    large = cv2.ellipse(np.full((1600, 1600), 60, np.uint8), (804, 724), (560, 360), 30, 0, 360, 180, -1)
    x, y, *diameters, _ = elliptic_arcs(find_segments(reduced(large)))["ellipse"][0]
    np.testing.assert_allclose([x, y, *sorted(diameters)], [100, 90, 90, 140], atol=1)


def test_vanishing_points_give_the_axes_among_stray_segments(camera, rng):
    pose, starts = pose_from(random_rotation(rng), (0, 0, 10)), rng.uniform(-3, 3, (90, 3))
    lines = camera.project(moved(pose, np.stack([starts, starts + np.tile(np.eye(3), (30, 1))], 1)))
    strays = rng.uniform(0, 600, (60, 1, 2)) + rng.normal(0, 25, (60, 2, 2))
    axes = orientations(camera, rng.permutation(np.r_[lines, strays]))[0][0]
    assert np.abs(axes @ pose[:3, :3]).max(1).min() > np.cos(np.radians(0.3))


def test_adjustment_agrees_with_opencv(camera, rng):
    truth, points = pose_from(random_rotation(rng), (0.3, -0.2, 6)), rng.uniform(-1, 1, (40, 3))
    pixels = camera.project(moved(truth, points)) + rng.normal(0, 0.5, (40, 2))
    start = pose_from(rotation_about((1, 1, 0), 0.05) @ truth[:3, :3], (0.2, -0.1, 6.3))
    pose = adjusted(camera, start, 1.0, point_ties(points, pixels), (100.0,) * 30)[0]
    _, turn, shift = cv2.solvePnP(points, pixels, camera.matrix, None)
    np.testing.assert_allclose(pose, pose_from(cv2.Rodrigues(turn)[0], shift.ravel()), atol=1e-4)


def test_blobs_follow_a_turned_and_shrunken_photo(rng):
    grey = cv2.resize(
        rng.integers(256, size=(40, 40), dtype=np.uint8), (400, 400), interpolation=cv2.INTER_CUBIC
    )
    motion = cv2.getRotationMatrix2D((200, 200), 50, 0.7)
    (before, known), (after, seen) = (
        find_blobs(g, 300) for g in (grey, cv2.warpAffine(grey, motion, (400, 400)))
    )
    nearest = np.linalg.norm(known[:, None].astype(float) - seen, axis=-1).argmin(1)
    right = np.linalg.norm(before[:, :2] @ motion[:, :2].T + motion[:, 2] - after[nearest, :2], axis=1) < 1.5
    assert right.mean() > 0.4
    pairs = before[right], after[nearest[right]]
    assert np.median(pairs[1][:, 2] / pairs[0][:, 2]) == pytest.approx(0.7, abs=0.03)
    assert np.median(np.degrees(pairs[0][:, 3] - pairs[1][:, 3]) % 360) == pytest.approx(50, abs=2)


def test_a_mesh_lends_its_creases_and_outline(camera):
    pose = pose_from(rotation_about((1, 0.4, 0), 1.0), (0, 0, 6))
    box, can = solids.box((1, 2, 1.5)), solids.cylinder(0.5, 2)
    wire = wire_frame(box, box)
    assert len(wire.ends) == 12
    assert len(set(edges.predicted(wire, camera, pose, 8)[:, 3])) == 9
    wire = wire_frame(can, can)
    shown = np.unique(edges.predicted(wire, camera, pose, 2)[:, 3]).astype(int)
    assert (wire.kinds[shown] == Kind.OUTLINE).sum() == 2
    assert len(set(wire.curves[shown]) - {-1}) == 2


def test_a_front_shows_from_its_wound_side_unless_examples_see_the_other(front, camera):
    for examples, pans in ((NO_POSES, [0, 180]), (front.pose(170)[None], [180, 0])):
        wire = wire_frame(front.mesh, hiding_surface(front.mesh, examples))
        assert [len(edges.predicted(wire, camera, front.pose(pan), 8)) > 0 for pan in pans] == [True, False]


def test_two_photos_put_the_look_on_the_true_wall(front):
    """The wire frame's face is drawn 40 cm behind the wall."""
    model = Model.of("front", front.mesh)
    misplaced = pose_from(np.eye(3), (0, 0.4, 0)) @ model.model_from_centred
    poses = front.pose(-20), front.pose(15)
    look = SENSE.study(
        model, [Sighting("", front.frame(p), (p @ misplaced)[None], str(n)) for n, p in enumerate(poses)]
    )
    sure = look["patches"]["triangulated"]
    assert sure.mean() > 0.6
    assert np.quantile(np.abs(look["patches"]["point"][sure, 1] + 0.4), 0.9) < 0.03


def test_stereo_lines_lead_to_the_wall_and_the_pose(front, by_lines):
    truth, rig = front.pose(20), pose_from(rotation_about((0, 1, 0), 0.03), (-1.5, 0, 0))
    frame = front.frame(truth, second=front.frame(rig @ truth), second_from_camera=rig)
    subject = by_lines.skills[0].subject
    bench = Workbench(subject.context(SENSE.views(frame, 1)[0]))
    segments, others = (
        bench.generate(s, ()) for s in (line_route.line_segments, stereo_route.second_line_segments)
    )
    lines = bench.generate(stereo_route.stereo_line_matching, (segments, others))
    planes = bench.generate(stereo_route.plane_fitting, (lines,))
    anchors = bench.generate(stereo_route.corners_on_planes, (planes, segments))
    placed = bench.select(
        line_route.distinct_placements, bench.generate(line_route.geometric_matching, (anchors,))
    )
    pose = bench.generate(line_route.pose_from_lines, (placed,))["pose"][0] @ subject.model.centred_from_model

    assert (np.abs(moved(inverse(truth), lines["ends"])[..., 1]).max(1) < 0.2).sum() >= 15
    np.testing.assert_allclose(moved(truth, front.mesh.vertices) @ planes["plane"][0], 1, atol=0.02)
    assert rotation_angle(pose, truth) < 0.01
    np.testing.assert_allclose(pose[:3, 3], truth[:3, 3], atol=0.15)


@pytest.mark.parametrize("edges_kept", [1, 4, 60])
def test_a_wire_frame_without_faces_can_be_learned(front, edges_kept):
    bare, truth = apercu.Mesh(front.mesh.vertices, edges=front.mesh.edges[:edges_kept]), front.pose(10)
    example = apercu.Example(front.frame(truth), {"bare": [truth]})
    locator = apercu.Locator.learn({"bare": bare}, examples=[example])
    found = locator.locate(front.frame(truth), max_instances=1)
    assert not locator.strategy("bare").failures
    assert [rotation_angle(one.camera_from_model, truth) < 0.01 for one in found] == [True] * (edges_kept > 4)
