import json

import numpy as np
import pytest

from apercu import Cloud, Compound, generate_compound
from apercu.cli import main
from apercu.io import read_shape, write_shape

MARKUP = "<b>tank & co"


def answer(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scan):
    root = tmp_path_factory.mktemp("shapes")
    for kind in ("plane", "tank"):
        (root / "train" / kind).mkdir(parents=True)
        points, parts = scan(kind, 0, 900)
        write_shape(root / "train" / kind / "one.PLY", Cloud(points))
        lines = np.where(parts == "turret", MARKUP, parts).tolist()
        (root / "train" / kind / "one.parts").write_bytes(("\ufeff" + "\r\n".join([*lines, "", ""])).encode())
    write_shape(root / "tank.ply", generate_compound("tank", np.random.default_rng(1)).mesh())
    assert main(["learn", "shapes", str(root / "train"), "-o", str(root / "c.apercu")]) == 0
    return root


def test_classify_writes_names_colours_and_a_view(folder, tmp_path, capsys):
    outputs = ["-o", tmp_path / "o.ply", "--parts", tmp_path / "o.parts", "--view", tmp_path / "o.html"]
    (found,) = answer(capsys, "classify", folder / "c.apercu", folder / "tank.ply", *outputs)
    given, colored = read_shape(folder / "tank.ply"), read_shape(tmp_path / "o.ply")
    assert (found["label"], set(found["parts"])) == ("tank", {"tank-base", MARKUP, "cannon"})
    assert len((tmp_path / "o.parts").read_text().splitlines()) == len(given.faces)
    np.testing.assert_array_equal(colored.faces, given.faces)
    assert len(np.unique(colored.colors, axis=0)) == 3
    assert MARKUP not in (tmp_path / "o.html").read_text("utf-8")


def test_described_cylinders_can_be_classified(folder, tmp_path, capsys):
    described = answer(
        capsys, "describe", folder / "tank.ply", "-o", tmp_path / "o.glb", "--view", tmp_path / "o.html"
    )
    (tmp_path / "tank.json").write_text(json.dumps(described))
    assert len(read_shape(tmp_path / "o.glb").faces) == len(
        Compound.from_json(json.dumps(described)).mesh().faces
    )
    assert answer(capsys, "classify", folder / "c.apercu", tmp_path / "tank.json")[0]["label"] == "tank"


def test_a_class_is_added_to_a_saved_classifier(folder, tmp_path, scan, capsys):
    (tmp_path / "building").mkdir()
    np.savetxt(tmp_path / "building" / "a.xyz", scan("building", 0, 400)[0])
    learned = answer(
        capsys, "learn", "shapes", tmp_path, "--add-to", folder / "c.apercu", "-o", tmp_path / "c.apercu"
    )
    assert learned["classes"] == ["building", "plane", "tank"]
    assert main(["classify", str(tmp_path / "c.apercu"), str(folder / "train" / "plane")]) == 0
    assert "fuselage" in capsys.readouterr().out


def test_the_demo_needs_no_data(capsys):
    results = answer(capsys, "demo", "shapes")
    assert [found["label"] for found in results] == ["plane", "tank", "building"]
    assert results[0]["missing"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("learn shapes train/plane -o x.apercu", "folder of class folders"),
        ("learn shapes train -o train/plane/one.PLY", "is also an input"),
        ("learn shapes train -o x.apercu --add-to c.apercu --up z", "leave them out"),
        ("classify c.apercu nothing.ply", "nothing.ply"),
        ("classify tank.ply tank.ply", "not a whole apercu file"),
        ("classify c.apercu tank.ply --label boat", "not a learned class"),
        ("classify c.apercu tank.ply tank.ply -o x.ply", "write one shape"),
        ("describe tank.ply -o tank.ply", "is also an input"),
        ("describe tank.ply -o x.stl", ".ply or .glb"),
    ],
)
def test_bad_input_gives_one_line(words, cause, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    capsys.readouterr()
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
