"""Colours, tones and channels."""

import math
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
from vizaug.interop.converter_utils import (
    IMAGE_KEY,
    SINGLE_FILL_NOTE,
    midpoint,
    rescale_range,
    round_float,
    size_2d,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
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
)
from vizaug.transforms.intensity import RandomBrightnessContrast

_NEUTRAL = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
_SHUFFLES = "It makes its changes in a random order, and clips after each."
_FEW_HUES = "It has only 180 hues."
# The weight of a pixel's difference from its eight neighbours, for each unit of sharpness.
_SHARPNESS = 1 / 13
# Red less blue at mid-grey, as a share of the value range, for each mired (1e6 / K) that the light warms by.
_WARMTH = 0.00215
_COLDEST, _WARMEST = 1e6 / 15000, 1e6 / 2000  # in mireds

register_pair(TV, RandomGrayscale, "p")
register_pair(TV, RandomInvert, "p")
register_pair(
    TV, RandomPosterize, "bits p", extra_args=lambda step, out: {"bits": out.fix_at_midpoint(step, "bits")}
)
register_pair(TV, RandomAutocontrast, "p")
register_pair(TV, RandomEqualize, "p")
register_pair(
    TV,
    RandomAdjustSharpness,
    "sharpness_factor p",
    extra_args=lambda step, out: {"sharpness_factor": out.fix_at_midpoint(step, "sharpness_factor")},
)
register_pair(TV, RandomChannelPermutation)
register_pair(
    TV, RandomSolarize, "threshold p", extra_args=lambda step, out: {"threshold": _threshold(step, out)}
)

register_pair(
    ALBU,
    HueSaturationValue,
    "hue_shift_limit sat_shift_limit val_shift_limit",
    extra_args=lambda step, out: out.differs(_FEW_HUES),
)
register_pair(ALBU, RandomGrayscale, "p", name="ToGray")
register_pair(ALBU, RandomInvert, "p", name="InvertImg")
register_pair(ALBU, RandomChannelPermutation, name="ChannelShuffle")


def _threshold(step: Any, out: ExportContext) -> float:
    threshold = out.fix_at_midpoint(step, "threshold")
    is_share = threshold <= 1 and out.values == "bytes"
    return float(math.ceil(round_float(threshold * 255)) if is_share else threshold)


def _jitter_ranges(step: Any) -> dict[str, Any]:
    return {name: rescale_range(getattr(step, name)) for name in _NEUTRAL}


@exporter(TV, ColorJitter)
def _tv_jitter(step: Any, out: ExportContext) -> Calls:
    active = {name: span for name, span in _jitter_ranges(step).items() if span != _NEUTRAL[name]}
    out.differs(_SHUFFLES * (len(active) > 1))
    return out.call("ColorJitter", **active)


@exporter(ALBU, ColorJitter)
def _albu_jitter(step: Any, out: ExportContext) -> Calls:
    out.differs(f"{_SHUFFLES} {_FEW_HUES}")
    return out.call("ColorJitter", **_jitter_ranges(step))


@exporter(MONAI, ColorJitter)
def _monai_jitter(step: Any, out: ExportContext) -> Calls:
    out.differs("It does not clip.")
    spans = {"RandScaleIntensityd": step.brightness, "RandScaleIntensityFixedMeand": step.contrast}
    return [
        out.call(name, IMAGE_KEY, factors=rescale_range(span, offset=-1), prob=1.0)
        for name, span in spans.items()
        if span != (1, 1)
    ]


@importer(TV, "ColorJitter")
@importer(ALBU, "ColorJitter")
def _read_jitter(other: Any, into: ImportContext) -> ImportedSteps:
    step = ColorJitter(*(getattr(other, name) for name in _NEUTRAL))
    if sum(span != _NEUTRAL[name] for name, span in _jitter_ranges(step).items()) > 1:
        into.differs("The changes come in one order, and not a random one, with one clipping at the end.")
    return step


