"""A library large enough to be searched through the common index, and read from its file on demand."""

import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import apercu
from apercu.archive.document import Unread, read_document, write_document
from apercu.geometry.solids import random_solid
from apercu.geometry.staging import stage_scene
from apercu.pose.answers import apart
from apercu.pose.depth import target
from apercu.pose.depth.sense import SENSE
from apercu.pose.model import Model
from apercu.pose.skill import Skill, Subject

SOLIDS = {
    f"solid {n}": random_solid(np.random.default_rng([3, n]), size)
    for n, size in enumerate([*np.linspace(0.09, 0.16, 15), 0.5, 0.6])
}


@pytest.fixture(scope="module")
def library(bracket_locator):
    """The solids borrow the bracket's strategy, which saves learning them."""
    models, strategy = [Model.of(*named) for named in SOLIDS.items()], bracket_locator.strategy("bracket")
    skills = [Skill(Subject(model, "depth", SENSE.study(model, [])), strategy) for model in models]
    return apercu.Locator(skills, apercu.Goal()) | bracket_locator


@pytest.fixture(scope="module")
def saved(library, tmp_path_factory):
    library.save(path := tmp_path_factory.mktemp("library") / "library.apercu")
    return path.read_bytes()


@pytest.fixture
def path(saved, tmp_path):
    (tmp_path / "library.apercu").write_bytes(saved)
    return tmp_path / "library.apercu"


def scene_of(names, seed, part):
    meshes = [SOLIDS.get(name, part) for name in names]
    scene = stage_scene(meshes, np.random.default_rng([8, seed]), noise=0.0005, occlusion=0.0)
    return apercu.Frame(camera=scene.frame.camera, depth=scene.frame.depth), scene


def holds(findings, name, pose):
    return any(
        apart(found.model, found.camera_from_centred, pose @ found.model.model_from_centred) < 0.05
        for found in findings
        if found.name == name
    )


def test_one_search_finds_the_objects_that_are_there_and_verifies_few_others(library, part):
    hits = []
    for seed, names in enumerate(
        [("bracket", "solid 2", "solid 9"), ("solid 5", "solid 12"), ("solid 16",)] * 2
    ):
        frame, scene = scene_of(names, seed, part)

        findings = library.locate(frame)

        hits += [holds(findings, name, pose) for name, pose in zip(names, scene.poses, strict=True)]
        assert len(findings.searches) < len(library.models)
    assert sum(hits) >= len(hits) - 1


def test_every_copy_in_a_bin_is_found_as_by_the_object_alone(library, bracket_locator, stage):
    pile = stage(1, copies=8, kind="pile", distance=None, noise=0.0004)
    alone = [found for found in bracket_locator.locate(pile.frame) if found.confidence > 0.9]

    findings = library.locate(pile.frame)

    assert len(alone) >= 4 and all(holds(findings, "bracket", found.camera_from_model) for found in alone)
    assert sum(found.name == "bracket" for found in library.locate(pile.frame, max_instances=2)) == 2


def test_masks_priors_tracking_clouds_and_timeouts_hold_for_the_shared_search(library, part):
    frame, scene = scene_of(("bracket", "solid 2"), 0, part)
    rows, columns = np.nonzero(frame.depth)
    cloud = apercu.Frame(points=frame.camera.lift(columns, rows, frame.depth[rows, columns]))

    (found,) = library.locate(frame, mask=scene.instance == 0)
    tracked = library.locate(frame, previous=found)

    assert holds([found], "bracket", scene.poses[0]) and found.evidence.route[0] == "common index"
    assert [each.evidence.route[0] for each in tracked if each.name == "bracket"] == ["follow"]
    assert holds(tracked, "solid 2", scene.poses[1])
    assert holds(library.locate(cloud), "bracket", scene.poses[0])
    assert not library.locate(frame, priors=apercu.Priors(distance=(50, 60)))
    assert not library.locate(apercu.Frame(camera=frame.camera, depth=np.ones_like(frame.depth)))
    assert library.locate(frame, timeout=0).timed_out


@pytest.mark.parametrize("factor", [10, 1000])
def test_a_scene_in_the_wrong_unit_gives_one_note_for_the_whole_library(library, part, factor):
    frame = scene_of(("bracket", "solid 2"), 0, part)[0]
    with pytest.warns(apercu.ApercuWarning, match=f"fits as if {factor} times too small") as warned:
        assert not library.locate(apercu.Frame(camera=frame.camera, depth=frame.depth * factor))
    assert len(warned) == 1


def test_threads_share_one_index(library, part, monkeypatch):
    made, make, frame = [], SENSE.shortlist, scene_of(("solid 2",), 0, part)[0]
    monkeypatch.setattr(SENSE, "shortlist", lambda subjects: made.append(1) or make(subjects))
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(apercu.Locator(library.entries, library.goal).locate, [frame] * 3))
    assert len(made) == 1 and all(findings[0].name == "solid 2" for findings in results)


def test_only_the_newest_pair_tables_are_held_and_a_forgotten_one_comes_back(library, monkeypatch):
    monkeypatch.setattr(target, "_HELD", [])
    targets = [replace(library.skills[0].subject.target, directions=12) for _ in range(3)]
    first = targets[0].few_pairs
    monkeypatch.setattr(target, "HELD_BYTES", 2.5 * sum(array.nbytes for array in first))

    assert all(len(each.few_pairs.frames) for each in targets)

    assert ["few_pairs" in vars(each) for each in targets] == [False, True, True]
    assert np.array_equal(targets[0].few_pairs.frames, first.frames)


def test_a_saved_library_reads_only_the_object_that_is_sought(path, stage, error, monkeypatch):
    read, scene, real = [], stage(0), Unread.read
    monkeypatch.setattr(Unread, "read", lambda array: read.append(array.name) or real(array))
    arrays = len(zipfile.ZipFile(path).namelist()) - 1

    locator = apercu.load(path)
    assert list(locator.models) == [*SOLIDS, "bracket"] and not read
    path.unlink()
    (found,) = locator.locate(scene.frame, objects=["bracket"], max_instances=1)

    assert error(found, scene.poses[0]) < 0.01 and 0 < len(read) < 0.1 * arrays


def test_a_library_that_is_not_yet_read_is_saved_over_itself_and_sent_whole(path, saved):
    locator = apercu.load(path)
    locator.save(path)
    assert path.read_bytes() == saved
    assert pickle.loads(pickle.dumps(apercu.load(path))).models["solid 16"].diameter == pytest.approx(0.6)


def test_an_object_that_is_damaged_or_overwritten_is_refused_by_the_name_of_its_file(path):
    kind, document = read_document(path)
    document["objects"][3]["skills"]["depth"]["look"]["samples"] = np.zeros(3)
    write_document(path, kind, document)
    locator = apercu.load(path)

    with pytest.raises(apercu.InputError, match=r"library\.apercu: is not a whole"):
        locator.strategy("solid 3")
    assert locator.strategy("solid 4").graph.routes
    path.write_bytes(b"short")
    with pytest.raises(apercu.InputError, match=r"library\.apercu: was overwritten"):
        locator.strategy("solid 5")
