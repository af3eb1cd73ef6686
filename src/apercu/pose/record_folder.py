"""Exploration records on disk, each named by a digest of everything that its exploration depends on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from apercu.archive.atomic import PathLike
from apercu.archive.document import blaming, read_document, write_document
from apercu.engine.sources import Catalog
from apercu.errors import InputError
from apercu.learning.record import Record
from apercu.pose.goal import Goal
from apercu.pose.sense import Sighting
from apercu.pose.skill import Subject

ENDING = ".record"


def record_file(folder: PathLike, subject: Subject, sightings: Sequence[Sighting], goal: Goal) -> str:
    """The subject need not have its look yet, since that follows from the model and the sightings."""
    model = subject.model
    facts = model.name, subject.sense_name, subject.catalog.versions, goal.tolerances, str(model.symmetry)
    digest = hashlib.sha256(repr((facts, [(s.name, s.group, s.complete) for s in sightings])).encode())
    arrays = [*model.mesh.to_document().values(), model.symmetry.discrete]
    for sighting in sightings:
        arrays += [sighting.poses, sighting.frame.second_from_camera]
        for frame in filter(None, (sighting.frame, sighting.frame.second)):
            arrays += [frame.depth, frame.color, frame.cloud and frame.cloud.points]
            arrays += [frame.camera and frame.camera.matrix]
    for array in (array for array in arrays if array is not None):
        digest.update(np.ascontiguousarray(array).tobytes())
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot hold records ({error.strerror}); choose another folder"
        ) from error
    return str(Path(folder, digest.hexdigest()[:24] + ENDING))


def read_record(file: str, catalog: Catalog) -> Record | None:
    if not Path(file).exists():
        return None
    with blaming(file):
        return Record.from_document(read_document(file)[1], catalog)


def write_record(file: str, record: Record) -> None:
    write_document(file, "exploration record", record.to_document())
