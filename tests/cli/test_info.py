import json
import os
import subprocess
import sys

import numpy as np
import pytest

from apercu import Cloud, InputError
from apercu.archive.document import write_document
from apercu.cli import info, main
from apercu.cli.outputs import check_output
from apercu.cli.printing import print_json, print_table
from apercu.cli.progress import progress_bars
from apercu.io import write_shape


@pytest.fixture
def scan(tmp_path):
    write_shape(tmp_path / "scan.ply", Cloud([[1, 2, 3], [4, 6, 8], [np.nan] * 3]))
    return str(tmp_path / "scan.ply")


def facts(path, capsys):
    assert main(["info", str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_info_shows_a_cloud_as_json_or_a_table(scan, capsys):
    found = facts(scan, capsys)
    assert (found["points"], found["finite_points"], found["bounds"]) == (3, 2, [[1, 2, 3], [4, 6, 8]])
    assert main(["info", scan]) == 0
    assert "(1, 2, 3), (4, 6, 8)" in capsys.readouterr().out


def test_info_shows_a_saved_files_kind_and_version(tmp_path, capsys):
    write_document(tmp_path / "a.apercu", "locator", {})
    assert facts(tmp_path / "a.apercu", capsys) == {"kind": "saved", "holds": "locator", "format_version": 2}


def test_info_agrees_with_the_public_samples(data, capsys):
    for name, expected in json.loads((data / "formats" / "expected.json").read_text()).items():
        found = facts(data / "formats" / name, capsys)
        assert found["kind"] == expected["kind"]
        for key in ("triangles", "finite_points", "bounds", "zero_pixels", "max", "fx", "cy", "distortion"):
            assert key not in expected or np.allclose(found[key], expected[key], rtol=1e-7, atol=1e-5), name
    assert facts(data / "pose" / "lm", capsys)["splits"]["test"]["depth"]


@pytest.mark.parametrize(
    "words",
    [
        ["infi"],
        ["info"],
        ["info", "a", "--bogus"],
        ["info", "no\nsuch\x1b[2J.ply"],
        ["info", "x" * 999],
        ["learn"],
    ],
)
def test_a_mistake_is_one_line_and_status_2(words, capsys):
    assert main(words) == 2
    out, err = capsys.readouterr()
    assert not out and err.startswith("apercu: ") and err[:-1].isprintable()


def test_ctrl_c_is_quiet(monkeypatch, capsys):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(info, "run", interrupted)
    assert main(["info", "a"]) == 130 and capsys.readouterr() == ("", "")


def test_a_closed_pipe_is_quiet(scan):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [sys.executable, "-m", "apercu", "info", scan], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_help_imports_no_array_library():
    command = [sys.executable, "-X", "importtime", "-m", "apercu", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "info" in run.stdout and "numpy" not in run.stderr


def test_json_is_strict_tables_are_inert_and_progress_stays_off_stdout(capsys):
    with progress_bars() as progress:
        progress("sampling", 0, 2)
        progress("sampling", 2, 2)
    print_json({"a": np.array([np.nan, 1]), "b": np.float32("inf")})
    print_table(["name", "n"], [("[red]\x1b[2J", 1.23456)])
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        '{"a": [null, 1.0], "b": null}',
        "name              n",
        r"[red]\x1b[2J  1.235",
    ]
    assert err == "sampling ...\n"


def test_an_output_must_be_writable_and_no_input(scan, tmp_path):
    (tmp_path / "link").symlink_to(scan)
    for path in (tmp_path / "link", tmp_path, tmp_path / "absent" / "a.png"):
        with pytest.raises(InputError):
            check_output(path, [None, scan])
    check_output(tmp_path / "new.png", [scan])
    assert len(list(tmp_path.iterdir())) == 2
