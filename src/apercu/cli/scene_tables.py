"""An interpreted scene, as `interpret`, `explain` and the demo print it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from apercu.cli.printing import table_lines

if TYPE_CHECKING:
    from apercu.scene.result import Scene

MAX_ROWS = 25
_SHOWN = ("on", "inside", "hides")  # the relations that a table shows


def scene_lines(scene: "Scene") -> Iterator[str]:
    """A table of its largest hypotheses."""
    from apercu.report.scene_view import id_and_name

    rows, largest = [], sorted(scene.hypotheses, key=lambda found: -found.area)[:MAX_ROWS]
    for found in sorted(largest, key=lambda found: found.id):
        whole = None if found.whole is None else id_and_name(scene, found.whole)
        relations = [f"{how} {id_and_name(scene, other)}" for how, other in found.relations if how in _SHOWN]
        rows.append((found.id, found.name, str(found.belief), found.area, whole, relations[:3] or None))
    yield from table_lines(["id", "name", "belief", "pixels", "part of", "relations"], rows)
    if len(scene.hypotheses) > MAX_ROWS:
        yield f"and {len(scene.hypotheses) - MAX_ROWS} smaller ones, which --json lists"
