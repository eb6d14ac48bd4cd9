"""The Masks page: from the file as stored to ids, one-hot planes and back."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.mps_lock import locking_each_call
from vizaug.core.sample import Sample
from vizaug.core.wording import counted
from vizaug.ui.controls import current_display, display_controls, display_strip
from vizaug.ui.layout import open_tab, page_columns
from vizaug.ui.pages import Page
from vizaug.ui.pages.masks import settings
from vizaug.ui.pages.masks.balance import balance_tab
from vizaug.ui.pages.masks.chain import Chain
from vizaug.ui.pages.masks.downloads import download_buttons
from vizaug.ui.pages.masks.flags import flag_panels
from vizaug.ui.pages.masks.panels import Pictures
from vizaug.ui.shelf import STAND_IN_NOTE, Shelf
from vizaug.ui.text import escape, failures_as_messages
from vizaug.ui.viewer import Panel, viewer
from vizaug.ui.workspace import Workspace, current_workspace

_FLAG_HEIGHT = 155


def masks() -> None:
    controls, pictures = page_columns(opens_on="manuscript")
    with controls:
        settings_place = st.container(gap="xsmall")
    with pictures:
        _stage(settings_place)


@st.fragment(key="masks-stage")
@locking_each_call()
def _stage(settings_place: DeltaGenerator) -> None:
    workspace = current_workspace()
    with failures_as_messages():
        sample = workspace.shelf.sample()
        if sample.mask is None:
            _without_a_mask(workspace, sample, settings_place)
        else:
            _with_a_mask(workspace, sample, settings_place)


def _with_a_mask(workspace: Workspace, sample: Sample, settings_place: DeltaGenerator) -> None:
    pictures = workspace.remember("mask chain", sample, lambda: Pictures(_chain(workspace.shelf)))
    chain = pictures.chain
    with settings_place:
        encodings = settings.class_encodings(workspace, chain)
        rule = settings.boundary_rule(chain)
    display = current_display(sample)
    panels = workspace.remember(
        f"mask panels, rule {rule}",  # people switch it back and forth
        (chain, encodings),
        lambda: pictures.panels(encodings, chain.round_trip(encodings, rule)),
    )
    # The display window is for the picture, and not for a mask file's values.
    shown = [
        replace(panel, display=display) if panel.sample and panel.sample.image is sample.image else panel
        for panel in panels
    ]
    viewer(shown, key="chain", moving=display_strip(sample).moving)
    with settings_place:  # after the pictures, which are then on their way
        note = f"{STAND_IN_NOTE}. " if workspace.shelf.shows_stand_in() else ""
        st.caption(escape(note + settings.explanation(chain, encodings, rule)))
        download_buttons(chain, encodings, rule)
        display_controls(sample)
    _tabs(workspace, chain, encodings, rule)


def _tabs(workspace: Workspace, chain: Chain, encodings: tuple[int, ...], rule: bool) -> None:
    titles = ["Class balance", *(["HisDB flags"] if chain.is_hisdb else []), "Code"]
    with open_tab(titles, key="masks-tab") as title:
        if title == "Class balance":
            balance_tab(workspace, chain.sample, encodings)
        elif title == "Code":
            st.code(settings.code(chain, encodings, rule), wrap_lines=True)
        else:
            viewer(
                workspace.remember("flags", chain, lambda: flag_panels(chain)),
                key="flags",
                height=_FLAG_HEIGHT,
            )


def _without_a_mask(workspace: Workspace, sample: Sample, settings_place: DeltaGenerator) -> None:
    with settings_place:
        display = display_controls(sample)
    if sample.object_count:
        why = (
            f"It has {counted(sample.object_count, 'object')} but no outlines, and boxes alone give no mask."
        )
    else:
        why = "This picture has no mask. Upload its mask or annotation file, or make a stand-in."
    panels = [Panel("Picture", sample, display=display), Panel("Ids", message=why)]
    viewer(panels, key="chain", moving=display_strip(sample).moving)
    with st.tabs(["Class balance"])[0]:
        balance_tab(workspace, sample, tuple(sample.classes))


def _chain(shelf: Shelf) -> Chain:
    scheme = shelf.loaded().scheme  # None unless a mask file was read
    return Chain(shelf.sample(), shelf.data._stored_mask(shelf.source.index) if scheme else None, scheme)


PAGE = Page(2, "Masks", "masks", masks)
