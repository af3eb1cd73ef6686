"""3D object recognition that learns from a few examples and needs no GPU.

Names are imported on first use, so that `apercu --help` does not wait for numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apercu.engine.belief import Belief as Belief
    from apercu.engine.context import Context as Context
    from apercu.engine.context import setup as setup
    from apercu.engine.sources import Measure as Measure
    from apercu.engine.sources import generator as generator
    from apercu.engine.sources import selector as selector
    from apercu.engine.sources import verifier as verifier
    from apercu.errors import ApercuError as ApercuError
    from apercu.errors import ApercuWarning as ApercuWarning
    from apercu.errors import InputError as InputError
    from apercu.geometry.camera import Camera as Camera
    from apercu.geometry.cloud import Cloud as Cloud
    from apercu.geometry.frame import Frame as Frame
    from apercu.geometry.mesh import Mesh as Mesh
    from apercu.geometry.symmetry import Symmetry as Symmetry
    from apercu.io.cameras import read_camera as read_camera
    from apercu.io.frames import read_frame as read_frame
    from apercu.io.images import read_color as read_color
    from apercu.io.images import read_depth as read_depth
    from apercu.io.labelled_photos import read_labelled_photos as read_labelled_photos
    from apercu.io.shapes import read_cloud as read_cloud
    from apercu.io.shapes import read_mesh as read_mesh
    from apercu.learning.record import Case as Case
    from apercu.pose.found import Findings as Findings
    from apercu.pose.found import Found as Found
    from apercu.pose.goal import Example as Example
    from apercu.pose.goal import Goal as Goal
    from apercu.pose.locator import Locator as Locator
    from apercu.pose.own_sources import pose_generator as pose_generator
    from apercu.pose.own_sources import pose_verifier as pose_verifier
    from apercu.pose.priors import Priors as Priors
    from apercu.report.overlay import draw_deviation as draw_deviation
    from apercu.report.overlay import draw_overlay as draw_overlay
    from apercu.scene.blackboard import Hypothesis as Hypothesis
    from apercu.scene.interpreter import Interpreter as Interpreter
    from apercu.scene.result import Scene as Scene
    from apercu.scene.schemas import Evidence as Evidence
    from apercu.scene.schemas import Schema as Schema
    from apercu.scene.schemas import read_schemas as read_schemas
    from apercu.scene.tabletop import Tabletop as Tabletop
    from apercu.shape.analysis import Analysis as Analysis
    from apercu.shape.classifier import ShapeClassifier as ShapeClassifier
    from apercu.shape.completion import MissingPart as MissingPart
    from apercu.shape.compound import Compound as Compound
    from apercu.shape.cylinder import Cylinder as Cylinder
    from apercu.shape.description import describe as describe
    from apercu.shape.generator import generate_compound as generate_compound
    from apercu.shape.generator import generate_compounds as generate_compounds
    from apercu.shape.knowledge import Knowledge as Knowledge
    from apercu.shape.knowledge import read_knowledge as read_knowledge
    from apercu.workflows.batches import analyze_all as analyze_all
    from apercu.workflows.batches import describe_all as describe_all
    from apercu.workflows.batches import interpret_all as interpret_all
    from apercu.workflows.evaluate import Evaluation as Evaluation
    from apercu.workflows.evaluate import evaluate as evaluate
    from apercu.workflows.load import load as load
    from apercu.workflows.locate_batches import locate_all as locate_all
    from apercu.workflows.recognizer import Recognizer as Recognizer

_HOMES = {
    "errors": ("ApercuError", "ApercuWarning", "InputError"),
    "geometry.camera": ("Camera",),
    "geometry.cloud": ("Cloud",),
    "geometry.frame": ("Frame",),
    "geometry.mesh": ("Mesh",),
    "io.cameras": ("read_camera",),
    "io.frames": ("read_frame",),
    "io.images": ("read_color", "read_depth"),
    "io.labelled_photos": ("read_labelled_photos",),
    "io.shapes": ("read_cloud", "read_mesh"),
    "engine.belief": ("Belief",),
    "engine.context": ("Context", "setup"),
    "engine.sources": ("Measure", "generator", "selector", "verifier"),
    "learning.record": ("Case",),
    "pose.own_sources": ("pose_generator", "pose_verifier"),
    "workflows.recognizer": ("Recognizer",),
    "geometry.symmetry": ("Symmetry",),
    "pose.found": ("Findings", "Found"),
    "pose.goal": ("Example", "Goal"),
    "pose.locator": ("Locator",),
    "pose.priors": ("Priors",),
    "workflows.evaluate": ("Evaluation", "evaluate"),
    "report.overlay": ("draw_deviation", "draw_overlay"),
    "workflows.batches": ("analyze_all", "describe_all", "interpret_all"),
    "workflows.locate_batches": ("locate_all",),
    "workflows.load": ("load",),
    "shape.analysis": ("Analysis",),
    "shape.classifier": ("ShapeClassifier",),
    "shape.completion": ("MissingPart",),
    "shape.compound": ("Compound",),
    "shape.cylinder": ("Cylinder",),
    "shape.description": ("describe",),
    "shape.generator": ("generate_compound", "generate_compounds"),
    "shape.knowledge": ("Knowledge", "read_knowledge"),
    "scene.blackboard": ("Hypothesis",),
    "scene.interpreter": ("Interpreter",),
    "scene.result": ("Scene",),
    "scene.schemas": ("Evidence", "Schema", "read_schemas"),
    "scene.tabletop": ("Tabletop",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'apercu' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"apercu.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
