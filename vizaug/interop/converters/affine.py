"""Converters for `Affine`, which has a separate range for each axis."""

import math
from typing import Any

from vizaug.interop.argument_tracker import ArgumentTracker
from vizaug.interop.converter_registry import EXPORTERS, exporter, importer
from vizaug.interop.converter_utils import max_abs, rescale_range
from vizaug.interop.converters.rotation_and_distortion import (
    albu_warp_call,
    import_warp_args,
    note_quarter_turn,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, MONAI, TV
from vizaug.interop.notes import BOX_GROWTH_NOTE, NO_ANTIALIAS_NOTE
from vizaug.interop.syntax_tree import Calls
from vizaug.pipeline.transform import Transform
from vizaug.transforms.arguments import as_pairs, as_tuple
from vizaug.transforms.crop_and_pad.crops import CenterCrop, RandomCrop
from vizaug.transforms.flip_and_turn.affine import Affine
from vizaug.transforms.flip_and_turn.rotation import RandomAffine, RandomRotation
from vizaug.transforms.resize.to_size import RandomResizedCrop, Resize

_FITTED_CANVAS_NOTE = "The fitted canvas may differ by a few pixels."


def _format_per_axis(stored: Any) -> Any:
    x, y = as_pairs(stored)
    return x if x == y else {"x": x, "y": y}


@exporter(ALBU, Affine)
def _export_albu_affine(step: Any, ctx: ExportContext) -> Calls:
    if any(step.rotate) or any(step.shear):
        ctx.add_warning(BOX_GROWTH_NOTE)
    ctx.differs(NO_ANTIALIAS_NOTE, when=step.antialias and min(step.scale) < 1)
    ctx.differs(_FITTED_CANVAS_NOTE, when=step.fit_output)
    note_quarter_turn(step.rotate, ctx)
    scale = step.scale[:2] * 2 if step.keep_ratio else step.scale
    options = {"scale": _format_per_axis(scale), "rotate": step.rotate, "shear": _format_per_axis(step.shear)}
    if any(step.translate_percent):  # Albumentations takes fractions or pixels, not both
        options["translate_percent"] = _format_per_axis(step.translate_percent)
    elif any(step.translate_px):
        options["translate_px"] = _format_per_axis(step.translate_px)
    flags = {"keep_ratio": step.keep_ratio, "fit_output": step.fit_output}
    # With balanced_scale and a range on one side of 1, Albumentations would extend that range to 1.
    flags["balanced_scale"] = step.balanced_scale and all(low < 1 < high for low, high in as_pairs(scale))
    return albu_warp_call("Affine", step, ctx, **options, **{name: True for name, on in flags.items() if on})


@exporter((TV, MONAI), Affine)
def _export_affine(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(
        "It is written as a RandomAffine: one zoom, even shifts both ways, and shears in another order."
    )
    step.mark_used("keep_ratio", "antialias")
    closest = RandomAffine(
        rescale_range(step.rotate, -1),
        [min(max_abs(span), 1) for span in as_pairs(step.translate_percent)],
        (min(step.scale), max(step.scale)),
        step.shear,
        step.interpolation,
        step.fill,
        about=0,
    )
    if ctx.library == MONAI:
        closest = closest.replace(border=step.border, p=step.p)
        ctx.differs("The shear is left out.", when=any(step.shear))
    return EXPORTERS[ctx.library, RandomAffine](ArgumentTracker(closest), ctx)


@importer(ALBU, "Affine", "ShiftScaleRotate")
def _import_albu_affine(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("scale_limit", "rotate_limit", "shift_limit", "shift_limit_x", "shift_limit_y")
    ctx.differs(_FITTED_CANVAS_NOTE, when=source.fit_output)
    scale, options = source.scale, import_warp_args(source, ctx)
    if source.balanced_scale:
        scale = {axis: (min(low, 1), max(high, 1)) for axis, (low, high) in scale.items()}
    fractions, pixels = (
        (source.translate_percent or 0, 0) if source.translate_px is None else (0, source.translate_px)
    )
    flags = {name: getattr(source, name) for name in ("keep_ratio", "balanced_scale", "fit_output")}
    step = Affine(scale, fractions, pixels, source.rotate, source.shear, **flags, **options)
    if step == Affine(rotate=source.rotate, **flags, **options):
        return RandomRotation(source.rotate, expand=source.fit_output, **options)
    return step.replace(antialias=False)


@importer(ALBU, "SafeRotate")
def _import_albu_safe_rotate(source: Any, ctx: ImportContext) -> ImportedSteps:
    options, size = import_warp_args(source, ctx), _fixed_output_size(ctx.previous)
    if len(size) == 2:
        ctx.differs("The turned picture may be a pixel or two smaller.")
        turn = RandomRotation(source.limit, expand=True, **options)
        return [turn, Resize(size, options["interpolation"], antialias=False)]
    ctx.differs(
        "Every draw zooms out as far as a square needs at its widest angle. Other pictures lose their "
        "corners, and long ones their ends. "
        "Directly after a resize or a crop to a fixed size, all of the picture is kept."
    )
    # A rotated square's bounding box is widest at 45°, 135° and so on.
    low, high = source.limit
    widest = min(45 + 90 * math.ceil((low - 45) / 90), high)
    width = max(abs(math.cos(turn)) + abs(math.sin(turn)) for turn in map(math.radians, (low, widest)))
    return Affine(math.floor(1000 / width) / 1000, rotate=source.limit, antialias=False, **options)


def _fixed_output_size(step: Transform | None) -> tuple[int, ...]:
    """The output size of a step that crops or resizes to a given size. Empty for any other step."""
    if isinstance(step, RandomCrop):
        return as_tuple(step.crop_size)
    return as_tuple(step.size or ()) if isinstance(step, Resize | CenterCrop | RandomResizedCrop) else ()
