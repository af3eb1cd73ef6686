"""A task with no vision in it: find the spike that is planted in a noisy signal."""

from dataclasses import replace

import numpy as np
import pytest

from apercu.archive.document import read_document, write_document
from apercu.engine.account import fates, graph_lines
from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.engine.sources import Catalog, generator, selector, verifier
from apercu.learning.explore import explore
from apercu.learning.record import Case, Record
from apercu.learning.strategy import Strategy, learn_strategy

LENGTH = 200


@generator("place", needs=["hint"])
def hinted(context):
    return {"at": np.array([context.hint])}


@generator("place", batches=4, general=True)
def sweep(context, batch):
    return {"at": np.arange(batch % 4, LENGTH, 4)}


@verifier("place")
def height(context, rows):
    return context.signal[rows["at"]]


@selector("place", reads=["height"], keeps=(1, 4))
def highest(context, rows):
    return np.argsort(-rows["height"])


@generator("spike", inputs=["place"])
def measured(context, rows):
    return {"at": rows["at"], "parents": np.arange(len(rows))}


@verifier("spike")
def prominence(context, rows):
    return context.signal[rows["at"]] - context.signal[rows["at"] - 1]


@verifier("spike")
def parity(context, rows):
    return rows["at"] % 2


@verifier("spike")
def broken(context, rows):
    raise RuntimeError("out of order")


CATALOG = Catalog("spike", [hinted, sweep, height, highest, measured, prominence, parity, broken])
# Costs are planted too, so that the test does not depend on a clock.
PRICES = {"hinted": (1e-4, 0), "sweep": (1e-2, 0), "measured": (0, 1e-3)}


def planted(seed, *, present=True, size=12.0, hint=True):
    rng = np.random.default_rng(seed)
    signal, at = rng.normal(size=LENGTH), int(rng.integers(LENGTH))
    signal[at] += size * present
    context = Context(["hint"] * hint, signal=signal, hint=at if rng.random() < 0.7 else (at + 50) % LENGTH)
    return Case(f"signal {seed}", context, lambda rows: (rows["at"] == at) & present, present), at


def explored(cases):
    record = explore(CATALOG, cases)
    record.prices = {name: PRICES.get(name, (1e-6, 1e-7)) for name in record.prices}
    for link, made in zip(record.links, record.yields, strict=True):
        made.seconds = record.price(link.generator, np.maximum(made.rows_in, 1))
    return record


@pytest.fixture(scope="module")
def record():
    return explored(planted(seed, present=seed % 5 > 0)[0] for seed in range(60))


@pytest.fixture(scope="module")
def strategy(record):
    return learn_strategy(record)


def first_generators(graph):
    return [next(graph.lineage(route.step)).generator for route in graph.routes]


def test_the_cheap_route_comes_first_and_the_general_one_last(strategy):
    assert first_generators(strategy.graph) == ["hinted"] + ["sweep"] * 4
    assert strategy.validation.met
    good_hints = [case.context.hint == at for case, at in map(planted, (n for n in range(60) if n % 5))]
    assert strategy.ends[0] == pytest.approx(np.mean(good_hints))


@pytest.mark.parametrize("hint", [True, False])
def test_unseen_spikes_are_found_and_absent_ones_are_not(strategy, hint):
    for seed in range(100, 130):
        case, at = planted(seed, present=seed % 3 > 0, hint=hint)
        answers = Search(strategy.graph, CATALOG, case.context).run().answers
        assert (list(answers["at"]) if answers else []) == [at] * case.present


def test_predicted_time_is_what_the_runner_then_spends(strategy):
    spent = []
    for seed in (seed for seed in range(60) if seed % 5):
        trace = Search(strategy.graph, CATALOG, planted(seed)[0].context).run().bench.trace
        spent.append(sum(np.dot(PRICES.get(call.source, (0, 0)), (1, call.rows_in)) for call in trace))
    assert strategy.validation.seconds == pytest.approx(np.mean(spent), rel=0.02)


def test_a_useless_verifier_is_left_out_and_one_that_raises_is_reported(strategy):
    assert strategy.graph.verdicts[0].verifiers == ("prominence",)
    assert strategy.failures == {"broken": "RuntimeError: out of order"}
    assert "broken" not in strategy.graph.sources()


def test_a_goal_out_of_reach_is_said_with_the_cases_missed():
    faint = range(0, 40, 4)
    cases = [planted(seed, size=-3.0 if seed in faint else 12.0, hint=False)[0] for seed in range(40)]

    validation = learn_strategy(explored(cases)).validation

    assert not validation.met
    assert validation.recall == 0.75
    assert set(validation.missed) == set(validation.unreached) == {f"signal {seed}" for seed in faint}
    assert "not met" in str(validation)


def test_the_papers_objective_also_gives_a_working_strategy(record):
    strategy = learn_strategy(record, objective="false hypotheses")
    assert strategy.validation.met
    assert strategy.terms >= 1


def test_a_saved_record_and_strategy_give_the_same_graph(record, strategy, tmp_path):
    write_document(
        tmp_path / "saved", "test", {"record": record.to_document(), "strategy": strategy.to_document()}
    )
    saved = read_document(tmp_path / "saved")[1]

    assert Strategy.from_document(saved["strategy"]).graph == strategy.graph
    assert learn_strategy(Record.from_document(saved["record"], CATALOG)).graph == strategy.graph


def test_every_hypothesis_has_a_fate_and_the_graph_can_be_told(strategy):
    case, at = planted(101, hint=False)
    search = Search(strategy.graph, CATALOG, case.context).run()

    told = fates(search)

    assert len(told) == sum(table.size for table in search.bench.store.values())
    (answer,) = (fate for fate in told if fate.reason == "the answer")
    assert search.bench.store["spike"].columns["at"][answer.row] == at
    assert any("not among" in fate.reason for fate in told)
    assert "route 2, up to 4 batches" in "\n".join(
        graph_lines(strategy.graph, strategy.prices, strategy.ends)
    )


def test_all_instances_are_found_without_a_count(strategy):
    def distinct(context, rows, log_odds):
        return np.sort(np.unique(rows["at"], return_index=True)[1])

    signal = np.zeros(LENGTH)
    signal[[10, 51, 120]] = 12

    search = Search(
        strategy.graph, replace(CATALOG, contest=distinct), Context(["hint"], signal=signal, hint=120)
    )

    assert sorted(search.run(None).answers["at"]) == [10, 51, 120]
