"""Steps that change the scale."""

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
)
from vizaug.interop.converter_utils import (
    BOTH_KEYS,
    CUBIC_KERNEL_NOTE,
    CV_INTERPOLATIONS,
    NO_CUBIC_NOTE,
    rescale_range,
    size_2d,
    size_3d,
    tv_interpolation,
    unwrap_single,
)
from vizaug.interop.converters.pads import pad_to_size_call
from vizaug.interop.export_context import ExportContext
from vizaug.interop.helper_classes import HELPER_CLASSES
from vizaug.interop.import_context import ImportContext
from vizaug.interop.syntax_tree import Call
from vizaug.transforms.choice.containers import RandomChoice
from vizaug.transforms.crop_and_pad.crops import CenterCrop
from vizaug.transforms.normalise import Normalize, ToDtype
from vizaug.transforms.resize.by_scale import (
    LetterBox,
    RandomScale,
    RandomShortestSize,
    ResizeToFit,
    ResizeToSpacing,
    ScaleJitter,
)
from vizaug.transforms.resize.to_size import RandomResizedCrop, Resize

_MOST_LENGTHS = 32
_CV_AREA = 3
_ENDLESS = 1_000_000
_ROUNDED = "A side may come out one pixel longer or shorter."


def _centred(interpolation: str) -> str:
    return "nearest-exact" if interpolation == "nearest" else interpolation


def _tv(name: str, step: Any, out: ExportContext, *args: Any, **options: Any) -> Call:
    options.setdefault("antialias", step.antialias)
    out.differs(CUBIC_KERNEL_NOTE * (step.interpolation == "bicubic"))
    if step.interpolation != "bilinear":
        options["interpolation"] = tv_interpolation(_centred(step.interpolation))
    make = out.call_helper if name in HELPER_CLASSES else out.call
    return out.call_helper("CentredMasks", make(name, *args, **options))


def albu_resize_call(
    name: str, step: Any, out: ExportContext, *args: Any, use_area: bool, **options: Any
) -> Call:
    if step.interpolation != "bilinear":
        options["interpolation"] = CV_INTERPOLATIONS[_centred(step.interpolation)]
    out.differs(CUBIC_KERNEL_NOTE * (step.interpolation == "bicubic"))
    if use_area and not step.interpolation.startswith("nearest"):
        out.differs("It shrinks by averaging areas, which is a little sharper.")
        options["area_for_downscale"] = "image"
    return out.call(name, *args, **options, mask_interpolation=CV_INTERPOLATIONS["nearest-exact"])


def _monai_modes(step: Any, out: ExportContext, linear: str, nearest: str) -> tuple[str, str]:
    out.differs(NO_CUBIC_NOTE * (step.interpolation == "bicubic"))
    return nearest if step.interpolation.startswith("nearest") else linear, nearest


def import_resize_args(other: Any, into: ImportContext) -> dict[str, Any]:
    """How a resize of theirs reads the image."""
    if into.library == TV:
        return {"interpolation": into.interpolation(other), "antialias": other.antialias is not False}
    use_area = other.interpolation == _CV_AREA or getattr(other, "area_for_downscale", None) is not None
    into.differs("It shrinks by a bilinear filter, which is a little softer than averaging areas." * use_area)
    return {"interpolation": into.interpolation(other), "antialias": use_area}


def _antialias(step: Any, out: ExportContext, conventions: dict[str, bool]) -> bool:
    """Whether the twin should average. `conventions` are those that it can follow, with the answer."""
    if step.convention is None:
        return bool(step.antialias)
    step.mark_used("antialias")
    if step.convention not in conventions or step.interpolation == "nearest":
        out.differs(f"It does not give the pixels of the convention {step.convention}.")
    return conventions.get(step.convention, step.convention.endswith(("antialias", "pillow")))


@exporter(TV, Resize)
def _tv_resize(step: Any, out: ExportContext) -> Calls:
    antialias = _antialias(step, out, {"torch": False, "torch_antialias": True})
    size = step.size and (step.size[0] if len(step.size) == 1 else size_2d(step.size))
    limit = {} if step.max_size is None else {"max_size": step.max_size}
    if size and limit and step.max_size <= size:  # which it refuses, and in which only the limit counts
        size = None
    return _tv("Resize", step, out, size, **limit, antialias=antialias)


