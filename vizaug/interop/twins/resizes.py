"""Steps that change the scale."""

from typing import Any

from vizaug.interop.helpers import HELPERS
from vizaug.interop.libraries import (
    BOTH,
    CV_INTERPOLATIONS,
    NO_CUBIC,
    OTHER_CUBIC,
    flat,
    lone,
    mapped,
    solid,
    tv_interpolation,
)
from vizaug.interop.reading import Reading
from vizaug.interop.source import Call
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, NoTwinError, reads, writes
from vizaug.interop.twins.pads import pad_to
from vizaug.interop.writing import Writing
from vizaug.transforms.choices import RandomChoice
from vizaug.transforms.crops import CenterCrop
from vizaug.transforms.normalising import Normalize, ToDtype
from vizaug.transforms.resizes import RandomResizedCrop, Resize
from vizaug.transforms.zooms import (
    LetterBox,
    RandomScale,
    RandomShortestSize,
    ResizeToFit,
    ResizeToSpacing,
    ScaleJitter,
)

_MOST_LENGTHS = 32
_CV_AREA = 3
_ENDLESS = 1_000_000
_ROUNDED = "A side may come out one pixel longer or shorter."


def _centred(interpolation: str) -> str:
    return "nearest-exact" if interpolation == "nearest" else interpolation


def _tv(name: str, step: Any, out: Writing, *args: Any, **options: Any) -> Call:
    options.setdefault("antialias", step.antialias)
    out.differs(OTHER_CUBIC * (step.interpolation == "bicubic"))
    if step.interpolation != "bilinear":
        options["interpolation"] = tv_interpolation(_centred(step.interpolation))
    make = out.helper if name in HELPERS else out.call
    return out.helper("CentredMasks", make(name, *args, **options))


def albu_resize(name: str, step: Any, out: Writing, *args: Any, averages: bool, **options: Any) -> Call:
    if step.interpolation != "bilinear":
        options["interpolation"] = CV_INTERPOLATIONS[_centred(step.interpolation)]
    out.differs(OTHER_CUBIC * (step.interpolation == "bicubic"))
    if averages and not step.interpolation.startswith("nearest"):
        out.differs("It shrinks by averaging areas, which is a little sharper.")
        options["area_for_downscale"] = "image"
    return out.call(name, *args, **options, mask_interpolation=CV_INTERPOLATIONS["nearest-exact"])


def _monai_modes(step: Any, out: Writing, linear: str, nearest: str) -> tuple[str, str]:
    out.differs(NO_CUBIC * (step.interpolation == "bicubic"))
    return nearest if step.interpolation.startswith("nearest") else linear, nearest


def resize_options(other: Any, into: Reading) -> dict[str, Any]:
    """How a resize of theirs reads the image."""
    if into.library == TV:
        return {"interpolation": into.interpolation(other), "antialias": other.antialias is not False}
    averages = other.interpolation == _CV_AREA or getattr(other, "area_for_downscale", None) is not None
    into.differs("It shrinks by a bilinear filter, which is a little softer than averaging areas." * averages)
    return {"interpolation": into.interpolation(other), "antialias": averages}


def _antialias(step: Any, out: Writing, conventions: dict[str, bool]) -> bool:
    """Whether the twin should average. `conventions` are those that it can follow, with the answer."""
    if step.convention is None:
        return bool(step.antialias)
    step.skip("antialias")
    if step.convention not in conventions or step.interpolation == "nearest":
        out.differs(f"It does not give the pixels of the convention {step.convention}.")
    return conventions.get(step.convention, step.convention.endswith(("antialias", "pillow")))


@writes(TV, Resize)
def _tv_resize(step: Any, out: Writing) -> Calls:
    antialias = _antialias(step, out, {"torch": False, "torch_antialias": True})
    size = step.size and (step.size[0] if len(step.size) == 1 else flat(step.size))
    limit = {} if step.max_size is None else {"max_size": step.max_size}
    if size and limit and step.max_size <= size:  # which it refuses, and in which only the limit counts
        size = None
    return _tv("Resize", step, out, size, **limit, antialias=antialias)


