"""Crops of a given size, and those that follow classes or overlaps."""

from typing import Any

from vizaug.interop.libraries import BOTH, MASK, flat, lone, solid
from vizaug.interop.reading import Reading
from vizaug.interop.source import Call
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, NoTwinError, reads, twin, writes
from vizaug.interop.twins.pads import albu_padding, monai_constant_pads, monai_pads, padding_options
from vizaug.interop.writing import Writing
from vizaug.transforms.arguments import entries
from vizaug.transforms.boxes import RandomIoUCrop
from vizaug.transforms.crops import CenterCrop, RandomCrop, SpecialCrop
from vizaug.transforms.pads import Pad
from vizaug.transforms.resizes import Resize
from vizaug.transforms.samplers import RandomClassCrop, StatelessRandomCrop

_CENTRING = "With an odd margin it may lie one pixel away."


def _sides(step: Any) -> tuple[int, ...]:
    """(left, top, right, bottom)"""
    return tuple(step.padding * (4 // len(step.padding)))


@writes(TV, RandomCrop)
def _tv_random(step: Any, out: Writing) -> Calls:
    options: dict[str, Any] = {"padding": lone(step.padding)} if any(step.padding) else {}
    if step.pad_if_needed:
        options["pad_if_needed"] = True
    if options:
        options |= padding_options(step, out, step.padding_mode)
    step.skip("fill", "padding_mode")
    return out.call("RandomCrop", flat(step.crop_size), **options)


@writes(ALBU, RandomCrop)
def _albu_random(step: Any, out: Writing) -> Calls:
    pads = any(step.padding)
    padding = padding_options(step, out, step.padding_mode) if pads or step.pad_if_needed else {}
    if pads and step.pad_if_needed and step.padding_mode in ("reflect", "symmetric"):
        out.differs("Where the padded picture is still too small, it mirrors the padding, not the picture.")
    step.skip("fill", "padding_mode")
    options = {"pad_if_needed": True, "pad_position": "random", **padding} if step.pad_if_needed else {}
    crop = out.call("RandomCrop", *flat(step.crop_size), **options)
    return [out.call("Pad", _sides(step), **padding), crop] if pads else crop


@writes(MONAI, RandomCrop)
def _monai_random(step: Any, out: Writing) -> Calls:
    calls, size = [], solid(step.crop_size)
    if any(step.padding):
        left, top, right, bottom = _sides(step)
        depth = left if len(step.padding) == 1 and len(step.crop_size) == 3 else 0
        border = (depth, depth, top, bottom, left, right)
        calls += monai_pads("BorderPadd", step, out, step.padding_mode, spatial_border=border)
    if step.pad_if_needed:
        out.differs("A volume that is too small is centred, not placed at random.")
        calls += monai_pads("SpatialPadd", step, out, step.padding_mode, spatial_size=size)
    step.skip("fill", "padding_mode")
    return [*calls, out.call("RandSpatialCropd", BOTH, roi_size=size)]


@reads(TV, "RandomCrop")
def _read_tv_random(other: Any, into: Reading) -> Made:
    padding = other.padding
    if ".v2." in type(other.subject).__module__ and padding is not None:
        left, right, top, bottom = padding  # as v2 stores them
        padding = left if len(set(padding)) == 1 else (left, top, right, bottom)
    fill = into.fill(other, pads=bool(padding or other.pad_if_needed))
    return RandomCrop(lone(other.size), padding, other.pad_if_needed, fill, other.padding_mode)


@reads(TV, "FixedSizeCrop")
def _read_fixed_size(other: Any, into: Reading) -> Made:
    size = (other.crop_height, other.crop_width)
    return [
        Pad(size, position="top_left", fill=into.fill(other), border=other.padding_mode),
        RandomCrop(size),
    ]


@reads(ALBU, "RandomCrop")
def _read_albu_random(other: Any, into: Reading) -> Made:
    size = (other.height, other.width)
    if other.pad_if_needed and other.pad_position == "random":
        return RandomCrop(size, None, True, into.fill(other), into.border(other))
    return [*_pad_before_crop(size, other, into), RandomCrop(size)]


def _pad_before_crop(size: tuple[int, int], other: Any, into: Reading) -> list[Pad]:
    other.skip("pad_position", "border_mode", "fill", "fill_mask")
    if not other.pad_if_needed:
        return []
    return [Pad(size, **albu_padding(other, into, other.pad_position))]


@writes(TV, StatelessRandomCrop)
@writes(ALBU, StatelessRandomCrop)
@writes(MONAI, StatelessRandomCrop)
def _stateless(step: Any, out: Writing) -> Calls:
    out.differs("The window is drawn at random, not by TensorFlow's generator.")
    if out.library == MONAI:
        return out.call("RandSpatialCropd", BOTH, roi_size=solid(step.crop_size))
    size = flat(step.crop_size)
    return out.call("RandomCrop", *([size] if out.library == TV else size))


def _centre(size: Any, out: Writing, **options: Any) -> Call:
    if out.library == TV:
        return out.call("CenterCrop", flat(size))
    out.differs(_CENTRING)
    if out.library == MONAI:
        return out.call("CenterSpatialCropd", BOTH, roi_size=solid(size))
    return out.call("CenterCrop", *flat(size), **options)


@writes(TV, CenterCrop)
def _tv_centre(step: Any, out: Writing) -> Calls:
    crop = _centre(step.size, out)
    if not out.mask_fill and not out.zero():  # it can only pad with 0, in the mask too
        return crop
    return [out.helper("PadTo", flat(step.size), odd_pixel="after", **out.fill((out.zero(),))), crop]


@writes(ALBU, CenterCrop)
def _albu_centre(step: Any, out: Writing) -> Calls:
    return _centre(step.size, out, pad_if_needed=True, fill=out.zero(), fill_mask=out.mask_fill or 0)


@writes(MONAI, CenterCrop)
def _monai_centre(step: Any, out: Writing) -> Calls:
    return [
        *monai_constant_pads("SpatialPadd", out.zero(), out, spatial_size=solid(step.size)),
        _centre(step.size, out),
    ]


@writes(TV, SpecialCrop)
@writes(ALBU, SpecialCrop)
@writes(MONAI, SpecialCrop)
def _special(step: Any, out: Writing) -> Calls:
    if step.crop_type == 0:
        out.differs(_CENTRING)
        return _centre(step.crop_size, out)
    if step.crop_type == 1 and out.library == ALBU:
        return out.call("Crop", 0, 0, *flat(step.crop_size)[::-1])
    raise NoTwinError("No transform there cuts from this corner.")


@reads(TV, "CenterCrop")
def _read_tv_centre(other: Any, into: Reading) -> Made:
    step, before = CenterCrop(lone(other.size)), into.previous
    least = min(entries(before.size or (0,))) if isinstance(before, Resize | Pad) else 0
    is_padded = isinstance(before, Pad) and before.size == step.size
    if least < max(entries(step.size)) and not is_padded:  # it may pad, and then with 0
        into.fill_mask(0)
    return step


@reads(ALBU, "CenterCrop")
def _read_albu_centre(other: Any, into: Reading) -> Made:
    size, before = (other.height, other.width), into.previous
    sides = entries(before.size or ()) if isinstance(before, Resize) else ()
    # Ours rounds half a margin to the even number, and the original rounds it down.
    if len(sides) != 2 or any((side - own) % 4 == 3 for side, own in zip(sides, size, strict=True)):
        into.differs("With an odd margin, the window may lie one pixel further down or right.")
    return [*_pad_before_crop(size, other, into), CenterCrop(size)]


@reads(ALBU, "Crop")
def _read_window(other: Any, into: Reading) -> Made:
    reach = (other.y_max, other.x_max)
    corner = [*_pad_before_crop(reach, other, into), SpecialCrop(reach, 1)]
    size = (other.y_max - other.y_min, other.x_max - other.x_min)
    return [*corner, SpecialCrop(size, 3)] if other.x_min or other.y_min else corner


twin(
    TV,
    RandomIoUCrop,
    "min_scale max_scale min_aspect_ratio max_aspect_ratio sampler_options trials",
    differs="It needs boxes, and tries for ever where no window will do.",
    also=lambda step, out: {"sampler_options": list(step.sampler_options)},
)


@reads(TV, "RandomIoUCrop")
def _read_iou(other: Any, into: Reading) -> Made:
    limits = (other.min_scale, other.max_scale, other.min_aspect_ratio, other.max_aspect_ratio)
    return RandomIoUCrop(*limits, other.options, other.trials)


@writes(ALBU, RandomClassCrop)
def _albu_class_crop(step: Any, out: Writing) -> Calls:
    out.differs("The window holds some labelled pixel, anywhere in it, and large classes come up more often.")
    ignored = {"ignore_values": [out.mask_fill]} if out.mask_fill else {}
    return out.call("CropNonEmptyMaskIfExists", *flat(step.crop_size), **ignored)


@reads(ALBU, "CropNonEmptyMaskIfExists")
def _read_class_crop(other: Any, into: Reading) -> Made:
    into.differs("The window is centred on the pixel, and all classes come up equally often.")
    return RandomClassCrop((other.height, other.width))


@writes(MONAI, RandomClassCrop)
def _monai_class_crop(step: Any, out: Writing) -> Calls:
    out.caution("RandCropBy... steps make the result a list of one dict.")
    options = {"label_key": MASK, "spatial_size": solid(step.crop_size)}
    if step.classes is None or not 0 <= min(step.classes) <= max(step.classes) < 256:
        out.differs("It centres on any labelled voxel, so large classes come up more often.")
        return out.call("RandCropByPosNegLabeld", BOTH, **options, pos=1, neg=0)
    out.differs("It moves the centre inside by its own rule, and fails on a mask with none of the classes.")
    weights = dict(zip(step.classes, step.weights or [1] * len(step.classes), strict=True))
    ratios = [weights.get(each, 0) for each in range(max(weights) + 1)]
    return out.call("RandCropByLabelClassesd", BOTH, **options, ratios=ratios, num_classes=len(ratios))
