"""The page's controls, and the comparison that they ask for."""

from collections.abc import Callable

import streamlit as st
import torch

from vizaug.core.sample import Sample
from vizaug.core.tensors import working_dtype
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, Method, has_mode, method_of
from vizaug.ops.resizing.effects import difference
from vizaug.ops.resizing.functions import resize_by
from vizaug.ops.resizing.patterns import PATTERNS
from vizaug.pipeline.controls import Choice, Flag, Number, Numbers
from vizaug.render.display import Display
from vizaug.render.palette import class_colour
from vizaug.ui.controls import (
    Setting,
    Strip,
    controls,
    current_display,
    display_controls,
    display_strip,
    strip_of,
)
from vizaug.ui.pages.resampling.comparison import Comparison, Side, levels, taps_of
from vizaug.ui.pages.resampling.sources import pattern_sample, window_of, window_size
from vizaug.ui.pages.resampling.words import channel_names
from vizaug.ui.workspace import Workspace

OPENING_SCALE = 0.4
_LONGEST_OUTPUT = 1536
_COLOURS = {"A": class_colour(2), "B": class_colour(1)}
_SOURCE, _INSPECT = "resampling-source", "resampling-inspect"
CARDS = (_SOURCE, "resampling-A", "resampling-B", _INSPECT)

_PATTERN = Choice(
    "Patterns bring out ringing and aliasing.", (None, *PATTERNS), labels=("none: the picture", *PATTERNS)
)
_PLACE = Numbers("A large picture is compared in part, at full resolution.", 0, 1, parts=("across", "down"))
_CONVENTION = Choice("Whose resize this is, by its name in vizaug.resize.", tuple(CONVENTIONS))
_TWEAKS = {
    "a": Number("The kernel's slope at 1. Lower is sharper, and overshoots more.", -2, 0, step=0.05),
    "antialias": Flag("When shrinking, widen the kernel so that no source pixel is skipped."),
    "coordinates": Choice("Where an output pixel reads.", ("half_pixel", "corners", "asymmetric")),
    "edge": Choice("A tap beyond the edge reads the edge pixel, or is dropped.", ("clamp", "renormalize")),
}
_LABELS = {"a": "kernel a", "edge": "edge rule"}
_GAIN = Number("Brightens the Difference panel. Its values stay true.", 1, 64, whole=True)


def is_moving() -> bool:
    return any(strip_of(key).moving for key in CARDS)


def show_card(workspace: Workspace, key: str, on_change: Callable[[], None]) -> None:
    """One of the `CARDS` of controls."""
    comparison = compare(workspace)
    strip = strip_of(key)
    controls(strip.settings, key=key, on_change=on_change)
    if key == _SOURCE and strip["pattern"] is None:
        display_controls(comparison.source, on_change=on_change)


def compare(workspace: Workspace) -> Comparison:
    """What the controls ask for. It also decides which controls each card has."""
    source, note, strip = _source(workspace)
    is_pattern = strip["pattern"] is not None
    display = Display() if is_pattern else current_display(source)
    height, width = (max(round(side * strip["scale"]), 1) for side in source.size)
    first, first_strip = _side(workspace, source, (height, width), "A", "opencv", may_tweak=False)
    second, second_strip = _side(workspace, source, (height, width), "B", "pillow", may_tweak=True)
    black, white = levels(source)
    found = workspace.remember(
        "resampling difference",
        (first, second),
        lambda: difference(first.output.image, second.output.image, white - black),
    )
    inspect = strip_of(_INSPECT, _inspect_settings(source, (height, width)))
    column, row = inspect["pixel"] or found.where[::-1]
    row, column = min(row, height - 1), min(column, width - 1)
    channel = inspect.values.get("channel")
    strips = [strip, first_strip, second_strip, inspect, *([] if is_pattern else [display_strip(source)])]
    return Comparison(
        source,
        note,
        (first, second),
        found,
        inspect["gain"],
        (row, column),
        int(found.image[:, row, column].argmax()) if channel is None else channel,
        inspect["pixel"] is not None,
        display,
        any(each.moving for each in strips),
    )


