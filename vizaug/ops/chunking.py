"""Work on a few rows at a time."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_STRIP = 2**18  # values of one sample


def map_row_chunks(
    work: Callable[[Tensor], Tensor],
    images: Tensor,
    *,
    overlap: int = 0,
    finer: int = 1,
    always: bool = False,
) -> Tensor:
    """`work(images)`, for work in which a row of the result reads only that row and the next `overlap`.

    On the CPU a large temporary is often new pages, which cost more than the arithmetic, while small ones are
    reused. Work with many of them takes strips that are `finer` by a factor. Other devices take the images
    whole, unless they are `always` cut to save memory.
    """
    side = images.shape[2] - overlap
    count = min(round(math.prod(images.shape[1:]) * finer / _STRIP), side // max(2 * overlap, 1))
    if count <= 1 or not (always or images.is_cpu):
        return work(images)
    rows = math.ceil(side / count)
    return torch.cat(
        [work(images[:, :, start : start + rows + overlap]) for start in range(0, side, rows)], 2
    )
