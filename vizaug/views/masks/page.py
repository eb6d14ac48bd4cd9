"""The Masks page: from the file as stored to ids, one-hot planes and back."""

from dataclasses import replace

from vizaug.core.sample import Sample
from vizaug.core.text import pluralise
from vizaug.views.choices import tabs
from vizaug.views.data_picker import data_picker
from vizaug.views.dataset_store import STAND_IN_NOTE, DatasetStore
from vizaug.views.display import current_display, display_controls
from vizaug.views.masks.balance import balance_tab
from vizaug.views.masks.encoding import MaskEncoder
from vizaug.views.masks.panels import MaskPanels, flag_panels
from vizaug.views.masks.settings import PlaneSettings
from vizaug.views.viewer import Panel, Viewer
from vizaug.views.widgets import Code, Column, Part, Regions, Text, Widgets
from vizaug.views.workspace import Workspace

_FLAG_HEIGHT = 155


def view(workspace: Workspace) -> Regions:
    picker = data_picker(workspace, default_sample="manuscript")
    sample = workspace.store.sample()
    return {"data": picker, **(_without_mask if sample.mask is None else _with_mask)(workspace, sample)}


def _with_mask(workspace: Workspace, sample: Sample) -> Regions:
    pictures = workspace.cached("mask encoder", sample, lambda: MaskPanels(_make_encoder(workspace.store)))
    encoder = pictures.encoder
    settings = PlaneSettings(workspace, encoder)
    encodings, rule = settings.encodings, settings.boundary_rule
    panels = workspace.cached(
        f"mask panels, rule {rule}",  # a slot for each, since users switch back and forth
        (encoder, encodings),
        lambda: pictures.panels(encodings, encoder.round_trip(encodings, rule)),
    )
    is_stand_in = workspace.store.shows_stand_in()
    # Text that typing changes lies below the buttons. Above, it would move them away from under a click.
    controls = Column(
        settings.inputs(),
        settings.downloads(is_stand_in),
        settings.refusal,
        Text(f"{STAND_IN_NOTE}. " * is_stand_in + settings.explain_round_trip(), style="caption"),
        display_controls(workspace, sample),
    )
    contents: dict[str, Part] = {"Class balance": balance_tab(workspace, sample, encodings)}
    if encoder.is_hisdb:
        contents["HisDB flags"] = _flags_tab(workspace, encoder)
    contents["Code"] = Code(settings.example_code())
    return {"controls": controls, **_pictures(workspace, sample, panels, contents)}


def _without_mask(workspace: Workspace, sample: Sample) -> Regions:
    if sample.object_count:
        objects = pluralise(sample.object_count, "object")
        why = f"It has {objects} but no outlines, and boxes alone give no mask."
    else:
        why = "This picture has no mask. Upload its mask or annotation file, or make a stand-in."
    panels = [Panel("Picture", sample), Panel("Ids", message=why)]
    pictures = _pictures(workspace, sample, panels, {"Class balance": balance_tab(workspace, sample, ())})
    return {"controls": display_controls(workspace, sample), **pictures}


def _pictures(workspace: Workspace, sample: Sample, panels: list[Panel], contents: Regions) -> Regions:
    # The display window is for the picture, and not for a mask file's values.
    display = current_display(workspace, sample)
    shown = [
        replace(panel, display=display) if panel.sample and panel.sample.image is sample.image else panel
        for panel in panels
    ]
    below = tabs(workspace, "masks-tab", contents, frozen=workspace.moving)
    return {"panels": Viewer("chain", shown), "tabs": below}


def _flags_tab(workspace: Workspace, encoder: MaskEncoder) -> Widgets:
    panels = workspace.cached("flags", encoder, lambda: flag_panels(encoder))
    yield Viewer("flags", panels, height=_FLAG_HEIGHT)


def _make_encoder(store: DatasetStore) -> MaskEncoder:
    scheme = store.loaded().scheme  # None unless a mask file was read
    return MaskEncoder(store.sample(), store.data._raw_mask(store.source.index) if scheme else None, scheme)
