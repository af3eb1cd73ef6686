"""The paper's claim, on real test frames: a learned strategy is cheaper than the ones written by hand.

    python benchmarks/strategies.py [DATA] [--sets lm ycbv visp] [--frames 8]

All three run on the same engine and sources, with the same learned verdict and final polish.

- exhaustive: every generator at every effort, every verifier, and no early stop.
- fixed: point pairs, short ICP on the best 64, full ICP on the best 6, in up to ten rounds, stopping once
  an accepted pose has stood for a round. It is given the cheapest effort, for each data set, whose
  recall is within 0.02 of its best. `fixed_at_once` is the same, stopping at the first accepted pose.

Time is the mean CPU time from arrays to answer. The last line is JSON.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from pose_data import is_right, learned, shown, test_views

import apercu
from apercu.engine.graph import Choice, Feature, Gate, Step
from apercu.io.bop import read_bop
from apercu.learning.record import links_of
from apercu.pose.skill import Skill

ROUNDS = 10
SKETCH_KEEPS = {"rough pose": 64, "nudged pose": 6}


def written(skill, routes, keeps, *, every_verifier=False, **changes):
    """The skill with a graph of these (goal link, batch) routes."""
    catalog, steps = skill.subject.catalog, {}
    links = links_of(catalog)

    def gate(number, batch):
        link = links[number]
        step = Step(
            link.generator, tuple(gate(n, batch) for n in link.inputs), batch if link.batches > 1 else 0
        )
        level, tree = catalog.generators[link.generator].output, True
        for verifier in catalog.verifiers.values() if every_verifier else ():
            if verifier.level == level:
                tree = Choice(Feature(verifier.name, verifier.names[0], ()), (tree,), (1.0,), 0.0, tree)
        selector = next((s for s in catalog.selectors.values() if s.level == level), None)
        keep = selector and keeps.get(level, max(selector.keeps))
        return Gate(steps.setdefault(step, len(steps)), selector and selector.name, keep, tree)

    gates = tuple(gate(*route) for route in routes)
    graph = replace(skill.strategy.graph, steps=tuple(steps), routes=gates, **changes)
    subject = replace(skill.subject)
    general = [replace(s, general=True) if s.name == "point pairs" else s for s in catalog.sources]
    vars(subject).update(catalog=replace(catalog, sources=general), target=skill.subject.target)
    return Skill(subject, replace(skill.strategy, graph=graph))


def goal_links(catalog):
    """Each way to the goal, with the generators on it."""
    links = links_of(catalog)

    def generators(number):
        return {links[number].generator}.union(*map(generators, links[number].inputs))

    ends = [n for n, link in enumerate(links) if catalog.generators[link.generator].output == catalog.goal]
    return [(n, links[n].batches, generators(n)) for n in ends]


def contenders(locator):
    ways = goal_links(locator.skills[0].subject.catalog)
    everything = [(link, batch) for link, batches, _ in ways for batch in range(batches)]
    graphs = {
        "exhaustive": [
            written(s, everything, {}, every_verifier=True, stop=np.inf, patience=None)
            for s in locator.skills
        ]
    }
    for link, _, generators in ways:
        for effort in (name for name in generators if name.startswith("point pairs")):
            rounds = [(link, batch) for batch in range(ROUNDS)]
            for name, halt in (
                ("fixed", {"stop": np.inf, "patience": 1}),
                ("fixed_at_once", {"patience": 0}),
            ):
                graphs[f"{name}: {effort}"] = [
                    written(s, rounds, SKETCH_KEEPS, **halt) for s in locator.skills
                ]
    return {"learned": locator} | {
        name: apercu.Locator(skills, locator.goal) for name, skills in graphs.items()
    }


def measure(folder, frames):
    """For each contender, its recall and mean seconds; and the learned one's predicted seconds."""
    locator, models = learned(folder), read_bop(folder).models
    locators, results, predicted = contenders(locator), {}, []
    warm = set()
    for view in test_views(folder, frames):
        frame = view.frame()
        for name in shown(view):
            predicted.append(locator.strategy(name).validation.seconds)
            for label, contender in locators.items():
                for _ in range(1 + (name not in warm)):  # the first call builds tables
                    start = time.process_time()
                    found = contender.locate(
                        apercu.Frame(camera=frame.camera, depth=frame.depth, color=frame.color),
                        objects=[name],
                        max_instances=1,
                    )
                    seconds = time.process_time() - start
                right = bool(found) and is_right(models[name], found[0].camera_from_model, view.poses[name])
                results.setdefault(label, []).append((right, seconds))
            warm.add(name)
    means = {label: np.mean(rows, 0) for label, rows in results.items()}
    for kind in ("fixed", "fixed_at_once"):
        efforts = [row for label, row in means.items() if label.startswith(f"{kind}:")]
        best = max(recall for recall, _ in efforts)
        means[kind] = min((row for row in efforts if row[0] >= best - 0.02), key=lambda row: row[1])
    return means, float(np.mean(predicted))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--sets", nargs="+", help="folders of DATA/pose; by default all")
    parser.add_argument("--frames", type=int, default=8, help="test frames a scene")
    arguments = parser.parse_args()
    sets, errors = [], []
    for name in arguments.sets or sorted(
        path.name for path in (arguments.data / "pose").iterdir() if path.is_dir()
    ):
        means, predicted = measure(arguments.data / "pose" / name, arguments.frames)
        for label, (recall, seconds) in means.items():
            print(f"{name:8} {label:40} recall {recall:.3f} {1e3 * seconds:7.1f} ms")
        print(f"{name:8} {'predicted':53} {1e3 * predicted:7.1f} ms", flush=True)
        sets.append(means)
        errors.append(abs(predicted / means["learned"][1] - 1))
    recall, seconds = (
        {label: np.mean([means[label][k] for means in sets]) for label in sets[0]} for k in range(2)
    )
    figures = {
        "speedup_over_exhaustive": seconds["exhaustive"] / seconds["learned"],
        "speedup_over_fixed": seconds["fixed"] / seconds["learned"],
        "speedup_over_fixed_at_once": seconds["fixed_at_once"] / seconds["learned"],
        "recall_lost": max(recall["exhaustive"], recall["fixed"]) - recall["learned"],
        "time_prediction_error": np.mean(errors),
    }
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
