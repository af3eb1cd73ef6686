"""Users' own sources, on a goal with no vision in it. Costs are planted, through the engine's clock."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import apercu

CLOCK = [0.0, 0.0]  # seconds of computing, and of waiting


def spend(seconds):
    CLOCK[0] += seconds


@apercu.generator("place", general=True)
def sweep(context):
    spend(1e-2)
    return {"at": np.arange(len(context.signal))}


@apercu.selector("place", keeps=(4,))
def highest(context, rows):
    spend(1e-4)
    return np.argsort(-context.signal[rows["at"]])


@apercu.generator("spike", inputs=["place"])
def examined(context, rows):
    spend(1e-4 * len(rows))
    return {"at": rows["at"], "parents": np.arange(len(rows))}


@apercu.verifier("spike")
def height(context, rows):
    spend(1e-5 * len(rows))
    return context.signal[rows["at"]]


@apercu.generator("place", variants={"as given": {"shift": 0}, "shifted": {"shift": 1}})
def hinted(context, shift):
    spend(1e-4)
    return {"at": context.hint - shift - np.arange(3)}


@apercu.generator("place")
def misleading(context):
    spend(1e-4)
    return {"at": np.array([context.hint - 9])}


@apercu.generator("place")
def slow(context):
    spend(1)
    return {"at": context.signal.argmax(keepdims=True)}


@apercu.generator("place")
def remote(context):
    spend(1e-6)
    CLOCK[1] += 1
    return {"at": context.signal.argmax(keepdims=True)}


@apercu.verifier("spike")
def slow_height(context, rows):
    spend(1)
    return context.signal[rows["at"]]


@apercu.selector("place", keeps=(1,))
def lowest(context, rows):
    return np.argsort(context.signal[rows["at"]])


@apercu.selector("place", keeps=(1,))
def slowly_highest(context, rows):
    spend(1)
    return np.argsort(-context.signal[rows["at"]])


NEEDED = [sweep, highest, examined, height, hinted]


def case(seed):
    rng, present = np.random.default_rng(seed), seed % 4 > 0
    signal, at = rng.normal(size=100), int(rng.integers(100))
    signal[at] += 12 * present
    context = apercu.Context(signal=signal, hint=at if rng.random() < 0.7 else (at + 50) % 100)
    return apercu.Case(str(seed), context, lambda rows: (rows["at"] == at) & present, present)


def learned(*sources):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("apercu.engine.workbench.thread_time", lambda: CLOCK[0])
        patch.setattr("apercu.engine.workbench.perf_counter", lambda: sum(CLOCK))
        return apercu.Recognizer.learn("spike", [*sources, *NEEDED], map(case, range(40)))


@pytest.fixture(scope="module")
def recognizer():
    return learned(misleading, slow, remote, slow_height, lowest, slowly_highest)


def test_what_helps_is_used_and_what_misleads_or_is_slow_is_dropped(recognizer):
    assert set(recognizer.strategy.versions) == {
        "hinted (as given)",
        "sweep",
        "highest",
        "examined",
        "height",
    }
    assert recognizer.strategy.validation.met
    assert recognizer.explain().index("hinted") < recognizer.explain().index("sweep")


@pytest.mark.parametrize("max_answers", [1, None])
def test_an_unseen_spike_is_found_once_and_an_absent_one_is_not(recognizer, max_answers):
    for unseen in map(case, range(100, 120)):
        answers = recognizer.find(unseen.context, max_answers)
        assert [bool(unseen.truth(answer)) for answer in answers] == [True] * unseen.present
        assert all(0.5 < answer.confidence <= 1 for answer in answers)


@pytest.mark.parametrize(
    "declare",
    [apercu.generator("place"), apercu.verifier("place"), apercu.verifier("spike"), apercu.selector("place")],
)
@pytest.mark.parametrize("error", [KeyError, apercu.InputError])
def test_one_that_raises_is_reported_and_learning_goes_on(declare, error):
    @declare
    def faulty(context, *rows):
        raise error("no licence")

    with pytest.warns(apercu.ApercuWarning, match=f"'faulty'.*{error.__name__}.*no licence"):
        strategy = learned(faulty).strategy
    assert strategy.validation.met and "faulty" not in strategy.versions


def test_a_saved_strategy_names_the_sources_that_it_needs(recognizer, tmp_path):
    recognizer.save(path := tmp_path / "spikes.apercu")

    again = apercu.load(path, sources=NEEDED)
    assert again.find(case(101).context) == recognizer.find(case(101).context) != []
    with pytest.raises(apercu.InputError, match=r"spikes\.apercu.*needs the source 'hinted'"):
        apercu.load(path, sources=NEEDED[:-1])
    with pytest.raises(apercu.InputError, match="another version of the source 'sweep'"):
        apercu.load(path, sources=[replace(sweep, version=2), *NEEDED[1:]])


def test_a_file_of_the_first_release_opens_and_answers():
    saved = apercu.load(Path(__file__).parents[1] / "fixtures" / "recognizer-0.1.apercu", sources=NEEDED)
    assert [bool(case(101).truth(answer)) for answer in saved.find(case(101).context)] == [True]


def test_mistakes_in_a_call_are_named(recognizer):
    for cause, call in {
        "no chain of generators leads to the level 'dip'": lambda: apercu.Recognizer.learn(
            "dip", NEEDED, [case(1)]
        ),
        "no source": lambda: apercu.Recognizer.learn("spike", [len], [case(1)]),
        "something to find": lambda: apercu.Recognizer.learn("spike", NEEDED, [case(0)]),
        "Context": lambda: recognizer.find({"signal": 0}),
    }.items():
        with pytest.raises(apercu.InputError, match=cause):
            call()