@importer(TV, "RandomPhotometricDistort")
def _read_photometric(other: Any, into: ImportContext) -> ImportedSteps:
    brightness, contrast, *colours = (
        ColorJitter(**{name: getattr(other, name)}, p=other.p) for name in _NEUTRAL
    )
    return [brightness, RandomOrder([contrast, Compose(colours)]), RandomChannelPermutation(p=other.p)]


@exporter(TV, HueSaturationValue)
def _tv_hsv(step: Any, out: ExportContext) -> Calls:
    out.differs("It multiplies saturation and value, by factors that match at their middle.")
    brightness, saturation = (
        tuple(max(round(end, 3), 0.0) for end in rescale_range(span, 2 / 255, 1))
        for span in (step.val_shift_limit, step.sat_shift_limit)
    )
    hue = tuple(min(max(round(end / 180, 3), -0.5), 0.5) for end in step.hue_shift_limit)
    return out.call("ColorJitter", brightness=brightness, saturation=saturation, hue=hue)


@importer(TV, "Grayscale")
@importer(ALBU, "ToGray")
def _read_grey(other: Any, into: ImportContext) -> ImportedSteps:
    if other.num_output_channels != 3:
        into.note_loss("The grey picture keeps three channels.")
    return RandomGrayscale(1)


@exporter(ALBU, RandomPosterize)
def _albu_posterize(step: Any, out: ExportContext) -> Calls:
    low, high = step.bits
    if not high:
        raise NoEquivalentError("Its twin keeps at least one bit.")
    if low == 8:
        return []
    out.differs("It keeps from 1 to 7 bits." * (low < 1 or high > 7))
    return out.call("Posterize", num_bits=(max(low, 1), min(high, 7)))


@importer(ALBU, "Posterize")
def _read_posterize(other: Any, into: ImportContext) -> ImportedSteps:
    if not isinstance(other.num_bits[0], int):
        raise NoEquivalentError("Ours keeps the same bits of every channel.")
    return RandomPosterize(other.num_bits, 1)


@exporter(ALBU, RandomSolarize)
def _albu_solarize(step: Any, out: ExportContext) -> Calls:
    shares = tuple(
        end if step.threshold[1] <= 1 else min(round_float(end / 255), 1.0) for end in step.threshold
    )
    return out.call("Solarize", threshold_range=shares)


