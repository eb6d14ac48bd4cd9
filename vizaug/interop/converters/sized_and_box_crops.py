"""Crops of a random size, crops that follow the boxes, and margins."""

from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    TV,
    Calls,
    ImportedSteps,
    NoEquivalentError,
    exporter,
    importer,
)
from vizaug.interop.converter_utils import NO_ANTIALIAS_NOTE, SINGLE_FILL_NOTE, unwrap_single
from vizaug.interop.converters.pads import export_padding
from vizaug.interop.converters.resizes import albu_resize_call, import_resize_args
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.transforms.arguments import as_pairs
from vizaug.transforms.crop_and_pad.box_crops import (
    AtLeastOneBBoxRandomCrop,
    BBoxSafeRandomCrop,
    CropAndPad,
    RandomSizedCrop,
)
from vizaug.transforms.resize.to_size import Resize

_CUTS_BOXES = "It rounds the window down, and so may cut a pixel off a box."


@exporter(ALBU, RandomSizedCrop)
def _albu_sized(step: Any, out: ExportContext) -> Calls:
    out.differs("It does not shrink a window that is larger than the picture to fit.")
    options = {"use_area": step.antialias, "w2h_ratio": step.w2h_ratio}
    return albu_resize_call("RandomSizedCrop", step, out, step.min_max_height, step.size, **options)


@importer(ALBU, "RandomSizedCrop")
def _read_sized(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomSizedCrop(
        other.min_max_height, other.size, other.w2h_ratio, **import_resize_args(other, into)
    )


@exporter(ALBU, BBoxSafeRandomCrop)
def _albu_safe(step: Any, out: ExportContext) -> Calls:
    out.differs(_CUTS_BOXES)
    return out.call("BBoxSafeRandomCrop", erosion_rate=step.erosion_rate)


@importer(ALBU, "BBoxSafeRandomCrop", "RandomSizedBBoxSafeCrop")
def _read_safe(other: Any, into: ImportContext) -> ImportedSteps:
    crop = BBoxSafeRandomCrop(other.erosion_rate)
    if not hasattr(other, "height"):
        return crop
    return [crop, Resize((other.height, other.width), **import_resize_args(other, into))]


@exporter(ALBU, AtLeastOneBBoxRandomCrop)
def _albu_one_box(step: Any, out: ExportContext) -> Calls:
    out.differs(_CUTS_BOXES)
    return out.call("AtLeastOneBBoxRandomCrop", *step.crop_size, erosion_factor=step.erosion_factor)


@importer(ALBU, "AtLeastOneBBoxRandomCrop")
def _read_one_box(other: Any, into: ImportContext) -> ImportedSteps:
    return AtLeastOneBBoxRandomCrop((other.height, other.width), other.erosion_factor)


@importer(ALBU, "RandomCropNearBBox")
def _read_near_box(other: Any, into: ImportContext) -> ImportedSteps:
    raise NoEquivalentError(
        f"It needs `{other.cropping_bbox_key}` in every call, which a recipe cannot hold. "
        "AtLeastOneBBoxRandomCrop crops around one of the sample's own boxes."
    )


@exporter(ALBU, CropAndPad)
def _albu_sides(step: Any, out: ExportContext) -> Calls:
    if any(step.percent) or not any(step.px):  # it takes only one of the two
        name, spans = "percent", [(low, min(high, 1.0)) for low, high in as_pairs(step.percent)]
        out.differs("It pads by at most the picture's side." * (max(step.percent) > 1))
        out.differs("`px` is not carried over." * any(step.px))
    else:  # its ranges of pixels stop before their end
        name, spans = "px", [(low, high + 1) for low, high in as_pairs(step.px)]
    is_shared = len(set(spans)) == 1
    if not step.sample_independently and not is_shared:
        out.differs("Each side has its own draw.")
    options = {name: spans[0] if is_shared else tuple(spans), "keep_size": step.keep_size}
    options |= {"sample_independently": step.sample_independently, **export_padding(step, out, step.border)}
    if isinstance(options.get("fill"), tuple):  # it would pick one of them
        out.differs(SINGLE_FILL_NOTE)
        options["fill"] = step.fill[0]
    step.mark_used("fill", "antialias", "interpolation")
    if not step.keep_size:
        return out.call("CropAndPad", **options)
    out.differs("It blends the edge of the padding as it resizes." * (max(*step.px, *step.percent) > 0))
    out.differs(NO_ANTIALIAS_NOTE * (step.antialias and max(*step.px, *step.percent) > 0))
    return albu_resize_call("CropAndPad", step, out, use_area=False, **options)


@importer(ALBU, "CropAndPad")
def _read_sides(other: Any, into: ImportContext) -> ImportedSteps:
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
        **import_resize_args(other, into),
    )


@importer(ALBU, "RandomCropFromBorders")
def _read_borders(other: Any, into: ImportContext) -> ImportedSteps:
    shares = (other.crop_top, other.crop_right, other.crop_bottom, other.crop_left)
    return CropAndPad(percent=[(0.0 - share, 0) for share in shares], keep_size=False)


@exporter(TV, CropAndPad)
def _tv_margins(step: Any, out: ExportContext) -> Calls:
    top, right, bottom, left = step.px[::2]
    if step.keep_size or any(step.percent) or step.px[::2] != step.px[1::2] or min(step.px) < 0:
        raise NoEquivalentError("Its twin only pads, by fixed numbers of pixels, without `keep_size`.")
    step.mark_used("sample_independently", "interpolation", "antialias", "fill")
    return out.call("Pad", [left, top, right, bottom], **export_padding(step, out, step.border))


@importer(TV, "Pad")
@importer(ALBU, "Pad")
def _read_margins(other: Any, into: ImportContext) -> ImportedSteps:
    margins = unwrap_single(other.padding)
    left, top, right, bottom = [margins] * 4 if isinstance(margins, int) else [*margins] * (4 // len(margins))
    border = into.border(other) if into.library == ALBU else other.padding_mode
    return CropAndPad((top, right, bottom, left), keep_size=False, fill=into.fill(other), border=border)
