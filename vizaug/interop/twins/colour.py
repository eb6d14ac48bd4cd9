"""Colours, tones and channels."""

import math
from typing import Any

from vizaug.interop.libraries import IMAGE, ONE_FILL, flat, mapped, middle, tidy
from vizaug.interop.reading import Reading
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, NoTwinError, reads, twin, writes
from vizaug.interop.writing import Writing
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.channels import ChannelDropout, RandomChannelPermutation
from vizaug.transforms.choices import RandomOrder
from vizaug.transforms.colour import (
    ColorJitter,
    HEStain,
    HueSaturationValue,
    PlanckianJitter,
    RandomGrayscale,
)
from vizaug.transforms.intensity import RandomBrightnessContrast
from vizaug.transforms.tones import (
    CLAHE,
    RandomAdjustSharpness,
    RandomAutocontrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)

_NEUTRAL = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
_SHUFFLES = "It makes its changes in a random order, and clips after each."
_FEW_HUES = "It has only 180 hues."
# The weight of a pixel's difference from its eight neighbours, for each unit of sharpness.
_SHARPNESS = 1 / 13
# Red less blue at mid-grey, as a share of the value range, for each mired (1e6 / K) that the light warms by.
_WARMTH = 0.00215
_COLDEST, _WARMEST = 1e6 / 15000, 1e6 / 2000  # in mireds

twin(TV, RandomGrayscale, "p")
twin(TV, RandomInvert, "p")
twin(TV, RandomPosterize, "bits p", also=lambda step, out: {"bits": out.fixed(step, "bits")})
twin(TV, RandomAutocontrast, "p")
twin(TV, RandomEqualize, "p")
twin(
    TV,
    RandomAdjustSharpness,
    "sharpness_factor p",
    also=lambda step, out: {"sharpness_factor": out.fixed(step, "sharpness_factor")},
)
twin(TV, RandomChannelPermutation)
twin(TV, RandomSolarize, "threshold p", also=lambda step, out: {"threshold": _threshold(step, out)})

twin(
    ALBU,
    HueSaturationValue,
    "hue_shift_limit sat_shift_limit val_shift_limit",
    also=lambda step, out: out.differs(_FEW_HUES),
)
twin(ALBU, RandomGrayscale, "p", name="ToGray")
twin(ALBU, RandomInvert, "p", name="InvertImg")
twin(ALBU, RandomChannelPermutation, name="ChannelShuffle")


def _threshold(step: Any, out: Writing) -> float:
    threshold = out.fixed(step, "threshold")
    is_share = threshold <= 1 and out.values == "bytes"
    return float(math.ceil(tidy(threshold * 255)) if is_share else threshold)


def _jitter_ranges(step: Any) -> dict[str, Any]:
    return {name: mapped(getattr(step, name)) for name in _NEUTRAL}


@writes(TV, ColorJitter)
def _tv_jitter(step: Any, out: Writing) -> Calls:
    active = {name: span for name, span in _jitter_ranges(step).items() if span != _NEUTRAL[name]}
    out.differs(_SHUFFLES * (len(active) > 1))
    return out.call("ColorJitter", **active)


@writes(ALBU, ColorJitter)
def _albu_jitter(step: Any, out: Writing) -> Calls:
    out.differs(f"{_SHUFFLES} {_FEW_HUES}")
    return out.call("ColorJitter", **_jitter_ranges(step))


@writes(MONAI, ColorJitter)
def _monai_jitter(step: Any, out: Writing) -> Calls:
    out.differs("It does not clip.")
    spans = {"RandScaleIntensityd": step.brightness, "RandScaleIntensityFixedMeand": step.contrast}
    return [
        out.call(name, IMAGE, factors=mapped(span, offset=-1), prob=1.0)
        for name, span in spans.items()
        if span != (1, 1)
    ]


@reads(TV, "ColorJitter")
@reads(ALBU, "ColorJitter")
def _read_jitter(other: Any, into: Reading) -> Made:
    step = ColorJitter(*(getattr(other, name) for name in _NEUTRAL))
    if sum(span != _NEUTRAL[name] for name, span in _jitter_ranges(step).items()) > 1:
        into.differs("The changes come in one order, and not a random one, with one clipping at the end.")
    return step


@reads(TV, "RandomPhotometricDistort")
def _read_photometric(other: Any, into: Reading) -> Made:
    brightness, contrast, *colours = (
        ColorJitter(**{name: getattr(other, name)}, p=other.p) for name in _NEUTRAL
    )
    return [brightness, RandomOrder([contrast, Compose(colours)]), RandomChannelPermutation(p=other.p)]


@writes(TV, HueSaturationValue)
def _tv_hsv(step: Any, out: Writing) -> Calls:
    out.differs("It multiplies saturation and value, by factors that match at their middle.")
    brightness, saturation = (
        tuple(max(round(end, 3), 0.0) for end in mapped(span, 2 / 255, 1))
        for span in (step.val_shift_limit, step.sat_shift_limit)
    )
    hue = tuple(min(max(round(end / 180, 3), -0.5), 0.5) for end in step.hue_shift_limit)
    return out.call("ColorJitter", brightness=brightness, saturation=saturation, hue=hue)


@reads(TV, "Grayscale")
@reads(ALBU, "ToGray")
def _read_grey(other: Any, into: Reading) -> Made:
    if other.num_output_channels != 3:
        into.lost("The grey picture keeps three channels.")
    return RandomGrayscale(1)


@writes(ALBU, RandomPosterize)
def _albu_posterize(step: Any, out: Writing) -> Calls:
    low, high = step.bits
    if not high:
        raise NoTwinError("Its twin keeps at least one bit.")
    if low == 8:
        return []
    out.differs("It keeps from 1 to 7 bits." * (low < 1 or high > 7))
    return out.call("Posterize", num_bits=(max(low, 1), min(high, 7)))


