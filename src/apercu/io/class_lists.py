"""Lists of classes: the name of each number or colour in a mask."""

import csv
import re
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.errors import InputError
from apercu.io.files import parsed_json, reading

Code = int | tuple[int, int, int]
_Entries = list[tuple[str, Code | None]]

_COLUMNS = {
    "name": ("name", "names", "class", "classes", "label", "labels", "class name", "label name", "category"),
    "number": ("id", "index", "value", "number", "class id", "label id"),
    "colour": ("color", "colour", "hex", "rgb"),
    **{hue: (hue, hue[0]) for hue in ("red", "green", "blue")},
}
_GAP = r"[\s,;:=]+"
_CODE = rf"(?P<code>\d+{_GAP}\d+{_GAP}\d+|#[0-9a-fA-F]{{6}}|\d+)"
_MAX_LINE = 300


def read_classes(path: PathLike) -> dict[Code, str]:
    """JSON holds a list of names, or maps names to numbers or colours.

    Text is a table with headings, or has a class a line: its name, alone or beside a number or a colour.
    """
    with reading(path, "a list of classes", 1 << 18) as file:
        text = file.read_text("utf-8-sig")
        if file.suffix.lower() == ".json":
            entries = _from_json(parsed_json(text))
        else:
            lines = [line[:_MAX_LINE] for line in text.splitlines() if line.strip(" \t,;")]
            entries = _from_table(lines) or _from_lines(lines)
        if all(code is None for _, code in entries):
            names = [name for name, _ in entries if name != "__ignore__"]  # LabelMe's, which it numbers -1
            entries = list(zip(names, range(len(names)), strict=True))
        classes: dict[Code, str] = {}
        for name, code in entries:
            if not name or code is None or code in classes:
                raise InputError(
                    f"must give each class a name and a colour or number of its own; see '{name}'"
                )
            classes[code] = name
        if not classes:
            raise InputError("names no class; list them")
        return classes


def _code(name: str, value: Any) -> Code:
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        value = list(bytes.fromhex(value[1:]))
    elif isinstance(value, str) and re.fullmatch(rf"\d+(\.0*)?({_GAP}\d+(\.0*)?)*", value.strip("()[] ")):
        value = [int(number) for number in re.findall(r"(\d+)(?:\.0*)?", value)]
        value = value[0] if len(value) == 1 else value
    if isinstance(value, list) and len(value) == 3 and all(part in range(256) for part in value):
        return int(value[0]), int(value[1]), int(value[2])
    if isinstance(value, int):
        return value
    raise InputError(f"gives '{name}' {value!r}; write a whole number, three from 0 to 255, or #rrggbb")


def _from_json(document: Any) -> _Entries:
    if isinstance(document, list) and all(isinstance(name, str) for name in document):
        return [(name, None) for name in document]
    if not isinstance(document, dict):
        raise InputError('must be a list of names, or like {"sky": 0} or {"sky": [70, 130, 180]}')
    if all(key.isdecimal() and isinstance(name, str) for key, name in document.items()):
        return [(name, int(key)) for key, name in document.items()]
    return [(name, _code(name, value)) for name, value in document.items()]


def _from_table(lines: list[str]) -> _Entries:
    """Under a row of headings, if one is near the top. A class may have both a number and a colour."""
    for start, line in enumerate(lines[:5]):
        separator = max(",;\t|", key=line.count)
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        ]
        headings = [cell.lower().replace("_", " ") for cell in rows[0]]
        at = {
            column: headings.index(word)
            for column, words in _COLUMNS.items()
            for word in words[::-1]
            if word in headings
        }
        if "name" not in at or (start and len(at) == 1):
            continue
        groups = [
            group for group in (["number"], ["colour"], ["red", "green", "blue"]) if at.keys() >= set(group)
        ]
        if len(headings) > 1 and not groups:
            raise InputError("has no column of numbers or colours; head one id, color, or three r, g and b")
        entries: _Entries = []
        for row in (row + [""] * len(headings) for row in rows[1:]):
            name = row[at["name"]]
            codes = [
                _code(name, " ".join(row[at[column]] or "nothing" for column in group)) for group in groups
            ]
            entries += [(name, code) for code in codes] or [(name, None)]
        return entries
    return []


def _from_lines(lines: list[str]) -> _Entries:
    lines = [line.replace('"', "").strip().strip(",;:") for line in lines]
    lines = [line for line in lines if not line.startswith("#") or re.match(r"#[0-9a-fA-F]{6}\b", line)]
    forms = rf"{_CODE}{_GAP}(?P<name>\D.*)", rf"(?P<name>.*?){_GAP}{_CODE}"
    matches = [re.fullmatch(forms[0], line) or re.fullmatch(forms[1], line) for line in lines]
    names = [match["name"] if match else line for match, line in zip(matches, lines, strict=True)]
    for line in (line for line, name in zip(lines, names, strict=True) if re.search(r"[,;\t]\s*[\d#]", name)):
        raise InputError(
            f"has more than a name and one colour or number in '{line}'; add headings: name,r,g,b"
        )
    if all(matches) and len(set(names)) == len(names):
        return [(match["name"], _code(match["name"], match["code"])) for match in matches if match]
    if all(not match or re.fullmatch(r"\D+ \d+", match[0]) for match in matches):  # such as "lane 2"
        return [(line, None) for line in lines]
    return [(name, match and _code(name, match["code"])) for match, name in zip(matches, names, strict=True)]
