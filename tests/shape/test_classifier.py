import copy
import pickle
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.spatial import cKDTree
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

import apercu
from apercu import Compound, InputError, ShapeClassifier, generate_compound, generate_compounds
from apercu.geometry import solids
from apercu.geometry.poses import pose_from, random_rotation, rotation_about
from apercu.geometry.render import render
from apercu.shape import cascade, signatures, views
from apercu.shape.calibration import Calibration
from apercu.shape.examples import Example
from apercu.workflows.load import load

KINDS = ["plane", "tank", "building"]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "classifier-0.1.apercu"


@pytest.fixture(scope="module")
def scans(scan):
    return [scan(kind, 10)[0] for kind in KINDS]


@pytest.fixture(scope="module")
def taught():
    return ShapeClassifier().fit(*generate_compounds(7, seed=2))


def log_chances(classifier, shapes):
    return np.log(classifier.predict_proba(shapes))


def test_whole_cut_and_noisy_scans_are_classified(classifier, scans, rng):
    assert classifier.predict(scans).tolist() == KINDS
    assert classifier.predict([points[views.cut(points, 0.3, rng)] for points in scans]).tolist() == KINDS
    assert (
        classifier.predict([points + rng.normal(0, 0.06, points.shape) for points in scans]).tolist() == KINDS
    )


def test_depth_images_of_one_side_are_classified_by_whole_examples(classifier, rng):
    camera, shapes = apercu.Camera(fx=250, fy=250, cx=60, cy=60, width=120, height=120), []
    for kind in KINDS * 6:
        mesh = generate_compound(kind, rng).mesh()
        depth = render(camera, [mesh], [pose_from(np.eye(3), [0, 0, 3 * mesh.diameter] - mesh.centre)]).depth
        rows, columns = np.nonzero(depth)
        shapes.append(
            np.c_[(columns - 60) / 250, (rows - 60) / 250, np.ones(len(rows))] * depth[rows, columns, None]
        )
    assert classifier.score(shapes, KINDS * 6) > 0.85


def test_pose_size_and_point_order_change_nothing(classifier, scans, rng):
    moved = [rng.permutation(points) @ random_rotation(rng) * 40 - 1e4 for points in scans]
    np.testing.assert_allclose(log_chances(classifier, moved), log_chances(classifier, scans), atol=0.05)


def test_cylinders_are_extracted_only_inside_the_margin(classifier, scans, monkeypatch):
    calls, unsure, extract = [], copy.deepcopy(classifier), cascade.quick_cylinders
    monkeypatch.setattr(cascade, "quick_cylinders", lambda shape: calls.append(1) or extract(shape))
    classifier.predict(scans)
    assert not calls
    unsure.cascade_.calibration = Calibration(sharpness=1, margin=9, least_likeness=0)
    chances = unsure.predict_proba(scans)
    assert len(calls) == len(scans)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert unsure.predict(scans).tolist() == unsure.classes_[chances.argmax(axis=1)].tolist() == KINDS


def test_adding_examples_and_classes_in_any_order_equals_one_fit(classifier, training, scans):
    grown = ShapeClassifier()
    for rows in ([5], [2, 4], [1, 3, 0]):
        grown = pickle.loads(
            pickle.dumps(grown.partial_fit(*([column[row] for row in rows] for column in training)))
        )
        assert grown.predict(scans[2:]).tolist() == ["building"]
    np.testing.assert_allclose(log_chances(grown, scans), log_chances(classifier, scans), atol=1e-3)
    cylinders = [apercu.describe(scans[1])]
    np.testing.assert_allclose(grown.predict_proba(cylinders), classifier.predict_proba(cylinders), atol=1e-9)


def test_scikit_learn_clones_and_cross_validates_it(training):
    original = ShapeClassifier(learner="competitive", use_size=True)
    assert is_classifier(original)
    assert clone(original).get_params() == original.get_params()
    shapes = [points[: 400 + row] for row, points in enumerate(training[0])]
    assert cross_val_score(original, shapes, [10, 10, 9, 9, 200, 200], cv=2).tolist() == [1, 1]


