"""Each file of each command, spoiled in turn. The pose commands' table is in `test_pose_commands`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from apercu.cli import main
from apercu.geometry.solids import box
from apercu.io import write_png, write_shape

FIXTURES = Path(__file__).parents[1] / "fixtures"
COMMANDS = {
    "info box.ply": "box.ply",
    "info photo.png": "photo.png",
    "info camera.json": "camera.json",
    "info locator.apercu": "locator.apercu",
    "describe box.ply": "box.ply",
    "classify classifier.apercu box.ply": "classifier.apercu box.ply",
    "learn shapes shapes -o new.apercu --knowledge known.toml": "shapes/box/a.ply known.toml",
    "learn shapes shapes -o new.apercu --add-to classifier.apercu": "classifier.apercu",
    "learn scenes photos -o new.apercu --classes classes.json --schemas schemas.toml": (
        "photos/images/a.png photos/labels/a.png classes.json schemas.toml"
    ),
    "interpret interpreter.apercu photo.png --schemas schemas.toml": (
        "interpreter.apercu photo.png schemas.toml"
    ),
    "interpret locator.apercu --depth depth.png --color photo.png --camera camera.json --depth-scale 0.001": (
        "locator.apercu depth.png photo.png camera.json"
    ),
    "explain interpreter.apercu --color photo.png": "interpreter.apercu photo.png",
    "evaluate interpreter.apercu photos --classes classes.json": (
        "interpreter.apercu photos/images/a.png photos/labels/a.png classes.json"
    ),
    "annotate box.ply photo.png --units m --camera camera.json -o set --no-browser": (
        "box.ply photo.png camera.json"
    ),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("apercu.workflows.annotate.server.AnnotationServer", lambda *_: pytest.fail("served"))
    for folder in ("shapes/box", "photos/images", "photos/labels"):
        Path(folder).mkdir(parents=True)
    for kind in ("locator", "classifier", "interpreter"):
        shutil.copy(FIXTURES / f"{kind}-0.1.apercu", f"{kind}.apercu")
    for name in ("box.ply", "shapes/box/a.ply"):
        write_shape(name, box((0.1, 0.2, 0.3)))
    for name in ("photo.png", "photos/images/a.png"):
        write_png(name, rng.integers(256, size=(48, 64, 3), dtype=np.uint8))
    write_png("photos/labels/a.png", rng.integers(2, size=(48, 64), dtype=np.uint8))
    write_png("depth.png", rng.integers(500, 900, (48, 64), np.uint16))
    Path("camera.json").write_text(
        json.dumps({"fx": 60, "fy": 60, "cx": 32, "cy": 24, "width": 64, "height": 48})
    )
    Path("classes.json").write_text(json.dumps(["sky", "road"]))
    Path("known.toml").write_text("[components.lid]\nsection = { square = 0.8, circular = 0.2 }")
    Path("schemas.toml").write_text('[road]\npart_of = "outdoors"')


@pytest.mark.parametrize("fault", ["missing", "empty", "cut off", "of another kind"])
@pytest.mark.parametrize(
    ("command", "file"), [(c, f) for c, files in COMMANDS.items() for f in files.split()]
)
def test_a_bad_file_gets_status_2_and_one_line_that_names_it(command, file, fault, capsys):
    whole, other = Path(file).read_bytes(), Path("photo.png" if "ply" in file else "box.ply").read_bytes()
    Path(file).unlink()
    if fault != "missing":
        Path(file).write_bytes({"empty": b"", "cut off": whole[: len(whole) // 2]}.get(fault, other))

    status, printed = main(command.split()), capsys.readouterr()

    (line,) = [line for line in printed.err.splitlines() if "compiling" not in line]
    assert (status, printed.out) == (2, "") and line.startswith(f"apercu: {file.partition('/')[0]}")
    assert not Path("new.apercu").exists()
