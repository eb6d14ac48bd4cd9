"""A random walk: a new visitor uploads odd data and uses one control after another."""

import functools
from collections import Counter
from random import Random
from typing import Any

from tests.browser.walk import samples
from tests.browser.walk.checks import check_page, steps_of
from tests.browser.walk.moves import CONTROL_GROUP, EDITOR, Move, moves
from tests.browser.walk.server import Fault, Server
from tests.browser.walk.tab import Node, Tab, open_tab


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
        self.make(Move("upload", name, functools.partial(self.tab.upload, self.tab.find("upload-"), files)))

    def go_to(self, page: str) -> None:
        self.make(Move("page", page, functools.partial(self.tab.go_to, page)))

    def wander(self, count: int) -> None:
        for _ in range(count):
            listed = list(moves(self.tab, self.rng))
            weights = [move.weight / (1 + self.used[move.control]) for move in listed]
            self.make(self.rng.choices(listed, weights)[0])

    def make(self, move: Move) -> None:
        self.trail.append(f"/{self.tab.page} {move.control} {move.detail}")
        self.used[move.control] += 1
        edited = move.control.partition(": ")[0]
        page, had_controls = self.tab.page, self._has_controls(edited)
        try:
            move.make()
            check_page(self.tab)
            if had_controls and not self._has_controls(edited) and self.tab.page == page:
                raise Fault(f"{edited} is gone, so the edit cannot be taken back.")
            for editor in self.tab.components(EDITOR):
                self._check_recipe(editor, is_edited=editor.key == edited)
        except Exception as error:
            error.add_note("After:\n  " + "\n  ".join(self.trail))
            raise

    def _has_controls(self, key: str) -> bool:
        return any(node.key == key for name in (EDITOR, CONTROL_GROUP) for node in self.tab.components(name))

    def _check_recipe(self, editor: Node, is_edited: bool) -> None:
        """Whatever else replaces a recipe that the user has worked on, Undo brings it back."""
        shown = steps_of(editor)
        known, seen_at = self._recipes.pop(editor.key, (shown, 0))
        if shown != known and not is_edited:
            for undone in range(1, len(self.trail) - seen_at + 1):
                self.tab.post(self._again(editor), {"op": "undo"})
                if steps_of(self._again(editor)) == known:
                    self.tab.post(self._again(editor), *[{"op": "redo"}] * undone)
                    break
            else:
                raise Fault(f"The recipe is lost. It was\n{known}\nand is\n{shown}")
        if editor.data["undo"]:
            self._recipes[editor.key] = (shown, len(self.trail))

    def _again(self, editor: Node) -> Node:
        return next(node for node in self.tab.components(EDITOR) if node.key == editor.key)


def run_visitor(server: Server, seed: int, count: int, page: str | None = None) -> list[str]:
    """The seed chooses the data, and by default the page to start on."""
    with open_tab(server) as tab:
        walker = Walker(tab, seed)
        drawn = walker.rng.choice(tab.pages)  # needed or not, so that a walk can be repeated either way
        page = drawn if page is None else page
        walker.upload(walker.rng.choice(list(samples.suiting(page, walker.rng))))
        if walker.rng.random() < 0.3:
            open_recipe(walker, samples.odd_recipe())
        walker.wander(0 if page == "" else count // 5)  # so that the other pages meet an odd recipe
        walker.go_to(page)
        walker.wander(count - count // 5)
        return walker.trail


def open_recipe(walker: Walker, file: samples.File) -> None:
    tab = walker.tab
    tab.set(tab.nodes("tab_container")[0], string_value="Export")
    upload = functools.partial(tab.upload, tab.find("open-recipe"), [file])
    walker.make(Move("upload", "a recipe", upload))
