"""Exports and imports the recipe: as a recipe file, as code for each library, and as Ultralytics' YAML."""

import html
from collections.abc import Callable

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.interop.export_context import StepStatus
from vizaug.interop.exporting import export_code
from vizaug.interop.ultralytics import from_ultralytics_yaml, to_ultralytics_yaml
from vizaug.interop.ultralytics_export import pipeline_to_settings
from vizaug.io.source import MemoryFile
from vizaug.recipes.json_format import StoredRecipe, decode_recipe, encode_recipe
from vizaug.views.downloads import download_button
from vizaug.views.recipe import Recipe
from vizaug.views.text import error_message, escape_markdown, quote_backticks
from vizaug.views.uploader import uploader
from vizaug.views.workspace import Workspace

_MAX_UPLOAD_BYTES = 2**20
_WIDTHS = (3, 7)  # of the notes and the code
_ERROR_KEY = "export:refusal"


def recipe_buttons(workspace: Workspace) -> None:
    recipe = workspace.playground.recipe.for_download(workspace.store.sample())
    _text_download("recipe.json", encode_recipe(*recipe.stored()), ".json")
    _recipe_uploader(workspace, "recipe", lambda data: Recipe.from_stored(decode_recipe(data)))


def show_upload_error() -> None:
    """Shows why the last upload was refused, until the next rerun."""
    if error := st.session_state.pop(_ERROR_KEY, ""):
        st.error(escape_markdown(f"{error} Your recipe is unchanged."), icon=":material/error:")


def code_view(workspace: Workspace, target: str) -> None:
    sample = workspace.store.sample()
    recipe = workspace.playground.recipe.for_download(sample)
    is_sample_range = recipe.value_range == sample.value_range  # and not one from an uploaded recipe
    code = export_code(recipe.pipeline(), target, sample.image.dtype if is_sample_range else None)
    statuses, source = st.columns(_WIDTHS)
    with statuses:
        _text_download(f"transform_{target}.py", code.source)
        st.html(f'<ul class="marks">{"".join(_status_html(status, recipe) for status in code.steps)}</ul>')
        if recipe.off:
            st.caption("Steps that are switched off are left out.")
    source.code(code.source, "python", wrap_lines=True)


def ultralytics_view(workspace: Workspace) -> None:
    def read(data: bytes) -> Recipe:
        try:
            recipe = Recipe.from_stored(StoredRecipe(from_ultralytics_yaml(data.decode())))
        except UnicodeDecodeError:
            raise InputError("It is not text that can be read. Save it as UTF-8.") from None
        return recipe.with_mask_fill(workspace.playground.recipe.mask_fill)

    pipeline = workspace.playground.recipe.pipeline()
    settings = to_ultralytics_yaml(pipeline)
    notes, source = st.columns(_WIDTHS)
    with notes:
        with st.container(horizontal=True, gap="xsmall"):
            _text_download("augment.yaml", settings)
            _recipe_uploader(workspace, "ultralytics", read)
        st.caption(
            "Train with `yolo train cfg=augment.yaml`, or upload a run's `args.yaml` to see its steps."
        )
        if lost := pipeline_to_settings(pipeline)[1]:
            st.warning("\n\n".join(escape_markdown(quote_backticks(note)) for note in lost))
    source.code(settings, "yaml", wrap_lines=True)


def _status_html(status: StepStatus, recipe: Recipe) -> str:
    title = recipe.title(status.key) if status.key in recipe.paths else status.key
    return (
        f'<li style="margin-left: {status.key.count("/")}rem"><b>{html.escape(title)}</b> '
        f'<span class="{status.fidelity}">{status.fidelity}</span>'
        f"<p>{html.escape(quote_backticks(status.explanation))}</p></li>"
    )


def _text_download(name: str, text: str, label: str = "") -> None:
    download_button(
        label or escape_markdown(name), text.encode(), name, key=f"download-{name.replace('.', '-')}"
    )


def _recipe_uploader(workspace: Workspace, kind: str, read: Callable[[bytes], Recipe]) -> None:
    """An uploader whose file replaces the recipe, as an edit that can be undone."""

    def on_error(why: str) -> None:
        st.session_state[_ERROR_KEY] = why

    def on_files(files: list[MemoryFile]) -> None:
        (file,) = files
        try:
            if len(file.data) > _MAX_UPLOAD_BYTES:
                raise InputError("It is over 1 MB. Check that it is the right file.")
            workspace.playground.replace_recipe(read(file.data))
        except Exception as error:
            on_error(f"{file.name}: {error_message(error)}")
        else:
            st.rerun()

    uploader("Upload", f"open-{kind}", on_files, on_error, width=104)
