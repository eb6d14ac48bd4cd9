"""The Resampling page: two resizes side by side, and why they differ."""

import functools

from vizaug.views.choices import chosen, tabs
from vizaug.views.data_picker import data_picker
from vizaug.views.resampling.comparison import ResizeComparison
from vizaug.views.resampling.curves import curves_tab
from vizaug.views.resampling.explanation import explain_difference
from vizaug.views.resampling.identify import identify_tab
from vizaug.views.resampling.masks import masks_tab
from vizaug.views.resampling.panels import comparison_panels
from vizaug.views.resampling.pixel import pixel_tab
from vizaug.views.resampling.settings import INSPECT_KEY, build_comparison, control_cards
from vizaug.views.viewer import PanelClick, Viewer
from vizaug.views.widgets import Column, Regions, Text, Widgets
from vizaug.views.workspace import Workspace

_TAB_KEY = "resampling-tab"
TABS = {
    "One pixel": pixel_tab,
    "Kernel, row and centres": curves_tab,
    "Masks": masks_tab,
    "Which resize made this?": identify_tab,
}


def view(workspace: Workspace) -> Regions:
    # In this order, since each uses what the one before has set up. A resize that fails keeps its controls.
    return {
        "data": data_picker(workspace),
        "controls": Column(control_cards(workspace)),
        "results": _results(workspace),
    }


def _results(workspace: Workspace) -> Widgets:
    comparison = build_comparison(workspace)
    panels = workspace.cached("resampling panels", comparison, lambda: comparison_panels(comparison))
    on_click = functools.partial(_choose_pixel, workspace, comparison)
    yield Viewer("resized", panels, display=comparison.display, on_click=on_click)
    lead, why = workspace.cached("resampling why", comparison.sides, lambda: explain_difference(comparison))
    yield Text(why, lead=lead, css="resize-why")
    # Hundreds of cells would slow a drag, and nobody could read them.
    frozen = workspace.moving and TABS[chosen(workspace, _TAB_KEY, list(TABS))] is pixel_tab
    contents = {title: tab(workspace, comparison) for title, tab in TABS.items()}
    yield from tabs(workspace, _TAB_KEY, contents, frozen)


def _choose_pixel(workspace: Workspace, comparison: ResizeComparison, click: PanelClick) -> None:
    row, column = click.y, click.x
    if click.panel == 0:  # the output pixel that lies over this one of the source
        sides = zip((row, column), comparison.size, comparison.source.size, strict=True)
        row, column = (int((at + 0.5) * new / old) for at, new, old in sides)
    workspace.controls(INSPECT_KEY).set("pixel", (column, row))
    workspace.choices[_TAB_KEY] = chosen(workspace, _TAB_KEY, list(TABS)[:2])  # those that show the pixel
