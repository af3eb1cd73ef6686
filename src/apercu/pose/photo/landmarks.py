"""What a wire frame offers to geometric matching: its corners, its arches and its repeats."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import unit
from apercu.geometry.poses import inverse, moved, pose_from
from apercu.pose.photo.anchors import circles_through
from apercu.pose.photo.wireframe import Kind, WireFrame

MAX_CORNERS, MAX_ARCHES, MAX_REPEATS = 120, 24, 14
NEAR_PROBES, PROBES = 16, 96
MIN_ARM = 0.012  # diameters
TOUCHING = 0.006  # diameters between lines that meet, and between points that coincide
SQUARE = 0.05  # the greatest cosine of a right angle


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Each is the counterpart of an anchor, and is listed once for each side that it can be seen from."""

    model_from_landmark: Array  # (n, 4, 4)
    arms: Array  # (n, 2) lengths
    round: Array
    probes: Array  # (n, PROBES, 4, 3) point, whole edge and two normals in its frame; the near ones first


def find_landmarks(wire: WireFrame, diameter: float) -> Landmarks:
    corners, arches = _corners(wire, diameter), _arches(wire)
    poses, arms, sides = (np.concatenate(parts) for parts in zip(corners, arches, strict=True))
    is_round = np.arange(len(poses)) >= len(corners[0])
    facing = np.einsum("nekd,nd->nek", sides, poses[:, :3, 2])
    bare = ~sides.any((2, 3))
    front, back = ((((sign * facing).max(2) > 0.1) | bare).all(1) for sign in (1, -1))
    swapped = poses[:, :, [1, 0, 2, 3]] * (1, 1, -1, 1)
    poses = np.r_[poses[front], swapped[back]]
    probes = np.reshape([_probes(wire, pose, diameter) for pose in poses], (-1, PROBES, 4, 3))
    arms, is_round = np.r_[arms[front], arms[back, ::-1]], np.r_[is_round[front], is_round[back]]
    return Landmarks(poses, arms, is_round, probes.astype(np.float32))


def _frames(points: Array, first: Array, second: Array) -> Array:
    normal = unit(np.cross(first, second))
    return pose_from(np.stack([first, np.cross(normal, first), normal], -1), points)


def _corners(wire: WireFrame, diameter: float) -> tuple[Array, Array, Array]:
    """Poses, arms, and the (n, 2, 2, 3) normals beside both arms, for edges that meet at a right angle."""
    lengths, ways = wire.lengths, wire.directions
    edges = np.flatnonzero((wire.kinds == Kind.STRAIGHT) & (lengths > MIN_ARM * diameter))
    edges = edges[np.argsort(-lengths[edges], kind="stable")[:600]]
    pairs = edges[np.argwhere(np.triu(np.abs(ways[edges] @ ways[edges].T) < SQUARE))]
    starts = wire.ends[pairs, 0]
    along = ((starts[:, ::-1] - starts) * ways[pairs]).sum(-1)
    feet = starts + along[..., None] * ways[pairs]
    gaps = np.maximum(-along, along - lengths[pairs]).max(1, initial=0)
    meet = (np.linalg.norm(feet[:, 0] - feet[:, 1], axis=1) < TOUCHING * diameter) & (gaps < 0.02 * diameter)
    signs = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], (meet.sum(), 1))
    pairs, along, points = (part[meet].repeat(4, 0) for part in (pairs, along, feet.mean(1)))
    arms = np.where(signs > 0, lengths[pairs] - along, along)
    overrun = np.abs(lengths[pairs] - arms).max(1, initial=0) > TOUCHING * diameter
    kept = np.flatnonzero((arms > MIN_ARM * diameter).all(1))
    kept = kept[np.argsort(-arms[kept].min(1) * np.where(overrun[kept], 0.3, 1), kind="stable")[:MAX_CORNERS]]
    first, second = (ways[pairs[kept]] * signs[kept, :, None]).swapaxes(0, 1)
    return _frames(points[kept], first, second), arms[kept], wire.normals[pairs[kept]]


