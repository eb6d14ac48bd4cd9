"""Keeps the browser's URL in sync with the workspace.

`st.query_params` would add a history entry for every edit, so a component writes the URL instead. It asks
for the link whenever a drag has ended, so pages need not call anything.
"""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import lock_each_call
from vizaug.ui.controls.mounting import Component
from vizaug.ui.links import ShareLink, decode_link, encode_link
from vizaug.ui.pages.lessons import state as lessons
from vizaug.ui.pages.volumes.state import add_volume_state, restore_volume_state
from vizaug.ui.recipe import Recipe
from vizaug.ui.text import error_message, escape_markdown
from vizaug.ui.workspace import Workspace, current_workspace

_FOLDER = Path(__file__).parent
_WRITER = Component("vizaug_address", _FOLDER / "address.js", _FOLDER / "address.css")
_VISIT_KEY = "address:visit"


@contextlib.contextmanager
def sync_url(page: str) -> Iterator[None]:
    """Wraps a page: opens a new visitor's link before it, and writes the URL after it."""
    st.html(_FOLDER / "address.css")  # after the page, a fragment's own style would take its place
    if _VISIT_KEY not in st.session_state:
        st.session_state[_VISIT_KEY] = secrets.token_hex(8)
        try:
            _open_link(decode_link(st.query_params.to_dict()), current_workspace())
        except Exception as error:
            message = f"Cannot open this link, so you see the defaults. {error_message(error)}"
            st.toast(escape_markdown(message), icon=":material/link_off:", duration="infinite")
    yield
    with st.container(key="address", gap=None):
        _write_url(page)


def build_query(workspace: Workspace, page: str = "") -> tuple[str, str]:
    """The URL's query, and a note on what it leaves out ("" if nothing)."""
    store = workspace.store
    is_bundled = store.source.bundled is not None
    # A page's default sample is left out, since a reload must not carry it to other pages.
    link = ShareLink(workspace.playground.seed, store.chosen_id if is_bundled else None)
    link = lessons.add_lesson_state(link) if page == lessons.PATH else link
    omitted = [] if is_bundled else ["your uploads" if store.source.upload else "your data"]
    try:
        query = encode_link(add_volume_state(link)._replace(recipe=workspace.playground.recipe.stored()))
    except InputError:
        query, omitted = encode_link(link), ["this recipe", *omitted]
    return query, f"The link leaves out {' and '.join(omitted)}" if omitted else ""


def _open_link(link: ShareLink, workspace: Workspace) -> None:
    lessons.restore_lesson_state(link)
    state = workspace.playground
    if link.sample is not None:
        workspace.store.open(link.sample)
    if link.seed is not None:
        state.seed = link.seed
    if link.recipe is not None:
        recipe = Recipe.from_stored(link.recipe)
        state.user_set_fill |= recipe.mask_fill != state.recipe.mask_fill
        state.recipe = recipe
    restore_volume_state(link, workspace.store)


@st.fragment
@lock_each_call()
def _write_url(page: str) -> None:
    query, omitted = build_query(current_workspace(), page)
    data = {"query": query, "page": page, "visit": st.session_state[_VISIT_KEY]}
    _WRITER(key="address-writer", data=data, on_rested_change=lambda: None)
    if omitted:
        st.caption(f":material/link_off: {omitted}")
