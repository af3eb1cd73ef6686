"""A mutated file gives what a naive, independent reader finds in it, or a one-line error."""

import contextlib
import io
import json
import random
import re
import struct

import numpy as np
import pytest
import trimesh
import yaml

from apercu import Cloud, InputError, read_camera
from apercu.io import read_shape

pytestmark = pytest.mark.filterwarnings("error")  # a warning would be a second line on the terminal
TOKENS = [
    b"0",
    b"7",
    b"-1",
    b"1e999",
    b"99999999999",
    b"nan",
    b" ",
    b"\n",
    b".",
    b"-",
    b"/",
    b",",
    b"\xff",
    b"#",
]


def mutants(content, count=250):
    rng = random.Random(content)
    for _ in range(count):
        start = rng.randrange(len(content))
        end = start + rng.choice([0, 1, 1, 1, 2, 9])
        patch = rng.choice([b"", rng.randbytes(end - start), rng.choice(TOKENS), content[start:end] * 2])
        yield content[:start] + patch + content[end:]


def table(text):
    return [[float(word) for word in line.split()] for line in text.splitlines() if line.strip()]


def fans(vertices, polygons):
    """The vertices, and the corners that each polygon's triangles must use."""
    return np.array([vertex[:3] for vertex in vertices]), [list(map(int, p)) for p in polygons if len(p) > 2]


def counted(rows, vertex_count, face_count):
    faces = rows[vertex_count : vertex_count + face_count]
    return fans(rows[:vertex_count], [row[1 : 1 + int(row[0])] for row in faces])


def naive_ply(data):
    header, body = data.split(b"end_header\n")
    assert header.endswith(b"\nproperty list uchar int vertex_indices\n")
    vertex_count, face_count = map(
        int, re.search(rb"vertex (\d+)\n(?:property float .\n){3}element face (\d+)", header).groups()
    )
    if b"ascii" in header:
        return counted(table(body), vertex_count, face_count)
    order, stream = "<" if b"little" in header else ">", io.BytesIO(body)
    vertices = [struct.unpack(f"{order}3f", stream.read(12)) for _ in range(vertex_count)]
    sides = (stream.read(1)[0] for _ in range(face_count))
    return fans(vertices, [struct.unpack(f"{order}{n}i", stream.read(4 * n)) for n in sides])


def naive_obj(data):
    lines = [line.split(b"#")[0].lower().split() or [b""] for line in data.splitlines()]
    vertices = [list(map(float, line[1:])) for line in lines if line[0] == b"v"]
    polygons = [[int(word.split(b"/")[0]) for word in line[1:]] for line in lines if line[0] == b"f"]
    return fans(vertices, [[i - 1 if i > 0 else len(vertices) + i for i in p] for p in polygons])


def naive_off(data):
    counts, *rows = table(data.removeprefix(b"OFF"))
    return counted(rows, int(counts[0]), int(counts[1]))


def naive_stl(data):
    with np.errstate(all="ignore"):
        return trimesh.load_mesh(io.BytesIO(data), "stl", process=False).triangles.reshape(-1, 3), None


def naive_pcd(data):
    header, encoding, body = re.split(rb"DATA (\w+)\n", data)
    assert b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n" in header and b"\nPOINTS 5\n" in header
    if encoding == b"ascii":
        return fans(table(body), [])
    if encoding == b"binary":
        return np.reshape(struct.unpack_from("<15f", body), (5, 3)), []
    stream, out = io.BytesIO(body[8 : 8 + body[0]]), bytearray()
    while control := stream.read(1):
        length, high = divmod(control[0], 32)
        if not length:
            out += stream.read(high + 1)
            continue
        length += 2 + (stream.read(1)[0] if length == 7 else 0)
        back = high * 256 + stream.read(1)[0] + 1
        for _ in range(length):
            out.append(out[-back])
    return np.reshape(struct.unpack("<15f", out), (3, 5)).T, []


def naive_table(data):
    title, body = data.split(b"\n", 1)
    assert title in (b"5", b"x,y,z")
    rows = table(body.replace(b",", b" ")) if title == b"x,y,z" else table(body)
    assert all(len(row) == 3 for row in rows) and (title == b"5" or body.count(b",") == 2 * len(rows))
    return np.array(rows), []


NAIVE = {"ply": naive_ply, "obj": naive_obj, "off": naive_off, "stl": naive_stl, "pcd": naive_pcd}


def test_mutated_shapes(pyramid, saved):
    for name, content in pyramid[2].items():
        compared = 0
        for mutant in mutants(content):
            try:
                shape = read_shape(saved(name, mutant))
            except InputError as error:
                assert "\n" not in str(error) and not isinstance(error.__cause__, Warning), mutant
                continue
            points = None
            with contextlib.suppress(Exception):
                points, polygons = NAIVE.get(name[-3:], naive_table)(mutant)
            if points is None or not len(points):
                continue
            compared += 1
            if polygons is None:
                assert np.array_equal(shape.vertices[shape.faces].reshape(-1, 3), points), mutant
                continue
            found = shape.points if isinstance(shape, Cloud) else shape.vertices
            assert np.array_equal(found, points, equal_nan=True), mutant
            triangles = iter(getattr(shape, "faces", ()))
            for polygon in polygons:
                assert {corner for _ in polygon[2:] for corner in next(triangles)} == set(polygon), mutant
            assert next(triangles, None) is None, mutant
        assert compared >= 8, name


@pytest.mark.parametrize(
    ("suffix", "dump", "load"), [("json", json.dumps, json.loads), ("yml", yaml.dump, yaml.safe_load)]
)
def test_mutated_cameras(saved, suffix, dump, load):
    record = {
        "width": 640,
        "height": 480,
        "K": [500, 0, 320.5, 0, 510, 240.5, 0, 0, 1],
        "D": [0.1, 0.2, 0.3, 0.4],
    }
    compared = 0
    for mutant in mutants(dump(record).encode()):
        try:
            camera = read_camera(saved(f"a.{suffix}", mutant))
        except InputError as error:
            assert "\n" not in str(error) and not isinstance(error.__cause__, Warning), mutant
            continue
        expected = None
        with contextlib.suppress(Exception):
            found = load(mutant)
            expected = [float(value) for value in (*np.take(found["K"], [0, 4, 2, 5]), *found["D"])]
        if expected and not re.search(rb"- 0\d", mutant):  # YAML 1.1 would read that as octal
            compared += 1
            assert [*camera.intrinsics, *camera.distortion] == expected, mutant
    assert compared >= 8
