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

    @staticmethod
    def empty(shape: Shape, dtype: DTypeLike) -> "Image":
        """Contiguous, and channels first."""
        channels, depth, height, width = shape
        plane = depth * height * width
        return Image(np.empty(channels * plane, dtype), shape, (plane, height * width, width, 1))

    @staticmethod
    def empty_rgb(shape: Shape) -> "Image":
        """Channels last, with four bytes for each pixel."""
        _, depth, height, width = shape
        return Image(
            np.empty(4 * depth * height * width, np.uint8), shape, (1, 4 * height * width, 4 * width, 4)
        )

    @staticmethod
    def from_tensor(tensor: Tensor) -> "Image":
        """A view of a (1, C, *size) tensor."""
        array, strides = tensor.numpy(), tensor.stride()
        (_, channels, *size), (_, per_channel, *steps) = array.shape, strides
        (depth, height, width), (per_slice, per_row, per_pixel) = [1, 1, *size][-3:], [0, 0, *steps][-3:]
        span = (
            (channels - 1) * per_channel
            + (depth - 1) * per_slice
            + (height - 1) * per_row
            + (width - 1) * per_pixel
            + 1
        )
        # `ravel` is a quicker way to the same view, but only of memory without gaps or repeats.
        is_dense = span == array.size and (data := array.ravel("K")).base is not None
        data = data if is_dense else tensor.as_strided((span,), (1,)).numpy()
        return Image(data, (channels, depth, height, width), (per_channel, per_slice, per_row, per_pixel))

    def to_tensor(self, rank: int) -> Tensor:
        """The (1, C, *size) tensor of an image that `empty` made channels first."""
        return torch.from_numpy(self.data.reshape(1, self.shape[0], *self.shape[-rank:]))

    def to_array(self) -> Array:
        """A (C, D, H, W) view."""
        strides = [stride * self.data.itemsize for stride in self.strides]
        return np.ndarray(self.shape, self.data.dtype, self.data, 0, strides)

    def planes(self) -> Array | None:
        """A (C, pixels) view, if the image is contiguous and channels first."""
        (channels, depth, height, width), (per_channel, per_slice, per_row, per_pixel) = (
            self.shape,
            self.strides,
        )
        area = height * width
        if (
            per_pixel != 1
            or per_row != width
            or (depth > 1 and per_slice != area)
            or (channels > 1 and per_channel != depth * area)
        ):
            return None
        return self.data[: channels * depth * area].reshape(channels, -1)

    def crop(self, start: tuple[int, ...], size: tuple[int, ...]) -> "Image":
        """A view of a (D, H, W) `size` from `start`."""
        (z, y, x), (depth, height, width), strides = start, size, self.strides
        first = z * strides[1] + y * strides[2] + x * strides[3]
        return Image(self.data[first:], (self.shape[0], depth, height, width), strides)

    def permute(self, order: tuple[int, ...]) -> "Image":
        """A view in which the last spatial axes are in this order."""
        if order == (0, 1, 2)[: len(order)]:
            return self
        kept = 4 - len(order)
        c, z, y, x = *range(kept), *(kept + axis for axis in order)
        data, shape, strides = self
        return Image(
            data, (shape[c], shape[z], shape[y], shape[x]), (strides[c], strides[z], strides[y], strides[x])
        )
