"""An object's colours, from its mesh or from the examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.geometry.vectors import f32
from apercu.pose.sense import View

BINS = 32  # of each of the two hues
_DARK = 16  # added to each channel, which turns dark and noisy pixels grey
_BLUR = np.exp(-0.5 * ((np.arange(BINS)[:, None] - np.arange(BINS)) / 1.3) ** 2)
_BLUR /= _BLUR[BINS // 2].sum()


@inline
def tone_of(red: float, green: float, blue: float) -> tuple[float, float, float]:
    """The shares of red and of blue, which shading leaves alone, and brightness from 0 to 1."""
    total = f32(red) + f32(green) + f32(blue) + f32(3 * _DARK)
    return (f32(red) + f32(_DARK)) / total, (f32(blue) + f32(_DARK)) / total, total / f32(3 * (255 + _DARK))


@inline
def hue_bin(red: float, blue: float) -> int:
    return int(red * f32(BINS)) * BINS + int(blue * f32(BINS))


@kernel
def tones_of(color: Array, stride: int) -> tuple[Array, Array]:
    """(cells, 3) tones and the hue bins of every `stride`-th pixel, each averaged with a neighbour."""
    height, width = color.shape[0], color.shape[1]
    down, across = (height + stride - 1) // stride, (width + stride - 1) // stride
    tones, bins = np.empty((down * across, 3), np.float32), np.empty(down * across, np.int32)
    for row in range(down):
        upper, lower = color[row * stride], color[min(row * stride + stride // 2, height - 1)]
        for column in range(across):
            a, b, cell = (
                np.uint64(column * stride),
                np.uint64(min(column * stride + stride // 2, width - 1)),
                np.uint64(row * across + column),
            )
            red, blue, bright = tone_of(
                f32(0.5) * (f32(upper[a, 0]) + f32(lower[b, 0])),
                f32(0.5) * (f32(upper[a, 1]) + f32(lower[b, 1])),
                f32(0.5) * (f32(upper[a, 2]) + f32(lower[b, 2])),
            )
            tones[cell, 0], tones[cell, 1], tones[cell, 2], bins[cell] = red, blue, bright, hue_bin(red, blue)
    return tones, bins


def hue_density(bins: Array, weights: Array | None = None) -> Array:
    counts = np.bincount(bins, weights, BINS * BINS).reshape(BINS, BINS)
    return (_BLUR @ counts @ _BLUR).ravel() / max(counts.sum(), 1e-30)


@dataclass(frozen=True, eq=False)
class Paint:
    tones: Array  # (samples, 3) float32, NaN where the colour is not known
    palette: Array  # the density of each hue bin
    likeness: Array  # of each hue bin: 0 if it is common on the object, falling to -4

    @classmethod
    def of(cls, look: Document) -> "Paint":
        tones, bins = tones_of(np.ascontiguousarray(look["colors"][None]), 1)
        known = look.get("painted", np.ones(len(tones), bool))
        tones[~known] = np.nan
        palette = hue_density(bins[known])
        likeness = np.log(0.02 + np.minimum(8 * palette / palette.max(), 0.98))
        return cls(tones, palette, likeness)


def mesh_colors(look: Document) -> Document:
    """One even colour is how a CAD program displays a part, not how the part looks."""
    colors = look["colors"]
    return {"colors": None if colors is None or len(np.unique(colors[:2000], axis=0)) <= 16 else colors}


def seen_colors(look: Document, diameter: float, shown: Sequence[tuple[View, Array]]) -> Document:
    """The mean colour of each surface sample, over the views and poses in which it shows."""
    samples = look["samples"].astype(float)
    totals, weights = np.zeros((len(samples), 3)), np.zeros(len(samples))
    for view, pose in shown:
        camera, depth, color = view.context.camera, view.context.depth, view.context.color
        points, normals = moved(pose, samples[:, :3]), samples[:, 3:] @ pose[:3, :3].T
        facing = -(points * normals).sum(1) / np.linalg.norm(points, axis=1)
        rows = np.flatnonzero((facing > 0.35) & (points[:, 2] > 0))
        u, v = (
            np.rint(camera.project(points[rows])).clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
        )
        near = (np.abs(depth[v, u] - points[rows, 2]) < 0.06 * diameter) & color[v, u].any(1)
        rows, u, v = rows[near], u[near], v[near]
        totals[rows] += facing[rows, None] * color[v, u]
        weights[rows] += facing[rows]
    painted = weights > 0
    if painted.mean() < 0.01:
        return {}
    return {
        "colors": np.rint(totals / np.maximum(weights, 1e-9)[:, None]).astype(np.uint8),
        "painted": painted,
    }


def painted_mesh(look: Document) -> Mesh:
    """The light mesh with the look's colours, for rendering; unseen parts take the nearest seen colour."""
    from scipy.spatial import cKDTree

    light = Mesh(**look["light"])
    if look["colors"] is None:
        return Mesh(light.vertices, light.faces)
    vertices, faces = light.vertices, light.faces
    if len(faces) < 1000:  # too few vertices to hold a print
        import trimesh

        vertices, faces = trimesh.remesh.subdivide_to_size(vertices, faces, light.diameter / 8, max_iter=12)
        vertices, faces = (vertices, faces) if len(faces) < 8000 else (light.vertices, light.faces)
    known = np.flatnonzero(look.get("painted", np.ones(len(look["colors"]), bool)))
    nearest = cKDTree(look["samples"][known, :3]).query(vertices, 4)[1]
    return Mesh(vertices, faces, colors=np.rint(look["colors"][known[nearest]].mean(1)).astype(np.uint8))
