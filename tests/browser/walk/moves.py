"""What a user could do next, read from whatever the page shows. Nothing here knows any one page."""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any, NamedTuple

from tests.browser.walk import samples
from tests.browser.walk.checks import all_cards, check_download, check_reload
from tests.browser.walk.tab import PAGES, Tab, Widget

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
    make: Callable[[], object]
    weight: float = 1


def moves(tab: Tab, rng: Random) -> Iterator[Move]:
    page = rng.choice(PAGES)
    yield Move("page", page, partial(tab.send, "page", page), 0.5)
    yield Move("reload", "", partial(check_reload, tab), 0.5)
    for widget in tab.within_reach():
        yield from _widget_moves(tab, widget, rng)


def slider_ends(field: dict[str, Any]) -> Iterator[list[float]]:
    """The field's value with each of its thumbs at each end of its rail."""
    for end in (field["slider"]["min"], field["slider"]["max"]) if field.get("slider") else ():
        if field["kind"] == "size":
            yield [max(round(side * end / max(field["value"])), 1) for side in field["value"]]
        else:
            yield from (_with_entry(field, at, end) for at in range(len(field["value"])))


def _widget_moves(tab: Tab, widget: Widget, rng: Random) -> Iterator[Move]:
    key, kind = widget["key"], widget["type"]
    name = f"{kind} {key}"

    def event(value: object = None, control: str = name, weight: float = 1) -> Move:
        return Move(control, value, partial(tab.send, key, value), weight)

    match kind:
        case "Button" | "Task" | "Dialog":
            yield event()
        case "Alert":
            yield from [event()] if widget["can_dismiss"] else []
        case "Toggle" | "Details":
            yield event(not widget.get("value", widget.get("is_open")))
        case "TextInput":
            yield event(rng.choice(_TYPED_TEXTS), weight=1 / len(tab.widgets(kind)) ** 0.5)
        case "Select" if widget["style"] == "menu":
            yield event(rng.choice(widget["options"])[0])
        case "Select":
            for value, _ in widget["options"]:
                yield event(value, f"view {key}: {value}", 1 if widget["style"] == "tabs" else 0.5)
        case "Download":
            yield Move(name, "", partial(check_download, tab, key))
        case "Uploader":
            files = [rng.choice(samples.loose_files())]
            if widget["multiple"] and rng.random() < 0.6:
                files = rng.choice([*samples.pictures().values(), *samples.volumes().values()])
            elif not widget["multiple"] and rng.random() < 0.3:
                files = [samples.odd_recipe()]
            told = [f"{file.name[-12:]} ({len(file.data)} bytes)" for file in files]
            yield Move(name, told, partial(tab.upload, key, dict(files)))
        case "Controls":
            for field in widget["fields"]:
                yield _drag(tab, key, field["name"], {"name": field["name"], "value": _value(field, rng)}, 2)
        case "Editor":
            yield from _editor_moves(tab, key, widget["data"], rng)
        case "Viewer" | "Gallery":
            yield from _viewer_moves(tab, widget, rng)
        case "Plots":
            for place, plot in enumerate(widget["plots"] if widget["clickable"] else ()):
                if xs := [x for series in plot["series"] for x in series["x"] if x is not None]:
                    yield event([place, rng.choice(xs)])
        case "Column" | "Row":
            pass
        case _:
            raise NotImplementedError(f"Teach the walk to use a {kind}.")


def _drag(tab: Tab, key: str, control: str, value: object, weight: float = 1) -> Move:
    return Move(f"{key}: {control}", value, partial(tab.drag, key, value), weight)


def _editor_moves(tab: Tab, editor: str, data: dict[str, Any], rng: Random) -> Iterator[Move]:
    cards, edit = all_cards(data["steps"]), partial(_drag, tab, editor)
    holders = ["", *(card["key"] for card in cards if card["steps"] is not None)]
    for field in [{"name": "seed", "kind": "seed"}, *data["settings"]]:
        yield edit(
            field["name"], {"op": "set", "key": None, "name": field["name"], "value": _value(field, rng)}
        )
    yield edit("seed", {"op": "set", "key": None, "name": "seed", "value": rng.randrange(99)})
    for op in ("undo", "redo"):
        yield edit(op, {"op": op})
    for offer in (catalogue := data.get("catalogue", ())) if len(cards) < _MOST_STEPS else ():
        adding = {"op": "add", "name": offer["name"], "into": rng.choice(holders)}
        yield edit(f"add {offer['name']}", adding, 12 / len(catalogue))
    for card in cards:
        key, share = card["key"], 1 / len(cards)
        yield edit("remove", {"op": "remove", "key": key}, 10 * share if len(cards) >= _MOST_STEPS else share)
        yield edit("switch", {"op": "switch", "key": key, "on": not card["on"]}, share)
        where = rng.choice(
            [{"to": rng.randrange(3), "into": rng.choice(holders)}, {"by": rng.choice([1, -1])}]
        )
        yield edit("move", {"op": "move", "key": key, **where}, share)
        for field in card["fields"]:
            tuning = {"op": "set", "key": key, "name": field["name"], "value": _value(field, rng)}
            yield edit(f"{card['title'].split()[0]} {field['name']}", tuning, 2 * share)
    for key, badges in data.get("badges", {}).items():
        for badge in (each for each in badges if each["repair"]):
            yield edit(f"fix {badge['check']}", {"op": "fix", "key": key, "check": badge["check"]})
    if presets := data.get("presets"):
        yield edit("preset", {"op": "preset", "id": rng.choice(presets)["id"]})
    yield edit("browse", {"op": "browse", "open": True}, 0.3)


def _viewer_moves(tab: Tab, viewer: Widget, rng: Random) -> Iterator[Move]:
    def probe(pixel: list[int]) -> None:
        tab.post(probes={key: [pixel]})
        tab.wait()

    key, panels = viewer["key"], viewer["panels"]
    for index, panel in enumerate(panels):
        sides = (panel.get("width", 1), panel.get("height", 1))
        pixel = [index, *(rng.choice([0, side - 1, rng.randrange(side)]) for side in sides)]
        if "width" in panel and viewer["type"] == "Viewer":
            yield Move(f"{key}: probe", pixel, partial(probe, pixel), 0.5 / len(panels))
        if panel["clickable"]:
            group = rng.choice([panel["group"], *(shape["group"] for shape in panel.get("shapes", ()))])
            click = {"click": [*pixel, group]}
            yield Move(f"{key}: click", click, partial(tab.send, key, click), 2 / len(panels))
        if panel["steps"]:
            yield _drag(
                tab, key, "scroll", {"step": [index, rng.choice([1, -1, 9999, -9999])]}, 2 / len(panels)
            )


def _value(field: dict[str, Any], rng: Random) -> Any:
    """One that static/controls/fields.js could send."""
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
