"""The few-shot protocol of `shapes.py`: the examples drawn, the damage to test shapes, and the scores.

A data set is a folder of {train,test}/CLASS/NAME.ply. A face or vertex property `label` numbers the parts.
"""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import pose_from
from apercu.geometry.render import render

POINTS = 2048
CUT = 0.3


@dataclass(frozen=True)
class Shape:
    key: str
    label: str
    points: np.ndarray
    parts: np.ndarray | None
    mesh: Mesh | None
    hidden: np.ndarray | None = None  # the points that were cut away


def seeded(*key):
    return np.random.default_rng(zlib.crc32("|".join(map(str, key)).encode()))


def sampled(mesh, rng):
    """Points drawn independently by area, and the face of each."""
    areas = np.linalg.norm(mesh.area_vectors, axis=1)
    faces = rng.choice(len(areas), POINTS, p=areas / areas.sum())
    return np.einsum("nk,nkd->nd", rng.dirichlet(np.ones(3), POINTS), mesh.vertices[mesh.faces[faces]]), faces


def read(path):
    stored, label = trimesh.load(path, process=False), path.parent.name
    records = stored.metadata["_ply_raw"]["face" if hasattr(stored, "faces") else "vertex"]["data"]
    parts = records["label"].ravel().astype(int) if "label" in records.dtype.names else None
    if not hasattr(stored, "faces"):
        return Shape(f"{label}/{path.stem}", label, np.array(stored.vertices), parts, None)
    mesh = Mesh(stored.vertices, stored.faces)
    points, faces = sampled(mesh, seeded("sample", label, path.stem))
    return Shape(f"{label}/{path.stem}", label, points, None if parts is None else parts[faces], mesh)


def read_split(folder: Path, split):
    return [read(path) for path in sorted((folder / split).glob("*/*.ply"))]


def drawn(train, shots, seed):
    shuffled = sorted(train, key=lambda shape: seeded("draw", seed, shape.key).random())
    by_class = [
        [shape for shape in shuffled if shape.label == label] for label in sorted({s.label for s in train})
    ]
    return [shape for shapes in by_class if len(shapes) >= shots for shape in shapes[:shots]]


def depth_scan(mesh, rng):
    """What a camera sees of the mesh from a random side, with depth noise of 0.2% of its diameter."""
    camera, turn = (
        Camera(fx=400, fy=400, cx=80, cy=80, width=160, height=160),
        Rotation.from_quat(rng.normal(size=4)),
    )
    pose = pose_from(turn.as_matrix(), [0, 0, 3 * mesh.diameter] - turn.apply(mesh.centre))
    depth = render(camera, [mesh], [pose]).depth
    rows, columns = rng.permutation(np.argwhere(depth > 0)).T
    ranges = depth[rows, columns] + rng.normal(0, 0.002 * mesh.diameter, len(rows))
    return np.c_[(columns - 80) / 400, (rows - 80) / 400, np.ones(len(rows))] * ranges[:, None]


def damaged(shape, seed, condition):
    """The shape turned, scaled and moved at random; and "cut", "noisy" or "one side" if not "whole"."""
    rng = seeded("perturb", seed, shape.key)
    if condition == "one side":
        return replace(shape, points=depth_scan(shape.mesh, rng), parts=None)
    scale = 2.0 ** rng.uniform(-1, 1)
    turn = scale * Rotation.from_quat(rng.normal(size=4)).as_matrix()
    points = shape.points @ turn.T + scale * np.ptp(shape.points, axis=0).max() * rng.uniform(-1, 1, 3)
    kept = np.ones(len(points), bool)
    kept[np.argsort(shape.points @ rng.normal(size=3))[: round(CUT * len(points)) * (condition == "cut")]] = (
        False
    )
    if condition == "noisy":  # by 0.5% of the diagonal, and one point in 50 strays
        points = points + rng.normal(0, 0.005 * diagonal(points), points.shape)
        points[::50] += rng.normal(0, 0.3 * diagonal(points), points[::50].shape)
    return replace(
        shape,
        points=points[kept],
        parts=None if shape.parts is None else shape.parts[kept],
        hidden=points[~kept],
    )


def diagonal(points):
    return np.linalg.norm(np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0))


def f_score(made, truth, share):
    """Between a mesh or points and the true points, within `share` of the diagonal."""
    made = made.sample(20_000, seeded("skin"))[0].points if isinstance(made, Mesh) else made
    near = [
        np.mean(cKDTree(a).query(b)[0] < share * diagonal(truth)) for a, b in ((truth, made), (made, truth))
    ]
    return 2 * np.prod(near) / max(sum(near), 1e-9)


def mean_iou(truth, named):
    pairs = [(truth == part, named == part) for part in {*truth, *named}]
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])