@exporter(ALBU, Resize)
def _albu_resize(step: Any, out: ExportContext) -> Calls:
    use_area = _antialias(step, out, {"opencv": False})
    if step.size and len(step.size) > 1:
        return albu_resize_call("Resize", step, out, *size_2d(step.size), use_area=use_area)
    out.differs(_ROUNDED)
    if step.size:
        return albu_resize_call("SmallestMaxSize", step, out, step.size[0], use_area=use_area)
    return albu_resize_call("LongestMaxSize", step, out, step.max_size, use_area=use_area)


@exporter(MONAI, Resize)
def _monai_resize(step: Any, out: ExportContext) -> Calls:
    if step.size and len(step.size) == 1:
        raise NoEquivalentError("Its twin cannot scale by the shorter side.")
    options: dict[str, Any] = {"mode": _monai_modes(step, out, "trilinear", "nearest-exact")}
    if _antialias(step, out, {"torch": False}) and not step.interpolation.startswith("nearest"):
        out.differs("It shrinks after a Gaussian blur, which is a little softer.")
        options["anti_aliasing"] = (True, False)
    if step.size:
        return out.call("Resized", BOTH_KEYS, spatial_size=size_3d(step.size), **options)
    out.differs(_ROUNDED)
    return out.call("Resized", BOTH_KEYS, spatial_size=step.max_size, size_mode="longest", **options)


@importer(TV, "CentredMasks")
def _read_centred(other: Any, into: ImportContext) -> ImportedSteps:
    return into.read(other.step)


@importer(TV, "Resize")
def _read_tv_resize(other: Any, into: ImportContext) -> ImportedSteps:
    return Resize(other.size, max_size=other.max_size, **import_resize_args(other, into))


@importer(ALBU, "Resize")
def _read_albu_resize(other: Any, into: ImportContext) -> ImportedSteps:
    return Resize((other.height, other.width), **import_resize_args(other, into))


@exporter(ALBU, ResizeToFit)
def _albu_fit(step: Any, out: ExportContext) -> Calls:
    height, width = size_2d(step.size)
    frame = {"max_size": height} if height == width else {"max_size_hw": (height or None, width or None)}
    return albu_resize_call(
        "SmallestMaxSize" if step.cover else "LongestMaxSize", step, out, use_area=step.antialias, **frame
    )


@exporter(TV, ResizeToFit)
def _tv_fit(step: Any, out: ExportContext) -> Calls:
    height, width = size_2d(step.size)
    out.differs(_ROUNDED)
    if not step.cover:
        return _tv("ScaleJitter", step, out, (width or _ENDLESS, height or _ENDLESS), scale_range=(1.0, 1.0))
    out.differs("It covers a square of the frame's longer side." * (height != width))
    return _tv("Resize", step, out, max(height, width))


@importer(ALBU, "SmallestMaxSize", "LongestMaxSize")
def _read_fit(other: Any, into: ImportContext) -> ImportedSteps:
    if other.max_size is None:
        frames = [[side or 0 for side in other.max_size_hw]]
    else:
        frames = list(other.max_size) if isinstance(other.max_size, list | tuple) else [other.max_size]
    cover = type(other.wrapped).__name__ == "SmallestMaxSize"
    steps = [ResizeToFit(frame, cover=cover, **import_resize_args(other, into)) for frame in frames]
    return steps[0] if len(steps) == 1 else RandomChoice(steps)


@exporter(TV, RandomResizedCrop)
def _tv_resized_crop(step: Any, out: ExportContext) -> Calls:
    return _tv("RandomResizedCrop", step, out, step.size, scale=step.scale, ratio=step.ratio)


@exporter(ALBU, RandomResizedCrop)
def _albu_resized_crop(step: Any, out: ExportContext) -> Calls:
    options = {"scale": tuple(min(end, 1.0) for end in step.scale), "ratio": step.ratio}
    return albu_resize_call("RandomResizedCrop", step, out, step.size, use_area=step.antialias, **options)


