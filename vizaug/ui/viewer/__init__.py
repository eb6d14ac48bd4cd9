"""The image viewer that every page uses. A page lists panels, and JavaScript in `web/` draws them.

    viewer(run_panels(run), key="playground", moving=slider_is_moving)
    gallery([Panel(f"Seed {seed}", output) for seed, output in draws], key="draws", on_click=open_draw)
    plots([Plot("Kernel", [Series(x, weights), Series(taps, tap_weights, "stems")])], key="kernel")

`Panel` lists what can be drawn over an image. The browser does the rest by itself: pixels show their values
at high zoom, a click in the legend isolates a class, and "By object" recolours an overlay.

Tensors are cached by identity: one that the same viewer showed in its previous frame is not encoded or sent
again. So keep a source's Sample between reruns, and never change a displayed tensor in place. The browser may
rerun the page or fragment around a viewer, to fetch the values under the pointer or an image that it lost.

A page's CSS may set `--height` for the pictures, `--plot-height`, `--type`, a factor on all their text, and
`--veil`, a filter over the panels that have an accent.

For browser tests (Playwright's selectors reach into the shadow root):

- Every picture is a `canvas[role=img]` whose `aria-label` starts with its panel's title.
- The canvas of a `show="picture"` panel holds the picture alone, one canvas pixel for each of its pixels
  at any zoom; shapes lie on another canvas. Once it has `data-lossless="true"`, its `getImageData` equals
  `vizaug.render.to_rgb(sample)`, which for uint8 RGB is the tensor itself. That holds while
  `data-reduced="false"`, which is up to `Panel.max_side`.
- `data-frame` on each canvas counts the frames drawn. The viewer also fires a bubbling `vizaug-frame`
  event, which reaches `document`, after each.
- Point (x, y) of a picture lies `data-left + x * data-scale` and `data-top + y * data-scale-y` CSS pixels
  from the corner of the canvas's parent, `.stage`. What is under the pointer is shown in `.readout`.
"""

from vizaug.ui.viewer.component import PanelClick, ScrollEvent, gallery, viewer
from vizaug.ui.viewer.panels import THUMBNAIL_SIDE, CoordinateLink, HeatMap, Panel, PanelShape
from vizaug.ui.viewer.plots import Plot, PlotClick, Series, plots
from vizaug.ui.viewer.runs import run_panels, source_panel, thumbnail

__all__ = [
    "THUMBNAIL_SIDE",
    "CoordinateLink",
    "HeatMap",
    "Panel",
    "PanelClick",
    "PanelShape",
    "Plot",
    "PlotClick",
    "ScrollEvent",
    "Series",
    "gallery",
    "plots",
    "run_panels",
    "source_panel",
    "thumbnail",
    "viewer",
]
