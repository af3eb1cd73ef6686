"""What a model shows from each direction: points of its surface and of its outline."""

from typing import Any, NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Camera
from apercu.geometry.icp import BLOCK, POINTS, Record, put
from apercu.geometry.mesh import Mesh
from apercu.geometry.normals import DepthMap, depth_map, pixel_of, surface_at
from apercu.geometry.patches import cell_surfaces, flat_patches, one_region
from apercu.geometry.poses import basis_around, inverse, pose_from, sphere_directions
from apercu.geometry.render import render
from apercu.geometry.triples import dot, minus
from apercu.geometry.vectors import (
    Pose,
    along,
    f32,
    placed,
    pose_at,
    times,
    turned,
    unit,
    unturned,
    vector_at,
)

DENSE = 4 * POINTS  # surface samples of an aspect for the final polish
_CANVAS = 96
_DISTANCE = 6.0  # diameters
_GRID = 12  # cells on each side of zero in the table from a direction to its aspect


class Aspects(NamedTuple):
    """Any first few points of an aspect are evenly spread over it."""

    diameter: float  # float32
    nearest: Array  # the aspect for a direction towards the camera
    surfaces: Array  # BLOCK records, with normals as blurred as a sensor's
    rims: Array  # BLOCK records
    samples: Array  # (aspects, DENSE) the surface samples that these points are
    areas: Array  # of each outline with its narrow gaps closed, in square metres
    centroids: Array  # of each visible surface
    hull: Array  # (3, k) float32 extreme points
    ups: Array  # (3, k) float32 directions that point up when it rests
    inner: Array  # (aspects, POINTS) whether a surface point is clear of every depth edge


class Parts(NamedTuple):
    """Whole aspects and their larger flat patches, described as a scene's regions are."""

    frames: Array  # (n, 4, 4) model-from-region
    spreads: Array


@inline
def aspect_towards(aspects: Aspects, direction: tuple[float, float, float]) -> Any:
    x, y, z = unit(direction)
    if not abs(x) + abs(y) + abs(z) < 2:
        return 0
    return np.int64(
        aspects.nearest[int(_GRID * (x + 1) + 0.5), int(_GRID * (y + 1) + 0.5), int(_GRID * (z + 1) + 0.5)]
    )


@inline
def aspect_of(aspects: Aspects, pose: Pose) -> int:
    return aspect_towards(aspects, unturned(pose, times(-1, pose[3])))


@kernel
def outline_areas(aspects: Aspects, poses: Array) -> Array:
    areas = np.empty(len(poses), np.float32)
    for n in range(len(poses)):
        areas[n] = aspects.areas[aspect_of(aspects, pose_at(poses, n))]
    return areas


def aspects_of(
    mesh: Mesh, samples: Array, ups: Array, diameter: float, one_sided: bool, directions: int
) -> tuple[Aspects, Parts]:
    """`samples` are (n, 6) float32 points and normals of the true surface; `mesh` may be a lighter one."""
    radius = float(np.linalg.norm(mesh.extremes, axis=1).max())
    focal = 0.42 * _CANVAS * _DISTANCE * diameter / radius
    camera = Camera(fx=focal, fy=focal, cx=_CANVAS / 2, cy=_CANVAS / 2, width=_CANVAS, height=_CANVAS)
    eyes = sphere_directions(directions)
    poses = pose_from(basis_around(-eyes), (0, 0, _DISTANCE * diameter))
    rows, columns = np.divmod(np.arange(_CANVAS**2), _CANVAS)
    spread = np.argsort((0.7548776662 * columns + 0.5698402910 * rows) % 1)  # a low-discrepancy dither
    surfaces, rims = np.zeros((2, directions), BLOCK)
    chosen, pixels = np.zeros((directions, DENSE), np.uint16), np.zeros((directions, 2))
    inner = np.zeros((directions, POINTS), bool)
    centroids, frames, spreads = np.zeros((directions, 3), np.float32), [], []
    for number, pose in enumerate(poses):
        drawn = render(camera, [mesh], [pose]).depth
        image = depth_map(drawn, camera.intrinsics, 0.004 / (_DISTANCE**2 * diameter), step=2)
        pixels[number] = _sample(
            image, poses, number, samples, spread, surfaces, rims, chosen[number], inner[number]
        )
        cells = cell_surfaces(image)
        whole = one_region(image, cells)
        centroids[number] = (whole.frames[1, :3, 3] - pose[:3, 3]) @ pose[:3, :3]
        for regions in (whole, flat_patches(image, cells)) if number % 3 == 0 else (whole,):
            large = regions.cells > max(0.15 * whole.cells[1], 4)
            frames.append(inverse(pose) @ regions.frames[large])
            spreads.append(regions.spreads[large])
    # From behind, a one-sided scan shows nothing of use, and such a direction borrows its nearest neighbour.
    usable = np.flatnonzero(
        pixels[:, 1] >= (0.5 * pixels[:, 0] if one_sided else 0) + min(pixels[:, 1].max(), 8)
    )
    usable = usable if len(usable) else np.arange(directions)
    grid = np.moveaxis(np.mgrid[-_GRID : _GRID + 1, -_GRID : _GRID + 1, -_GRID : _GRID + 1], 0, -1).astype(
        np.float32
    )
    nearest = (grid @ eyes[usable].T.astype(np.float32)).argmax(-1).astype(np.int16)
    areas = (pixels[usable, int(one_sided)] * (_DISTANCE * diameter / focal) ** 2).astype(np.float32)
    hull = mesh.extremes[(sphere_directions(96) @ mesh.extremes.T).argmax(1)].T.astype(np.float32, order="C")
    aspects = Aspects(
        f32(diameter),
        nearest,
        surfaces[usable],
        rims[usable],
        chosen[usable],
        areas,
        centroids[usable],
        hull,
        ups.T.astype(np.float32, order="C"),
        inner[usable],
    )
    return aspects, Parts(np.concatenate(frames).astype(np.float32), np.concatenate(spreads))


