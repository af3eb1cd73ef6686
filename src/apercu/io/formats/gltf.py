"""glTF and GLB, through trimesh, with the transforms of the scene's nodes applied."""

import io
from pathlib import Path
from urllib.parse import unquote

from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.io.files import MAX_POINTS, companion, parsed_json, require_whole, within_limit
from apercu.io.formats import Stored
from apercu.io.trimeshes import shape_of_scene


class _Companions:
    """Gives trimesh a model's own buffers and textures, and no other file."""

    def __init__(self, owner: Path) -> None:
        self.owner = owner

    def __getitem__(self, name: str) -> bytes:
        file = companion(self.owner, unquote(name))
        if file is None:
            raise InputError(f"needs the file {name[:80]!r}; put it in the same folder")
        return file.read_bytes()

    get = __getitem__


def read(file: Path) -> Stored:
    return Stored(shape_of_gltf(file.read_bytes(), file), (1.0, 1.0, 1.0))


def shape_of_gltf(data: bytes, file: Path) -> Mesh | Cloud:
    import trimesh

    is_binary = data.startswith(b"glTF")
    if is_binary:
        require_whole(len(data), int.from_bytes(data[8:12], "little"), "bytes")
    described = parsed_json(data[20 : 20 + int.from_bytes(data[12:16], "little")] if is_binary else data)
    for extension in described.get("extensionsRequired", []):
        if any(word in extension for word in ("draco", "meshopt", "instancing")):
            raise InputError(f"needs the extension {extension!r:.50}; export it without compression")
    within_limit(
        sum(accessor["count"] for accessor in described.get("accessors", [])), 3 * MAX_POINTS, "records"
    )
    kind = "glb" if is_binary else "gltf"
    return shape_of_scene(trimesh.load_scene(io.BytesIO(data), kind, _Companions(file), process=False))  # type: ignore[arg-type]
