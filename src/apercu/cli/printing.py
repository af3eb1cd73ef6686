"""Results go to standard output, as tables or JSON. Notes go to standard error. Users' text stays text."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, TextIO


def printable(text: Any) -> str:
    """One line, in which a terminal finds no control codes."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def _print(line: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(*lines: str) -> None:
    """Lines of the result, or an empty one."""
    _print("\n".join(map(printable, lines)), sys.stdout)


def note(text: str) -> None:
    """A line that is no part of the result, such as a warning."""
    _print(printable(text), sys.stderr)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def print_json(value: Any) -> None:
    """Strict JSON on one line. Arrays become lists; NaN and infinity become null."""
    print(json.dumps(_plain(value), allow_nan=False))


def shown(value: Any, digits: int = 4) -> str:
    """A value as a table shows it."""
    value = _plain(value)
    if isinstance(value, list):
        return ", ".join(f"({shown(v, digits)})" if isinstance(v, list) else shown(v, digits) for v in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{digits}g}" if abs(value) < 10**digits - 1 else f"{value:.0f}"
    return "-" if value is None else printable(value)


def print_table(columns: Sequence[str] | None, rows: Iterable[Sequence[Any]], *, digits: int = 4) -> None:
    say(*table_lines(columns, rows, digits=digits))


def table_lines(
    columns: Sequence[str] | None, rows: Iterable[Sequence[Any]], *, digits: int = 4
) -> Iterator[str]:
    """Aligned columns, under a heading unless `columns` is None. Columns of numbers align to the right."""
    rows = list(rows)
    cells = [[shown(value, digits) for value in row] for row in ([columns, *rows] if columns else rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [all(row[i] is None or isinstance(row[i], Real) for row in rows) for i in range(len(widths))]
    for line in cells:
        padded = zip(line, widths, numeric, strict=True)
        yield "  ".join(cell.rjust(n) if right else cell.ljust(n) for cell, n, right in padded).rstrip()