def test_size_and_stance_count_only_when_asked(rng):
    def can(size, tilt):
        points = solids.cylinder(size, 3 * size).sample(300, rng)[0].points
        return points @ rotation_about([1, 0, 0], tilt).T @ rotation_about([0, 0, 1], rng.uniform(0, 6))

    kinds = {"small": (1, 0), "large": (3, 0), "lying": (1, np.pi / 2)}
    examples, tests = ([can(*how) for how in kinds.values()] for _ in range(2))
    told = ShapeClassifier(use_size=True, up=(0, 0, 2)).fit(examples, list(kinds))
    assert told.predict(tests).tolist() == list(kinds)
    assert told.predict_proba(tests).max(axis=1).min() > 0.9
    plain = ShapeClassifier().fit(examples, list(kinds))
    np.testing.assert_allclose(*plain.predict_proba([tests[0], 3 * tests[0][:, [1, 2, 0]]]), atol=0.02)


def test_an_unknown_shape_is_none_of_these(classifier, taught, scans):
    ring = solids.revolution(solids.circle(0.15, (1, 0)))
    analysis = classifier.analyze(ring)
    assert (analysis.label, analysis.confidence, analysis.missing) == (None, 0, [])
    assert taught.analyze(apercu.describe(ring)).label is None
    assert [classifier.analyze(points).label for points in scans] == KINDS


def test_points_are_named_in_their_own_order(classifier, scan):
    points, truth = scan("tank", 11, 5000)
    points[7] = np.nan
    analysis = classifier.analyze(points)
    assert analysis.point_parts[7] is None
    assert np.mean(analysis.point_parts == truth) > 0.92
    assert {part.name for part in analysis.cylinders} == set(truth)
    assert analysis.missing == []
    assert set(analysis.evidence) == {"surface", "cylinders", "overlay"}


def test_a_mesh_is_taught_by_face_or_vertex_and_named_by_face(rng):
    def tank(count):
        parts = generate_compound("tank", rng)
        return parts.mesh(), np.repeat([part.name for part in parts], [count(part.mesh()) for part in parts])

    meshes, names = zip(
        tank(lambda mesh: len(mesh.faces)), tank(lambda mesh: len(mesh.vertices)), strict=True
    )
    mesh, truth = tank(lambda mesh: len(mesh.faces))
    named = ShapeClassifier().fit(meshes, ["tank"] * 2, names).analyze(mesh).point_parts
    assert np.average(named == truth, weights=np.linalg.norm(mesh.area_vectors, axis=1)) > 0.92


def test_a_cut_scan_is_completed(classifier, scan, rng):
    points, truth = scan("plane", 12, 3000)
    outward = points[truth == "left-main-wing"].mean(axis=0) - points[truth == "right-main-wing"].mean(axis=0)
    lost = points @ outward > np.quantile(points @ outward, 0.86)
    analysis = classifier.analyze(points[~lost])
    assert analysis.missing[0].name == "left-main-wing"
    assert np.median(cKDTree(analysis.completed().sample(9000, rng)[0].points).query(points[lost])[0]) < 0.5
    assert np.median(cKDTree(points[~lost]).query(points[lost])[0]) > 1


def test_a_cleanly_removed_part_is_missed(classifier, scan):
    missing = classifier.analyze(scan("plane", 13, without="left-main-wing")[0], "plane").missing
    assert [part.name for part in missing] == ["left-main-wing"]
    assert missing[0].cylinder.length == pytest.approx(5.5, rel=0.3)


@pytest.mark.parametrize("gone", ["left-main-wing", "right-tail-wing", "fuselage"])
def test_the_network_rebuilds_a_hidden_cylinder_even_the_primary(taught, gone, rng):
    plane = generate_compound("plane", rng)
    (truth,) = [part for part in plane if part.name == gone]
    seen = [part for part in plane if part.name != gone]
    analysis = taught.analyze(seen)
    (missing,) = analysis.missing
    assert (analysis.label, missing.name, set(analysis.evidence)) == ("plane", gone, {"cylinders"})
    assert [part.name for part in analysis.cylinders] == [part.name for part in seen]
    assert (
        np.linalg.norm(missing.cylinder.axis[[0, -1]] - truth.axis[[0, -1]], axis=1).max()
        < 0.25 * truth.length
    )
    assert taught.analyze(plane).missing == []


def test_a_saved_classifier_gives_the_same_answers(classifier, scans, tmp_path):
    classifier.save(tmp_path / "c.apercu")
    again = load(tmp_path / "c.apercu")
    np.testing.assert_allclose(log_chances(again, scans), log_chances(classifier, scans), atol=1e-3)
    assert again.analyze(scans[1]).point_parts.tolist() == classifier.analyze(scans[1]).point_parts.tolist()


