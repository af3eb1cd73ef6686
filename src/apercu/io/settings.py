"""JSON, YAML and XML as nested dictionaries and lists. YAML and XML give every value as text."""

import re
from pathlib import Path
from typing import Any

from apercu.errors import InputError
from apercu.io.files import parsed_json

MAX_NESTING = 32
MAX_ALIASES = 20  # a few dozen YAML aliases can stand for billions of values


def read_settings(file: Path) -> Any:
    text = file.read_text("utf-8-sig", "replace").strip()
    if "\0" in text:
        raise InputError("is not plain text (it is binary, or UTF-16); save it as UTF-8")
    if text.startswith("<"):
        return _xml(text)
    if text.startswith(("{", "[")) or file.suffix.lower() == ".json":
        return parsed_json(text)
    return _yaml(text)


def _yaml(text: str) -> Any:
    import yaml

    # OpenCV's first line and its tags are not YAML, and neither are the tabs of a file edited by hand.
    text = re.sub(r"(?m)^%YAML.*|!!opencv-\w+", "", text).replace("\t", "    ").replace("\xa0", " ")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        nesting = aliases = 0
        for event in yaml.parse(text, loader):
            nesting += isinstance(event, yaml.CollectionStartEvent) - isinstance(
                event, yaml.CollectionEndEvent
            )
            aliases += isinstance(event, yaml.AliasEvent)
            if nesting > MAX_NESTING or aliases > MAX_ALIASES:
                raise InputError(
                    f"is past the limit of {MAX_NESTING} levels or {MAX_ALIASES} aliases; simplify it"
                )
        return next((document for document in yaml.load_all(text, loader) if document), None)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"is cut off or not YAML (line {line}: {error.problem}); mend it") from error


def _xml(text: str) -> Any:
    from xml.etree import ElementTree

    def plain(node: Any) -> Any:
        return {child.tag: plain(child) for child in node} if len(node) else (node.text or "").strip(' \n"')

    try:
        return plain(ElementTree.fromstring(text))
    except ElementTree.ParseError as error:
        raise InputError(f"is cut off or not XML ({error}); mend it") from error
