"""Pads, and the padding that other steps do on the way."""

import math
from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    MONAI,
    TV,
    Calls,
    ImportedSteps,
    exporter,
    importer,
    register_pair,
)
from vizaug.interop.converter_utils import (
    BOTH_KEYS,
    IMAGE_KEY,
    MASK_KEY,
    SINGLE_FILL_NOTE,
    round_float,
    size_2d,
    size_3d,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.interop.syntax_tree import Call
from vizaug.transforms.crop_and_pad.padding import Pad, PadToMultiple, RandomZoomOut

_ODD_MARGIN = "With an odd margin it may lie one pixel further up or left."


def export_padding(step: Any, out: ExportContext, border: str) -> dict[str, Any]:
    return {**(out.fill(step.fill) if border in ("constant", "minimum") else {}), **out.border(border)}


def monai_pad_calls(name: str, step: Any, out: ExportContext, border: str, **options: Any) -> list[Call]:
    """One call for the image and one for the mask, since each has its own fill."""
    if border not in ("constant", "minimum"):
        # With a keyword of NumPy's, MONAI pads with NumPy. torch cannot mirror further than the side is long.
        by_numpy = {"reflect_type": "even"} if border == "reflect" else {}
        return [out.call(name, BOTH_KEYS, **options, mode=border, **by_numpy)]
    out.differs(SINGLE_FILL_NOTE * (len(set(step.fill)) > 1))
    out.border(border)
    return monai_constant_pad_calls(name, step.fill[0], out, **options)


def monai_constant_pad_calls(name: str, fill: float, out: ExportContext, **options: Any) -> list[Call]:
    out.differs("In padding, all of the mask's one-hot planes are 0." * out.is_one_hot)
    fills = {IMAGE_KEY: fill, MASK_KEY: 0 if out.is_one_hot else out.mask_padding()}
    return [out.call(name, key, **options, value=value) for key, value in fills.items()]


def import_albu_padding(other: Any, into: ImportContext, position: str) -> dict[str, Any]:
    odd_pixel = "after" if position == "center" else "before"
    return {
        "position": position,
        "odd_pixel": odd_pixel,
        "fill": into.fill(other),
        "border": into.border(other),
    }


@exporter(TV, Pad)
@exporter(ALBU, Pad)
def _pad(step: Any, out: ExportContext) -> Calls:
    return pad_to_size_call(_least(step.size), step, out)


def pad_to_size_call(size: tuple[int, int], step: Any, out: ExportContext) -> Call:
    options = {**_placing(step, out), **export_padding(step, out, step.border)}
    if out.library == TV:
        return out.call_helper("PadTo", size, **options)
    return out.call("PadIfNeeded", *(max(side, 1) for side in size), **options)


def _placing(step: Any, out: ExportContext) -> dict[str, str]:
    """Where the picture lies, as the library's arguments. A LetterBox has no choice."""
    position, odd_pixel = getattr(step, "position", "center"), getattr(step, "odd_pixel", "before")
    if position == "center" and out.library == TV:
        return {} if odd_pixel == "before" else {"odd_pixel": odd_pixel}
    if position == "center":
        out.differs(_ODD_MARGIN * (odd_pixel == "before"))
        return {}
    if out.library != MONAI:
        return {"position": position}
    out.differs("It centres the volume." * (position != "top_left"))
    return {"method": "end"} if position == "top_left" else {}


@exporter(MONAI, Pad)
def _monai_pad(step: Any, out: ExportContext) -> Calls:
    return monai_pad_calls(
        "SpatialPadd", step, out, step.border, spatial_size=size_3d(step.size), **_placing(step, out)
    )


@exporter(TV, PadToMultiple)
@exporter(ALBU, PadToMultiple)
def _multiple(step: Any, out: ExportContext) -> Calls:
    options = {**_placing(step, out), **export_padding(step, out, step.border)}
    if out.library == TV:
        return out.call_helper("PadTo", multiple=step.multiple, **options)
    divisors = dict.fromkeys(("pad_height_divisor", "pad_width_divisor"), step.multiple)
    return out.call("PadIfNeeded", min_height=None, min_width=None, **divisors, **options)


@exporter(MONAI, PadToMultiple)
def _monai_multiple(step: Any, out: ExportContext) -> Calls:
    return monai_pad_calls("DivisiblePadd", step, out, step.border, k=step.multiple, **_placing(step, out))


@importer(TV, "PadTo")
def _read_pad_to(other: Any, into: ImportContext) -> ImportedSteps:
    options = {"fill": into.fill(other), "border": other.padding_mode}
    options |= {"position": other.position, "odd_pixel": other.odd_pixel}
    return Pad(other.size, **options) if any(other.size) else PadToMultiple(other.multiple, **options)


@importer(TV, "PadIfSmaller")
def _read_pad_if_smaller(other: Any, into: ImportContext) -> ImportedSteps:
    return Pad((other.size, other.size), position="top_left", fill=into.fill(other))


@importer(ALBU, "PadIfNeeded")
def _read_pad_if_needed(other: Any, into: ImportContext) -> ImportedSteps:
    options = import_albu_padding(other, into, other.position)
    other.mark_used("padding")
    least = (other.min_height or 0, other.min_width or 0)
    divisors = {other.pad_height_divisor, other.pad_width_divisor} - {None}
    if divisors and (len(divisors) > 1 or any(least)):
        into.note_loss("Both sides are padded to one multiple.")
    steps: list[Any] = [Pad(least, **options)] if any(least) else []
    return [*steps, PadToMultiple(math.lcm(*divisors), **options)] if divisors else steps


register_pair(TV, RandomZoomOut, "fill side_range p")


@exporter(ALBU, RandomZoomOut)
def _albu_zoom_out(step: Any, out: ExportContext) -> Calls:
    out.differs("It shrinks the picture in the centre of its canvas, where ours enlarges the canvas.")
    scale = tuple(round_float(1 / side) for side in step.side_range[::-1])
    return out.call("Affine", scale=scale, keep_ratio=True, **export_padding(step, out, step.border))


def _least(size: Any) -> tuple[int, int]:
    return size_2d((0, *size) if len(size) == 1 else size)
