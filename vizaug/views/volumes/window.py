"""Window and level, the choice of channel, and whether the mask shows."""

import math
from typing import NamedTuple

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Flag, Number
from vizaug.render.display import DisplaySettings
from vizaug.views.controls import Controls, ControlSpec
from vizaug.views.display import black_and_white
from vizaug.views.workspace import Workspace

# (level, window) in Hounsfield units.
CT_WINDOWS = {"brain": (40, 80), "soft tissue": (50, 400), "lung": (-600, 1500), "bone": (400, 1800)}
_BELOW_ANY_TISSUE = -500  # a volume that reaches lower is taken for a CT with air in it
_SLIDER_STEPS = 200
_CUSTOM = "custom"


class WindowLevel(NamedTuple):
    """How slices are shown. A `channel` of None is all three as colour."""

    display: DisplaySettings
    channel: int | None
    shows_mask: bool


def window_controls(workspace: Workspace, volume: Sample) -> tuple[Controls, WindowLevel]:
    black, white = black_and_white(volume)
    low, high = sorted((black, white))
    step = 10.0 ** math.floor(math.log10((high - low) / _SLIDER_STEPS))
    step = step if volume.image.is_floating_point() else 1
    full_range = ((low + high) / 2, high - low)
    level = Number("The value shown as middle grey.", slider=(low, high), step=step)
    help_ = "The span of values from black to white. The data stays as it is."
    width = Number(help_, 0, above_low=True, slider=(step, 2 * (high - low)), step=step)
    settings = {"level": ControlSpec(level, full_range[0]), "window": ControlSpec(width, full_range[1])}
    presets = {"all values": full_range, **CT_WINDOWS} if low <= _BELOW_ANY_TISSUE else {}
    if presets:
        settings["preset"] = ControlSpec(Choice("The usual windows for CT.", (*presets, _CUSTOM)), _CUSTOM)
    channels = len(volume.image)
    if channels > 1:
        options = (*range(channels), *[None] * (channels == 3))
        labels = tuple("colour" if option is None else str(option) for option in options)
        settings["channel"] = ControlSpec(Choice("The channel to show.", options, labels=labels), 0)
    if volume.mask is not None:
        settings["mask"] = ControlSpec(Flag("Lay the mask over the slices."), True, label="mask on top")

    group = workspace.controls(f"volume-window {low:g} {high:g}", settings)  # volumes of one range share it
    current = (group["level"], group["window"])
    group.set("preset", next((name for name, pair in presets.items() if pair == current), _CUSTOM))

    def apply_preset(changed: str) -> None:
        if changed == "preset" and presets and group["preset"] in presets:
            for name, value in zip(("level", "window"), presets[group["preset"]], strict=True):
                group.set(name, value)

    start, end = ((current[0] + side * current[1] / 2 - black) / (white - black) for side in (-1, 1))
    display, values = DisplaySettings((start, max(end, start + 1e-6))), group.values
    window = WindowLevel(display, values.get("channel", 0), values.get("mask", False))
    return Controls(group, across=True, on_change=apply_preset), window
