"""The rasteriser: double-sided, perspective-correct, and sampled at the centres of pixels.

Triangles are scanned in homogeneous coordinates (Olano and Greer, 1997). The ray (x, y, 1) meets the
triangle a, b, c where its dot products with b x c, c x a and a x b share one sign, and these are then its
barycentric weights. So a triangle that reaches behind the camera needs no cutting.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.mesh import Mesh
from apercu.geometry.triples import Vector, cross, dot, minus

NEAR = 1e-6  # nothing nearer than this is drawn
PLAIN_COLOR = (180, 180, 180)  # of a mesh that has none
_SLACK = 1e-7  # pixels by which triangles overlap, so that rounding opens no crack between them


Box = tuple[int, int, int, int]  # top, bottom, left, right; the ends are exclusive


@dataclass(frozen=True, eq=False)
class Rendering:
    camera: Camera
    meshes: tuple[Mesh, ...]
    poses: tuple[Array, ...]
    boxes: tuple[Box, ...]  # that hold each mesh's pixels
    depth: Array  # (h, w) float32, 0 where there is nothing
    instance: Array  # (h, w) int32 index into `meshes`, or -1
    face: Array  # (h, w) int32 index into that mesh's faces, or -1

    @cached_property
    def normals(self) -> Array:
        """(h, w, 3) float32 unit normals in the camera's frame, facing it; 0 where there is nothing."""
        normals = np.zeros((*self.depth.shape, 3), np.float32)
        for number, (mesh, pose, box) in enumerate(zip(self.meshes, self.poses, self.boxes, strict=True)):
            _fill_normals(mesh.vertices, mesh.faces, pose, number, box, self.instance, self.face, normals)
        return normals

    @cached_property
    def color(self) -> Array:
        """(h, w, 3) unshaded RGB; black where there is nothing."""
        return self.painted([PLAIN_COLOR] * len(self.meshes))

    def painted(self, plain_colors: Sequence[Sequence[int]] | Array) -> Array:
        """`color`, given the RGB that each mesh takes if it has none of its own."""
        color = np.zeros((*self.depth.shape, 3), np.uint8)
        no_colors, no_uv = np.empty((0, 3), np.uint8), np.empty((0, 2))
        for number, (mesh, pose, box) in enumerate(zip(self.meshes, self.poses, self.boxes, strict=True)):
            if mesh.texture is not None:
                paint = no_colors, mesh.uv, mesh.texture
            else:
                plain = np.array([[plain_colors[number]]], np.uint8)
                paint = no_colors if mesh.colors is None else mesh.colors, no_uv, plain
            seen = number, box, self.instance, self.face
            _fill_color(mesh.vertices, mesh.faces, pose, self.camera.intrinsics, *seen, *paint, color)
        return color


def render(camera: Camera, meshes: Sequence[Mesh], poses: Sequence[Array] | Array) -> Rendering:
    """Draws each mesh at its camera-from-model pose, through the ideal pinhole. A pose may also stretch."""
    shape = camera.height, camera.width
    depth = np.zeros(shape, np.float32)
    instance, face = np.full((2, *shape), -1, np.int32)
    placed = tuple(np.array(pose, np.float64, order="C").reshape(4, 4) for pose in poses)
    boxes = tuple(
        draw(mesh.vertices, mesh.faces, pose, camera.intrinsics, number, depth, instance, face)
        for number, (mesh, pose) in enumerate(zip(meshes, placed, strict=True))
    )
    return Rendering(camera, tuple(meshes), placed, boxes, depth, instance, face)


