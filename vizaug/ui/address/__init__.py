"""Keeps the browser's address and the workspace in step.

`st.query_params` would add an entry to the browser's history with every edit, so a component writes the
address instead. It asks for the link once the pictures rest, so no page has to call anything.
"""

import contextlib
import copy
import secrets
from collections.abc import Iterator
from pathlib import Path

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import locking_each_call
from vizaug.ui.address.volumes import open_volume_tuning, with_volume_tuning
from vizaug.ui.controls.mounting import Component
from vizaug.ui.links import Link, decode_link, encode_link
from vizaug.ui.pages.lessons import visit as lessons
from vizaug.ui.recipe import Recipe
from vizaug.ui.shelf import Shelf
from vizaug.ui.text import escape, explain
from vizaug.ui.workspace import Workspace, current_workspace

_FOLDER = Path(__file__).parent
_WRITER = Component("vizaug_address", _FOLDER / "address.js", _FOLDER / "address.css")
_VISIT = "address:visit"


@contextlib.contextmanager
def address_in_step(page: str) -> Iterator[None]:
    """Goes around a page: it opens a new visitor's link before, and writes the address after."""
    st.html(_FOLDER / "address.css")  # after the page, a fragment's own style would take its place
    if _VISIT not in st.session_state:
        st.session_state[_VISIT] = secrets.token_hex(8)
        try:
            _open(decode_link(st.query_params.to_dict()), current_workspace())
        except Exception as error:
            message = f"Cannot open this link, so you see the defaults. {explain(error)}"
            st.toast(escape(message), icon=":material/link_off:", duration="infinite")
    yield
    with st.container(key="address", gap=None):
        _write(page)


def current_link(workspace: Workspace, page: str = "") -> tuple[str, str]:
    """The address's query, and a few words on what it leaves out."""
    shelf = workspace.shelf
    is_bundled = shelf.source.bundled is not None
    link = Link(workspace.seed, shelf.open_id if is_bundled and _is_chosen(shelf) else None)
    link = lessons.with_lesson(link) if page == lessons.PATH else link
    lacks = [] if is_bundled else ["your uploads" if shelf.source.upload else "your data"]
    try:
        query = encode_link(with_volume_tuning(link)._replace(recipe=workspace.recipe.stored()))
    except InputError:
        query, lacks = encode_link(link), ["this recipe", *lacks]
    return query, f"The link leaves out {' and '.join(lacks)}" if lacks else ""


def _open(link: Link, workspace: Workspace) -> None:
    lessons.open_lesson(link)
    if link.sample is not None:
        workspace.shelf.open(link.sample)
    if link.seed is not None:
        workspace.seed = link.seed
    if link.recipe is not None:
        recipe = Recipe.from_stored(link.recipe)
        workspace.fill_is_chosen |= recipe.mask_fill != workspace.recipe.mask_fill
        workspace.recipe = recipe
    open_volume_tuning(link, workspace.shelf)


@st.fragment
@locking_each_call()
def _write(page: str) -> None:
    query, lacks = current_link(current_workspace(), page)
    data = {"query": query, "page": page, "visit": st.session_state[_VISIT]}
    _WRITER(key="address-writer", data=data, on_rested_change=lambda: None)
    if lacks:
        st.caption(f":material/link_off: {lacks}")


def _is_chosen(shelf: Shelf) -> bool:
    """False while each page shows a sample of its own, which a reload must not carry over to the others."""
    other_page = copy.copy(shelf)
    other_page.turn_to("", shelf.source.is_volume)
    return other_page.open_id == shelf.open_id
