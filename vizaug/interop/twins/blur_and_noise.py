"""Blurs, noise and compression."""

import math
from collections import Counter
from typing import Any

from vizaug.interop.libraries import (
    CV_INTERPOLATION_NUMBERS,
    CV_INTERPOLATIONS,
    IMAGE,
    flat,
    mapped,
    middle,
    odd,
    reach,
)
from vizaug.interop.reading import Reading
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, NoTwinError, reads, twin, writes
from vizaug.interop.writing import Writing
from vizaug.transforms.blur import BoxBlur, Defocus, Downscale, GaussianBlur, MedianBlur, MotionBlur
from vizaug.transforms.choices import RandomChoice
from vizaug.transforms.noise import JPEG, GaussianNoise, SaltAndPepper, ShotNoise
from vizaug.transforms.smears import AdvancedBlur, GlassBlur, ZoomBlur

_OWN_NOISE = "It draws other noise, of the same strength."
_MOST_KERNELS = 8


def _needs_bytes(step: Any, out: Writing) -> None:
    if out.values != "bytes":
        raise NoTwinError("Its twin needs uint8. Move it before the conversion.")


def _tv_kernel(step: Any, out: Writing) -> dict[str, Any]:
    return {"kernel_size": step.kernel_size[0] if len(step.kernel_size) == 1 else flat(step.kernel_size)}


def _tv_noise(step: Any, out: Writing) -> dict[str, Any]:
    out.differs(_OWN_NOISE)
    return {name: out.fixed(step, name) for name in ("mean", "sigma")}


def _from_three(step: Any, out: Writing) -> dict[str, Any]:
    out.differs("Its least window is 3." * (step.blur_limit[0] < 3))
    return {"blur_limit": tuple(odd(side, 3) for side in step.blur_limit)}


twin(TV, GaussianBlur, "kernel_size sigma", also=_tv_kernel)
twin(TV, GaussianNoise, "mean sigma clip", also=_tv_noise)
twin(TV, JPEG, "quality", also=_needs_bytes)
twin(
    ALBU,
    JPEG,
    "quality=quality_range",
    name="ImageCompression",
    differs="It compresses RGB as if it were BGR.",
)
twin(ALBU, SaltAndPepper, "amount salt_vs_pepper", also=lambda step, out: out.differs(_OWN_NOISE))
twin(
    ALBU,
    MedianBlur,
    "blur_limit",
    differs="It repeats the edge pixels, where ours mirrors them.",
    also=_from_three,
)
twin(ALBU, BoxBlur, "blur_limit", name="Blur", also=_from_three)


@writes(ALBU, GaussianBlur)
def _albu_gaussian(step: Any, out: Writing) -> Calls:
    side = max(*step.kernel_size, 3)
    out.differs(f"Its kernel is {side} × {side}." * (set(step.kernel_size) != {side}))
    return out.call("GaussianBlur", blur_limit=(side, side), sigma_limit=step.sigma)


@reads(ALBU, "GaussianBlur")
def _read_gaussian(other: Any, into: Reading) -> Made:
    low, high = other.blur_limit
    sigma = [max(end, 0.01) for end in other.sigma_limit]
    # It draws a whole number and makes that odd. 0 stands for as wide as the bell.
    sides = Counter(odd(side or 7 * sigma[1]) for side in range(low, high + 1))
    if len(sides) > _MOST_KERNELS:
        into.differs("The kernel always has the largest size.")
    if not 1 < len(sides) <= _MOST_KERNELS:
        return GaussianBlur(max(sides), sigma)
    return RandomChoice([GaussianBlur(side, sigma) for side in sides], weights=list(sides.values()))


@writes(ALBU, AdvancedBlur)
def _albu_advanced(step: Any, out: Writing) -> Calls:
    out.differs("It draws other factors for the kernel's weights.")
    low, high = step.beta_limit
    out.differs("Its range of beta always reaches both sides of 1." * (not low < 1 < high))
    turns = (math.floor(step.rotate_limit[0]), math.ceil(step.rotate_limit[1]))
    out.differs("Its limits on the turn are whole degrees." * (turns != step.rotate_limit))
    same = {name: getattr(step, name) for name in ("sigma_x_limit", "sigma_y_limit", "noise_limit")}
    beta = (min(low, 0.999), max(high, 1.001))
    return out.call("AdvancedBlur", **_from_three(step, out), **same, rotate_limit=turns, beta_limit=beta)


@reads(ALBU, "AdvancedBlur")
def _read_advanced(other: Any, into: Reading) -> Made:
    sides = [odd(side, 3) for side in other.blur_limit]
    sigmas = [[max(end, 0.01) for end in span] for span in (other.sigma_x_limit, other.sigma_y_limit)]
    beta = [max(end, 0.01) for end in other.beta_limit]
    return AdvancedBlur(sides, sigmas[0], sigmas[1], other.rotate_limit, beta, other.noise_limit)


twin(
    ALBU,
    GlassBlur,
    "sigma max_delta iterations",
    also=lambda step, out: {"sigma": _glass_sigma(step, out)},
)
twin(ALBU, ZoomBlur, "max_factor step_factor", differs="It rounds each zoom's window to whole pixels.")


def _glass_sigma(step: Any, out: Writing) -> float:
    out.differs("It scatters the pixels by its own draws, equally far.")
    return float(max(step.sigma, 0.01))


