"""Learning one object's skill from its examples and from frames made up for it."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from apercu.arrays import Array
from apercu.engine.store import Rows
from apercu.errors import ApercuWarning
from apercu.geometry.poses import inverse
from apercu.learning.explore import Visit, compile_record, visit
from apercu.learning.record import Case, Record, Truth
from apercu.learning.strategy import learn_strategy
from apercu.pose.goal import Example, Goal
from apercu.pose.model import Model
from apercu.pose.sense import SENSE_OF_KIND, Sighting
from apercu.pose.skill import Skill, Subject

Progress = Callable[[str, int, int], None]
MAX_EXAMPLES = 60  # that show the object; more are thinned evenly, as are those without it to a third
SAME_PLACE = 0.3  # diameters between the centres of a wrong pose and the instance that it lies on


def sightings_of(model: Model, sense_name: str, examples: Sequence[Example]) -> list[Sighting]:
    """An example that does not name the object is taken to lack it, but may just not say."""
    sightings = []
    for number, example in enumerate(examples):
        if SENSE_OF_KIND[example.frame.kind] == sense_name or (
            sense_name == "photo" and example.frame.color is not None
        ):
            poses = np.reshape(example.poses.get(model.name, []), (-1, 4, 4)) @ model.model_from_centred
            name = example.name or f"example {number}"
            group = example.scene or _arrangement(example, examples)
            sightings.append(
                Sighting(name, example.frame, poses, group, complete=model.name in example.poses)
            )
    shown, lacking = ([s for s in sightings if bool(len(s.poses)) == wanted] for wanted in (True, False))
    return (
        shown[:: -(-len(shown) // MAX_EXAMPLES) or 1] + lacking[:: -(-3 * len(lacking) // MAX_EXAMPLES) or 1]
    )


def _arrangement(example: Example, examples: Sequence[Example]) -> str:
    """Names the first example with the same objects in the same places, relative to the first of them."""

    def layout(of: Example) -> Array:
        poses = np.reshape([pose for name in sorted(of.poses) for pose in of.poses[name]], (-1, 4, 4))
        return (inverse(poses[0]) @ poses[1:] if len(poses) > 1 else poses)[:, :3, :3]

    own = layout(example)
    for number, other in enumerate(examples):
        same = other.poses.keys() == example.poses.keys() and (theirs := layout(other)).shape == own.shape
        if same and np.allclose(theirs, own, atol=0.1):
            return f"example {number}"
    raise AssertionError("an example is always like itself")


def case_of(subject: Subject, goal: Goal, sighting: Sighting) -> Case:
    """Of a cloud that needs several views, the first serves."""
    model = subject.model
    view = subject.sense.views(sighting.frame, model.diameter)[0]
    truths = view.view_from_frame @ sighting.poses

    def truth(rows: Rows) -> Array:
        poses, labels = (
            rows["pose"],
            np.full(len(rows), Truth.WRONG if sighting.complete else Truth.UNCONFIRMED),
        )
        for true in truths:
            labels[np.linalg.norm(poses[:, :3, 3] - true[:3, 3], axis=1) < SAME_PLACE * model.diameter] = (
                Truth.ASKEW
            )
        for true in truths:
            labels[goal.strain(model, poses, true) <= 1] = Truth.RIGHT
        return labels

    present = len(truths) > 0 and sighting.required
    context = subject.context(view, training=sighting)
    return Case(sighting.name, context, truth, present, sighting.group, sighting.real)


def _visited(subject: Subject, goal: Goal, sighting: Sighting | int) -> Visit:
    if isinstance(sighting, int):
        sighting = subject.sense.rehearse(subject.model, subject.target, sighting)
    return visit(subject.catalog, case_of(subject, goal, sighting))


def explore_subject(
    subject: Subject, goal: Goal, sightings: Sequence[Sighting], executor: Executor, progress: Progress
) -> Record:
    stage, jobs = f"exploring {subject.model.name}", [*sightings, *range(subject.sense.rehearsals)]
    progress(stage, 0, len(jobs))
    _visited(subject, goal, 0)  # so that compiling and cold tables are in no measured cost
    visits = []
    for seen in executor.map(partial(_visited, subject, goal), jobs):
        visits.append(seen)
        progress(stage, len(visits), len(jobs))
    return compile_record(subject.catalog, visits)


def learn_skill(subject: Subject, goal: Goal, record: Record) -> Skill:
    strategy = learn_strategy(record, recall=goal.recall, wrong=goal.wrong)
    for source, cause in strategy.failures.items():
        warnings.warn(
            f"source '{source}' was left out, because it raised {cause}", ApercuWarning, stacklevel=4
        )
    return Skill(subject, strategy)


def check_annotations(subject: Subject, goal: Goal, sightings: Sequence[Sighting]) -> None:
    """Warns if the poses that fit the frames best are, by the goal, mostly not the annotated ones."""
    strains = []
    for sighting in (sighting for sighting in sightings if len(sighting.poses)):
        view = subject.sense.views(sighting.frame, subject.model.diameter)[0]
        for truth in view.view_from_frame @ sighting.poses:
            if (fitted := subject.sense.disagreement(subject.context(view), truth)) is not None:
                strains.append(float(goal.strain(subject.model, fitted[None], truth)[0]))
    if strains and np.median(strains) > 1:
        warnings.warn(
            f"the goal is finer than the annotations of '{subject.model.name}' agree with the depth: they are "
            f"typically {np.median(strains):.1f} times its tolerance apart; loosen the goal or mend the poses",
            ApercuWarning,
            stacklevel=4,
        )