def test_sums_beyond_the_kept_examples_are_saved(training, scans, monkeypatch):
    monkeypatch.setattr(signatures, "KEPT", 1)
    frugal = ShapeClassifier().fit([points[:400] for points in training[0]], training[1])
    again = ShapeClassifier.from_document(frugal.to_document())
    np.testing.assert_allclose(log_chances(again, scans), log_chances(frugal, scans), atol=1e-3)


def test_another_encoders_file_is_relearned_from_its_examples(classifier, scans):
    document = classifier.to_document()
    document["cascade"]["encoder"] = "older"
    with pytest.warns(UserWarning, match="relearned"):
        assert ShapeClassifier.from_document(document).predict(scans).tolist() == KINDS


@pytest.mark.filterwarnings("ignore:.*relearned")
def test_the_first_releases_file_still_opens(scans, rng):
    old = load(FIXTURE)
    assert old.predict([*scans, generate_compound("tank", rng)]).tolist() == [*KINDS, "tank"]
    assert set(old.analyze(scans[1], "tank").point_parts) == {"tank-base", "turret", "cannon"}


def test_the_first_releases_file_gives_that_releases_answers_even_when_saved_again(scans, tmp_path):
    answers = [[-15.74, 0.0, -15.41], [-7.66, -14.87, 0.0], [0.0, -14.99, -6.89], [-14.14, -13.46, 0.0]]
    load(FIXTURE).save(tmp_path / "again.apercu")
    for path in (FIXTURE, FIXTURE.with_name("classifier-0.2.apercu"), tmp_path / "again.apercu"):
        shapes = [*scans, generate_compound("tank", np.random.default_rng(0))]
        np.testing.assert_allclose(log_chances(load(path), shapes), answers, atol=0.1)


@pytest.mark.filterwarnings("ignore:.*relearned")
def test_a_class_is_added_to_a_saved_file_without_relearning_the_others(scans, tmp_path, monkeypatch):
    grown, learned, learn = load(FIXTURE), [], Example.learn
    before = {label: sums.signatures.copy() for label, sums in grown.cascade_.signatures.classes.items()}
    monkeypatch.setattr(Example, "learn", lambda *shape: learned.append(shape) or learn(*shape))
    ring = solids.revolution(solids.circle(0.15, (1, 0)))
    grown.partial_fit([ring], ["ring"]).save(tmp_path / "grown.apercu")
    again = load(tmp_path / "grown.apercu")

    assert len(learned) == 1
    for label, sums in before.items():
        np.testing.assert_array_equal(again.cascade_.signatures.classes[label].signatures, sums)
    for label, counts in grown.cascade_.network.classes.items():
        assert again.cascade_.network.classes[label].layout.to_document() == counts.layout.to_document()
    assert again.predict([*scans, ring]).tolist() == [*KINDS, "ring"]


def test_a_file_has_no_more_arrays_for_more_classes(classifier, tmp_path):
    def members(saved):
        saved.save(tmp_path / "c.apercu")
        return len(ZipFile(tmp_path / "c.apercu").namelist())

    grown = ShapeClassifier.from_document(classifier.to_document())
    shapes = [generate_compound("tank", np.random.default_rng(0))] * 2
    assert members(grown.partial_fit(shapes, ["a", "b"])) < members(classifier) + 7


def test_bad_input_is_refused_and_loses_nothing(classifier, scans, rng):
    before, points = classifier.predict_proba(scans), scans[0]
    for attempt, cause in [
        (lambda: classifier.predict(points), "list of shapes"),
        (lambda: classifier.predict(Compound(generate_compound("tank", rng))), "list of shapes"),
        (lambda: classifier.partial_fit([points], ["a", "b"]), "1 shapes, 2 classes"),
        (lambda: classifier.partial_fit([points], [3]), "all text"),
        (lambda: classifier.partial_fit([points[:99], points[:3]], ["a", "a"]), "distinct points"),
        (lambda: classifier.fit([points], ["a"], [["wing"]]), "1500 points but 1 part names"),
        (lambda: classifier.analyze(points, "boat"), "not a learned class"),
        (lambda: ShapeClassifier().predict(scans), "call fit first"),
        (lambda: ShapeClassifier(learner="eager").fit([points], ["a"]), "unknown learner"),
        (lambda: ShapeClassifier(up=(0, 0, 0)).fit([points], ["a"]), "up must be"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()
    np.testing.assert_array_equal(classifier.predict_proba(scans), before)
    assert classifier.predict([]).shape == (0,)
