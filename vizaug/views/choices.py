"""Selects, tabs and switches whose values the workspace keeps, in `Workspace.choices` under their keys."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from vizaug.views.widgets import Column, Part, Select, Toggle, Widgets
from vizaug.views.workspace import Workspace

T = TypeVar("T")


def chosen(workspace: Workspace, key: str, options: Mapping[T, str] | Sequence[T]) -> T:
    """The user's choice if it is among the options, else the first."""
    return next((option for option in options if option == workspace.choices.get(key)), next(iter(options)))


def select(
    workspace: Workspace, key: str, label: str, options: Mapping[T, str] | Sequence[T], **more: Any
) -> Select[T]:
    titles = options if isinstance(options, Mapping) else {option: str(option) for option in options}
    store = functools.partial(workspace.choices.__setitem__, key)
    return Select(key, label, titles, chosen(workspace, key, options), store, **more)


def toggle(workspace: Workspace, key: str, label: str, default: bool = False, **more: Any) -> Toggle:
    store = functools.partial(workspace.choices.__setitem__, key)
    return Toggle(key, label, bool(workspace.choices.get(key, default)), store, **more)


def tabs(workspace: Workspace, key: str, contents: Mapping[str, Part], frozen: bool = False) -> Widgets:
    """Give each tab as a generator, so that only the open one is computed. `frozen` is as in `Column`."""
    title = chosen(workspace, key, list(contents))
    yield select(workspace, key, "Tabs", list(contents), style="tabs")
    yield Column(contents[title], key=f"{key}: {title}", css="tab-panel", frozen=frozen)
