"""CPU time and peak memory of reading large generated files, beside trimesh on the same files.

python benchmarks/readers.py [--triangles 1000000] [--points 5000000]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from apercu import Cloud, Mesh
from apercu.io import write_shape

READERS = {
    "apercu": ("from apercu.io import read_shape", "read_shape(path)"),
    "trimesh": (
        "import trimesh",
        "trimesh.load(path, process=path.endswith('.stl'))",
    ),  # both merge STL's corners
}
MEASURE = """{}
import re, sys, time
path, start = sys.argv[1], time.process_time()
{}
print(time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""


def lines(pattern: str, table: np.ndarray) -> bytes:
    blocks = np.array_split(table, len(table) // 50_000 + 1)
    return b"".join((pattern * len(block) % tuple(block.ravel().tolist())).encode() for block in blocks)


def write_meshes(folder: Path, triangles: int) -> None:
    side = int((triangles / 2) ** 0.5) + 1
    x, y = np.mgrid[:side, :side].reshape(2, -1) / side
    vertices = np.c_[x, y, np.sin(9 * x) * np.cos(7 * y)]
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, side, 1, 1, side, side + 1])).reshape(-1, 3)
    write_shape(folder / "mesh_binary.ply", Mesh(vertices, faces))
    body = lines("%.6f %.6f %.6f\n", vertices) + lines("3 %d %d %d\n", faces)
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = (
        f"ply\nformat ascii 1.0\nelement vertex {len(vertices)}\n{properties}"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    (folder / "mesh_text.ply").write_bytes(header.encode() + body)
    (folder / "mesh.off").write_bytes(f"OFF\n{len(vertices)} {len(faces)} 0\n".encode() + body)
    (folder / "mesh.obj").write_bytes(
        lines("v %.6f %.6f %.6f\n", vertices) + lines("f %d %d %d\n", faces + 1)
    )
    facets = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    facets["corners"] = vertices[faces]
    (folder / "mesh.stl").write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + facets.tobytes())


def write_clouds(folder: Path, count: int) -> None:
    points = np.random.default_rng(0).random((count, 3))
    write_shape(folder / "cloud_binary.ply", Cloud(points))
    (folder / "cloud.xyz").write_bytes(lines("%.6f %.6f %.6f\n", points))
    header = f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {count}\nDATA binary\n"
    (folder / "cloud.pcd").write_bytes(header.encode() + points.astype("<f4").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triangles", type=int, default=1_000_000)
    parser.add_argument("--points", type=int, default=5_000_000)
    parser.add_argument("--readers", nargs="+", default=list(READERS), choices=READERS)
    options = parser.parse_args()
    results: dict[str, dict] = {}
    with tempfile.TemporaryDirectory() as folder:
        write_meshes(Path(folder), options.triangles)
        write_clouds(Path(folder), options.points)
        for file in sorted(Path(folder).iterdir()):
            row = results[file.name] = {}
            for name in options.readers:
                if name == "trimesh" and file.suffix == ".pcd":
                    continue
                command = [sys.executable, "-c", MEASURE.format(*READERS[name]), str(file)]
                seconds, kilobytes = subprocess.check_output(command).split()
                row[name] = {"cpu_s": round(float(seconds), 2), "peak_mb": int(kilobytes) // 1024}
            print(file.name, row, file=sys.stderr)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
