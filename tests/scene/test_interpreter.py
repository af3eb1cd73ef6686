import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import jaccard_score

import apercu
from apercu import Evidence, InputError, Interpreter, Schema
from apercu.engine.belief import Belief
from apercu.workflows.demo_scenes import CLASSES, painted_streets


def two_tones(rng, size=(48, 64)):
    """Blue above a random height, and green below."""
    labels = np.repeat(np.arange(size[0])[:, None] > rng.integers(12, 36), size[1], axis=1).astype(np.uint8)
    return (np.uint8([(90, 140, 220), (60, 150, 60)])[labels] + rng.integers(20, size=(*size, 3))).astype(
        np.uint8
    ), labels


def test_unseen_streets_are_labelled_and_the_score_is_scikit_learns(learned, unseen):
    answers = np.concatenate([learned.interpret(image).labels.ravel() for image in unseen[0]])
    expected = jaccard_score(np.ravel(unseen[1]), answers, labels=range(len(CLASSES)), average="macro")

    assert learned.evaluate(*unseen).mean_iou == pytest.approx(expected)
    assert expected > 0.8
    assert learned.validation.mean_iou == pytest.approx(expected, abs=0.12)


def test_parts_and_scenes_are_learned_from_the_labels(learned):
    wholes = {name: learned.schemas[name].part_of for name in ("window", "door", "car", "tree", "sky")}
    assert wholes == {"window": "house", "door": "house", "car": "road", "tree": None, "sky": None}


def test_windows_are_found_one_by_one_as_parts_of_houses_in_a_street(written, unseen):
    scene = written.interpret(unseen[0][0])
    runs, count = ndimage.label(unseen[1][0] == CLASSES.index("window"))
    whole_windows = [n for n in range(1, count + 1) if (runs == n).sum() > 150]

    found = {int(np.median(scene.owners[runs == n])) for n in whole_windows}

    assert len(found) >= 0.9 * len(whole_windows) > 5
    for window in (scene.hypotheses[number] for number in found):
        chain = [window]
        while chain[-1].whole is not None:
            chain.append(scene.hypotheses[chain[-1].whole])
        assert [link.name for link in chain] == ["window", "house", "facade", "street"]
        assert window in scene.find("opening")
        assert window.belief >= Belief.PARTIAL_SUPPORT


def test_the_interpretation_is_consistent(written, unseen):
    scene = written.interpret(unseen[0][1])
    covered = np.zeros(scene.labels.shape, int)
    for found in scene.hypotheses:
        mask = scene.mask(found)
        rows, columns = np.nonzero(mask)
        assert found.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert found.area == mask.sum()
        assert all(scene.hypotheses[part].whole == found.id for part in found.parts)
        if found.name in CLASSES:
            assert (scene.labels[mask] == CLASSES.index(found.name)).all()
            covered += mask
    assert (covered == 1).all()
    json.dumps(scene.to_document(), allow_nan=False)


def test_threads_change_nothing(written, unseen):
    alone = written.interpret(unseen[0][0]).to_document()
    with ThreadPoolExecutor(4) as pool, ThreadPoolExecutor(3) as callers:
        scenes = callers.map(lambda _: written.interpret(unseen[0][0], pool=pool), range(6))
        assert all(scene.to_document() == alone for scene in scenes)


def test_key_evidence_withdraws_a_hypothesis_and_secondary_evidence_moves_its_belief(learned, unseen):
    def cars(**evidence):
        scene = learned.with_schemas([Schema("car", **{"key": [], "secondary": []} | evidence)]).interpret(
            unseen[0][0]
        )
        assert (scene.labels < len(CLASSES)).all()
        return scene, scene.find("car")

    (_, plain), (scene, doubted) = cars(), cars(secondary=[Evidence("inside road", at_least=0.5, effect=-2)])

    assert doubted[0].belief == plain[0].belief - 2
    assert [(f.met, f.effect) for f in scene.evidence(doubted[0]) if f.role == "secondary"] == [(True, -2)]
    assert cars(key=[Evidence("inside sky", at_least=0.9)])[1] == []


