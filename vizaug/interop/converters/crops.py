"""Converters for fixed-size crops, and for crops guided by a mask or by box overlap."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.converter_utils import size_2d, size_3d, unwrap_single
from vizaug.interop.converters.pads import export_padding, import_albu_padding, monai_constant_pad, monai_pad
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, ALL_LIBRARIES, BOTH_KEYS, MASK_KEY, MONAI, TV
from vizaug.interop.notes import NoEquivalentError
from vizaug.interop.syntax_tree import Call, Calls
from vizaug.transforms.arguments import as_tuple
from vizaug.transforms.crop_and_pad.box_crops import RandomIoUCrop
from vizaug.transforms.crop_and_pad.crops import CenterCrop, RandomCrop, SpecialCrop
from vizaug.transforms.crop_and_pad.padding import Pad
from vizaug.transforms.crop_and_pad.samplers import RandomClassCrop, StatelessRandomCrop
from vizaug.transforms.resize.to_size import Resize

_CENTRING_NOTE = "With an odd margin it may lie one pixel away."


def _padding_sides(step: Any) -> tuple[int, ...]:
    """The step's `padding` as (left, top, right, bottom)."""
    return tuple(step.padding * (4 // len(step.padding)))


@exporter(TV, RandomCrop)
def _export_tv_random_crop(step: Any, ctx: ExportContext) -> Calls:
    options: dict[str, Any] = {"padding": unwrap_single(step.padding)} if any(step.padding) else {}
    if step.pad_if_needed:
        options["pad_if_needed"] = True
    if options:
        options |= export_padding(step, ctx, step.padding_mode)
    step.mark_used("fill", "padding_mode")
    return ctx.call("RandomCrop", size_2d(step.crop_size), **options)


@exporter(ALBU, RandomCrop)
def _export_albu_random_crop(step: Any, ctx: ExportContext) -> Calls:
    pads = any(step.padding)
    padding = export_padding(step, ctx, step.padding_mode) if pads or step.pad_if_needed else {}
    if pads and step.pad_if_needed and step.padding_mode in ("reflect", "symmetric"):
        ctx.differs("Where the padded picture is still too small, it mirrors the padding, not the picture.")
    step.mark_used("fill", "padding_mode")
    options = {"pad_if_needed": True, "pad_position": "random", **padding} if step.pad_if_needed else {}
    crop = ctx.call("RandomCrop", *size_2d(step.crop_size), **options)
    return [ctx.call("Pad", _padding_sides(step), **padding), crop] if pads else crop


@exporter(MONAI, RandomCrop)
def _export_monai_random_crop(step: Any, ctx: ExportContext) -> Calls:
    calls, size = [], size_3d(step.crop_size)
    if any(step.padding):
        left, top, right, bottom = _padding_sides(step)
        depth = left if len(step.padding) == 1 and len(step.crop_size) == 3 else 0
        border = (depth, depth, top, bottom, left, right)
        calls += monai_pad("BorderPadd", step, ctx, step.padding_mode, spatial_border=border)
    if step.pad_if_needed:
        ctx.differs("A volume that is too small is centred, not placed at random.")
        calls += monai_pad("SpatialPadd", step, ctx, step.padding_mode, spatial_size=size)
    step.mark_used("fill", "padding_mode")
    return [*calls, ctx.call("RandSpatialCropd", BOTH_KEYS, roi_size=size)]


@importer(TV, "RandomCrop")
def _import_tv_random_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    padding = source.padding
    if ".v2." in type(source.wrapped).__module__ and padding is not None:
        left, right, top, bottom = padding  # as v2 stores them
        padding = left if len(set(padding)) == 1 else (left, top, right, bottom)
    fill = ctx.fill(source, pads=bool(padding or source.pad_if_needed))
    return RandomCrop(unwrap_single(source.size), padding, source.pad_if_needed, fill, source.padding_mode)


@importer(TV, "FixedSizeCrop")
def _import_tv_fixed_size_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    size = (source.crop_height, source.crop_width)
    pad = Pad(size, position="top_left", fill=ctx.fill(source), border=source.padding_mode)
    return [pad, RandomCrop(size)]


@importer(ALBU, "RandomCrop")
def _import_albu_random_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    size = (source.height, source.width)
    if source.pad_if_needed and source.pad_position == "random":
        return RandomCrop(size, None, True, ctx.fill(source), ctx.border(source))
    return [*_pad_before_crop(size, source, ctx), RandomCrop(size)]


def _pad_before_crop(size: tuple[int, int], source: Any, ctx: ImportContext) -> list[Pad]:
    source.mark_used("pad_position", "border_mode", "fill", "fill_mask")
    if not source.pad_if_needed:
        return []
    return [Pad(size, **import_albu_padding(source, ctx, source.pad_position))]


@exporter(ALL_LIBRARIES, StatelessRandomCrop)
def _export_stateless_random_crop(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("The window is drawn at random, not by TensorFlow's generator.")
    if ctx.library == MONAI:
        return ctx.call("RandSpatialCropd", BOTH_KEYS, roi_size=size_3d(step.crop_size))
    size = size_2d(step.crop_size)
    return ctx.call("RandomCrop", *([size] if ctx.library == TV else size))


def _centre_crop_call(size: Any, ctx: ExportContext, **options: Any) -> Call:
    if ctx.library == TV:
        return ctx.call("CenterCrop", size_2d(size))
    ctx.differs(_CENTRING_NOTE)
    if ctx.library == MONAI:
        return ctx.call("CenterSpatialCropd", BOTH_KEYS, roi_size=size_3d(size))
    return ctx.call("CenterCrop", *size_2d(size), **options)


@exporter(ALL_LIBRARIES, CenterCrop)
def _export_center_crop(step: Any, ctx: ExportContext) -> Calls:
    size = step.size
    zero = ctx.scaled_from.to_unit(0) if ctx.scaled_from else 0
    if ctx.library == ALBU:
        return _centre_crop_call(size, ctx, pad_if_needed=True, fill=zero, fill_mask=ctx.mask_fill or 0)
    if ctx.library == MONAI:
        return [
            *monai_constant_pad("SpatialPadd", zero, ctx, spatial_size=size_3d(size)),
            _centre_crop_call(size, ctx),
        ]
    if not ctx.mask_fill and not zero:  # v2.CenterCrop pads both image and mask with 0
        return _centre_crop_call(size, ctx)
    return [
        ctx.call_helper("PadTo", size_2d(size), odd_pixel="after", **ctx.fill((zero,))),
        _centre_crop_call(size, ctx),
    ]


@exporter(ALL_LIBRARIES, SpecialCrop)
def _export_special_crop(step: Any, ctx: ExportContext) -> Calls:
    if step.crop_type == 0:
        ctx.differs(_CENTRING_NOTE)
        return _centre_crop_call(step.crop_size, ctx)
    if step.crop_type == 1 and ctx.library == ALBU:
        return ctx.call("Crop", 0, 0, *size_2d(step.crop_size)[::-1])
    raise NoEquivalentError("No transform there cuts from this corner.")


@importer(TV, "CenterCrop")
def _import_tv_center_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    step, before = CenterCrop(unwrap_single(source.size)), ctx.previous
    min_side = min(as_tuple(before.size or (0,))) if isinstance(before, Resize | Pad) else 0
    is_padded = isinstance(before, Pad) and before.size == step.size
    if min_side < max(as_tuple(step.size)) and not is_padded:  # torchvision may pad, always with 0
        ctx.fill_mask(0)
    return step


@importer(ALBU, "CenterCrop")
def _import_albu_center_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    size, before = (source.height, source.width), ctx.previous
    sides = as_tuple(before.size or ()) if isinstance(before, Resize) else ()
    # vizaug rounds half of an odd margin to the nearest even number, and Albumentations rounds it down.
    if len(sides) != 2 or any(
        (side - crop_side) % 4 == 3 for side, crop_side in zip(sides, size, strict=True)
    ):
        ctx.differs("With an odd margin, the window may lie one pixel further down or right.")
    return [*_pad_before_crop(size, source, ctx), CenterCrop(size)]


@importer(ALBU, "Crop")
def _import_albu_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    far_corner = (source.y_max, source.x_max)
    corner = [*_pad_before_crop(far_corner, source, ctx), SpecialCrop(far_corner, 1)]
    size = (source.y_max - source.y_min, source.x_max - source.x_min)
    return [*corner, SpecialCrop(size, 3)] if source.x_min or source.y_min else corner


def _tv_iou_crop_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs("It refuses oriented boxes.", when=ctx.targets.has_oriented_boxes)
    ctx.label_kinds -= {"oriented boxes"}
    return {"sampler_options": list(step.sampler_options)}


register_pair(
    TV,
    RandomIoUCrop,
    "min_scale max_scale min_aspect_ratio max_aspect_ratio sampler_options trials",
    differs="It needs boxes, and tries for ever where no window will do.",
    extra_args=_tv_iou_crop_args,
)


@importer(TV, "RandomIoUCrop")
def _import_tv_random_iou_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    limits = (source.min_scale, source.max_scale, source.min_aspect_ratio, source.max_aspect_ratio)
    return RandomIoUCrop(*limits, source.options, source.trials)


@exporter(ALBU, RandomClassCrop)
def _export_albu_random_class_crop(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("The window holds some labelled pixel, anywhere in it, and large classes come up more often.")
    ignored = {"ignore_values": [ctx.mask_fill]} if ctx.mask_fill else {}
    return ctx.call("CropNonEmptyMaskIfExists", *size_2d(step.crop_size), **ignored)


@importer(ALBU, "CropNonEmptyMaskIfExists")
def _import_albu_crop_non_empty_mask_if_exists(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("The window is centred on the pixel, and all classes come up equally often.")
    return RandomClassCrop((source.height, source.width))


@exporter(MONAI, RandomClassCrop)
def _export_monai_random_class_crop(step: Any, ctx: ExportContext) -> Calls:
    ctx.add_warning("RandCropBy... steps make the result a list of one dict.")
    options = {"label_key": MASK_KEY, "spatial_size": size_3d(step.crop_size)}
    if step.classes is None or not 0 <= min(step.classes) <= max(step.classes) < 256:
        ctx.differs("It centres on any labelled voxel, so large classes come up more often.")
        return ctx.call("RandCropByPosNegLabeld", BOTH_KEYS, **options, pos=1, neg=0)
    ctx.differs("It moves the centre inside by its own rule, and fails on a mask with none of the classes.")
    weights = dict(zip(step.classes, step.weights or [1] * len(step.classes), strict=True))
    ratios = [weights.get(class_id, 0) for class_id in range(max(weights) + 1)]
    return ctx.call("RandCropByLabelClassesd", BOTH_KEYS, **options, ratios=ratios, num_classes=len(ratios))
