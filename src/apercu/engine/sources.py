"""Knowledge sources: generators make hypotheses, verifiers measure them, selectors choose among them."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from apercu.errors import ApercuWarning, InputError

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    """It is ready when the context offers all that it `needs`. Raise `version` when its answers change."""

    name: str
    function: Function
    needs: frozenset[str] = frozenset()
    version: int = 1
    summary: str = ""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle seeks a function under its name, where the decorator has put this source."""
        module = sys.modules.get(self.function.__module__)
        holder = getattr(module, getattr(self.function, "__qualname__", ""), None)
        if isinstance(holder, Source) and holder.function is self.function:
            self.function.__qualname__ += ".function"
        return vars(self)


@dataclass(frozen=True, eq=False, kw_only=True)
class Generator(Source):
    """`function(context, *rows, **variant)` returns new rows, best first, as a dictionary of columns.

    Its optional "parents" entry gives each new row's position in each argument: one array, or a tuple
    with an array or None for each. Only an argument with parents can be given a precondition. A
    generator of several `batches` is also passed `batch=`, and must answer for any number. A
    variant may set its own `batches`.
    """

    inputs: tuple[str, ...]
    output: str
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    batches: int = 1
    loops: int = 2  # how often one route may pass through it
    # Whether it assumes nothing of the scene, so that a strategy ends with it; or the one variant that does.
    general: bool | str = False


@dataclass(frozen=True)
class Measure:
    """A number that a verifier returns, with the prior on its weight in the log-odds of being right.

    Without a `spread` the weight is learned from the cases alone. A spread of zero fixes it.
    """

    name: str
    weight: float = 0.0
    spread: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Verifier(Source):
    """`function(context, rows)` returns (rows, measures) numbers, or (rows,) for one measure."""

    level: str
    measures: tuple[Measure, ...]
    bias: float = 0.0  # its part of the prior log-odds
    essential: bool = False  # the final verdict may not go without it

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(measure.name for measure in self.measures)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selector(Source):
    """`function(context, rows)` returns the positions of the rows worth keeping, best first.

    The verifiers that it `reads` are run first. The learner chooses how many to keep among `keeps`.
    """

    level: str
    reads: tuple[str, ...] = ()
    keeps: tuple[int, ...] = (1, 4, 16)


def declared(kind: type, function: Function, name: str | None, needs: Iterable[str], **rest: Any) -> Any:
    summary = " ".join((function.__doc__ or "").split("\n\n")[0].split())
    name = name or function.__name__.replace("_", " ")
    return kind(name=name, function=function, needs=frozenset(needs), summary=summary, **rest)


def generator(
    output: str,
    *,
    inputs: Sequence[str] = (),
    name: str | None = None,
    needs: Iterable[str] = (),
    **options: Any,
) -> Callable[[Function], Generator]:
    """Declares a `Generator` of rows of level `output` from rows of the levels `inputs`."""
    return lambda function: declared(
        Generator, function, name, needs, inputs=tuple(inputs), output=output, **options
    )


def verifier(
    level: str,
    *,
    measures: Sequence[str | Measure] = (),
    name: str | None = None,
    needs: Iterable[str] = (),
    **options: Any,
) -> Callable[[Function], Verifier]:
    """Declares a `Verifier`. With no `measures` it returns one, named after it."""

    def declare(function: Function) -> Verifier:
        given = measures or [name or function.__name__.replace("_", " ")]
        made = tuple(Measure(measure) if isinstance(measure, str) else measure for measure in given)
        return declared(Verifier, function, name, needs, level=level, measures=made, **options)

    return declare


def selector(
    level: str, *, name: str | None = None, needs: Iterable[str] = (), **options: Any
) -> Callable[[Function], Selector]:
    """Declares a `Selector`."""
    return lambda function: declared(Selector, function, name, needs, level=level, **options)


