"""What is known of each class (section 2.1.1): its place in the hierarchies, and its evidence (2.1.5)."""

import json
import runpy
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from difflib import get_close_matches
from math import inf
from numbers import Real
from pathlib import Path
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.io.files import reading

MAX_SCHEMAS = 1000
_NO_MEASURE: dict[str, Any] = {"measure": None}  # which `Evidence` refuses in words


def unknown(word: str, kind: str, known: Iterable[str]) -> InputError:
    known = list(known)
    likely = get_close_matches(str(word), known, 1)
    cure = f"did you mean '{likely[0]}'?" if likely else f"use one of {', '.join(known[:16])}"
    return InputError(f"'{word}' is not {kind}; {cure}")


@dataclass(frozen=True)
class Evidence:
    """A test of one measure of an object.

    Key evidence must be met, or the hypothesis is withdrawn. Secondary evidence, when met, moves belief by
    `effect` steps of the five-point scale.
    """

    measure: str
    at_least: float = -inf
    at_most: float = inf
    effect: int = 1

    def __post_init__(self) -> None:
        bounds = self.at_least, self.at_most
        if not isinstance(self.measure, str) or not all(isinstance(bound, Real) for bound in bounds):
            raise InputError("evidence needs a measure's name, and numbers for at_least and at_most")
        if not self.at_least <= self.at_most or bounds == (-inf, inf):
            raise InputError(
                f"the evidence on '{self.measure}' needs at_least, at_most, or both in that order"
            )
        if self.effect not in range(-4, 5):
            raise InputError(f"the effect of '{self.measure}' must be a whole number of steps from -4 to 4")

    def met(self, values: Array) -> Array:
        return (self.at_least <= values) & (values <= self.at_most)

    def __str__(self) -> str:
        low, high = f"at least {self.at_least:.3g}", f"at most {self.at_most:.3g}"
        return f"{self.measure} " + " and ".join(
            [low] * (self.at_least > -inf) + [high] * (self.at_most < inf)
        )


@dataclass(frozen=True)
class Schema:
    """Whatever is left as None is inherited through `is_a`, or else learned. An empty text or list is none.

    A name that is not a labelled class is a scene if others are `part_of` it, and otherwise a general class.
    """

    name: str
    is_a: str | None = None
    part_of: str | None = None
    key: Sequence[Evidence] | None = None
    secondary: Sequence[Evidence] | None = None
    sources: Sequence[str] | None = None  # the further sources that it calls

    def __post_init__(self) -> None:
        if not self.name or not all(isinstance(v, str | None) for v in (self.name, self.is_a, self.part_of)):
            raise InputError(f"the name, is_a and part_of of schema '{self.name}' must each be one name")
        for name, kind in (("key", Evidence), ("secondary", Evidence), ("sources", str)):
            given = getattr(self, name)
            if given is not None:
                if not isinstance(given, list | tuple) or not all(isinstance(item, kind) for item in given):
                    things = "names" if kind is str else "tests of evidence"
                    raise InputError(f"'{name}' of schema '{self.name}' must be a list of {things}")
                object.__setattr__(self, name, tuple(given))

    def over(self, other: "Schema") -> "Schema":
        """With what it leaves open taken from `other`."""
        return replace(other, **{name: value for name, value in vars(self).items() if value is not None})

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Schema":
        given = _known_fields(cls, document)
        for name in ("key", "secondary"):
            if isinstance(given.get(name), list):
                given[name] = [Evidence(**_NO_MEASURE | _known_fields(Evidence, t)) for t in given[name]]
        return cls(**given)


def _known_fields(kind: type, document: Any) -> dict[str, Any]:
    if not isinstance(document, Mapping):
        raise InputError(f'{document!r} must be a table, such as {{ measure = "area", at_least = 0.01 }}')
    names = [field.name for field in fields(kind)]
    for name in sorted(document.keys() - set(names)):
        raise unknown(name, f"a setting of {kind.__name__.lower()}", names)
    return dict(document)


