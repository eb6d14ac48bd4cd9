"""Converters for colour jitter, tone curves and channel operations."""

import math
from collections.abc import Callable
from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.converter_utils import midpoint, rescale_range, round_float, size_2d
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, IMAGE_KEY, MONAI, TV
from vizaug.interop.notes import SINGLE_FILL_NOTE, NoEquivalentError
from vizaug.interop.syntax_tree import Calls
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.choice.containers import RandomOrder
from vizaug.transforms.colour.channels import ChannelDropout, RandomChannelPermutation
from vizaug.transforms.colour.jitter import (
    ColorJitter,
    HEStain,
    HueSaturationValue,
    PlanckianJitter,
    RandomGrayscale,
)
from vizaug.transforms.colour.tone_curves import (
    CLAHE,
    RandomAdjustSharpness,
    RandomAutocontrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
    RandomToneCurve,
)
from vizaug.transforms.intensity import RandomBrightnessContrast

_NEUTRAL = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
_RANDOM_ORDER_NOTE = "It makes its changes in a random order, and clips after each."
_HUE_NOTE = "It has only 180 hues."
# Albumentations' Sharpen `alpha` for each unit of `sharpness_factor` above 1.
_ALPHA_PER_SHARPNESS = 1 / 13
# How much red minus blue grows at mid-grey, as a fraction of the value range, per mired (1e6 / kelvin).
_WARMTH_PER_MIRED = 0.00215
_COLDEST, _WARMEST = 1e6 / 15000, 1e6 / 2000  # in mireds


def _tv_solarize_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    threshold = ctx.fix_at_midpoint(step, "threshold")
    is_fraction = threshold <= 1 and ctx.values == "bytes"
    return {"threshold": float(math.ceil(round_float(threshold * 255)) if is_fraction else threshold)}


def _fix_at_midpoint(name: str) -> Callable[[Any, ExportContext], dict[str, Any]]:
    return lambda step, ctx: {name: ctx.fix_at_midpoint(step, name)}


register_pair(TV, RandomGrayscale, "p")
register_pair(TV, RandomInvert, "p")
register_pair(TV, RandomPosterize, "bits p", extra_args=_fix_at_midpoint("bits"))
register_pair(TV, RandomAutocontrast, "p")
register_pair(TV, RandomEqualize, "p")
register_pair(
    TV, RandomAdjustSharpness, "sharpness_factor p", extra_args=_fix_at_midpoint("sharpness_factor")
)
register_pair(TV, RandomChannelPermutation)
register_pair(TV, RandomSolarize, "threshold p", extra_args=_tv_solarize_args)
register_pair(ALBU, RandomGrayscale, "p", name="ToGray")
register_pair(ALBU, RandomInvert, "p", name="InvertImg")
register_pair(ALBU, RandomToneCurve, "scale per_channel")
register_pair(ALBU, RandomChannelPermutation, name="ChannelShuffle")
register_pair(
    ALBU,
    HueSaturationValue,
    "hue_shift_limit sat_shift_limit val_shift_limit",
    extra_args=lambda step, ctx: ctx.differs(_HUE_NOTE),
)


def _jitter_ranges(step: Any) -> dict[str, Any]:
    return {name: rescale_range(getattr(step, name)) for name in _NEUTRAL}


@exporter(TV, ColorJitter)
def _export_tv_color_jitter(step: Any, ctx: ExportContext) -> Calls:
    active = {name: span for name, span in _jitter_ranges(step).items() if span != _NEUTRAL[name]}
    ctx.differs(_RANDOM_ORDER_NOTE, when=len(active) > 1)
    return ctx.call("ColorJitter", **active)


