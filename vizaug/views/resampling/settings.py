"""The page's controls, and the comparison that they ask for."""

import functools
from dataclasses import dataclass
from typing import Any

import torch

from vizaug.core.errors import format_size
from vizaug.core.limits import check_allocation
from vizaug.core.sample import Sample
from vizaug.core.tensors import working_dtype
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, get_resize_method, has_mode
from vizaug.ops.resizing.taps import axis_taps
from vizaug.pipeline.controls import Choice, Flag, Number, Numbers
from vizaug.render.display import DisplaySettings
from vizaug.render.palette import class_colour
from vizaug.resizing.functions import resize_with_method
from vizaug.resizing.metrics import compare_images
from vizaug.views.controls import ControlGroup, Controls, ControlSpec
from vizaug.views.display import current_display, display_controls
from vizaug.views.resampling.comparison import ResizeComparison, ResizeResult, overall_range
from vizaug.views.resampling.formatting import channel_names
from vizaug.views.resampling.sources import SOURCE_KEY, source_and_size
from vizaug.views.widgets import Column, Widgets
from vizaug.views.workspace import Workspace

INSPECT_KEY = "resampling-inspect"
_DEFAULT_CONVENTIONS = {"A": "opencv", "B": "pillow"}
_COLOURS = {"A": class_colour(2), "B": class_colour(1)}
_CONVENTION = Choice("Whose resize this is, by its name in vizaug.resize.", tuple(CONVENTIONS))
_METHOD_CONTROLS = {
    "a": Number("The kernel's slope at 1. Lower is sharper, and overshoots more.", -2, 0, step=0.05),
    "antialias": Flag("When shrinking, widen the kernel so that no source pixel is skipped."),
    "coordinates": Choice("Where an output pixel reads.", ("half_pixel", "corners", "asymmetric")),
    "edge": Choice("A tap beyond the edge reads the edge pixel, or is dropped.", ("clamp", "renormalize")),
}
_LABELS = {"a": "kernel a", "edge": "edge rule"}
_GAIN = Number("Brightens the Difference panel. Its values stay true.", 1, 64, whole=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class _PixelControl(Numbers):
    """An (x, y) that is held within a picture of `size`, so that the boxes show the pixel that is used."""

    size: tuple[int, int]

    def coerce(self, value: Any) -> Any:
        return tuple(min(max(at, 0), side - 1) for at, side in zip(value, self.size[::-1], strict=True))


def control_cards(workspace: Workspace) -> Widgets:
    source, _, size = source_and_size(workspace)
    controls = workspace.controls(SOURCE_KEY)
    display = None if controls["pattern"] else display_controls(workspace, source)
    yield Column(Controls(controls), display, css="resize-card")
    for letter in "AB":
        controls = _side_controls(workspace, letter)
        reset = functools.partial(_reset_method, controls)
        yield Column(Controls(controls, on_change=reset), css=f"resize-card {controls.key}")
    yield Column(Controls(_inspect_controls(workspace, source, size)), css="resize-card")


def build_comparison(workspace: Workspace) -> ResizeComparison:
    """It stays the same object until a control changes. Call it after `control_cards`."""
    source, note, size = source_and_size(workspace)
    check_allocation(4 * len(source.image) * size[0] * size[1], f"An output of {format_size(size)}")
    first, second = (_build_side(workspace, source, size, letter) for letter in "AB")
    black, white = overall_range(source)
    difference = workspace.cached(
        "resampling difference",
        (first, second),
        lambda: compare_images(first.output.image, second.output.image, white - black),
    )
    is_pattern = workspace.controls(SOURCE_KEY)["pattern"] is not None
    display = DisplaySettings() if is_pattern else current_display(workspace, source)
    inspect = workspace.controls(INSPECT_KEY).values
    choices = (display, inspect["gain"], inspect["pixel"], inspect.get("channel"))
    comparison = ResizeComparison(source, note, (first, second), difference, *choices)
    return workspace.cached("resampling comparison", (first, second, choices), lambda: comparison)


def _side_controls(workspace: Workspace, letter: str) -> ControlGroup:
    convention = ControlSpec(_CONVENTION, _DEFAULT_CONVENTIONS[letter], label=f"{letter} convention")
    settings = {"convention": convention}
    controls = workspace.controls(f"resampling-{letter}", settings)
    modes = tuple(mode for mode in MODES[::-1] if has_mode(controls["convention"], mode))
    mode = Choice("How it reads between pixels.", modes)
    settings["mode"] = ControlSpec(mode, "bicubic", label=f"{letter} mode")
    method = get_resize_method(controls["mode"], controls["convention"])
    if letter == "B" and not method.rule:
        for name, control in _METHOD_CONTROLS.items():
            if (default := getattr(method, name)) is not None:
                settings[name] = ControlSpec(control, default, label=f"{letter} {_LABELS.get(name, name)}")
    return controls


def _reset_method(controls: ControlGroup, edited: str) -> None:
    """Another convention or mode starts from its own settings."""
    if edited not in _METHOD_CONTROLS:
        controls.reset(*_METHOD_CONTROLS)


def _build_side(workspace: Workspace, source: Sample, size: tuple[int, int], letter: str) -> ResizeResult:
    changes = workspace.controls(f"resampling-{letter}").values
    convention, mode = changes.pop("convention"), changes.pop("mode")
    default = get_resize_method(mode, convention)
    method = default._replace(**changes)
    title = f"{letter}: {convention} {mode}" + ", changed" * (method != default)

    def resize() -> ResizeResult:
        dtype = working_dtype(source.image.dtype)
        image = resize_with_method(source.image[None], size, method)[0].to(dtype)
        output, lengths = Sample(image, value_range=source.value_range), zip(source.size, size, strict=True)
        rows, columns = (axis_taps(old, new, method, double=dtype == torch.float64) for old, new in lengths)
        return ResizeResult(letter, title, _COLOURS[letter], method, output, rows, columns)

    return workspace.cached(f"resampling output {letter}", (source, size, method, title), resize)


def _inspect_controls(workspace: Workspace, source: Sample, size: tuple[int, int]) -> ControlGroup:
    help_ = "The output pixel to inspect. Click a picture to set it. Unset, it is where A and B differ most."
    pixel = _PixelControl(
        help_, 0, max(size) - 1, whole=True, lengths=(2,), parts=("x", "y"), optional=True, size=size
    )
    settings = {
        "gain": ControlSpec(_GAIN, 4, label="amplify the difference"),
        "pixel": ControlSpec(pixel, None, label="chosen pixel"),
    }
    if (count := len(source.image)) > 1:
        names = ("most different", *channel_names(count))
        choice = Choice("The channel of the sum and of the row.", (None, *range(count)), labels=names)
        settings["channel"] = ControlSpec(choice, None)
    return workspace.controls(INSPECT_KEY, settings)
