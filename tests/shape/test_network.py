import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from apercu import Compound, InputError, Knowledge, generate_compound, generate_compounds, read_knowledge
from apercu.geometry.poses import random_rotation, rotation_about
from apercu.shape.counts import RELATION_MEAN, RELATION_VARIANCE, VISIBLE, Instance
from apercu.shape.functions import STANDARD_OUTLINES, aligned, standard_curve, standard_types
from apercu.shape.generator import TARGETS, target_knowledge
from apercu.shape.learners import LEARNERS, MAX_PASSES, learn
from apercu.shape.network import EXTRA, Evidence, Network, best_mapping

CLASSES = sorted(TARGETS)


def learned(compounds, classes, learner="supervised", knowledge=None):
    network = Network(knowledge)
    learn(network, [Instance(compound) for compound in compounds], classes, learner)
    return network


def posteriors(network, compounds):
    return np.array([network.log_posterior(Instance(compound), CLASSES) for compound in compounds])


@pytest.mark.parametrize("function", STANDARD_OUTLINES)
def test_each_standard_outline_is_recognised_however_it_is_given(function, rng):
    types = standard_types(function)
    for name, points in STANDARD_OUTLINES[function].items():
        given = 3 * points[::-1]
        if function == "section":
            given = np.roll(given, 3, axis=0) @ rotation_about([0, 0, 1], 1.0)[:2, :2] + 5
        elif function == "axis":
            given = given @ random_rotation(rng) + 5
        assert types.names[types.log_likelihoods(standard_curve(function, given)[None]).argmax()] == name


def test_alignment_is_the_weighted_optimum_over_all_starts(rng):
    curve, mean, weights = rng.normal(size=(5, 2)), rng.normal(size=(5, 2)), rng.uniform(0.1, 3, 5)

    def error(move, points):
        return weights @ ((points @ rotation_about([0, 0, 1], move[0])[:2, :2] + move[1:] - mean) ** 2).sum(
            axis=1
        )

    ways = [np.roll(way, start, axis=0) for way in (curve, curve[::-1] * [1, -1]) for start in range(5)]
    least = min(minimize(error, [angle, 0, 0], (way,)).fun for way in ways for angle in (0, 2))
    assert error(np.zeros(3), aligned(curve[None], mean[None], weights[None])[0, 0]) == pytest.approx(least)


def test_point_likelihoods_are_multivariate_gaussian():
    compounds, classes = generate_compounds(6)
    types, curves = learned(compounds, classes).types[2], Instance(compounds[0]).curves[2]
    mean, covariance = types.gaussian("constant")
    laid = aligned(curves, mean.reshape(1, -1, 1), 1 / np.diag(covariance)[None])[:, 0, :, 0]
    found = types.log_likelihoods(curves)[:, types.names.index("constant")]
    np.testing.assert_allclose(found, multivariate_normal(mean, covariance).logpdf(laid))


@pytest.mark.parametrize(("cylinders", "slots"), [(1, 1), (3, 5), (5, 3), (6, 6)])
def test_assignment_equals_the_best_of_all_mappings(cylinders, slots, rng):
    for _ in range(3):
        gains = rng.normal(0.3, 1, (cylinders, slots))
        choices = set(itertools.permutations([*range(1, slots), *[None] * (cylinders - 1)], cylinders - 1))
        total, best = max(
            (sum(gains[n, s] for n, s in enumerate((0, *c)) if s is not None), (0, *c)) for c in choices
        )
        assert best_mapping(gains, 0, 0) == (pytest.approx(total), best)


def test_the_search_over_primaries_misses_no_mapping(rng):
    network = learned(*generate_compounds(9, noise=4))
    evidence = Evidence(network, Instance(generate_compound("tank", rng, noise=5)))
    for label in CLASSES:
        gains, shown = evidence.gains(label), VISIBLE * network.classes[label].presence()
        tried = [
            best_mapping(gains[n, s], p, s)[0]
            for n, p in enumerate(evidence.primaries)
            for s in range(len(shown))
        ]
        unmatched = gains.shape[2] * np.log(EXTRA) + np.log1p(-shown).sum()
        assert evidence.mapping(label).log_odds == pytest.approx(unmatched + max(0, *tried))


