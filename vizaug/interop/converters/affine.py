"""The affine map with a range for each axis."""

import math
from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    EXPORTERS,
    MONAI,
    TV,
    ArgumentTracker,
    Calls,
    ImportedSteps,
    exporter,
    importer,
)
from vizaug.interop.converter_utils import BOX_GROWTH_NOTE, NO_ANTIALIAS_NOTE, max_abs, rescale_range
from vizaug.interop.converters.rotation_and_distortion import (
    albu_warp_call,
    import_warp_args,
    note_quarter_turn,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.pipeline.transform import Transform
from vizaug.transforms.arguments import as_pairs, as_tuple
from vizaug.transforms.crop_and_pad.crops import CenterCrop, RandomCrop
from vizaug.transforms.flip_and_turn.affine import Affine
from vizaug.transforms.flip_and_turn.rotation import RandomAffine, RandomRotation
from vizaug.transforms.resize.to_size import RandomResizedCrop, Resize

_FITTED = "The fitted canvas may differ by a few pixels."


def _by_axis(stored: Any) -> Any:
    x, y = as_pairs(stored)
    return x if x == y else {"x": x, "y": y}


@exporter(ALBU, Affine)
def _albu_affine(step: Any, out: ExportContext) -> Calls:
    if any(step.rotate) or any(step.shear):
        out.add_warning(BOX_GROWTH_NOTE)
    out.differs(NO_ANTIALIAS_NOTE * (step.antialias and min(step.scale) < 1))
    out.differs(_FITTED * step.fit_output)
    note_quarter_turn(step.rotate, out)
    scale = step.scale[:2] * 2 if step.keep_ratio else step.scale
    options = {"scale": _by_axis(scale), "rotate": step.rotate, "shear": _by_axis(step.shear)}
    if any(step.translate_percent):  # it takes only one of the two
        options["translate_percent"] = _by_axis(step.translate_percent)
    elif any(step.translate_px):
        options["translate_px"] = _by_axis(step.translate_px)
    flags = {"keep_ratio": step.keep_ratio, "fit_output": step.fit_output}
    # Without a range on both sides of 1, it would draw from 1 on.
    flags["balanced_scale"] = step.balanced_scale and all(low < 1 < high for low, high in as_pairs(scale))
    return albu_warp_call("Affine", step, out, **options, **{name: True for name, on in flags.items() if on})


@exporter(TV, Affine)
@exporter(MONAI, Affine)
def _as_random_affine(step: Any, out: ExportContext) -> Calls:
    out.differs(
        "It is written as a RandomAffine: one zoom, even shifts both ways, and shears in another order."
    )
    step.mark_used("keep_ratio", "antialias")
    nearest = RandomAffine(
        rescale_range(step.rotate, -1),
        [min(max_abs(span), 1) for span in as_pairs(step.translate_percent)],
        (min(step.scale), max(step.scale)),
        step.shear,
        step.interpolation,
        step.fill,
        about=0,
    )
    if out.library == MONAI:
        nearest = nearest.replace(border=step.border, p=step.p)
        out.differs("The shear is left out." * any(step.shear))
    return EXPORTERS[out.library, RandomAffine](ArgumentTracker(nearest), out)


@importer(ALBU, "Affine", "ShiftScaleRotate")
def _read_affine(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("scale_limit", "rotate_limit", "shift_limit", "shift_limit_x", "shift_limit_y")
    into.differs(_FITTED * other.fit_output)
    scale, options = other.scale, import_warp_args(other, into)
    if other.balanced_scale:
        scale = {axis: (min(low, 1), max(high, 1)) for axis, (low, high) in scale.items()}
    shares, pixels = (
        (other.translate_percent or 0, 0) if other.translate_px is None else (0, other.translate_px)
    )
    flags = {name: getattr(other, name) for name in ("keep_ratio", "balanced_scale", "fit_output")}
    step = Affine(scale, shares, pixels, other.rotate, other.shear, **flags, **options)
    if step == Affine(rotate=other.rotate, **flags, **options):
        return RandomRotation(other.rotate, expand=other.fit_output, **options)
    return step.replace(antialias=False)


@importer(ALBU, "SafeRotate")
def _read_safe_rotate(other: Any, into: ImportContext) -> ImportedSteps:
    options, size = import_warp_args(other, into), _size_after(into.previous)
    if len(size) == 2:
        into.differs("The turned picture may be a pixel or two smaller.")
        turn = RandomRotation(other.limit, expand=True, **options)
        return [turn, Resize(size, options["interpolation"], antialias=False)]
    into.differs(
        "Every draw zooms out as far as a square needs at its widest angle. Other pictures lose their "
        "corners, and long ones their ends. "
        "Directly after a resize or a crop to a fixed size, all of the picture is kept."
    )
    # A turned square is widest at 45° and every quarter turn from there.
    low, high = other.limit
    widest = min(45 + 90 * math.ceil((low - 45) / 90), high)
    width = max(abs(math.cos(turn)) + abs(math.sin(turn)) for turn in map(math.radians, (low, widest)))
    return Affine(math.floor(1000 / width) / 1000, rotate=other.limit, antialias=False, **options)


def _size_after(step: Transform | None) -> tuple[int, ...]:
    if isinstance(step, RandomCrop):
        return as_tuple(step.crop_size)
    return as_tuple(step.size or ()) if isinstance(step, Resize | CenterCrop | RandomResizedCrop) else ()
