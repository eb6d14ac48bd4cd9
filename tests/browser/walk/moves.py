"""What a user could do next, read from whatever the page shows. Nothing here knows any one page."""

import functools
import json
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple

from tests.browser.walk import samples
from tests.browser.walk.checks import all_cards, check_download
from tests.browser.walk.tab import Node, Tab

EDITOR, CONTROL_GROUP, VIEWER, PLOTS = "vizaug_editor", "vizaug_controls", "vizaug_viewer", "vizaug_plots"
_TYPED_NUMBERS = (0, 1, -1, 2, 3, 0.5, 1e-9, 255, 256, 70_000, -70_000, 10**10, 1e21, 1e300)
_TYPED_TEXTS = (
    *("", " ", "0", "dot", "2, 1, 0", "-1, 99999999999999999999", "1, 1", "nan", "1e999", "None", "[]", "{}"),
    *("{0: 1}", "{1: 70000}", "{[]: 1}", "(1, 'a')", "[[1, 2], [3]]", "True", "²", samples.ODD_TEXT),
)
_MOST_STEPS = 7


class Move(NamedTuple):
    """`control` is what is used, for the walk to prefer those that it has not tried."""

    control: str
    detail: object
    make: Callable[[], None]
    weight: float = 1


def moves(tab: Tab, rng: Random) -> Iterator[Move]:
    page = rng.choice(tab.pages)
    yield Move("page", page, functools.partial(tab.go_to, page), 0.5)
    for node in tab.nodes():
        if node.kind == "bidi_component":
            for name, find in _COMPONENTS.items():
                yield from find(tab, node, rng) if node.proto.component_name.startswith(name) else ()
        elif getattr(node.proto, "id", "") and not getattr(node.proto, "disabled", False):
            yield from _widget_moves(tab, node, rng)


def slider_ends(field: dict[str, Any]) -> Iterator[list[float]]:
    """The field's value with each of its thumbs at each end of its rail."""
    for end in (field["slider"]["min"], field["slider"]["max"]) if field.get("slider") else ():
        if field["kind"] == "size":
            yield [max(round(side * end / max(field["value"])), 1) for side in field["value"]]
        else:
            yield from (_with_entry(field, at, end) for at in range(len(field["value"])))


def _widget_moves(tab: Tab, node: Node, rng: Random) -> Iterator[Move]:
    proto, name = node.proto, f"{node.kind} {getattr(node.proto, 'label', '') or node.key}"

    def setting(control: str = name, **value: Any) -> Move:
        return Move(control, value, functools.partial(tab.set, node, **value))

    match node.kind:
        case "button":
            yield Move(name, "", functools.partial(tab.press, node))
        case "download_button":
            yield Move(f"{name} {node.key}", "", functools.partial(_download, tab, node))
        case "file_uploader":
            files = [rng.choice(samples.loose_files())]
            if proto.multiple_files and rng.random() < 0.6:
                files = rng.choice([*samples.pictures().values(), *samples.volumes().values()])
            elif not proto.multiple_files and rng.random() < 0.3:
                files = [samples.odd_recipe()]
            told = [f"{file.name[-12:]} ({len(file.data)} bytes)" for file in files]
            yield Move(name, told, functools.partial(tab.upload, node, files))
        case "checkbox" | "expandable" | "popover":
            yield setting(bool_value=rng.random() < 0.7)
        case "selectbox" | "radio":
            yield setting(string_value=rng.choice(proto.options))
        case "button_group":
            for option in proto.options:
                label = " ".join(filter(None, (option.content_icon, option.content)))
                yield setting(f"view {name}: {label}", string_array_value={"data": [label]})._replace(
                    weight=0.5
                )
        case "tab_container":
            for child in tab.children(node):
                yield setting(f"view {name}: {child.proto.label}", string_value=child.proto.label)
        case "number_input":
            yield setting(double_value=rng.choice([proto.min, proto.min + 2, proto.max]))
        case "text_input" | "text_area":
            yield setting(string_value=rng.choice(_TYPED_TEXTS))
        case "dataframe":
            typed = {"text": (*_TYPED_TEXTS, None), "checkbox": (True, False)}
            columns = {key: each for key, each in json.loads(proto.columns).items() if "type_config" in each}
            column = rng.choice([key for key, each in columns.items() if not each.get("disabled")])
            cell = rng.choice(typed.get(columns[column]["type_config"]["type"], _TYPED_NUMBERS))
            edits = {"edited_rows": {"0": {column: cell}}, "added_rows": [], "deleted_rows": []}
            yield setting(string_value=json.dumps(edits))._replace(weight=3)
        case "dialog":
            pass
        case _:
            raise NotImplementedError(f"Teach the walk to use a {node.kind}.")


def _download(tab: Tab, node: Node) -> None:
    response = tab.download(node)
    check_download(response.headers["Content-Disposition"], response.content)


def _edit(tab: Tab, node: Node, rng: Random, control: str, edit: dict[str, Any], weight: float = 1) -> Move:
    is_dragged = rng.random() < 0.2

    def make() -> None:
        tab.post(node, edit, moving=is_dragged)
        if is_dragged and (now := tab.find(node.key)) is not None:
            tab.post(now)

    return Move(f"{node.key}: {control}", edit, make, weight)


def _control_group_moves(tab: Tab, node: Node, rng: Random) -> Iterator[Move]:
    for field in node.data["fields"]:
        edit = {"op": "set", "key": None, "name": field["name"], "value": _value(field, rng)}
        yield _edit(tab, node, rng, field["name"], edit, 2)


