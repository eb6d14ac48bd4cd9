"""A pipeline's run as panels."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from vizaug.core.sample import Sample
from vizaug.render.class_stats import class_name
from vizaug.render.display import DisplaySettings, describe_image
from vizaug.ui.viewer.panels import THUMBNAIL_SIDE, CoordinateLink, Panel, PanelShape

if TYPE_CHECKING:
    from vizaug.core.warp import Warp
    from vizaug.pipeline.trace import Run

_SOURCE_SIDE = 1536


def source_panel(
    source: Sample, warp: "Warp | None" = None, *, display: DisplaySettings | None = None
) -> Panel:
    """The source, with the part that `warp` shows outlined and the rest dimmed."""
    shapes = [] if warp is None or len(source.size) != 2 else [PanelShape(warp.outline(), "spotlight")]
    return Panel("Source", source, shapes=shapes, space="source", max_side=_SOURCE_SIDE, display=display)


def run_panels(run: "Run", *, mask_note: str = "", display: DisplaySettings | None = None) -> list[Panel]:
    """The panels "Source", "Output", "Mask" and "One-hot". `mask_note` is the mask's caption."""
    output = run.output
    link = None if run.warp is None or len(output.size) != 2 else CoordinateLink.from_warp(run.warp, "source")
    no_mask = "This picture has no mask. Upload one, or make a stand-in."
    panels = [
        source_panel(run.source, run.warp, display=display),
        Panel("Output", output, caption=_with_label(output), space="output", link=link, display=display),
        Panel(
            "Mask",
            output,
            show="overlay",
            space="output",
            objects=False,
            caption=mask_note or None,
            message=no_mask,
            display=display,
        ),
    ]
    if output.mask is not None:
        panels.append(Panel("One-hot", output, show="planes", space="output", objects=False))
    return panels


def _with_label(sample: Sample) -> str | None:
    """The usual caption, and under it the picture's class, or its class weights from the largest."""
    label = sample.label
    if label is None:
        return None
    if isinstance(label, Tensor) and label.ndim:
        weights = sorted(enumerate(label.flatten().tolist()), key=lambda entry: -entry[1])
        told = " · ".join(f"{class_name(sample, id_)} {weight:.2f}" for id_, weight in weights if weight > 0)
    else:
        told = class_name(sample, int(label))
    return f"{describe_image(sample)}\nlabel: {told}"


def thumbnail(sample: Sample, display: DisplaySettings, side: int = THUMBNAIL_SIDE) -> Sample:
    """The picture as shown, small: a gallery then never keeps many full-sized outputs alive."""
    return Sample(torch.tensor(display.to_rgb(sample, max_side=side)).permute(2, 0, 1))
