import runpy
from pathlib import Path


def test_the_page_of_sources_is_current():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "sources_page.py"))
    assert tool["PAGE"].read_text("utf-8") == tool["page"](), "run `python tools/sources_page.py`"
