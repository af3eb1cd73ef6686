"""Users' own sources in a `Locator`, and learning that resumes or runs in other processes."""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import apercu
from apercu.engine.store import Table
from apercu.geometry.poses import pose_from, rotation_about
from apercu.geometry.solids import box
from apercu.pose.course import Course
from apercu.pose.sense import sense_named
from apercu.pose.skill import Subject

SHIFT = pose_from(np.eye(3), (3, -2, 1))  # of the part from its model's origin
TRUTHS = {}  # camera-from-model poses, by a frame's depth
WASTED = [0.0]  # seconds, which the engine's clock is made to count


def known(frame):
    return TRUTHS.get(float(frame.depth.sum()), np.empty((0, 4, 4)))


@apercu.pose_generator(needs=["depth"])
def tracker_of_the_cell(frame, name, mesh):
    assert name == "bracket" and np.allclose(mesh.centre, SHIFT[:3, 3])
    return pose_from(np.eye(3), (0.002, 0, 0.002)) @ known(frame)


@apercu.pose_generator()
def misleading(frame, name, mesh):
    return pose_from(np.eye(3), (0.2, 0.1, 0)) @ known(frame)


@apercu.pose_generator()
def slow(frame, name, mesh):
    WASTED[0] += 1
    return known(frame)


@apercu.pose_generator()
def in_millimetres(frame, name, mesh):
    return 1000 * np.eye(4)


@apercu.pose_verifier()
def unlicensed(frame, name, mesh, poses):
    raise RuntimeError("no licence")


@apercu.pose_verifier()
def coin(frame, name, mesh, poses):
    return poses[:, 0, 3] * 1e6 % 1


SOURCES = [tracker_of_the_cell, misleading, slow, in_millimetres, unlicensed, coin]


@pytest.fixture(scope="module")
def lesson(part, tmp_path_factory):
    """The locator, what learning warned of, and a way to learn it again."""
    sense, folder = sense_named("depth"), tmp_path_factory.mktemp("records")
    rehearse = sense.rehearse

    def noted(model, target, number):
        sighting = rehearse(model, target, number)
        TRUTHS[float(sighting.frame.depth.sum())] = sighting.poses @ model.centred_from_model
        return sighting

    def learn(**options):
        return apercu.Locator.learn(
            {"bracket": part.moved(SHIFT)}, sources=SOURCES, records=folder, **options
        )

    with pytest.MonkeyPatch.context() as patch, pytest.warns(apercu.ApercuWarning) as warned:
        patch.setattr(type(sense), "rehearse", staticmethod(noted))
        patch.setattr(type(sense), "rehearsals", 16)
        patch.setattr("os.cpu_count", lambda: 1)
        ticks = itertools.count(0, 1e-3)  # every call costs the same, so that no real clock decides
        patch.setattr("apercu.engine.workbench.thread_time", lambda: next(ticks) + WASTED[0])
        patch.setattr("apercu.engine.context.thread_time", float)
        patch.setattr("apercu.engine.workbench.perf_counter", float)
        return learn(), [str(warning.message) for warning in warned], learn


def test_a_source_that_helps_is_used_and_the_others_are_dropped(lesson, stage):
    locator, staged = lesson[0], stage(0)
    TRUTHS[float(staged.frame.depth.sum())] = truths = staged.poses @ np.linalg.inv(SHIFT)

    (found,) = locator.locate(staged.frame, max_instances=1)

    assert locator.strategy("bracket").needed(SOURCES) == ["tracker of the cell"]
    assert found.evidence.route[0] == "tracker of the cell"
    assert np.abs(found.camera_from_model @ SHIFT - truths[0] @ SHIFT).max() < 0.02


def test_when_it_has_no_answer_the_built_in_sources_take_over(lesson, stage, error):
    errors = [
        error(found.camera_from_model @ SHIFT, staged.poses[0])
        for staged in map(stage, range(1, 7))
        for found in lesson[0].locate(staged.frame, max_instances=1)
    ]
    assert len(errors) >= 4 and max(errors) < 0.02  # sixteen rehearsals teach less than the usual number