@importer(TV, "RandomResizedCrop")
@importer(ALBU, "RandomResizedCrop")
def _read_resized_crop(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomResizedCrop(
        unwrap_single(other.size), other.scale, other.ratio, **import_resize_args(other, into)
    )


@exporter(TV, RandomScale)
def _tv_random_scale(step: Any, out: ExportContext) -> Calls:
    return _tv("RandomScale", step, out, rescale_range(step.scale_limit, offset=1))


@exporter(ALBU, RandomScale)
def _albu_random_scale(step: Any, out: ExportContext) -> Calls:
    return albu_resize_call("RandomScale", step, out, step.scale_limit, use_area=step.antialias)


@importer(TV, "RandomScale")
@importer(ALBU, "RandomScale")
def _read_random_scale(other: Any, into: ImportContext) -> ImportedSteps:
    limit = other.scale_limit if into.library == ALBU else rescale_range(other.scale_range, offset=-1)
    return RandomScale(limit, **import_resize_args(other, into))


@exporter(TV, ScaleJitter)
def _tv_jitter(step: Any, out: ExportContext) -> Calls:
    out.differs(_ROUNDED)
    return _tv("ScaleJitter", step, out, step.target_size, scale_range=step.scale_range)


@exporter(ALBU, ScaleJitter)
def _albu_jitter(step: Any, out: ExportContext) -> Calls:
    out.differs("It resizes twice: to the target, and then by the factor.")
    return [
        albu_resize_call(
            "LongestMaxSize", step, out, max_size_hw=step.target_size[::-1], use_area=step.antialias
        ),
        albu_resize_call(
            "RandomScale", step, out, rescale_range(step.scale_range, offset=-1), use_area=step.antialias
        ),
    ]


@importer(TV, "ScaleJitter")
def _read_jitter(other: Any, into: ImportContext) -> ImportedSteps:
    return ScaleJitter(other.target_size, other.scale_range, **import_resize_args(other, into))


@exporter(TV, RandomShortestSize)
def _tv_shortest(step: Any, out: ExportContext) -> Calls:
    return _tv("RandomShortestSize", step, out, list(step.min_size), max_size=step.max_size)


@exporter(ALBU, RandomShortestSize)
def _albu_shortest(step: Any, out: ExportContext) -> Calls:
    out.differs(_ROUNDED)
    return albu_resize_call("SmallestMaxSize", step, out, list(step.min_size), use_area=step.antialias)


@importer(TV, "RandomShortestSize")
def _read_shortest(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomShortestSize(other.min_size, other.max_size, **import_resize_args(other, into))


@importer(TV, "RandomResize")
def _read_random_resize(other: Any, into: ImportContext) -> ImportedSteps:
    lengths = range(other.min_size, other.max_size)
    if len(lengths) > _MOST_LENGTHS:
        into.differs(f"It picks among {_MOST_LENGTHS} evenly spaced lengths.")
    count = min(len(lengths), _MOST_LENGTHS)
    picked = [lengths[place * (len(lengths) - 1) // max(count - 1, 1)] for place in range(count)]
    return RandomShortestSize(picked, **import_resize_args(other, into))


@exporter(TV, LetterBox)
def _tv_letterbox(step: Any, out: ExportContext) -> Calls:
    height, width = size_2d(step.size)
    out.differs(_ROUNDED)
    fit = _tv("ScaleJitter", step, out, (width, height), scale_range=(1.0, 1.0))
    return [fit, pad_to_size_call((height, width), step, out)]


@exporter(ALBU, LetterBox)
def _albu_letterbox(step: Any, out: ExportContext) -> Calls:
    fit = albu_resize_call(
        "LongestMaxSize", step, out, max_size_hw=size_2d(step.size), use_area=step.antialias
    )
    return [fit, pad_to_size_call(step.size, step, out)]


@exporter(MONAI, ResizeToSpacing)
def _spacing(step: Any, out: ExportContext) -> Calls:
    out.differs("It keeps the first voxel's centre in place, not its corner, and does not antialias.")
    out.add_note("It reads the spacing from a MetaTensor's affine.")
    step.mark_used("antialias")
    pixdim = step.spacing * 3 if len(step.spacing) == 1 else size_3d(step.spacing)
    return out.call("Spacingd", BOTH_KEYS, pixdim=pixdim, mode=_monai_modes(step, out, "bilinear", "nearest"))


@importer(TV, "ImageClassification", "SemanticSegmentation", "ObjectDetection")
def _read_weights_preset(other: Any, into: ImportContext) -> ImportedSteps:
    """What `weights.transforms()` returns."""
    steps: list[Any] = []
    if getattr(other, "resize_size", None):
        steps.append(Resize(other.resize_size, **import_resize_args(other, into)))
    if hasattr(other, "crop_size"):
        steps.append(CenterCrop(unwrap_single(other.crop_size)))
    return [*steps, Normalize(other.mean, other.std) if hasattr(other, "mean") else ToDtype("float32", True)]
