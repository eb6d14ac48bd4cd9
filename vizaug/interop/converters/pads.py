"""Converters for pads, and helpers for the other steps that pad."""

import math
from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.converter_utils import round_float, size_2d, size_3d
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, ALL_LIBRARIES, BOTH_KEYS, IMAGE_KEY, MASK_KEY, MONAI, TV
from vizaug.interop.notes import SINGLE_FILL_NOTE
from vizaug.interop.syntax_tree import Call, Calls
from vizaug.transforms.crop_and_pad.padding import Pad, PadToMultiple, RandomZoomOut

_ODD_MARGIN_NOTE = "With an odd margin it may lie one pixel further up or left."


def export_padding(step: Any, ctx: ExportContext, border: str) -> dict[str, Any]:
    return {**(ctx.fill(step.fill) if border in ("constant", "minimum") else {}), **ctx.border(border)}


def monai_pad(name: str, step: Any, ctx: ExportContext, border: str, **options: Any) -> list[Call]:
    """Calls of the MONAI pad `name`: two for a constant border, since image and mask have different fills."""
    if border not in ("constant", "minimum"):
        # A NumPy keyword makes MONAI pad with NumPy, which unlike torch can reflect beyond the image's size.
        numpy_args = {"reflect_type": "even"} if border == "reflect" else {}
        return [ctx.call(name, BOTH_KEYS, **options, mode=border, **numpy_args)]
    ctx.differs(SINGLE_FILL_NOTE, when=len(set(step.fill)) > 1)
    ctx.border(border)
    return monai_constant_pad(name, step.fill[0], ctx, **options)


def monai_constant_pad(name: str, fill: float, ctx: ExportContext, **options: Any) -> list[Call]:
    ctx.differs("In padding, all of the mask's one-hot planes are 0.", when=ctx.is_one_hot)
    fills = {IMAGE_KEY: fill, MASK_KEY: 0 if ctx.is_one_hot else ctx.mask_padding()}
    for key, extra in ctx.targets.by_key().items():
        if extra.kind == "values":
            fills[key] = math.nan
        elif extra.kind == "ids":
            fills[key] = ctx.mask_padding() if extra.ignore is None else extra.ignore
    return [ctx.call(name, key, **options, value=value) for key, value in fills.items()]


def import_albu_padding(source: Any, ctx: ImportContext, position: str) -> dict[str, Any]:
    placement = {"position": position, "odd_pixel": "after" if position == "center" else "before"}
    return {**placement, "fill": ctx.fill(source), "border": ctx.border(source)}


@exporter(ALL_LIBRARIES, Pad)
def _export_pad(step: Any, ctx: ExportContext) -> Calls:
    if ctx.library == MONAI:
        size = size_3d(step.size)
        return monai_pad(
            "SpatialPadd", step, ctx, step.border, spatial_size=size, **_position_args(step, ctx)
        )
    return pad_to_size_call(size_2d((0, *step.size) if len(step.size) == 1 else step.size), step, ctx)


def pad_to_size_call(size: tuple[int, int], step: Any, ctx: ExportContext) -> Call:
    options = {**_position_args(step, ctx), **export_padding(step, ctx, step.border)}
    if ctx.library == TV:
        return ctx.call_helper("PadTo", size, **options)
    return ctx.call("PadIfNeeded", *(max(side, 1) for side in size), **options)


def _position_args(step: Any, ctx: ExportContext) -> dict[str, str]:
    """The library's arguments for where the image lies in the padding. A LetterBox always centres it."""
    position, odd_pixel = getattr(step, "position", "center"), getattr(step, "odd_pixel", "before")
    if position == "center" and ctx.library == TV:
        return {} if odd_pixel == "before" else {"odd_pixel": odd_pixel}
    if position == "center":
        ctx.differs(_ODD_MARGIN_NOTE, when=odd_pixel == "before")
        return {}
    if ctx.library != MONAI:
        return {"position": position}
    ctx.differs("It centres the volume.", when=position != "top_left")
    return {"method": "end"} if position == "top_left" else {}


@exporter(ALL_LIBRARIES, PadToMultiple)
def _export_pad_to_multiple(step: Any, ctx: ExportContext) -> Calls:
    if ctx.library == MONAI:
        return monai_pad(
            "DivisiblePadd", step, ctx, step.border, k=step.multiple, **_position_args(step, ctx)
        )
    options = {**_position_args(step, ctx), **export_padding(step, ctx, step.border)}
    if ctx.library == TV:
        return ctx.call_helper("PadTo", multiple=step.multiple, **options)
    divisors = dict.fromkeys(("pad_height_divisor", "pad_width_divisor"), step.multiple)
    return ctx.call("PadIfNeeded", min_height=None, min_width=None, **divisors, **options)


@importer(TV, "PadTo")
def _import_tv_pad_to(source: Any, ctx: ImportContext) -> ImportedSteps:
    options = {"fill": ctx.fill(source), "border": source.padding_mode}
    options |= {"position": source.position, "odd_pixel": source.odd_pixel}
    return Pad(source.size, **options) if any(source.size) else PadToMultiple(source.multiple, **options)


@importer(TV, "PadIfSmaller")
def _import_tv_pad_if_smaller(source: Any, ctx: ImportContext) -> ImportedSteps:
    return Pad((source.size, source.size), position="top_left", fill=ctx.fill(source))


@importer(ALBU, "PadIfNeeded")
def _import_albu_pad_if_needed(source: Any, ctx: ImportContext) -> ImportedSteps:
    options = import_albu_padding(source, ctx, source.position)
    source.mark_used("padding")
    min_size = (source.min_height or 0, source.min_width or 0)
    divisors = {source.pad_height_divisor, source.pad_width_divisor} - {None}
    if divisors and (len(divisors) > 1 or any(min_size)):
        ctx.note_loss("Both sides are padded to one multiple.")
    steps: list[Any] = [Pad(min_size, **options)] if any(min_size) else []
    return [*steps, PadToMultiple(math.lcm(*divisors), **options)] if divisors else steps


register_pair(TV, RandomZoomOut, "fill side_range p")


@exporter(ALBU, RandomZoomOut)
def _export_albu_random_zoom_out(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It shrinks the picture in the centre of its canvas, where ours enlarges the canvas.")
    scale = tuple(round_float(1 / side) for side in step.side_range[::-1])
    return ctx.call("Affine", scale=scale, keep_ratio=True, **export_padding(step, ctx, step.border))
