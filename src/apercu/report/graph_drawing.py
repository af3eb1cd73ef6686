"""A recognition graph as SVG: a box for each generator and its checks, and an arrow for each link."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

from apercu.engine.account import tree_lines
from apercu.engine.belief import probability
from apercu.engine.graph import Gate
from apercu.learning.strategy import Strategy

_LETTER, _LINE, _PAD, _GAP = 7.3, 17, 10, 46  # pixels, for a monospace font of 12
_FILLS = ("#ddf4ff", "#fff8c5", "#fbefff", "#ffebe9", "#fff1e5")


@dataclass(eq=False)
class _Box:
    lines: tuple[str, ...]  # the first is its title
    fill: str
    inputs: tuple["_Box", ...] = ()
    routes: list[int] = field(default_factory=list)  # that end here
    x: float = 0
    y: float = 0

    @property
    def rank(self) -> int:
        return 1 + max((box.rank for box in self.inputs), default=-1)

    @property
    def width(self) -> float:
        return _LETTER * max(map(len, self.lines)) + 2 * _PAD

    @property
    def height(self) -> float:
        return _LINE * len(self.lines) + 1.5 * _PAD


@dataclass(frozen=True)
class GraphDrawing:
    """A block of a page. `levels` names the level that each generator fills."""

    strategy: Strategy
    levels: Mapping[str, str]

    def _price(self, source: str) -> str:
        call, row = self.strategy.prices.get(source, (0, 0))
        parts = [f"{1e3 * call:.2f} ms"] * bool(call) + [f"{1e3 * row:.2g} ms a row"] * bool(row)
        return " + ".join(parts) or "no measured cost"

    def _boxes(self) -> list[_Box]:
        """Equal steps share a box, as do the batches of one route. The verdict is last."""
        graph, levels = self.strategy.graph, list(dict.fromkeys(self.levels.values()))
        boxes: dict[Any, _Box] = {}

        def box_of(gate: Gate) -> _Box:
            step = graph.steps[gate.step]
            inputs, level = tuple(map(box_of, step.inputs)), self.levels[step.generator]
            lines = (
                step.generator,
                f"makes: {level}",
                self._price(step.generator),
                *[f"keep {gate.keep} by {gate.selector}"] * bool(gate.selector),
                *tree_lines(gate.tree, {}),
            )
            fill = _FILLS[levels.index(level) % len(_FILLS)]
            return boxes.setdefault((lines, inputs), _Box(lines, fill, inputs))

        ends = [box_of(gate) for gate in graph.routes]
        for number, box in enumerate(ends):
            box.routes.append(number)
        lines = ["verdict"]
        for verdict in graph.verdicts:
            words = f"accept from {probability(verdict.accept):.2f}, by {', '.join(verdict.verifiers)}"
            lines += textwrap.wrap(words, 70, subsequent_indent="  ")
        lines.append(f"stop searching at {probability(graph.stop):.3f}")
        return [*boxes.values(), _Box(tuple(lines), "#dafbe1", tuple(dict.fromkeys(ends)))]

    def to_html(self, **_: Any) -> str:
        boxes = self._boxes()
        width, height = _laid_out(boxes)
        verdict, parts = boxes[-1], []
        for box in boxes:
            for place, source in enumerate(sorted(box.inputs, key=lambda source: source.x), 1):
                end = box.x + box.width * place / (len(box.inputs) + 1), box.y
                parts.append(_arrow((source.x + source.width / 2, source.y + source.height), end))
        for number, box in enumerate(verdict.inputs, 1):
            share = sum(self.strategy.ends[route] for route in box.routes)
            words = f"route {number}" + f" ({len(box.routes)} batches)" * (len(box.routes) > 1)
            parts.append(_text(box.x + 4, box.y + box.height + 15, f"{words} ends {share:.0%}", _ROUTE_STYLE))
        for box in boxes:
            bounds = f'x="{box.x:.0f}" y="{box.y:.0f}" width="{box.width:.0f}" height="{box.height:.0f}"'
            parts.append(f'<rect {bounds} rx="8" fill="{box.fill}" stroke="#8c959f"/>')
            for row, line in enumerate(box.lines):
                style = 'font-weight="bold"' if row == 0 else 'fill="#cf222e"' * line.endswith(": drop")
                parts.append(_text(box.x + _PAD, box.y + _PAD + 11 + row * _LINE, line, style))
        return (
            f'<div style="overflow-x: auto"><svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" '
            f'style="width: 100%; min-width: {0.7 * width:.0f}px; max-width: {width:.0f}px; '
            f'font: 12px monospace">{"".join(parts)}</svg></div>'
        )


_ROUTE_STYLE = 'fill="#0969da" font-weight="bold" stroke="white" stroke-width="4" paint-order="stroke"'


def _laid_out(boxes: list[_Box]) -> tuple[float, float]:
    """Each route ends in a column of its own, and a box stands in the column of the first that uses it."""
    verdict = boxes[-1]
    columns: list[list[_Box]] = []

    def place(box: _Box, column: list[_Box] | None) -> None:
        if not any(box in others for others in columns):
            if column is None:
                columns.append(column := [])
            column.append(box)
            for number, source in enumerate(box.inputs):
                place(source, None if number else column)

    for end in verdict.inputs:
        place(end, None)
    widths = [max(box.width for box in column) for column in columns]
    left, top = 2 + max(verdict.width - sum(widths) - _GAP / 2 * (len(widths) - 1), 0) / 2, 2.0
    for column, wide in zip(columns, widths, strict=True):
        for box in column:
            box.x = left + (wide - box.width) / 2
        left += wide + _GAP / 2
    for rank in range(verdict.rank + 1):
        row = [box for box in boxes if box.rank == rank]
        for box in row:
            box.y = top
        top += max(box.height for box in row) + _GAP
    verdict.x = max((sum(widths) + _GAP / 2 * (len(widths) - 1) - verdict.width) / 2, 0) + 2
    return max(left, verdict.width + 4), top - _GAP + 2


def _text(x: float, y: float, words: str, style: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style} style="white-space: pre">{escape(words)}</text>'


def _arrow(start: tuple[float, float], end: tuple[float, float]) -> str:
    """Straight down, and then curving across the last gap."""
    (x0, y0), (x1, y1) = start, end
    bend = max(y0, y1 - _GAP)
    curve = f"M{x0:g} {y0:g} V{bend:g} C{x0:g} {y1 - 10:g} {x1:g} {bend + 6:g} {x1:g} {y1 - 7:g}"
    head = f'<path d="M{x1:.0f} {y1:.0f} l-4 -8 h8 z" fill="#59636e"/>'
    return f'<path d="{curve}" fill="none" stroke="#59636e" stroke-width="1.4"/>{head}'