@writes(ALBU, Resize)
def _albu_resize(step: Any, out: Writing) -> Calls:
    averages = _antialias(step, out, {"opencv": False})
    if step.size and len(step.size) > 1:
        return albu_resize("Resize", step, out, *flat(step.size), averages=averages)
    out.differs(_ROUNDED)
    if step.size:
        return albu_resize("SmallestMaxSize", step, out, step.size[0], averages=averages)
    return albu_resize("LongestMaxSize", step, out, step.max_size, averages=averages)


@writes(MONAI, Resize)
def _monai_resize(step: Any, out: Writing) -> Calls:
    if step.size and len(step.size) == 1:
        raise NoTwinError("Its twin cannot scale by the shorter side.")
    options: dict[str, Any] = {"mode": _monai_modes(step, out, "trilinear", "nearest-exact")}
    if _antialias(step, out, {"torch": False}) and not step.interpolation.startswith("nearest"):
        out.differs("It shrinks after a Gaussian blur, which is a little softer.")
        options["anti_aliasing"] = (True, False)
    if step.size:
        return out.call("Resized", BOTH, spatial_size=solid(step.size), **options)
    out.differs(_ROUNDED)
    return out.call("Resized", BOTH, spatial_size=step.max_size, size_mode="longest", **options)


@reads(TV, "CentredMasks")
def _read_centred(other: Any, into: Reading) -> Made:
    return into.read(other.step)


@reads(TV, "Resize")
def _read_tv_resize(other: Any, into: Reading) -> Made:
    return Resize(other.size, max_size=other.max_size, **resize_options(other, into))


@reads(ALBU, "Resize")
def _read_albu_resize(other: Any, into: Reading) -> Made:
    return Resize((other.height, other.width), **resize_options(other, into))


@writes(ALBU, ResizeToFit)
def _albu_fit(step: Any, out: Writing) -> Calls:
    height, width = flat(step.size)
    frame = {"max_size": height} if height == width else {"max_size_hw": (height or None, width or None)}
    return albu_resize(
        "SmallestMaxSize" if step.cover else "LongestMaxSize", step, out, averages=step.antialias, **frame
    )


@writes(TV, ResizeToFit)
def _tv_fit(step: Any, out: Writing) -> Calls:
    height, width = flat(step.size)
    out.differs(_ROUNDED)
    if not step.cover:
        return _tv("ScaleJitter", step, out, (width or _ENDLESS, height or _ENDLESS), scale_range=(1.0, 1.0))
    out.differs("It covers a square of the frame's longer side." * (height != width))
    return _tv("Resize", step, out, max(height, width))


@reads(ALBU, "SmallestMaxSize", "LongestMaxSize")
def _read_fit(other: Any, into: Reading) -> Made:
    if other.max_size is None:
        frames = [[side or 0 for side in other.max_size_hw]]
    else:
        frames = list(other.max_size) if isinstance(other.max_size, list | tuple) else [other.max_size]
    cover = type(other.subject).__name__ == "SmallestMaxSize"
    steps = [ResizeToFit(frame, cover=cover, **resize_options(other, into)) for frame in frames]
    return steps[0] if len(steps) == 1 else RandomChoice(steps)


@writes(TV, RandomResizedCrop)
def _tv_resized_crop(step: Any, out: Writing) -> Calls:
    return _tv("RandomResizedCrop", step, out, step.size, scale=step.scale, ratio=step.ratio)


@writes(ALBU, RandomResizedCrop)
def _albu_resized_crop(step: Any, out: Writing) -> Calls:
    options = {"scale": tuple(min(end, 1.0) for end in step.scale), "ratio": step.ratio}
    return albu_resize("RandomResizedCrop", step, out, step.size, averages=step.antialias, **options)


@reads(TV, "RandomResizedCrop")
@reads(ALBU, "RandomResizedCrop")
def _read_resized_crop(other: Any, into: Reading) -> Made:
    return RandomResizedCrop(lone(other.size), other.scale, other.ratio, **resize_options(other, into))


@writes(TV, RandomScale)
def _tv_random_scale(step: Any, out: Writing) -> Calls:
    return _tv("RandomScale", step, out, mapped(step.scale_limit, offset=1))


