"""The one resample behind all geometry."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor

from vizaug.core.borders import FillValues
from vizaug.core.move import Interpolation
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.resample_grid import GridResampler
from vizaug.ops.resample_plan import GridPlan, SeparablePlan
from vizaug.ops.resample_separable import prepare_separable

# (images, fill) to the resampled images.
ResampleFn = Callable[[Tensor, FillValues], Tensor]
# (a tensor's dtype, interpolation, antialias) to the way to read it. Its tables go into the parcel.
Resampler = Callable[[torch.dtype, Interpolation, bool], ResampleFn]


def prepare_resampler(
    plans: Sequence[SeparablePlan | GridPlan], transfer: TransferBuffer, dtype: torch.dtype
) -> Resampler:
    """For any number of (B, C, *size) tensors along B routes of one kind. `dtype` is the image's."""
    if isinstance(plans[0], GridPlan):
        return GridResampler(cast("Sequence[GridPlan]", plans), transfer, dtype)
    return partial(prepare_separable, cast("Sequence[SeparablePlan]", plans), transfer)
