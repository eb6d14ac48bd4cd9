"""Window and level, the choice of channel, and whether the mask shows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import streamlit as st

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Flag, Number
from vizaug.render.display import DisplaySettings
from vizaug.views.controls import ControlGroup, ControlSpec, control_group, get_control_group
from vizaug.views.controls.display import black_and_white

# (level, window) in Hounsfield units.
CT_WINDOWS = {"brain": (40, 80), "soft tissue": (50, 400), "lung": (-600, 1500), "bone": (400, 1800)}
_BELOW_ANY_TISSUE = -500  # a volume that reaches lower is taken for a CT with air in it
_SLIDER_STEPS = 200
_CUSTOM = "custom"


class WindowLevel(NamedTuple):
    """How slices are shown, and whether a slider is `moving`. A `channel` of None is all three as colour."""

    display: DisplaySettings
    channel: int | None
    shows_mask: bool
    moving: bool


def window_controls(volume: Sample) -> WindowLevel:
    black, white = black_and_white(volume)
    low, high = sorted((black, white))
    step = 10.0 ** math.floor(math.log10((high - low) / _SLIDER_STEPS))
    step = step if volume.image.is_floating_point() else 1
    full_range = ((low + high) / 2, high - low)
    level = Number("The value shown as middle grey.", slider=(low, high), step=step)
    width = Number(
        "The span of values from black to white. The data stays as it is.",
        0,
        above_low=True,
        slider=(step, 2 * (high - low)),
        step=step,
    )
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

    key = f"volume-window {low:g} {high:g}"  # volumes of one range share the choice
    controls = get_control_group(key, settings)
    if presets:
        _sync_preset(controls, presets, f"{key}:preset")
    control_group(settings, key=key, across=True)
    ends = (controls["level"] + side * controls["window"] / 2 for side in (-1, 1))
    start, end = ((value - black) / (white - black) for value in ends)
    display, values = DisplaySettings((start, max(end, start + 1e-6))), controls.values
    return WindowLevel(display, values.get("channel", 0), values.get("mask", False), controls.moving)


def _sync_preset(controls: ControlGroup, presets: Mapping[str, tuple[float, float]], shown_key: str) -> None:
    """Sets the sliders from a newly chosen preset, then selects the preset that matches the sliders."""
    if controls["preset"] not in (st.session_state.get(shown_key), _CUSTOM):
        for name, value in zip(("level", "window"), presets[controls["preset"]], strict=True):
            controls.set(name, value)
    current = (controls["level"], controls["window"])
    st.session_state[shown_key] = next((name for name, pair in presets.items() if pair == current), _CUSTOM)
    controls.set("preset", st.session_state[shown_key])