def _arches(wire: WireFrame) -> tuple[Array, Array, Array]:
    """Likewise for curves that are circles. The first arm is square to a straight edge, or to an axis."""
    found, ways, straight = [], wire.directions, wire.lengths * (wire.kinds == Kind.STRAIGHT)
    for curve in np.unique(wire.curves[wire.curves >= 0]):
        edges = np.flatnonzero(wire.curves == curve)
        points = np.r_[wire.ends[edges, 0], wire.ends[edges[-1:], 1]]
        axes = np.linalg.svd(points - points.mean(0), full_matrices=False)[2]
        local = (points - points.mean(0)) @ axes.T
        (centre,), (radius,), (misfit,) = circles_through(local[None, :, :2])
        if max(misfit, local[:, 2].std()) < 0.04 * radius < 0.04 * wire.lengths[edges].sum():
            lying = straight * (np.abs(ways @ axes[2]) < SQUARE)
            along = ways[lying.argmax()] if lying.any() else np.eye(3)[np.abs(axes[2]).argmin()]
            first = unit(np.cross(axes[2], along))
            pose = _frames(points.mean(0) + centre @ axes[:2], first, np.cross(axes[2], first))
            found.append((pose, [radius] * 2, wire.normals[edges[[0, -1]]]))
    found = sorted(found, key=lambda arch: -arch[1][0])[:MAX_ARCHES]
    poses, arms, sides = ([arch[column] for arch in found] for column in range(3))
    return np.reshape(poses, (-1, 4, 4)), np.reshape(arms, (-1, 2)), np.reshape(sides, (-1, 2, 2, 3))


def _probes(wire: WireFrame, model_from_landmark: Array, diameter: float) -> Array:
    """Points on edges whose places in a photo tell the landmark's distance. Unused rows are zero."""
    drawn = np.flatnonzero(wire.kinds != Kind.OUTLINE)
    shares = wire.lengths[drawn] / diameter
    wanted = np.where(wire.kinds[drawn] == Kind.CURVED, 30 * shares, np.ceil(7 * np.sqrt(shares)))
    counts = np.diff(np.ceil(np.cumsum(wanted)), prepend=0).astype(int)
    edges = drawn.repeat(counts)
    along = (np.arange(len(edges)) - (np.cumsum(counts) - counts).repeat(counts) + 0.5) / counts.repeat(
        counts
    )
    points = wire.ends[edges, 0] + along[:, None] * (wire.ends[edges, 1] - wire.ends[edges, 0])
    rotation, origin = model_from_landmark[:3, :3], model_from_landmark[:3, 3]
    table = (
        np.concatenate(
            [(points - origin)[:, None], np.diff(wire.ends[edges], axis=1), wire.normals[edges]], 1
        )
        @ rotation
    )
    off_arms = np.linalg.norm(np.cross(table[:, 0], unit(table[:, 1])), axis=1) > TOUCHING * diameter
    table = table[off_arms & (table[:, 2:, 2].max(1) > -0.5)]
    table = table[np.argsort(np.linalg.norm(table[:, 0], axis=1), kind="stable")]
    rest = np.unique(np.linspace(0, len(table) - NEAR_PROBES - 1, PROBES - NEAR_PROBES).astype(int))
    table = np.r_[table[:NEAR_PROBES], table[NEAR_PROBES:][rest]] if len(table) > PROBES else table
    return np.r_[table, np.zeros((PROBES - len(table), 4, 3))]


def find_repeats(landmarks: Landmarks, diameter: float) -> tuple[Array, float]:
    """Motions that lay the wire frame on itself, such as one window along; and the most that any lays."""
    from scipy.spatial import cKDTree

    frames = landmarks.model_from_landmark
    if len(frames) < 4:
        return np.empty((0, 4, 4)), 0.0
    alike = np.abs(np.log(landmarks.arms[:, None] / landmarks.arms)).max(-1) < 0.2
    a, b = np.nonzero(alike & ~np.eye(len(frames), dtype=bool))
    motions = (frames[a] @ inverse(frames[b]))[:: 1 + len(a) // 4000]
    # Two points stand for each landmark: itself, and one that tells which way it opens.
    marks = np.stack([frames[:, :3, 3], frames[:, :3, 3] + 0.03 * diameter * frames[:, :3, :3].sum(2)], 1)
    landed = moved(motions, marks.reshape(-1, 3)).reshape(len(motions), len(frames), 6)
    gaps = cKDTree(marks.reshape(-1, 6)).query(landed, distance_upper_bound=2.5 * TOUCHING * diameter)[0]
    kept: list[int] = []
    shares = np.isfinite(gaps).mean(1)
    left = np.argsort(-np.exp(-gaps / (4 * TOUCHING * diameter)).sum(1), kind="stable")
    latest = marks.reshape(-1, 6)
    while len(kept) < MAX_REPEATS:
        left = left[
            (shares[left] > 0.1) & (np.abs(landed[left] - latest).max((1, 2), initial=0) > 0.03 * diameter)
        ]
        if not len(left):
            break
        kept.append(left[0])
        latest = landed[left[0]]
    return motions[kept], float(shares[kept].max(initial=0))