@writes(ALBU, RandomScale)
def _albu_random_scale(step: Any, out: Writing) -> Calls:
    return albu_resize("RandomScale", step, out, step.scale_limit, averages=step.antialias)


@reads(TV, "RandomScale")
@reads(ALBU, "RandomScale")
def _read_random_scale(other: Any, into: Reading) -> Made:
    limit = other.scale_limit if into.library == ALBU else mapped(other.scale_range, offset=-1)
    return RandomScale(limit, **resize_options(other, into))


@writes(TV, ScaleJitter)
def _tv_jitter(step: Any, out: Writing) -> Calls:
    out.differs(_ROUNDED)
    return _tv("ScaleJitter", step, out, step.target_size, scale_range=step.scale_range)


@writes(ALBU, ScaleJitter)
def _albu_jitter(step: Any, out: Writing) -> Calls:
    out.differs("It resizes twice: to the target, and then by the factor.")
    return [
        albu_resize("LongestMaxSize", step, out, max_size_hw=step.target_size[::-1], averages=step.antialias),
        albu_resize("RandomScale", step, out, mapped(step.scale_range, offset=-1), averages=step.antialias),
    ]


@reads(TV, "ScaleJitter")
def _read_jitter(other: Any, into: Reading) -> Made:
    return ScaleJitter(other.target_size, other.scale_range, **resize_options(other, into))


@writes(TV, RandomShortestSize)
def _tv_shortest(step: Any, out: Writing) -> Calls:
    return _tv("RandomShortestSize", step, out, list(step.min_size), max_size=step.max_size)


@writes(ALBU, RandomShortestSize)
def _albu_shortest(step: Any, out: Writing) -> Calls:
    out.differs(_ROUNDED)
    return albu_resize("SmallestMaxSize", step, out, list(step.min_size), averages=step.antialias)


@reads(TV, "RandomShortestSize")
def _read_shortest(other: Any, into: Reading) -> Made:
    return RandomShortestSize(other.min_size, other.max_size, **resize_options(other, into))


@reads(TV, "RandomResize")
def _read_random_resize(other: Any, into: Reading) -> Made:
    lengths = range(other.min_size, other.max_size)
    if len(lengths) > _MOST_LENGTHS:
        into.differs(f"It picks among {_MOST_LENGTHS} evenly spaced lengths.")
    count = min(len(lengths), _MOST_LENGTHS)
    picked = [lengths[place * (len(lengths) - 1) // max(count - 1, 1)] for place in range(count)]
    return RandomShortestSize(picked, **resize_options(other, into))


@writes(TV, LetterBox)
def _tv_letterbox(step: Any, out: Writing) -> Calls:
    height, width = flat(step.size)
    out.differs(_ROUNDED)
    fit = _tv("ScaleJitter", step, out, (width, height), scale_range=(1.0, 1.0))
    return [fit, pad_to((height, width), step, out)]


@writes(ALBU, LetterBox)
def _albu_letterbox(step: Any, out: Writing) -> Calls:
    fit = albu_resize("LongestMaxSize", step, out, max_size_hw=flat(step.size), averages=step.antialias)
    return [fit, pad_to(step.size, step, out)]


@writes(MONAI, ResizeToSpacing)
def _spacing(step: Any, out: Writing) -> Calls:
    out.differs("It keeps the first voxel's centre in place, not its corner, and does not antialias.")
    out.remark("It reads the spacing from a MetaTensor's affine.")
    step.skip("antialias")
    pixdim = step.spacing * 3 if len(step.spacing) == 1 else solid(step.spacing)
    return out.call("Spacingd", BOTH, pixdim=pixdim, mode=_monai_modes(step, out, "bilinear", "nearest"))


@reads(TV, "ImageClassification", "SemanticSegmentation", "ObjectDetection")
def _read_weights_preset(other: Any, into: Reading) -> Made:
    """What `weights.transforms()` returns."""
    steps: list[Any] = []
    if getattr(other, "resize_size", None):
        steps.append(Resize(other.resize_size, **resize_options(other, into)))
    if hasattr(other, "crop_size"):
        steps.append(CenterCrop(lone(other.crop_size)))
    return [*steps, Normalize(other.mean, other.std) if hasattr(other, "mean") else ToDtype("float32", True)]