def test_a_schema_calls_the_sources_that_are_written_for_it(rng):
    schemas = [Schema("sky", sources=[]), Schema("grass", sources=["lines", "on"])]
    images, labels = zip(*(two_tones(rng) for _ in range(3)), strict=True)

    called = {
        call.source
        for call in Interpreter.learn(images, labels, ["sky", "grass"], schemas=schemas)
        .interpret(images[0])
        .trace
    }

    assert {"lines", "on"} <= called
    assert not called & {"reach", "outline", "touching", "beside"}


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_photos_teach_too_and_a_class_never_seen_is_never_answered(rng, count):
    images, labels = zip(*(two_tones(rng) for _ in range(count)), strict=True)
    interpreter = Interpreter.learn(images, labels, ["sky", "grass", "whale"])
    image, truth = two_tones(rng)

    assert (interpreter.interpret(image).labels == truth).mean() > 0.95
    assert interpreter.interpret(rng.integers(256, size=(60, 60, 3))).labels.max() <= 1
    assert interpreter.validation is None


def test_a_photo_of_another_size_gets_labels_of_that_size(learned, unseen):
    image, truth = (cv2.resize(both[0], (1000, 750), interpolation=cv2.INTER_NEAREST) for both in unseen)
    scene = learned.interpret(image)
    assert (scene.labels == truth).mean() > 0.9
    assert scene.mask(0).sum() == pytest.approx(scene.hypotheses[0].area, rel=0.02)


@pytest.mark.parametrize("shape", [(1, 1, 3), (33, 35), (7, 300, 3), (300, 7, 4), (181, 239, 3)])
@pytest.mark.parametrize("spread", [1, 256])
def test_blank_noisy_grey_and_thin_images_are_answered(written, rng, shape, spread):
    scene = written.interpret(rng.integers(spread, size=shape).astype(np.uint8))
    assert scene.labels.shape == shape[:2]
    assert all(0 <= found.confidence <= 1 for found in scene.hypotheses)


def test_a_saved_interpreter_gives_the_same_answers(written, unseen, tmp_path):
    written.save(tmp_path / "streets.apercu")
    again = apercu.load(tmp_path / "streets.apercu")
    assert again.interpret(unseen[0][0]).to_document() == written.interpret(unseen[0][0]).to_document()


def test_an_interpreter_saved_by_the_first_release_still_works():
    interpreter = apercu.load(Path(__file__).parents[1] / "fixtures" / "interpreter-0.1.apercu")
    images, labels = painted_streets(2, seed=1, width=240)
    assert interpreter.evaluate(images, labels).mean_iou > 0.8
    scene = interpreter.interpret(images[0])
    assert scene.find("facade")
    pixels_in_that_release = [9802, 8202, 3212, 3659, 345, 1774, 3845, 10384, 1977]
    np.testing.assert_allclose(np.bincount(scene.labels.ravel()), pixels_in_that_release, atol=200)


IMAGE, LABELS = two_tones(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("images", "labels", "names", "message"),
    [
        ([], [], ["a", "b"], "0 images"),
        ([IMAGE], [LABELS[1:]], ["a", "b"], r"shape \(48, 64\)"),
        ([IMAGE], [LABELS * 7], ["a", "b"], "hold 7"),
        ([IMAGE], [LABELS * 255], ["a", "b"], "fewer than two classes"),
        ([IMAGE], [LABELS], ["a", "a"], "all different"),
        ([IMAGE], [LABELS], "ab", "list of names"),
        (["a.jpg"], [LABELS], ["a", "b"], "read_color"),
    ],
)
def test_bad_lessons_are_refused_with_the_cause(images, labels, names, message):
    with pytest.raises(InputError, match=message):
        Interpreter.learn(images, labels, names)
