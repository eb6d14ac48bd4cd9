"""What must hold of a page, and of a download, after any move."""

import ast
import csv
import io
import json
import re
import zipfile
from typing import Any
from urllib.parse import unquote

import yaml
from defusedxml import ElementTree

from tests.browser.walk.samples import AS_HTML, AS_MARKDOWN
from tests.browser.walk.server import Fault
from tests.browser.walk.tab import Node, Tab

_MARKDOWN_FIELDS = ("body", "label", "help", "title", "text")
_PLAIN_NAME = re.compile(r"\w[\w-]*\.\w+")


def check_page(tab: Tab) -> None:
    tab.server.check_log()
    for node in tab.nodes():
        if node.kind == "exception":
            raise Fault(f"The page shows an exception: {node.proto.message}")
        if node.kind == "bidi_component":
            assert node.data is not None
        elif node.kind == "code" and node.proto.language == "python":
            _check_code(node.proto.code_text)
        elif node.kind != "text":
            _check_text(node)


def check_download(disposition: str, content: bytes) -> None:
    name = unquote(re.split("filename=|utf-8''", disposition)[-1].strip('"'))
    if not _PLAIN_NAME.fullmatch(name):
        raise Fault(f"A download is named {name!r}.")
    _check_file(name, content)


def steps_of(editor: Node) -> list[Any]:
    """A recipe as its editor shows it. Without values on the Volumes page, which fits them to each volume."""
    fields = (lambda card: card["fields"]) if editor.key == "editor" else (lambda card: ())
    return [
        (card["key"], card["on"], *(field.get("value") for field in fields(card)))
        for card in all_cards(editor.data["steps"])
    ]


def all_cards(cards: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for card in cards for each in (card, *all_cards(card["steps"] or []))]


def _check_text(node: Node) -> None:
    texts = [getattr(node.proto, name, None) for name in _MARKDOWN_FIELDS]
    if node.kind in ("radio", "button_group"):
        texts += [getattr(option, "content", option) for option in node.proto.options]
    active = AS_HTML if node.kind == "html" else AS_MARKDOWN
    for text in texts:
        if isinstance(text, str) and active.search(text):
            raise Fault(f"A name is markup in this {node.kind}: {text[:2000]}")


def _check_code(source: str) -> None:
    try:
        code = ast.parse(source)
    except SyntaxError as error:
        raise Fault(f"The code does not compile ({error}):\n{source}") from None
    if any(isinstance(node, ast.Name) and node.id in ("odd", "q", "img") for node in ast.walk(code)):
        raise Fault(f"A name has become code:\n{source}")


def _check_file(name: str, content: bytes) -> None:
    if not content:
        raise Fault(f"{name} is empty.")
    match name.rpartition(".")[2]:
        case "zip":
            archive = zipfile.ZipFile(io.BytesIO(content))
            for entry in archive.namelist():
                _check_file(entry, archive.read(entry))
        case "csv":
            for row in csv.reader(io.StringIO(content.decode())):
                if any(cell.startswith(("=", "@")) for cell in row):
                    raise Fault(f"A spreadsheet would run this row of {name}: {row}")
        case "html" if AS_HTML.search(content.decode()):
            raise Fault(f"A name is markup in {name}.")
        case "svg":
            ElementTree.fromstring(content)
        case "py":
            _check_code(content.decode())
        case "json":
            json.loads(content, parse_constant=_refuse)
        case "yaml":
            yaml.safe_load(content)


def _refuse(constant: str) -> None:
    raise Fault(f"A JSON file holds {constant}.")
