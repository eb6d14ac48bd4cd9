"""The one resample behind all geometry."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor

from vizaug.core.borders import FillValues
from vizaug.core.move import Interpolation
from vizaug.core.uploads import Parcel
from vizaug.ops.dense import DenseReader
from vizaug.ops.routes import Dense, Separable
from vizaug.ops.separable import separable_reading

# (images, fill) to the resampled images.
Read = Callable[[Tensor, FillValues], Tensor]
# (a tensor's dtype, interpolation, antialias) to the way to read it. Its tables go into the parcel.
Reader = Callable[[torch.dtype, Interpolation, bool], Read]


def reader(routes: Sequence[Separable | Dense], parcel: Parcel, dtype: torch.dtype) -> Reader:
    """For any number of (B, C, *size) tensors along B routes of one kind. `dtype` is the image's."""
    if isinstance(routes[0], Dense):
        return DenseReader(cast("Sequence[Dense]", routes), parcel, dtype)
    return partial(separable_reading, cast("Sequence[Separable]", routes), parcel)
