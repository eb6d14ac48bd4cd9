"""The Export tab. Each file of pixels is made only when its button is pressed."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch

from vizaug.core.sample import Sample
from vizaug.core.text import format_list
from vizaug.interop.exporting import EXPORT_TARGETS
from vizaug.io.writing import encode_npy, encode_npz, encode_png
from vizaug.render import DisplaySettings, class_id_map, describe_image, describe_mask, middle_slice
from vizaug.render.drawing import encode_figure
from vizaug.render.figures import run_figure
from vizaug.views.address import build_query
from vizaug.views.choices import select
from vizaug.views.display import current_display
from vizaug.views.downloads import MAX_PNG_ID, file_stem
from vizaug.views.playground.export_recipe import code_view, recipe_buttons, ultralytics_view
from vizaug.views.playground.panels import mask_note, output_title
from vizaug.views.widgets import Alert, Column, Download, Part, Row, Text, Widgets
from vizaug.views.workspace import Workspace

_VIEWS = {"files": "Files", **EXPORT_TARGETS, "ultralytics": "Ultralytics"}
_ABOUT_LINKS = "This page's address is a link to the recipe, seed and bundled sample. Uploads are not in it."


class DownloadGroup(NamedTuple):
    """The downloads of one result. `makers` has a function for each file suffix."""

    title: str
    note: str
    makers: Mapping[str, Callable[[], bytes]]


def export_tab(workspace: Workspace) -> Widgets:
    view = select(workspace, "export-as", "Export as", _VIEWS, style="segments")
    omitted = build_query(workspace)[1]
    yield Row(view, Text(f"{omitted}." if omitted else _ABOUT_LINKS, style="caption", css="grow"), css="wrap")
    if view.value == "files":
        yield from _files_view(workspace)
    elif view.value == "ultralytics":
        yield from ultralytics_view(workspace)
    else:
        yield from code_view(workspace, str(view.value))


def _files_view(workspace: Workspace) -> Widgets:
    run_result = workspace.run_result()
    if run_result.failure is not None:
        step = workspace.playground.recipe.title(run_result.failure.key)
        yield Alert("warning", f"These files show only the steps before {step}, which cannot run.")
    stem = f"{file_stem(run_result.run.source.name)}_seed{run_result.run.seed}"
    note = "Train with it: va.load_recipe gives exactly these steps."
    cards = [_card("Recipe", recipe_buttons(workspace), note)]
    for title, note, makers in _download_groups(workspace):
        kind = title.lower()
        downloads = [
            Download(f"download-{kind}-{suffix}", f".{suffix}", f"{stem}_{kind}.{suffix}", make)
            for suffix, make in makers.items()
        ]
        cards.append(_card(title, downloads, note))
    yield Row(cards, css="export-files")


def _card(title: str, buttons: Part, note: str) -> Column:
    return Column(Text("", lead=title), Row(buttons, css="wrap"), Text(note, style="caption"), css="bordered")


def _download_groups(workspace: Workspace) -> Iterator[DownloadGroup]:
    run = workspace.run_result().run
    display, note = current_display(workspace, run.source), mask_note(workspace)

    def figure(suffix: str) -> bytes:
        return encode_figure(run_figure(run, display, output_title(workspace), note), suffix)

    yield _image_group(run.output, display)
    if run.output.mask is not None:
        yield _mask_group(run.output, run.output.mask, note)
    if run.output.extras:
        yield _extras_group(run.output)
    figures = {suffix: functools.partial(figure, suffix) for suffix in ("png", "pdf", "svg")}
    yield DownloadGroup("Figure", "The panels, drawn by matplotlib, for a paper or a slide.", figures)


def _image_group(output: Sample, display: DisplaySettings) -> DownloadGroup:
    image = output.image
    colours = len(image) - output.alpha  # PNG would store a second or fourth band as alpha
    fits = image.dtype in (torch.uint8, torch.uint16) and image.ndim == 3 and colours in (1, 3)
    exact = fits and display.window == (0, 1) and display.valid_bands(output) in (None, tuple(range(colours)))

    def png() -> bytes:
        return encode_png(image if exact else torch.tensor(display.to_rgb(output)).permute(2, 0, 1))

    note = "Both hold the exact values." if exact else "The .npy is exact; the PNG is the picture as shown."
    return DownloadGroup(
        "Output", f"{describe_image(output)}. {note}", {"png": png, "npy": lambda: encode_npy(image)}
    )


def _extras_group(output: Sample) -> DownloadGroup:
    arrays = {name: extra.data for name, extra in output.extras.items()}
    note = f"The exact values of {format_list(arrays, 4)}."
    return DownloadGroup("Extras", note, {"npz": lambda: encode_npz(arrays)})


def _mask_group(output: Sample, mask: torch.Tensor, caption: str) -> DownloadGroup:
    ids = class_id_map(middle_slice(output))[0]
    makers = {"png": lambda: encode_png(torch.tensor(ids)), "npy": lambda: encode_npy(mask)}
    note = "The PNG holds class ids, so it looks dark."
    if not 0 <= ids.min() <= ids.max() <= MAX_PNG_ID:
        del makers["png"]
        note = f"No PNG: it holds only whole numbers from 0 to {MAX_PNG_ID}."
    return DownloadGroup("Mask", f"{caption or describe_mask(output)}. {note}", makers)
