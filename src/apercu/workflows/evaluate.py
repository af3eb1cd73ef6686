"""Scoring a locator on a BOP folder, as the BOP challenge scores localisation (Hodan and others, 2020).

Each object that an image shows is sought alone, and as many answers count as it has instances.
"""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from time import thread_time
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.io import bop
from apercu.io.files import parsed_json, reading
from apercu.pose.locator import Locator
from apercu.threads import Progress
from apercu.workers import each
from apercu.workflows.bop_examples import MIN_VISIBLE, spread
from apercu.workflows.pose_scores import Yardstick, yardsticks_of

INPUTS = ("rgbd", "depth", "cloud", "photo")


@dataclass(frozen=True, eq=False)
class Outcome:
    """One object in one image. `hits` are the instances found by each measure, over its thresholds."""

    view: bop.View
    name: str  # the locator's
    bop_name: str
    instances: int
    poses: list[Array]
    confidences: list[float]
    hits: dict[str, float]
    wrong: int  # answers that are no instance
    seconds: float  # of CPU

    @property
    def failed(self) -> bool:
        return self.wrong > 0 or self.hits["add"] < self.instances


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    outcomes: list[Outcome]
    symmetries: dict[str, str]  # that each object was scored with

    def scores(self, name: str | None = None) -> dict[str, Any]:
        """Of one object or of all. `vsd`, and so `average_recall`, is None unless every image has depth."""
        outcomes = [outcome for outcome in self.outcomes if name in (None, outcome.name)]
        instances = sum(outcome.instances for outcome in outcomes)
        if not instances:
            raise InputError(f"{name!r} was not evaluated; use one of: {', '.join(self.symmetries)}")
        recalls: dict[str, Any] = {
            measure: sum(outcome.hits[measure] for outcome in outcomes) / instances
            if all(measure in outcome.hits for outcome in outcomes)
            else None
            for measure in ("add", "vsd", "mssd", "mspd")
        }
        bop_recalls = [recalls[measure] for measure in ("vsd", "mssd", "mspd")]
        return {
            "instances": instances,
            **recalls,
            "average_recall": None if None in bop_recalls else sum(bop_recalls) / 3,
            "wrong_answers": sum(outcome.wrong for outcome in outcomes) / instances,
            "median_seconds": float(np.median([outcome.seconds for outcome in outcomes])),
        }

    def to_json(self) -> dict[str, Any]:
        objects = {name: self.scores(name) | {"symmetry": text} for name, text in self.symmetries.items()}
        return self.scores() | {"objects": objects}

    def write_results(self, path: PathLike) -> None:
        """The CSV that bop_toolkit scores."""
        seconds: dict[tuple[int, int], float] = {}
        for outcome in self.outcomes:
            image = outcome.view.scene_id, outcome.view.image_id
            seconds[image] = seconds.get(image, 0) + outcome.seconds
        estimates = (
            bop.Estimate(*image, outcome.bop_name, confidence, pose, seconds[image])
            for outcome in self.outcomes
            for image in [(outcome.view.scene_id, outcome.view.image_id)]
            for pose, confidence in zip(outcome.poses, outcome.confidences, strict=True)
        )
        bop.write_results(path, estimates)

    def __repr__(self) -> str:
        scores = self.scores()
        return "Evaluation(ADD(-S) recall {add:.3f} of {instances}, wrong {wrong_answers:.3f})".format(
            **scores
        )


