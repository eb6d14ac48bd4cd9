"""The Masks page: from the file as stored to ids, one-hot planes and back."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.sample import Sample
from vizaug.core.text import pluralise
from vizaug.views import Page
from vizaug.views.controls import current_display, display_controls, get_display_controls
from vizaug.views.dataset_store import STAND_IN_NOTE, DatasetStore
from vizaug.views.layout import open_tab, page_columns, page_fragment
from vizaug.views.masks import settings
from vizaug.views.masks.balance import balance_tab
from vizaug.views.masks.downloads import download_buttons
from vizaug.views.masks.encoding import MaskEncoder
from vizaug.views.masks.panels import MaskPanels, flag_panels
from vizaug.views.text import escape_markdown
from vizaug.views.viewer import Panel, viewer
from vizaug.views.workspace import Workspace, current_workspace

_FLAG_HEIGHT = 155


def masks_page() -> None:
    controls, pictures = page_columns(default_sample="manuscript")
    with controls:
        settings_place = st.container(gap="xsmall")
    with pictures:
        page_fragment(_show_sample, "masks-stage")(settings_place)


def _show_sample(settings_place: DeltaGenerator) -> None:
    workspace = current_workspace()
    sample = workspace.store.sample()
    if sample.mask is None:
        _show_without_mask(workspace, sample, settings_place)
    else:
        _show_with_mask(workspace, sample, settings_place)


def _show_with_mask(workspace: Workspace, sample: Sample, settings_place: DeltaGenerator) -> None:
    pictures = workspace.cached("mask encoder", sample, lambda: MaskPanels(_make_encoder(workspace.store)))
    encoder = pictures.encoder
    with settings_place:
        encodings = settings.class_encodings(workspace, encoder)
        rule = settings.boundary_rule(encoder)
    display = current_display(sample)
    panels = workspace.cached(
        f"mask panels, rule {rule}",  # a slot for each, since users switch back and forth
        (encoder, encodings),
        lambda: pictures.panels(encodings, encoder.round_trip(encodings, rule)),
    )
    # The display window is for the picture, and not for a mask file's values.
    shown = [
        replace(panel, display=display) if panel.sample and panel.sample.image is sample.image else panel
        for panel in panels
    ]
    viewer(shown, key="chain", moving=get_display_controls(sample).moving)
    with settings_place:  # after the viewer, so that its images are sent first
        note = f"{STAND_IN_NOTE}. " if workspace.store.shows_stand_in() else ""
        st.caption(escape_markdown(note + settings.explain_round_trip(encoder, encodings, rule)))
        download_buttons(encoder, encodings, rule)
        display_controls(sample)
    _show_tabs(workspace, encoder, encodings, rule)


def _show_tabs(workspace: Workspace, encoder: MaskEncoder, encodings: tuple[int, ...], rule: bool) -> None:
    titles = ["Class balance", *(["HisDB flags"] if encoder.is_hisdb else []), "Code"]
    with open_tab(titles, key="masks-tab") as title:
        if title == "Class balance":
            balance_tab(workspace, encoder.sample, encodings)
        elif title == "Code":
            st.code(settings.example_code(encoder, encodings, rule), wrap_lines=True)
        else:
            panels = workspace.cached("flags", encoder, lambda: flag_panels(encoder))
            viewer(panels, key="flags", height=_FLAG_HEIGHT)


def _show_without_mask(workspace: Workspace, sample: Sample, settings_place: DeltaGenerator) -> None:
    with settings_place:
        display = display_controls(sample)
    if sample.object_count:
        objects = pluralise(sample.object_count, "object")
        why = f"It has {objects} but no outlines, and boxes alone give no mask."
    else:
        why = "This picture has no mask. Upload its mask or annotation file, or make a stand-in."
    panels = [Panel("Picture", sample, display=display), Panel("Ids", message=why)]
    viewer(panels, key="chain", moving=get_display_controls(sample).moving)
    with st.tabs(["Class balance"])[0]:
        balance_tab(workspace, sample, tuple(sample.classes))


def _make_encoder(store: DatasetStore) -> MaskEncoder:
    scheme = store.loaded().scheme  # None unless a mask file was read
    return MaskEncoder(store.sample(), store.data._raw_mask(store.source.index) if scheme else None, scheme)


PAGE = Page(2, "Masks", "masks", masks_page)
