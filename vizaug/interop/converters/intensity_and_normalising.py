"""Converters for intensity changes, normalisation and dtypes."""

from typing import Any

import numpy as np

from vizaug.interop.converter_registry import exporter, importer
from vizaug.interop.converter_utils import midpoint, rescale_range, round_float, unwrap_single
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps, lookup_by_type
from vizaug.interop.libraries import ALBU, ALL_LIBRARIES, BOTH_KEYS, IMAGE_KEY, MASK_KEY, MONAI, TV
from vizaug.interop.notes import NoEquivalentError
from vizaug.interop.syntax_tree import Call, Calls, CodeName
from vizaug.transforms.conversion import ToCuda, ToTensor
from vizaug.transforms.intensity import (
    IntensityWindow,
    RandomBiasField,
    RandomBrightnessContrast,
    RandomGamma,
)
from vizaug.transforms.normalise import Normalize, RangeNormalize, StdNormalize, ToDtype, TypeCast

_FLOAT64_NOTE = "It may return float64."
_GAMMA_NOTE = "It draws the power evenly, and not its logarithm."


@exporter(ALBU, RandomBrightnessContrast)
def _export_albu_random_brightness_contrast(step: Any, ctx: ExportContext) -> Calls:
    contrast = tuple(min(end, 1.0) for end in step.contrast_limit)
    ctx.differs("Its contrast limit ends at 1.", when=contrast != step.contrast_limit)
    return ctx.call(
        "RandomBrightnessContrast", brightness_limit=step.brightness_limit, contrast_limit=contrast
    )


@importer(ALBU, "RandomBrightnessContrast")
def _import_albu_random_brightness_contrast(source: Any, ctx: ImportContext) -> ImportedSteps:
    if not source.brightness_by_max:
        ctx.differs("What is added is a share of mid-grey, and not of the picture's mean.")
    added = rescale_range(source.brightness_limit, 1 if source.brightness_by_max else 0.5)
    return RandomBrightnessContrast(added, source.contrast_limit)


