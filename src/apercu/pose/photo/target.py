"""All that the photo sources know of one object, and its saved form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from apercu.archive.document import Document
from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh
from apercu.geometry.points import unit
from apercu.geometry.poses import inverse
from apercu.pose.model import Model
from apercu.pose.photo.landmarks import Landmarks, find_landmarks, find_repeats
from apercu.pose.photo.patches import Album
from apercu.pose.photo.picture import Picture
from apercu.pose.photo.study import album_of, studied
from apercu.pose.photo.tables import taken
from apercu.pose.photo.views import KnownView, photo_views, texture_views
from apercu.pose.photo.wireframe import WireFrame, hiding_surface, wire_frame
from apercu.pose.sense import Sighting


def look_of(model: Model, sightings: Sequence[Sighting]) -> Document:
    mesh, poses = model.mesh, np.concatenate([np.empty((0, 4, 4)), *(s.poses for s in sightings)])
    surface = hiding_surface(mesh, poses)
    wire = wire_frame(mesh, surface)
    landmarks = find_landmarks(wire, model.diameter)
    repeats, repeated = find_repeats(landmarks, model.diameter)
    views = photo_views(surface, sightings) + texture_views(mesh)
    return studied(views, surface, rough=bool(len(mesh.edges))) | {
        "surface": {"vertices": surface.vertices, "faces": surface.faces},
        "wire_frame": vars(wire).copy(),
        "landmarks": vars(landmarks).copy(),
        "repeats": repeats,
        "repeated": repeated,
        "views": [
            {
                "grey": view.picture.grey,
                "intrinsics": np.array(view.picture.camera.intrinsics),
                "pose": view.pose,
                "frame_side": view.frame_side,
                "group": view.group,
            }
            for view in views
        ],
    }


@dataclass(frozen=True, eq=False)
class Target:
    surface: Mesh  # few faces, or none
    wire: WireFrame
    landmarks: Landmarks
    repeats: Array  # (n, 4, 4) model-from-model
    repeated: float  # the greatest share of the landmarks that one of them lays on others
    views: list[KnownView]
    album: Album
    patches: dict[str, Array]
    key_points: dict[str, Array]

    @classmethod
    def of(cls, look: Document) -> "Target":
        views = []
        for saved in look["views"]:
            (fx, fy, cx, cy), (height, width) = saved["intrinsics"], saved["grey"].shape
            picture = Picture(saved["grey"], Camera(fx=fx, fy=fy, cx=cx, cy=cy, width=width, height=height))
            views.append(KnownView(picture, saved["pose"], saved["frame_side"], saved["group"]))
        lines = (
            WireFrame(**look["wire_frame"]),
            Landmarks(**look["landmarks"]),
            look["repeats"],
            look["repeated"],
        )
        return cls(
            Mesh(**look["surface"]), *lines, views, album_of(views), look["patches"], look["key_points"]
        )

    def without(self, group: str) -> "Target":
        """As if those examples had never been given."""
        kept = np.array([view.group != group for view in self.views], bool)
        if kept.all():
            return self
        tables = self.patches, self.key_points
        patches, keys = (taken(table, kept[table["view"]]) for table in tables)
        return replace(self, patches=patches, key_points=keys).flattened

    @cached_property
    def flattened(self) -> "Target":
        """With every patch back on the model's faces, as it was before triangulation."""
        if not self.patches:
            return self
        lifted = {
            "point": self.patches["lifted"],
            "triangulated": np.zeros_like(self.patches["triangulated"]),
        }
        return replace(self, patches=self.patches | lifted)

    @cached_property
    def key_tables(self) -> tuple[dict[str, Array], ...]:
        """The coarse key points and the fine ones, ready to match."""
        keys = self.key_points | {"descriptor": self.key_points["descriptor"].astype(np.int16)}
        return tuple(taken(keys, keys["fine"] == fine) for fine in (False, True))

    @cached_property
    def patch_sights(self) -> Array:
        """From each patch towards the camera that saw it."""
        return unit(inverse(self.album.poses)[self.patches["view"], :3, 3] - self.patches["point"]).astype(
            np.float32
        )

    @cached_property
    def offers(self) -> set[str]:
        facts = {
            "look": len(self.patches.get("view", ())) > 0,
            "photos": any(view.group for view in self.views),
            "corners": not self.landmarks.round.all(),
            "arches": self.landmarks.round.any(),
        }
        return {name for name, true in facts.items() if true}
