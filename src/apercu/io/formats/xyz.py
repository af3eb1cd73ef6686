"""Points as a table of text: XYZ, PTS, CSV and their kin."""

import csv
import io
import re
from pathlib import Path

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.io.files import require_whole
from apercu.io.formats import Stored
from apercu.io.formats.columns import PLACES, USEFUL, cloud_of, cloud_of_unnamed
from apercu.io.formats.text import is_number, plain_text, quoted, uncommented
from apercu.io.units import METRES_PER

_MAX_TITLE_LINES = 200
_MISSING = ("", "na", "n/a", "null")


def read(file: Path) -> Stored:
    titles, body = _parted(plain_text(file.read_bytes()))
    body = uncommented(body)
    first = body[: body.index(b"\n")].decode(errors="replace")
    separator = _separator(first)
    fields = _fields(first, separator)
    names, unit = _heading(titles, len(fields))
    wanted = [i for i, name in enumerate(names) if name in USEFUL]
    if not names:
        wanted = [i for i, field in enumerate(fields) if _is_numeric(field)]
        if len(wanted) < 3 or not all(map(_is_numeric, fields[:3])):
            raise InputError(
                f"does not start the line {quoted(first.encode())} with x, y and z; add a heading"
            )
    body, promised = _without_counts(titles, body)
    if separator != "," and b"," in body:
        body = _with_decimal_points(body, separator)
    table = _table(body, separator, wanted, len(fields), titles)
    require_whole(len(table), promised, "points")
    if names:
        cloud = cloud_of({names[i]: column for i, column in zip(wanted, table.T, strict=True)})
        return Stored(cloud, (unit, unit, unit) if unit else None)
    if table.shape[1] > 3 and len(table) > 2 and table[0, 0] % 1 == 0 and (np.diff(table[:, 0]) == 1).all():
        raise InputError("seems to start each line with the point's number; add a heading such as 'id,x,y,z'")
    return Stored(cloud_of_unnamed(table))


def _separator(line: str) -> str | None:
    """The one that yields most numbers. None stands for any run of blanks."""
    marks = [*(mark for mark in ";|\t," if mark in line), None]
    return max(marks, key=lambda mark: sum(map(_is_numeric, _fields(line, mark))))


def _fields(line: str, separator: str | None) -> list[str]:
    line = line.partition("#")[0]
    if separator is None:
        return [field.strip('"') for field in line.split()]
    fields = [
        field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]
    return fields[:-1] if fields and not fields[-1] else fields  # some end each line with a separator


def _is_numeric(field: str) -> bool:
    """Commas between digits pass here, whether decimal or grouping, and are judged later."""
    return is_number(re.sub(r"(?<=\d),(?=\d)", "", field))


def _parted(text: bytes) -> tuple[list[str], bytes]:
    """The lines above the first point, and the rest."""
    titles: list[str] = []
    start, is_named = 0, False
    while start < len(text) and len(titles) < _MAX_TITLE_LINES:
        end = text.index(b"\n", start) + 1
        line = text[start : min(end, start + 10_000)].decode(errors="replace").strip()
        bare = uncommented(line.encode()).decode()
        numbers = [_is_numeric(field) for field in _fields(bare, _separator(bare))]
        # A first point with a bad value must not pass for a title.
        is_point = any(numbers) and len(numbers) >= 3 and (is_named or sum(numbers) > 0.65 * len(numbers))
        if re.match(r",?0,1,2(,3(,4(,5)?)?)?$", line) and not titles and b"." in text[end : end + 100]:
            line, is_point = line.replace("0,1,2", "x,y,z"), False  # pandas' names for unnamed columns
        if is_point and not line.startswith("//"):
            return titles, text[start:]
        titles.append(line)
        is_named = is_named or bool(_heading([line], 0)[0])
        start = end
    raise InputError("is not a table of points (no line has plain numbers for x, y and z); check it")


