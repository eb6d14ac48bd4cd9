"""Chooses the mask's value in padding, when neither `mask_fill` nor the sample's `ignore` gives one."""

import re
from collections.abc import Container, Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import can_hold_id, default_range, dtype_name, view_as_dtype, view_as_signed

_BACKGROUND = re.compile(r"back[ _-]?ground|^[\W_]*(bg|void|unlabell?ed)[\W_]*$", re.IGNORECASE)


def is_background_name(name: object) -> bool:
    return _BACKGROUND.search(str(name)) is not None


def zero_is_a_real_class(classes: Mapping[int, str]) -> bool:
    """Whether the class list gives id 0 to something other than the background, such as "road"."""
    return 0 in classes and not is_background_name(classes[0])


def find_unused_id(classes: Container[int], dtype: torch.dtype) -> int:
    """An id that is not a class and fits a mask of `dtype`: the customary 255 if possible."""
    for class_id in (255, -1, int(default_range(dtype)[1]), *range(254, 0, -1)):
        if can_hold_id(dtype, class_id) and class_id not in classes:
            return class_id
    raise InputError(
        f"Padding needs an id that is no class, and a {dtype_name(dtype)} mask has none left. Give the mask "
        "a wider dtype, or name the class that padding takes with `mask_fill`."
    )


def rewrite_ignore_ids(mask: Tensor, ignore_ids: list[int]) -> tuple[Tensor, int | None]:
    """The mask with its earlier ignore ids turned into the last one that it can hold, and that id."""
    ignore_ids = [ignore_id for ignore_id in ignore_ids if can_hold_id(mask.dtype, ignore_id)]
    for ignore_id in set(ignore_ids) - set(ignore_ids[-1:]):
        old, new = view_as_signed(torch.tensor([ignore_id, ignore_ids[-1]], dtype=mask.dtype)).tolist()
        mask = view_as_dtype(view_as_signed(mask).masked_fill(view_as_signed(mask) == old, new), mask.dtype)
    return mask, ignore_ids[-1] if ignore_ids else None
