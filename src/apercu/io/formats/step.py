"""STEP, tessellated by OpenCASCADE through cascadio, which gives metres whatever the file's unit."""

import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from apercu.errors import InputError, MissingExtraError
from apercu.geometry.mesh import Mesh
from apercu.io.formats import Stored
from apercu.io.formats.corners import merged
from apercu.io.formats.gltf import shape_of_gltf

# OpenCASCADE prints its complaints, ignores Ctrl-C and can crash on a damaged file, so it runs apart.
# Chords stray from the surface by at most 1% of an edge's length, and turn by at most 0.2 radians.
_TESSELLATE = (
    "import cascadio, sys; "
    "cascadio.step_to_glb(sys.argv[1], sys.argv[2], tol_linear=0.01, tol_angular=0.2, tol_relative=True)"
)


def read(file: Path) -> Stored:
    if find_spec("cascadio") is None:
        raise MissingExtraError(f"{file}: reading STEP", "step")
    data = file.read_bytes()
    if b"ISO-10303-21" not in data[:4096]:
        raise InputError("is not a STEP file (it does not start with 'ISO-10303-21'); check its name")
    if b"END-ISO-10303-21" not in data:
        raise InputError("is cut off (it has no 'END-ISO-10303-21'); copy or export it again")
    if re.search(rb"=\s*(DOCUMENT_FILE|PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS)\s*\(", data):
        raise InputError("refers to parts in other files; export the assembly as one STEP file")
    with tempfile.TemporaryDirectory() as folder:
        step, glb = Path(folder, "model.step"), Path(folder, "model.glb")
        step.write_bytes(data)
        run = subprocess.run([sys.executable, "-P", "-c", _TESSELLATE, step, glb], capture_output=True)
        if run.returncode or not glb.exists() or b"Incorrect Syntax" in run.stdout:
            raise InputError("is damaged, or has no surfaces that OpenCASCADE can read; export it again")
        shape = shape_of_gltf(glb.read_bytes(), glb)
    if not isinstance(shape, Mesh):
        raise InputError("has no surfaces; export it as a solid")
    vertices, indices = merged(shape.vertices)
    return Stored(Mesh(vertices, indices[shape.faces]), (1.0, 1.0, 1.0), is_cad=True)
