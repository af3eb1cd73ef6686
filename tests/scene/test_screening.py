"""Screens, on a task with no vision in it: tell which rows are right, from a prior and some clues."""

import numpy as np
import pytest

from apercu.engine.context import Context
from apercu.engine.runner import Search
from apercu.engine.sources import Catalog, Measure, generator, verifier
from apercu.learning.explore import explore
from apercu.learning.record import Case
from apercu.learning.screening import Screen, learn_screens

ROWS = 400


@generator("row")
def everything(context):
    return {"n": np.arange(ROWS)}


def reading(name, weight=0.0, **options):
    declare = verifier("row", name=name, measures=[Measure(name, weight, 1.0)], **options)
    return declare(lambda context, rows: getattr(context, name)[rows["n"]])


SOURCES = [everything, reading("prior", 1.0, essential=True), *map(reading, ("clue", "dear", "noise"))]
CATALOG = Catalog("row", SOURCES, every_row=True)


def planted(seed, clue=1.5):
    """The true log-odds are the prior, plus `clue` times the clue, plus half of the dear measure."""
    rng = np.random.default_rng(seed)
    inputs = dict(zip(("prior", "clue", "dear", "noise"), rng.normal(size=(4, ROWS)), strict=True))
    inputs["prior"] *= 5
    right = rng.logistic(size=ROWS) < inputs["prior"] + clue * inputs["clue"] + inputs["dear"] / 2
    return Case(str(seed), Context(**inputs), lambda rows: right[rows["n"]]), right


def explored(clue):
    record = explore(CATALOG, (planted(seed, clue)[0] for seed in range(30)))
    record.prices = {"clue": (0, 0.2 / ROWS), "dear": (0, 5 / ROWS), "noise": (0, 0.1 / ROWS)}
    return record


@pytest.fixture(scope="module")
def screens():
    return learn_screens([explored(1.5), explored(0.0), explored(1.5)], 1.0, [None, None, ["noise"]])


def test_only_the_verifier_that_pays_is_kept_and_only_by_the_goal_that_it_helps(screens):
    assert [screen.verifiers for screen in screens] == [("clue",), (), ("noise",)]
    assert screens[0].gains["dear"] > 0.005


def test_rows_in_doubt_are_revised_and_the_others_cost_nothing(screens):
    screen, (case, _) = Screen.from_document(screens[0].to_document()), planted(99)
    search, prior = Search(screen.graph, CATALOG, case.context), case.context.prior

    ((rows, log_odds),) = search.survey()

    assert np.array_equal(rows["n"], np.flatnonzero(screen.doubts("everything", prior)))
    assert np.isin(np.flatnonzero(abs(prior) < 2), rows["n"]).all()
    assert [call.rows_in for call in search.bench.trace if call.source == "clue"] == [len(rows)]
    assert len(rows) < 0.75 * ROWS
    assert np.allclose(log_odds, (prior + 1.5 * case.context.clue)[rows["n"]], atol=0.5)