def test_inference_equals_pyagrums(rng):
    gum = pytest.importorskip("pyagrum")
    labels = ["a", "b"]
    network = learned(
        [generate_compound("tank", rng, noise=5) for _ in range(7)], list("aaaabbb"), "supervised"
    )
    instance = Instance(generate_compound("tank", rng, noise=2))
    evidence, models = Evidence(network, instance), [network.classes[label] for label in labels]
    mappings = [evidence.mapping(label) for label in labels]
    assert all(None not in mapping.slots for mapping in mappings)

    net, findings = gum.BayesNet(), {}

    def node(name, table, parent=None):
        net.add(gum.RangeVariable(name, name, 0, np.shape(table)[-1] - 1))
        if parent:
            net.addArc(parent, name)
        net.cpt(name)[:] = np.asarray(table)

    def observed(name, chances):
        chances = np.asarray(chances) / max(chances) / 2
        node(name, np.c_[1 - chances, chances], "class")
        findings[name] = 1

    node("class", [4.5 / 8, 3.5 / 8])
    for n in range(3):
        node(
            f"c{n}",
            [
                c.slots.distributions(network.component_rows)[m.slots[n]]
                for c, m in zip(models, mappings, strict=True)
            ],
            "class",
        )
        observed(
            f"seen{n}",
            [VISIBLE * c.presence()[m.slots[n]] for c, m in zip(models, mappings, strict=True)],
        )
        for level, types in enumerate(network.types):
            node(f"t{n}{level}", network.type_given_component()[level], f"c{n}")
            findings[f"t{n}{level}"] = softmax(types.log_likelihoods(instance.curves[level])[n]).tolist()
        odds = []
        for label, mapping in zip(labels, mappings, strict=True):
            pair = mapping.slots[mapping.primary], mapping.slots[n]
            mean, variance = (table[pair] for table in network.classes[label].relation_gaussians())
            seen, values, _ = instance.powers[mapping.primary, n]
            ratios = norm.pdf(values, mean, variance**0.5) / norm.pdf(
                values, RELATION_MEAN, RELATION_VARIANCE**0.5
            )
            odds.append(ratios[seen > 0].prod())
        observed(f"relations{n}", odds)
    oracle = gum.LazyPropagation(net)
    oracle.setEvidence(findings)
    chances = softmax(network.log_posterior(instance, labels))
    assert 1e-3 < chances[0] < 1 - 1e-3
    np.testing.assert_allclose(chances, oracle.posterior("class").toarray(), rtol=1e-6)

    oracle.addEvidence("class", 0)
    components, types = evidence.beliefs("a", 1, mappings[0].slots[1])
    np.testing.assert_allclose(list(components.values()), oracle.posterior("c1").toarray(), atol=1e-8)
    for level, chances in enumerate(types):
        np.testing.assert_allclose(
            list(chances.values()), oracle.posterior(f"t1{level}").toarray(), atol=1e-8
        )


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_recognises_new_objects_and_counts_each_example_once(learner):
    (compounds, classes) = generate_compounds(12, 0, noise=2)
    (tests, truth) = generate_compounds(20, 1, noise=2)
    if learner != "supervised":
        compounds = [Compound(replace(part, name=None, types=None) for part in one) for one in compounds]
    network = learned(compounds, classes, learner)
    assert np.take(CLASSES, posteriors(network, tests).argmax(axis=1)).tolist() == truth
    assert {label: model.count for label, model in network.classes.items()} == {
        c: classes.count(c) for c in CLASSES
    }
    counted = network.components[0].counts.ravel()
    assert sum(counted) == pytest.approx(sum(map(len, compounds)))
    assert np.allclose(counted, np.rint(counted)) == (learner != "proportional")


def test_passes_stop_when_nothing_changes():
    compounds, classes = generate_compounds(9)
    assert 1 < learn(Network(), [Instance(one) for one in compounds], classes, "competitive") < MAX_PASSES


def test_supervised_learning_does_not_depend_on_order():
    (compounds, classes), tests = generate_compounds(12, 0, noise=4), generate_compounds(4, 1, noise=8)[0]
    forward, backward = learned(compounds, classes), learned(compounds[::-1], classes[::-1])
    np.testing.assert_allclose(
        softmax(posteriors(forward, tests), 1), softmax(posteriors(backward, tests), 1), atol=1e-9
    )


def test_a_missing_relation_is_not_counted_and_the_prior_is_worth_one_instance(rng):
    planes = [generate_compound("plane", rng) for _ in range(3)]
    model = learned(planes, ["plane"] * 3).classes["plane"]
    pair = model.slots.rows["fuselage"], model.slots.rows["tail"]
    sines = [
        r.axis_sine
        for plane in planes
        for p, r in zip(plane, plane.relations(), strict=True)
        if p.name == "tail"
    ]
    mean = model.relation_gaussians()[0][pair]
    assert mean[0] == pytest.approx(np.mean([*sines, RELATION_MEAN[0]]))
    assert mean[1] == RELATION_MEAN[1]  # a fuselage is round


def test_background_knowledge_recognises_objects_before_any_example():
    tests, truth = generate_compounds(20, 2)
    assert np.take(CLASSES, posteriors(Network(target_knowledge()), tests).argmax(axis=1)).tolist() == truth
    assert np.ptp(posteriors(Network(Knowledge(dict.fromkeys(CLASSES, ()))), tests), axis=1).max() == 0


def test_knowledge_is_read_from_toml(tmp_path):
    file = tmp_path / "stool.toml"
    file.write_text(
        '\ufeff[classes]\r\nstool = ["seat", "leg", "leg"]\n[components]\nseat = {section = "wedge"}\n'
        "leg.section = {circular = 3, square = 1}\n[outlines.section]\nwedge = [[0, 0], [1, 0], [0, 1]]\n",
        "utf-8",
    )
    network = Network(read_knowledge(file))
    assert list(network.classes["stool"].slots.rows) == ["seat", "leg", "leg #2"]
    leg = network.type_given_component()[0][network.component_rows["leg"]]
    assert dict(zip(network.types[0].names, leg, strict=True))["circular"] == pytest.approx(0.75, abs=0.02)
    assert "wedge" in network.types[0].names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[classes", "not TOML"),
        ("[class]\na = []", "unknown key 'class'"),
        ('[classes]\na = ["leg"]', "names 'leg'"),
        ('[components.leg]\naxis = "wiggly"', "type 'wiggly'"),
        ("[components.leg]\naxis = {straight = -1}", "positive chances"),
        ("[outlines.axis]\nbent = [1, 2]", "outlines.axis.bent"),
    ],
)
def test_bad_knowledge_names_its_file_and_cause(text, cause, tmp_path):
    (tmp_path / "k.toml").write_text(text)
    with pytest.raises(InputError, match=f"k.toml.*{cause}"):
        read_knowledge(tmp_path / "k.toml")
