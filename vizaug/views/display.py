"""The display window and the choice of bands, which every page shares."""

import math

import torch

from vizaug.core.sample import Sample
from vizaug.core.tensors import dtype_name
from vizaug.pipeline.controls import Choice, Numbers, Span
from vizaug.render.display import DisplaySettings
from vizaug.views.controls import ControlGroup, Controls, ControlSpec
from vizaug.views.workspace import Workspace

_SLIDER_STEPS = 500


def display_controls(workspace: Workspace, sample: Sample) -> Controls | None:
    """None if the source `sample` is 8-bit RGB. Images of one dtype and number of bands share them."""
    return None if _is_rgb8(sample) else Controls(display_group(workspace, sample))


def current_display(workspace: Workspace, sample: Sample) -> DisplaySettings:
    """The visitor's choice for this source, to give to panels and downloads."""
    if _is_rgb8(sample):
        return DisplaySettings()
    controls = display_group(workspace, sample)
    black, white = black_and_white(sample)
    low, high = ((level - black) / (white - black) for level in controls["window"])
    bands = None
    if "bands" in controls.settings:
        bands = controls["bands"] if controls["band"] is None else (controls["band"],)
    elif "band" in controls.settings:
        bands = (controls["band"],)
    return DisplaySettings((low, max(high, low + 1e-6)), bands)


def display_group(workspace: Workspace, sample: Sample) -> ControlGroup:
    key = f"display-{dtype_name(sample.image.dtype)}-{len(sample.image)}"
    return workspace.controls(key, _settings(sample))


def _is_rgb8(sample: Sample) -> bool:
    return sample.image.dtype == torch.uint8 and len(sample.image) == 3


def black_and_white(sample: Sample) -> tuple[float, float]:
    """The ends of a sample's value range, each averaged over the channels."""
    black, white = (float(torch.as_tensor(level, dtype=torch.float64).mean()) for level in sample.value_range)
    return black, white


def _settings(sample: Sample) -> dict[str, ControlSpec]:
    black, white = sorted(black_and_white(sample))
    step = 10.0 ** math.floor(math.log10((white - black) / _SLIDER_STEPS))
    step = step if sample.image.is_floating_point() else max(step, 1)
    help_ = "The values shown as black and as white. The data stays as it is."
    window = Span(help_, slider=(black, white), step=step)
    settings = {"window": ControlSpec(window, (black, white), label="display window")}
    count = len(sample.image)
    options, names = tuple(range(count)), tuple(f"band {index}" for index in range(count))
    if count >= 3:
        band = Choice("One band as grey, or three as colour.", (None, *options), labels=("colour", *names))
        parts = ("red", "green", "blue")
        bands = Numbers("Shown as red, green and blue.", 0, count - 1, whole=True, lengths=(3,), parts=parts)
        settings["band"] = ControlSpec(band, None, label="show")
        settings["bands"] = ControlSpec(bands, (0, 1, 2), label="band for")
    elif count == 2:
        band = Choice("The band shown as grey.", options, labels=names)
        settings["band"] = ControlSpec(band, 0, label="show")
    return settings
