"""Which keys of its dictionary a MONAI pipeline takes for images, and which for masks."""

import re
from collections.abc import Container, Hashable, Iterator
from typing import Any, NamedTuple

_MASK_WORDS = re.compile(r"lab|lbl|mask|msk|seg|target|truth|annot|(?<![a-z])(gt|y)(?![a-z])", re.IGNORECASE)
_IMAGE_WORDS = re.compile(r"image|img", re.IGNORECASE)


class MonaiKeys(NamedTuple):
    """The audit follows the first image and the first mask. Further keys get extras, or else copies."""

    images: tuple[Hashable, ...]
    masks: tuple[Hashable, ...]
    concatenated: tuple[Hashable, ...]  # keys of concatenated images, followed once they exist
    named: tuple[Hashable, ...]  # all keys that steps take from the input


def is_mask_key(key: Hashable) -> bool:
    return bool(_MASK_WORDS.search(str(key)))


def infer_keys(pipeline: Any, extras: Container[Hashable] = ()) -> MonaiKeys:
    """`extras` are keys that are known to be neither the image nor the mask."""
    steps = list(_walk_steps(pipeline))
    input_keys: dict[Hashable, bool] = {}  # each input key, and whether some step requires it
    created_keys: dict[Hashable, Any] = {}
    for step in steps:
        for key in (*_keys_in(step, "keys"), *_keys_in(step, "label_key"), *_keys_in(step, "source_key")):
            if key not in created_keys:
                input_keys[key] = input_keys.get(key, False) or not getattr(step, "allow_missing_keys", False)
        for key in (*_keys_in(step, "names"), *_keys_in(step, "name")):
            if key not in input_keys:
                created_keys[key] = step

    named = tuple(input_keys)
    input_keys = {key: is_required for key, is_required in input_keys.items() if key not in extras}
    masks = [key for step in steps for key in _keys_in(step, "label_key") if key in input_keys]
    masks += [key for key in input_keys if is_mask_key(key)]
    if not masks and len(input_keys) > 1:
        masks = _guess_mask_key(steps, [key for key in input_keys if not _IMAGE_WORDS.search(str(key))])
    images = [key for key in input_keys if key not in masks]
    images.sort(key=lambda key: key != "image")
    masks.sort(key=lambda key: key != "label")

    def keys_to_pass(keys: list[Hashable], default: str) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys([*(keys[:1] or [default]), *(key for key in keys if input_keys[key])]))

    joins = {key: _keys_in(step, "keys") for key, step in created_keys.items() if hasattr(step, "dim")}
    concatenated = [key for key, parts in joins.items() if set(parts) <= {*images}]
    return MonaiKeys(keys_to_pass(images, "image"), keys_to_pass(masks, "label"), tuple(concatenated), named)


def _guess_mask_key(steps: list[Any], keys: list[Hashable]) -> list[Hashable]:
    """If no key sounds like a mask: the one that the fewest steps take, since intensity steps skip it."""
    uses = {key: sum(key in _keys_in(step, "keys") for step in steps) for key in reversed(keys)}
    return sorted(uses, key=uses.__getitem__)[:1]


def _walk_steps(step: Any) -> Iterator[Any]:
    yield step
    for child in getattr(step, "transforms", ()):
        yield from _walk_steps(child)


def _keys_in(step: Any, attribute: str) -> tuple[Hashable, ...]:
    value = getattr(step, attribute, None)
    return (value,) if isinstance(value, str) else value if isinstance(value, tuple) else ()
