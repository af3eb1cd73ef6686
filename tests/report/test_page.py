from html.parser import HTMLParser

import numpy as np
from plotly import graph_objects

from apercu.report.page import Listing, Picture, Section, Table, figure_text, write_page

NAME = '"></script><marquee>'


def test_names_stay_text_and_the_page_needs_no_network(tmp_path):
    figure = graph_objects.Figure(graph_objects.Bar(x=[figure_text(NAME)], y=[1], name=NAME))
    blocks = [
        NAME,
        Listing(NAME),
        Table([NAME], [[NAME]]),
        Picture(np.zeros((2, 2, 3), np.uint8), NAME),
        figure,
    ]
    write_page(tmp_path / "a.html", NAME, [Section(NAME, blocks)])
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "a.html").read_text("utf-8"))
    assert texts.count(NAME) == 8 and "marquee" not in dict(tags)
    assert [attributes["src"][:15] for _, attributes in tags if "src" in attributes] == ["data:image/png;"]
