"""Crops of a random size, crops that follow the boxes, and margins."""

from typing import Any

from vizaug.interop.libraries import ALIASES, ONE_FILL, lone
from vizaug.interop.reading import Reading
from vizaug.interop.table import ALBU, TV, Calls, Made, NoTwinError, reads, writes
from vizaug.interop.twins.pads import padding_options
from vizaug.interop.twins.resizes import albu_resize, resize_options
from vizaug.interop.writing import Writing
from vizaug.transforms.arguments import pairs
from vizaug.transforms.resizes import Resize
from vizaug.transforms.windows import (
    AtLeastOneBBoxRandomCrop,
    BBoxSafeRandomCrop,
    CropAndPad,
    RandomSizedCrop,
)

_CUTS_BOXES = "It rounds the window down, and so may cut a pixel off a box."


@writes(ALBU, RandomSizedCrop)
def _albu_sized(step: Any, out: Writing) -> Calls:
    out.differs("It does not shrink a window that is larger than the picture to fit.")
    options = {"averages": step.antialias, "w2h_ratio": step.w2h_ratio}
    return albu_resize("RandomSizedCrop", step, out, step.min_max_height, step.size, **options)


@reads(ALBU, "RandomSizedCrop")
def _read_sized(other: Any, into: Reading) -> Made:
    return RandomSizedCrop(other.min_max_height, other.size, other.w2h_ratio, **resize_options(other, into))


@writes(ALBU, BBoxSafeRandomCrop)
def _albu_safe(step: Any, out: Writing) -> Calls:
    out.differs(_CUTS_BOXES)
    return out.call("BBoxSafeRandomCrop", erosion_rate=step.erosion_rate)


@reads(ALBU, "BBoxSafeRandomCrop", "RandomSizedBBoxSafeCrop")
def _read_safe(other: Any, into: Reading) -> Made:
    crop = BBoxSafeRandomCrop(other.erosion_rate)
    if not hasattr(other, "height"):
        return crop
    return [crop, Resize((other.height, other.width), **resize_options(other, into))]


@writes(ALBU, AtLeastOneBBoxRandomCrop)
def _albu_one_box(step: Any, out: Writing) -> Calls:
    out.differs(_CUTS_BOXES)
    return out.call("AtLeastOneBBoxRandomCrop", *step.crop_size, erosion_factor=step.erosion_factor)


@reads(ALBU, "AtLeastOneBBoxRandomCrop")
def _read_one_box(other: Any, into: Reading) -> Made:
    return AtLeastOneBBoxRandomCrop((other.height, other.width), other.erosion_factor)


@reads(ALBU, "RandomCropNearBBox")
def _read_near_box(other: Any, into: Reading) -> Made:
    raise NoTwinError(
        f"It needs `{other.cropping_bbox_key}` in every call, which a recipe cannot hold. "
        "AtLeastOneBBoxRandomCrop crops around one of the sample's own boxes."
    )


@writes(ALBU, CropAndPad)
def _albu_sides(step: Any, out: Writing) -> Calls:
    if any(step.percent) or not any(step.px):  # it takes only one of the two
        name, spans = "percent", [(low, min(high, 1.0)) for low, high in pairs(step.percent)]
        out.differs("It pads by at most the picture's side." * (max(step.percent) > 1))
        out.differs("`px` is not carried over." * any(step.px))
    else:  # its ranges of pixels stop before their end
        name, spans = "px", [(low, high + 1) for low, high in pairs(step.px)]
    is_shared = len(set(spans)) == 1
    if not step.sample_independently and not is_shared:
        out.differs("Each side has its own draw.")
    options = {name: spans[0] if is_shared else tuple(spans), "keep_size": step.keep_size}
    options |= {"sample_independently": step.sample_independently, **padding_options(step, out, step.border)}
    if isinstance(options.get("fill"), tuple):  # it would pick one of them
        out.differs(ONE_FILL)
        options["fill"] = step.fill[0]
    step.skip("fill", "antialias", "interpolation")
    if not step.keep_size:
        return out.call("CropAndPad", **options)
    out.differs("It blends the edge of the padding as it resizes." * (max(*step.px, *step.percent) > 0))
    out.differs(ALIASES * (step.antialias and max(*step.px, *step.percent) > 0))
    return albu_resize("CropAndPad", step, out, averages=False, **options)


@reads(ALBU, "CropAndPad")
def _read_sides(other: Any, into: Reading) -> Made:
    name = "percent" if other.px is None else "px"
    given = getattr(other, name)
    is_range = isinstance(given, list | tuple) and len(given) == 2
    sides = given if isinstance(given, list | tuple) and not is_range else [given] * 4
    spans = []
    for side in sides:
        ends = side if isinstance(side, list | tuple) else [side]
        if len(ends) > 2:
            into.differs("A list of amounts became the range from its least to its largest.")
        stops_short = name == "px" and len(ends) == 2
        spans.append((min(ends), max(max(ends) - stops_short, min(ends))))
    fill = into.fill(other, pads=max(high for _, high in spans) > 0)
    if isinstance(fill, list | tuple):
        fill = round((min(fill) + max(fill)) / 2)
        into.differs(f"The fill is always {fill}, and is not drawn.")
    return CropAndPad(
        px=spans if name == "px" else 0,
        percent=spans if name == "percent" else 0,
        keep_size=other.keep_size,
        sample_independently=other.sample_independently or not is_range,
        fill=fill,
        border=into.border(other),
        **resize_options(other, into),
    )


@reads(ALBU, "RandomCropFromBorders")
def _read_borders(other: Any, into: Reading) -> Made:
    shares = (other.crop_top, other.crop_right, other.crop_bottom, other.crop_left)
    return CropAndPad(percent=[(0.0 - share, 0) for share in shares], keep_size=False)


@writes(TV, CropAndPad)
def _tv_margins(step: Any, out: Writing) -> Calls:
    top, right, bottom, left = step.px[::2]
    if step.keep_size or any(step.percent) or step.px[::2] != step.px[1::2] or min(step.px) < 0:
        raise NoTwinError("Its twin only pads, by fixed numbers of pixels, without `keep_size`.")
    step.skip("sample_independently", "interpolation", "antialias", "fill")
    return out.call("Pad", [left, top, right, bottom], **padding_options(step, out, step.border))


@reads(TV, "Pad")
@reads(ALBU, "Pad")
def _read_margins(other: Any, into: Reading) -> Made:
    margins = lone(other.padding)
    left, top, right, bottom = [margins] * 4 if isinstance(margins, int) else [*margins] * (4 // len(margins))
    border = into.border(other) if into.library == ALBU else other.padding_mode
    return CropAndPad((top, right, bottom, left), keep_size=False, fill=into.fill(other), border=border)
