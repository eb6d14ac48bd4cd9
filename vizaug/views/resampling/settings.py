"""The page's controls, and the comparison that they ask for."""

import streamlit as st
import torch

from vizaug.core.sample import Sample
from vizaug.core.tensors import working_dtype
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, ResizeMethod, get_resize_method, has_mode
from vizaug.ops.resizing.taps import axis_taps
from vizaug.pipeline.controls import Choice, Flag, Number, Numbers
from vizaug.render.display import DisplaySettings
from vizaug.render.palette import class_colour
from vizaug.resizing.functions import resize_with_method
from vizaug.resizing.metrics import compare_images
from vizaug.resizing.patterns import PATTERNS
from vizaug.views.callbacks import rerun_fragments
from vizaug.views.controls import (
    ControlGroup,
    ControlSpec,
    control_group,
    current_display,
    display_controls,
    get_control_group,
    get_display_controls,
)
from vizaug.views.resampling.comparison import ResizeComparison, ResizeResult, overall_range
from vizaug.views.resampling.formatting import channel_names
from vizaug.views.resampling.sources import crop_source, pattern_sample, source_crop_size
from vizaug.views.workspace import Workspace, current_workspace

DEFAULT_SCALE = 0.4
_MAX_OUTPUT_SIDE = 1536
_DEFAULT_CONVENTIONS = {"A": "opencv", "B": "pillow"}
_COLOURS = {"A": class_colour(2), "B": class_colour(1)}
_SOURCE, _INSPECT = "resampling-source", "resampling-inspect"
CARD_KEYS = (_SOURCE, "resampling-A", "resampling-B", _INSPECT)
PANELS_KEY = "resampling-stage"

_PATTERN = Choice(
    "Patterns bring out ringing and aliasing.", (None, *PATTERNS), labels=("none: the picture", *PATTERNS)
)
_PLACE = Numbers("A large picture is compared in part, at full resolution.", 0, 1, parts=("across", "down"))
_CONVENTION = Choice("Whose resize this is, by its name in vizaug.resize.", tuple(CONVENTIONS))
_METHOD_CONTROLS = {
    "a": Number("The kernel's slope at 1. Lower is sharper, and overshoots more.", -2, 0, step=0.05),
    "antialias": Flag("When shrinking, widen the kernel so that no source pixel is skipped."),
    "coordinates": Choice("Where an output pixel reads.", ("half_pixel", "corners", "asymmetric")),
    "edge": Choice("A tap beyond the edge reads the edge pixel, or is dropped.", ("clamp", "renormalize")),
}
_LABELS = {"a": "kernel a", "edge": "edge rule"}
_GAIN = Number("Brightens the Difference panel. Its values stay true.", 1, 64, whole=True)


def show_card(key: str) -> None:
    """Shows the group of controls with one of the `CARD_KEYS`."""

    def rerun() -> None:
        # During a drag, only this card and the pictures rerun. The other cards follow when it ends.
        rerun_fragments(*([key] if _is_dragging() else CARD_KEYS), PANELS_KEY)

    comparison = build_comparison(current_workspace())
    controls = get_control_group(key)
    control_group(controls.settings, key=key, on_change=rerun)
    if key == _SOURCE and controls["pattern"] is None:
        display_controls(comparison.source, on_change=rerun)


def _is_dragging() -> bool:
    return any(get_control_group(key).moving for key in CARD_KEYS)


def build_comparison(workspace: Workspace) -> ResizeComparison:
    """Computes the comparison from the controls' values, and sets which controls each card has."""
    source, note, controls = _build_source(workspace)
    is_pattern = controls["pattern"] is not None
    display = DisplaySettings() if is_pattern else current_display(source)
    height, width = (max(round(side * controls["scale"]), 1) for side in source.size)
    first, second = (_build_side(workspace, source, (height, width), letter) for letter in "AB")
    black, white = overall_range(source)
    difference = workspace.cached(
        "resampling difference",
        (first, second),
        lambda: compare_images(first.output.image, second.output.image, white - black),
    )
    inspect = get_control_group(_INSPECT, _inspect_settings(source, (height, width)))
    column, row = inspect["pixel"] or difference.where[::-1]
    row, column = min(row, height - 1), min(column, width - 1)
    channel = inspect.values.get("channel")
    return ResizeComparison(
        source,
        note,
        (first, second),
        difference,
        inspect["gain"],
        (row, column),
        int(difference.image[:, row, column].argmax()) if channel is None else channel,
        inspect["pixel"] is not None,
        display,
        _is_dragging() or (not is_pattern and get_display_controls(source).moving),
    )


