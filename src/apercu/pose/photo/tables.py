"""Tables of named columns, as the photo sources pass them on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from apercu.arrays import Array

Columns = dict[str, Array]


def joined(tables: Sequence[Columns]) -> Columns:
    """The rows of all, in order."""
    return {name: np.concatenate([table[name] for table in tables]) for name in (tables[0] if tables else ())}


def from_rows(rows: Sequence[dict[str, Any]]) -> Columns:
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


def taken(table: Columns, rows: Array) -> Columns:
    return {name: column[rows] for name, column in table.items()}
