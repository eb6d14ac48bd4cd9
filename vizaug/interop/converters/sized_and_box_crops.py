"""Converters for crops of a random size, crops that keep boxes, and CropAndPad."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer
from vizaug.interop.converter_utils import unwrap_single
from vizaug.interop.converters.pads import export_padding
from vizaug.interop.converters.resizes import import_resize_args, resize_call
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, TV
from vizaug.interop.notes import NO_ANTIALIAS_NOTE, SINGLE_FILL_NOTE, NoEquivalentError
from vizaug.interop.syntax_tree import Calls
from vizaug.transforms.arguments import as_pairs
from vizaug.transforms.crop_and_pad.box_crops import AtLeastOneBBoxRandomCrop, BBoxSafeRandomCrop, CropAndPad
from vizaug.transforms.resize.to_size import RandomSizedCrop, Resize

_BOX_CUT_NOTE = "It rounds the window down, and so may cut a pixel off a box."


@exporter(ALBU, RandomSizedCrop)
def _export_albu_random_sized_crop(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It does not shrink a window that is larger than the picture to fit.")
    return resize_call("RandomSizedCrop", step, ctx, step.min_max_height, step.size, w2h_ratio=step.w2h_ratio)


@importer(ALBU, "RandomSizedCrop")
def _import_albu_random_sized_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    options = import_resize_args(source, ctx)
    return RandomSizedCrop(source.min_max_height, source.size, source.w2h_ratio, **options)


@exporter(ALBU, BBoxSafeRandomCrop)
def _export_albu_bbox_safe_random_crop(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(_BOX_CUT_NOTE)
    return ctx.call("BBoxSafeRandomCrop", erosion_rate=step.erosion_rate)


@importer(ALBU, "BBoxSafeRandomCrop", "RandomSizedBBoxSafeCrop")
def _import_albu_bbox_safe_random_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    crop = BBoxSafeRandomCrop(source.erosion_rate)
    if not hasattr(source, "height"):
        return crop
    return [crop, Resize((source.height, source.width), **import_resize_args(source, ctx))]


@exporter(ALBU, AtLeastOneBBoxRandomCrop)
def _export_albu_at_least_one_bbox_random_crop(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(_BOX_CUT_NOTE)
    return ctx.call("AtLeastOneBBoxRandomCrop", *step.crop_size, erosion_factor=step.erosion_factor)


@importer(ALBU, "AtLeastOneBBoxRandomCrop")
def _import_albu_at_least_one_bbox_random_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    return AtLeastOneBBoxRandomCrop((source.height, source.width), source.erosion_factor)


@importer(ALBU, "RandomCropNearBBox")
def _import_albu_random_crop_near_bbox(source: Any, ctx: ImportContext) -> ImportedSteps:
    raise NoEquivalentError(
        f"It needs `{source.cropping_bbox_key}` in every call, which a recipe cannot hold. "
        "AtLeastOneBBoxRandomCrop crops around one of the sample's own boxes."
    )


@exporter(ALBU, CropAndPad)
def _export_albu_crop_and_pad(step: Any, ctx: ExportContext) -> Calls:
    if any(step.percent) or not any(step.px):  # Albumentations takes `percent` or `px`, not both
        name, spans = "percent", [(low, min(high, 1.0)) for low, high in as_pairs(step.percent)]
        ctx.differs("It pads by at most the picture's side.", when=max(step.percent) > 1)
        ctx.differs("`px` is not carried over.", when=any(step.px))
    else:  # its pixel ranges exclude their upper end
        name, spans = "px", [(low, high + 1) for low, high in as_pairs(step.px)]
    is_shared = len(set(spans)) == 1
    if not step.sample_independently and not is_shared:
        ctx.differs("Each side has its own draw.")
    options = {name: spans[0] if is_shared else tuple(spans), "keep_size": step.keep_size}
    options |= {"sample_independently": step.sample_independently, **export_padding(step, ctx, step.border)}
    if isinstance(options.get("fill"), tuple):  # Albumentations would draw one value from a tuple
        ctx.differs(SINGLE_FILL_NOTE)
        options["fill"] = step.fill[0]
    step.mark_used("fill", "antialias", "interpolation")
    if not step.keep_size:
        return ctx.call("CropAndPad", **options)
    ctx.differs("It blends the edge of the padding as it resizes.", when=max(*step.px, *step.percent) > 0)
    ctx.differs(NO_ANTIALIAS_NOTE, when=step.antialias and max(*step.px, *step.percent) > 0)
    return resize_call("CropAndPad", step, ctx, antialias=False, **options)


@importer(ALBU, "CropAndPad")
def _import_albu_crop_and_pad(source: Any, ctx: ImportContext) -> ImportedSteps:
    name = "percent" if source.px is None else "px"
    amounts = getattr(source, name)
    is_range = isinstance(amounts, list | tuple) and len(amounts) == 2
    sides = amounts if isinstance(amounts, list | tuple) and not is_range else [amounts] * 4
    spans = []
    for side in sides:
        ends = side if isinstance(side, list | tuple) else [side]
        if len(ends) > 2:
            ctx.differs("A list of amounts became the range from its least to its largest.")
        excludes_end = name == "px" and len(ends) == 2
        spans.append((min(ends), max(max(ends) - excludes_end, min(ends))))
    fill = ctx.fill(source, pads=max(high for _, high in spans) > 0)
    if isinstance(fill, list | tuple):
        fill = round((min(fill) + max(fill)) / 2)
        ctx.differs(f"The fill is always {fill}, and is not drawn.")
    return CropAndPad(
        px=spans if name == "px" else 0,
        percent=spans if name == "percent" else 0,
        keep_size=source.keep_size,
        sample_independently=source.sample_independently or not is_range,
        fill=fill,
        border=ctx.border(source),
        **import_resize_args(source, ctx),
    )


@importer(ALBU, "RandomCropFromBorders")
def _import_albu_random_crop_from_borders(source: Any, ctx: ImportContext) -> ImportedSteps:
    fractions = (source.crop_top, source.crop_right, source.crop_bottom, source.crop_left)
    return CropAndPad(percent=[(0.0 - fraction, 0) for fraction in fractions], keep_size=False)


@exporter(TV, CropAndPad)
def _export_tv_crop_and_pad(step: Any, ctx: ExportContext) -> Calls:
    top, right, bottom, left = step.px[::2]
    if step.keep_size or any(step.percent) or step.px[::2] != step.px[1::2] or min(step.px) < 0:
        raise NoEquivalentError("Its equivalent only pads, by fixed numbers of pixels, without `keep_size`.")
    step.mark_used("sample_independently", "interpolation", "antialias", "fill")
    return ctx.call("Pad", [left, top, right, bottom], **export_padding(step, ctx, step.border))


@importer((TV, ALBU), "Pad")
def _import_pad(source: Any, ctx: ImportContext) -> ImportedSteps:
    margins = unwrap_single(source.padding)
    left, top, right, bottom = [margins] * 4 if isinstance(margins, int) else [*margins] * (4 // len(margins))
    border = ctx.border(source) if ctx.library == ALBU else source.padding_mode
    return CropAndPad((top, right, bottom, left), keep_size=False, fill=ctx.fill(source), border=border)
