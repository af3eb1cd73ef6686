"""The set-ups of a depth view: normals and patches for all objects, background and seeds for each."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, setup, shared_setup
from apercu.geometry.icp import WORK
from apercu.geometry.normals import DepthMap, depth_map, depth_noise
from apercu.geometry.patches import Regions, cell_surfaces, cells_across, convex_segments, flat_patches
from apercu.geometry.vectors import f32, u64
from apercu.pose.depth.paint import hue_density, tones_of

PIXELS = 320 * 240  # of the image that is searched, unless the object would be too small in it
LEAST_PIXELS = 13  # across the square that has the area of an object's outline
CLEAN, CLEAN_PIXELS = 0.007, 32  # under that noise, in diameters, finer pixels tell more
WIDE = 1.25  # diameters; a flat patch with a longer diagonal is background
_SIZE_STEP = 1.3  # that width is rounded up to a power of this, so that objects share the work


class Scene(NamedTuple):
    """A view as it bears on one object."""

    image: DepthMap  # with background, and whatever is already explained, negated
    patch_at: Array
    patch_cells: Array
    segment_at: Array
    segment_cells: Array
    planes: Array  # (n, 7) float32: centroid, normal and diagonal of the widest flat patches
    free_space: float  # float32 weight of a point before the depth: less where that space may be unscanned
    work: Array  # one WORK record, which is why a scene serves one thread


class Layout(NamedTuple):
    scene: Scene
    patches: Regions
    segments: Regions
    surfaces: Array
    free: Array  # whether each cell may start a search


@shared_setup
def noise(context: Context) -> tuple[float, float]:
    return depth_noise(context.depth)


@shared_setup
def patches(context: Context, stride: int) -> tuple[DepthMap, Array, Regions]:
    level, median_depth = noise(context)
    step = min(max(round(level * median_depth * context.camera.fx / stride), 1), 3)
    image = depth_map(context.depth, context.camera.intrinsics, level, stride=stride, step=step)
    surfaces = cell_surfaces(image)
    return image, surfaces, flat_patches(image, surfaces)


@shared_setup
def tones(context: Context, stride: int) -> tuple[Array, Array]:
    """Of each cell."""
    return tones_of(context.color, 2 * stride)


@setup
def stride_of(context: Context) -> int:
    stride = max(round(np.sqrt(context.depth.size / PIXELS)), 1)
    level, median_depth = noise(context)
    across = np.sqrt(context.target.area) * context.camera.fx / median_depth
    clean = level * median_depth**2 < CLEAN * context.model.diameter
    while stride > 1 and across < (CLEAN_PIXELS if clean else LEAST_PIXELS) * stride:
        stride //= 2
    return stride


def layout_of(context: Context) -> Layout:
    return layout(context, *_claimed(context))


def scene_of(context: Context) -> Scene:
    return layout_of(context).scene


def seeds_of(context: Context) -> tuple[Array, Array, float]:
    return seeds(context, *_claimed(context))


def _claimed(context: Context) -> list[int]:
    return context.claimed.ids.tolist() if context.claimed else []


def _diagonals(flat: Regions) -> Array:
    return np.sqrt(12) * np.hypot(flat.spreads[:, 0], flat.spreads[:, 1])


def _without(context: Context, stride: int, background: Array) -> tuple[DepthMap, Array, Regions]:
    image, surfaces, _ = patches(context, stride)
    marked, usable = _marked(image, surfaces, background)
    return image._replace(depth=marked), usable, convex_segments(image, surfaces, usable)


@shared_setup
def foreground(context: Context, stride: int, size_class: int) -> tuple[DepthMap, Array, Regions]:
    """What is left without the flat patches that are too wide for objects of one class of sizes."""
    flat = patches(context, stride)[2]
    return _without(context, stride, (_diagonals(flat) > _SIZE_STEP**size_class).take(flat.at))


@setup
def layout(context: Context, *claimed: int) -> Layout:
    from apercu.pose.depth.contest import claimed_cells

    stride, diameter = stride_of(context), context.model.diameter
    _, surfaces, flat = patches(context, stride)
    diagonals, size_class = _diagonals(flat), int(np.ceil(np.log(WIDE * diameter) / np.log(_SIZE_STEP)))
    image, usable, segments = foreground(context, stride, size_class)
    if claimed:
        background = (diagonals > _SIZE_STEP**size_class).take(flat.at) | claimed_cells(context)
        image, usable, segments = _without(context, stride, background)
    widest = np.flatnonzero((diagonals > 2.5 * diameter) & (flat.areas > 3 * context.target.area))
    widest = widest[np.argsort(-flat.cells[widest], kind="stable")[:4]]
    planes = np.hstack(
        [flat.frames[widest, :3, 3], flat.frames[widest, :3, 2], diagonals[widest, None]], dtype=np.float32
    )
    if context.mask is not None:
        usable = usable & context.mask[:: 2 * stride, :: 2 * stride].ravel()
    scene = Scene(
        image,
        flat.at,
        flat.cells,
        segments.at,
        segments.cells,
        planes,
        f32(1 if context.sees_free_space else 0.3),
        np.empty(1, WORK),
    )
    return Layout(scene, flat, segments, surfaces, usable)


@kernel
def _marked(image: DepthMap, surfaces: Array, background: Array) -> tuple[Array, Array]:
    """The depth with background negated, and the cells that are left. Specks in the background join it."""
    across = cells_across(image)
    usable, depth = np.zeros(len(surfaces), np.bool_), image.depth.copy()
    for cell in range(across, len(surfaces) - across):
        speck = (background[cell - 1] & background[cell + 1]) | (
            background[cell - across] & background[cell + across]
        )
        usable[cell] = (surfaces[cell, 2] > 0) & ~(background[cell] | speck)
    for row in range(image.height):
        own, cells = depth[row * image.width :], (row >> 1) * across
        for column in range(image.width):
            cell = u64(cells + (column >> 1))
            own[column] = (
                -own[column] if (background[cell] | (surfaces[cell, 2] > 0)) & ~usable[cell] else own[column]
            )
    return depth, usable


@setup
def seeds(context: Context, *claimed: int) -> tuple[Array, Array, float]:
    """The cells that may start a search, their running total of weight, and their area in objects.

    A cell's weight is its area, less in a segment that is too large or small to be the object, and more
    if its hue is commoner on the object than round it.
    """
    found, target, diameter = layout(context, *claimed), context.target, context.model.diameter
    image = found.scene.image
    near, far = 0.5 * diameter, np.sqrt(target.area) * image.intrinsics[0] / (0.4 * LEAST_PIXELS)
    far = min(far, np.sqrt(0.12 * diameter / max(image.noise, 1e-12)))
    if context.priors is not None and context.priors.distance is not None and context.sees_free_space:
        near, far = (
            max(near, 0.5 * context.priors.distance[0] - diameter),
            min(far, context.priors.distance[1] + diameter),
        )
    cells = np.flatnonzero(found.free)
    depth = found.surfaces[cells, 2]
    cells, depth = cells[kept := (near < depth) & (depth < far)], depth[kept]
    sizes = found.segments.areas / target.area
    fitness = np.sqrt(np.minimum(np.clip(sizes / 0.15, 0.05, 1), 1.5 / (sizes + 1e-9)))
    weights = depth * fitness[found.segments.at[cells]].astype(float)
    objects = float(weights @ depth) * 4 / image.intrinsics[0] ** 2 / target.area
    if {"color", "paint"} <= context.offers and len(cells):
        bins = tones(context, stride_of(context))[1][cells]
        odds = np.minimum(target.paint.palette / (hue_density(bins) + 1e-5), 10)[bins]
        weights *= 0.35 + 0.65 * odds / (odds.mean() + 1e-9)
    return cells, np.cumsum(weights), objects