@reads(ALBU, "Posterize")
def _read_posterize(other: Any, into: Reading) -> Made:
    if not isinstance(other.num_bits[0], int):
        raise NoTwinError("Ours keeps the same bits of every channel.")
    return RandomPosterize(other.num_bits, 1)


@writes(ALBU, RandomSolarize)
def _albu_solarize(step: Any, out: Writing) -> Calls:
    shares = tuple(end if step.threshold[1] <= 1 else min(tidy(end / 255), 1.0) for end in step.threshold)
    return out.call("Solarize", threshold_range=shares)


@reads(ALBU, "Solarize")
def _read_solarize(other: Any, into: Reading) -> Made:
    return RandomSolarize(other.threshold_range, 1)


@writes(ALBU, RandomAutocontrast)
def _albu_autocontrast(step: Any, out: Writing) -> Calls:
    return out.call("AutoContrast", method="pil")


@reads(ALBU, "AutoContrast")
def _read_autocontrast(other: Any, into: Reading) -> Made:
    into.differs("It became an equalisation, which its `cdf` method nearly is." * (other.method != "pil"))
    return RandomAutocontrast(1) if other.method == "pil" else RandomEqualize(1)


@writes(ALBU, RandomEqualize)
def _albu_equalize(step: Any, out: Writing) -> Calls:
    out.differs("It rounds its table differently, by a few levels.")
    return out.call("Equalize", mode="pil")


@reads(ALBU, "Equalize")
def _read_equalize(other: Any, into: Reading) -> Made:
    other.skip("mode")
    into.differs("Its table is rounded differently, by a few levels.")
    return RandomEqualize(1)


@writes(ALBU, CLAHE)
def _albu_clahe(step: Any, out: Writing) -> Calls:
    is_luma = step.brightness == "luma"
    out.differs(
        "It equalises the lightness of CIELAB" + (", and not the luma." if is_luma else " in whole levels.")
    )
    return out.call("CLAHE", clip_limit=step.clip_limit, tile_grid_size=flat(step.tile_grid_size)[::-1])


@reads(ALBU, "CLAHE")
def _read_clahe(other: Any, into: Reading) -> Made:
    return CLAHE(other.clip_limit, other.tile_grid_size[::-1], brightness="cielab")


@writes(ALBU, RandomAdjustSharpness)
def _albu_sharpen(step: Any, out: Writing) -> Calls:
    alpha = tuple(round((end - 1) * _SHARPNESS, 4) for end in step.sharpness_factor)
    if not 0 <= alpha[0] <= alpha[1] <= 1:
        raise NoTwinError("Its twin only sharpens, by factors from 1 to 14.")
    out.differs("It also sharpens the outermost pixels.")
    return out.call("Sharpen", alpha=alpha, lightness=(1.0, 1.0))


@reads(ALBU, "Sharpen")
def _read_sharpen(other: Any, into: Reading) -> Made:
    into.differs("The outermost pixels stay." + " So does the brightness." * (other.lightness != (1, 1)))
    return RandomAdjustSharpness([round(1 + end / _SHARPNESS, 2) for end in other.alpha], 1)


@writes(ALBU, ChannelDropout)
def _albu_channel_dropout(step: Any, out: Writing) -> Calls:
    low, high = step.channel_drop_range
    out.differs("It blanks at least one channel." * (low < 1))
    out.differs(ONE_FILL * (len(set(step.fill)) > 1))
    out.remark("It refuses to blank all channels, and refuses grey pictures.")
    return (
        out.call("ChannelDropout", channel_drop_range=(max(low, 1), high), fill=step.fill[0]) if high else []
    )


@reads(ALBU, "ChannelDropout")
def _read_channel_dropout(other: Any, into: Reading) -> Made:
    return ChannelDropout(other.channel_drop_range, other.fill)


@writes(ALBU, PlanckianJitter)
def _albu_planckian(step: Any, out: Writing) -> Calls:
    low, high = step.temperature_limit
    out.differs("It has its own table of lights, from 3000 K, and its range must include 6000 K.")
    return out.call(
        "PlanckianJitter", temperature_limit=(int(min(max(low, 3000), 6000)), int(max(high, 6000)))
    )


@reads(ALBU, "PlanckianJitter")
def _read_planckian(other: Any, into: Reading) -> Made:
    into.differs("The lights are computed, and drawn evenly by their reciprocal temperature.")
    return PlanckianJitter(other.temperature_limit)


@reads(ALBU, "RGBShift")
def _read_rgb_shift(other: Any, into: Reading) -> Made:
    other.skip("r_shift_limit", "g_shift_limit", "b_shift_limit")
    red, green, blue = other.noise_params["ranges"]  # as shares of the value range
    low, high = (max(min(round(end / 3, 4), 1), -1) for end in _sum_of(red, green, blue))
    steps: list[Transform] = [RandomBrightnessContrast((low, high), 0)]
    warmth = _sum_of(red, mapped(blue, -1))
    wanted = [1e6 / 6500 + end / _WARMTH for end in warmth]
    # Narrowed about its middle, since cutting one end would tint the average picture.
    centre = min(max(middle(wanted), _COLDEST), _WARMEST)
    spread = min(wanted[1] - middle(wanted), centre - _COLDEST, _WARMEST - centre)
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
    mean, reach = sum(map(middle, spans)), math.hypot(*(high - low for low, high in spans)) / 2
    return tidy(mean - reach), tidy(mean + reach)


twin(
    ALBU,
    HEStain,
    "intensity_scale_range intensity_shift_range",
    differs="It drops whatever colour is neither stain.",
    also=lambda step, out: {"method": "preset", "preset": "ruifrok", "augment_background": True},
)
