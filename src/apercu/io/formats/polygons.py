"""From a file's polygons to triangles, in the file's order."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.ears import ears
from apercu.geometry.poses import basis_around
from apercu.io.files import MAX_TRIANGLES, within_limit
from apercu.io.formats.text import runs

MAX_CONCAVE_CORNERS = 5000


@dataclass(frozen=True)
class Polygons:
    corners: Array  # the vertex at each corner, polygon after polygon
    sides: Array  # the number of corners of each polygon

    def triangles(self, vertices: Array) -> Array:
        """(m, 3) indices into `corners`. A polygon of n sides gives n - 2 triangles in a row."""
        if self.corners.size and not 0 <= self.corners.min() <= self.corners.max() < len(vertices):
            raise InputError(
                f"is cut off or damaged (a face refers to a vertex that is not among its {len(vertices):,}); "
                "copy or export it again"
            )
        counts = np.maximum(self.sides - 2, 0)
        within_limit(int(counts.sum()), MAX_TRIANGLES, "triangles")
        if (counts == 1).all():
            return np.arange(len(self.corners)).reshape(-1, 3)
        starts = np.cumsum(self.sides) - self.sides
        second = runs(starts + 1, counts)
        fans = np.stack([np.repeat(starts, counts), second, second + 1], axis=1)
        if counts.max() > 1 and np.isfinite(vertices).all():
            _mend_folded(fans, counts[counts > 0], vertices[self.corners])
        return fans


def _mend_folded(fans: Array, counts: Array, places: Array) -> None:
    """A fan over a concave polygon may fold over and cover what lies outside. Cuts those another way."""
    a, b, c = (places[corner] for corner in fans.T)
    areas, firsts = np.cross(b - a, c - a), np.cumsum(counts) - counts
    normals = np.add.reduceat(areas, firsts)
    facing = np.einsum("nd,nd->n", areas, np.repeat(normals, counts, axis=0))
    folded = np.minimum.reduceat(facing, firsts) < -1e-9 * (normals**2).sum(axis=1)
    quads = firsts[folded & (counts == 2)]
    fans[quads, 2] += 1  # the other diagonal
    fans[quads + 1, 0] += 1
    folded &= counts > 2
    for first, count, normal in zip(firsts[folded], counts[folded], normals[folded], strict=True):
        within_limit(count + 2, MAX_CONCAVE_CORNERS, "corners in one concave face")
        start = fans[first, 0]
        axes = basis_around(normal / np.linalg.norm(normal))
        flat = (places[start : start + count + 2] - places[start]) @ axes.T
        fans[first : first + count] = start + ears(flat[:, :2])
