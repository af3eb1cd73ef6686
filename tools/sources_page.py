"""Writes docs/sources.md, the list of every knowledge source, from their declarations.

python tools/sources_page.py
"""

from collections.abc import Iterable
from pathlib import Path

from apercu.archive.atomic import replacing
from apercu.engine.sources import Generator, Source, Verifier
from apercu.pose.sense import sense_named
from apercu.scene.classifier import REGION_SOURCES
from apercu.scene.experts import catalogs
from apercu.scene.objects import object_sources, winners
from apercu.scene.regions import superpixels
from apercu.scene.table_sources import TABLE_CATALOG

PAGE = Path(__file__).parents[1] / "docs" / "sources.md"
INTRODUCTION = """# Knowledge sources

apercu has {count} knowledge sources. A generator makes hypotheses of one level from those of others, a
verifier measures them, and a selector keeps some. A source is called only when the input has what it needs.
The learner chooses among them; `apercu explain FILE` shows what it chose. The shape classifier is one
Bayesian cascade, and appears here as two sources of a tabletop.

`python tools/sources_page.py` writes this page from the code.
"""


def groups() -> dict[str, list[Source]]:
    depth, photo = (sense_named(name).catalog for name in ("depth", "photo"))
    schemas = {source.name: source for catalog in catalogs({}).values() for source in catalog.sources}
    return {
        "Locating in depth frames and clouds": [*depth.sources, depth.challenge, *depth.finish],
        "Locating in photos": [*photo.sources, *photo.finish],
        "Interpreting photos": [
            superpixels,
            *REGION_SOURCES.values(),
            *(source for name, source in schemas.items() if name not in REGION_SOURCES),
            winners,
            *object_sources([]),
        ],
        "Interpreting tabletops": list(TABLE_CATALOG.sources),
    }


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def cells_of(source: Source) -> list[str]:
    summary = source.summary or "Keeps the best few."
    if isinstance(source, Generator):
        kind, levels = "generator", " to ".join(filter(None, [", ".join(source.inputs), source.output]))
        summary += f" Variants: {', '.join(source.variants)}." if source.variants else ""
    else:
        kind, levels = "verifier" if isinstance(source, Verifier) else "selector", source.level
    return [source.name, kind, levels, ", ".join(sorted(source.needs)), summary.strip()]


def page() -> str:
    listed = groups()
    lines = [INTRODUCTION.format(count=sum(map(len, listed.values())))]
    for title, sources in listed.items():
        lines += [
            f"## {title}",
            "",
            row(["Source", "Kind", "Level", "Needs", "What it does"]),
            row(["---"] * 5),
        ]
        lines += [*(row(cells_of(source)) for source in sources), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    with replacing(PAGE) as stream:
        stream.write(page().encode())