@exporter(TV, RandomBrightnessContrast)
def _export_tv_random_brightness_contrast(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(
        "It multiplies to brighten, by a factor that matches at mid-grey, and keeps the mean in contrast."
    )
    brightness = tuple(max(end, 0.0) for end in rescale_range(step.brightness_limit, 2, 1))
    return ctx.call("ColorJitter", brightness=brightness, contrast=rescale_range(step.contrast_limit, 1, 1))


@exporter(MONAI, RandomBrightnessContrast)
def _export_monai_random_brightness_contrast(step: Any, ctx: ExportContext) -> Calls:
    calls = [
        ctx.call("RandScaleIntensityd", IMAGE_KEY, factors=step.contrast_limit, prob=1.0),
        ctx.call("RandShiftIntensityd", IMAGE_KEY, offsets=step.brightness_limit, prob=1.0),
    ]
    return calls + _monai_clip_calls(step, ctx)


def _monai_clip_calls(step: Any, ctx: ExportContext) -> list[Call]:
    can_clip = step.clip and ctx.values == "unit"  # otherwise the range is unknown
    return [ctx.call("ScaleIntensityRanged", IMAGE_KEY, 0.0, 1.0, 0.0, 1.0, clip=True)] if can_clip else []


@exporter(ALBU, RandomGamma)
def _export_albu_random_gamma(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(_GAMMA_NOTE, when=step.gamma[0] != step.gamma[1])
    gamma = ctx.call("RandomGamma", gamma_limit=rescale_range(step.gamma, 100))
    return [ctx.call("InvertImg"), gamma, ctx.call("InvertImg")] if step.invert else gamma


@importer(ALBU, "RandomGamma")
def _import_albu_random_gamma(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs(
        "The power's logarithm is drawn evenly, and not the power.", when=len(set(source.gamma_limit)) > 1
    )
    return RandomGamma(rescale_range(source.gamma_limit, 0.01))


@exporter(MONAI, RandomGamma)
def _export_monai_random_gamma(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(f"{_GAMMA_NOTE} It works between the volume's own extremes, over all channels.")
    options = {"gamma": step.gamma, "invert_image": step.invert, "retain_stats": step.retain_stats}
    return ctx.call("RandAdjustContrastd", IMAGE_KEY, prob=step.p, **options)


@exporter(MONAI, IntensityWindow)
def _export_monai_intensity_window(step: Any, ctx: ExportContext) -> Calls:
    if len(set(step.center)) > 1 or len(set(step.width)) > 1:
        ctx.differs("The window is fixed, at the middle of its ranges.")
    centre, width = (midpoint(span) / (100 if step.percent else 1) for span in (step.center, step.width))
    ctx.values, ctx.scaled_from = "unit", None
    low, high = rescale_range((-0.5, 0.5), width, centre)
    return ctx.call("ScaleIntensityRanged", IMAGE_KEY, a_min=low, a_max=high, b_min=0.0, b_max=1.0, clip=True)


@exporter(MONAI, RandomBiasField)
def _export_monai_random_bias_field(step: Any, ctx: ExportContext) -> Calls:
    if step.order < 1:
        raise NoEquivalentError("Its equivalent needs an order of at least 1.")
    ctx.differs("Its polynomial is of Legendre's terms, and ignores the spacing.")
    field = ctx.call("RandBiasFieldd", IMAGE_KEY, degree=step.order, coeff_range=step.coefficients, prob=1.0)
    return [field, *_monai_clip_calls(step, ctx)]


def _prepare_value_range(ctx: ExportContext) -> list[Call]:
    """The calls needed before a step such as Normalize, which scales integers to 0..1 but not floats."""
    if ctx.scaled_from is None or not ctx.scaled_from.is_integer:
        return ctx.undo_scaling()
    if not ctx.scaled_from.knows_dtype:
        ctx.differs(
            f"It takes {ctx.scaled_from} as 0 to 1, which vizaug does for integers but not for floats."
        )
    ctx.scaled_from = None
    return []


@exporter(ALL_LIBRARIES, Normalize)
def _export_normalize(step: Any, ctx: ExportContext) -> Calls:
    calls = _prepare_value_range(ctx)
    is_uint8, ctx.values = ctx.values == "bytes", "other"
    if ctx.library == TV:
        calls += [ctx.call("ToDtype", CodeName("torch.float32"), scale=True)] if is_uint8 else []
        return [*calls, ctx.call("Normalize", mean=step.mean, std=step.std)]
    if ctx.library == ALBU:
        mean, std = unwrap_single(step.mean), unwrap_single(step.std)
        return [*calls, ctx.call("Normalize", mean=mean, std=std, max_pixel_value=255.0 if is_uint8 else 1.0)]
    channels = max(len(step.mean), len(step.std))
    mean, std = (unwrap_single(values * (channels // len(values))) for values in (step.mean, step.std))
    options = {"subtrahend": mean, "divisor": std, "channel_wise": channels > 1}
    return [*calls, ctx.call("NormalizeIntensityd", IMAGE_KEY, **options)]


@importer(TV, "Normalize")
def _import_tv_normalize(source: Any, ctx: ImportContext) -> ImportedSteps:
    return Normalize(source.mean, source.std)


@importer(ALBU, "Normalize")
def _import_albu_normalize(source: Any, ctx: ImportContext) -> ImportedSteps:
    if source.normalization != "standard":
        source.mark_used("mean", "std", "max_pixel_value")
        if source.normalization == "image":
            ctx.note_loss("Each channel has its own statistics.")
        if "image" in source.normalization:
            return StdNormalize()
        return RangeNormalize(0, 1, per_channel=source.normalization.endswith("channel"))
    mean, std = np.atleast_1d(source.mean), np.atleast_1d(source.std)
    unit = source.max_pixel_value
    if not ctx.is_scaled and unit == 1 and max(np.abs(mean).max(), std.max()) > 255:
        return RangeNormalize(0, 1, mean.tolist(), (mean + std).tolist())  # mean and std are raw pixel values
    if not ctx.is_scaled:
        unit /= _guess_white(unit, max(mean.max(), std.max()), ctx)
    return Normalize(list(map(round_float, mean * unit)), list(map(round_float, std * unit)))


def _guess_white(divisor: float, largest_statistic: float, ctx: ImportContext) -> float:
    """Guesses the input's white level from A.Normalize's `max_pixel_value`, mean and std."""
    if divisor == 1 and largest_statistic <= 1:
        return 1
    if divisor <= 256:  # such as 127.5, which maps uint8 to -1..1
        return 255
    ctx.value_range = ctx.value_range or (0, divisor)
    return divisor


@exporter((ALBU, MONAI), StdNormalize)
def _export_std_normalize(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("Its deviation divides by N, not N - 1.")
    ctx.values, ctx.scaled_from = "other", None
    if ctx.library == MONAI:
        return ctx.call("NormalizeIntensityd", IMAGE_KEY, channel_wise=True)
    ctx.differs(_FLOAT64_NOTE)
    return ctx.call("Normalize", normalization="image_per_channel")


@exporter(ALL_LIBRARIES, RangeNormalize)
def _export_range_normalize(step: Any, ctx: ExportContext) -> Calls:
    bounds = (step.min_range, step.max_range, step.fixed_min, step.fixed_max)
    if any(len(bound or ()) > 1 for bound in bounds) or (step.fixed_min is None) != (step.fixed_max is None):
        raise NoEquivalentError(
            "Its equivalent takes one range for all channels, with both ends fixed or neither."
        )
    bottom, top, low, high = map(unwrap_single, bounds)
    if low == high and (low is not None or ctx.library == TV):
        raise NoEquivalentError("Its equivalent needs two fixed extremes that differ.")
    ctx.values, ctx.scaled_from = "unit" if (bottom, top) == (0, 1) else "other", None
    step.mark_used("per_channel")
    if ctx.library == MONAI and low is None:
        return ctx.call("ScaleIntensityd", IMAGE_KEY, minv=bottom, maxv=top, channel_wise=step.per_channel)
    if ctx.library == MONAI:
        return ctx.call("ScaleIntensityRanged", IMAGE_KEY, a_min=low, a_max=high, b_min=bottom, b_max=top)
    calls = []
    if low is None:
        ctx.differs(_FLOAT64_NOTE)
        calls = [
            ctx.call("Normalize", normalization="min_max_per_channel" if step.per_channel else "min_max")
        ]
        low, high = 0, 1
        if ctx.values == "unit":
            return calls
    std = round_float((high - low) / (top - bottom))
    mean = round_float(low - bottom * std)
    if ctx.library == TV:
        return [ctx.call("ToDtype", CodeName("torch.float32")), ctx.call("Normalize", mean=[mean], std=[std])]
    return [*calls, ctx.call("Normalize", mean=mean, std=std, max_pixel_value=1.0)]


def _track_dtype(step: Any, ctx: ExportContext) -> bool:
    """Updates `ctx.values` for a dtype conversion, and returns whether that conversion scales."""
    scales = bool(getattr(step, "scale", False))
    if step.dtype == "uint8" and (scales or ctx.values == "bytes"):
        ctx.values = "bytes"
    elif ctx.values == "bytes":
        ctx.values = "unit" if scales and "float" in step.dtype else "other"
    return scales


@exporter(ALL_LIBRARIES, ToDtype, TypeCast)
def _export_to_dtype(step: Any, ctx: ExportContext) -> Calls:
    scaled_from, scales = ctx.scaled_from, getattr(step, "scale", False)
    calls = {TV: _tv_dtype_calls, ALBU: _albu_dtype_calls, MONAI: _monai_dtype_calls}[ctx.library](step, ctx)
    if scaled_from is None:
        return calls
    if "int" in step.dtype and scales:  # it scales from 0..1, which the image already has
        ctx.scaled_from = None
        return calls
    if "int" in step.dtype:
        ctx.differs("It casts values that are not rounded, so some come out one lower.")
        return [*ctx.undo_scaling(), *calls]
    if scales and scaled_from.is_integer:
        return [*_prepare_value_range(ctx), *calls]
    ctx.scaled_from = scaled_from._replace(is_integer=False)
    return calls


def _tv_dtype_calls(step: Any, ctx: ExportContext) -> list[Call]:
    dtype, mask_dtype = CodeName(f"torch.{step.dtype}"), getattr(step, "mask_dtype", None)
    if getattr(step, "scale", False) and step.dtype in ("int32", "int64") and ctx.values != "bytes":
        raise NoEquivalentError("Its equivalent does not scale floats to integers that wide.")
    if _track_dtype(step, ctx):
        ctx.differs("It scales integers by shifting or truncating, not rounding.", when="int" in step.dtype)
        return [ctx.call("ToDtype", dtype, scale=True)]
    if mask_dtype is None:
        return [ctx.call("ToDtype", dtype)]
    has_values = any(extra.kind == "values" for extra in ctx.targets.extras)
    ctx.differs("It also casts the extras that count as masks, such as depth.", when=has_values)
    by_type = {
        CodeName("tv_tensors.Image"): dtype,
        CodeName("tv_tensors.Mask"): CodeName(f"torch.{mask_dtype}"),
        "others": None,
    }
    return [ctx.call("ToDtype", by_type)]


def _albu_dtype_calls(step: Any, ctx: ExportContext) -> list[Call]:
    before = ctx.values
    if step.dtype not in ("float32", "uint8"):
        raise NoEquivalentError("The library works on uint8 and float32 only.")
    scales = _track_dtype(step, ctx)
    if (step.dtype == "uint8") == (before == "bytes"):
        return []
    options = {} if scales else {"max_value": 1.0}
    ctx.differs("It rounds, where a cast truncates.", when=step.dtype == "uint8" and not scales)
    return [ctx.call("ToFloat" if before == "bytes" else "FromFloat", **options)]


def _monai_dtype_calls(step: Any, ctx: ExportContext) -> list[Call]:
    if getattr(step, "scale", False) and "int" in step.dtype:
        raise NoEquivalentError("Its equivalent casts without scaling.")
    dtypes = {IMAGE_KEY: step.dtype, MASK_KEY: getattr(step, "mask_dtype", None)}
    return [
        ctx.call("CastToTyped", key, dtype=CodeName(f"torch.{name}")) for key, name in dtypes.items() if name
    ]


@importer(TV, "ToDtype", "ConvertImageDtype")
def _import_tv_to_dtype(source: Any, ctx: ImportContext) -> ImportedSteps:
    dtype, mask_dtype, scales = source.dtype, None, getattr(source, "scale", True)
    if isinstance(dtype, dict):
        dtype, mask_dtype = lookup_by_type(dtype, "Image", "Tensor"), lookup_by_type(dtype, "Mask")
    if dtype is None:
        raise NoEquivalentError("Ours needs a dtype for the image.")
    casting = [TypeCast(dtype, mask_dtype)] if mask_dtype else []
    return [ToDtype(dtype, scales), *casting] if scales or not casting else casting


@importer(TV, "ToTensor")
@importer(ALBU, "ToFloat")
def _import_to_tensor(source: Any, ctx: ImportContext) -> ImportedSteps:
    white = getattr(source, "max_value", None)
    if white is not None and white > 256 and not ctx.is_scaled:
        ctx.value_range = ctx.value_range or (0, white)
    ctx.is_scaled = True
    return ToDtype("float32", True) if white in (None, 255) else RangeNormalize(0, 1, 0, white)


@importer(ALBU, "FromFloat")
def _import_albu_from_float(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.is_scaled = False
    dtype = np.dtype(source.dtype)
    white = np.iinfo(dtype).max if dtype.kind in "iu" else 1
    if source.max_value not in (None, 1, white):
        return [RangeNormalize(0, source.max_value, 0, 1), ToDtype(str(dtype))]
    return ToDtype(str(dtype), scale=source.max_value != 1)


@exporter(ALL_LIBRARIES, ToTensor)
def _export_to_tensor(step: Any, ctx: ExportContext) -> Calls:
    ctx.add_note("Nothing is needed for it.")
    return []


@exporter(MONAI, ToCuda)
def _export_monai_to_cuda(step: Any, ctx: ExportContext) -> Calls:
    return ctx.call("ToDeviced", BOTH_KEYS, device=f"cuda:{step.device}")


# These need no step: a Sample has one tensor layout and one box format, and its objects are always clamped.
@importer(TV, "ToImage", "PILToTensor", "ToPureTensor", "ToPILImage", "Identity")
@importer(TV, "ConvertBoundingBoxFormat", "ClampBoundingBoxes", "ClampKeyPoints")
@importer(ALBU, "ToTensorV2", "NoOp")
def _import_no_op(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("transpose_mask", "clamping_mode")
    return []
