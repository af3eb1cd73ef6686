"""A locator that an earlier release saved, whole and damaged."""

import copy
import random
from pathlib import Path

import numpy as np
import pytest

import apercu
from apercu.archive.document import read_document, write_document
from apercu.geometry.solids import box
from apercu.pose.sense import sense_named
from apercu.report.strategy_facts import strategy_lines

SAVED = Path(__file__).parents[1] / "fixtures" / "locator-0.1.apercu"
BOX = box((0.12, 0.07, 0.04))


@pytest.fixture(autouse=True)
def quick_relearning(monkeypatch):
    monkeypatch.setattr(sense_named("depth"), "rehearsals", 16)


@pytest.fixture(scope="module")
def staged(stage):
    return stage(3, mesh=BOX)


def finds_the_box(locator, staged):
    (found,) = locator.locate(staged.frame, max_instances=1)
    return np.linalg.norm(found.position - staged.poses[0, :3, 3]) < 0.002


@pytest.mark.filterwarnings("ignore:relearning")
@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_file_of_each_release_opens_and_finds_its_object(staged, release):
    assert finds_the_box(apercu.load(SAVED.with_name(f"locator-{release}.apercu")), staged)


def test_a_strategy_whose_source_has_changed_is_relearned_with_a_warning(staged, tmp_path, recwarn):
    kind, document = read_document(SAVED)
    document["objects"][0]["skills"]["depth"]["strategy"]["versions"]["settle"] = 0
    write_document(path := tmp_path / "old.apercu", kind, document)

    with pytest.warns(apercu.ApercuWarning, match="relearning 'box'"):
        locator = apercu.load(path)

    assert finds_the_box(locator, staged) and locator.strategy("box").validation.rendered_cases <= 16
    locator.save(path)
    apercu.load(path)
    assert not [warning for warning in recwarn if warning.category is apercu.ApercuWarning]


def test_a_test_by_a_retired_verifier_is_dropped_and_nothing_is_relearned(staged, tmp_path, recwarn):
    kind, document = read_document(SAVED)
    strategy = document["objects"][0]["skills"]["depth"]["strategy"]
    strategy["versions"]["surface at 32"] = 1
    feature = {"verifier": "surface at 32", "measure": "fit", "cuts": [0.2]}
    tree = {"feature": feature, "outcomes": [False, True], "probabilities": [0.5, 0.5]}
    for step in (step for step in strategy["graph"]["steps"] if step["generator"] == "nudge"):
        step["inputs"][0]["tree"] = tree | {"expected_seconds": 0.0, "fallback": True}
    write_document(path := tmp_path / "old.apercu", kind, document)

    locator = apercu.load(path)

    assert finds_the_box(locator, staged) and not recwarn
    assert locator.strategy("box").graph.verdicts == apercu.load(SAVED).strategy("box").graph.verdicts


def places(value, path=()):
    """Of every value in a document; of a list, only its ends."""
    keys = (
        value if isinstance(value, dict) else {0, len(value) - 1} if isinstance(value, list) and value else ()
    )
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def spoiled(value, rng):
    others = [None, "x", -1, 0, 10**12, 0.5, float("nan"), float("inf"), True, [], {}, np.zeros(3)]
    if isinstance(value, np.ndarray):
        far, holed = value * 1000.0, value.astype(float)
        holed.flat[: holed.size // 2] = np.nan
        changed = [value[:0], value[1:], value[..., 1:], value.T, value * 0, holed, value.astype(np.int8)]
        others = [None, *changed, far.astype(value.dtype)]
    elif isinstance(value, list):
        others += [value[1:], value * 2, value[::-1]] * 2
    return rng.choice(others)


@pytest.mark.filterwarnings("ignore::apercu.ApercuWarning", "ignore::RuntimeWarning")
def test_a_damaged_locator_is_refused_in_one_line_or_still_works(staged, tmp_path, monkeypatch):
    """The checksums are right, as they are after an edit."""
    sound = apercu.load(SAVED)
    sound.save(path := tmp_path / "damaged.apercu")
    whole, rng, refused, searched = read_document(path)[1], random.Random(0), 0, 0
    monkeypatch.setattr("apercu.pose.course.Course.relearn", lambda *_: sound.skills[0])
    for *way, key in places(whole):
        holder = document = copy.deepcopy(whole)
        for step in way:
            holder = holder[step]
        holder[key] = spoiled(holder[key], rng)
        if rng.random() < 0.1:
            del holder[key]
        write_document(path, "locator", document)
        print(way, key)  # shown if it fails
        try:
            locator = apercu.load(path)
        except apercu.InputError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            refused += 1
            continue
        (skill,) = locator.skills
        if "strategy" in way:  # the tables are whole, and slow to rebuild
            vars(skill.subject)["target"] = sound.skills[0].subject.target
        assert list(strategy_lines(skill)) and str(skill.strategy.validation)
        searched += all(
            np.isfinite(f.camera_from_model).all() for f in locator.locate(staged.frame, max_instances=1)
        )
    assert refused > 100 and searched > 10
