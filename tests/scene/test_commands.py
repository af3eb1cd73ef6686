import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from apercu.cli import main
from apercu.workflows.demo_scenes import CLASSES


@pytest.fixture
def folder(tmp_path, unseen, written, monkeypatch):
    for name, images in zip(("images", "labels"), unseen, strict=True):
        (tmp_path / name).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(tmp_path / name / f"{number}.png")
    (tmp_path / "classes.json").write_text(json.dumps(CLASSES))
    written.save(tmp_path / "s.apercu")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def output(capsys, line):
    assert main(line.split()) == 0
    printed = capsys.readouterr().out
    return json.loads(printed) if "--json" in line else printed


def test_learn_then_evaluate(folder, capsys):
    assert "learned from 3 photos" in output(capsys, "learn scenes . -o new.apercu")
    assert output(capsys, "evaluate new.apercu . --json")["mean_iou"] > 0.8
    assert "On 3 photos" in output(capsys, "evaluate new.apercu .")


def test_interpret_writes_what_python_gives(folder, written, unseen, capsys):
    scene = written.interpret(unseen[0][0])

    told = output(capsys, "interpret s.apercu images/0.png --labels l.png --overlay o.png --json")

    assert told == json.loads(json.dumps(scene.to_document() | {"file": "images/0.png"}))
    assert np.array_equal(Image.open("l.png"), scene.labels)
    assert np.shape(Image.open("o.png")) == unseen[0][0].shape
    (folder / "out").mkdir()
    assert "facade" in output(capsys, "interpret s.apercu images/0.png images/1.png --labels out")
    assert np.array_equal(Image.open("out/0.png"), scene.labels)


def test_explain_tells_one_hypothesis_and_the_schemas(folder, written, unseen, capsys):
    number = written.interpret(unseen[0][0]).find("window")[0].id

    told = output(capsys, f"explain s.apercu --color images/0.png --hypothesis {number} -o page.html")

    assert told.startswith(f"{number} window")
    assert "key evidence, inside house at least 0.2" in told
    assert "Hypothesis" in (folder / "page.html").read_text()
    assert "schema window, a kind of opening, part of house" in output(capsys, "explain s.apercu")
    assert output(capsys, "explain s.apercu --json")[0]["name"] == "sky"
    (folder / "own.toml").write_text(output(capsys, "explain s.apercu --toml").replace("facade", "front"))
    assert "front" in output(capsys, "interpret s.apercu images/0.png --schemas own.toml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("interpret s.apercu", "and then photos"),
        ("interpret images/0.png s.apercu", "not a whole apercu file"),
        ("interpret s.apercu images/0.png --overlay images", "is also an input"),
        ("interpret s.apercu images/0.png --overlay a.png --labels a.png", "written twice"),
        ("interpret s.apercu images/0.png images/1.png --labels a.png", "is not a folder"),
        ("interpret s.apercu --depth images/0.png", "--depth takes"),
        ("explain s.apercu --color images/0.png --hypothesis 999", "no hypothesis 999"),
        ("explain s.apercu --hypothesis 1", "give --color"),
        ("learn scenes . -o labels/0.png", "is also an input"),
        ("evaluate s.apercu . --frames 2", "is for a locator"),
    ],
)
def test_bad_use_gets_one_line(folder, capsys, line, message):
    assert main(line.split()) == 2
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error


def test_the_core_never_imports_pytorch(folder):
    script = "import sys, apercu; apercu.load('s.apercu').interpret(apercu.read_color('images/0.png')); "
    subprocess.run([sys.executable, "-c", script + "sys.exit('torch' in sys.modules)"], check=True)
