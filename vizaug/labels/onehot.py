"""Class ids to one-hot planes."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from vizaug.core.devices import check_dtype_support
from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor, can_hold_id, dtype_name, view_as_signed
from vizaug.core.text import format_list
from vizaug.core.transfer import cached_constant
from vizaug.labels.class_list import all_classes

_WIDE_INTEGERS = (torch.int16, torch.int32, torch.int64)


@plain_signature
@explains_out_of_memory
@locked_on_mps
def one_hot(
    mask: Array, classes: int | Iterable[int], ignore: int | None = None, dtype: torch.dtype = torch.float32
) -> Tensor:
    """One-hot encodes a mask, with the class axis first.

    Args:
        mask: Class ids of any shape, such as (H, W).
        classes: The id of each plane in order, such as `sample.classes`, or a number n for the ids 0..n-1.
        ignore: Pixels with this id are zero in every plane.
        dtype: The planes' dtype.

    Returns:
        (K, *mask.shape), on the mask's device.

    Raises:
        InputError: If the mask holds an id that is neither a class nor ignored. On a GPU, where that check
            would block, such a pixel is zero in every plane.

    Example:
        >>> va.one_hot(torch.tensor([[0, 1, 255]]), 2, ignore=255).tolist()
        [[[1.0, 0.0, 0.0]], [[0.0, 1.0, 0.0]]]
    """
    ignored = () if ignore is None else (ignore,)
    return one_hot_batch(as_tensor(mask, "mask")[None, None], as_class_ids(classes), ignored, dtype)[0]


def as_class_ids(classes: int | Iterable[int]) -> tuple[int, ...]:
    if isinstance(classes, Mapping):
        classes = all_classes(classes)
    if hasattr(classes, "tolist"):  # such as `mask.max() + 1`, which looks iterable but is not
        classes = classes.tolist()
    if isinstance(classes, int):
        check_allocation(128 * classes, f"A list of {classes:,} classes")
    try:
        ids = tuple(map(operator.index, classes if isinstance(classes, Iterable) else range(classes)))
    except TypeError:
        raise InputError(
            f"`classes` must be a number of classes or a list of ids, not {classes!r}."
        ) from None
    if not ids:
        raise InputError("One-hot encoding needs at least one class.")
    if len(set(ids)) < len(ids):
        repeated = next(class_id for class_id in ids if ids.count(class_id) > 1)
        raise InputError(f"Class {repeated} is listed twice. Each plane needs an id of its own.")
    return ids


def one_hot_batch(masks: Tensor, ids: Sequence[int], ignored: Collection[int], dtype: torch.dtype) -> Tensor:
    """(B, 1, *size) ids to (B, K, *size) planes."""
    check_dtype_support(masks.device, dtype)
    planes = one_hot_uint8(masks, ids, dtype)
    if masks.device.type == "cpu" and (unknown := format_unknown_ids(masks, planes, ignored)):
        raise InputError(
            f"The {dtype_name(masks.dtype)} mask holds {unknown}, which none of the {len(ids)} classes "
            "has. Add to the classes, or name an id to ignore."
        )
    for plane, class_id in enumerate(ids):
        if class_id in ignored:
            planes[:, plane].zero_()
    return planes.to(dtype)


def one_hot_uint8(masks: Tensor, ids: Sequence[int], final_dtype: torch.dtype = torch.uint8) -> Tensor:
    """(B, K, *size) uint8: whether each pixel has each id. Refuses planes too large for `final_dtype`."""
    nbytes = math.prod(masks.shape[1:]) * len(ids) * final_dtype.itemsize
    check_allocation(nbytes, f"A one-hot mask of {len(ids)} planes")
    masks = _narrow_to_uint8(masks.detach())
    comparable = [class_id if can_hold_id(masks.dtype, class_id) else 0 for class_id in ids]
    column = view_as_signed(cached_constant(comparable, masks.device, masks.dtype))
    planes = masks.new_empty((len(masks), len(ids), *masks.shape[2:]), dtype=torch.uint8)
    # The CPU vectorises a comparison only when the result has the operands' dtype.
    out = planes if masks.dtype == torch.uint8 else planes.view(torch.bool)
    torch.eq(view_as_signed(masks), column.view(len(ids), *(1,) * (masks.ndim - 2)), out=out)
    for plane, class_id in enumerate(ids):
        if class_id != comparable[plane]:
            planes[:, plane].zero_()
    return planes


def format_unknown_ids(masks: Tensor, planes: Tensor, ignored: Collection[int] = ()) -> str:
    """Lists the values that are in no plane and not ignored, or returns "". Blocks on a GPU."""
    is_known = planes.amax(1, keepdim=True)
    if ignored:
        is_known |= one_hot_uint8(masks, list(ignored)).amax(1, keepdim=True)
    if is_known.numel() == 0 or is_known.is_meta or is_known.min():
        return ""
    unknown = masks.cpu().double()[is_known.cpu() == 0].unique().tolist()
    return format_list(f"{value:.10g}" for value in unknown)


def _narrow_to_uint8(masks: Tensor) -> Tensor:
    """Contiguous, and uint8, which compares fastest, if the ids are known to fit without blocking."""
    if masks.dtype == torch.bool:
        masks = masks.view(torch.uint8)
    elif masks.dtype in _WIDE_INTEGERS and masks.device.type == "cpu" and masks.numel():
        lowest, highest = masks.aminmax()
        if lowest >= 0 and highest <= 255:
            masks = masks.to(torch.uint8)
    return masks.contiguous()