def test_one_that_raises_or_answers_nonsense_is_reported(lesson):
    scaled, raised = sorted(lesson[1])
    assert "'in millimetres'" in scaled and "rigid pose" in scaled
    assert "'unlicensed'" in raised and "RuntimeError: no licence" in raised


def test_a_pose_verifier_is_given_poses_of_the_users_own_model(lesson, stage):

    @apercu.pose_verifier()
    def distance(frame, name, mesh, poses):
        return (poses @ [*mesh.centre, 1])[:, 2] + frame.depth.max()

    own, frame = lesson[0].skills[0].subject, stage(0).frame
    subject = Subject(own.model, "depth", own.look, (distance,))
    context = own.context(own.sense.views(frame, own.model.diameter)[0])
    rows = Table("pose").add({"pose": pose_from(rotation_about((1, 0, 0), 1.0), (0, 0, 0.5))[None]}, "test")
    assert subject.catalog.verifiers["distance"].function(context, rows) == pytest.approx(
        0.5 + frame.depth.max()
    )


def test_a_saved_locator_names_the_sources_that_it_needs(lesson, tmp_path):
    lesson[0].save(path := tmp_path / "b.apercu")
    with pytest.raises(
        apercu.InputError, match=r"b\.apercu: 'bracket' needs the source 'tracker of the cell'"
    ):
        apercu.load(path)
    assert (
        apercu.load(path, sources=SOURCES[:1]).strategy("bracket").graph
        == lesson[0].strategy("bracket").graph
    )


@pytest.mark.filterwarnings("ignore::apercu.ApercuWarning")
def test_learning_resumes_from_its_records_unless_a_source_has_changed(lesson, monkeypatch):
    locator, _, learn = lesson
    monkeypatch.setattr(Course, "explore", lambda *_: pytest.fail("explored again"))

    assert learn().strategy("bracket").graph == locator.strategy("bracket").graph
    assert learn(goal=apercu.Goal(recall=0.5)).strategy("bracket").validation.goal_recall == 0.5
    monkeypatch.setitem(globals(), "SOURCES", [*SOURCES[:-1], replace(coin, version=2)])
    with pytest.raises(pytest.fail.Exception, match="explored again"):
        learn()


PACKAGE = {
    "cell_sources.py": (
        "import apercu\n\n@apercu.pose_generator()\ndef from_the_cell(frame, name, mesh):\n"
        "    raise RuntimeError(f'asked for {name}')\n"
    ),
    "cell_sources-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: cell-sources\nVersion: 1\n",
    "cell_sources-1.dist-info/entry_points.txt": (
        "[apercu.sources]\ncell = cell_sources:from_the_cell\ngone = cell_sources:gone\n"
    ),
}


def test_an_installed_source_is_explored_in_other_processes_for_several_objects(tmp_path, monkeypatch, stage):
    for name, text in PACKAGE.items():  # as an installer leaves it
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    models = {"brick": box((0.12, 0.06, 0.04)), "tile": box((0.1, 0.08, 0.02))}
    fewer = "from apercu.pose.depth.sense import SENSE; SENSE.rehearsals = 8"

    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), exec, (fewer, {})) as workers,
        pytest.warns(apercu.ApercuWarning) as warned,
    ):
        locator = apercu.Locator.learn(models, executor=workers)

    missing, brick, tile = (str(warning.message) for warning in warned)
    assert "cell_sources:gone" in missing and "asked for brick" in brick and "asked for tile" in tile
    staged = stage(2, mesh=models["brick"])
    (found,) = locator.locate(staged.frame, objects=["brick"], max_instances=1)
    assert np.linalg.norm(found.position - staged.poses[0, :3, 3]) < 0.003
