"""The baseline for Locate: OpenCV's point-pair matcher, with its poses ranked and refined by Open3D's ICP.

    python benchmarks/locate_baseline.py DATASET [--frames 2]

It gets the mesh, the whole depth frame and the intrinsics, and returns one pose, which is right when ADD
(ADD-S for a symmetric object) is under a tenth of the diameter. Its times leave out model preparation. It
needs an environment of its own, with scipy, open3d and opencv-contrib-python-headless. Prints one JSON line.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import open3d as o3d
from scipy.spatial import cKDTree

Array = np.ndarray
Cloud = o3d.geometry.PointCloud
registration = o3d.pipelines.registration


@dataclass(frozen=True)
class Params:
    """Lengths are in metres, or in object diameters where noted."""

    voxel: float = 0.05  # diameters
    normal_radius: float = 0.01  # set by the sensor's noise, not by the object
    max_depth: float = 1.3
    plane_distance: float = 0.01
    reference_share: float = 0.2  # share of scene points that vote
    unit_scale: float = 10.0  # OpenCV merges poses closer than `voxel` of its units
    candidates: int = 3000  # best-voted poses ranked; for small objects the right one is far down
    hypotheses: int = 30  # poses refined by ICP


@dataclass(frozen=True)
class Model:
    surface: Cloud  # dense samples with outward normals
    vertices: Array
    diameter: float
    symmetric: bool


@dataclass(frozen=True)
class Frame:
    depth: Array
    k: Array
    poses: dict[int, list[Array]]


Finder = Callable[[Frame], "Array | None"]


def load_model(root: Path, obj: int) -> Model:
    info = json.loads((root / "models/models_info.json").read_text())[str(obj)]
    mesh = o3d.io.read_triangle_mesh(str(root / f"models/obj_{obj:06d}.ply"))
    mesh.scale(0.001, np.zeros(3))
    surface = mesh.sample_points_uniformly(20_000, use_triangle_normal=True)
    symmetric = info.get("symmetric", any(key.startswith("symmetries") for key in info))
    return Model(surface, np.array(mesh.vertices), info["diameter"] / 1000, symmetric)


def load_frames(split: Path, per_scene: int | None) -> Iterator[Frame]:
    """Evenly spaced frames of each scene; instances under 10% visible are left out, as in BOP."""
    for scene in sorted(path for path in split.iterdir() if path.is_dir()):
        cameras, truths, infos = (
            json.loads((scene / f"scene_{name}.json").read_text()) for name in ("camera", "gt", "gt_info")
        )
        keys = sorted(truths, key=int)
        count = min(per_scene or len(keys), len(keys))
        for key in (keys[(2 * n + 1) * len(keys) // (2 * count)] for n in range(count)):
            poses: dict[int, list[Array]] = {}
            for truth, info in zip(truths[key], infos[key], strict=True):
                if info["visib_fract"] >= 0.1:
                    pose = np.eye(4)
                    pose[:3, :3] = np.reshape(truth["cam_R_m2c"], (3, 3))
                    pose[:3, 3] = np.array(truth["cam_t_m2c"]) / 1000
                    poses.setdefault(truth["obj_id"], []).append(pose)
            raw = cv2.imread(str(scene / f"depth/{int(key):06d}.png"), cv2.IMREAD_UNCHANGED)
            depth = raw * (cameras[key]["depth_scale"] / 1000)
            yield Frame(depth, np.reshape(cameras[key]["cam_K"], (3, 3)), poses)


def moved(points: Array, pose: Array) -> Array:
    return points @ pose[:3, :3].T + pose[:3, 3]


def pose_errors(model: Model, found: Array, truth: Array) -> tuple[float, float]:
    """ADD and ADD-S in diameters. A mesh with few vertices is measured on surface samples."""
    points = model.vertices if len(model.vertices) > 1000 else np.asarray(model.surface.points)
    a, b = moved(points, found), moved(points, truth)
    add = np.linalg.norm(a - b, axis=1).mean()
    add_s = cKDTree(a).query(b[:: max(1, len(b) // 1000)])[0].mean()
    return float(add / model.diameter), float(add_s / model.diameter)


def scene_cloud(frame: Frame, params: Params) -> Cloud:
    """A dense cloud with normals. Normals taken after coarse sampling would be blurred."""
    half = frame.depth[::2, ::2]  # still finer than any voxel used here
    rows, cols = (2 * index for index in np.nonzero((half > 0) & (half < params.max_depth)))
    z, k = frame.depth[rows, cols], frame.k
    points = np.c_[(cols - k[0, 2]) * z / k[0, 0], (rows - k[1, 2]) * z / k[1, 1], z]
    cloud = Cloud(o3d.utility.Vector3dVector(points)).voxel_down_sample(0.4 * params.normal_radius)
    _, inliers = cloud.segment_plane(params.plane_distance, 3, 300)
    cloud = cloud.select_by_index(inliers, invert=True)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(params.normal_radius, 30))
    cloud.orient_normals_towards_camera_location()
    return cloud


def thinned(cloud: Cloud, voxel: float) -> Cloud:
    return cloud.voxel_down_sample(voxel).normalize_normals()


def with_normals(cloud: Cloud) -> Array:
    return np.c_[np.asarray(cloud.points), np.asarray(cloud.normals)].astype(np.float32)


def facing(model: Array, pose: Array) -> Array:
    """The model points (with normals) that face the camera in this pose, in the camera frame.

    Grazing points are left out: sensors miss them, and they would count against the right pose.
    """
    points, normals = moved(model[:, :3], pose), model[:, 3:] @ pose[:3, :3].T
    squarely = (points * normals).sum(1) < -0.35 * np.linalg.norm(points, axis=1)
    return np.c_[points, normals][squarely].astype(np.float32)


class Judge:
    """Refines and ranks a peer's poses in one frame. All peers get the same one."""

    def __init__(self, model: Model, frame: Frame, scene: Cloud) -> None:
        self.diameter, self.frame, self.scene = model.diameter, frame, scene
        self.model = with_normals(model.surface)[::20]
        self.points, self.normals = np.asarray(scene.points), np.asarray(scene.normals)
        self.tree = cKDTree(self.points)
        self.model_tree = cKDTree(np.asarray(model.surface.points)[::5])
        self.nearest_depth = cv2.erode(frame.depth, np.ones((7, 7)))  # forgives a ragged outline

    def agreement(self, pose: Array, tolerance: float) -> float:
        """Share of facing points that meet the scene, less free space and surface left over.

        Without the normals and the leftover, a pose sunk into a table or a box beats the right one.
        """
        seen = facing(self.model, pose)
        if len(seen) == 0 or not np.all(seen[:, 2] > 0):
            return -np.inf
        points, depth = seen[:, :3], self.nearest_depth
        distance, nearest = self.tree.query(points, distance_upper_bound=tolerance)
        near = np.isfinite(distance)
        meets = (self.normals[nearest[near]] * seen[near, 3:]).sum(1) > np.cos(np.radians(35))
        cols, rows = np.round((points @ self.frame.k.T)[:, :2] / points[:, 2:]).astype(int).T
        inside = ~near & (cols >= 0) & (cols < depth.shape[1]) & (rows >= 0) & (rows < len(depth))
        free = depth[rows[inside], cols[inside]] - points[inside, 2] > 2 * tolerance
        close = self.points[self.around(pose)]
        close = moved(close[:: 1 + len(close) // 300], np.linalg.inv(pose))
        apart = self.model_tree.query(close, distance_upper_bound=4 * tolerance)[0]
        apart = apart[np.isfinite(apart)]
        leftover = (apart > 1.5 * tolerance).sum() / max(len(apart), 1)
        return float((meets.sum() - 2 * free.sum()) / len(points) - leftover)

    def around(self, pose: Array) -> list[int]:
        centre = moved(self.model[:, :3].mean(0), pose)
        return self.tree.query_ball_point(centre, 0.75 * self.diameter)

    def refined(self, pose: Array) -> Array:
        near = self.scene.select_by_index(self.around(pose))
        for reach in (0.08 * self.diameter, 0.005):
            source = facing(self.model, pose)[:, :3].astype(float)
            if min(len(source), len(near.points)) < 30:
                break
            step = registration.registration_icp(
                Cloud(o3d.utility.Vector3dVector(source)), near, reach, np.eye(4),
                registration.TransformationEstimationPointToPlane(),
                registration.ICPConvergenceCriteria(max_iteration=10),
            ).transformation  # fmt: skip
            pose = step @ pose
        return pose

    def best(self, poses: list[Array], count: int) -> Array | None:
        poses = [pose for pose in poses if np.isfinite(pose).all()]
        poses = sorted(poses, key=lambda pose: -self.agreement(pose, 0.07 * self.diameter))[:count]
        poses += [self.refined(pose) for pose in poses]
        return max(poses, key=lambda pose: self.agreement(pose, 0.005), default=None)


def prepare_ppf(model: Model, params: Params) -> Finder:
    voxel = params.voxel * model.diameter
    scale = np.array([params.unit_scale] * 3 + [1] * 3, np.float32)
    detector = cv2.ppf_match_3d_PPF3DDetector(params.voxel, params.voxel)
    detector.trainModel(with_normals(thinned(model.surface, voxel)) * scale)

    def find(frame: Frame) -> Array | None:
        dense = scene_cloud(frame, params)
        scene = with_normals(thinned(dense, voxel))
        if len(scene) < 50:
            return None
        # OpenCV samples the scene relative to the scene's own box, not to the model's size.
        step = max(0.008, voxel / float(np.ptp(scene[:, :3], axis=0).max()))
        matches = detector.match(scene * scale, params.reference_share, step)
        voted = [np.array(match.pose) for match in matches[: params.candidates]]
        for pose in voted:
            pose[:3, 3] /= params.unit_scale
        return Judge(model, frame, dense).best(voted, params.hypotheses)

    return find


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--frames", type=int, default=2, help="test frames a scene")
    arguments = parser.parse_args()
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    o3d.utility.random.seed(0)
    frames, right, seconds = list(load_frames(arguments.dataset / "test", arguments.frames)), [], []
    for obj in sorted({obj for frame in frames for obj in frame.poses}):
        model = load_model(arguments.dataset, obj)
        find = prepare_ppf(model, Params())
        for frame in (frame for frame in frames if obj in frame.poses):
            start = time.process_time()
            pose = find(frame)
            seconds.append(time.process_time() - start)
            errors = [
                pose_errors(model, pose, truth)[model.symmetric]
                for truth in frame.poses[obj]
                if pose is not None
            ]
            right.append(min(errors, default=np.inf) < 0.1)
    print(json.dumps({"instances": len(right), "recall": np.mean(right), "median_cpu_s": np.median(seconds)}))


if __name__ == "__main__":
    main()
