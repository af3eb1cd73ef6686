"""How an object comes to rest on a plane (Goldberg and others, 1999)."""

import numpy as np

from apercu.arrays import Array
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import basis_around, pose_from

MAX_POSES = 200
_SAME_SIDE = np.cos(np.radians(6))
_MAX_HULL_POINTS = 20_000


def centre_of_mass(mesh: Mesh) -> Array:
    """Of the solid if the mesh is closed, or else of its surface."""
    areas = np.linalg.norm(mesh.area_vectors, axis=1)
    if not areas.sum() > 0:
        return mesh.vertices.mean(0)
    middles = sum(mesh.vertices[corner] for corner in mesh.faces.T) / 3 - mesh.centre
    # By the divergence theorem, a closed surface that is wound one way gives its volume times the identity.
    flux = middles.T @ mesh.area_vectors
    volume = np.trace(flux) / 3
    if np.abs(flux - volume * np.eye(3)).max() < 0.01 * abs(volume):
        return mesh.centre + np.einsum("nd,nd->n", middles, mesh.area_vectors) @ middles / (4 * volume)
    return mesh.centre + areas @ middles / areas.sum()


def resting_poses(mesh: Mesh) -> tuple[Array, Array]:
    """(k, 4, 4) stable support-from-model poses on z = 0, and their probabilities, likeliest first.

    The object lands on a face of its convex hull, as often as that face's solid angle, and topples until
    its centre of mass lies over a face. Each pose has the centre of mass on the z axis.
    """
    from scipy.spatial import ConvexHull

    centre = centre_of_mass(mesh)
    stride = -(-len(mesh.vertices) // _MAX_HULL_POINTS)
    points = (np.r_[mesh.vertices[::stride], mesh.extremes] - centre) / (mesh.diameter or 1.0)
    # A speck at the centre gives a flat sheet two sides to lie on.
    hull = ConvexHull(np.r_[points, 1e-4 * np.eye(3), -1e-4 * np.eye(3)])
    corners, down = hull.points[hull.simplices], hull.equations[:, :3]

    # Side k lies opposite corner k, as does neighbour k.
    starts, ends = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
    inwards = np.cross(down[:, None], ends - starts)
    inwards *= np.sign(np.einsum("fkd,fkd->fk", inwards, corners - starts))[..., None]
    margins = -np.einsum("fkd,fkd->fk", inwards, starts) / (np.linalg.norm(inwards, axis=-1) + 1e-300)
    own = np.arange(len(down))
    topples_to = np.where(margins.min(1) >= -1e-9, own, hull.neighbors[own, margins.argmin(1)])
    for _ in range(len(down).bit_length()):
        topples_to = topples_to[topples_to]
    chances = np.bincount(topples_to, _solid_angles(corners), len(down))

    sides: list[Array] = []
    weights = []
    while chances.max() > 0 and len(sides) < MAX_POSES:
        sides.append(down[chances.argmax()])
        alike = down @ sides[-1] > _SAME_SIDE
        weights.append(chances[alike].sum())
        chances[alike] = 0
    order = np.argsort(-np.array(weights), kind="stable")
    rotations = basis_around(-np.array(sides)[order])
    shifts = -rotations @ centre
    shifts[:, 2] = [-(mesh.vertices @ up).min() for up in rotations[:, 2]]
    return pose_from(rotations, shifts), np.array(weights)[order] / sum(weights)


def _solid_angles(corners: Array) -> Array:
    """Of (n, 3, 3) triangles, from the origin (Van Oosterom and Strackee, 1983)."""
    rays = corners / np.linalg.norm(corners, axis=-1, keepdims=True)
    return 2 * np.arctan2(np.abs(np.linalg.det(rays)), 1 + (rays * np.roll(rays, 1, axis=1)).sum((1, 2)))