def evaluate(
    locator: Locator,
    folder: PathLike,
    *,
    split: str | None = None,
    objects: Iterable[str] | None = None,
    input: str | None = None,
    frames: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Scores `locator` on a `split` (by default "test", or the only one), or on `frames` of each scene.

    `input` is "rgbd", "depth", "cloud" or "photo"; by default, all that the images and the locator allow.
    """
    if not isinstance(locator, Locator):
        raise InputError(f"evaluate takes a Locator, not {type(locator).__name__}")
    if input not in (None, *INPUTS) or (frames is not None and frames < 1):
        raise InputError(f"input must be one of {', '.join(INPUTS)}, and frames 1 or more")
    dataset = bop.read_bop(folder)
    split = split or (next(iter(dataset.splits)) if len(dataset.splits) == 1 else "test")
    yardsticks = yardsticks_of(locator, dataset, [objects] if isinstance(objects, str) else objects)
    listed = _listed_targets(dataset) if split.startswith("test") else None
    tasks = []
    for scene in dataset.scenes(split):
        counted = ((view, _instance_counts(view, yardsticks, listed)) for view in scene.views)
        tasks += spread([(view, counts) for view, counts in counted if counts], frames)
    if not tasks:
        raise InputError(
            f"{folder}: no image of '{split}' is annotated with {', '.join(yardsticks)}; check it"
        )
    # A view is sent to its worker without the scene's list of all the others.
    views = [replace(view, scene=bop.Scene(view.scene.folder)) for view, _ in tasks]
    scorer, counts = _Scorer(locator, yardsticks, input), [counts for _, counts in tasks]
    scored = each(
        scorer,
        views,
        views,
        counts,
        read=bop.View.frame,
        executor=executor,
        progress=progress,
        stage="evaluating",
    )
    outcomes = [outcome for some in scored for outcome in some]
    sought = {outcome.name for outcome in outcomes}
    return Evaluation(
        outcomes, {own.name: str(own.symmetry) for own in yardsticks.values() if own.name in sought}
    )


def _listed_targets(dataset: bop.Dataset) -> dict[tuple[int, int, str], int] | None:
    """The challenge's own choice of images and objects, if the data set comes with it."""
    if not (path := dataset.folder / "test_targets_bop19.json").exists():
        return None
    with reading(path, "BOP's list of targets") as file:
        return {
            (target["scene_id"], target["im_id"], bop.object_name(target["obj_id"])): int(
                target["inst_count"]
            )
            for target in parsed_json(file.read_bytes())
        }


def _instance_counts(
    view: bop.View, names: Iterable[str], listed: Mapping[tuple[int, int, str], int] | None
) -> dict[str, int]:
    counts = {
        name: sum(share >= MIN_VISIBLE for share in view.visible_fractions[name])
        if listed is None
        else listed.get((view.scene_id, view.image_id, name), 0)
        for name in names
        if name in view.poses
    }
    return {name: count for name, count in counts.items() if count}


def frame_for(locator: Locator, name: str, whole: Frame, input: str | None) -> Frame:
    """What of an image's `whole` frame the locator is shown."""
    senses = {entry.sense_name for entry in locator.entries if entry.name == name}
    input = input or ("rgbd" if "depth" in senses and whole.depth is not None else "photo")
    if (whole.color if input == "photo" else whole.depth) is None:
        raise InputError(f"the data set lacks the {'colour' if input == 'photo' else 'depth'} for '{input}'")
    if input == "cloud":
        assert whole.camera is not None and whole.depth is not None
        rows, columns = np.nonzero(whole.depth)
        return Frame(points=whole.camera.lift(columns, rows, whole.depth[rows, columns]))
    depth, color = None if input == "photo" else whole.depth, None if input == "depth" else whole.color
    return Frame(camera=whole.camera, depth=depth, color=color)


@dataclass(frozen=True, eq=False)
class _Scorer:
    locator: Locator
    yardsticks: Mapping[str, Yardstick]
    input: str | None
    warm: set[str] = field(default_factory=set)

    def __call__(self, whole: Frame, view: bop.View, counts: Mapping[str, int]) -> list[Outcome]:
        return [self._outcome(whole, view, bop_name, count) for bop_name, count in counts.items()]

    def _outcome(self, whole: Frame, view: bop.View, bop_name: str, count: int) -> Outcome:
        yardstick = self.yardsticks[bop_name]
        frame = frame_for(self.locator, yardstick.name, whole, self.input)
        search = partial(self.locator.locate, frame, objects=[yardstick.name], max_instances=count)
        if bop_name not in self.warm:  # so that building tables and loading kernels are in no measured time
            search()
            self.warm.add(bop_name)
        start = thread_time()
        answers = search()
        seconds, poses = thread_time() - start, [found.camera_from_model for found in answers]
        most_visible = np.argsort(np.negative(view.visible_fractions[bop_name]), kind="stable")
        hits, wrong = yardstick.score(poses, [view.poses[bop_name][n] for n in most_visible], count, whole)
        confidences = [found.confidence for found in answers]
        return Outcome(view, yardstick.name, bop_name, count, poses, confidences, hits, wrong, seconds)
