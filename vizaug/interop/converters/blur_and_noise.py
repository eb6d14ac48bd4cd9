"""Blurs, noise and compression."""

import math
from collections import Counter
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
    CV_INTERPOLATION_NUMBERS,
    CV_INTERPOLATIONS,
    IMAGE_KEY,
    make_odd,
    max_abs,
    midpoint,
    rescale_range,
    size_2d,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.transforms.blur_and_noise.blur import (
    BoxBlur,
    Defocus,
    Downscale,
    GaussianBlur,
    MedianBlur,
    MotionBlur,
)
from vizaug.transforms.blur_and_noise.camera_blur import AdvancedBlur, GlassBlur, ZoomBlur
from vizaug.transforms.blur_and_noise.noise import JPEG, GaussianNoise, SaltAndPepper, ShotNoise
from vizaug.transforms.choice.containers import RandomChoice

_OWN_NOISE = "It draws other noise, of the same strength."
_MOST_KERNELS = 8


def _needs_bytes(step: Any, out: ExportContext) -> None:
    if out.values != "bytes":
        raise NoEquivalentError("Its twin needs uint8. Move it before the conversion.")


def _tv_kernel(step: Any, out: ExportContext) -> dict[str, Any]:
    return {"kernel_size": step.kernel_size[0] if len(step.kernel_size) == 1 else size_2d(step.kernel_size)}


def _tv_noise(step: Any, out: ExportContext) -> dict[str, Any]:
    out.differs(_OWN_NOISE)
    return {name: out.fix_at_midpoint(step, name) for name in ("mean", "sigma")}


def _from_three(step: Any, out: ExportContext) -> dict[str, Any]:
    out.differs("Its least window is 3." * (step.blur_limit[0] < 3))
    return {"blur_limit": tuple(make_odd(side, 3) for side in step.blur_limit)}


register_pair(TV, GaussianBlur, "kernel_size sigma", extra_args=_tv_kernel)
register_pair(TV, GaussianNoise, "mean sigma clip", extra_args=_tv_noise)
register_pair(TV, JPEG, "quality", extra_args=_needs_bytes)
register_pair(
    ALBU,
    JPEG,
    "quality=quality_range",
    name="ImageCompression",
    differs="It compresses RGB as if it were BGR.",
)
register_pair(
    ALBU, SaltAndPepper, "amount salt_vs_pepper", extra_args=lambda step, out: out.differs(_OWN_NOISE)
)
register_pair(
    ALBU,
    MedianBlur,
    "blur_limit",
    differs="It repeats the edge pixels, where ours mirrors them.",
    extra_args=_from_three,
)
register_pair(ALBU, BoxBlur, "blur_limit", name="Blur", extra_args=_from_three)


@exporter(ALBU, GaussianBlur)
def _albu_gaussian(step: Any, out: ExportContext) -> Calls:
    side = max(*step.kernel_size, 3)
    out.differs(f"Its kernel is {side} × {side}." * (set(step.kernel_size) != {side}))
    return out.call("GaussianBlur", blur_limit=(side, side), sigma_limit=step.sigma)


@importer(ALBU, "GaussianBlur")
def _read_gaussian(other: Any, into: ImportContext) -> ImportedSteps:
    low, high = other.blur_limit
    sigma = [max(end, 0.01) for end in other.sigma_limit]
    # It draws a whole number and makes that odd. 0 stands for as wide as the bell.
    sides = Counter(make_odd(side or 7 * sigma[1]) for side in range(low, high + 1))
    if len(sides) > _MOST_KERNELS:
        into.differs("The kernel always has the largest size.")
    if not 1 < len(sides) <= _MOST_KERNELS:
        return GaussianBlur(max(sides), sigma)
    return RandomChoice([GaussianBlur(side, sigma) for side in sides], weights=list(sides.values()))


@exporter(ALBU, AdvancedBlur)
def _albu_advanced(step: Any, out: ExportContext) -> Calls:
    out.differs("It draws other factors for the kernel's weights.")
    low, high = step.beta_limit
    out.differs("Its range of beta always reaches both sides of 1." * (not low < 1 < high))
    turns = (math.floor(step.rotate_limit[0]), math.ceil(step.rotate_limit[1]))
    out.differs("Its limits on the turn are whole degrees." * (turns != step.rotate_limit))
    same = {name: getattr(step, name) for name in ("sigma_x_limit", "sigma_y_limit", "noise_limit")}
    beta = (min(low, 0.999), max(high, 1.001))
    return out.call("AdvancedBlur", **_from_three(step, out), **same, rotate_limit=turns, beta_limit=beta)


@importer(ALBU, "AdvancedBlur")
def _read_advanced(other: Any, into: ImportContext) -> ImportedSteps:
    sides = [make_odd(side, 3) for side in other.blur_limit]
    sigmas = [[max(end, 0.01) for end in span] for span in (other.sigma_x_limit, other.sigma_y_limit)]
    beta = [max(end, 0.01) for end in other.beta_limit]
    return AdvancedBlur(sides, sigmas[0], sigmas[1], other.rotate_limit, beta, other.noise_limit)


register_pair(
    ALBU,
    GlassBlur,
    "sigma max_delta iterations",
    extra_args=lambda step, out: {"sigma": _glass_sigma(step, out)},
)
register_pair(
    ALBU, ZoomBlur, "max_factor step_factor", differs="It rounds each zoom's window to whole pixels."
)


def _glass_sigma(step: Any, out: ExportContext) -> float:
    out.differs("It scatters the pixels by its own draws, equally far.")
    return float(max(step.sigma, 0.01))


