"""Replaces class ids by others."""

from collections.abc import Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import can_hold_id, dtype_name, view_as_dtype, view_as_signed
from vizaug.core.transfer import cached_constant


def remap_ids(ids: Tensor, mapping: Mapping[int, int]) -> Tensor:
    """`ids` with every key of `mapping` replaced by its value, in the same dtype."""
    mapping = {old: new for old, new in mapping.items() if can_hold_id(ids.dtype, old)}
    for new in mapping.values():
        if not can_hold_id(ids.dtype, new):
            raise InputError(
                f"A {dtype_name(ids.dtype)} mask cannot hold the id {new}. Give it a wider dtype first."
            )
    if ids.dtype == torch.uint8:
        table = cached_constant([mapping.get(old, old) for old in range(256)], ids.device, ids.dtype)
        return table.index_select(0, ids.flatten().int()).view(ids.shape)
    result = signed = view_as_signed(ids)
    for old, new in view_as_signed(cached_constant(list(mapping.items()), ids.device, ids.dtype)):
        result = torch.where(signed == old, new, result)
    return view_as_dtype(result, ids.dtype)
