"""Intensity, normalising and dtypes."""

from typing import Any

import numpy as np

from vizaug.interop.converter_registry import (
    ALBU,
    MONAI,
    TV,
    Calls,
    ImportedSteps,
    NoEquivalentError,
    exporter,
    importer,
)
from vizaug.interop.converter_utils import (
    BOTH_KEYS,
    IMAGE_KEY,
    MASK_KEY,
    midpoint,
    rescale_range,
    round_float,
    unwrap_single,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, lookup_by_type
from vizaug.interop.syntax_tree import Call, CodeName
from vizaug.transforms.conversion import ToCuda, ToTensor
from vizaug.transforms.intensity import (
    IntensityWindow,
    RandomBiasField,
    RandomBrightnessContrast,
    RandomGamma,
)
from vizaug.transforms.normalise import Normalize, RangeNormalize, StdNormalize, ToDtype, TypeCast

_DOUBLES = "It may return float64."
_EVEN_GAMMA = "It draws the power evenly, and not its logarithm."


@exporter(ALBU, RandomBrightnessContrast)
def _albu_brightness(step: Any, out: ExportContext) -> Calls:
    contrast = tuple(min(end, 1.0) for end in step.contrast_limit)
    out.differs("Its contrast limit ends at 1." * (contrast != step.contrast_limit))
    return out.call(
        "RandomBrightnessContrast", brightness_limit=step.brightness_limit, contrast_limit=contrast
    )


@importer(ALBU, "RandomBrightnessContrast")
def _read_brightness(other: Any, into: ImportContext) -> ImportedSteps:
    if not other.brightness_by_max:
        into.differs("What is added is a share of mid-grey, and not of the picture's mean.")
    added = rescale_range(other.brightness_limit, 1 if other.brightness_by_max else 0.5)
    return RandomBrightnessContrast(added, other.contrast_limit)


@exporter(TV, RandomBrightnessContrast)
def _tv_brightness(step: Any, out: ExportContext) -> Calls:
    out.differs(
        "It multiplies to brighten, by a factor that matches at mid-grey, and keeps the mean in contrast."
    )
    brightness = tuple(max(end, 0.0) for end in rescale_range(step.brightness_limit, 2, 1))
    return out.call("ColorJitter", brightness=brightness, contrast=rescale_range(step.contrast_limit, 1, 1))


@exporter(MONAI, RandomBrightnessContrast)
def _monai_brightness(step: Any, out: ExportContext) -> Calls:
    calls = [
        out.call("RandScaleIntensityd", IMAGE_KEY, factors=step.contrast_limit, prob=1.0),
        out.call("RandShiftIntensityd", IMAGE_KEY, offsets=step.brightness_limit, prob=1.0),
    ]
    return calls + _clipped(step, out)


def _clipped(step: Any, out: ExportContext) -> list[Call]:
    is_known = step.clip and out.values == "unit"
    return [out.call("ScaleIntensityRanged", IMAGE_KEY, 0.0, 1.0, 0.0, 1.0, clip=True)] * is_known


@exporter(ALBU, RandomGamma)
def _albu_gamma(step: Any, out: ExportContext) -> Calls:
    out.differs(_EVEN_GAMMA * (step.gamma[0] != step.gamma[1]))
    gamma = out.call("RandomGamma", gamma_limit=rescale_range(step.gamma, 100))
    return [out.call("InvertImg"), gamma, out.call("InvertImg")] if step.invert else gamma


@importer(ALBU, "RandomGamma")
def _read_gamma(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs(
        "The power's logarithm is drawn evenly, and not the power." * (len(set(other.gamma_limit)) > 1)
    )
    return RandomGamma(rescale_range(other.gamma_limit, 0.01))


@exporter(MONAI, RandomGamma)
def _monai_gamma(step: Any, out: ExportContext) -> Calls:
    out.differs(f"{_EVEN_GAMMA} It works between the volume's own extremes, over all channels.")
    options = {"gamma": step.gamma, "invert_image": step.invert, "retain_stats": step.retain_stats}
    return out.call("RandAdjustContrastd", IMAGE_KEY, prob=step.p, **options)


@exporter(MONAI, IntensityWindow)
def _monai_window(step: Any, out: ExportContext) -> Calls:
    if len(set(step.center)) > 1 or len(set(step.width)) > 1:
        out.differs("The window is fixed, at the middle of its ranges.")
    centre, width = (midpoint(span) / (100 if step.percent else 1) for span in (step.center, step.width))
    out.values, out.scaled_from = "unit", None
    low, high = rescale_range((-0.5, 0.5), width, centre)
    return out.call("ScaleIntensityRanged", IMAGE_KEY, a_min=low, a_max=high, b_min=0.0, b_max=1.0, clip=True)


@exporter(MONAI, RandomBiasField)
def _monai_bias(step: Any, out: ExportContext) -> Calls:
    if step.order < 1:
        raise NoEquivalentError("Its twin needs an order of at least 1.")
    out.differs("Its polynomial is of Legendre's terms, and ignores the spacing.")
    field = out.call("RandBiasFieldd", IMAGE_KEY, degree=step.order, coeff_range=step.coefficients, prob=1.0)
    return [field, *_clipped(step, out)]


def _integers_scaled(out: ExportContext) -> list[Call]:
    """The calls before a step that scales integers to 0..1, and takes floats as they are."""
    if out.scaled_from is None or not out.scaled_from.is_integer:
        return out.undo_scaling()
    if not out.scaled_from.knows_dtype:
        out.differs(
            f"It takes {out.scaled_from} as 0 to 1, which vizaug does for integers but not for floats."
        )
    out.scaled_from = None
    return []


@exporter(TV, Normalize)
def _tv_normalize(step: Any, out: ExportContext) -> Calls:
    scaling = _integers_scaled(out)
    scaling += [out.call("ToDtype", CodeName("torch.float32"), scale=True)] * (out.values == "bytes")
    out.values = "other"
    return [*scaling, out.call("Normalize", mean=step.mean, std=step.std)]


@importer(TV, "Normalize")
def _read_tv_normalize(other: Any, into: ImportContext) -> ImportedSteps:
    return Normalize(other.mean, other.std)


@exporter(ALBU, Normalize)
def _albu_normalize(step: Any, out: ExportContext) -> Calls:
    scaling = _integers_scaled(out)
    white, out.values = 255.0 if out.values == "bytes" else 1.0, "other"
    return [
        *scaling,
        out.call(
            "Normalize", mean=unwrap_single(step.mean), std=unwrap_single(step.std), max_pixel_value=white
        ),
    ]


@importer(ALBU, "Normalize")
def _read_albu_normalize(other: Any, into: ImportContext) -> ImportedSteps:
    if other.normalization != "standard":
        other.mark_used("mean", "std", "max_pixel_value")
        if other.normalization == "image":
            into.note_loss("Each channel has its own statistics.")
        by_channel = other.normalization.endswith("channel")
        return (
            StdNormalize() if "image" in other.normalization else RangeNormalize(0, 1, per_channel=by_channel)
        )
    mean, std = (np.atleast_1d(each) for each in (other.mean, other.std))
    unit = other.max_pixel_value
    if not into.is_scaled and unit == 1 and max(np.abs(mean).max(), std.max()) > 255:
        return RangeNormalize(0, 1, mean.tolist(), (mean + std).tolist())  # in the picture's own values
    if not into.is_scaled:
        unit /= _white(unit, max(mean.max(), std.max()), into)
    return Normalize([round_float(each * unit) for each in mean], [round_float(each * unit) for each in std])


def _white(divisor: float, largest_statistic: float, into: ImportContext) -> float:
    """The white of the pictures that a `max_pixel_value` was written for."""
    if divisor == 1 and largest_statistic <= 1:
        return 1
    if divisor <= 256:  # such as 127.5, which brings bytes to -1..1
        return 255
    into.value_range = into.value_range or (0, divisor)
    return divisor


@exporter(MONAI, Normalize)
def _monai_normalize(step: Any, out: ExportContext) -> Calls:
    scaling = _integers_scaled(out)
    out.values, count = "other", max(len(step.mean), len(step.std))
    mean, std = (unwrap_single(each * (count // len(each))) for each in (step.mean, step.std))
    return [
        *scaling,
        out.call("NormalizeIntensityd", IMAGE_KEY, subtrahend=mean, divisor=std, channel_wise=count > 1),
    ]


@exporter(ALBU, StdNormalize)
@exporter(MONAI, StdNormalize)
def _standardise(step: Any, out: ExportContext) -> Calls:
    out.differs("Its deviation divides by N, not N - 1.")
    out.values, out.scaled_from = "other", None
    if out.library == MONAI:
        return out.call("NormalizeIntensityd", IMAGE_KEY, channel_wise=True)
    out.differs(_DOUBLES)
    return out.call("Normalize", normalization="image_per_channel")


@exporter(TV, RangeNormalize)
@exporter(ALBU, RangeNormalize)
@exporter(MONAI, RangeNormalize)
def _stretch(step: Any, out: ExportContext) -> Calls:
    bounds = (step.min_range, step.max_range, step.fixed_min, step.fixed_max)
    if any(len(bound or ()) > 1 for bound in bounds) or (step.fixed_min is None) != (step.fixed_max is None):
        raise NoEquivalentError("Its twin takes one range for all channels, with both ends fixed or neither.")
    bottom, top, low, high = map(unwrap_single, bounds)
    if low == high and (low is not None or out.library == TV):
        raise NoEquivalentError("Its twin needs two fixed extremes that differ.")
    out.values, out.scaled_from = "unit" if (bottom, top) == (0, 1) else "other", None
    step.mark_used("per_channel")
    if out.library == MONAI and low is None:
        return out.call("ScaleIntensityd", IMAGE_KEY, minv=bottom, maxv=top, channel_wise=step.per_channel)
    if out.library == MONAI:
        return out.call("ScaleIntensityRanged", IMAGE_KEY, a_min=low, a_max=high, b_min=bottom, b_max=top)
    calls = []
    if low is None:
        out.differs(_DOUBLES)
        calls, low, high = (
            [out.call("Normalize", normalization="min_max" + "_per_channel" * step.per_channel)],
            0,
            1,
        )
        if out.values == "unit":
            return calls
    std = round_float((high - low) / (top - bottom))
    mean = round_float(low - bottom * std)
    if out.library == TV:
        return [out.call("ToDtype", CodeName("torch.float32")), out.call("Normalize", mean=[mean], std=[std])]
    return [*calls, out.call("Normalize", mean=mean, std=std, max_pixel_value=1.0)]


def _converted(step: Any, out: ExportContext) -> bool:
    """Notes what the image holds afterwards, and tells whether it is scaled."""
    scales = bool(getattr(step, "scale", False))
    if step.dtype == "uint8" and (scales or out.values == "bytes"):
        out.values = "bytes"
    elif out.values == "bytes":
        out.values = "unit" if scales and "float" in step.dtype else "other"
    return scales


@exporter(TV, ToDtype, TypeCast)
@exporter(ALBU, ToDtype, TypeCast)
@exporter(MONAI, ToDtype, TypeCast)
def _dtype(step: Any, out: ExportContext) -> Calls:
    scaled_from, scales = out.scaled_from, getattr(step, "scale", False)
    written = {TV: _tv_dtype, ALBU: _albu_dtype, MONAI: _monai_dtype}[out.library](step, out)
    calls = [written] if isinstance(written, Call) else list(written)
    if scaled_from is None:
        return calls
    if "int" in step.dtype and scales:  # from 0..1, where the picture is already
        out.scaled_from = None
        return calls
    if "int" in step.dtype:
        out.differs("It casts values that are not rounded, so some come out one lower.")
        return [*out.undo_scaling(), *calls]
    if scales and scaled_from.is_integer:
        return [*_integers_scaled(out), *calls]
    out.scaled_from = scaled_from._replace(is_integer=False)
    return calls


def _tv_dtype(step: Any, out: ExportContext) -> Calls:
    dtype, for_mask = CodeName(f"torch.{step.dtype}"), getattr(step, "mask_dtype", None)
    if getattr(step, "scale", False) and step.dtype in ("int32", "int64") and out.values != "bytes":
        raise NoEquivalentError("Its twin does not scale floats to integers that wide.")
    if _converted(step, out):
        out.differs("It scales integers by shifting or truncating, not rounding." * ("int" in step.dtype))
        return out.call("ToDtype", dtype, scale=True)
    if for_mask is None:
        return out.call("ToDtype", dtype)
    kinds = {
        CodeName("tv_tensors.Image"): dtype,
        CodeName("tv_tensors.Mask"): CodeName(f"torch.{for_mask}"),
        "others": None,
    }
    return out.call("ToDtype", kinds)


def _albu_dtype(step: Any, out: ExportContext) -> Calls:
    before = out.values
    if step.dtype not in ("float32", "uint8"):
        raise NoEquivalentError("The library works on uint8 and float32 only.")
    scales = _converted(step, out)
    if (step.dtype == "uint8") == (before == "bytes"):
        return []
    options = {} if scales else {"max_value": 1.0}
    out.differs("It rounds, where a cast truncates." * (step.dtype == "uint8" and not scales))
    return out.call("ToFloat" if before == "bytes" else "FromFloat", **options)


def _monai_dtype(step: Any, out: ExportContext) -> Calls:
    if getattr(step, "scale", False) and "int" in step.dtype:
        raise NoEquivalentError("Its twin casts without scaling.")
    dtypes = {IMAGE_KEY: step.dtype, MASK_KEY: getattr(step, "mask_dtype", None)}
    return [
        out.call("CastToTyped", key, dtype=CodeName(f"torch.{name}")) for key, name in dtypes.items() if name
    ]


@importer(TV, "ToDtype", "ConvertImageDtype")
def _read_dtype(other: Any, into: ImportContext) -> ImportedSteps:
    dtype, for_mask, scales = other.dtype, None, getattr(other, "scale", True)
    if isinstance(dtype, dict):
        dtype, for_mask = lookup_by_type(dtype, "Image", "Tensor"), lookup_by_type(dtype, "Mask")
    if dtype is None:
        raise NoEquivalentError("Ours needs a dtype for the image.")
    casting = [TypeCast(dtype, for_mask)] if for_mask else []
    return [ToDtype(dtype, scales), *casting] if scales or not casting else casting


@importer(TV, "ToTensor")
@importer(ALBU, "ToFloat")
def _read_to_float(other: Any, into: ImportContext) -> ImportedSteps:
    white = getattr(other, "max_value", None)
    if white is not None and white > 256 and not into.is_scaled:
        into.value_range = into.value_range or (0, white)
    into.is_scaled = True
    return ToDtype("float32", True) if white in (None, 255) else RangeNormalize(0, 1, 0, white)


@importer(ALBU, "FromFloat")
def _read_from_float(other: Any, into: ImportContext) -> ImportedSteps:
    into.is_scaled = False
    dtype = np.dtype(other.dtype)
    white = np.iinfo(dtype).max if dtype.kind in "iu" else 1
    if other.max_value not in (None, 1, white):
        return [RangeNormalize(0, other.max_value, 0, 1), ToDtype(str(dtype))]
    return ToDtype(str(dtype), scale=other.max_value != 1)


@exporter(TV, ToTensor)
@exporter(ALBU, ToTensor)
@exporter(MONAI, ToTensor)
def _to_tensor(step: Any, out: ExportContext) -> Calls:
    out.add_note("Nothing is needed for it.")
    return []


@exporter(MONAI, ToCuda)
def _monai_device(step: Any, out: ExportContext) -> Calls:
    return out.call("ToDeviced", BOTH_KEYS, device=f"cuda:{step.device}")


# They change a container or a format, where a Sample has only one, or do what every step does here.
@importer(TV, "ToImage", "PILToTensor", "ToPureTensor", "ToPILImage", "Identity")
@importer(TV, "ConvertBoundingBoxFormat", "ClampBoundingBoxes", "ClampKeyPoints")
@importer(ALBU, "ToTensorV2", "NoOp")
def _read_nothing(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("transpose_mask", "clamping_mode")
    return []
