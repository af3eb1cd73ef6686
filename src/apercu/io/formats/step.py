"""STEP, tessellated by OpenCASCADE through cascadio, which gives metres whatever the file's unit."""

import tempfile
from pathlib import Path

from apercu.errors import InputError, MissingExtraError
from apercu.geometry.mesh import Mesh
from apercu.io.formats import Stored
from apercu.io.formats.gltf import shape_of_gltf
from apercu.io.formats.polygons import merged


def read(file: Path) -> Stored:
    try:
        import cascadio
    except ImportError as error:
        raise MissingExtraError(f"{file}: reading STEP", "step") from error
    data = file.read_bytes()
    if b"ISO-10303-21" not in data[:4096]:
        raise InputError("is not a STEP file (it does not start with 'ISO-10303-21'); check its name")
    if b"END-ISO-10303-21" not in data:
        raise InputError("is cut off (it has no 'END-ISO-10303-21'); copy or export it again")
    with tempfile.TemporaryDirectory() as folder:
        glb = Path(folder, "model.glb")
        cascadio.step_to_glb(str(file), str(glb), tol_linear=0.01, tol_angular=0.2, tol_relative=True)
        mesh = shape_of_gltf(glb.read_bytes(), glb)
    assert isinstance(mesh, Mesh)
    vertices, indices = merged(mesh.vertices)
    return Stored(Mesh(vertices, indices[mesh.faces]), (1.0, 1.0, 1.0), is_cad=True)
