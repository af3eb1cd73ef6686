"""Many small records as a few long columns, so that a file of a thousand classes has few arrays to open."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, islice
from math import prod
from typing import Any

import numpy as np

Record = Mapping[str, Any]


def to_columns(records: Sequence[Record]) -> dict[str, Any]:
    """The records have the same keys. A value is plain, an array or None, or a list of further records."""
    return {key: _column([record[key] for record in records]) for key in (records[0] if records else ())}


def from_columns(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The records again. Their arrays are views of the columns."""
    rows = zip(*map(_values, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _column(values: list[Any]) -> dict[str, Any]:
    if arrays := [value.ravel() for value in values if isinstance(value, np.ndarray)]:
        shapes = [None if value is None else value.shape for value in values]
        kinds = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
        return {
            "numbers": np.concatenate(arrays),
            "shapes": [*kinds],
            "of": np.array([*map(kinds.get, shapes)]),
        }
    if any(isinstance(value, list) and value and isinstance(value[0], dict) for value in values):
        records = [record for value in values for record in value]
        return {"records": to_columns(records), "counts": np.array([*map(len, values)])}
    return {"plain": values}


def _values(column: Mapping[str, Any]) -> list[Any]:
    if "plain" in column:
        return column["plain"]
    if "records" in column:
        records = iter(from_columns(column["records"]))
        return [list(islice(records, count)) for count in column["counts"].tolist()]
    shapes = [column["shapes"][kind] for kind in column["of"].tolist()]
    ends = [0, *accumulate(0 if shape is None else prod(shape) for shape in shapes)]
    return [
        None if shape is None else column["numbers"][start:end].reshape(shape)
        for shape, start, end in zip(shapes, ends, ends[1:], strict=False)
    ]


def by_label(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The record of each class. The first release saved them one by one, under "classes"."""
    if "classes" in saved:
        return saved["classes"]
    return dict(zip(saved["labels"], from_columns(saved["columns"]), strict=True))


def labelled(records: Mapping[str, Record]) -> dict[str, Any]:
    """What `by_label` reads."""
    return {"labels": list(records), "columns": to_columns(list(records.values()))}