@inline
def _placed(pose: Array, vertices: Array, index: int) -> Vector:
    x, y, z = vertices[index, 0], vertices[index, 1], vertices[index, 2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@inline
def _normal(a: Vector, b: Vector, c: Vector) -> Vector:
    return cross(minus(b, a), minus(c, a))


@inline
def _narrowed(left: float, right: float, edge: Vector, sign: float, row: int) -> tuple[float, float]:
    """The part of a row's span that lies inside one edge."""
    slope, offset = sign * edge[0], sign * (edge[1] * row + edge[2]) + _SLACK * (abs(edge[0]) + abs(edge[1]))
    if slope > 0:
        return max(left, -offset / slope), right
    if slope < 0:
        return left, min(right, -offset / slope)
    return left, right if offset >= 0 else -1.0


@kernel
def draw(
    vertices: Array,
    faces: Array,
    pose: Array,
    intrinsics: Intrinsics,
    number: int,
    depth: Array,
    instance: Array,
    face: Array,
) -> Box:
    """Adds one mesh to the images, as instance `number`. Returns the rows and columns that it spans."""
    fx, fy, cx, cy = intrinsics
    height, width = depth.shape
    screen = np.empty((len(vertices), 5))  # column * z, row * z, z, column, row
    for index in range(len(vertices)):
        x, y, z = _placed(pose, vertices, index)
        screen[index, 0], screen[index, 1], screen[index, 2] = fx * x + cx * z, fy * y + cy * z, z
        screen[index, 3], screen[index, 4] = fx * x / z + cx, fy * y / z + cy
    box_top, box_bottom, box_left, box_right = height, 0, width, 0
    for index in range(len(faces)):
        i, j, k = faces[index, 0], faces[index, 1], faces[index, 2]
        left, right, top, bottom = 0.0, width - 1.0, 0.0, height - 1.0
        if min(screen[i, 2], screen[j, 2], screen[k, 2]) > NEAR:
            left = max(left, np.ceil(min(screen[i, 3], screen[j, 3], screen[k, 3]) - _SLACK))
            right = min(right, np.floor(max(screen[i, 3], screen[j, 3], screen[k, 3]) + _SLACK))
            top = max(top, np.ceil(min(screen[i, 4], screen[j, 4], screen[k, 4]) - _SLACK))
            bottom = min(bottom, np.floor(max(screen[i, 4], screen[j, 4], screen[k, 4]) + _SLACK))
        if left > right or top > bottom or not max(screen[i, 2], screen[j, 2], screen[k, 2]) > NEAR:
            continue
        a = screen[i, 0], screen[i, 1], screen[i, 2]
        b = screen[j, 0], screen[j, 1], screen[j, 2]
        c = screen[k, 0], screen[k, 1], screen[k, 2]
        plane = _normal(a, b, c)
        volume = dot(plane, a)
        if not 0 < abs(volume) < np.inf:
            continue
        sign = 1.0 if volume > 0 else -1.0
        nearest, farthest = np.float32(min(a[2], b[2], c[2])), np.float32(max(a[2], b[2], c[2]))
        edge_a, edge_b, edge_c = cross(b, c), cross(c, a), cross(a, b)
        for row in range(int(top), int(bottom) + 1):
            start, end = _narrowed(left, right, edge_a, sign, row)
            start, end = _narrowed(start, end, edge_b, sign, row)
            start, end = _narrowed(start, end, edge_c, sign, row)
            if not start <= end:
                continue
            first, last = int(np.ceil(start)), int(end) + 1
            box_top, box_bottom = min(box_top, row), max(box_bottom, row + 1)
            box_left, box_right = min(box_left, first), max(box_right, last)
            offset = plane[1] * row + plane[2]
            depths, instances, faces_seen = depth[row], instance[row], face[row]
            for column in range(np.uint64(first), np.uint64(last)):  # unsigned and branchless, to vectorise
                z = np.float32(volume) / np.float32(plane[0] * np.int32(column) + offset)
                z, before = min(max(z, nearest), farthest), depths[column]
                wins = (z > np.float32(NEAR)) & ((z < before) | (before == 0))
                depths[column] = z if wins else before
                instances[column] = np.int32(number) if wins else instances[column]
                faces_seen[column] = np.int32(index) if wins else faces_seen[column]
    return box_top, box_bottom, box_left, box_right


@kernel
def _fill_normals(
    vertices: Array,
    faces: Array,
    pose: Array,
    number: int,
    box: Box,
    instance: Array,
    face: Array,
    out: Array,
) -> None:
    known, x, y, z = -1, 0.0, 0.0, 0.0
    for row in range(np.uint64(box[0]), np.uint64(box[1])):
        for column in range(np.uint64(box[2]), np.uint64(box[3])):
            if instance[row, column] != number:
                continue
            if face[row, column] != known:
                known = face[row, column]
                a = _placed(pose, vertices, faces[known, 0])
                b, c = _placed(pose, vertices, faces[known, 1]), _placed(pose, vertices, faces[known, 2])
                x, y, z = _normal(a, b, c)
                scale = (-1 if x * a[0] + y * a[1] + z * a[2] > 0 else 1) / np.sqrt(x * x + y * y + z * z)
                x, y, z = x * scale, y * scale, z * scale
            out[row, column, 0], out[row, column, 1], out[row, column, 2] = x, y, z


@kernel
def _fill_color(
    vertices: Array,
    faces: Array,
    pose: Array,
    intrinsics: Intrinsics,
    number: int,
    box: Box,
    instance: Array,
    face: Array,
    colors: Array,
    uv: Array,
    texture: Array,
    out: Array,
) -> None:
    """Blends `colors` if there are any, or else reads `texture`, at `uv` if there is any."""
    fx, fy, cx, cy = intrinsics
    for row in range(np.uint64(box[0]), np.uint64(box[1])):
        for column in range(np.uint64(box[2]), np.uint64(box[3])):
            if instance[row, column] != number:
                continue
            down, across = 0, 0
            if len(colors) or len(uv):
                index = face[row, column]
                i, j, k = faces[index, 0], faces[index, 1], faces[index, 2]
                a, b, c = _placed(pose, vertices, i), _placed(pose, vertices, j), _placed(pose, vertices, k)
                x, y = (column - cx) / fx, (row - cy) / fy
                edge_a, edge_b, edge_c = cross(b, c), cross(c, a), cross(a, b)
                p = abs(edge_a[0] * x + edge_a[1] * y + edge_a[2])
                q = abs(edge_b[0] * x + edge_b[1] * y + edge_b[2])
                r = abs(edge_c[0] * x + edge_c[1] * y + edge_c[2])
                p, q, r = p / (p + q + r), q / (p + q + r), r / (p + q + r)
                if len(colors):
                    for channel in range(3):
                        blend = p * colors[i, channel] + q * colors[j, channel] + r * colors[k, channel]
                        out[row, column, channel] = int(blend + 0.5)
                    continue
                u, v = p * uv[i, 0] + q * uv[j, 0] + r * uv[k, 0], p * uv[i, 1] + q * uv[j, 1] + r * uv[k, 1]
                if abs(u + v) < np.inf:
                    down = int((1 - v + np.floor(v)) * (texture.shape[0] - 1) + 0.5)
                    across = int((u - np.floor(u)) * (texture.shape[1] - 1) + 0.5)
            for channel in range(3):
                out[row, column, channel] = texture[down, across, channel]