def _heading(titles: list[str], width: int) -> tuple[list[str], float | None]:
    """The columns' names and the metres in their unit, where a line above the points gives them."""
    for title in reversed(titles):
        line = title.lower().lstrip("/#% ")
        marks = [mark for mark in ";|,\t" if mark in line]
        labels = _fields(line, marks[0]) if marks else re.findall(r'[^\s"(\[]+(?:\s*[(\[].*?[)\]])?', line)
        parts = [re.fullmatch(r"(.*?)(?:\s*[(\[](.*)[)\]]|_(m|cm|mm|ft))?", label) for label in labels]
        names = [re.sub(r"[\s.:-]+", "_", part[1]) if part else "" for part in parts]
        for place in map(str.split, PLACES):
            if not set(place) <= set(names):
                continue
            if any(names.count(name) > 1 for name in place):
                raise InputError(f"has two columns of one name in {quoted(title.encode())}; rename one")
            units = {
                part[2] or part[3] for part, name in zip(parts, names, strict=True) if part and name in place
            }
            unit = METRES_PER.get(units.pop()) if len(units) == 1 else None
            if len(names) == width - 1 and title.startswith('"'):
                names.insert(0, "")  # R leaves its column of row names without a heading
            return names, unit
    last = next((title for title in reversed(titles) if title.strip(",;|\t ")), "")
    if width > 3 and not last.startswith(("#", "//")) and len(_fields(last, _separator(last))) == width:
        raise InputError(f"has no x, y and z in its heading {quoted(last.encode())}; name the columns so")
    return [], None


def _without_counts(titles: list[str], body: bytes) -> tuple[bytes, int]:
    """PTS puts the number of points above each scan."""
    counts = [int(title) for title in titles if re.fullmatch(r"[0-9]{1,12}", title)][-1:]
    if counts:
        parts = re.split(rb"\n *(\d+) *(?=\n)", body)
        body, counts = b"".join(parts[::2]), [*counts, *map(int, parts[1::2])]
    return body, sum(counts)


def _with_decimal_points(body: bytes, separator: str | None) -> bytes:
    grouped = re.search(rb"\d,\d{3}[.,]\d|\d\.\d{3},\d", body[: 1 << 16])
    is_plainly_decimal = separator == ";" or re.search(rb"(\d{4}|\b0),\d|,(\d{1,2}|\d{4,})\b", body)
    if grouped or (not is_plainly_decimal and re.search(rb"\d,\d", body)):
        raise InputError("has commas that may part thousands; save it with decimal points and no grouping")
    return body.replace(b",", b".")


def _table(body: bytes, separator: str | None, wanted: list[int], width: int, titles: list[str]) -> Array:
    def load(text: bytes) -> Array:
        options = {"delimiter": separator, "quotechar": '"', "encoding": "latin-1"}
        return np.loadtxt(io.BytesIO(text), usecols=wanted, ndmin=2, **options)  # type: ignore[call-overload]

    last = body[-10_000:].rstrip().rpartition(b"\n")[2].decode(errors="replace")
    found = _fields(last, separator)
    if found and all(map(_is_numeric, found)) and len(found) < width - 1:
        raise InputError(f"is cut off (its last line has {len(found)} of {width} numbers); copy it again")
    try:
        table = load(body)
        if b'"' not in body or len(table) == body.count(b"\n"):  # else a stray quote may have hidden lines
            return table
    except ValueError:
        pass
    return load(b"\n".join(_tidy_lines(body, separator, wanted, set(titles))))


def _tidy_lines(body: bytes, separator: str | None, wanted: list[int], titles: set[str]) -> list[bytes]:
    """The slow way, for empty rows, empty cells and repeated headings, and to name a fault."""
    lines = []
    for raw in body.split(b"\n"):
        line = raw.decode(errors="replace")
        fields = _fields(line, separator)
        if not any(fields) or line.strip() in titles or line.lstrip().startswith("//"):
            continue
        fields += [""] * line.rstrip(" ").endswith(separator or "\n")
        if len(fields) <= wanted[-1]:
            raise InputError(f"is cut off or damaged (the line {quoted(raw)} has too few columns); mend it")
        cells = ["0"] * (wanted[-1] + 1)
        for i in wanted:
            cells[i] = "nan" if fields[i].lower() in _MISSING else fields[i]
            if not is_number(cells[i].encode()) or "_" in cells[i]:
                raise InputError(
                    f"has {quoted(cells[i].encode())} for a number, in the line {quoted(raw)}; mend it"
                )
        lines.append((separator or " ").join(cells).encode())
    return lines
