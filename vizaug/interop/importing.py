"""Other libraries' pipeline objects as editable steps."""

import warnings
from typing import Any, NamedTuple

from torch.nn import Sequential

import vizaug.interop.twins  # noqa: F401  # fills the table
from vizaug.core.errors import InputError
from vizaug.interop.reading import Reading, library_of
from vizaug.interop.table import ALBU, TV
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform


class Imported(NamedTuple):
    pipeline: Compose
    notes: tuple[str, ...]  # what was lost, then what differs; each starts with the transform's name


def from_torchvision(pipeline: Any) -> Compose:
    """A torchvision transform or pipeline, v2 or v1, as steps. A warning names what is lost or changed."""
    return _with_warning(pipeline, TV)


def from_albumentations(pipeline: Any) -> Compose:
    """An Albumentations transform or pipeline as steps. A warning names what is lost or changed."""
    return _with_warning(pipeline, ALBU)


def import_pipeline(pipeline: Any) -> Imported:
    """A pipeline of vizaug, torchvision or Albumentations as a Compose. It gives notes, and no warning."""
    if isinstance(pipeline, Transform):
        return Imported(pipeline if isinstance(pipeline, Compose) else Compose([pipeline]), ())
    library, parts = _opened(pipeline)
    if library is None:
        raise InputError(
            f"A {type(pipeline).__name__} is not a pipeline of vizaug, torchvision or Albumentations. "
            "Pass a Compose, or one transform."
        )
    reading = Reading(library)
    steps = reading.steps(parts)
    whole = steps[0] if len(steps) == 1 and isinstance(steps[0], Compose) else Compose(steps)
    if (mask_fill := reading.settle_mask_fill()) is not None:
        whole = whole.replace(mask_fill=mask_fill)
    if reading.value_range is not None:
        whole = whole.replace(value_range=reading.value_range)
    return Imported(whole, tuple(dict.fromkeys(reading.losses + reading.differences)))


def _opened(pipeline: Any) -> tuple[str | None, list[Any]]:
    """The library, and the transforms: also of a list, an `nn.Sequential`, or a preset around a Compose."""
    if library := library_of(pipeline):
        return library, [pipeline]
    if library := library_of(inner := getattr(pipeline, "transforms", None)):
        return library, [inner]
    parts = list(pipeline) if isinstance(pipeline, list | tuple | Sequential) else []
    return next(filter(None, map(library_of, parts)), None), parts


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