def choose_pixel(row: int, column: int) -> None:
    get_control_group(_INSPECT).set("pixel", (column, row))


def _build_source(workspace: Workspace) -> tuple[Sample, str, ControlGroup]:
    settings = {"pattern": ControlSpec(_PATTERN, None, label="test pattern")}
    controls, picture = get_control_group(_SOURCE, settings), workspace.sample()
    # Opening another picture turns off the test pattern, which would hide it.
    if st.session_state.get("resampling-picture", workspace.store.open_id) != workspace.store.open_id:
        controls.reset("pattern")
    st.session_state["resampling-picture"] = workspace.store.open_id

    whole = picture if controls["pattern"] is None else pattern_sample(controls["pattern"])
    largest = min(round(_MAX_OUTPUT_SIDE / max(source_crop_size(whole)), 1), 8)
    settings["scale"] = ControlSpec(
        Number("The output's sides over the source's.", 0.1, largest), DEFAULT_SCALE
    )
    if source_crop_size(whole) != whole.size:
        settings["place"] = ControlSpec(_PLACE, (0.5, 0.5), label="part")
    place = controls.values.get("place", (0, 0))

    def cut() -> tuple[Sample, str]:
        part, note = crop_source(whole, place)
        return workspace.on_device(part), note

    return *workspace.cached("resampling source", (whole, place, workspace.device), cut), controls


def _build_side(workspace: Workspace, source: Sample, size: tuple[int, int], letter: str) -> ResizeResult:
    key, default_convention = f"resampling-{letter}", _DEFAULT_CONVENTIONS[letter]
    settings = {"convention": ControlSpec(_CONVENTION, default_convention, label=f"{letter} convention")}
    controls = get_control_group(key, settings)
    modes = tuple(mode for mode in MODES[::-1] if has_mode(controls["convention"], mode))
    settings["mode"] = ControlSpec(
        Choice("How it reads between pixels.", modes), "bicubic", label=f"{letter} mode"
    )
    convention, mode = controls["convention"], controls["mode"]
    default = get_resize_method(mode, convention)
    # Resets the method's controls whenever the convention or the mode has changed.
    workspace.cached(key, (convention, mode), lambda: controls.reset(*_METHOD_CONTROLS))
    can_adjust = letter == "B" and not default.rule
    adjustable = [name for name in _METHOD_CONTROLS if can_adjust and getattr(default, name) is not None]
    settings |= {
        name: ControlSpec(
            _METHOD_CONTROLS[name], getattr(default, name), label=f"{letter} {_LABELS.get(name, name)}"
        )
        for name in adjustable
    }
    method = default._replace(**{name: controls[name] for name in adjustable})
    name = f"{convention} {mode}" + ", changed" * (method != default)
    return workspace.cached(
        f"{key} output",
        (source, size, method, name),
        lambda: _resize(workspace, source, size, method, letter, name),
    )


def _resize(
    workspace: Workspace, source: Sample, size: tuple[int, int], method: ResizeMethod, letter: str, name: str
) -> ResizeResult:
    dtype = working_dtype(source.image.dtype)
    floats = workspace.cached(
        "resampling floats", source, lambda: source.image.to(dtype, memory_format=torch.contiguous_format)
    )
    image = resize_with_method(floats[None], size, method)[0]
    output = Sample(image, value_range=source.value_range)
    rows, columns = (
        axis_taps(old, new, method, double=image.dtype == torch.float64)
        for old, new in zip(source.size, size, strict=True)
    )
    return ResizeResult(letter, name, _COLOURS[letter], method, output, rows, columns)


def _inspect_settings(source: Sample, size: tuple[int, int]) -> dict[str, ControlSpec]:
    help_ = (
        "The output pixel to look into. Click a picture to set it. Unset, it is where A and B differ most."
    )
    pixel = Numbers(help_, 0, max(size) - 1, whole=True, lengths=(2,), parts=("x", "y"), optional=True)
    settings = {
        "gain": ControlSpec(_GAIN, 4, label="amplify the difference"),
        "pixel": ControlSpec(pixel, None, label="chosen pixel"),
    }
    if (count := len(source.image)) > 1:
        names = ("most different", *channel_names(count))
        choice = Choice("The channel of the sum and of the row.", (None, *range(count)), labels=names)
        settings["channel"] = ControlSpec(choice, None)
    return settings