@writes(MONAI, GaussianBlur)
def _monai_gaussian(step: Any, out: Writing) -> Calls:
    out.differs(
        "Each axis draws its own sigma, in voxels; the kernel's size follows it, and the edges darken."
    )
    step.skip("kernel_size")
    sigmas = dict.fromkeys(("sigma_x", "sigma_y", "sigma_z"), step.sigma)
    return out.call("RandGaussianSmoothd", IMAGE, **sigmas, prob=step.p)


@writes(MONAI, MedianBlur)
def _monai_median(step: Any, out: Writing) -> Calls:
    out.differs("The window is a fixed cube of voxels, of the middle size.")
    return out.call("MedianSmoothd", IMAGE, radius=int(middle(step.blur_limit) // 2))


@writes(ALBU, MotionBlur)
def _albu_motion(step: Any, out: Writing) -> Calls:
    out.differs("Its line is of whole pixels, and of odd length from 3.")
    step.skip("tilt_range")
    low, high = mapped(step.angle_range, -1)  # its angles run clockwise, from 0 to 360
    start = low % 180
    return out.call(
        "MotionBlur",
        blur_limit=tuple(odd(length, 3) for length in step.blur_limit),
        allow_shifted=False,
        angle_range=(start, start + min(high - low, 180)),
        direction_range=(0.0, 0.0),
    )


@reads(ALBU, "MotionBlur")
def _read_motion(other: Any, into: Reading) -> Made:
    if other.allow_shifted or any(other.direction_range):
        into.differs("The line is even and centred, so the picture stays on its mask.")
    other.skip("direction_range")
    low, high = mapped(other.angle_range, -1)
    return MotionBlur(other.blur_limit, angle_range=(0, 180) if high - low >= 180 else (low, high))


@writes(ALBU, Defocus)
def _albu_defocus(step: Any, out: Writing) -> Calls:
    out.differs("Its radius is a whole number from 1.")
    return out.call("Defocus", radius=tuple(max(round(end), 1) for end in step.radius))


@reads(ALBU, "Defocus")
def _read_defocus(other: Any, into: Reading) -> Made:
    other.skip("alias_blur")
    into.differs("The radius need not be whole, and the disc's rim is always a pixel wide.")
    return Defocus(other.radius)


@writes(ALBU, Downscale)
def _albu_downscale(step: Any, out: Writing) -> Calls:
    out.differs("It may keep other pixels.")
    upscale = CV_INTERPOLATIONS["nearest-exact" if step.upscale == "nearest" else step.upscale]
    pair = {"downscale": CV_INTERPOLATIONS["nearest-exact"], "upscale": upscale}
    return out.call("Downscale", scale_range=step.scale_range, interpolation_pair=pair)


@reads(ALBU, "Downscale")
def _read_downscale(other: Any, into: Reading) -> Made:
    if CV_INTERPOLATION_NUMBERS.get(other.interpolation_pair["downscale"]) != "nearest":
        into.differs("It shrinks by keeping the nearest pixels.")
    else:
        into.differs("It keeps the pixels at the centres, so the picture stays on its mask.")
    return Downscale(
        other.scale_range, CV_INTERPOLATION_NUMBERS.get(other.interpolation_pair["upscale"], "bicubic")
    )


@writes(MONAI, Downscale)
def _monai_downscale(step: Any, out: Writing) -> Calls:
    out.differs("It coarsens all axes alike, whatever their spacing, and has no cubic.")
    modes: dict[str, Any] = {"downsample_mode": "nearest-exact", "upsample_mode": "trilinear"}
    if step.upscale == "nearest":
        modes |= {"upsample_mode": "nearest-exact", "align_corners": None}
    return out.call("RandSimulateLowResolutiond", IMAGE, prob=step.p, zoom_range=step.scale_range, **modes)


@writes(ALBU, GaussianNoise)
def _albu_noise(step: Any, out: Writing) -> Calls:
    if reach((*step.sigma, *step.mean)) > 1:
        raise NoTwinError("Its twin takes a sigma and a mean of at most 1.")
    out.differs(_OWN_NOISE)
    return out.call("GaussNoise", std_range=step.sigma, mean_range=step.mean)


@reads(ALBU, "GaussNoise")
def _read_noise(other: Any, into: Reading) -> Made:
    return GaussianNoise(other.mean_range, other.std_range)


@writes(MONAI, GaussianNoise)
def _monai_noise(step: Any, out: Writing) -> Calls:
    out.differs(_OWN_NOISE + " It does not clip." * step.clip)
    is_drawn = step.sigma[0] == 0 < step.sigma[1]  # the one range that it can draw from
    mean, std = out.fixed(step, "mean"), step.sigma[1] if is_drawn else out.fixed(step, "sigma")
    return out.call("RandGaussianNoised", IMAGE, prob=step.p, mean=mean, std=std, sample_std=is_drawn)


@writes(ALBU, ShotNoise)
def _albu_shot(step: Any, out: Writing) -> Calls:
    out.differs("It counts photons in linear light, so it is weaker, and evener from dark to bright.")
    return out.call("ShotNoise", scale_range=tuple(float(f"{1 / count:.4g}") for count in step.photons[::-1]))


@reads(ALBU, "ShotNoise")
def _read_shot(other: Any, into: Reading) -> Made:
    into.differs("It counts photons in the stored values, not in linear light, so it is stronger.")
    return ShotNoise([min(max(round(1 / scale, 1), 1), 1e6) for scale in other.scale_range[::-1]])
