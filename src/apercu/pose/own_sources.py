"""Users' own sources of poses, written in their own terms: a frame, a mesh, and camera-from-model poses."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import Function, Generator, Measure, Source, Verifier, declared
from apercu.engine.store import Rows
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.geometry.poses import checked_pose
from apercu.pose.model import Model
from apercu.pose.sense import sense_named

MAX_PROPOSALS = 64  # of one call; later ones are ignored


@dataclass(frozen=True, eq=False, kw_only=True)
class PoseGenerator(Source):
    general: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class PoseVerifier(Source):
    pass


def pose_generator(
    *, name: str | None = None, needs: Iterable[str] = (), version: int = 1, general: bool = False
) -> Callable[[Function], PoseGenerator]:
    """Declares `function(frame, name, mesh)`, which returns rough camera-from-model poses, best first.

    `needs` are any of "depth" and "color". A `general` source is never dropped: strategies end with it.
    """
    return lambda function: declared(
        PoseGenerator, function, name, _images(needs), version=version, general=general
    )


def pose_verifier(
    *, name: str | None = None, needs: Iterable[str] = (), version: int = 1
) -> Callable[[Function], PoseVerifier]:
    """Declares `function(frame, name, mesh, poses)`, which returns a number for each of (n, 4, 4) poses."""
    return lambda function: declared(PoseVerifier, function, name, _images(needs), version=version)


def _images(needs: Iterable[str]) -> set[str]:
    images = {needs} if isinstance(needs, str) else set(needs)
    if not images <= {"depth", "color"}:
        raise InputError(f'a pose source may need "depth" and "color", not {sorted(images)}')
    return images


def adopted(sources: Iterable[Source], model: Model, sense_name: str) -> Iterator[Source]:
    """The sources as one sense's graph can call them. Those in the engine's own terms pass unchanged."""
    always_given = {"color" if sense_name == "photo" else "depth"}
    for source in sources:
        facts: dict[str, Any] = {key: getattr(source, key) for key in ("name", "version", "summary")}
        facts["needs"] = source.needs - always_given
        if isinstance(source, PoseGenerator):
            sense = sense_named(sense_name)
            tracker = sense.catalog.generators[sense.tracker]
            propose = _proposing(source.function, model, tracker)
            yield Generator(
                function=propose, inputs=(), output=tracker.output, general=source.general, **facts
            )
        elif isinstance(source, PoseVerifier):
            goal, measure = sense_named(sense_name).catalog.goal, _measuring(source.function, model)
            yield Verifier(function=measure, level=goal, measures=(Measure(source.name),), **facts)
        else:
            yield source


@shared_setup
def frame_for_users(context: Context) -> Frame:
    """A cloud comes as one of its depth views."""
    if "frame" in context.inputs:
        return context.frame
    return Frame(camera=context.camera, depth=context.depth, color=context.color)


def _proposing(function: Function, model: Model, tracker: Generator) -> Function:
    """A sense's tracker already turns outside poses into rows of its own kind."""

    @wraps(function)
    def propose(context: Context) -> Any:
        given = function(frame_for_users(context), model.name, model.users_mesh)
        given = np.asarray([] if given is None else given, float)
        poses = [
            checked_pose(pose, "each answer")
            for pose in (given[None] if given.ndim == 2 else given)[:MAX_PROPOSALS]
        ]
        if not poses:
            return {}
        previous = context.previous
        vars(context)["previous"] = np.array(poses) @ model.model_from_centred
        try:
            return tracker.function(context)
        finally:
            vars(context)["previous"] = previous

    return propose


def _measuring(function: Function, model: Model) -> Function:
    @wraps(function)
    def measure(context: Context, rows: Rows) -> Array:
        poses = rows["pose"] @ model.centred_from_model
        numbers = np.asarray(function(frame_for_users(context), model.name, model.users_mesh, poses), float)
        if not np.isfinite(numbers).all():
            raise ValueError("its numbers must be finite")
        return numbers

    return measure