@exporter(MONAI, GaussianBlur)
def _monai_gaussian(step: Any, out: ExportContext) -> Calls:
    out.differs(
        "Each axis draws its own sigma, in voxels; the kernel's size follows it, and the edges darken."
    )
    step.mark_used("kernel_size")
    sigmas = dict.fromkeys(("sigma_x", "sigma_y", "sigma_z"), step.sigma)
    return out.call("RandGaussianSmoothd", IMAGE_KEY, **sigmas, prob=step.p)


@exporter(MONAI, MedianBlur)
def _monai_median(step: Any, out: ExportContext) -> Calls:
    out.differs("The window is a fixed cube of voxels, of the middle size.")
    return out.call("MedianSmoothd", IMAGE_KEY, radius=int(midpoint(step.blur_limit) // 2))


@exporter(ALBU, MotionBlur)
def _albu_motion(step: Any, out: ExportContext) -> Calls:
    out.differs("Its line is of whole pixels, and of odd length from 3.")
    step.mark_used("tilt_range")
    low, high = rescale_range(step.angle_range, -1)  # its angles run clockwise, from 0 to 360
    start = low % 180
    return out.call(
        "MotionBlur",
        blur_limit=tuple(make_odd(length, 3) for length in step.blur_limit),
        allow_shifted=False,
        angle_range=(start, start + min(high - low, 180)),
        direction_range=(0.0, 0.0),
    )


@importer(ALBU, "MotionBlur")
def _read_motion(other: Any, into: ImportContext) -> ImportedSteps:
    if other.allow_shifted or any(other.direction_range):
        into.differs("The line is even and centred, so the picture stays on its mask.")
    other.mark_used("direction_range")
    low, high = rescale_range(other.angle_range, -1)
    return MotionBlur(other.blur_limit, angle_range=(0, 180) if high - low >= 180 else (low, high))


@exporter(ALBU, Defocus)
def _albu_defocus(step: Any, out: ExportContext) -> Calls:
    out.differs("Its radius is a whole number from 1.")
    return out.call("Defocus", radius=tuple(max(round(end), 1) for end in step.radius))


@importer(ALBU, "Defocus")
def _read_defocus(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("alias_blur")
    into.differs("The radius need not be whole, and the disc's rim is always a pixel wide.")
    return Defocus(other.radius)


@exporter(ALBU, Downscale)
def _albu_downscale(step: Any, out: ExportContext) -> Calls:
    out.differs("It may keep other pixels.")
    upscale = CV_INTERPOLATIONS["nearest-exact" if step.upscale == "nearest" else step.upscale]
    pair = {"downscale": CV_INTERPOLATIONS["nearest-exact"], "upscale": upscale}
    return out.call("Downscale", scale_range=step.scale_range, interpolation_pair=pair)


@importer(ALBU, "Downscale")
def _read_downscale(other: Any, into: ImportContext) -> ImportedSteps:
    if CV_INTERPOLATION_NUMBERS.get(other.interpolation_pair["downscale"]) != "nearest":
        into.differs("It shrinks by keeping the nearest pixels.")
    else:
        into.differs("It keeps the pixels at the centres, so the picture stays on its mask.")
    return Downscale(
        other.scale_range, CV_INTERPOLATION_NUMBERS.get(other.interpolation_pair["upscale"], "bicubic")
    )


@exporter(MONAI, Downscale)
def _monai_downscale(step: Any, out: ExportContext) -> Calls:
    out.differs("It coarsens all axes alike, whatever their spacing, and has no cubic.")
    modes: dict[str, Any] = {"downsample_mode": "nearest-exact", "upsample_mode": "trilinear"}
    if step.upscale == "nearest":
        modes |= {"upsample_mode": "nearest-exact", "align_corners": None}
    return out.call(
        "RandSimulateLowResolutiond", IMAGE_KEY, prob=step.p, zoom_range=step.scale_range, **modes
    )


@exporter(ALBU, GaussianNoise)
def _albu_noise(step: Any, out: ExportContext) -> Calls:
    if max_abs((*step.sigma, *step.mean)) > 1:
        raise NoEquivalentError("Its twin takes a sigma and a mean of at most 1.")
    out.differs(_OWN_NOISE)
    return out.call("GaussNoise", std_range=step.sigma, mean_range=step.mean)


@importer(ALBU, "GaussNoise")
def _read_noise(other: Any, into: ImportContext) -> ImportedSteps:
    return GaussianNoise(other.mean_range, other.std_range)


@exporter(MONAI, GaussianNoise)
def _monai_noise(step: Any, out: ExportContext) -> Calls:
    out.differs(_OWN_NOISE + " It does not clip." * step.clip)
    is_drawn = step.sigma[0] == 0 < step.sigma[1]  # the one range that it can draw from
    mean, std = (
        out.fix_at_midpoint(step, "mean"),
        step.sigma[1] if is_drawn else out.fix_at_midpoint(step, "sigma"),
    )
    return out.call("RandGaussianNoised", IMAGE_KEY, prob=step.p, mean=mean, std=std, sample_std=is_drawn)


@exporter(ALBU, ShotNoise)
def _albu_shot(step: Any, out: ExportContext) -> Calls:
    out.differs("It counts photons in linear light, so it is weaker, and evener from dark to bright.")
    return out.call("ShotNoise", scale_range=tuple(float(f"{1 / count:.4g}") for count in step.photons[::-1]))


@importer(ALBU, "ShotNoise")
def _read_shot(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("It counts photons in the stored values, not in linear light, so it is stronger.")
    return ShotNoise([min(max(round(1 / scale, 1), 1), 1e6) for scale in other.scale_range[::-1]])
