"""Points as a table of text: XYZ, PTS, CSV and their kin."""

import re
from pathlib import Path

from apercu.errors import InputError
from apercu.io.files import require_whole
from apercu.io.formats import Stored
from apercu.io.formats.columns import cloud_of_unnamed
from apercu.io.formats.text import plain_text, rows_of, uncommented


def read(file: Path) -> Stored:
    text = uncommented(plain_text(file.read_bytes()))
    rows = rows_of(re.sub(rb"\A[A-Za-z].*", b"", text).replace(b",", b" "))
    if len(rows) and rows.lengths[0] == 1:
        require_whole(len(rows) - 1, int(rows.values[0]), "points")
        rows = rows.between(1, len(rows))
    if not len(rows):
        raise InputError("has no points; export it again")
    return Stored(cloud_of_unnamed(rows.table(rows.lengths[0], "point")))
