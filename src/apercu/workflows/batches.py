"""Shapes and photos by the batch, on threads or on any executor. Results come in order, as they are ready."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from apercu.errors import InputError
from apercu.threads import Progress
from apercu.workers import each

if TYPE_CHECKING:  # each job imports only its own half of the package
    from apercu.scene.interpreter import Interpreter
    from apercu.scene.result import Scene
    from apercu.shape.analysis import Analysis
    from apercu.shape.classifier import ShapeClassifier
    from apercu.shape.compound import Compound


def analyze_all(
    classifier: "ShapeClassifier",
    shapes: Iterable[Any],
    label: Any = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Iterator["Analysis"]:
    """`classifier.analyze` on each shape or file."""
    from apercu.shape.given import Given

    analyze, shapes = partial(classifier.analyze, label=label), many(shapes, "shapes")
    return each(analyze, shapes, read=Given.read, executor=executor, progress=progress, stage="classifying")


def describe_all(
    shapes: Iterable[Any], *, executor: Executor | None = None, progress: Progress | None = None
) -> Iterator["Compound"]:
    """`describe` on each shape or file."""
    from apercu.shape.description import described
    from apercu.shape.given import Given

    shapes = many(shapes, "shapes")
    return each(described, shapes, read=Given.read, executor=executor, progress=progress, stage="describing")


def interpret_all(
    interpreter: "Interpreter",
    images: Iterable[Any],
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Iterator["Scene"]:
    """`interpreter.interpret` on each image or file."""
    from apercu.io.images import read_color

    def read(image: Any) -> Any:
        return read_color(image) if isinstance(image, str | PathLike) else image

    interpret, images = interpreter.interpret, many(images, "images")
    return each(interpret, images, read=read, executor=executor, progress=progress, stage="interpreting")


def many(items: Any, what: str) -> Iterable[Any]:
    """A path, or one cloud or photo as an array, could be iterated too."""
    is_array = isinstance(items, np.ndarray) and items.ndim < (4 if what == "images" else 3)
    if is_array or isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"expected a list of {what}, and got one {type(items).__name__}; put it in a list")
    return items
