"""Examples and made-up frames as the learner's cases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.engine.store import Rows
from apercu.geometry.poses import inverse
from apercu.learning.record import Case, Truth
from apercu.pose.goal import Example, Goal
from apercu.pose.model import Model
from apercu.pose.sense import SENSE_OF_KIND, Sighting
from apercu.pose.skill import Subject

MAX_EXAMPLES = 60  # that show the object; more are thinned evenly, as are those without it to a third


def named_and_grouped(examples: Sequence[Example]) -> list[Example]:
    """Examples without a `scene` share one if they show the same objects, turned alike to each other."""
    layouts: list[tuple[list[str], Array]] = []
    settled = []
    for number, example in enumerate(examples):
        names = [name for name in sorted(example.poses) for _ in example.poses[name]]
        poses = np.reshape(
            [pose for name in sorted(example.poses) for pose in example.poses[name]], (-1, 4, 4)
        )
        turns = (inverse(poses[0]) @ poses[1:] if len(poses) > 1 else poses)[:, :3, :3]
        alike = (
            n
            for n, (same, other) in enumerate(layouts)
            if same == names and np.allclose(turns, other, atol=0.1)
        )
        scene = example.scene or f"arrangement {next(alike, len(layouts))}"
        layouts += [(names, turns)] * (scene == f"arrangement {len(layouts)}")
        settled.append(replace(example, name=example.name or f"example {number}", scene=scene))
    return settled


def sightings_of(model: Model, sense_name: str, examples: Sequence[Example]) -> list[Sighting]:
    """An example that does not name the object is taken to lack it, but may just not say."""
    sightings = []
    for number, example in enumerate(examples):
        if SENSE_OF_KIND[example.frame.kind] == sense_name or (
            sense_name == "photo" and example.frame.color is not None
        ):
            poses = np.reshape(example.poses.get(model.name, []), (-1, 4, 4)) @ model.model_from_centred
            name = example.name or f"example {number}"
            group = example.scene or name
            sightings.append(
                Sighting(name, example.frame, poses, group, complete=model.name in example.poses)
            )
    shown, lacking = ([s for s in sightings if bool(len(s.poses)) == wanted] for wanted in (True, False))
    return (
        shown[:: -(-len(shown) // MAX_EXAMPLES) or 1] + lacking[:: -(-3 * len(lacking) // MAX_EXAMPLES) or 1]
    )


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
            near = (
                np.linalg.norm(poses[:, :3, 3] - true[:3, 3], axis=1)
                < subject.sense.same_place * model.diameter
            )
            labels[near] = Truth.ASKEW
        for true in truths:
            labels[goal.strain(model, poses, true) <= 1] = Truth.RIGHT
        return labels

    present = len(truths) > 0 and sighting.required
    context = subject.context(view, training=sighting)
    return Case(sighting.name, context, truth, present, sighting.group, sighting.real)
