"""Other libraries' pipeline objects as editable steps."""

import warnings
from typing import Any, NamedTuple

from torch.nn import Sequential

import vizaug.interop.converters  # noqa: F401  # fills the table
from vizaug.core.errors import InputError
from vizaug.interop.converter_registry import ALBU, TV
from vizaug.interop.import_context import ImportContext, detect_library
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform


class ImportedPipeline(NamedTuple):
    pipeline: Compose
    notes: tuple[str, ...]  # what was lost, then what differs; each starts with the transform's name


def from_torchvision(pipeline: Any) -> Compose:
    """A torchvision transform or pipeline, v2 or v1, as steps. A warning names what is lost or changed."""
    return _with_warning(pipeline, TV)


def from_albumentations(pipeline: Any) -> Compose:
    """An Albumentations transform or pipeline as steps. A warning names what is lost or changed."""
    return _with_warning(pipeline, ALBU)


def import_pipeline(pipeline: Any) -> ImportedPipeline:
    """A pipeline of vizaug, torchvision or Albumentations as a Compose. It gives notes, and no warning."""
    if isinstance(pipeline, Transform):
        return ImportedPipeline(pipeline if isinstance(pipeline, Compose) else Compose([pipeline]), ())
    library, parts = _opened(pipeline)
    if library is None:
        raise InputError(
            f"A {type(pipeline).__name__} is not a pipeline of vizaug, torchvision or Albumentations. "
            "Pass a Compose, or one transform."
        )
    reading = ImportContext(library)
    steps = reading.steps(parts)
    whole = steps[0] if len(steps) == 1 and isinstance(steps[0], Compose) else Compose(steps)
    if (mask_fill := reading.resolve_mask_fill()) is not None:
        whole = whole.replace(mask_fill=mask_fill)
    if reading.value_range is not None:
        whole = whole.replace(value_range=reading.value_range)
    return ImportedPipeline(whole, tuple(dict.fromkeys(reading.losses + reading.differences)))


def _opened(pipeline: Any) -> tuple[str | None, list[Any]]:
    """The library, and the transforms: also of a list, an `nn.Sequential`, or a preset around a Compose."""
    if library := detect_library(pipeline):
        return library, [pipeline]
    if library := detect_library(inner := getattr(pipeline, "transforms", None)):
        return library, [inner]
    parts = list(pipeline) if isinstance(pipeline, list | tuple | Sequential) else []
    return next(filter(None, map(detect_library, parts)), None), parts


def _with_warning(pipeline: Any, library: str) -> Compose:
    if (found := _opened(pipeline)[0]) != library:
        way_out = f"Use from_{found}." if found else "Pass a Compose of that library, or one transform."
        raise InputError(f"from_{library}: A {type(pipeline).__name__} is not from {library}. {way_out}")
    steps, notes = import_pipeline(pipeline)
    if notes:
        warnings.warn(
            "\n  ".join([f"Not everything came over from {library} unchanged:", *notes]), stacklevel=3
        )
    return steps