class Hierarchy(Mapping[str, Schema]):
    """Every schema by name, complete: what was `written`, then what is inherited, then what was `learned`."""

    def __init__(
        self, classes: Sequence[str], written: Iterable[Schema] = (), learned: Iterable[Schema] = ()
    ):
        self.classes, self.written, self.learned = tuple(classes), tuple(written), tuple(learned)
        own = {schema.name: schema for schema in self.written}
        if len(own) < len(self.written) or len(own) > MAX_SCHEMAS:
            raise InputError(f"write each schema once, and at most {MAX_SCHEMAS} of them")
        self._schemas = own
        named = {name for schema in self.written for name in (schema.is_a, schema.part_of) if name}
        for name in sorted(own.keys() - named - set(classes)):
            raise unknown(name, "a labelled class, nor named by any is_a or part_of", [*classes, *named])
        for name in sorted(named - own.keys() - set(classes)):
            for likely in get_close_matches(name.lower(), classes, 1, 0.85):
                raise InputError(
                    f"'{name}' is not a class; did you mean '{likely}'? If not, give it a schema"
                )
        complete = {}
        for name in [*classes, *sorted(named)]:
            schema = own.get(name, Schema(name))
            for kind in self.chain(name, "is_a"):
                schema = schema.over(replace(own.get(kind, Schema(kind)), is_a=None))
            complete[name] = schema
        self._schemas = complete
        for guess in self.learned:
            if guess.part_of and guess.name in [guess.part_of, *self.chain(guess.part_of, "part_of")]:
                guess = replace(guess, part_of=None)  # the user has turned this pair round
            complete[guess.name] = complete[guess.name].over(guess)
            if whole := complete[guess.name].part_of:
                complete.setdefault(whole, Schema(whole))
        for name in complete:
            self.chain(name, "part_of")

    def __getitem__(self, name: str) -> Schema:
        return self._schemas[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)

    def chain(self, name: str, link: str) -> list[str]:
        """The schemas above one, nearest first, by "is_a" or by "part_of"."""
        path = [name]
        while above := getattr(self._schemas.get(path[-1]), link, None):
            if above in path:
                raise InputError(f"{link} goes round in a circle ({', '.join([*path, above])}); break it")
            path.append(above)
        return path[1:]

    def members(self, name: str) -> list[int]:
        """The labelled classes, by number, that are this schema or kinds of it."""
        return [n for n, other in enumerate(self.classes) if name in (other, *self.chain(other, "is_a"))]

    def scenes(self) -> list[str]:
        """The wholes that have no pixels but their parts', with sub-scenes before their scenes."""
        wholes = {whole for name in self.classes for whole in self.chain(name, "part_of")}
        scenes = [name for name in self if name in wholes and not self.members(name)]
        return sorted(scenes, key=lambda name: -len(self.chain(name, "part_of")))

    def predictors(self, name: str) -> list[int]:
        """The classes whose presence predicts this one: its whole, or the other parts of its scene."""
        whole = self[name].part_of
        if not whole:
            return []
        siblings = [n for n, other in enumerate(self.classes) if self[other].part_of == whole]
        return [n for n in self.members(whole) or siblings if self.classes[n] != name]

    def to_document(self) -> dict[str, Any]:
        schemas = {"written": list(map(asdict, self.written)), "learned": list(map(asdict, self.learned))}
        return {"classes": self.classes, **schemas}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Hierarchy":
        schemas = (map(Schema.from_document, document[part]) for part in ("written", "learned"))
        return cls(document["classes"], *schemas)

    def to_toml(self) -> str:
        """Text that `read_schemas` reads back, to be edited."""
        lines = []
        for schema in self.values():
            lines.append(f"[{_toml(schema.name)}]")
            settings = {name: value for name, value in vars(schema).items() if name != "name"}
            lines += [f"{name} = {_toml(value)}" for name, value in settings.items() if value is not None]
            lines.append("")
        return "\n".join(lines)


def _toml(value: Any) -> str:
    if isinstance(value, Evidence):
        given = [f for f in fields(value) if getattr(value, f.name) != f.default]
        return "{ " + ", ".join(f"{f.name} = {_toml(getattr(value, f.name))}" for f in given) + " }"
    if isinstance(value, tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


def read_schemas(path: PathLike) -> list[Schema]:
    """From TOML, with a table for each schema, or from a Python file, which is run and must set `SCHEMAS`."""
    with reading(path, "a schema file", 1 << 20) as file:
        if file.suffix.lower() == ".py":
            return _from_python(file)
        try:
            tables = tomllib.loads(file.read_text("utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"is not TOML ({error}); mend it") from error
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise InputError(f"'{name}' stands outside any schema; put a line such as [window] above it")
        return [Schema.from_document(table | {"name": name}) for name, table in tables.items()]


def _from_python(file: Path) -> list[Schema]:
    try:
        schemas = runpy.run_path(str(file)).get("SCHEMAS")
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"raised {type(error).__name__} ({error}); mend it") from error
    if not isinstance(schemas, list | tuple) or not all(isinstance(schema, Schema) for schema in schemas):
        raise InputError("must set SCHEMAS to a list of apercu.Schema")
    return list(schemas)


def as_schemas(given: PathLike | Iterable[Schema]) -> list[Schema]:
    schemas = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else read_schemas(given)
    )
    if not all(isinstance(schema, Schema) for schema in schemas):
        raise InputError("schemas must be a list of apercu.Schema, or the path of a schema file")
    return schemas
