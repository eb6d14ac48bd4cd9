"""Converters for resizes."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer
from vizaug.interop.converter_utils import rescale_range, size_2d, size_3d, unwrap_single
from vizaug.interop.converters.pads import pad_to_size_call
from vizaug.interop.export_context import ExportContext
from vizaug.interop.helper_classes import HELPER_CLASSES
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, BOTH_KEYS, CV_INTERPOLATIONS, MONAI, TV, tv_interpolation
from vizaug.interop.notes import CUBIC_KERNEL_NOTE, NO_CUBIC_NOTE, NoEquivalentError
from vizaug.interop.syntax_tree import Call, Calls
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

_MAX_SIZE_CHOICES = 32  # v2.RandomResize is imported as a choice among at most so many sizes
_CV_AREA = 3  # cv2.INTER_AREA
_UNLIMITED = 1_000_000  # in place of a side that has no limit
_ROUNDING_NOTE = "A side may come out one pixel longer or shorter."


def resize_call(name: str, step: Any, ctx: ExportContext, *args: Any, **options: Any) -> Call:
    """A torchvision or Albumentations resize, with the step's interpolation and masks read at pixel centres.

    The step's `antialias` is used unless `options` has one.
    """
    antialias = options.pop("antialias", step.antialias)
    mode = "nearest-exact" if step.interpolation == "nearest" else step.interpolation
    ctx.differs(CUBIC_KERNEL_NOTE, when=mode == "bicubic")
    if ctx.library == TV:
        options["antialias"] = antialias
    if mode != "bilinear":
        options["interpolation"] = tv_interpolation(mode) if ctx.library == TV else CV_INTERPOLATIONS[mode]
    if ctx.library == TV:
        make_call = ctx.call_helper if name in HELPER_CLASSES else ctx.call
        return ctx.call_helper("CentredMasks", make_call(name, *args, **options))
    if antialias and mode != "nearest-exact":
        ctx.differs("It shrinks by averaging areas, which is a little sharper.")
        options["area_for_downscale"] = "image"
    return ctx.call(name, *args, **options, mask_interpolation=CV_INTERPOLATIONS["nearest-exact"])


def _monai_modes(step: Any, ctx: ExportContext, linear: str, nearest: str) -> tuple[str, str]:
    ctx.differs(NO_CUBIC_NOTE, when=step.interpolation == "bicubic")
    return nearest if step.interpolation.startswith("nearest") else linear, nearest


def import_resize_args(source: Any, ctx: ImportContext) -> dict[str, Any]:
    """vizaug's `interpolation` and `antialias` for another library's resize."""
    if ctx.library == TV:
        return {"interpolation": ctx.interpolation(source), "antialias": source.antialias is not False}
    use_area = source.interpolation == _CV_AREA or getattr(source, "area_for_downscale", None) is not None
    ctx.differs(
        "It shrinks by a bilinear filter, which is a little softer than averaging areas.", when=use_area
    )
    return {"interpolation": ctx.interpolation(source), "antialias": use_area}


def _resolve_antialias(step: Any, ctx: ExportContext, conventions: dict[str, bool]) -> bool:
    """Whether to antialias. `conventions` has the answer for each convention that the library matches."""
    if step.convention is None:
        return bool(step.antialias)
    step.mark_used("antialias")
    if step.convention not in conventions or step.interpolation == "nearest":
        ctx.differs(f"It does not give the pixels of the convention {step.convention}.")
    return conventions.get(step.convention, step.convention.endswith(("antialias", "pillow")))


@exporter(TV, Resize)
def _export_tv_resize(step: Any, ctx: ExportContext) -> Calls:
    antialias = _resolve_antialias(step, ctx, {"torch": False, "torch_antialias": True})
    size = step.size and (step.size[0] if len(step.size) == 1 else size_2d(step.size))
    limit = {} if step.max_size is None else {"max_size": step.max_size}
    if size and limit and step.max_size <= size:  # torchvision refuses this; only max_size matters
        size = None
    return resize_call("Resize", step, ctx, size, **limit, antialias=antialias)


@exporter(ALBU, Resize)
def _export_albu_resize(step: Any, ctx: ExportContext) -> Calls:
    antialias = _resolve_antialias(step, ctx, {"opencv": False})
    if step.size and len(step.size) > 1:
        return resize_call("Resize", step, ctx, *size_2d(step.size), antialias=antialias)
    ctx.differs(_ROUNDING_NOTE)
    if step.size:
        return resize_call("SmallestMaxSize", step, ctx, step.size[0], antialias=antialias)
    return resize_call("LongestMaxSize", step, ctx, step.max_size, antialias=antialias)


@exporter(MONAI, Resize)
def _export_monai_resize(step: Any, ctx: ExportContext) -> Calls:
    if step.size and len(step.size) == 1:
        raise NoEquivalentError("Its equivalent cannot scale by the shorter side.")
    options: dict[str, Any] = {"mode": _monai_modes(step, ctx, "trilinear", "nearest-exact")}
    if _resolve_antialias(step, ctx, {"torch": False}) and not step.interpolation.startswith("nearest"):
        ctx.differs("It shrinks after a Gaussian blur, which is a little softer.")
        options["anti_aliasing"] = (True, False)
    if step.size:
        return ctx.call("Resized", BOTH_KEYS, spatial_size=size_3d(step.size), **options)
    ctx.differs(_ROUNDING_NOTE)
    return ctx.call("Resized", BOTH_KEYS, spatial_size=step.max_size, size_mode="longest", **options)


@importer(TV, "CentredMasks")
def _import_tv_centred_masks(source: Any, ctx: ImportContext) -> ImportedSteps:
    return ctx.import_transform(source.step)


@importer(TV, "Resize")
def _import_tv_resize(source: Any, ctx: ImportContext) -> ImportedSteps:
    return Resize(source.size, max_size=source.max_size, **import_resize_args(source, ctx))


@importer(ALBU, "Resize")
def _import_albu_resize(source: Any, ctx: ImportContext) -> ImportedSteps:
    return Resize((source.height, source.width), **import_resize_args(source, ctx))


@exporter(ALBU, ResizeToFit)
def _export_albu_resize_to_fit(step: Any, ctx: ExportContext) -> Calls:
    height, width = size_2d(step.size)
    frame = {"max_size": height} if height == width else {"max_size_hw": (height or None, width or None)}
    return resize_call("SmallestMaxSize" if step.cover else "LongestMaxSize", step, ctx, **frame)


@exporter(TV, ResizeToFit)
def _export_tv_resize_to_fit(step: Any, ctx: ExportContext) -> Calls:
    height, width = size_2d(step.size)
    ctx.differs(_ROUNDING_NOTE)
    if not step.cover:
        frame = (width or _UNLIMITED, height or _UNLIMITED)
        return resize_call("ScaleJitter", step, ctx, frame, scale_range=(1.0, 1.0))
    ctx.differs("It covers a square of the frame's longer side.", when=height != width)
    return resize_call("Resize", step, ctx, max(height, width))


@importer(ALBU, "SmallestMaxSize", "LongestMaxSize")
def _import_albu_max_size(source: Any, ctx: ImportContext) -> ImportedSteps:
    if source.max_size is None:
        frames = [[side or 0 for side in source.max_size_hw]]
    else:
        frames = list(source.max_size) if isinstance(source.max_size, list | tuple) else [source.max_size]
    cover = source.class_name == "SmallestMaxSize"
    steps = [ResizeToFit(frame, cover=cover, **import_resize_args(source, ctx)) for frame in frames]
    return steps[0] if len(steps) == 1 else RandomChoice(steps)


@exporter((TV, ALBU), RandomResizedCrop)
def _export_random_resized_crop(step: Any, ctx: ExportContext) -> Calls:
    scale = step.scale if ctx.library == TV else tuple(min(end, 1.0) for end in step.scale)
    return resize_call("RandomResizedCrop", step, ctx, step.size, scale=scale, ratio=step.ratio)


@importer((TV, ALBU), "RandomResizedCrop")
def _import_random_resized_crop(source: Any, ctx: ImportContext) -> ImportedSteps:
    options = import_resize_args(source, ctx)
    return RandomResizedCrop(unwrap_single(source.size), source.scale, source.ratio, **options)


@exporter((TV, ALBU), RandomScale)
def _export_random_scale(step: Any, ctx: ExportContext) -> Calls:
    limit = rescale_range(step.scale_limit, offset=1) if ctx.library == TV else step.scale_limit
    return resize_call("RandomScale", step, ctx, limit)


@importer((TV, ALBU), "RandomScale")
def _import_random_scale(source: Any, ctx: ImportContext) -> ImportedSteps:
    limit = source.scale_limit if ctx.library == ALBU else rescale_range(source.scale_range, offset=-1)
    return RandomScale(limit, **import_resize_args(source, ctx))


@exporter((TV, ALBU), ScaleJitter)
def _export_scale_jitter(step: Any, ctx: ExportContext) -> Calls:
    if ctx.library == TV:
        ctx.differs(_ROUNDING_NOTE)
        return resize_call("ScaleJitter", step, ctx, step.target_size, scale_range=step.scale_range)
    ctx.differs("It resizes twice: to the target, and then by the factor.")
    fit = resize_call("LongestMaxSize", step, ctx, max_size_hw=step.target_size[::-1])
    return [fit, resize_call("RandomScale", step, ctx, rescale_range(step.scale_range, offset=-1))]


@importer(TV, "ScaleJitter")
def _import_tv_scale_jitter(source: Any, ctx: ImportContext) -> ImportedSteps:
    return ScaleJitter(source.target_size, source.scale_range, **import_resize_args(source, ctx))


@exporter((TV, ALBU), RandomShortestSize)
def _export_random_shortest_size(step: Any, ctx: ExportContext) -> Calls:
    if ctx.library == TV:
        return resize_call("RandomShortestSize", step, ctx, list(step.min_size), max_size=step.max_size)
    ctx.differs(_ROUNDING_NOTE)
    return resize_call("SmallestMaxSize", step, ctx, list(step.min_size))


@importer(TV, "RandomShortestSize")
def _import_tv_random_shortest_size(source: Any, ctx: ImportContext) -> ImportedSteps:
    return RandomShortestSize(source.min_size, source.max_size, **import_resize_args(source, ctx))


@importer(TV, "RandomResize")
def _import_tv_random_resize(source: Any, ctx: ImportContext) -> ImportedSteps:
    lengths = range(source.min_size, source.max_size)
    if len(lengths) > _MAX_SIZE_CHOICES:
        ctx.differs(f"It picks among {_MAX_SIZE_CHOICES} evenly spaced lengths.")
    count = min(len(lengths), _MAX_SIZE_CHOICES)
    picked = [lengths[index * (len(lengths) - 1) // max(count - 1, 1)] for index in range(count)]
    return RandomShortestSize(picked, **import_resize_args(source, ctx))


@exporter((TV, ALBU), LetterBox)
def _export_letter_box(step: Any, ctx: ExportContext) -> Calls:
    size = size_2d(step.size)
    if ctx.library == TV:
        ctx.differs(_ROUNDING_NOTE)
        fit = resize_call("ScaleJitter", step, ctx, size[::-1], scale_range=(1.0, 1.0))
    else:
        fit = resize_call("LongestMaxSize", step, ctx, max_size_hw=size)
    return [fit, pad_to_size_call(size, step, ctx)]


@exporter(MONAI, ResizeToSpacing)
def _export_monai_resize_to_spacing(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It keeps the first voxel's centre in place, not its corner, and does not antialias.")
    ctx.add_note("It reads the spacing from a MetaTensor's affine.")
    step.mark_used("antialias")
    pixdim = step.spacing * 3 if len(step.spacing) == 1 else size_3d(step.spacing)
    return ctx.call("Spacingd", BOTH_KEYS, pixdim=pixdim, mode=_monai_modes(step, ctx, "bilinear", "nearest"))


@importer(TV, "ImageClassification", "SemanticSegmentation", "ObjectDetection")
def _import_tv_weights_preset(source: Any, ctx: ImportContext) -> ImportedSteps:
    """What `weights.transforms()` returns."""
    steps: list[Any] = []
    if getattr(source, "resize_size", None):
        steps.append(Resize(source.resize_size, **import_resize_args(source, ctx)))
    if hasattr(source, "crop_size"):
        steps.append(CenterCrop(unwrap_single(source.crop_size)))
    return [
        *steps,
        Normalize(source.mean, source.std) if hasattr(source, "mean") else ToDtype("float32", True),
    ]
