"""Which keys of its dictionary a MONAI pipeline takes for images, and which for masks."""

import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

_MASK_WORDS = re.compile(r"lab|lbl|mask|msk|seg|target|truth|annot|(?<![a-z])(gt|y)(?![a-z])", re.IGNORECASE)
_IMAGE_WORDS = re.compile(r"image|img", re.IGNORECASE)


class MonaiKeys(NamedTuple):
    """The first image and the first mask are followed. Further keys get copies of them."""

    images: tuple[Hashable, ...]
    masks: tuple[Hashable, ...]
    concatenated: tuple[Hashable, ...]  # where a step concatenates images, which are followed from then on


def infer_keys(pipeline: Any) -> MonaiKeys:
    steps = list(_steps(pipeline))
    named: dict[Hashable, bool] = {}  # whether some step cannot run without it
    made: dict[Hashable, Any] = {}
    for step in steps:
        for key in (*_listed(step, "keys"), *_listed(step, "label_key"), *_listed(step, "source_key")):
            if key not in made:
                named[key] = named.get(key, False) or not getattr(step, "allow_missing_keys", False)
        for key in (*_listed(step, "names"), *_listed(step, "name")):
            if key not in named:
                made[key] = step

    masks = [key for step in steps for key in _listed(step, "label_key") if key in named]
    masks += [key for key in named if _MASK_WORDS.search(str(key))]
    if not masks and len(named) > 1:
        masks = _unnamed_mask(steps, [key for key in named if not _IMAGE_WORDS.search(str(key))])
    images = [key for key in named if key not in masks]
    images.sort(key=lambda key: key != "image")
    masks.sort(key=lambda key: key != "label")

    def given(keys: list[Hashable], default: str) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys([*(keys[:1] or [default]), *(key for key in keys if named[key])]))

    concatenated = [
        key for key, step in made.items() if hasattr(step, "dim") and set(_listed(step, "keys")) <= {*images}
    ]
    return MonaiKeys(given(images, "image"), given(masks, "label"), tuple(concatenated))


def _unnamed_mask(steps: list[Any], keys: list[Hashable]) -> list[Hashable]:
    """Where no name tells, the key that the fewest steps take, since intensity steps leave the mask out."""
    uses = {key: sum(key in _listed(step, "keys") for step in steps) for key in reversed(keys)}
    return sorted(uses, key=uses.__getitem__)[:1]


def _steps(step: Any) -> Iterator[Any]:
    yield step
    for child in getattr(step, "transforms", ()):
        yield from _steps(child)


def _listed(step: Any, attribute: str) -> tuple[Hashable, ...]:
    value = getattr(step, attribute, None)
    return (value,) if isinstance(value, str) else value if isinstance(value, tuple) else ()
