"""Graphs written by hand, on a task with no vision in it: find a root of x * x - 2."""

import numpy as np
import pytest

from apercu.engine.account import lineage
from apercu.engine.context import Context, setup, shared_setup
from apercu.engine.graph import Choice, Feature, Gate, RecognitionGraph, Step, Verdict
from apercu.engine.runner import Search
from apercu.engine.sources import Catalog, Crowd, generator, verifier
from apercu.engine.store import Store
from apercu.engine.workbench import SourceError
from apercu.learning.record import links_of


@generator("low")
def lows(context):
    return {"x": np.array([-9.0, 1.0])}


@generator("high")
def highs(context):
    return {"x": np.array([2.0, 50.0])}


@generator("root", inputs=["low", "high"])
def middles(context, low, high):
    a, b = np.indices((len(low), len(high))).reshape(2, -1)
    return {"x": (low["x"][a] + high["x"][b]) / 2, "parents": (a, b)}


@generator("root", inputs=["root"])
def newton(context, rows):
    return {"x": rows["x"] / 2 + 1 / rows["x"], "parents": np.arange(len(rows))}


@verifier("root")
def residual(context, rows):
    return np.abs(rows["x"] ** 2 - 2)


@verifier("root", needs=["oracle"])
def sign(context, rows):
    return np.sign(rows["x"])


CATALOG = Catalog("root", [lows, highs, middles, newton, residual, sign])
SMALL = Choice(Feature("residual", "residual", (1.0,)), (True, False), (0.5, 0.5), 0)
POSITIVE = Choice(Feature("sign", "sign", (0.0,)), (False, True), (0.5, 0.5), 0, fallback=SMALL)
STEPS = (
    Step("lows"),
    Step("highs"),
    Step("middles", (Gate(0), Gate(1))),
    Step("newton", (Gate(2, tree=POSITIVE),)),
    Step("newton", (Gate(3),)),
)
GRAPH = RecognitionGraph(STEPS, (Gate(3), Gate(4)), (Verdict(("residual",), (-1e4,), 5.0),), stop=4.0)


def calls(search):
    return [(call.source, call.rows_in) for call in search.bench.trace]


def test_two_arguments_and_a_round_link_reach_the_root_and_shared_steps_run_once():
    search = Search(GRAPH, CATALOG, Context(["oracle"])).run()

    assert search.answers["x"] == pytest.approx([np.sqrt(2)], abs=1e-5)
    ancestry = lineage(search.answers.table, search.answers.ids[0])
    assert [table.origin_of(row).source for table, row in ancestry] == ["lows", "middles", "newton", "newton"]
    assert [source for source, _ in calls(search)].count("middles") == 1
    assert ("newton", 3) in calls(search)


def test_a_choice_falls_back_when_its_verifier_is_not_ready():
    search = Search(GRAPH, CATALOG, Context()).run()

    assert search.answers["x"] == pytest.approx([np.sqrt(2)], abs=1e-5)
    assert "sign" not in dict(calls(search))
    assert dict(calls(search))["newton"] == 1


def test_the_search_stops_at_the_first_route_that_is_sure():
    lenient = RecognitionGraph(STEPS, GRAPH.routes, (Verdict(("residual",), (-1.0,), 5.0),), stop=4.0)
    assert [source for source, _ in calls(Search(lenient, CATALOG, Context()).run())].count("newton") == 1


def test_loops_are_unrolled_twice_for_exploration():
    assert [link.generator for link in links_of(CATALOG)] == ["lows", "highs", "middles", "newton", "newton"]


def test_a_source_with_ragged_columns_is_named():
    ragged = generator("low", name="lows")(lambda context: {"x": [1.0], "y": [1.0, 2.0]})
    with pytest.raises(SourceError, match=r"'lows' failed.*differ in length"):
        Search(GRAPH, Catalog("root", [ragged, *CATALOG.sources[1:]]), Context()).run()


def test_the_store_answers_by_attribute_and_by_place():
    store = Store()
    store["spot"].add({"size": np.array([1, 5]), "at": np.array([[0, 0], [3, 4]])}, "first")
    store["spot"].add({"size": np.array([9]), "at": np.array([[3, 5]])}, "second")

    assert store.rows("spot").where("size", 2, 9).ids.tolist() == [1, 2]
    assert store.rows("spot").near("at", (0, 0), 5).ids.tolist() == [0, 1]
    assert store["spot"].origin_of(2).source == "second"


def test_a_set_up_is_paid_once_for_a_frame_or_once_for_each_search():
    made = []
    for_all = shared_setup(lambda context: made.append("frame"))
    for_each = setup(lambda context: (for_all(context), made.append(context.name)))
    frame = Context()

    for search in (frame.narrowed(name="a"), frame.narrowed(name="b")):
        for_each(search)
        for_each(search)

    assert made == ["frame", "a", "b"]


def search_of(values, **options):
    """Each value is a row, and its own log-odds."""

    @generator("root")
    def given(context):
        return {"x": np.array(values)}

    @verifier("root")
    def value(context, rows):
        return rows["x"]

    verdict = Verdict(("value",), (1.0,), 0.0, accept=1.0, further=2.5)
    graph = RecognitionGraph((Step("given"),), (Gate(0),), (verdict,), stop=9.0)
    catalog = Catalog(
        "root", [given, value], lambda context, rows, odds: np.unique(-odds, True)[1], **options
    )
    return Search(graph, catalog, Context())


def test_the_level_falls_in_a_crowd_but_only_for_rows_that_earn_it():
    crowd = Crowd(earns=lambda context, rows: rows["x"] < 1)
    assert search_of([5, 4, 1.5, 0.5, -0.5], crowd=crowd).run(None).log_odds.tolist() == [5, 4]
    assert search_of([5, 4, 3, 1.5, 0.5, -0.5], crowd=crowd).run(None).log_odds.tolist() == [5, 4, 3, 0.5]
    assert search_of([5, 4, 3, 1.5, 0.5, -0.5]).run(None).log_odds.tolist() == [5, 4, 3, 1.5, 0.5]


@pytest.mark.parametrize(("factor", "answer"), [(2, 6), (0.5, 3)])
def test_a_challenger_takes_an_answers_place_only_if_it_is_better(factor, answer):
    @generator("root", inputs=["root"])
    def challenge(context, rows):
        return {"x": factor * rows["x"], "parents": np.arange(len(rows))}

    assert search_of([3.0], challenge=challenge).run().log_odds.tolist() == [answer]