def choose_pixel(row: int, column: int) -> None:
    strip_of(_INSPECT).set("pixel", (column, row))


def _source(workspace: Workspace) -> tuple[Sample, str, Strip]:
    settings = {"pattern": Setting(_PATTERN, None, label="test pattern")}
    strip, picture = strip_of(_SOURCE, settings), workspace.sample()
    # Whoever opens a picture wants to see it, not the pattern that hid it.
    if st.session_state.get("resampling-picture", workspace.shelf.open_id) != workspace.shelf.open_id:
        strip.reset("pattern")
    st.session_state["resampling-picture"] = workspace.shelf.open_id

    whole = picture if strip["pattern"] is None else pattern_sample(strip["pattern"])
    largest = min(round(_LONGEST_OUTPUT / max(window_size(whole)), 1), 8)
    settings["scale"] = Setting(Number("The output's sides over the source's.", 0.1, largest), OPENING_SCALE)
    if window_size(whole) != whole.size:
        settings["place"] = Setting(_PLACE, (0.5, 0.5), label="part")
    place = strip.values.get("place", (0, 0))

    def cut() -> tuple[Sample, str]:
        part, note = window_of(whole, place)
        return workspace.on_device(part), note

    return *workspace.remember("resampling source", (whole, place, workspace.device), cut), strip


def _side(
    workspace: Workspace, source: Sample, size: tuple[int, int], letter: str, opening: str, *, may_tweak: bool
) -> tuple[Side, Strip]:
    key = f"resampling-{letter}"
    settings = {"convention": Setting(_CONVENTION, opening, label=f"{letter} convention")}
    strip = strip_of(key, settings)
    modes = tuple(mode for mode in MODES[::-1] if has_mode(strip["convention"], mode))
    settings["mode"] = Setting(
        Choice("How it reads between pixels.", modes), "bicubic", label=f"{letter} mode"
    )
    convention, mode = strip["convention"], strip["mode"]
    own = method_of(mode, convention)
    # Another convention brings its own values to the controls under it.
    workspace.remember(key, (convention, mode), lambda: strip.reset(*_TWEAKS))
    tweaks = [name for name in _TWEAKS if may_tweak and not own.rule and getattr(own, name) is not None]
    settings |= {
        name: Setting(_TWEAKS[name], getattr(own, name), label=f"{letter} {_LABELS.get(name, name)}")
        for name in tweaks
    }
    method = own._replace(**{name: strip[name] for name in tweaks})
    name = f"{convention} {mode}" + ", changed" * (method != own)
    side = workspace.remember(
        f"{key} output",
        (source, size, method, name),
        lambda: _resized(workspace, source, size, method, letter, name),
    )
    return side, strip


def _resized(
    workspace: Workspace, source: Sample, size: tuple[int, int], method: Method, letter: str, name: str
) -> Side:
    dtype = working_dtype(source.image.dtype)
    floats = workspace.remember(
        "resampling floats", source, lambda: source.image.to(dtype, memory_format=torch.contiguous_format)
    )
    image = resize_by(floats[None], size, method)[0]
    output = Sample(image, value_range=source.value_range)
    return Side(letter, name, _COLOURS[letter], method, output, *taps_of(source, image, method))


def _inspect_settings(source: Sample, size: tuple[int, int]) -> dict[str, Setting]:
    help_ = (
        "The output pixel to look into. Click a picture to set it. Unset, it is where A and B differ most."
    )
    pixel = Numbers(help_, 0, max(size) - 1, whole=True, lengths=(2,), parts=("x", "y"), optional=True)
    settings = {
        "gain": Setting(_GAIN, 4, label="amplify the difference"),
        "pixel": Setting(pixel, None, label="chosen pixel"),
    }
    if (count := len(source.image)) > 1:
        names = ("most different", *channel_names(count))
        choice = Choice("The channel of the sum and of the row.", (None, *range(count)), labels=names)
        settings["channel"] = Setting(choice, None)
    return settings
