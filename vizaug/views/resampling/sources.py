"""The image to resize, which is a test pattern or the open picture, and the size to give it."""

import math
from dataclasses import dataclass

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Number, Numbers, Size
from vizaug.resizing.patterns import PATTERNS, make_pattern
from vizaug.views.controls import ControlSpec
from vizaug.views.workspace import Workspace

SOURCE_KEY = "resampling-source"
_MAX_SIDE = 1024
_MAX_VALUES = 4 * _MAX_SIDE**2
_MAX_OUTPUT_SIDE = 1536
_PATTERN = Choice(
    "Patterns bring out ringing and aliasing.", (None, *PATTERNS), labels=("none: the picture", *PATTERNS)
)
_BY = Choice("A scale keeps the proportions.", ("scale", "size"), labels=("scale", "height × width"))
_SIZE = Size("The whole picture's new height and width.", high=_MAX_OUTPUT_SIDE, lengths=(2,))
_PLACE = Numbers("A large picture is compared in part, at full resolution.", 0, 1, parts=("across", "down"))


@dataclass
class _LastPicture:
    place: tuple[str, int] | None = None  # the data's id, and the picture's index in it


def source_and_size(workspace: Workspace) -> tuple[Sample, str, tuple[int, int]]:
    """The source, a note if it is only part of the picture, and the output's size. Sets up their controls."""
    settings = {
        "pattern": ControlSpec(_PATTERN, None, label="test pattern"),
        "by": ControlSpec(_BY, "scale", label="resize by"),
    }
    controls, whole = workspace.controls(SOURCE_KEY, settings), workspace.sample()
    last, opened = workspace.state(_LastPicture), (workspace.store.open_id, workspace.store.source.index)
    if last.place not in (None, opened):  # a pattern would hide the picture that was just opened
        controls.reset("pattern")
    last.place = opened
    if name := controls["pattern"]:
        inputs = (name, workspace.device)
        whole = workspace.cached("resampling pattern", inputs, lambda: workspace.on_device(_pattern(name)))
    if controls["by"] == "size":  # not a part, which would be shrunk by another factor than the whole
        settings["size"] = ControlSpec(_SIZE, (224, 224))
        return whole, "", controls["size"]

    part = source_crop_size(whole)
    largest = min(round(_MAX_OUTPUT_SIDE / max(part), 1), 8)
    settings["scale"] = ControlSpec(Number("The output's sides over the source's.", 0.1, largest), 0.4)
    height, width = (max(round(side * controls["scale"]), 1) for side in part)
    if part == whole.size:
        return whole, "", (height, width)
    settings["place"] = ControlSpec(_PLACE, (0.5, 0.5), label="part")
    place = controls["place"]
    source = workspace.cached("resampling source", (whole, place), lambda: _crop(whole, place))
    return source, f"Part of {format_size(whole.size)}", (height, width)


def _pattern(name: str) -> Sample:
    image = make_pattern(name)
    # Ids with a gap, so that a blend of them is no class.
    return Sample(image, (image[0] > 127).byte() * 3, classes={0: "dark", 3: "light"})


def source_crop_size(sample: Sample) -> tuple[int, ...]:
    side = max(min(_MAX_SIDE, math.isqrt(_MAX_VALUES // len(sample.image))), 1)
    return tuple(min(length, side) for length in sample.size)


def _crop(picture: Sample, place: tuple[float, ...]) -> Sample:
    """A part that is small enough for live updates, at (x, y) from 0 to 1. Shrinking would add a resize."""
    size = source_crop_size(picture)
    top, left = (
        round(fraction * (whole - part))
        for fraction, whole, part in zip(place[::-1], picture.size, size, strict=True)
    )
    area = (..., slice(top, top + size[0]), slice(left, left + size[1]))
    mask = None if picture.mask is None else picture.mask[area]
    kept = {name: getattr(picture, name) for name in ("classes", "ignore", "value_range", "alpha", "planes")}
    return Sample(picture.image[area], mask, **kept)
