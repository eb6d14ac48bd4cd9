"""Imports torchvision and Albumentations pipelines as vizaug steps."""

import warnings
from typing import Any, NamedTuple

from torch.nn import Sequential

import vizaug.interop.converters  # noqa: F401  # fills the registry
from vizaug.core.errors import InputError
from vizaug.interop.converter_registry import IMPORTERS
from vizaug.interop.import_context import ImportContext, detect_library
from vizaug.interop.libraries import ALBU, TV
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform


class ImportedPipeline(NamedTuple):
    pipeline: Compose
    notes: tuple[str, ...]  # what was lost, then what differs; each starts with the transform's name


def from_torchvision(pipeline: Any) -> Compose:
    """Converts a torchvision transform or pipeline to vizaug steps.

    One warning lists all that was left out or behaves differently. Without a warning, the steps draw from
    the same distributions and give the same images, up to rounding, though a seed gives other draws.

    Args:
        pipeline: A v2 or v1 transform or `Compose`, a list or `nn.Sequential` of them, the result of
            `weights.transforms()`, or a preset of torchvision's reference training scripts.

    Returns:
        A `Compose`, which takes (C, H, W) tensors or a `Sample`, and no Pillow images. Its `mask_fill` is
        the first mask fill that is not 0.

    Example:
        >>> from torchvision.transforms import v2
        >>> pipe = va.from_torchvision(v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]))
        >>> pipe(torch.rand(3, 300, 400)).shape
        torch.Size([3, 224, 224])
    """
    return _import_and_warn(pipeline, TV)


def from_albumentations(pipeline: Any) -> Compose:
    """Converts an Albumentations transform or pipeline to vizaug steps.

    One warning lists all that was left out or behaves differently, as in `from_torchvision`.

    Args:
        pipeline: A transform, a list of them, or an `A.Compose`, whose `bbox_params` become a last
            `SanitizeBoundingBoxes`.

    Returns:
        A `Compose`, which takes (C, H, W) tensors as `pipe(image, mask)` or a `Sample`, and no `image=`
        keyword. Its `mask_fill` is the first `fill_mask` that is not 0.

    Example:
        >>> import albumentations as A
        >>> pipe = va.from_albumentations(A.Compose([A.RandomCrop(64, 64), A.HorizontalFlip()]))
        >>> [type(step).__name__ for step in pipe.transforms]
        ['RandomCrop', 'RandomHorizontalFlip']
    """
    return _import_and_warn(pipeline, ALBU)


def import_pipeline(pipeline: Any) -> ImportedPipeline:
    """Converts a vizaug, torchvision or Albumentations pipeline, and returns notes instead of warning."""
    if isinstance(pipeline, Transform):
        return ImportedPipeline(pipeline if isinstance(pipeline, Compose) else Compose([pipeline]), ())
    library, sources = _unpack(pipeline)
    if library is None:
        raise InputError(
            f"A {type(pipeline).__name__} is not a pipeline of vizaug, torchvision or Albumentations. "
            "Pass a Compose, or one transform."
        )
    ctx = ImportContext(library, IMPORTERS)
    steps = ctx.steps(sources)
    pipe = steps[0] if len(steps) == 1 and isinstance(steps[0], Compose) else Compose(steps)
    if (mask_fill := ctx.resolve_mask_fill()) is not None:
        pipe = pipe.replace(mask_fill=mask_fill)
    if ctx.value_range is not None:
        pipe = pipe.replace(value_range=ctx.value_range)
    return ImportedPipeline(pipe, tuple(dict.fromkeys(ctx.losses + ctx.differences)))


def _unpack(pipeline: Any) -> tuple[str | None, list[Any]]:
    """The library and the transforms of a pipeline, list, `nn.Sequential`, or preset that holds a Compose."""
    if library := detect_library(pipeline):
        return library, [pipeline]
    if library := detect_library(inner := getattr(pipeline, "transforms", None)):
        return library, [inner]
    sources = list(pipeline) if isinstance(pipeline, list | tuple | Sequential) else []
    return next(filter(None, map(detect_library, sources)), None), sources


def _import_and_warn(pipeline: Any, library: str) -> Compose:
    if (actual := _unpack(pipeline)[0]) != library:
        advice = f"Use from_{actual}." if actual else "Pass a Compose of that library, or one transform."
        raise InputError(f"from_{library}: A {type(pipeline).__name__} is not from {library}. {advice}")
    steps, notes = import_pipeline(pipeline)
    if notes:
        heading = f"Not everything came over from {library} unchanged:"
        warnings.warn("\n  ".join([heading, *notes]), stacklevel=3)
    return steps
