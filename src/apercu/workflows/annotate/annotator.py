"""Poses for a few photos, from clicks or from a proposal, saved as examples in a BOP folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from apercu.archive.atomic import PathLike
from apercu.arrays import Array, checked
from apercu.errors import InputError
from apercu.geometry.frame import Frame
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.io.bop import add_frame
from apercu.pose.goal import Example
from apercu.pose.locator import Locator
from apercu.pose.model import Model
from apercu.pose.photo import edges
from apercu.pose.photo.clicks import pose_from_clicks, snapped
from apercu.pose.photo.fitting import Placed
from apercu.pose.photo.picture import zoomed
from apercu.pose.photo.sense import SENSE
from apercu.pose.photo.wireframe import Kind
from apercu.pose.skill import Subject


@dataclass(frozen=True)
class Saved:
    photo: str
    scene: str
    camera_from_model: Array


class Annotator:
    """Photos are known by their position. Each holds at most one pose at a time, until it is saved."""

    def __init__(
        self, name: str, mesh: Mesh, photos: Mapping[str, Frame], folder: PathLike, split: str = "train"
    ) -> None:
        self.mesh, self.model, self.folder, self.split = mesh, Model.of(name, mesh), folder, split
        self.names, self.frames = list(photos), list(photos.values())
        self.saved: dict[int, Saved] = {}
        self._held: dict[int, Placed] = {}
        self._examples: list[Example] = []
        self._locator: Locator | None = None

    @cached_property
    def _subject(self) -> Subject:
        """Without its colours, since only lines are snapped to."""
        bare = Mesh(self.model.mesh.vertices, self.model.mesh.faces, self.model.mesh.edges)
        return Subject(self.model, "photo", SENSE.study(replace(self.model, mesh=bare), []))

    def outline(self) -> dict[str, Any]:
        """What the page draws. Points are about the model's centre, in diameters."""
        target, size = self._subject.target, self.model.diameter
        drawn = target.wire.kinds != Kind.OUTLINE
        return {
            "name": self.model.name,
            "photos": self.names,
            "saved": list(self.saved),
            "triangles": (target.surface.vertices[target.surface.faces] / size).tolist(),
            "edges": (target.wire.ends[drawn] / size).tolist(),
            "normals": target.wire.normals[drawn].tolist(),
            "is_wire_frame": bool(len(self.mesh.edges)),
        }

    def solve(self, photo: int, points: Any, pixels: Any) -> dict[str, Any]:
        """From four or more `points` as `outline` gives them, and their `pixels`."""
        self._held.pop(photo, None)
        frame = self.frames[photo]
        assert frame.camera is not None
        points = checked(points, "the model's points", (None, 3)) * self.model.diameter
        pixels = checked(pixels, "their pixels", (len(points), 2))
        clicked = pose_from_clicks(frame.camera, points, pixels)
        context = self._subject.context(SENSE.views(frame, self.model.diameter)[0])
        on_edges = snapped(context, clicked, points, pixels)
        note = "Snapped to the photo's edges." if on_edges else "Fitted to your points; no edges were near."
        return self._hold(photo, on_edges or clicked, note)

    def propose(self, photo: int) -> dict[str, Any]:
        """Searches with the wire frame, and with the photos that have been saved so far."""
        self._held.pop(photo, None)
        if self._locator is None:
            self._locator = Locator.learn(
                {self.model.name: self.mesh}, examples=self._examples, inputs=["photo"]
            )
        frame = self.frames[photo]
        for found in self._locator.locate(frame, max_instances=1):
            assert frame.camera is not None and found.frame.camera is not None
            at = Placed(found.camera_from_centred, found.frame.camera.fx / frame.camera.fx)
            return self._hold(photo, at, "Check that the wire frame lies on the object.")
        raise InputError("the model was not found in this photo; click four points instead")

    def save(self, photo: int) -> dict[str, Any]:
        if photo in self.saved:
            raise InputError(f"this photo is already saved, in {self.saved[photo].scene}")
        if photo not in self._held:
            raise InputError("there is no pose to save; click four points, or ask for a proposal")
        at, name, given = self._held[photo], self.model.name, self.frames[photo]
        assert given.camera is not None
        frame = Frame(camera=zoomed(given.camera, at.zoom), color=given.color)
        pose = at.pose @ self.model.centred_from_model
        view = add_frame(self.folder, frame, {name: [pose]}, models={name: self.mesh}, split=self.split)
        self.saved[photo] = Saved(self.names[photo], str(view.scene.folder), pose)
        self._examples.append(Example(frame, {name: [pose]}))
        self._locator = None
        return {"note": f"Saved in {view.scene.folder}."}

    def _hold(self, photo: int, at: Placed, note: str) -> dict[str, Any]:
        """Keeps the pose, and gives the wire frame as it shows from there: the ends of its lines."""
        self._held[photo], target, given = at, self._subject.target, self.frames[photo].camera
        assert given is not None
        camera = zoomed(given, at.zoom)
        spacing = max(camera.width, camera.height) / 250
        samples = edges.predicted(
            target.wire, camera, at.pose, spacing, edges.farthest_seen(target.surface, camera, at.pose)
        )
        runs = edges.unbroken(samples, camera.project(moved(at.pose, samples[:, :3])))
        return {"note": note, "lines": [ends.round(2).tolist() for _, ends in runs]}
