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
from vizaug.core.mps_lock import lock_each_call
from vizaug.ui.controls.mounting import Component
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.links import ShareLink, decode_link, encode_link
from vizaug.ui.pages.lessons import state as lessons
from vizaug.ui.pages.volumes.state import add_volume_state, restore_volume_state
from vizaug.ui.recipe import Recipe
from vizaug.ui.text import error_message, escape_markdown
from vizaug.ui.workspace import Workspace, current_workspace

_FOLDER = Path(__file__).parent
_WRITER = Component("vizaug_address", _FOLDER / "address.js", _FOLDER / "address.css")
_VISIT = "address:visit"


@contextlib.contextmanager
def sync_url(page: str) -> Iterator[None]:
    """Goes around a page: it opens a new visitor's link before, and writes the address after."""
    st.html(_FOLDER / "address.css")  # after the page, a fragment's own style would take its place
    if _VISIT not in st.session_state:
        st.session_state[_VISIT] = secrets.token_hex(8)
        try:
            _open(decode_link(st.query_params.to_dict()), current_workspace())
        except Exception as error:
            message = f"Cannot open this link, so you see the defaults. {error_message(error)}"
            st.toast(escape_markdown(message), icon=":material/link_off:", duration="infinite")
    yield
    with st.container(key="address", gap=None):
        _write(page)


def build_query(workspace: Workspace, page: str = "") -> tuple[str, str]:
    """The address's query, and a few words on what it leaves out."""
    store = workspace.store
    is_bundled = store.source.bundled is not None
    link = ShareLink(workspace.playground.seed, store.open_id if is_bundled and _is_chosen(store) else None)
    link = lessons.add_lesson_state(link) if page == lessons.PATH else link
    lacks = [] if is_bundled else ["your uploads" if store.source.upload else "your data"]
    try:
        query = encode_link(add_volume_state(link)._replace(recipe=workspace.playground.recipe.stored()))
    except InputError:
        query, lacks = encode_link(link), ["this recipe", *lacks]
    return query, f"The link leaves out {' and '.join(lacks)}" if lacks else ""


def _open(link: ShareLink, workspace: Workspace) -> None:
    lessons.restore_lesson_state(link)
    if link.sample is not None:
        workspace.store.open(link.sample)
    if link.seed is not None:
        workspace.playground.seed = link.seed
    if link.recipe is not None:
        recipe = Recipe.from_stored(link.recipe)
        workspace.playground.user_set_fill |= recipe.mask_fill != workspace.playground.recipe.mask_fill
        workspace.playground.recipe = recipe
    restore_volume_state(link, workspace.store)


@st.fragment
@lock_each_call()
def _write(page: str) -> None:
    query, lacks = build_query(current_workspace(), page)
    data = {"query": query, "page": page, "visit": st.session_state[_VISIT]}
    _WRITER(key="address-writer", data=data, on_rested_change=lambda: None)
    if lacks:
        st.caption(f":material/link_off: {lacks}")


def _is_chosen(store: DatasetStore) -> bool:
    """False while each page shows a sample of its own, which a reload must not carry over to the others."""
    other_page = copy.copy(store)
    other_page.set_page_default("", store.source.is_volume)
    return other_page.open_id == store.open_id
