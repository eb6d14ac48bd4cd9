"""Converts between a workspace and the query of the browser's address."""

from urllib.parse import parse_qsl

from vizaug.core.errors import InputError
from vizaug.views.lessons.state import add_lesson_state, restore_lesson_state
from vizaug.views.links import ShareLink, decode_link, encode_link
from vizaug.views.recipe import Recipe
from vizaug.views.text import error_message
from vizaug.views.volumes.state import add_volume_state, restore_volume_state
from vizaug.views.workspace import Workspace


def build_query(workspace: Workspace) -> tuple[str, str]:
    """The URL's query, and a note on what it leaves out ("" if nothing)."""
    store = workspace.store
    is_bundled = store.source.bundled is not None
    # A page's default sample is left out, since a reload must not carry it to other pages.
    link = ShareLink(workspace.playground.seed, store.chosen_id if is_bundled else None)
    link = add_lesson_state(link, workspace) if workspace.page == "lessons" else link
    omitted = [] if is_bundled else ["your uploads" if store.source.upload else "your data"]
    try:
        recipe = workspace.playground.recipe.stored()
        query = encode_link(add_volume_state(link, workspace)._replace(recipe=recipe))
    except InputError:
        query, omitted = encode_link(link), ["this recipe", *omitted]
    return query, f"The link leaves out {' and '.join(omitted)}" if omitted else ""


def open_link(workspace: Workspace, query: str) -> None:
    """What the link holds outranks the workspace. Undo brings back a recipe that the user had edited."""
    try:
        _open_link(workspace, decode_link(dict(parse_qsl(query, keep_blank_values=True))))
    except Exception as error:
        workspace.notices.append(f"Cannot open this link. {error_message(error)}")


def _open_link(workspace: Workspace, link: ShareLink) -> None:
    restore_lesson_state(link, workspace)
    state = workspace.playground
    if link.sample is not None:
        workspace.store.open(link.sample)
    if link.seed is not None:
        state.seed = link.seed
    if link.recipe is not None:
        recipe = Recipe.from_stored(link.recipe)
        state.user_set_fill |= recipe.mask_fill != state.recipe.mask_fill
        state.recipe = state.recipe.record_edit(recipe) if state.recipe.history.undo_stack else recipe
    restore_volume_state(link, workspace)