def with_installed(sources: Sequence[Source]) -> tuple[Source, ...]:
    """A user's sources, and those that installed packages offer under the entry point "apercu.sources"."""
    from importlib.metadata import entry_points

    offered = []
    for point in entry_points(group="apercu.sources"):
        try:
            if not isinstance(source := point.load(), Source):
                raise TypeError("it is no source")
            offered.append(source)
        except Exception as error:
            note = f"the installed source '{point.value}' was left out: {type(error).__name__}: {error}"
            warnings.warn(note, ApercuWarning, stacklevel=3)
    offered += [sources] if isinstance(sources, Source) else sources
    for stray in (source for source in offered if not isinstance(source, Source)):
        raise InputError(f"{stray!r} is no source; declare it with @apercu.generator, verifier or selector")
    return tuple({source.name: source for source in offered}.values())


@dataclass(frozen=True)
class Trust:
    """How the verdict is calibrated."""

    absence: float = (
        1.0  # the share of searches with nothing to find, in which a case's best wrong row would win
    )
    real: float = 1.0  # how many made-up cases a real one is worth
    bias: float = 1.5  # the spread of the prior bias
    gain: float = 0.0  # the spread of a factor on all prior weights together
    accept: float = 0.0  # the least log-odds of an answer, if no wrong row comes near them
    stop: float = 3.0  # the least log-odds that may end a search at once


def _all_rows(context: Any, rows: Any) -> bool:
    return True


@dataclass(frozen=True)
class Crowd:
    """What changes among many copies. It is not learned, since each case asks for one answer."""

    size: int = 3  # so many answers with `likely` log-odds make a crowd
    likely: float = 2.0
    gain: float = 1.2  # in the log-odds of one more copy
    earns: Function = _all_rows  # given the context and judged rows, says which have that gain
    breadth: int = 6  # times as many rows are kept, once two copies compete for the places


@dataclass(frozen=True, eq=False)
class Catalog:
    """The sources that a strategy may use to reach the `goal` level.

    Three kinds are not the learner's to drop. `contest(context, rows, log_odds)` returns the positions
    of the accepted rows that can all be true, best first. When the routes are done, `challenge` gives
    rows that those may be mistaken for, which compete in turn. Each `finish` generator then takes the
    answers, and the same keyword `log_odds`, and returns one improved row for each that it upholds.
    """

    goal: str
    sources: Sequence[Source]
    contest: Function | None = None
    finish: Sequence[Generator] = ()
    trust: Trust = field(default_factory=Trust)
    crowd: Crowd = field(default_factory=Crowd)
    challenge: Generator | None = None
    every_row: bool = False  # all goal rows are judged, not only the best, so exploration drops none

    def __post_init__(self) -> None:
        names = [source.name for source in self.sources]
        names += [
            f"{name}' of '{source.level}"
            for source in self.sources
            if isinstance(source, Verifier)
            for name in source.names
        ]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"two sources or measures are named '{name}'; rename one")

    @cached_property
    def generators(self) -> dict[str, Generator]:
        """Each variant as a generator of its own, named "source (variant)"."""
        found = {}
        for source in self.sources:
            if isinstance(source, Generator):
                for variant, settings in (source.variants or {"": {}}).items():
                    name = f"{source.name} ({variant})" if variant else source.name
                    settings = dict(settings)
                    batches = settings.pop("batches", source.batches)
                    function = partial(source.function, **settings)
                    general = source.general in (True, variant)
                    found[name] = replace(
                        source, name=name, function=function, general=general, batches=batches
                    )
        return found

    @cached_property
    def verifiers(self) -> dict[str, Verifier]:
        return {source.name: source for source in self.sources if isinstance(source, Verifier)}

    @cached_property
    def selectors(self) -> dict[str, Selector]:
        return {source.name: source for source in self.sources if isinstance(source, Selector)}

    @cached_property
    def versions(self) -> dict[str, int]:
        return {name: s.version for name, s in (self.generators | self.verifiers | self.selectors).items()}
