"""Converters for blurs, noise and JPEG compression."""

import math
from collections import Counter
from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.converter_utils import make_odd, max_abs, midpoint, rescale_range, size_2d
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, CV_INTERPOLATION_IDS, CV_INTERPOLATIONS, IMAGE_KEY, MONAI, TV
from vizaug.interop.notes import NoEquivalentError
from vizaug.interop.syntax_tree import Calls
from vizaug.transforms.blur_and_noise.blur import (
    BoxBlur,
    Defocus,
    Downscale,
    GaussianBlur,
    MedianBlur,
    MotionBlur,
)
from vizaug.transforms.blur_and_noise.camera_blur import AdvancedBlur, GlassBlur, ZoomBlur
from vizaug.transforms.blur_and_noise.noise import (
    JPEG,
    GaussianNoise,
    ISONoise,
    MultiplicativeNoise,
    SaltAndPepper,
    ShotNoise,
)
from vizaug.transforms.choice.containers import RandomChoice

_NOISE_NOTE = "It draws other noise, of the same strength."
_BGR_NOTE = "It compresses RGB as if it were BGR."
_EDGE_NOTE = "It repeats the edge pixels, where ours mirrors them."
_ZOOM_NOTE = "It rounds each zoom's window to whole pixels."
_MAX_KERNEL_SIZES = 8  # a range of kernel sizes is imported as a choice among at most so many


def _require_uint8(step: Any, ctx: ExportContext) -> None:
    if ctx.values != "bytes":
        raise NoEquivalentError("Its equivalent needs uint8. Move it before the conversion.")


def _tv_blur_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    return {"kernel_size": step.kernel_size[0] if len(step.kernel_size) == 1 else size_2d(step.kernel_size)}


def _tv_noise_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs(_NOISE_NOTE)
    return {name: ctx.fix_at_midpoint(step, name) for name in ("mean", "sigma")}


def _albu_blur_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs("Its least window is 3.", when=step.blur_limit[0] < 3)
    return {"blur_limit": tuple(make_odd(side, 3) for side in step.blur_limit)}


def _albu_noise_args(step: Any, ctx: ExportContext) -> None:
    if isinstance(step.wrapped, GaussianNoise) and max_abs((*step.sigma, *step.mean)) > 1:
        raise NoEquivalentError("Its equivalent takes a sigma and a mean of at most 1.")
    ctx.differs(_NOISE_NOTE)


def _albu_iso_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs(_NOISE_NOTE)
    ctx.differs("Its `color_shift` is at most 1 degree.", when=step.color_shift[1] > 1)
    ctx.add_note("It needs RGB.")
    return {"color_shift": tuple(min(end, 1.0) for end in step.color_shift)}


def _albu_multiplier_args(step: Any, ctx: ExportContext) -> None:
    ctx.differs(_NOISE_NOTE, when=step.elementwise)


def _albu_glass_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs("It scatters the pixels by its own draws, equally far.")
    return {"sigma": float(max(step.sigma, 0.01))}


register_pair(TV, GaussianBlur, "kernel_size sigma", extra_args=_tv_blur_args)
register_pair(TV, GaussianNoise, "mean sigma clip", extra_args=_tv_noise_args)
register_pair(TV, JPEG, "quality", extra_args=_require_uint8)
register_pair(ALBU, JPEG, "quality=quality_range", name="ImageCompression", differs=_BGR_NOTE)
register_pair(
    ALBU, GaussianNoise, "sigma=std_range mean=mean_range", name="GaussNoise", extra_args=_albu_noise_args
)
register_pair(ALBU, SaltAndPepper, "amount salt_vs_pepper", extra_args=_albu_noise_args)
register_pair(ALBU, ISONoise, "color_shift intensity", extra_args=_albu_iso_args)
register_pair(
    ALBU, MultiplicativeNoise, "multiplier per_channel elementwise", extra_args=_albu_multiplier_args
)
register_pair(ALBU, GlassBlur, "sigma max_delta iterations", extra_args=_albu_glass_args)
register_pair(ALBU, ZoomBlur, "max_factor step_factor", differs=_ZOOM_NOTE)
register_pair(ALBU, MedianBlur, "blur_limit", differs=_EDGE_NOTE, extra_args=_albu_blur_args)
register_pair(ALBU, BoxBlur, "blur_limit", name="Blur", extra_args=_albu_blur_args)


