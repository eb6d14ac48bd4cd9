"""Where geometry becomes pixels: every fused stage of a pipeline is resampled through this module.

`resample_plan` has turned each sample's moves into a plan. Axis-aligned plans go to `resample_separable`,
and all others to `resample_grid`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor

from vizaug.core.borders import FillValues
from vizaug.core.move import Interpolation
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.resample_grid import GridResampler
from vizaug.ops.resample_plan import GridPlan, ResamplePlan, SeparablePlan
from vizaug.ops.resample_separable import prepare_separable

# (images, fill) to the resampled images.
ResampleFn = Callable[[Tensor, FillValues], Tensor]
# (a tensor's dtype, interpolation, antialias) to a ResampleFn. Called once for images and once for masks.
Resampler = Callable[[torch.dtype, Interpolation, bool], ResampleFn]


def prepare_resampler(
    plans: Sequence[ResamplePlan], transfer: TransferBuffer, dtype: torch.dtype
) -> Resampler:
    """Returns a `Resampler` for B samples whose plans have equal keys. `dtype` is the images'."""
    if isinstance(plans[0], GridPlan):
        return GridResampler(cast("Sequence[GridPlan]", plans), transfer, dtype)
    return partial(prepare_separable, cast("Sequence[SeparablePlan]", plans), transfer)