@kernel
def _sample(
    image: DepthMap,
    poses: Array,
    number: int,
    samples: Array,
    spread: Array,
    surfaces: Array,
    rims: Array,
    chosen: Array,
    inner: Array,
) -> tuple[int, int]:
    """Fills in one aspect. Returns how many pixels the model covers, and about how many show its outside."""
    pose, sample_at, backs = (
        pose_at(poses, number),
        np.full(len(image.depth), -1),
        np.zeros(len(image.depth), np.bool_),
    )
    pitch = pose[3][2] / image.intrinsics[0]
    for n in range(len(samples)):
        point, normal = placed(pose, vector_at(samples, n, 0)), turned(pose, vector_at(samples, n, 3))
        column, row = pixel_of(image, point)
        pixel, facing = row * image.width + column, -dot(normal, point) / point[2]
        if abs(point[2] - image.depth[pixel]) * max(abs(facing), 0.25) < 0.9 * pitch:
            sample_at[pixel], backs[pixel] = (
                n if facing > 0.05 else sample_at[pixel],
                backs[pixel] or facing < 0,
            )
    covered = fronts = behind = rim_count = 0
    for pixel in spread:
        if image.depth[pixel] == 0:
            covered += _in_gap(image, pixel)
            continue
        covered, (row, column) = covered + 1, divmod(pixel, image.width)
        point, blurred = surface_at(image, column, row)
        if sample_at[pixel] >= 0:
            if fronts < POINTS:
                put(
                    surfaces[number], fronts, vector_at(samples, sample_at[pixel], 0), unturned(pose, blurred)
                )
                inner[fronts] = _clear_of_edges(image, column, row, 8 * pitch)
            if fronts < DENSE:
                chosen[fronts] = sample_at[pixel]
            fronts += 1
        behind += backs[pixel] and sample_at[pixel] < 0
        outwards = _outwards(image, column, row)
        if rim_count < POINTS and dot(outwards, outwards) > 0:
            edge = minus(along(point, 0.5 * pitch, outwards), pose[3])
            put(rims[number], rim_count, unturned(pose, edge), unturned(pose, outwards))
            rim_count += 1
    _repeat(surfaces[number], fronts)
    _repeat(rims[number], rim_count)
    for n in range(fronts, DENSE if fronts else 0):
        chosen[n] = chosen[n - fronts]
    for n in range(fronts, POINTS if fronts else 0):
        inner[n] = inner[n - fronts]
    return covered, covered * fronts // max(fronts + behind, 1)


@inline
def _outwards(image: DepthMap, column: int, row: int) -> tuple[float, float, float]:
    """The way out of the outline at a pixel on it, if that way is clear; or else zero."""
    pixel, none = row * image.width + column, (f32(0), f32(0), f32(0))
    if (
        min(
            image.depth[pixel - 1],
            image.depth[pixel + 1],
            image.depth[pixel - image.width],
            image.depth[pixel + image.width],
        )
        > 0
    ):
        return none
    outwards = none
    for down in range(max(-3, -row), min(4, image.height - row)):
        for across in range(max(-3, -column), min(4, image.width - column)):
            if image.depth[pixel + down * image.width + across] == 0 and down * down + across * across < 11:
                outwards = along(outwards, 1, (f32(across), f32(down), f32(0)))
    outwards = unit(outwards)
    for reach in (3.0, 6.0, 10.0):
        across = min(max(int(column + reach * outwards[0] + 0.5), 0), image.width - 1)
        if (
            image.depth[
                min(max(int(row + reach * outwards[1] + 0.5), 0), image.height - 1) * image.width + across
            ]
            > 0
        ):
            return none
    return outwards


@inline
def _in_gap(image: DepthMap, pixel: int) -> bool:
    """Whether an empty pixel lies in a hole or slit so narrow that a stereo camera would close it."""
    between = False
    for step in (1, image.width):
        before = after = False
        for reach in (2 * step, 4 * step, 7 * step):
            before |= image.depth[max(pixel - reach, 0)] > 0
            after |= image.depth[min(pixel + reach, len(image.depth) - 1)] > 0
        between |= before and after
    return between


@inline
def _clear_of_edges(image: DepthMap, column: int, row: int, jump: float) -> bool:
    pixel, clear = row * image.width + column, True
    for step in (3, 3 * image.width, 2 * image.width + 2, 2 * image.width - 2):
        before, after = (
            image.depth[max(pixel - step, 0)],
            image.depth[min(pixel + step, len(image.depth) - 1)],
        )
        clear = clear and abs(before + after - 2 * image.depth[pixel]) < jump
    return clear


@inline
def _repeat(block: Record, count: int) -> None:
    for n in range(count, POINTS if count else 0):
        k = n - count
        put(block, n, (block.x[k], block.y[k], block.z[k]), (block.nx[k], block.ny[k], block.nz[k]))
