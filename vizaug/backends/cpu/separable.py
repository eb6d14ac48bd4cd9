"""Axis-aligned warps: `copy_pixels` for nearest neighbours and whole pixels, and `resize` for the rest."""

import math
from collections.abc import Sequence

import numpy as np
from numpy import uint64

from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.rows import ONE, THREE, TWO, kernel_weight, write_pixels
from vizaug.backends.warp_plan import AxisPlan
from vizaug.core.move import EPSILON, Interpolation
from vizaug.ops.resizing.kernels import cubic_parameter

_NO_DEPTH = AxisPlan.from_window(0, 1, 1)
_TRANSPOSED_RUN = 256  # pixels of a row that are copied at a time, if they lie far apart


def warp_separable(
    image: Image,
    axes: Sequence[AxisPlan],
    interpolation: Interpolation,
    antialias: bool,
    fill: Array,
    *,
    as_prefilter: bool = False,
) -> Image:
    """Resamples each axis by its plan. `fill` has a value for each channel, in the image's dtype."""
    z, y, x = [_NO_DEPTH, _NO_DEPTH, *axes][-3:]
    size = z.length, y.length, x.length
    # A prefilter's output keeps bicubic's overshoot, and has the layout that is fastest to sample.
    dtype = np.dtype(np.float32) if as_prefilter and interpolation == "bicubic" else image.data.dtype
    channels_last = as_prefilter and dtype.itemsize == 1 and image.shape[0] == 3
    output = visible = Image.empty((image.shape[0], *size), dtype, channels_last=channels_last)
    if (shown := (z.stop - z.first, y.stop - y.first, x.stop - x.first)) != size:
        output.data.reshape(len(fill), -1)[:] = fill[:, None]
        if 0 in shown:
            return output
        visible = output.crop((z.first, y.first, x.first), shown)
    table = np.array((*z, *y, *x), np.float64).reshape(3, -1)
    if interpolation == "nearest" or (z.is_whole and y.is_whole and x.is_whole):
        copy_pixels(*image, table, *visible)
        return output
    if not _has_dense_rows(image):
        window = [AxisPlan.from_window(axis.low, axis.high, axis.high - axis.low) for axis in (z, y, x)]
        image = warp_separable(image, window, "nearest", False, fill)
        table[:, [1, 3, 4]] -= table[:, 3:4].copy()
    cubic = cubic_parameter(interpolation, antialias) or 0.0
    # Bytes are faster to gather than floats, but would clip bicubic's overshoot between the two passes.
    line = np.empty(0, np.uint8 if image.data.itemsize == 1 and not cubic else np.float32)
    taps = [_axis_taps(row, cubic, antialias) for row in table]
    _resize(*image, *taps[0], *taps[1], *taps[2], line, *visible)
    return output


def _has_dense_rows(image: Image) -> bool:
    """Whether a row is one run of memory for each channel, or a single one with few gaps."""
    channels, (channel_step, _, _, step) = image.shape[0], image.strides
    return step == 1 or (channel_step == 1 and channels <= step <= 2 * channels)


@helper
def _nearest_offset(axes: Array, axis: int, index: int, step: int) -> int:
    # In float64, as the torch backend does, so that both break a tie between two pixels in the same way.
    scale, offset, low, high, first = (
        axes[axis, 0],
        axes[axis, 1],
        axes[axis, 3],
        axes[axis, 4],
        axes[axis, 5],
    )
    position = scale * (first + index + 0.5) + offset + 1e3 * EPSILON
    return int(min(position if position > low else low, high - 1)) * step


@kernel
def copy_pixels(
    data: Array, shape: Shape, strides: Shape, axes: Array, out: Array, out_shape: Shape, out_strides: Shape
) -> None:
    """Copies the pixel nearest to each position. `axes` has an `AxisPlan` in each of its three rows."""
    width, step = out_shape[3], out_strides[3]
    columns = np.empty(width, np.int64)
    for x in range(width):
        columns[x] = _nearest_offset(axes, 2, x, strides[3])
    is_run = axes[2, 0] == 1 and axes[2, -1] != 0 and strides[3] == 1 and step == 1
    run = _TRANSPOSED_RUN if strides[3] > strides[2] else width
    for z in range(out_shape[1]):
        for x in range(0, width, run):
            for y in range(out_shape[2]):
                row = _nearest_offset(axes, 0, z, strides[1]) + _nearest_offset(axes, 1, y, strides[2])
                for channel in range(shape[0]):
                    source = row + channel * strides[0]
                    target = channel * out_strides[0] + z * out_strides[1] + y * out_strides[2] + x * step
                    if is_run:
                        source += columns[x]
                        for i in range(min(run, width - x)):
                            out[uint64(target + i)] = data[uint64(source + i)]
                    else:
                        for i in range(min(run, width - x)):
                            out[uint64(target + i * step)] = data[uint64(source + columns[uint64(x + i)])]