@exporter(ALBU, GaussianBlur)
def _export_albu_gaussian_blur(step: Any, ctx: ExportContext) -> Calls:
    side = max(*step.kernel_size, 3)
    ctx.differs(f"Its kernel is {side} × {side}.", when=set(step.kernel_size) != {side})
    return ctx.call("GaussianBlur", blur_limit=(side, side), sigma_limit=step.sigma)


@importer(ALBU, "GaussianBlur")
def _import_albu_gaussian_blur(source: Any, ctx: ImportContext) -> ImportedSteps:
    low, high = source.blur_limit
    sigma = [max(end, 0.01) for end in source.sigma_limit]
    # Albumentations draws any size in the range and makes it odd. A size of 0 is derived from sigma.
    sides = Counter(make_odd(side or 7 * sigma[1]) for side in range(low, high + 1))
    if len(sides) > _MAX_KERNEL_SIZES:
        ctx.differs("The kernel always has the largest size.")
    if not 1 < len(sides) <= _MAX_KERNEL_SIZES:
        return GaussianBlur(max(sides), sigma)
    return RandomChoice([GaussianBlur(side, sigma) for side in sides], weights=list(sides.values()))


@exporter(ALBU, AdvancedBlur)
def _export_albu_advanced_blur(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It draws other factors for the kernel's weights.")
    low, high = step.beta_limit
    ctx.differs("Its range of beta always reaches both sides of 1.", when=not low < 1 < high)
    angles = (math.floor(step.rotate_limit[0]), math.ceil(step.rotate_limit[1]))
    ctx.differs("Its limits on the turn are whole degrees.", when=angles != step.rotate_limit)
    unchanged = {name: getattr(step, name) for name in ("sigma_x_limit", "sigma_y_limit", "noise_limit")}
    beta = (min(low, 0.999), max(high, 1.001))
    return ctx.call(
        "AdvancedBlur", **_albu_blur_args(step, ctx), **unchanged, rotate_limit=angles, beta_limit=beta
    )


@importer(ALBU, "AdvancedBlur")
def _import_albu_advanced_blur(source: Any, ctx: ImportContext) -> ImportedSteps:
    sides = [make_odd(side, 3) for side in source.blur_limit]
    sigmas = [[max(end, 0.01) for end in span] for span in (source.sigma_x_limit, source.sigma_y_limit)]
    beta = [max(end, 0.01) for end in source.beta_limit]
    return AdvancedBlur(sides, sigmas[0], sigmas[1], source.rotate_limit, beta, source.noise_limit)


@exporter(MONAI, GaussianBlur)
def _export_monai_gaussian_blur(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(
        "Each axis draws its own sigma, in voxels; the kernel's size follows it, and the edges darken."
    )
    step.mark_used("kernel_size")
    sigmas = dict.fromkeys(("sigma_x", "sigma_y", "sigma_z"), step.sigma)
    return ctx.call("RandGaussianSmoothd", IMAGE_KEY, **sigmas, prob=step.p)


@exporter(MONAI, MedianBlur)
def _export_monai_median_blur(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("The window is a fixed cube of voxels, of the middle size.")
    return ctx.call("MedianSmoothd", IMAGE_KEY, radius=int(midpoint(step.blur_limit) // 2))


@exporter(ALBU, MotionBlur)
def _export_albu_motion_blur(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("Its line is of whole pixels, and of odd length from 3.")
    step.mark_used("tilt_range")
    low, high = rescale_range(step.angle_range, -1)  # Albumentations' angles are clockwise, from 0 to 360
    start = low % 180
    return ctx.call(
        "MotionBlur",
        blur_limit=tuple(make_odd(length, 3) for length in step.blur_limit),
        allow_shifted=False,
        angle_range=(start, start + min(high - low, 180)),
        direction_range=(0.0, 0.0),
    )


@importer(ALBU, "MotionBlur")
def _import_albu_motion_blur(source: Any, ctx: ImportContext) -> ImportedSteps:
    if source.allow_shifted or any(source.direction_range):
        ctx.differs("The line is even and centred, so the picture stays on its mask.")
    source.mark_used("direction_range")
    low, high = rescale_range(source.angle_range, -1)
    return MotionBlur(source.blur_limit, angle_range=(0, 180) if high - low >= 180 else (low, high))


@exporter(ALBU, Defocus)
def _export_albu_defocus(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("Its radius is a whole number from 1.")
    return ctx.call("Defocus", radius=tuple(max(round(end), 1) for end in step.radius))


@importer(ALBU, "Defocus")
def _import_albu_defocus(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("alias_blur")
    ctx.differs("The radius need not be whole, and the disc's rim is always a pixel wide.")
    return Defocus(source.radius)


@exporter(ALBU, Downscale)
def _export_albu_downscale(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It may keep other pixels.")
    upscale = CV_INTERPOLATIONS["nearest-exact" if step.upscale == "nearest" else step.upscale]
    pair = {"downscale": CV_INTERPOLATIONS["nearest-exact"], "upscale": upscale}
    return ctx.call("Downscale", scale_range=step.scale_range, interpolation_pair=pair)


@importer(ALBU, "Downscale")
def _import_albu_downscale(source: Any, ctx: ImportContext) -> ImportedSteps:
    modes = source.interpolation_pair
    if CV_INTERPOLATION_IDS.get(modes["downscale"]) != "nearest":
        ctx.differs("It shrinks by keeping the nearest pixels.")
    else:
        ctx.differs("It keeps the pixels at the centres, so the picture stays on its mask.")
    return Downscale(source.scale_range, CV_INTERPOLATION_IDS.get(modes["upscale"], "bicubic"))


@exporter(MONAI, Downscale)
def _export_monai_downscale(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It coarsens all axes alike, whatever their spacing, and has no cubic.")
    modes: dict[str, Any] = {"downsample_mode": "nearest-exact", "upsample_mode": "trilinear"}
    if step.upscale == "nearest":
        modes |= {"upsample_mode": "nearest-exact", "align_corners": None}
    return ctx.call(
        "RandSimulateLowResolutiond", IMAGE_KEY, prob=step.p, zoom_range=step.scale_range, **modes
    )


@exporter(MONAI, GaussianNoise)
def _export_monai_gaussian_noise(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(_NOISE_NOTE + " It does not clip." * step.clip)
    is_drawn = step.sigma[0] == 0 < step.sigma[1]  # MONAI can draw sigma only from a range that starts at 0
    mean = ctx.fix_at_midpoint(step, "mean")
    std = step.sigma[1] if is_drawn else ctx.fix_at_midpoint(step, "sigma")
    return ctx.call("RandGaussianNoised", IMAGE_KEY, prob=step.p, mean=mean, std=std, sample_std=is_drawn)


@exporter(ALBU, ShotNoise)
def _export_albu_shot_noise(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It counts photons in linear light, so it is weaker, and evener from dark to bright.")
    return ctx.call("ShotNoise", scale_range=tuple(float(f"{1 / count:.4g}") for count in step.photons[::-1]))


@importer(ALBU, "ShotNoise")
def _import_albu_shot_noise(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("It counts photons in the stored values, not in linear light, so it is stronger.")
    return ShotNoise([min(max(round(1 / scale, 1), 1), 1e6) for scale in source.scale_range[::-1]])
