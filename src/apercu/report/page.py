"""One offline HTML page, in which users' text stays text."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from apercu.archive.atomic import PathLike, replacing
from apercu.arrays import Array
from apercu.io.images import png_bytes

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; border-bottom: 1px solid #d0d7de }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; border-bottom: 1px solid #d0d7de; text-align: left }
figure { display: inline-block; vertical-align: top; margin: .5rem .5rem .5rem 0 }
img { max-width: 100% }
figcaption { color: #59636e }
pre { background: #f6f8fa; padding: 1rem; overflow-x: auto }
"""
_OFFLINE = "default-src data: blob: 'unsafe-inline' 'unsafe-eval'"


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]


@dataclass(frozen=True)
class Picture:
    pixels: Array  # (h, w, 3) RGB
    caption: str = ""


@dataclass(frozen=True)
class Listing:
    """Text whose line breaks and indentation are kept."""

    text: str


@dataclass(frozen=True)
class Section:
    """`blocks` holds paragraphs (`str`), `Table`s, `Picture`s, `Listing`s and plotly figures.

    Plotly reads a few HTML tags in labels, so pass users' names to a figure through `figure_text`.
    """

    title: str
    blocks: Sequence[Any]


def figure_text(text: str) -> str:
    return escape(text, quote=False)


def _row(tag: str, values: Sequence[Any]) -> str:
    texts = (
        f"{v:.4g}" if isinstance(v, float | np.floating) else "" if v is None else str(v) for v in values
    )
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"


def _html(block: Any) -> str:
    match block:
        case str():
            return f"<p>{escape(block)}</p>"
        case Listing(text):
            return f"<pre>{escape(text)}</pre>"
        case Table(columns, rows):
            return f"<table>{_row('th', columns)}{''.join(_row('td', row) for row in rows)}</table>"
        case Picture(pixels, caption):
            source = "data:image/png;base64," + base64.b64encode(png_bytes(pixels)).decode()
            words = escape(caption)
            return f'<figure><img src="{source}" alt="{words}"><figcaption>{words}</figcaption></figure>'
    return block.to_html(full_html=False, include_plotlyjs=False, config={"displaylogo": False})


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_OFFLINE}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
    ]
    if any(hasattr(block, "to_html") for section in sections for block in section.blocks):
        from plotly.offline import get_plotlyjs

        parts.append(f"<script>{get_plotlyjs()}</script>")
    parts.append(f"</head><body><h1>{escape(title)}</h1>")
    for section in sections:
        parts += [f"<h2>{escape(section.title)}</h2>", *map(_html, section.blocks)]
    with replacing(path) as stream:
        stream.write("\n".join([*parts, "</body></html>"]).encode(errors="replace"))