@kernel
def _axis_taps(axis: Array, cubic: float, antialias: bool) -> tuple[Array, Floats]:
    """The source pixels that each visible output pixel sums, and their weights. Both are (taps, pixels)."""
    scale, offset, _, low, high, first, stop, is_whole = axis
    stretch = max(abs(scale), 1.0) if antialias else 1.0
    reach = 0.5 if is_whole else stretch if cubic == 0 else 2 * stretch
    shape = math.ceil(min(2 * reach, high - low) if antialias else 2 * reach), int(stop - first)
    pixels, weights = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    for i in range(shape[1]):
        position = scale * (first + i + 0.5) + offset - 0.5
        # With antialiasing, taps beyond the window are dropped. Without it, they read its edge.
        start, end = np.floor(position - reach) + 1, math.inf
        if antialias:
            start, end = max(start, low), high
        total, pixel = 0.0, np.floor(position + 0.5)
        for tap in range(shape[0]):
            weight = kernel_weight((start + tap - position) / stretch, cubic) if start + tap < end else 0.0
            if weight != 0:  # else it reads a pixel that counts anyway, and so cannot spread a NaN
                pixel = start + tap
            pixels[tap, i], weights[tap, i] = min(pixel if pixel > low else low, high - 1), weight
            total += weight
        for tap in range(shape[0]):
            weights[tap, i] *= 1 / total
    return pixels, weights


@kernel
def _resize(
    data: Array,
    shape: Shape,
    strides: Shape,
    slices: Array,
    slice_weights: Floats,
    rows: Array,
    row_weights: Floats,
    columns: Array,
    column_weights: Floats,
    like_line: Array,
    out: Array,
    out_shape: Shape,
    out_strides: Shape,
) -> None:
    """For each output row: sums source rows into a line, which reads contiguous memory, then filters that."""
    channels, count = shape[0], out_shape[3]
    left, right = shape[3], 0
    for column in columns.flat:
        left, right = min(left, column), max(right, column)
    # A row is a run of memory for each channel, or one for all. The line is always channels last.
    runs, step = (channels, channels) if strides[3] == 1 else (1, strides[3])
    length = (right - left) * strides[3] + channels // runs
    for tap in range(len(columns)):
        for i in range(count):
            columns[tap, i] = (columns[tap, i] - left) * step
    row_sums, sums = np.empty((runs, length), np.float32), np.empty((channels + 3, count), np.float32)
    line, picked = np.empty(runs * length + 3, like_line.dtype), np.empty(4 * count, like_line.dtype)
    for z in range(out_shape[1]):
        for y in range(out_shape[2]):
            for run in range(runs):
                for i in range(length):
                    row_sums[run, i] = 0
                for z_tap in range(len(slices)):
                    for y_tap in range(len(rows)):
                        weight = slice_weights[z_tap, z] * row_weights[y_tap, y]
                        start = run * strides[0] + slices[z_tap, z] * strides[1] + left * strides[3]
                        start += rows[y_tap, y] * strides[2]
                        for i in range(length if weight else 0):
                            row_sums[run, i] += weight * data[uint64(start + i)]
            write_pixels(row_sums, runs, length, line, 0, 1, runs)
            _filter_line(line, channels, columns, column_weights, picked, sums)
            start = z * out_strides[1] + y * out_strides[2]
            write_pixels(sums, channels, count, out, start, out_strides[0], out_strides[3])


@helper
def _filter_line(
    line: Array, channels: int, places: Array, weights: Floats, picked: Array, sums: Floats
) -> None:
    """Sets `sums[c, i]` to the sum over the taps t of `weights[t, i] * line[places[t, i] + c]`.

    Scattered reads are not vectorised, so they are first collected in `picked`, four channels in one load.
    `line` and `sums` have room for the three channels that this may add.
    """
    taps, count = places.shape
    for c in range(0, channels, 4):
        for channel in range(c, c + 4):
            for i in range(count):
                sums[channel, i] = 0
        for tap in range(taps):
            if c + 1 == channels:
                for i in range(count):
                    sums[c, i] += weights[tap, i] * line[uint64(places[tap, i] + c)]
                continue
            for i in range(count):
                at = uint64(places[tap, i] + c)
                four = line[at], line[at + ONE], line[at + TWO], line[at + THREE]
                picked[4 * i], picked[4 * i + 1], picked[4 * i + 2], picked[4 * i + 3] = four
            for i in range(count):
                weight = weights[tap, i]
                sums[c, i] += weight * picked[4 * i]
                sums[c + 1, i] += weight * picked[4 * i + 1]
                sums[c + 2, i] += weight * picked[4 * i + 2]
                sums[c + 3, i] += weight * picked[4 * i + 3]
