"""Shapes coloured by part: as a mesh or cloud to save, and as an offline 3D page."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.geometry.solids import joined
from apercu.report.page import Section, Table, figure_text, write_page
from apercu.shape.analysis import Analysis
from apercu.shape.compound import Compound
from apercu.shape.given import Given

PALETTE = np.array(
    [
        *[(68, 119, 170), (238, 102, 119), (34, 136, 51), (204, 187, 68), (102, 204, 238), (170, 51, 119)],
        *[(238, 119, 51), (0, 153, 136), (51, 34, 136), (136, 34, 85), (153, 153, 51), (221, 170, 204)],
    ],
    np.uint8,
)
GREY = np.array([187, 187, 187], np.uint8)  # of what is missing or unnamed
MOST_POINTS = 20_000  # in a page
CYLINDER_COLUMNS = ("part", "length", "width", "height", "wall", "angle to primary")


def cylinder_rows(cylinders: Compound) -> list[tuple[Any, ...]]:
    angles = np.degrees(np.arcsin([min(relations.axis_sine, 1) for relations in cylinders.relations()]))
    return [
        (name, part.length, *part.sides.tolist(), part.wall or None, round(angle))
        for name, part, angle in zip(_names(cylinders), cylinders, angles, strict=True)
    ]


def _names(cylinders: Compound) -> list[Any]:
    return [f"part {number}" if part.name is None else part.name for number, part in enumerate(cylinders, 1)]


def _colors(names: Iterable[Any]) -> dict[Any, Array]:
    distinct = sorted(set(names) - {None}, key=str)
    return {name: PALETTE[number % len(PALETTE)] for number, name in enumerate(distinct)} | {None: GREY}


def _painted(mesh: Mesh, color: Array) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces, colors=np.tile(color, (len(mesh.vertices), 1)))


def colored_cylinders(cylinders: Compound) -> Mesh:
    colors = _colors(names := _names(cylinders))
    return joined([_painted(part.mesh(), colors[name]) for part, name in zip(cylinders, names, strict=True)])


def colored_parts(analysis: Analysis) -> Mesh | Cloud:
    """The given shape in its own order, coloured by part, and then the missing parts in grey."""
    colors = _colors(names := analysis.point_parts.tolist())
    row = {name: number for number, name in enumerate(colors)}
    each = np.array(list(colors.values()))[np.fromiter(map(row.__getitem__, names), int, len(names))]
    missing = [_painted(part.cylinder.mesh(), GREY) for part in analysis.missing]
    given = Given(analysis.shape)
    if given.has_faces:
        vertex_colors = np.tile(GREY, (len(analysis.shape.vertices), 1))
        vertex_colors[analysis.shape.faces] = each[:, None]
        return joined([Mesh(analysis.shape.vertices, analysis.shape.faces, colors=vertex_colors), *missing])
    if not missing:
        return Cloud(given.places(), each)
    added = joined(missing).sample(len(each) // 4 + 200, np.random.default_rng(0))[0].points
    return Cloud(np.vstack([given.places(), added]), np.vstack([each, np.tile(GREY, (len(added), 1))]))


def _figure(shape: Any, parts: Array | None, cylinders: Compound, missing: Sequence[Any] = ()) -> Any:
    import plotly.graph_objects as go

    origin, places = cylinders.primary.centre, Given(shape).places()  # browsers draw in single precision
    rows = np.flatnonzero(np.isfinite(places).all(axis=1))
    rows = rows[:: len(rows) // MOST_POINTS + 1]
    point_names = [None] * len(rows) if parts is None else parts[rows].tolist()
    colors = _colors([*point_names, *_names(cylinders)])

    def drawn(kind: Any, points: Array, label: str, **style: Any) -> Any:
        x, y, z = (points - origin).T.astype(np.float32)
        return kind(x=x, y=y, z=z, name=figure_text(label), showlegend=True, hoverinfo="name", **style)

    def solid(mesh: Mesh, label: str, color: Array, opacity: float) -> Any:
        corners = dict(zip("ijk", mesh.faces.T, strict=True))
        return drawn(
            go.Mesh3d, mesh.vertices, label, color=f"rgb{tuple(color.tolist())}", opacity=opacity, **corners
        )

    traces = []
    for name in dict.fromkeys(point_names):
        marker = {"size": 1.5, "color": f"rgb{tuple(colors[name].tolist())}"}
        own = rows[[other == name for other in point_names]]
        traces.append(
            drawn(
                go.Scatter3d,
                places[own],
                "points" if name is None else str(name),
                mode="markers",
                marker=marker,
            )
        )
    traces += [
        solid(p.mesh(), f"{name} (cylinder)", colors[name], 0.45)
        for p, name in zip(cylinders, _names(cylinders), strict=True)
    ]
    traces += [solid(part.cylinder.mesh(), f"{part.name or 'part'} (missing)", GREY, 0.8) for part in missing]
    scene = {"aspectmode": "data"} | {f"{axis}axis": {"visible": False} for axis in "xyz"}
    return go.Figure(
        traces,
        {
            "scene": scene,
            "height": 560,
            "margin": dict.fromkeys("lrtb", 0),
            "legend": {"itemsizing": "constant"},
        },
    )


def write_description_page(path: PathLike, title: str, shape: Any, cylinders: Compound) -> None:
    blocks = [_figure(shape, None, cylinders), Table(CYLINDER_COLUMNS, cylinder_rows(cylinders))]
    write_page(path, title, [Section("Cylinders", blocks)])


def write_analysis_page(path: PathLike, title: str, analyses: Sequence[tuple[str, Analysis]]) -> None:
    sections = []
    for name, analysis in analyses:
        rivals = [
            label
            for label in analysis.probabilities
            if all(label in odds for odds in analysis.evidence.values())
        ]
        blocks = [
            _figure(analysis.shape, analysis.point_parts, analysis.cylinders, analysis.missing),
            Table(
                ["class", "probability", *(f"log odds by {source}" for source in analysis.evidence)],
                [
                    (c, analysis.probabilities[c], *(odds[c] for odds in analysis.evidence.values()))
                    for c in rivals
                ],
            ),
            Table(CYLINDER_COLUMNS, cylinder_rows(analysis.cylinders)),
        ]
        if analysis.missing:
            blocks.append(
                Table(["missing", "probability"], [(p.name, p.probability) for p in analysis.missing])
            )
        sections.append(
            Section(f"{name}: {'none of these' if analysis.label is None else analysis.label}", blocks)
        )
    write_page(path, title, sections)
