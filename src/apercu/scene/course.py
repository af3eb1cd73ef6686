"""The labelled photos that an interpreter learns from, their folds, and the threads that work on them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.errors import InputError
from apercu.io.labels import UNLABELLED
from apercu.scene.network import DEFAULT_NETWORK, Network, network_features
from apercu.scene.objects import memo_of
from apercu.scene.photos import (
    MAX_WORKING_PIXELS,
    at_working_size,
    checked_classes,
    checked_pairs,
    resized_labels,
)
from apercu.scene.scores import tally
from apercu.threads import Progress, thread_pool
from apercu.workers import each

FOLDS = 3
MAX_PHOTOS = 100  # that teach the schemas
BALANCE = 0.4  # a class weighs as its pixels to the power 1 - BALANCE


@dataclass(frozen=True)
class Course:
    """Labelled photos at the working size, and the means to work through them."""

    images: Sequence[Array]
    labels: Sequence[Array]
    classes: tuple[str, ...]
    working_pixels: int
    network: Network | None
    pool: Executor  # of threads
    progress: Progress
    seed: int
    executor: Executor | None = None  # the caller's, for the work that can leave this process
    remembered: dict[int, dict[Any, Any]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pool": None, "progress": None, "executor": None, "remembered": {}}

    @cached_property
    def pixels(self) -> Array:
        """(photos, classes)."""
        return np.vstack([tally(np.zeros_like(truth), 1, truth, len(self.classes)) for truth in self.labels])

    @cached_property
    def class_weights(self) -> Array:
        return (self.pixels.sum(0) + 1.0) ** -BALANCE

    @cached_property
    def fold(self) -> Array:
        """Of each photo. Neighbours in the list stay together, since they are often frames of one video."""
        count = len(self.images)
        return np.arange(count) * FOLDS * int(np.clip(count // 20, 1, 5)) // count % FOLDS

    @property
    def steps(self) -> int:
        """Of training: about 1,700 for a hundred photos."""
        return int(np.clip(0.42 * np.sqrt(self.pixels.sum()), 100, 4000))

    @property
    def validates(self) -> bool:
        return len(self.images) >= FOLDS

    def some(self, most: int) -> list[int]:
        return np.linspace(0, len(self.images) - 1, min(most, len(self.images))).round().astype(int).tolist()

    def context(self, photo: int, view: Array | None = None, **inputs: Any) -> Context:
        """Of a photo, or of another view of it. What the network made of a photo is remembered."""
        image = self.images[photo] if view is None else view
        context = Context(["photo", "network"], image=image, network=self.network, asked={}, **inputs)
        context.memo |= self.remembered.get(photo, {}) if view is None else {}
        return context

    def remember(self, photo: int, context: Context) -> None:
        if photo in self.some(MAX_PHOTOS):
            self.remembered[photo] = memo_of(context, network_features)

    def each(self, stage: str, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        return each(work, items, executor=self.pool, progress=self.progress, stage=stage)

    def each_anywhere(self, stage: str, work: Callable[..., Any], *columns: Sequence[Any]) -> Iterator[Any]:
        """For work that can be pickled."""
        return each(work, *columns, executor=self.executor or self.pool, progress=self.progress, stage=stage)


@contextmanager
def course_of(
    images: Sequence[Array],
    labels: Sequence[Array],
    class_names: Sequence[str],
    network: bool | PathLike = False,
    seed: int = 0,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Iterator[Course]:
    """Checks and shrinks the photos, one at a time, and starts the threads that will work on them."""
    classes, pairs = checked_classes(class_names), []
    loaded = Network(DEFAULT_NETWORK if network is True else os.fspath(network)).ready() if network else None
    for image, truth in checked_pairs(images, labels, len(classes)):
        if (truth != UNLABELLED).any():
            image = at_working_size(image, min(truth.size, MAX_WORKING_PIXELS))
            pairs.append((image, resized_labels(truth, image.shape)))
    if len({label for _, truth in pairs for label in np.unique(truth[::2, ::2])} - {UNLABELLED}) < 2:
        raise InputError(
            f"the labels show fewer than two classes; {UNLABELLED} means unlabelled, so number a black and "
            'white mask 0 and 1, or list its classes like {"floor": 0, "part": 255}'
        )
    pixels = min(int(np.median([truth.size for _, truth in pairs])), MAX_WORKING_PIXELS)
    shrunk = [at_working_size(image, pixels) for image, _ in pairs]
    truths = [resized_labels(truth, image.shape) for image, (_, truth) in zip(shrunk, pairs, strict=True)]
    with thread_pool(executor) as pool:
        yield Course(
            shrunk, truths, classes, pixels, loaded, pool, progress or (lambda *_: None), seed, executor
        )
