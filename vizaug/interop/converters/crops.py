"""Crops of a given size, and those that follow classes or overlaps."""

from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    MONAI,
    TV,
    Calls,
    ImportedSteps,
    NoEquivalentError,
    exporter,
    importer,
    register_pair,
)
from vizaug.interop.converter_utils import BOTH_KEYS, MASK_KEY, size_2d, size_3d, unwrap_single
from vizaug.interop.converters.pads import (
    export_padding,
    import_albu_padding,
    monai_constant_pad_calls,
    monai_pad_calls,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.interop.syntax_tree import Call
from vizaug.transforms.arguments import as_tuple
from vizaug.transforms.crop_and_pad.crops import CenterCrop, RandomCrop, SpecialCrop
from vizaug.transforms.crop_and_pad.padding import Pad
from vizaug.transforms.crop_and_pad.samplers import RandomClassCrop, StatelessRandomCrop
from vizaug.transforms.labels.boxes import RandomIoUCrop
from vizaug.transforms.resize.to_size import Resize

_CENTRING = "With an odd margin it may lie one pixel away."


def _sides(step: Any) -> tuple[int, ...]:
    """(left, top, right, bottom)"""
    return tuple(step.padding * (4 // len(step.padding)))


@exporter(TV, RandomCrop)
def _tv_random(step: Any, out: ExportContext) -> Calls:
    options: dict[str, Any] = {"padding": unwrap_single(step.padding)} if any(step.padding) else {}
    if step.pad_if_needed:
        options["pad_if_needed"] = True
    if options:
        options |= export_padding(step, out, step.padding_mode)
    step.mark_used("fill", "padding_mode")
    return out.call("RandomCrop", size_2d(step.crop_size), **options)


@exporter(ALBU, RandomCrop)
def _albu_random(step: Any, out: ExportContext) -> Calls:
    pads = any(step.padding)
    padding = export_padding(step, out, step.padding_mode) if pads or step.pad_if_needed else {}
    if pads and step.pad_if_needed and step.padding_mode in ("reflect", "symmetric"):
        out.differs("Where the padded picture is still too small, it mirrors the padding, not the picture.")
    step.mark_used("fill", "padding_mode")
    options = {"pad_if_needed": True, "pad_position": "random", **padding} if step.pad_if_needed else {}
    crop = out.call("RandomCrop", *size_2d(step.crop_size), **options)
    return [out.call("Pad", _sides(step), **padding), crop] if pads else crop


@exporter(MONAI, RandomCrop)
def _monai_random(step: Any, out: ExportContext) -> Calls:
    calls, size = [], size_3d(step.crop_size)
    if any(step.padding):
        left, top, right, bottom = _sides(step)
        depth = left if len(step.padding) == 1 and len(step.crop_size) == 3 else 0
        border = (depth, depth, top, bottom, left, right)
        calls += monai_pad_calls("BorderPadd", step, out, step.padding_mode, spatial_border=border)
    if step.pad_if_needed:
        out.differs("A volume that is too small is centred, not placed at random.")
        calls += monai_pad_calls("SpatialPadd", step, out, step.padding_mode, spatial_size=size)
    step.mark_used("fill", "padding_mode")
    return [*calls, out.call("RandSpatialCropd", BOTH_KEYS, roi_size=size)]


@importer(TV, "RandomCrop")
def _read_tv_random(other: Any, into: ImportContext) -> ImportedSteps:
    padding = other.padding
    if ".v2." in type(other.wrapped).__module__ and padding is not None:
        left, right, top, bottom = padding  # as v2 stores them
        padding = left if len(set(padding)) == 1 else (left, top, right, bottom)
    fill = into.fill(other, pads=bool(padding or other.pad_if_needed))
    return RandomCrop(unwrap_single(other.size), padding, other.pad_if_needed, fill, other.padding_mode)


@importer(TV, "FixedSizeCrop")
def _read_fixed_size(other: Any, into: ImportContext) -> ImportedSteps:
    size = (other.crop_height, other.crop_width)
    return [
        Pad(size, position="top_left", fill=into.fill(other), border=other.padding_mode),
        RandomCrop(size),
    ]


@importer(ALBU, "RandomCrop")
def _read_albu_random(other: Any, into: ImportContext) -> ImportedSteps:
    size = (other.height, other.width)
    if other.pad_if_needed and other.pad_position == "random":
        return RandomCrop(size, None, True, into.fill(other), into.border(other))
    return [*_pad_before_crop(size, other, into), RandomCrop(size)]


def _pad_before_crop(size: tuple[int, int], other: Any, into: ImportContext) -> list[Pad]:
    other.mark_used("pad_position", "border_mode", "fill", "fill_mask")
    if not other.pad_if_needed:
        return []
    return [Pad(size, **import_albu_padding(other, into, other.pad_position))]


@exporter(TV, StatelessRandomCrop)
@exporter(ALBU, StatelessRandomCrop)
@exporter(MONAI, StatelessRandomCrop)
def _stateless(step: Any, out: ExportContext) -> Calls:
    out.differs("The window is drawn at random, not by TensorFlow's generator.")
    if out.library == MONAI:
        return out.call("RandSpatialCropd", BOTH_KEYS, roi_size=size_3d(step.crop_size))
    size = size_2d(step.crop_size)
    return out.call("RandomCrop", *([size] if out.library == TV else size))


def _centre(size: Any, out: ExportContext, **options: Any) -> Call:
    if out.library == TV:
        return out.call("CenterCrop", size_2d(size))
    out.differs(_CENTRING)
    if out.library == MONAI:
        return out.call("CenterSpatialCropd", BOTH_KEYS, roi_size=size_3d(size))
    return out.call("CenterCrop", *size_2d(size), **options)


@exporter(TV, CenterCrop)
def _tv_centre(step: Any, out: ExportContext) -> Calls:
    crop = _centre(step.size, out)
    if not out.mask_fill and not out.scaled_zero():  # it can only pad with 0, in the mask too
        return crop
    return [
        out.call_helper("PadTo", size_2d(step.size), odd_pixel="after", **out.fill((out.scaled_zero(),))),
        crop,
    ]


@exporter(ALBU, CenterCrop)
def _albu_centre(step: Any, out: ExportContext) -> Calls:
    return _centre(step.size, out, pad_if_needed=True, fill=out.scaled_zero(), fill_mask=out.mask_fill or 0)


@exporter(MONAI, CenterCrop)
def _monai_centre(step: Any, out: ExportContext) -> Calls:
    return [
        *monai_constant_pad_calls("SpatialPadd", out.scaled_zero(), out, spatial_size=size_3d(step.size)),
        _centre(step.size, out),
    ]


@exporter(TV, SpecialCrop)
@exporter(ALBU, SpecialCrop)
@exporter(MONAI, SpecialCrop)
def _special(step: Any, out: ExportContext) -> Calls:
    if step.crop_type == 0:
        out.differs(_CENTRING)
        return _centre(step.crop_size, out)
    if step.crop_type == 1 and out.library == ALBU:
        return out.call("Crop", 0, 0, *size_2d(step.crop_size)[::-1])
    raise NoEquivalentError("No transform there cuts from this corner.")


@importer(TV, "CenterCrop")
def _read_tv_centre(other: Any, into: ImportContext) -> ImportedSteps:
    step, before = CenterCrop(unwrap_single(other.size)), into.previous
    least = min(as_tuple(before.size or (0,))) if isinstance(before, Resize | Pad) else 0
    is_padded = isinstance(before, Pad) and before.size == step.size
    if least < max(as_tuple(step.size)) and not is_padded:  # it may pad, and then with 0
        into.fill_mask(0)
    return step


@importer(ALBU, "CenterCrop")
def _read_albu_centre(other: Any, into: ImportContext) -> ImportedSteps:
    size, before = (other.height, other.width), into.previous
    sides = as_tuple(before.size or ()) if isinstance(before, Resize) else ()
    # Ours rounds half a margin to the even number, and the original rounds it down.
    if len(sides) != 2 or any((side - own) % 4 == 3 for side, own in zip(sides, size, strict=True)):
        into.differs("With an odd margin, the window may lie one pixel further down or right.")
    return [*_pad_before_crop(size, other, into), CenterCrop(size)]


@importer(ALBU, "Crop")
def _read_window(other: Any, into: ImportContext) -> ImportedSteps:
    reach = (other.y_max, other.x_max)
    corner = [*_pad_before_crop(reach, other, into), SpecialCrop(reach, 1)]
    size = (other.y_max - other.y_min, other.x_max - other.x_min)
    return [*corner, SpecialCrop(size, 3)] if other.x_min or other.y_min else corner


register_pair(
    TV,
    RandomIoUCrop,
    "min_scale max_scale min_aspect_ratio max_aspect_ratio sampler_options trials",
    differs="It needs boxes, and tries for ever where no window will do.",
    extra_args=lambda step, out: {"sampler_options": list(step.sampler_options)},
)


@importer(TV, "RandomIoUCrop")
def _read_iou(other: Any, into: ImportContext) -> ImportedSteps:
    limits = (other.min_scale, other.max_scale, other.min_aspect_ratio, other.max_aspect_ratio)
    return RandomIoUCrop(*limits, other.options, other.trials)


@exporter(ALBU, RandomClassCrop)
def _albu_class_crop(step: Any, out: ExportContext) -> Calls:
    out.differs("The window holds some labelled pixel, anywhere in it, and large classes come up more often.")
    ignored = {"ignore_values": [out.mask_fill]} if out.mask_fill else {}
    return out.call("CropNonEmptyMaskIfExists", *size_2d(step.crop_size), **ignored)


@importer(ALBU, "CropNonEmptyMaskIfExists")
def _read_class_crop(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("The window is centred on the pixel, and all classes come up equally often.")
    return RandomClassCrop((other.height, other.width))


@exporter(MONAI, RandomClassCrop)
def _monai_class_crop(step: Any, out: ExportContext) -> Calls:
    out.add_warning("RandCropBy... steps make the result a list of one dict.")
    options = {"label_key": MASK_KEY, "spatial_size": size_3d(step.crop_size)}
    if step.classes is None or not 0 <= min(step.classes) <= max(step.classes) < 256:
        out.differs("It centres on any labelled voxel, so large classes come up more often.")
        return out.call("RandCropByPosNegLabeld", BOTH_KEYS, **options, pos=1, neg=0)
    out.differs("It moves the centre inside by its own rule, and fails on a mask with none of the classes.")
    weights = dict(zip(step.classes, step.weights or [1] * len(step.classes), strict=True))
    ratios = [weights.get(each, 0) for each in range(max(weights) + 1)]
    return out.call("RandCropByLabelClassesd", BOTH_KEYS, **options, ratios=ratios, num_classes=len(ratios))
