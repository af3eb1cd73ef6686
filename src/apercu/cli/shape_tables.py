"""Classified shapes, as `classify` and the demo print them."""

from collections import Counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apercu.shape.analysis import Analysis

COLUMNS = ("class", "probability", "parts", "missing")


def facts_of(analysis: "Analysis") -> dict[str, Any]:
    return {
        "label": analysis.label,
        "confidence": analysis.confidence,
        "probabilities": dict(list(analysis.probabilities.items())[:10]),
        "evidence": analysis.evidence,
        "parts": {
            name: count
            for name, count in Counter(analysis.point_parts.tolist()).most_common()
            if name is not None
        },
        "cylinders": analysis.cylinders.to_document(),
        "missing": [vars(part) | {"cylinder": part.cylinder.to_document()} for part in analysis.missing],
    }


def cells(facts: dict[str, Any]) -> list[Any]:
    missing = [
        *dict.fromkeys("a piece" if part["name"] is None else part["name"] for part in facts["missing"])
    ]
    if facts["label"] is None:
        return ["none of these", None, None, None]
    return [facts["label"], round(facts["confidence"], 3), list(facts["parts"]), missing or None]