@importer(ALBU, "Solarize")
def _read_solarize(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomSolarize(other.threshold_range, 1)


@exporter(ALBU, RandomAutocontrast)
def _albu_autocontrast(step: Any, out: ExportContext) -> Calls:
    return out.call("AutoContrast", method="pil")


@importer(ALBU, "AutoContrast")
def _read_autocontrast(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("It became an equalisation, which its `cdf` method nearly is." * (other.method != "pil"))
    return RandomAutocontrast(1) if other.method == "pil" else RandomEqualize(1)


@exporter(ALBU, RandomEqualize)
def _albu_equalize(step: Any, out: ExportContext) -> Calls:
    out.differs("It rounds its table differently, by a few levels.")
    return out.call("Equalize", mode="pil")


@importer(ALBU, "Equalize")
def _read_equalize(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("mode")
    into.differs("Its table is rounded differently, by a few levels.")
    return RandomEqualize(1)


@exporter(ALBU, CLAHE)
def _albu_clahe(step: Any, out: ExportContext) -> Calls:
    is_luma = step.brightness == "luma"
    out.differs(
        "It equalises the lightness of CIELAB" + (", and not the luma." if is_luma else " in whole levels.")
    )
    return out.call("CLAHE", clip_limit=step.clip_limit, tile_grid_size=size_2d(step.tile_grid_size)[::-1])


@importer(ALBU, "CLAHE")
def _read_clahe(other: Any, into: ImportContext) -> ImportedSteps:
    return CLAHE(other.clip_limit, other.tile_grid_size[::-1], brightness="cielab")


@exporter(ALBU, RandomAdjustSharpness)
def _albu_sharpen(step: Any, out: ExportContext) -> Calls:
    alpha = tuple(round((end - 1) * _SHARPNESS, 4) for end in step.sharpness_factor)
    if not 0 <= alpha[0] <= alpha[1] <= 1:
        raise NoEquivalentError("Its twin only sharpens, by factors from 1 to 14.")
    out.differs("It also sharpens the outermost pixels.")
    return out.call("Sharpen", alpha=alpha, lightness=(1.0, 1.0))


@importer(ALBU, "Sharpen")
def _read_sharpen(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("The outermost pixels stay." + " So does the brightness." * (other.lightness != (1, 1)))
    return RandomAdjustSharpness([round(1 + end / _SHARPNESS, 2) for end in other.alpha], 1)


@exporter(ALBU, ChannelDropout)
def _albu_channel_dropout(step: Any, out: ExportContext) -> Calls:
    low, high = step.channel_drop_range
    out.differs("It blanks at least one channel." * (low < 1))
    out.differs(SINGLE_FILL_NOTE * (len(set(step.fill)) > 1))
    out.add_note("It refuses to blank all channels, and refuses grey pictures.")
    return (
        out.call("ChannelDropout", channel_drop_range=(max(low, 1), high), fill=step.fill[0]) if high else []
    )


@importer(ALBU, "ChannelDropout")
def _read_channel_dropout(other: Any, into: ImportContext) -> ImportedSteps:
    return ChannelDropout(other.channel_drop_range, other.fill)


@exporter(ALBU, PlanckianJitter)
def _albu_planckian(step: Any, out: ExportContext) -> Calls:
    low, high = step.temperature_limit
    out.differs("It has its own table of lights, from 3000 K, and its range must include 6000 K.")
    return out.call(
        "PlanckianJitter", temperature_limit=(int(min(max(low, 3000), 6000)), int(max(high, 6000)))
    )


@importer(ALBU, "PlanckianJitter")
def _read_planckian(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("The lights are computed, and drawn evenly by their reciprocal temperature.")
    return PlanckianJitter(other.temperature_limit)


@importer(ALBU, "RGBShift")
def _read_rgb_shift(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("r_shift_limit", "g_shift_limit", "b_shift_limit")
    red, green, blue = other.noise_params["ranges"]  # as shares of the value range
    low, high = (max(min(round(end / 3, 4), 1), -1) for end in _sum_of(red, green, blue))
    steps: list[Transform] = [RandomBrightnessContrast((low, high), 0)]
    warmth = _sum_of(red, rescale_range(blue, -1))
    wanted = [1e6 / 6500 + end / _WARMTH for end in warmth]
    # Narrowed about its middle, since cutting one end would tint the average picture.
    centre = min(max(midpoint(wanted), _COLDEST), _WARMEST)
    spread = min(wanted[1] - midpoint(wanted), centre - _COLDEST, _WARMEST - centre)
    if any(warmth):
        steps.append(PlanckianJitter([round(1e6 / (centre + way * spread)) for way in (1, -1)]))
    if len({*red, *green, *blue}) > 1:
        is_whole = wanted[0] >= _COLDEST and wanted[1] <= _WARMEST
        strength = "about as strong at mid-grey" if is_whole else "whose range gives weaker tints than these"
        into.differs(
            f"It became shifts of brightness and colour temperature, {strength}. "
            "Nothing shifts between green and magenta."
        )
    return steps


def _sum_of(*spans: Any) -> tuple[float, float]:
    """The range of an even draw that has the mean and the variance of the sum of these."""
    mean, reach = sum(map(midpoint, spans)), math.hypot(*(high - low for low, high in spans)) / 2
    return round_float(mean - reach), round_float(mean + reach)


register_pair(
    ALBU,
    HEStain,
    "intensity_scale_range intensity_shift_range",
    differs="It drops whatever colour is neither stain.",
    extra_args=lambda step, out: {"method": "preset", "preset": "ruifrok", "augment_background": True},
)