def _editor_moves(tab: Tab, node: Node, rng: Random) -> Iterator[Move]:
    data = node.data
    cards, edit = all_cards(data["steps"]), functools.partial(_edit, tab, node, rng)
    holders = ["", *(card["key"] for card in cards if card["steps"] is not None)]
    for field in [{"name": "seed", "kind": "seed"}, *data["settings"]]:
        yield edit(
            field["name"], {"op": "set", "key": None, "name": field["name"], "value": _value(field, rng)}
        )
    yield edit("seed", {"op": "set", "key": None, "name": "seed", "value": rng.randrange(99)})
    for op in ("undo", "redo"):
        yield edit(op, {"op": op})
    for offer in (catalogue := data["catalogue"] or ()) if len(cards) < _MOST_STEPS else ():
        adding = {"op": "add", "name": offer["name"], "into": rng.choice(holders)}
        yield edit(f"add {offer['name']}", adding, 12 / len(catalogue))
    for card in cards:
        key, share = card["key"], 1 / len(cards)
        yield edit("remove", {"op": "remove", "key": key}, 10 * share if len(cards) >= _MOST_STEPS else share)
        yield edit("switch", {"op": "switch", "key": key, "on": not card["on"]}, share)
        yield edit(
            "move", {"op": "move", "key": key, "to": rng.randrange(3), "into": rng.choice(holders)}, share
        )
        for field in card["fields"]:
            tuning = {"op": "set", "key": key, "name": field["name"], "value": _value(field, rng)}
            yield edit(f"{card['title'].split()[0]} {field['name']}", tuning, 2 * share)
    for key, badges in data.get("badges", {}).items():
        for badge in (each for each in badges if each["repair"]):
            yield edit(f"fix {badge['check']}", {"op": "fix", "key": key, "check": badge["check"]})
    if presets := data.get("presets"):
        preset = rng.choice(presets)["id"]
        yield Move(f"{node.key}: preset", preset, functools.partial(tab.trigger, node, "preset", preset))
    yield Move(
        f"{node.key}: browse", "", functools.partial(tab.post, node, {"op": "browse"}, picking=True), 0.3
    )


def _viewer_moves(tab: Tab, node: Node, rng: Random) -> Iterator[Move]:
    def event(name: str, value: object, weight: float) -> Move:
        return Move(f"{node.key}: {name}", value, functools.partial(tab.trigger, node, name, value), weight)

    panels = node.data["panels"]
    yield event("lost", True, 0.1)
    for index, panel in enumerate(panels):
        sides = (panel.get("width", 1), panel.get("height", 1))
        pixel = [rng.choice([0, side - 1, rng.randrange(side)]) for side in sides]
        groups = [panel["group"], *(shape["group"] for shape in panel.get("shapes", ()))]
        if "width" in panel and not node.data["gallery"]:
            yield event("probe", [[index, *pixel]], 0.5 / len(panels))
        if panel["clickable"]:
            yield event("click", [index, *pixel, rng.choice(groups)], 2 / len(panels))
        if panel["steps"]:
            total = {
                "op": "set",
                "key": str(rng.random()),
                "name": index,
                "value": rng.choice([1, -1, 9999, -9999]),
            }
            yield _edit(tab, node, rng, "scroll", total, 2 / len(panels))


def _plot_moves(tab: Tab, node: Node, rng: Random) -> Iterator[Move]:
    for place, plot in enumerate(node.data["plots"] if node.data["clickable"] else ()):
        if xs := [x for series in plot["series"] for x in series["x"] if x is not None]:
            click = [place, rng.choice(xs)]
            yield Move(f"{node.key}: click", click, functools.partial(tab.trigger, node, "click", click))


_COMPONENTS = {
    EDITOR: _editor_moves,
    CONTROL_GROUP: _control_group_moves,
    VIEWER: _viewer_moves,
    PLOTS: _plot_moves,
}


def _value(field: dict[str, Any], rng: Random) -> Any:
    """One that web/fields.js could send."""
    kind, luck = field["kind"], rng.random()
    if kind == "unset" or (field.get("optional") and luck < 0.1):
        return field["start"] if kind == "unset" else None
    if kind == "flag":
        return not field["value"]
    if kind == "choice":
        return rng.randrange(len(field["options"]))
    if kind == "text":
        return rng.choice(_TYPED_TEXTS)
    if kind == "seed":
        seed = rng.choice([0, 7, 0.5, 2**53 - 1, 2**53, 1e300])
        return [seed] if "value" in field else seed
    value, rail = field["value"], field["slider"]
    if field["grows"] and luck < 0.4:
        return value[:-1] if field["shrinks"] and luck < 0.2 else [*value, max(value) + 1]
    if rail and luck < 0.6:
        return rng.choice(list(slider_ends(field)))
    number = rng.choice(_TYPED_NUMBERS)
    if rail and luck < 0.75:
        number = rail["min"] + rail["step"] * rng.randrange(
            int((rail["max"] - rail["min"]) / rail["step"]) + 1
        )
    return _with_entry(field, rng.randrange(len(value)), number)


def _with_entry(field: dict[str, Any], at: int, number: float) -> list[float]:
    """One end of a range pushes the other along."""
    value = list(field["value"])
    value[at] = (
        int(number) if number == int(number) and abs(number) < 1e21 else number
    )  # as JavaScript writes it
    if field["ends"] == 2:
        value[at ^ 1] = (min if at % 2 else max)(value[at ^ 1], value[at])
    return value
