"""`Image`: how the kernels see one sample's pixels, whatever their rank and memory layout."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

Array = NDArray[Any]
Floats = NDArray[np.float32]
Shape = tuple[int, int, int, int]


class Image(NamedTuple):
    """A (C, D, H, W) array as flat memory, so that one compiled kernel serves all layouts. In 2D, D is 1.

    Value (c, z, y, x) is at `data[c * strides[0] + z * strides[1] + y * strides[2] + x * strides[3]]`.
    """

    data: Array
    shape: Shape
    strides: Shape

    @classmethod
    def empty(cls, shape: Shape, dtype: DTypeLike, *, channels_last: bool = False) -> "Image":
        channels, depth, height, width = shape
        area = height * width
        data = np.empty(channels * depth * area, dtype)
        if channels_last:
            return cls(data, shape, (1, area * channels, width * channels, channels))
        return cls(data, shape, (depth * area, area, width, 1))

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> "Image":
        """A view of a (1, C, *size) tensor."""
        (_, channels, *size), (_, per_channel, *steps) = tensor.shape, tensor.stride()
        (depth, height, width), (per_slice, per_row, per_pixel) = [1, 1, *size][-3:], [0, 0, *steps][-3:]
        last = (channels - 1) * per_channel + (depth - 1) * per_slice + (height - 1) * per_row
        data = tensor.as_strided((last + (width - 1) * per_pixel + 1,), (1,)).numpy()
        return cls(data, (channels, depth, height, width), (per_channel, per_slice, per_row, per_pixel))

    def to_tensor(self, rank: int) -> Tensor:
        """The (1, C, *size) tensor of an image that `empty` made channels first."""
        return torch.from_numpy(self.data.reshape(1, self.shape[0], *self.shape[-rank:]))

    def to_array(self) -> Array:
        """A (C, D, H, W) view."""
        strides = [stride * self.data.itemsize for stride in self.strides]
        return np.ndarray(self.shape, self.data.dtype, self.data, 0, strides)

    def crop(self, start: tuple[int, ...], size: tuple[int, ...]) -> "Image":
        """A view of a (D, H, W) `size` from `start`."""
        (z, y, x), (depth, height, width), strides = start, size, self.strides
        first = z * strides[1] + y * strides[2] + x * strides[3]
        return Image(self.data[first:], (self.shape[0], depth, height, width), strides)

    def permute(self, order: tuple[int, ...]) -> "Image":
        """A view in which the last spatial axes are in this order."""
        kept = 4 - len(order)
        c, z, y, x = *range(kept), *(kept + axis for axis in order)
        data, shape, strides = self
        return Image(
            data, (shape[c], shape[z], shape[y], shape[x]), (strides[c], strides[z], strides[y], strides[x])
        )
