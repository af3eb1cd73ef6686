"""Points in space, with what a scanner recorded beside them."""

from dataclasses import dataclass

from apercu.arrays import Array, checked, checked_colors


@dataclass(frozen=True, eq=False)
class Cloud:
    """(n, 3) float64 points, NaN allowed, with optional RGB colours and normals for each."""

    points: Array
    colors: Array | None = None
    normals: Array | None = None
    viewpoint: Array | None = None  # where the sensor stood, if known

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", checked(self.points, "points", (None, 3)))
        count = len(self.points)
        if self.colors is not None:
            object.__setattr__(self, "colors", checked_colors(self.colors, "colors", (count,)))
        if self.normals is not None:
            object.__setattr__(self, "normals", checked(self.normals, "normals", (count, 3)))
        if self.viewpoint is not None:
            object.__setattr__(self, "viewpoint", checked(self.viewpoint, "viewpoint", (3,)))

    def __repr__(self) -> str:
        extras = [name for name in ("colors", "normals", "viewpoint") if getattr(self, name) is not None]
        return f"Cloud({', '.join([f'{len(self.points)} points', *extras])})"
