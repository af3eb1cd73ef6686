"""Checks on a strategy that comes from a file. A fault is a `ValueError`, which `blaming` reports."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from apercu.engine.graph import Gate, RecognitionGraph, choices
from apercu.engine.sources import Catalog, Source
from apercu.errors import InputError
from apercu.learning.strategy import Strategy

_fields_of: Callable[..., dict[str, Any]] = cache(get_type_hints)


def require(*facts: Any) -> None:
    if not all(facts):
        raise ValueError("a saved value is not of its kind")


def conforms(value: Any, kind: Any) -> bool:
    """Whether a value that was read from JSON has the type that a dataclass declares. NaN is no number."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is dict:
        return isinstance(value, dict) and all(conforms(item, parts[1]) for item in value.values())
    if origin is tuple:
        if not isinstance(value, tuple | list):
            return False
        parts = parts[:1] * len(value) if ... in parts else parts
        return len(value) == len(parts) and all(map(conforms, value, parts))
    if is_dataclass(kind):
        return type(value) is kind and all(
            conforms(getattr(value, n), k) for n, k in _fields_of(kind).items()
        )
    if kind is float:
        return type(value) in (int, float) and value == value
    return type(value) is kind and (kind is not int or 0 <= value < 2**31)


def needed_among(offered: Sequence[Source], names: Sequence[str], owner: str) -> tuple[Source, ...]:
    """The users' sources that a file names."""
    require(conforms(names, tuple[str, ...]))
    for name in sorted(set(names) - {source.name for source in offered}):
        raise InputError(f"{owner} needs the source '{name}'; install it, or pass it in sources=")
    return tuple(source for source in offered if source.name in names)


def checked_strategy(strategy: Strategy, catalog: Catalog) -> Strategy:
    """Every value has its type, and every step fits the source that it names."""
    require(conforms(strategy, Strategy))
    graph = strategy.graph
    require(graph.routes, graph.verdicts, len(strategy.ends) == len(graph.routes))
    for step in graph.steps:
        for gate, level in zip(step.inputs, catalog.generators[step.generator].inputs, strict=True):
            _check_gate(gate, level, graph, catalog)
    for route in graph.routes:
        _check_gate(route, catalog.goal, graph, catalog)
    for verdict in graph.verdicts:
        verifiers = [catalog.verifiers[name] for name in verdict.verifiers]
        require(*(verifier.level == catalog.goal for verifier in verifiers))
        require(len(verdict.weights) == sum(len(verifier.names) for verifier in verifiers))
        require(np.isfinite([*verdict.weights, verdict.bias]).all())
    return strategy


def _check_gate(gate: Gate, level: str, graph: RecognitionGraph, catalog: Catalog) -> None:
    require(catalog.generators[graph.steps[gate.step].generator].output == level)
    require(gate.selector is None or catalog.selectors[gate.selector].level == level)
    for choice in choices(gate.tree):
        verifier = catalog.verifiers[choice.feature.verifier]
        require(verifier.level == level, choice.feature.measure in verifier.names, choice.feature.cuts)
        require(len(choice.outcomes) == len(choice.probabilities) == len(choice.feature.cuts) + 1)
