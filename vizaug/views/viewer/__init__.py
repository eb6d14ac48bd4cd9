"""The image viewer that every page uses. A page lists panels, and `static/viewer` draws them.

    yield Viewer("panels", run_panels(run))
    yield Gallery("draws", [Panel(f"Seed {seed}", output) for seed, output in draws], on_click=open_draw)
    yield Plots("kernel", [Plot("Kernel", [Series(x, weights), Series(taps, tap_weights, "stems")])])

`Panel` lists what can be drawn over an image. The browser does the rest by itself: pixels show their values
at high zoom, a click in the legend isolates a class, and "By object" recolours an overlay.

Tensors are cached by identity: one that the previous frame showed is not encoded or sent again. So cache a
source's Sample, and never change a displayed tensor in place. During a drag, new pictures go as JPEG.

A page's CSS may set `--height` for the pictures, `--plane-height`, `--plot-height`, and `--type`, a factor
on all their text.

For browser tests (Playwright's selectors reach into the shadow root):

- Every picture is a `canvas[role=img]` whose `aria-label` starts with its panel's title.
- The canvas of a `show="picture"` panel holds the picture alone, one canvas pixel for each of its pixels
  at any zoom; shapes lie on another canvas. Once it has `data-lossless="true"`, its `getImageData` equals
  `vizaug.render.to_rgb(sample)`, which for uint8 RGB is the tensor itself. That holds while
  `data-reduced="false"`, which is up to `Panel.max_side`.
- `data-frame` on each canvas counts the frames drawn.
- Point (x, y) of a picture lies `data-left + x * data-scale` and `data-top + y * data-scale-y` CSS pixels
  from the corner of the canvas's parent, `.stage`. What is under the pointer is shown in `.readout`.
"""

from vizaug.views.viewer.panels import THUMBNAIL_SIDE, CoordinateLink, HeatMap, Panel, PanelShape
from vizaug.views.viewer.plots import Plot, PlotClick, Plots, Series
from vizaug.views.viewer.runs import extra_panel, run_panels, source_panel, thumbnail
from vizaug.views.viewer.widget import Gallery, PanelClick, ScrollEvent, Viewer

__all__ = [
    "THUMBNAIL_SIDE", "CoordinateLink", "Gallery", "HeatMap", "Panel", "PanelClick", "PanelShape", "Plot",
    "PlotClick", "Plots", "ScrollEvent", "Series", "Viewer", "extra_panel", "run_panels", "source_panel",
    "thumbnail",
]  # fmt: skip
