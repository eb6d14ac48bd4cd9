"""The kernel for rectangular holes, on blocks like those of `pixel_kernels`."""

from numpy import uint64

from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import kernel


@kernel
def copy_holes(values: Floats, start: int, shape: Shape, holes: Array, fill: Floats) -> None:
    """Copies the block `fill` to `values` within the holes, which are a sample's rows of `hole_table`."""
    channels, count = values.shape
    _, _, height, width = shape
    for row in range(start // width, (start + count - 1) // width + 1):
        z, y = divmod(row, height)
        offset = row * width - start  # of the row's first pixel in the block
        for hole in range(len(holes)):
            if (y - holes[hole, 0, 1]) % holes[hole, 2, 1] >= holes[hole, 1, 1]:
                continue
            if (z - holes[hole, 0, 0]) % holes[hole, 2, 0] >= holes[hole, 1, 0]:
                continue
            left, length, period = holes[hole, 0, 2], holes[hole, 1, 2], holes[hole, 2, 2]
            for x in range(left % period - period, width, period):
                first, stop = max(offset + max(x, 0), 0), min(offset + min(x + length, width), count)
                for c in range(channels):
                    for i in range(stop - first):
                        values[c, uint64(first + i)] = fill[c, uint64(first + i)]
