"""The Export tab. Each file of pixels is made only when its button is pressed."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import streamlit as st
import torch

from vizaug.core.sample import Sample
from vizaug.interop.exporting import EXPORT_TARGETS
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline.trace import Run
from vizaug.render import class_id_map, describe_image, describe_mask, middle_slice, to_rgb
from vizaug.render.drawing import encode_figure
from vizaug.render.figures import run_figure
from vizaug.views.address import build_query
from vizaug.views.downloads import MAX_PNG_ID, download_button, file_stem
from vizaug.views.layout import view_selector
from vizaug.views.playground.export_recipe import (
    code_view,
    recipe_buttons,
    show_upload_error,
    ultralytics_view,
)
from vizaug.views.text import escape_markdown, show_errors
from vizaug.views.workspace import Workspace

_VIEWS = {"files": "Files", **EXPORT_TARGETS, "ultralytics": "Ultralytics"}
_ABOUT_LINKS = "This page's address is a link to the recipe, seed and bundled sample. Uploads are not in it."


class DownloadGroup(NamedTuple):
    """The downloads of one result. `makers` has a function for each file suffix."""

    title: str
    note: str
    makers: Mapping[str, Callable[[], bytes]]


def export_tab(workspace: Workspace) -> None:
    st.html(Path(__file__).with_suffix(".css"))
    with st.container(key="export", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            view = view_selector("Export as", list(_VIEWS), "export-as", format_func=_VIEWS.__getitem__)
            omitted = build_query(workspace)[1]
            st.caption(f"{omitted}." if omitted else _ABOUT_LINKS)
        show_upload_error()
        if view in EXPORT_TARGETS:
            code_view(workspace, view)
        elif view == "ultralytics":
            ultralytics_view(workspace)
        else:
            _files_view(workspace)


def _files_view(workspace: Workspace) -> None:
    run_result = workspace.run_result()
    if run_result.failure is not None:
        step = workspace.playground.recipe.title(run_result.failure.key)
        st.warning(escape_markdown(f"These files show only the steps before {step}, which cannot run."))
    stem = file_stem(run_result.run.source.name)
    groups = download_groups(run_result.run)
    first, *columns = st.columns(
        [len(group.makers) + 0.6 for group in (groups[0], *groups)], gap="xsmall", border=True
    )
    first.markdown("**Recipe**")
    with first.container(horizontal=True, gap="xsmall"), show_errors():
        recipe_buttons(workspace)
    first.caption("Train with it: `va.load_recipe` gives exactly these steps.")
    for column, group in zip(columns, groups, strict=True):
        column.markdown(f"**{group.title}**")
        with column.container(horizontal=True, gap="xsmall"):
            for suffix, make in group.makers.items():
                kind = group.title.lower()
                name = f"{stem}_seed{run_result.run.seed}_{kind}.{suffix}"
                download_button(f".{suffix}", make, name, key=f"download-{kind}-{suffix}")
        column.caption(escape_markdown(group.note))


def download_groups(run: Run) -> list[DownloadGroup]:
    def figure(suffix: str) -> bytes:
        return encode_figure(run_figure(run), suffix)

    groups = [_image_group(run.output)]
    if run.output.mask is not None:
        groups.append(_mask_group(run.output, run.output.mask))
    figures = {suffix: functools.partial(figure, suffix) for suffix in ("png", "pdf", "svg")}
    note = "The panels, drawn by matplotlib, for a paper or a slide."
    return [*groups, DownloadGroup("Figure", note, figures)]


def _image_group(output: Sample) -> DownloadGroup:
    image = output.image
    colours = len(image) - output.alpha  # PNG would store a second or fourth band as alpha
    exact = image.dtype in (torch.uint8, torch.uint16) and image.ndim == 3 and colours in (1, 3)

    def png() -> bytes:
        return encode_png(image if exact else torch.tensor(to_rgb(middle_slice(output))).permute(2, 0, 1))

    note = "Both hold the exact values." if exact else "The .npy is exact; the PNG is the picture as shown."
    return DownloadGroup(
        "Output", f"{describe_image(output)}. {note}", {"png": png, "npy": lambda: encode_npy(image)}
    )


def _mask_group(output: Sample, mask: torch.Tensor) -> DownloadGroup:
    ids = class_id_map(middle_slice(output))[0]
    makers = {"png": lambda: encode_png(torch.tensor(ids)), "npy": lambda: encode_npy(mask)}
    note = "The PNG holds class ids, so it looks dark."
    if not 0 <= ids.min() <= ids.max() <= MAX_PNG_ID:
        del makers["png"]
        note = f"No PNG: it holds only whole numbers from 0 to {MAX_PNG_ID}."
    return DownloadGroup("Mask", f"{describe_mask(output)}. {note}", makers)
