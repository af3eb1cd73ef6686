from dataclasses import replace

import numpy as np
import pytest

import apercu
from apercu.engine.graph import Choice, Feature, Gate, RecognitionGraph, Step, Verdict
from apercu.geometry.poses import pose_from
from apercu.geometry.render import render
from apercu.geometry.solids import box
from apercu.pose.found import Evidence, Found
from apercu.pose.model import Model
from apercu.report.graph_drawing import GraphDrawing

CAMERA = apercu.Camera(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)
GREY = np.full((480, 640, 3), 120, np.uint8)
TILE, AHEAD = box((0.4, 0.4, 0.02)), pose_from(np.eye(3), (0, 0, 1.01))  # covers columns 200 to 440


def answer(frame, mesh=TILE, pose=AHEAD):
    model = Model("tile", mesh, np.zeros(3), apercu.Symmetry())
    return Found(pose, 0.9, Evidence((), {}, {}), (), 1.0, 0.0002, None, model, frame)


def test_only_the_visible_surface_is_tinted():
    depth = render(CAMERA, [TILE], [AHEAD]).depth
    depth[:, :280] = 0.5
    frame = apercu.Frame(camera=CAMERA, depth=depth, color=GREY)
    changed = (apercu.draw_overlay(frame, [answer(frame)]) != GREY).any(2)
    assert (
        changed[130:200, 290:430].all() and not changed[130:350, 210:270].any() and not changed[:, 450:].any()
    )


def test_a_wire_frame_is_drawn_on_a_photo_even_if_it_reaches_behind_the_camera():
    corners = [(-0.2, 0.1, 0), (0.2, 0.1, 0), (0.2, 0.1, -3)]
    frame = apercu.Frame(camera=CAMERA, color=GREY)
    found = answer(frame, apercu.Mesh(corners, edges=[(0, 1), (1, 2)]))
    changed = (apercu.draw_overlay(frame, [found]) != GREY).any(2)
    assert changed[299, 210:430].all() and not changed[310:, :310].any()


@pytest.mark.parametrize("as_cloud", [False, True])
def test_a_bump_is_red_and_a_dent_blue_and_the_table_is_neither(as_cloud):
    table = pose_from(np.eye(3), (0, 0, 1.03))
    depth = render(CAMERA, [TILE, box((2, 2, 0.02))], [AHEAD, table]).depth
    depth[200:260, 220:280] -= 0.003
    depth[200:260, 360:420] += 0.003
    rows, columns = np.indices(depth.shape)
    cloud = CAMERA.lift(columns, rows, depth)
    frame = apercu.Frame(points=cloud) if as_cloud else apercu.Frame(camera=CAMERA, depth=depth)
    distances = answer(frame).deviation().reshape(depth.shape)
    assert [distances[230, 250], distances[230, 390]] == pytest.approx([0.003, -0.003], abs=1e-5)
    assert np.isnan(distances[130:350, :199]).all()
    picture = apercu.draw_deviation(frame, [answer(frame)]).astype(int)
    warmth = picture[..., 0] - picture[..., 2]
    assert warmth[230, 250] > 100 and warmth[230, 390] < -100


@pytest.mark.parametrize("size", [(8, 6), (4000, 30)])
def test_odd_sizes_and_answers_out_of_view_are_drawn(size):
    frame = apercu.Frame(camera=CAMERA.resized(*size), depth=np.ones(size[::-1]))
    answers = [
        answer(frame, pose=pose_from(np.eye(3), place)) for place in ((0, 0, 1), (9, 0, 1), (0, 0, -1))
    ]
    for draw in (apercu.draw_overlay, apercu.draw_deviation):
        assert 640 <= draw(frame, answers).shape[1] == draw(frame, []).shape[1] <= 2048


def test_routes_share_their_common_steps_in_the_drawing(bracket_locator):
    test = Choice(Feature("fit", "<b>", (0.5,)), (False, True), (0.3, 0.7), 0.001)
    steps = (Step("planes"), Step("near", (Gate(0),)), Step("far", (Gate(0),)), Step("far", (Gate(0),), 1))
    graph = RecognitionGraph(steps, (Gate(1, tree=test), Gate(2), Gate(3)), (Verdict(("fit",), (1,), 0),), 2)
    strategy = replace(bracket_locator.strategy("bracket"), graph=graph, ends=(0.5, 0.2, 0.1))
    svg = GraphDrawing(strategy, {"planes": "plane", "near": "pose", "far": "pose"}).to_html()
    assert svg.count("<rect") == 4 and "route 2 (2 batches) ends 30%" in svg and "<b>" not in svg
