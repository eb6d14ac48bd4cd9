"""Leaves nothing to chance: every view of a page, with each of its sliders at both ends."""

import itertools
from collections.abc import Iterator
from functools import partial

from tests.browser.walk import samples
from tests.browser.walk.moves import Move, moves, slider_ends
from tests.browser.walk.server import Fault, Server
from tests.browser.walk.tab import PAGES, Tab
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


def try_slider_ends(walker: Walker) -> None:
    """Tries both ends of each slider on the page that is still untried."""
    tab = walker.tab
    for key, before in [(each["key"], field) for each in tab.widgets("Controls") for field in each["fields"]]:
        name, ends = before["name"], list(slider_ends(before))
        if walker.used[control := f"{key}: {name}"] or not ends:
            continue
        for value in (*ends, before["value"]):
            walker.make(Move(control, value, partial(tab.send, key, {"name": name, "value": value})))
            (after,) = (field for field in tab[key]["fields"] if field["name"] == name)
            if after["value"] != value and tab.frame["id"] == tab.serial:
                raise Fault(f"{control} stays at {after['value']}, not {value}. {after['problem']}")


def run_visitor(server: Server, seed: int, page: str | None) -> list[str]:
    """Seeds take the odd samples in turn. By default it sweeps every page that shows this one."""
    names = [*samples.pictures(), *samples.volumes()]
    name = names[seed % len(names)]
    suiting = [each for each in PAGES if (each == "volumes") == (name in samples.volumes())]
    with Tab(server) as tab:
        walker = Walker(tab, seed)
        walker.upload(name)
        for each in [page] if page else suiting:
            walker.go_to(each)
            for _ in itertools.chain([None], each_once(walker, "view")):
                try_slider_ends(walker)
                list(each_once(walker, "Download"))
        return walker.trail
