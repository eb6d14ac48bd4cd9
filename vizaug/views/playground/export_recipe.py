"""Exports and imports the recipe: as a recipe file, as code for each library, and as Ultralytics' YAML."""

import html
from collections.abc import Callable

from vizaug.core.errors import InputError
from vizaug.interop.export_context import StepStatus
from vizaug.interop.exporting import export_code
from vizaug.interop.targets import ExportTargets
from vizaug.interop.ultralytics import from_ultralytics_yaml, to_ultralytics_yaml
from vizaug.interop.ultralytics_export import pipeline_to_settings
from vizaug.io.source import MemoryFile
from vizaug.recipes.json_format import StoredRecipe, decode_recipe, encode_recipe
from vizaug.views.recipe import Recipe
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.widgets import Alert, Code, Column, Download, Html, Row, Text, Uploader, Widgets
from vizaug.views.workspace import Workspace

_MAX_UPLOAD_BYTES = 2**20


def recipe_buttons(workspace: Workspace) -> Widgets:
    recipe = workspace.playground.recipe.for_download(workspace.store.sample())
    yield _text_download("recipe.json", encode_recipe(*recipe.stored()), ".json")
    yield _recipe_uploader(workspace, "recipe", lambda data: Recipe.from_stored(decode_recipe(data)))


def code_view(workspace: Workspace, target: str) -> Widgets:
    sample = workspace.store.sample()
    recipe = workspace.playground.recipe.for_download(sample)
    is_sample_range = recipe.value_range == sample.value_range  # and not one from an uploaded recipe
    dtype = sample.image.dtype if is_sample_range else None
    inputs = (recipe.pipeline(), target, dtype, ExportTargets.of(sample))
    code = workspace.cached("exported code", inputs, lambda: export_code(*inputs))
    notes = Column(
        _text_download(f"transform_{target}.py", code.source),
        Html(f'<ul class="fidelity">{"".join(_status_html(status, recipe) for status in code.steps)}</ul>'),
        Text("Steps that are switched off are left out.", style="caption") if recipe.off else None,
    )
    yield Row(notes, Code(code.source), css="top export-code")


def ultralytics_view(workspace: Workspace) -> Widgets:
    def read(data: bytes) -> Recipe:
        try:
            recipe = Recipe.from_stored(StoredRecipe(from_ultralytics_yaml(data.decode())))
        except UnicodeDecodeError:
            raise InputError("It is not text that can be read. Save it as UTF-8.") from None
        return recipe.with_mask_fill(workspace.playground.recipe.mask_fill)

    recipe = workspace.playground.recipe
    settings = to_ultralytics_yaml(recipe.pipeline())
    lost = [recipe.with_titles(quote_backticks(note)) for note in pipeline_to_settings(recipe.pipeline())[1]]
    how = "Train with “yolo train cfg=augment.yaml”, or upload a run's args.yaml to see its steps."
    notes = Column(
        Row(_text_download("augment.yaml", settings), _recipe_uploader(workspace, "ultralytics", read)),
        Text(how, style="caption"),
        Alert("warning", *lost) if lost else None,
    )
    yield Row(notes, Code(settings, "yaml"), css="top export-code")


def _status_html(status: StepStatus, recipe: Recipe) -> str:
    title = recipe.title(status.key) if status.key in recipe.paths else status.key
    return (
        f'<li style="margin-left: {status.key.count("/")}rem"><b>{html.escape(title)}</b> '
        f'<span class="{status.fidelity}">{status.fidelity}</span>'
        f"<p>{html.escape(quote_backticks(status.explanation))}</p></li>"
    )


def _text_download(name: str, text: str, label: str = "") -> Download:
    return Download(f"download-{name.replace('.', '-')}", label or name, name, lambda: text)


def _recipe_uploader(workspace: Workspace, kind: str, read: Callable[[bytes], Recipe]) -> Uploader:
    """An uploader whose file replaces the recipe, as an edit that can be undone."""

    def on_files(files: list[MemoryFile]) -> None:
        file = files[0]
        try:
            if len(file.data) > _MAX_UPLOAD_BYTES:
                raise InputError("It is over 1 MB. Check that it is the right file.")
            workspace.playground.replace_recipe(read(file.data))
        except Exception as error:
            raise InputError(f"{file.name}: {error_message(error)} Your recipe is unchanged.") from None

    return Uploader(f"open-{kind}", "Upload", on_files)
