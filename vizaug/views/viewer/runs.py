"""Builds the viewer's panels for a pipeline's run."""

from dataclasses import replace
from functools import partial

import torch

from vizaug.core.sample import Sample
from vizaug.core.warp import Warp
from vizaug.pipeline.trace import Run
from vizaug.render.class_stats import describe_label
from vizaug.render.display import DisplaySettings, describe_image, format_number
from vizaug.render.extras import ARROW_COLOUR, ExtraPicture
from vizaug.render.palette import HEATMAP_COLOURS
from vizaug.views.viewer.panels import THUMBNAIL_SIDE, CoordinateLink, Panel, PanelShape

_SOURCE_SIDE = 1536


def source_panel(
    source: Sample, warp: Warp | None = None, *, display: DisplaySettings | None = None
) -> Panel:
    """The source, with the part that `warp` shows outlined and the rest dimmed."""
    shapes = [] if warp is None or len(source.size) != 2 else [PanelShape(warp.outline(), "spotlight")]
    return Panel("Source", source, shapes=shapes, space="source", max_side=_SOURCE_SIDE, display=display)


def run_panels(run: Run, *, mask_note: str = "", display: DisplaySettings | None = None) -> list[Panel]:
    """The panels "Source", "Output", "Mask" and "One-hot". `mask_note` is the mask's caption."""
    output = run.output
    link = None if run.warp is None or len(output.size) != 2 else CoordinateLink.from_warp(run.warp, "source")
    caption = None if output.label is None else f"{describe_image(output)}\n{describe_label(output)}"
    no_mask = "This picture has no mask. Upload one, or make a stand-in."
    output_panel = partial(Panel, sample=output, space="output", display=display)
    # The link has the warp's outline already, and computing it is a tenth of a frame's time.
    shapes = [] if link is None or link.region is None else [PanelShape(link.region, "spotlight")]
    panels = [
        replace(source_panel(run.source, display=display), shapes=shapes),
        output_panel("Output", caption=caption, link=link),
        output_panel("Mask", show="overlay", objects=False, caption=mask_note or None, message=no_mask),
    ]
    if output.mask is not None:
        panels.append(output_panel("One-hot", show="planes", objects=False, display=None))
    return panels


def extra_panel(extra: ExtraPicture) -> Panel:
    """One of the output's extras, which zooms and hovers with it."""
    return Panel(
        extra.name,
        extra.sample,
        caption=extra.caption,
        shapes=[] if extra.arrows is None else [PanelShape(extra.arrows, "segments", colour=ARROW_COLOUR)],
        space="output",
        display=extra.display,
        scale=(*map(format_number, extra.scale), *HEATMAP_COLOURS) if extra.scale else (),
    )


def thumbnail(sample: Sample, display: DisplaySettings, side: int = THUMBNAIL_SIDE) -> Sample:
    """A small uint8 copy of the image as displayed, so that a gallery keeps no full-sized outputs alive."""
    return Sample(torch.tensor(display.to_rgb(sample, max_side=side)).permute(2, 0, 1))