@exporter(ALBU, ColorJitter)
def _export_albu_color_jitter(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(f"{_RANDOM_ORDER_NOTE} {_HUE_NOTE}")
    return ctx.call("ColorJitter", **_jitter_ranges(step))


@exporter(MONAI, ColorJitter)
def _export_monai_color_jitter(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It does not clip.")
    spans = {"RandScaleIntensityd": step.brightness, "RandScaleIntensityFixedMeand": step.contrast}
    return [
        ctx.call(name, IMAGE_KEY, factors=rescale_range(span, offset=-1), prob=1.0)
        for name, span in spans.items()
        if span != (1, 1)
    ]


@importer((TV, ALBU), "ColorJitter")
def _import_color_jitter(source: Any, ctx: ImportContext) -> ImportedSteps:
    step = ColorJitter(*(getattr(source, name) for name in _NEUTRAL))
    if sum(span != _NEUTRAL[name] for name, span in _jitter_ranges(step).items()) > 1:
        ctx.differs("The changes come in one order, and not a random one, with one clipping at the end.")
    return step


@importer(TV, "RandomPhotometricDistort")
def _import_tv_random_photometric_distort(source: Any, ctx: ImportContext) -> ImportedSteps:
    brightness, contrast, *colours = (
        ColorJitter(**{name: getattr(source, name)}, p=source.p) for name in _NEUTRAL
    )
    return [brightness, RandomOrder([contrast, Compose(colours)]), RandomChannelPermutation(p=source.p)]


@exporter(TV, HueSaturationValue)
def _export_tv_hue_saturation_value(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It multiplies saturation and value, by factors that match at their middle.")
    brightness, saturation = (
        tuple(max(round(end, 3), 0.0) for end in rescale_range(span, 2 / 255, 1))
        for span in (step.val_shift_limit, step.sat_shift_limit)
    )
    hue = tuple(min(max(round(end / 180, 3), -0.5), 0.5) for end in step.hue_shift_limit)
    return ctx.call("ColorJitter", brightness=brightness, saturation=saturation, hue=hue)


@importer(TV, "Grayscale")
@importer(ALBU, "ToGray")
def _import_grayscale(source: Any, ctx: ImportContext) -> ImportedSteps:
    if source.num_output_channels != 3:
        ctx.note_loss("The grey picture keeps three channels.")
    return RandomGrayscale(1)


@exporter(ALBU, RandomPosterize)
def _export_albu_random_posterize(step: Any, ctx: ExportContext) -> Calls:
    low, high = step.bits
    if not high:
        raise NoEquivalentError("Its equivalent keeps at least one bit.")
    if low == 8:
        return []
    ctx.differs("It keeps from 1 to 7 bits.", when=low < 1 or high > 7)
    return ctx.call("Posterize", num_bits=(max(low, 1), min(high, 7)))


@importer(ALBU, "Posterize")
def _import_albu_posterize(source: Any, ctx: ImportContext) -> ImportedSteps:
    if not isinstance(source.num_bits[0], int):
        raise NoEquivalentError("Ours keeps the same bits of every channel.")
    return RandomPosterize(source.num_bits, 1)


@exporter(ALBU, RandomSolarize)
def _export_albu_random_solarize(step: Any, ctx: ExportContext) -> Calls:
    fractions = tuple(
        end if step.threshold[1] <= 1 else min(round_float(end / 255), 1.0) for end in step.threshold
    )
    return ctx.call("Solarize", threshold_range=fractions)


@importer(ALBU, "Solarize")
def _import_albu_solarize(source: Any, ctx: ImportContext) -> ImportedSteps:
    return RandomSolarize(source.threshold_range, 1)


@exporter(ALBU, RandomAutocontrast)
def _export_albu_random_autocontrast(step: Any, ctx: ExportContext) -> Calls:
    return ctx.call("AutoContrast", method="pil")


@importer(ALBU, "AutoContrast")
def _import_albu_auto_contrast(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("It became an equalisation, which its `cdf` method nearly is.", when=source.method != "pil")
    return RandomAutocontrast(1) if source.method == "pil" else RandomEqualize(1)


@exporter(ALBU, RandomEqualize)
def _export_albu_random_equalize(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It rounds its table differently, by a few levels.")
    return ctx.call("Equalize", mode="pil")


@importer(ALBU, "Equalize")
def _import_albu_equalize(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("mode")
    ctx.differs("Its table is rounded differently, by a few levels.")
    return RandomEqualize(1)


@exporter(ALBU, CLAHE)
def _export_albu_clahe(step: Any, ctx: ExportContext) -> Calls:
    is_luma = step.brightness == "luma"
    ctx.differs(
        "It equalises the lightness of CIELAB" + (", and not the luma." if is_luma else " in whole levels.")
    )
    return ctx.call("CLAHE", clip_limit=step.clip_limit, tile_grid_size=size_2d(step.tile_grid_size)[::-1])


@importer(ALBU, "CLAHE")
def _import_albu_clahe(source: Any, ctx: ImportContext) -> ImportedSteps:
    return CLAHE(source.clip_limit, source.tile_grid_size[::-1], brightness="cielab")


@exporter(ALBU, RandomAdjustSharpness)
def _export_albu_random_adjust_sharpness(step: Any, ctx: ExportContext) -> Calls:
    alpha = tuple(round((end - 1) * _ALPHA_PER_SHARPNESS, 4) for end in step.sharpness_factor)
    if not 0 <= alpha[0] <= alpha[1] <= 1:
        raise NoEquivalentError("Its equivalent only sharpens, by factors from 1 to 14.")
    ctx.differs("It also sharpens the outermost pixels.")
    return ctx.call("Sharpen", alpha=alpha, lightness=(1.0, 1.0))


@importer(ALBU, "Sharpen")
def _import_albu_sharpen(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("The outermost pixels stay." + " So does the brightness." * (source.lightness != (1, 1)))
    return RandomAdjustSharpness([round(1 + end / _ALPHA_PER_SHARPNESS, 2) for end in source.alpha], 1)


@exporter(ALBU, ChannelDropout)
def _export_albu_channel_dropout(step: Any, ctx: ExportContext) -> Calls:
    low, high = step.channel_drop_range
    ctx.differs("It blanks at least one channel.", when=low < 1)
    ctx.differs(SINGLE_FILL_NOTE, when=len(set(step.fill)) > 1)
    ctx.add_note("It refuses to blank all channels, and refuses grey pictures.")
    call = ctx.call("ChannelDropout", channel_drop_range=(max(low, 1), high), fill=step.fill[0])
    return call if high else []


@importer(ALBU, "ChannelDropout")
def _import_albu_channel_dropout(source: Any, ctx: ImportContext) -> ImportedSteps:
    return ChannelDropout(source.channel_drop_range, source.fill)


@exporter(ALBU, PlanckianJitter)
def _export_albu_planckian_jitter(step: Any, ctx: ExportContext) -> Calls:
    low, high = step.temperature_limit
    ctx.differs("It has its own table of lights, from 3000 K, and its range must include 6000 K.")
    return ctx.call(
        "PlanckianJitter", temperature_limit=(int(min(max(low, 3000), 6000)), int(max(high, 6000)))
    )


@importer(ALBU, "PlanckianJitter")
def _import_albu_planckian_jitter(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("The lights are computed, and drawn evenly by their reciprocal temperature.")
    return PlanckianJitter(source.temperature_limit)


@importer(ALBU, "RGBShift")
def _import_albu_rgb_shift(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("r_shift_limit", "g_shift_limit", "b_shift_limit")
    red, green, blue = source.noise_params["ranges"]  # as fractions of the value range
    low, high = (max(min(round(end / 3, 4), 1), -1) for end in _sum_ranges(red, green, blue))
    steps: list[Transform] = [RandomBrightnessContrast((low, high), 0)]
    warmth = _sum_ranges(red, rescale_range(blue, -1))
    mireds = [1e6 / 6500 + end / _WARMTH_PER_MIRED for end in warmth]
    # The range of mireds is narrowed symmetrically to fit: clipping one end would tint the average image.
    centre = min(max(midpoint(mireds), _COLDEST), _WARMEST)
    spread = min(mireds[1] - midpoint(mireds), centre - _COLDEST, _WARMEST - centre)
    if any(warmth):
        steps.append(PlanckianJitter([round(1e6 / (centre + sign * spread)) for sign in (1, -1)]))
    if len({*red, *green, *blue}) > 1:
        fits = mireds[0] >= _COLDEST and mireds[1] <= _WARMEST
        strength = "about as strong at mid-grey" if fits else "whose range gives weaker tints than these"
        ctx.differs(
            f"It became shifts of brightness and colour temperature, {strength}. "
            "Nothing shifts between green and magenta."
        )
    return steps


def _sum_ranges(*spans: Any) -> tuple[float, float]:
    """The range of a uniform draw with the same mean and variance as the sum of these uniform draws."""
    mean, half_width = sum(map(midpoint, spans)), math.hypot(*(high - low for low, high in spans)) / 2
    return round_float(mean - half_width), round_float(mean + half_width)


register_pair(
    ALBU,
    HEStain,
    "intensity_scale_range intensity_shift_range",
    differs="It drops whatever colour is neither stain.",
    extra_args=lambda step, ctx: {"method": "preset", "preset": "ruifrok", "augment_background": True},
)
