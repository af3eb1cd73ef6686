"""The building experiment of the Schema Learning System (section 3.4): leave N photos out.

    python benchmarks/leave_n_out.py [DATA] [--set castle-main] [--plots docs/images]

As in the paper, the object is a wire frame, and the training photos teach only the strategy: each photo is
explored once, and every fold learns from its own part of that record, with no renders. A second experiment
runs the whole `Locator`, which also takes the building's look from the photos. The last line is JSON.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from buildings import DATA, GOAL, NAME, Building, located, strain

from apercu.engine.graph import choices
from apercu.learning.explore import explore
from apercu.learning.record import Record, Truth
from apercu.learning.strategy import Fit, fit
from apercu.pose.model import Model
from apercu.pose.photo.sense import SENSE
from apercu.pose.skill import Subject
from apercu.pose.training import case_of, sightings_of

FOLDS = 14
LOOK_SIZES, LOOK_FOLDS = (1, 2), 3
PAPER_SUCCESS, PAPER_MOST_TERMS = {7: 0.95, 8: 1.0, 13: 1.0}, 6  # all that its text states


def explored(building: Building) -> Record:
    model = Model.of(NAME, building.mesh)
    subject = Subject(model, "photo", SENSE.study(model, []))
    sightings = sightings_of(model, "photo", building.examples(range(len(building.frames))))
    return explore(subject.catalog, (case_of(subject, GOAL, sighting) for sighting in sightings))


def folds(photos: int, size: int, count: int) -> list[np.ndarray]:
    """Masks of training photos. Leaving one out takes each in turn; other sizes are drawn at random."""
    if size == photos - 1:
        return list(~np.eye(photos, dtype=bool))
    rng = np.random.default_rng(size)
    return [rng.permutation(photos) < size for _ in range(count)]


def generated(learned: Fit) -> np.ndarray:
    """The paper's measure: the routes of the chosen DNF term lead to a right pose, accepted or not."""
    routes = {route for own in learned.cover.routes.values() for route in own if route <= learned.cover.term}
    attempts = [attempt for route in routes for attempt in learned.replay.attempts(route)]
    blank = np.zeros(len(learned.replay.record.names), bool)
    return np.any([blank, *(attempt.truth == Truth.RIGHT for attempt in attempts)], 0)


def shape_of(learned: Fit) -> tuple:
    """A strategy without its numbers: the sources of each route, and the measures that it tests."""
    graph = learned.replay.graph(learned.plan.attempts, learned.plan.halt)

    def shape(gate) -> tuple:
        step, tested = graph.steps[gate.step], [choice.feature.measure for choice in choices(gate.tree)]
        return step.generator, gate.selector, gate.keep, *tested, *map(shape, step.inputs)

    return tuple(map(shape, graph.routes))


def strategy_row(record: Record, size: int) -> dict:
    tallies, terms, shapes = [], [], Counter()
    for train in folds(len(record.names), size, FOLDS):
        learned = fit(record, train, recall=1.0, objective="false hypotheses")
        outcome = learned.replay.outcome(learned.plan.attempts, learned.plan.halt)
        tallies.append(np.c_[generated(learned), outcome.right, outcome.wrong][~train])
        terms.append(learned.cover.terms)
        shapes[shape_of(learned)] += 1
    row = dict(
        zip(("generated", "verified", "wrong"), np.vstack(tallies).mean(0).round(3).tolist(), strict=True)
    )
    same = f"{max(shapes.values())} of {shapes.total()}"
    return (
        {"photos": size}
        | row
        | {"terms": round(float(np.mean(terms)), 2), "most_terms": max(terms), "same": same}
    )


def look_row(building: Building, size: int) -> dict:
    strains = []
    for train in folds(len(building.frames), size, LOOK_FOLDS):
        locator = building.learn(np.flatnonzero(train))
        strains += [
            strain(located(locator, building.frames[n]), building.poses[n]) for n in np.flatnonzero(~train)
        ]
    shares = {"verified": np.less_equal(strains, 1), "wrong": np.greater(strains, 1)}
    return {"photos": size, "with_look": True} | {
        key: round(float(own.mean()), 3) for key, own in shares.items()
    }


def plot(rows: list[dict], look_rows: list[dict], folder: Path) -> None:
    from matplotlib.figure import Figure

    def curve(table: list[dict], key: str) -> tuple[list, list]:
        return [row["photos"] for row in table], [row[key] for row in table]

    success, terms = (Figure((6, 3.4), layout="constrained").subplots() for _ in range(2))
    success.plot(*curve(rows, "generated"), "s-", markersize=10, color="0.75", label="right pose generated")
    success.plot(*curve(rows, "verified"), "o-", markersize=4, label="right pose verified")
    success.plot(*curve(look_rows, "verified"), "+", markersize=15, label="verified, with the photos' look")
    success.plot(list(PAPER_SUCCESS), list(PAPER_SUCCESS.values()), "kx", label="the paper (generated)")
    success.set(ylabel="share of test photos", ylim=(0, 1.08))
    terms.plot(*curve(rows, "terms"), "o-", label="mean")
    terms.plot(*curve(rows, "most_terms"), ":", label="most")
    terms.axhline(PAPER_MOST_TERMS, color="k", linestyle="--", label="the paper's most")
    terms.set(ylabel="terms in the DNF", ylim=(0, None))
    for axes, name in ((success, "success"), (terms, "terms")):
        axes.set(xlabel="training photos", xticks=curve(rows, "photos")[0])
        axes.legend(frameon=False)
        axes.figure.savefig(folder / f"leave_n_out_{name}.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=DATA)
    parser.add_argument("--set", default="castle-main")
    parser.add_argument("--plots", type=Path, help="a folder for the two plots")
    arguments = parser.parse_args()
    building = Building.read(arguments.data / "buildings" / arguments.set)
    record, rows, look_rows = explored(building), [], []
    for size in range(1, len(building.frames)):
        rows.append(strategy_row(record, size))
        print(json.dumps(rows[-1]), flush=True)
    for size in LOOK_SIZES:
        look_rows.append(look_row(building, size))
        print(json.dumps(look_rows[-1]), flush=True)
    if arguments.plots:
        plot(rows, look_rows, arguments.plots)
    enough = 1 + max((row["photos"] for row in rows + look_rows if row["verified"] < 1), default=0)
    summary = {
        "set": building.name,
        "photos_for_full_success": enough if enough < len(building.frames) else None,
        "most_terms": max(row["most_terms"] for row in rows),
        "same_strategy": rows[-1]["same"],
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
