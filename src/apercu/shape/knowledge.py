"""Background knowledge: what a user knows of the classes before any example. It is worth one instance."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.io.files import reading
from apercu.shape.compound import MAX_PARTS
from apercu.shape.cylinder import FUNCTIONS, Cylinder
from apercu.shape.functions import STANDARD_OUTLINES

MAX_FILE_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Each class's components; each component's chances of each type; and each type's rough outline."""

    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    components: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)
    outlines: Mapping[str, Mapping[str, Array]] = field(default_factory=lambda: STANDARD_OUTLINES)


def _table(value: Any, where: str, keys: Sequence[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{where} must be a table, as in [{where}]")
    if keys and (unknown := value.keys() - set(keys)):
        raise InputError(f"{where} has the unknown key {min(unknown)!r}; use {', '.join(keys)}")
    return value


def _chances(value: Any, where: str, known: Mapping[str, Array]) -> dict[str, float]:
    weights = _table({value: 1} if isinstance(value, str) else value, where)
    if not all(isinstance(w, int | float) and 0 <= w < np.inf for w in weights.values()) or not sum(
        weights.values()
    ):
        raise InputError(f"{where} must be a type's name, or a table of names and positive chances")
    if unknown := weights.keys() - known.keys():
        raise InputError(
            f"{where} names the type {min(unknown)!r}; give its outline, or use {', '.join(known)}"
        )
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def _outline(function: str, name: str, points: Any) -> Array:
    plain: dict[str, Any] = {"section": np.eye(3)[:, :2], "axis": np.eye(3)[:2], "scaling": np.ones(2)}
    try:
        return getattr(Cylinder(**plain | {function: points}), function)
    except InputError as error:
        raise InputError(f"outlines.{function}.{name}: {error}") from error


def parse_knowledge(text: str) -> Knowledge:
    try:
        document = _table(tomllib.loads(text), "the file", ("classes", "components", "outlines"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"is not TOML ({error}); correct it") from error
    outlines = {function: dict(STANDARD_OUTLINES[function]) for function in FUNCTIONS}
    for function, table in _table(document.get("outlines", {}), "outlines", FUNCTIONS).items():
        for name, points in _table(table, f"outlines.{function}").items():
            outlines[function][name] = _outline(function, name, points)
    components = {
        name: {
            function: _chances(value, f"components.{name}.{function}", outlines[function])
            for function, value in _table(table, f"components.{name}", FUNCTIONS).items()
        }
        for name, table in _table(document.get("components", {}), "components").items()
    }
    classes = _table(document.get("classes", {}), "classes")
    for name, parts in classes.items():
        if (
            not isinstance(parts, list)
            or len(parts) > MAX_PARTS
            or not all(isinstance(part, str) for part in parts)
        ):
            raise InputError(f"classes.{name} must be a list of at most {MAX_PARTS} component names")
        if unknown := set(parts) - components.keys():
            raise InputError(f"classes.{name} names {min(unknown)!r}; describe it under [components]")
    if not document:
        raise InputError("is empty; give [classes], [components] or [outlines]")
    return Knowledge(classes, components, outlines)


def read_knowledge(path: PathLike) -> Knowledge:
    """Background knowledge from a TOML file with the tables `classes`, `components` and `outlines`."""
    with reading(path, "background knowledge in TOML", MAX_FILE_BYTES) as file:
        return parse_knowledge(file.read_text("utf-8-sig"))
