"""What must hold of a page, and of a download, after any move."""

import ast
import csv
import html
import io
import json
import re
import zipfile
from typing import Any

import requests
import yaml
from defusedxml import ElementTree

from tests.browser.walk.samples import AS_HTML
from tests.browser.walk.server import Fault
from tests.browser.walk.tab import Tab, Widget, refuse_constant

_PLAIN_NAME = re.compile(r"\w[\w-]*\.\w+")


def check_page(tab: Tab) -> None:
    tab.server.check_log()
    for widget in tab.widgets("Html", "Code"):
        if AS_HTML.search(markup := widget["markup"]):
            raise Fault(f"A name is markup: {markup[:2000]}")
        if widget.get("language") == "python":
            _check_code(html.unescape(re.sub("<.*?>", "", markup)))


def check_download(tab: Tab, key: str) -> None:
    try:
        name, content = tab.download(key)
    except requests.HTTPError as refusal:
        # The page has said so beforehand, or is out of date because its next frame was cut short.
        if str(refusal) in tab.alerts() or tab.frame["id"] < tab.serial:
            return
        raise
    if not _PLAIN_NAME.fullmatch(name):
        raise Fault(f"A download is named {name!r}.")
    _check_file(name, content)


def check_reload(tab: Tab) -> None:
    """Every input shows afterwards what it showed before."""

    def values() -> dict[str, Any]:
        shown = {each["key"]: each["value"] for each in tab.widgets("Select", "Toggle", "TextInput")}
        shown |= {each["key"]: steps_of(each) for each in tab.widgets("Editor")}
        return shown | {each["key"]: each["fields"] for each in tab.widgets("Controls")}

    before = values() if tab.is_at_rest else {}
    tab.reload()
    after = values() if tab.is_at_rest else before
    if lost := {key: (value, after.get(key)) for key, value in before.items() if after.get(key) != value}:
        raise Fault(f"A reload has changed {lost}")


def steps_of(editor: Widget) -> list[Any]:
    """A recipe as its editor shows it. Without values on the Volumes page, which fits them to each volume."""
    fields = (lambda card: card["fields"]) if editor["key"] == "editor" else (lambda card: ())
    return [
        (card["key"], card["on"], *(field.get("value") for field in fields(card)))
        for card in all_cards(editor["data"]["steps"])
    ]


def all_cards(cards: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for card in cards for each in (card, *all_cards(card["steps"] or []))]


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
            json.loads(content, parse_constant=refuse_constant)
        case "yaml":
            yaml.safe_load(content)
