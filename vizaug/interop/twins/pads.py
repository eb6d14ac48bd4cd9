"""Pads, and the padding that other steps do on the way."""

import math
from typing import Any

from vizaug.interop.libraries import BOTH, IMAGE, MASK, ONE_FILL, flat, solid, tidy
from vizaug.interop.reading import Reading
from vizaug.interop.source import Call
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, reads, twin, writes
from vizaug.interop.writing import Writing
from vizaug.transforms.pads import Pad, PadToMultiple, RandomZoomOut

_ODD_MARGIN = "With an odd margin it may lie one pixel further up or left."


def padding_options(step: Any, out: Writing, border: str) -> dict[str, Any]:
    return {**(out.fill(step.fill) if border in ("constant", "minimum") else {}), **out.border(border)}


def monai_pads(name: str, step: Any, out: Writing, border: str, **options: Any) -> list[Call]:
    """One call for the image and one for the mask, since each has its own fill."""
    if border not in ("constant", "minimum"):
        # With a keyword of NumPy's, MONAI pads with NumPy. torch cannot mirror further than the side is long.
        by_numpy = {"reflect_type": "even"} if border == "reflect" else {}
        return [out.call(name, BOTH, **options, mode=border, **by_numpy)]
    out.differs(ONE_FILL * (len(set(step.fill)) > 1))
    out.border(border)
    return monai_constant_pads(name, step.fill[0], out, **options)


def monai_constant_pads(name: str, fill: float, out: Writing, **options: Any) -> list[Call]:
    out.differs("In padding, all of the mask's one-hot planes are 0." * out.has_planes)
    fills = {IMAGE: fill, MASK: 0 if out.has_planes else out.mask_padding()}
    return [out.call(name, key, **options, value=value) for key, value in fills.items()]


def albu_padding(other: Any, into: Reading, position: str) -> dict[str, Any]:
    odd_pixel = "after" if position == "center" else "before"
    return {
        "position": position,
        "odd_pixel": odd_pixel,
        "fill": into.fill(other),
        "border": into.border(other),
    }


@writes(TV, Pad)
@writes(ALBU, Pad)
def _pad(step: Any, out: Writing) -> Calls:
    return pad_to(_least(step.size), step, out)


def pad_to(size: tuple[int, int], step: Any, out: Writing) -> Call:
    options = {**_placing(step, out), **padding_options(step, out, step.border)}
    if out.library == TV:
        return out.helper("PadTo", size, **options)
    return out.call("PadIfNeeded", *(max(side, 1) for side in size), **options)


def _placing(step: Any, out: Writing) -> dict[str, str]:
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


@writes(MONAI, Pad)
def _monai_pad(step: Any, out: Writing) -> Calls:
    return monai_pads(
        "SpatialPadd", step, out, step.border, spatial_size=solid(step.size), **_placing(step, out)
    )


@writes(TV, PadToMultiple)
@writes(ALBU, PadToMultiple)
def _multiple(step: Any, out: Writing) -> Calls:
    options = {**_placing(step, out), **padding_options(step, out, step.border)}
    if out.library == TV:
        return out.helper("PadTo", multiple=step.multiple, **options)
    divisors = dict.fromkeys(("pad_height_divisor", "pad_width_divisor"), step.multiple)
    return out.call("PadIfNeeded", min_height=None, min_width=None, **divisors, **options)


@writes(MONAI, PadToMultiple)
def _monai_multiple(step: Any, out: Writing) -> Calls:
    return monai_pads("DivisiblePadd", step, out, step.border, k=step.multiple, **_placing(step, out))


@reads(TV, "PadTo")
def _read_pad_to(other: Any, into: Reading) -> Made:
    options = {"fill": into.fill(other), "border": other.padding_mode}
    options |= {"position": other.position, "odd_pixel": other.odd_pixel}
    return Pad(other.size, **options) if any(other.size) else PadToMultiple(other.multiple, **options)


@reads(TV, "PadIfSmaller")
def _read_pad_if_smaller(other: Any, into: Reading) -> Made:
    return Pad((other.size, other.size), position="top_left", fill=into.fill(other))


@reads(ALBU, "PadIfNeeded")
def _read_pad_if_needed(other: Any, into: Reading) -> Made:
    options = albu_padding(other, into, other.position)
    other.skip("padding")
    least = (other.min_height or 0, other.min_width or 0)
    divisors = {other.pad_height_divisor, other.pad_width_divisor} - {None}
    if divisors and (len(divisors) > 1 or any(least)):
        into.lost("Both sides are padded to one multiple.")
    steps: list[Any] = [Pad(least, **options)] if any(least) else []
    return [*steps, PadToMultiple(math.lcm(*divisors), **options)] if divisors else steps


twin(TV, RandomZoomOut, "fill side_range p")


@writes(ALBU, RandomZoomOut)
def _albu_zoom_out(step: Any, out: Writing) -> Calls:
    out.differs("It shrinks the picture in the centre of its canvas, where ours enlarges the canvas.")
    scale = tuple(tidy(1 / side) for side in step.side_range[::-1])
    return out.call("Affine", scale=scale, keep_ratio=True, **padding_options(step, out, step.border))


def _least(size: Any) -> tuple[int, int]:
    return flat((0, *size) if len(size) == 1 else size)
