"""A random walk: a new visitor uploads odd data and uses one control after another."""

from collections import Counter
from functools import partial
from random import Random
from typing import Any

from tests.browser.walk import samples
from tests.browser.walk.checks import check_page, steps_of
from tests.browser.walk.moves import Move, moves
from tests.browser.walk.server import Fault, Server
from tests.browser.walk.tab import PAGES, Tab, Widget


class Walker:
    """
    Attributes:
        trail: The moves so far, to tell how a fault came about.
        used: How often each control was.
    """

    def __init__(self, tab: Tab, seed: int = 0) -> None:
        self.tab, self.rng = tab, Random(seed)
        self.trail: list[str] = []
        self.used: Counter[str] = Counter()
        self._recipes: dict[str, tuple[list[Any], int]] = {}  # by editor, and the move at which it was seen

    def upload(self, name: str) -> None:
        """Opens the odd sample of this name, from a page that takes uploads."""
        files = (samples.pictures() | samples.volumes())[name]
        self.make(Move("upload", name, partial(self.tab.upload, "upload-pictures", dict(files))))

    def open_recipe(self, file: samples.File) -> None:
        self.tab.send("tab", "Export")
        self.make(Move("upload", "a recipe", partial(self.tab.upload, "open-recipe", dict([file]))))

    def go_to(self, page: str) -> None:
        self.make(Move("page", page, partial(self.tab.send, "page", page)))

    def wander(self, count: int) -> None:
        for _ in range(count):
            listed = list(moves(self.tab, self.rng))
            weights = [move.weight / (1 + self.used[move.control]) for move in listed]
            self.make(self.rng.choices(listed, weights)[0])

    def make(self, move: Move) -> None:
        self.trail.append(f"/{self.tab.page} {move.control} {move.detail}")
        self.used[move.control] += 1
        try:
            self.tab.server.watch(partial(self._make_and_check, move))
        except Exception as error:
            error.add_note("After:\n  " + "\n  ".join(self.trail))
            raise

    def _make_and_check(self, move: Move) -> None:
        tab, edited = self.tab, move.control.partition(": ")[0]
        page, had_controls = tab.page, self._has_controls(edited)
        move.make()
        check_page(tab)
        if not tab.is_at_rest:
            self._recipes.pop(edited, None)
            return
        if had_controls and not self._has_controls(edited) and tab.page == page:
            raise Fault(f"{edited} is gone, so the edit cannot be taken back.")
        for editor in tab.widgets("Editor"):
            self._check_recipe(editor, is_edited=editor["key"] == edited)

    def _has_controls(self, key: str) -> bool:
        return any(widget["key"] == key for widget in self.tab.widgets("Editor", "Controls"))

    def _check_recipe(self, editor: Widget, is_edited: bool) -> None:
        """Whatever else replaces a recipe that the user has worked on, Undo brings it back."""
        key, shown = editor["key"], steps_of(editor)
        known, seen_at = self._recipes.pop(key, (shown, 0))
        if shown != known and not is_edited:
            for undone in range(1, len(self.trail) - seen_at + 1):
                self.tab.send(key, {"op": "undo"})
                if steps_of(self.tab[key]) == known:
                    for _ in range(undone):
                        self.tab.send(key, {"op": "redo"})
                    break
            else:
                raise Fault(f"The recipe is lost. It was\n{known}\nand is\n{shown}")
        if editor["data"]["undo"]:
            self._recipes[key] = (shown, len(self.trail))


def run_visitor(server: Server, seed: int, count: int, page: str | None = None) -> list[str]:
    """The seed chooses the data, and by default the page to start on."""
    with Tab(server) as tab:
        walker = Walker(tab, seed)
        drawn = walker.rng.choice(PAGES)  # needed or not, so that a walk can be repeated either way
        page = page or drawn
        walker.upload(walker.rng.choice(list(samples.suiting(page, walker.rng))))
        if walker.rng.random() < 0.3:
            walker.open_recipe(samples.odd_recipe())
        walker.wander(count // 5)  # on the Playground, so that the other pages meet an odd recipe
        walker.go_to(page)
        walker.wander(count - count // 5)
        return walker.trail
