"""The manual's Python blocks and the numbered examples run as they stand."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from apercu.cli import _completed, _parser

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))


def blocks(page, language):
    """The page with all else blanked, so that a traceback gives the page's own line numbers."""
    parts = re.split(rf"(?ms)(?<=^```{language}\n)(.*?)(?=^```)", page.read_text(encoding="utf-8"))
    return "".join(part if number % 2 else "\n" * part.count("\n") for number, part in enumerate(parts))


def run(script, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python").strip()], ids=lambda p: p.name)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    (script := tmp_path / f"{page.stem}_page.py").write_text(blocks(page, "python"), encoding="utf-8")
    run(script, tmp_path, monkeypatch)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/[0-9]*.py")), ids=lambda p: p.name)
def test_an_example_runs(example, tmp_path, monkeypatch):
    run(example, tmp_path, monkeypatch)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.name)
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page):
    for line in re.findall(r"(?m)^(?:uv run )?apercu (.*)", blocks(page, "sh").replace("\\\n", " ")):
        words = _completed(shlex.split(re.split(r" [>|] ", line)[0], comments=True))
        if not {"--help", "--version"} & set(words):
            assert _parser(words).parse_args(words).run
    links = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
