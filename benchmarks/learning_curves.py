"""The paper's figure 4, then its three learners at rising noise, with the paper's network alone.

    python benchmarks/learning_curves.py [--plots docs/images]

Ten training sets of 20 generated objects, and 50 test cases. The last line is JSON.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import t as student

from apercu.shape.counts import Instance
from apercu.shape.generator import TARGETS, generate_compounds, target_knowledge
from apercu.shape.knowledge import Knowledge
from apercu.shape.learners import LEARNERS, learn
from apercu.shape.network import Network

SETS, TRAINING_CASES, TEST_CASES = 10, 20, 50
SIZES = (0, 1, 2, 3, 5, 10, 15, 20)
NOISES, COMPARED_AT = (1, 4, 6, 8), 10
CLASSES = sorted(TARGETS)
PRIORS = {"uninformed": Knowledge(dict.fromkeys(CLASSES, ())), "informed": target_knowledge()}


def cases(count, seed, noise):
    compounds, classes = generate_compounds(count, seed, noise)
    return [Instance(compound) for compound in compounds], classes


def accuracy(network, test):
    return np.mean(
        [
            CLASSES[network.log_posterior(case, CLASSES).argmax()] == kind
            for case, kind in zip(*test, strict=True)
        ]
    )


def interval(values):
    """The mean over the training sets, and half its 95% interval."""
    half = student.ppf(0.975, SETS - 1) * np.std(values, axis=0, ddof=1) / np.sqrt(SETS)
    return np.round(np.mean(values, axis=0), 3).tolist(), np.round(half, 3).tolist()


def figure_4():
    """As in the paper, priors speak only of the discrete variables: no type starts with an outline."""
    test, sets = cases(TEST_CASES, SETS, 1), [cases(TRAINING_CASES, seed, 1) for seed in range(SETS)]
    curves = {}
    for prior, knowledge in PRIORS.items():
        scores = np.empty((SETS, len(SIZES)))
        for row, (instances, classes) in enumerate(sets):
            network = Network(replace(knowledge, outlines={}))
            for column, (start, end) in enumerate(zip((0, *SIZES), SIZES, strict=False)):
                learn(network, instances[start:end], classes[start:end], "supervised")
                scores[row, column] = accuracy(network, test)
        curves[prior] = interval(scores)
    return curves


def learners():
    """Every learner starts from the standard outlines, since two of them are told no types."""
    scores = {(learner, prior): np.empty((SETS, len(NOISES))) for learner in LEARNERS for prior in PRIORS}
    for column, noise in enumerate(NOISES):
        test = cases(TEST_CASES, SETS, noise)
        for row in range(SETS):
            training = cases(COMPARED_AT, row, noise)
            for (learner, prior), table in scores.items():
                learn(network := Network(PRIORS[prior]), *training, learner)
                table[row, column] = accuracy(network, test)
    curves = {learner: {prior: interval(scores[learner, prior]) for prior in PRIORS} for learner in LEARNERS}
    gains = {
        name: interval((scores[name, "informed"] - scores[name, "uninformed"]).mean(axis=1))
        for name in LEARNERS
    }
    return curves, gains


def plot(path, steps, panels, label):
    from matplotlib.figure import Figure

    figure = Figure((3.3 * len(panels), 3), layout="constrained")
    for axes, (title, curves) in zip(
        figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True
    ):
        for name, (mean, half) in curves.items():
            axes.errorbar(steps, mean, half, marker="o", markersize=3, capsize=2, label=name)
        axes.set(title=title, xlabel=label)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("accuracy")
    if len(curves) > 1:
        figure.axes[0].legend(title="priors")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plots", type=Path, help="a folder to draw the two plots in")
    folder = parser.parse_args().plots
    curves, (compared, gains) = figure_4(), learners()
    if folder:
        plot(
            folder / "learning-curves.png",
            SIZES,
            {f"{p} priors": {p: c} for p, c in curves.items()},
            "training cases",
        )
        plot(folder / "learners.png", NOISES, compared, "noise")
    print(json.dumps({"training_cases": SIZES, **curves}))
    print(json.dumps({"noise": NOISES, **compared}))
    print(
        json.dumps(
            {
                "accuracy_at_20": curves["uninformed"][0][-1],
                "informed_at_20": curves["informed"][0][-1],
                "gain_from_priors": gains,
            }
        )
    )


if __name__ == "__main__":
    main()
