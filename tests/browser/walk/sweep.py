"""Leaves nothing to chance: every view of a page, with each of its sliders at both ends."""

import functools
import itertools
from collections.abc import Iterator

from tests.browser.walk import samples
from tests.browser.walk.moves import CONTROL_GROUP, Move, moves, slider_ends
from tests.browser.walk.server import Fault, Server
from tests.browser.walk.tab import open_tab
from tests.browser.walk.walker import Walker


def each_once(walker: Walker, kind: str) -> Iterator[str]:
    """Uses each control of this kind, even one that only another brings up, and yields its name."""
    done: list[str] = []
    while listed := [
        move
        for move in moves(walker.tab, walker.rng)
        if move.control.startswith(kind) and move.control not in done
    ]:
        walker.make(listed[-1])  # the innermost, before a choice above it takes it away
        done.append(listed[-1].control)
        yield done[-1]


def try_slider_ends(walker: Walker) -> int:
    """Tries both ends of each slider on the page that is still untried, and counts the ends."""
    tab, count = walker.tab, 0
    for key, before in [
        (node.key, field) for node in tab.components(CONTROL_GROUP) for field in node.data["fields"]
    ]:
        control = f"{key}: {before['name']}"
        if walker.used[control] or not (ends := list(slider_ends(before))):
            continue
        for value in (*ends, before["value"]):
            edit = {"op": "set", "key": None, "name": before["name"], "value": value}
            walker.make(Move(control, value, functools.partial(tab.post, tab.find(key), edit)))
            (after,) = (field for field in tab.find(key).data["fields"] if field["name"] == before["name"])
            if after["value"] != value:
                raise Fault(f"{control} stays at {after['value']}, not {value}. {after['problem']}")
        count += len(ends)
    return count


def run_visitor(server: Server, seed: int, page: str | None) -> list[str]:
    """Seeds take the odd samples in turn. By default it sweeps every page that shows this one."""
    names = [*samples.pictures(), *samples.volumes()]
    name = names[seed % len(names)]
    with open_tab(server) as tab:
        walker = Walker(tab, seed)
        walker.upload(name)
        suiting = (
            ["volumes"] if name in samples.volumes() else [each for each in tab.pages if each != "volumes"]
        )
        for path in suiting if page is None else [page]:
            walker.go_to(path)
            for _ in itertools.chain([None], each_once(walker, "view")):
                try_slider_ends(walker)
                list(each_once(walker, "download_button"))
        return walker.trail
