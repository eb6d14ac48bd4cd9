"""Axis-aligned warps: copies for nearest neighbours and whole pixels, and a `resize` for the rest."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from vizaug.backends.cpu.image import Array, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.resize import has_dense_rows, resize
from vizaug.backends.cpu.taps import axis_taps
from vizaug.backends.warp_plan import AxisPlan
from vizaug.core.move import POSITION_SLACK, Interpolation
from vizaug.ops.resizing.kernels import cubic_parameter

_FIELDS = len(AxisPlan._fields)
_SCALE, _OFFSET, _LENGTH, _LOW, _HIGH, _FIRST, _STOP, _IS_WHOLE = range(_FIELDS)
_NO_AXIS = AxisPlan.from_window(0, 1, 1)
_TRANSPOSED_RUN = 256  # pixels of a row that are copied at a time, if they lie far apart


def warp_separable(
    image: Image,
    interpolation: Interpolation,
    antialias: bool,
    fill: Array,
    axes: Sequence[AxisPlan],
    *,
    as_prefilter: bool = False,
) -> Image:
    """Resamples each axis by its plan. `fill` has a value for each channel, in the image's dtype."""
    z, y, x = (_NO_AXIS, _NO_AXIS, *axes)[-3:]
    shape = image.shape[0], z.length, y.length, x.length
    if interpolation == "nearest" or (x.is_whole and y.is_whole and z.is_whole):
        output = Image.empty(shape, image.data.dtype)
        _copy_pixels(*image, np.array(z + y + x, np.float64), fill, output.data)
        return output
    if not has_dense_rows(image):
        windows = [AxisPlan.from_window(axis.low, axis.high, axis.high - axis.low) for axis in (z, y, x)]
        image = warp_separable(image, "nearest", False, fill, windows)
        z, y, x = (a._replace(offset=a.offset - a.low, low=0, high=a.high - a.low) for a in (z, y, x))
    cubic = cubic_parameter(interpolation, antialias) or 0.0  # to kernels, 0 means linear
    output = visible = (
        _prefilter_output(image, shape, cubic) if as_prefilter else Image.empty(shape, image.data.dtype)
    )
    if (shown := (z.stop - z.first, y.stop - y.first, x.stop - x.first)) != shape[1:]:
        output.data.reshape(len(fill), -1)[:] = fill[:, None]
        if 0 in shown:
            return output
        visible = output.crop((z.first, y.first, x.first), shown)
    taps = axis_taps(z, cubic, antialias), axis_taps(y, cubic, antialias), axis_taps(x, cubic, antialias)
    resize(image, *taps, visible, in_floats=bool(cubic))
    return output


def _prefilter_output(image: Image, shape: Shape, cubic: float) -> Image:
    """It keeps bicubic's overshoot, or else has the layout that is fastest to sample."""
    if cubic:
        return Image.empty(shape, np.float32)
    is_rgb_bytes = image.data.itemsize == 1 and shape[0] == 3 and image.strides[3] != 1
    return Image.empty_rgb(shape) if is_rgb_bytes else Image.empty(shape, image.data.dtype)


@helper
def _nearest_offset(axis: Array, index: int, step: int) -> int:
    """Where output pixel `index` lies in the source, or -1 for fill. `axis` holds an `AxisPlan`."""
    # In float64, as the torch backend does, so that both break a tie between two pixels in the same way.
    position = axis[_SCALE] * (index + 0.5) + axis[_OFFSET] + POSITION_SLACK
    pixel = int(min(position if position > axis[_LOW] else axis[_LOW], axis[_HIGH] - 1))
    return pixel * step if axis[_FIRST] <= index < axis[_STOP] else -1


@kernel
def _copy_pixels(data: Array, shape: Shape, strides: Shape, plans: Array, fill: Array, out: Array) -> None:
    """Copies the pixel nearest to each position into a contiguous `out`. `plans` holds three `AxisPlan`s."""
    along_z, along_y, along_x = plans[:_FIELDS], plans[_FIELDS : 2 * _FIELDS], plans[2 * _FIELDS :]
    depth, height, width = int(along_z[_LENGTH]), int(along_y[_LENGTH]), int(along_x[_LENGTH])
    columns = np.empty(width, np.int64)
    for x in range(width):
        columns[x] = _nearest_offset(along_x, x, strides[3])
    # 1 or -1 if a row is a run of memory, forwards or backwards. Copying those is vectorised.
    direction = along_x[_SCALE] * strides[3] if along_x[_IS_WHOLE] else 0
    run = _TRANSPOSED_RUN if strides[3] > strides[2] else width
    for left in range(0, width, run):
        right = min(left + run, width)
        start = max(left, int(along_x[_FIRST]))
        count = min(right, int(along_x[_STOP])) - start
        for z, y in np.ndindex(depth, height):
            front, top = _nearest_offset(along_z, z, strides[1]), _nearest_offset(along_y, y, strides[2])
            shown = count if front >= 0 and top >= 0 else 0
            for c in range(shape[0]):
                source, row, value = (
                    c * strides[0] + front + top,
                    ((c * depth + z) * height + y) * width,
                    fill[c],
                )
                for i in range(right - left if shown < right - left else 0):
                    out[uint64(row + left + i)] = value
                first = source + columns[start] if shown > 0 else 0
                if direction == 1:
                    for i in range(shown):
                        out[uint64(row + start + i)] = data[uint64(first + i)]
                elif direction == -1:
                    for i in range(shown):
                        out[uint64(row + start + i)] = data[uint64(first - i)]
                else:
                    for i in range(shown):
                        out[uint64(row + start + i)] = data[uint64(source + columns[uint64(start + i)])]
