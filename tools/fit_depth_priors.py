"""Fits the prior weights of the depth verdict, which `apercu/pose/depth/verifiers.py` holds.

    python tools/fit_depth_priors.py [BOP_FOLDER ...]

It renders scenes of random solids, plates and any folders' models, and adds a few of those folders' training
frames. The fit is a logistic regression on each case's best right and best wrong pose. Each weight is held to
the sign that its cue means, because free weights follow the renderer's quirks.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from apercu.engine.belief import probability
from apercu.geometry import solids
from apercu.io.bop import read_bop
from apercu.learning.explore import explore
from apercu.learning.verdicts import GoalRows, goal_measures
from apercu.pose.depth.sense import SENSE
from apercu.pose.goal import Goal
from apercu.pose.model import Model
from apercu.pose.skill import Subject
from apercu.pose.training import case_of, sightings_of
from apercu.workflows.bop_examples import examples_of

SOLIDS, RENDERS, REAL_WORTH, DECAY = 14, 32, 5.0, 0.006
VERIFIERS = ("surface at 256", "outline at 256", "support at 256", "detail")
FOR_THE_POSE = {"fit", "hidden", "edge", "rests", "balanced", "clean", "snug", "bent", "cornered", "outlined"}
SET_BY_JUDGEMENT = {"scant", "noisy"}  # renders seldom show what they guard against


def cases(folders):
    meshes = [solids.random_solid(np.random.default_rng(n), 0.15) for n in range(SOLIDS)]
    meshes += [solids.bracket(), solids.extrusion([(0, 0), (0.14, 0), (0.1, 0.05), (0.03, 0.1)], 0.006)]
    lessons = [(Model.of("solid", mesh), []) for mesh in meshes]
    for dataset in map(read_bop, folders):
        examples = examples_of(dataset.views("train"), dataset.models, 3, depth=True)
        lessons += [(Model.of(name, model.mesh), examples) for name, model in dataset.models.items()]
    for number, (model, examples) in enumerate(lessons):
        subject = Subject(model, "depth", SENSE.study(model, []))
        renders = range(1000 + number * RENDERS, 1000 + (number + 1) * RENDERS)
        sightings = [
            SENSE.rehearse(model, subject.target, n) for n in renders[: RENDERS // (1 + bool(examples))]
        ]
        yield from (
            case_of(subject, Goal(), s) for s in [*sightings, *sightings_of(model, "depth", examples)]
        )


def main():
    general = replace(SENSE.catalog.generators["point pairs (heavy)"], variants={}, batches=3)
    others = [s for s in SENSE.catalog.sources if getattr(s, "output", "") != general.output]
    record = explore(replace(SENSE.catalog, sources=[general, *others]), cases(sys.argv[1:]))
    priors = [measure for name in VERIFIERS for measure in record.catalog.verifiers[name].measures]
    measures = np.concatenate([goal_measures(record, link, VERIFIERS) for link in record.goal_links])
    case, truth = (
        np.concatenate([getattr(record.yields[n], key) for n in record.goal_links])
        for key in ("case", "truth")
    )
    rows = GoalRows(
        case, truth, np.c_[measures, np.ones(len(case))], np.where(record.real, REAL_WORTH, 1), 1.0
    )
    bounds = [
        (prior.weight,) * 2
        if prior.name in SET_BY_JUDGEMENT
        else (0, None)
        if prior.name in FOR_THE_POSE
        else (None, 0)
        for prior in priors
    ]
    weights, spread = np.array([*(prior.weight for prior in priors), 0]), rows.features.std(0)
    for _ in range(4):  # the best rows change with the weights
        features, labels, counts = rows.samples(weights, np.ones(len(record.names), bool))

        def loss(weights, features=features, labels=labels, counts=counts):
            shares = counts / counts.sum()
            log_odds, decay = features @ weights, DECAY * weights * spread**2
            misfit = shares @ np.logaddexp(0, (1 - 2 * labels) * log_odds)
            return misfit + decay @ weights, features.T @ (
                shares * (probability(log_odds) - labels)
            ) + 2 * decay

        weights = minimize(loss, weights, jac=True, bounds=[*bounds, (None, None)]).x
    print(f"{len(record.names)} cases, loss {loss(weights)[0]:.3f}")
    print(dict(zip([*(prior.name for prior in priors), "BIAS"], weights.round(1).tolist(), strict=True)))


if __name__ == "__main__":
    main()
