"""The affine map with a range for each axis."""

import math
from typing import Any

from vizaug.interop.libraries import ALIASES, GROWING_BOXES, mapped, reach
from vizaug.interop.reading import Reading
from vizaug.interop.table import ALBU, MONAI, TV, WRITERS, Calls, Made, Watched, reads, writes
from vizaug.interop.twins.warps import albu_warp, note_quarter_turn, warp_options
from vizaug.interop.writing import Writing
from vizaug.pipeline.transform import Transform
from vizaug.transforms.affine import Affine
from vizaug.transforms.arguments import entries, pairs
from vizaug.transforms.crops import CenterCrop, RandomCrop
from vizaug.transforms.resizes import RandomResizedCrop, Resize
from vizaug.transforms.turns import RandomAffine, RandomRotation

_FITTED = "The fitted canvas may differ by a few pixels."


def _by_axis(stored: Any) -> Any:
    x, y = pairs(stored)
    return x if x == y else {"x": x, "y": y}


@writes(ALBU, Affine)
def _albu_affine(step: Any, out: Writing) -> Calls:
    if any(step.rotate) or any(step.shear):
        out.caution(GROWING_BOXES)
    out.differs(ALIASES * (step.antialias and min(step.scale) < 1))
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
    flags["balanced_scale"] = step.balanced_scale and all(low < 1 < high for low, high in pairs(scale))
    return albu_warp("Affine", step, out, **options, **{name: True for name, on in flags.items() if on})


@writes(TV, Affine)
@writes(MONAI, Affine)
def _as_random_affine(step: Any, out: Writing) -> Calls:
    out.differs(
        "It is written as a RandomAffine: one zoom, even shifts both ways, and shears in another order."
    )
    step.skip("keep_ratio", "antialias")
    nearest = RandomAffine(
        mapped(step.rotate, -1),
        [min(reach(span), 1) for span in pairs(step.translate_percent)],
        (min(step.scale), max(step.scale)),
        step.shear,
        step.interpolation,
        step.fill,
        about=0,
    )
    if out.library == MONAI:
        nearest = nearest.replace(border=step.border, p=step.p)
        out.differs("The shear is left out." * any(step.shear))
    return WRITERS[out.library, RandomAffine](Watched(nearest), out)


@reads(ALBU, "Affine", "ShiftScaleRotate")
def _read_affine(other: Any, into: Reading) -> Made:
    other.skip("scale_limit", "rotate_limit", "shift_limit", "shift_limit_x", "shift_limit_y")
    into.differs(_FITTED * other.fit_output)
    scale, options = other.scale, warp_options(other, into)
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


@reads(ALBU, "SafeRotate")
def _read_safe_rotate(other: Any, into: Reading) -> Made:
    options, size = warp_options(other, into), _size_after(into.previous)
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
        return entries(step.crop_size)
    return entries(step.size or ()) if isinstance(step, Resize | CenterCrop | RandomResizedCrop) else ()
