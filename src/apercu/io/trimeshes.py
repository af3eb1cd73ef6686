"""trimesh's meshes, clouds and scenes as ours."""

from dataclasses import replace
from typing import Any

import numpy as np

from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.geometry.solids import joined
from apercu.io.files import MAX_POINTS, MAX_TRIANGLES, within_limit


def shape_of_trimesh(geometry: Any) -> Mesh | Cloud:
    """From a `Trimesh` or a `PointCloud`. A material's flat colour is left out: it is seldom the real one."""
    if not hasattr(geometry, "faces"):
        colors = np.asarray(getattr(geometry, "colors", ()))
        return Cloud(geometry.vertices, colors if len(colors) == len(geometry.vertices) else None)
    mesh, visual = Mesh(geometry.vertices, np.reshape(geometry.faces, (-1, 3))), geometry.visual
    if visual.kind in ("vertex", "face"):
        return replace(mesh, colors=visual.vertex_colors)
    material = getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and visual.uv is not None and len(visual.uv) == len(mesh.vertices):
        return replace(mesh, uv=np.nan_to_num(visual.uv), texture=np.asarray(image.convert("RGB")))
    return replace(mesh, colors=getattr(visual, "vertex_attributes", {}).get("color"))


def shape_of_scene(scene: Any) -> Mesh | Cloud:
    """All the meshes of a trimesh `Scene` as one; failing those, all its points."""
    shapes = {name: shape_of_trimesh(g) for name, g in scene.geometry.items() if _is_shape(g)}
    placed = [
        (pose, shapes[name])
        for pose, name in map(scene.graph.get, scene.graph.nodes_geometry)
        if name in shapes
    ]
    meshes = [(pose, shape) for pose, shape in placed if isinstance(shape, Mesh)]
    if meshes:
        within_limit(sum(len(mesh.faces) for _, mesh in meshes), MAX_TRIANGLES, "triangles")
        within_limit(sum(len(mesh.vertices) for _, mesh in meshes), MAX_POINTS, "vertices")
        return _joined([_placed(mesh, pose) for pose, mesh in meshes])
    clouds = [(pose, shape) for pose, shape in placed if isinstance(shape, Cloud)]
    if not clouds:
        raise InputError("has no triangles or points; export it again")
    within_limit(sum(len(cloud.points) for _, cloud in clouds), MAX_POINTS, "points")
    colors = [cloud.colors for _, cloud in clouds if cloud.colors is not None]
    points = np.concatenate([moved(pose, cloud.points) for pose, cloud in clouds])
    return Cloud(points, np.concatenate(colors) if len(colors) == len(clouds) else None)


def _is_shape(geometry: Any) -> bool:
    return not hasattr(geometry, "entities") and len(geometry.vertices) > 0


def _placed(mesh: Mesh, pose: Any) -> Mesh:
    is_mirrored = np.linalg.det(pose[:3, :3]) < 0
    return replace(mesh.moved(pose), faces=mesh.faces[:, ::-1] if is_mirrored else mesh.faces)


def _joined(meshes: list[Mesh]) -> Mesh:
    """One mesh keeps its texture. The textures of several become the colours of their vertices."""
    if len(meshes) == 1:
        return meshes[0]
    colors = [mesh.vertex_colors for mesh in meshes]
    if all(own is None for own in colors):
        return joined(meshes)
    return joined(
        [
            replace(mesh, colors=np.full(mesh.vertices.shape, 128, np.uint8) if own is None else own)
            for mesh, own in zip(meshes, colors, strict=True)
        ]
    )
