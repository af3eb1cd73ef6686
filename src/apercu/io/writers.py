"""Meshes and clouds to PLY and GLB, with their colours."""

from pathlib import Path

import numpy as np

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.io.shapes import points_of


def write_shape(path: PathLike, shape: Mesh | Cloud) -> None:
    """Writes PLY or GLB, as the name ends. The numbers are written as they are."""
    check_shape_name(path)
    data = ply_bytes(shape) if Path(path).suffix.lower() == ".ply" else _glb_bytes(shape)
    with replacing(path) as stream:
        stream.write(data)


def check_shape_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".ply", ".glb"):
        raise InputError(f"{path}: a shape is written as PLY or GLB; end the name with .ply or .glb")


def _colors(shape: Mesh | Cloud) -> Array | None:
    return shape.vertex_colors if isinstance(shape, Mesh) else shape.colors


def ply_bytes(shape: Mesh | Cloud) -> bytes:
    """Coordinates are doubles, which map coordinates need."""
    points = points_of(shape)
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    columns = []
    for names, kind, dtype, values in (
        ("x y z", "double", "<f8", points),
        ("nx ny nz", "float", "<f4", getattr(shape, "normals", None)),
        ("red green blue", "uchar", "u1", _colors(shape)),
    ):
        if values is not None:
            header += [f"property {kind} {name}" for name in names.split()]
            columns.append(np.ascontiguousarray(values, dtype).view(np.uint8))
    body = [np.hstack(columns)]
    if isinstance(shape, Mesh):
        header += [f"element face {len(shape.faces)}", "property list uchar int vertex_indices"]
        body.append(np.insert(shape.faces.astype("<i4").view(np.uint8), 0, 3, axis=1))
        if len(shape.edges):
            header += [f"element edge {len(shape.edges)}", "property int vertex1", "property int vertex2"]
            body.append(shape.edges.astype("<i4"))
    return b"".join(["\n".join([*header, "end_header\n"]).encode(), *(part.tobytes() for part in body)])


def _glb_bytes(shape: Mesh | Cloud) -> bytes:
    import trimesh

    points, colors = points_of(shape), _colors(shape)
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        raise InputError("the shape has no finite points to write")
    middle = points[finite].mean(axis=0)  # GLB holds float32, so the offset goes in the node's transform
    geometry: trimesh.Trimesh | trimesh.PointCloud
    if isinstance(shape, Mesh) and len(shape.faces):
        geometry = trimesh.Trimesh(points - middle, shape.faces, vertex_colors=colors, process=False)
    else:
        geometry = trimesh.PointCloud(points[finite] - middle, None if colors is None else colors[finite])
    scene = trimesh.Scene()
    scene.add_geometry(geometry, transform=trimesh.transformations.translation_matrix(middle))
    return trimesh.exchange.gltf.export_glb(scene)
