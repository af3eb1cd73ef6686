"""The surfaces of a depth frame that bear things, and the lumps of points that stand on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.geometry.normals import DepthMap, depth_map, depth_noise
from apercu.geometry.patches import cell_surfaces, flat_patches
from apercu.geometry.poses import basis_around

WORKING_PIXELS = 640 * 480
MIN_PLANE = 0.03  # share of the frame
MIN_EXTENT = 0.12  # its area over the square of its distance
MAX_SEEDS = 16
PARALLEL = np.cos(np.radians(12))


@dataclass(frozen=True)
class Cells:
    """The frame on a coarser grid, in one flat run."""

    image: DepthMap
    surfaces: Array
    shape: tuple[int, int]
    stride: int  # pixels a cell
    distance: float  # the median depth
    noise: float  # at 1 m

    @property
    def points(self) -> Array:
        return self.surfaces[:, :3]

    @property
    def normals(self) -> Array:
        return self.surfaces[:, 3:]

    @cached_property
    def slack(self) -> Array:
        """How far each point may lie from its true surface."""
        depth = self.surfaces[:, 2]
        return 0.004 * depth + 2 * self.noise * depth**2

    def of_mask(self, mask: Array) -> Array:
        return mask[:: self.stride, :: self.stride].ravel()

    def components(self, chosen: Array) -> tuple[Array, Array]:
        """The connected run that each chosen cell is in, from 1, and OpenCV's statistics of each."""
        _, runs, statistics, _ = cv2.connectedComponentsWithStats(chosen.reshape(self.shape).astype(np.uint8))
        return runs.ravel(), statistics

    def grown(self, chosen: Array, reach: int) -> Array:
        return self.dilated(chosen.astype(np.uint8), reach) > 0

    def dilated(self, values: Array, reach: int) -> Array:
        return cv2.dilate(values.reshape(self.shape), np.ones((2 * reach + 1,) * 2, np.uint8)).ravel()


@shared_setup
def cells(context: Context) -> Cells:
    depth, camera = context.frame.depth, context.frame.camera
    stride, (noise, distance) = max(round(np.sqrt(depth.size / WORKING_PIXELS)), 1), depth_noise(depth)
    step = int(np.clip(round(2 * noise * distance * camera.fx / stride), 1, 3))
    image = depth_map(depth, camera.intrinsics, noise, stride=stride, step=step)
    surfaces, across = cell_surfaces(image), (image.width + 1) // 2
    return Cells(image, surfaces, (len(surfaces) // across, across), 2 * stride, distance, noise)


@dataclass(frozen=True)
class Plane:
    normal: Array  # towards the camera
    offset: float
    cells: Array  # booleans

    def heights(self, points: Array) -> Array:
        return points @ self.normal - self.offset

    def plan(self, points: Array) -> Array:
        """(n, 2) places as seen along the normal."""
        return (points @ basis_around(self.normal)[:2].T).astype(np.float32)

    def turn_to(self, up: Any) -> Array:
        """A rotation that takes the normal to `up`."""
        return basis_around(np.divide(up, np.linalg.norm(up))).T @ basis_around(self.normal)


class Footprint:
    """The convex outline of some places in a plan."""

    def __init__(self, places: Array) -> None:
        self.corners = cv2.convexHull(np.ascontiguousarray(places, np.float32))[:, 0]
        self.area = float(cv2.contourArea(self.corners))

    def holds(self, places: Array, margin: float = 0.0) -> Array:
        sides = np.roll(self.corners, -1, axis=0) - self.corners
        inward = sides[:, ::-1] * (-1, 1) / (np.linalg.norm(sides, axis=1, keepdims=True) + 1e-12)
        return (places @ inward.T - (self.corners * inward).sum(1) >= -margin).all(-1) & (self.area > 0)


def _fitted(grid: Cells, free: Array, normal: Array, centre: Array) -> Plane | None:
    for _ in range(3):
        near = (
            free & (abs(grid.points @ normal - centre @ normal) < grid.slack) & (grid.normals @ normal > 0.8)
        )
        points = grid.points[near][::4].astype(float)
        if len(points) < MIN_PLANE * len(free) / 16:
            return None
        centre = points.mean(0)
        normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
        normal = (-normal * np.sign(normal @ centre)).astype(np.float32)
    runs, statistics = grid.components(near)
    return Plane(
        normal, float(centre @ normal), near & (statistics[runs, cv2.CC_STAT_AREA] > 0.001 * len(free))
    )


def _is_structure(grid: Cells, plane: Plane) -> bool:
    """A table or a wall is large beside its distance. The face of a box is not."""
    if plane.cells.mean() < MIN_PLANE:
        return False
    runs, depth = grid.components(grid.grown(plane.cells, 2))[0][plane.cells], grid.points[plane.cells, 2]
    fx, fy = grid.image.intrinsics[:2]
    areas = np.bincount(runs, 4 * depth**3 / (fx * fy * -plane.offset))
    return bool(areas.max() > MIN_EXTENT * np.median(depth[runs == areas.argmax()]) ** 2)


def large_planes(grid: Cells, free: Array) -> list[Plane]:
    """Among the `free` cells, each grown from one of the largest flat patches."""
    patches, planes, free = flat_patches(grid.image, grid.surfaces), [], free.copy()
    for patch in np.argsort(-patches.cells, kind="stable")[:MAX_SEEDS]:
        if patch and free[patches.at == patch].mean() > 0.5:
            plane = _fitted(grid, free, patches.frames[patch, :3, 2], patches.frames[patch, :3, 3])
            if plane and _is_structure(grid, plane):
                planes.append(plane)
                free &= ~grid.grown(plane.cells, 1)
    return planes


def bearing_planes(grid: Cells, planes: list[Plane], up: Array | None) -> list[Plane]:
    """The level ones, lowest first. Without `up`, the plane that most things touch is level."""
    if up is None:
        loose = np.logical_and.reduce(
            [grid.points[:, 2] > 0, *(abs(p.heights(grid.points)) > grid.slack for p in planes)]
        )

        def feet(plane: Plane) -> float:
            heights = plane.heights(grid.points)
            touching = (
                loose & (heights > 0) & (heights < 4 * grid.slack) & (grid.normals @ plane.normal < 0.7)
            )
            # Cameras are seldom upside down, or turned upwards.
            return float((touching & grid.grown(plane.cells, 6)).sum() + 20) * (0.3 - plane.normal[1])

        up = max(planes, key=feet).normal if planes else np.zeros(3)
    level = [plane for plane in planes if plane.normal @ up > PARALLEL]
    return sorted(level, key=lambda plane: plane.offset)


def lumps(grid: Cells, plane: Plane, numbers: Array, gap: int = 1) -> list[Array]:
    """Cells, by number, in groups that are joined when seen from above, over a `gap` of so many cells."""
    if not len(numbers):
        return []
    places = plane.plan(grid.points[numbers])
    pitch = max(2.6 * grid.distance / grid.image.intrinsics[0], np.ptp(places) / 2000)
    column, row = ((places - places.min(0)) / pitch).astype(int).T
    filled = np.zeros((row.max() + 1, column.max() + 1), np.uint8)
    filled[row, column] = 1
    lump = cv2.connectedComponents(cv2.dilate(filled, np.ones((gap + 1, gap + 1), np.uint8)))[1][row, column]
    order = np.argsort(lump, kind="stable")
    return np.split(numbers[order], np.flatnonzero(np.diff(lump[order])) + 1)
