"""Decoded pixels and voxels, before they are interpreted as an image or a mask."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation

NumpyArray = NDArray[Any]
ORIENTATION_TAG = 0x0112  # in EXIF
_TILE_SIDE = 256


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels as the file stores them.

    Attributes:
        pixels: (H, W, C).
        palette: (N, C) lookup table for display. It has one column for greys of under 8 bits or with white
            stored as 0. An image is looked up in it, while a mask keeps the stored values.
        lossy: The compression changes values.
        bits: The bits in use, where the file declares fewer than the dtype has.
        no_data: The value that the file declares for missing data.
        missing: (H, W) bool, the pixels without data. None if the file has no way to mark any.
        alpha: The last channel, after any palette lookup, is alpha.
        is_stack: The channels are the pages of a TIFF.
        has_page_numbers: The pages are numbered, as in Ultralytics' multispectral TIFFs.
        orientation: The EXIF orientation, 1 to 8, not yet applied to `pixels`.
        notes: Messages for the user about choices made in reading.
    """

    pixels: NumpyArray
    palette: NumpyArray | None = None
    lossy: bool = False
    bits: int | None = None
    no_data: float | None = None
    missing: NumpyArray | None = None
    alpha: bool = False
    is_stack: bool = False
    has_page_numbers: bool = False
    orientation: int = 1
    notes: tuple[str, ...] = ()

    def apply_orientation(self) -> NumpyArray:
        """Returns the stored values upright, which is a copy unless they are so already."""
        if self.orientation == 1:
            return self.pixels
        pixels = self.pixels.swapaxes(0, 1) if self.orientation >= 5 else self.pixels
        rows = -1 if self.orientation in (3, 4, 7, 8) else 1
        columns = -1 if self.orientation in (2, 3, 6, 7) else 1
        return _copy_in_tiles(pixels[::rows, ::columns])

    def with_nan(self) -> "Raster":
        """The picture as floats with NaN where it is `missing`. Even if none is, so that tiles are alike."""
        if self.missing is None or self.palette is not None:
            return self if self.missing is None else replace(self, missing=None)
        dtype = np.promote_types(self.pixels.dtype, np.float32)
        check_allocation(self.pixels.size * dtype.itemsize, "As floats, the picture")
        pixels = self.pixels.astype(dtype, order="C")
        pixels[self.missing] = np.nan
        notes = self.notes
        if count := np.count_nonzero(self.missing):
            notes += (f"It has no data in {count:,} of {self.missing.size:,} pixels.",)
        bits = self.bits or (8 if self.pixels.dtype == np.uint8 else None)
        return replace(self, pixels=pixels, bits=bits, no_data=None, notes=notes)

    def apply_palette(self) -> NumpyArray:
        """Returns the upright image, with palette indices replaced by colours."""
        pixels = self.apply_orientation()
        if self.palette is None:
            return pixels
        check_allocation(pixels.size * self.palette[0].nbytes, "The picture")
        looked_up: NumpyArray = self.palette.take(pixels[..., 0], axis=0)
        return np.dstack([looked_up, pixels[..., 1:]]) if pixels.shape[2] > 1 else looked_up


class VoxelGrid(NamedTuple):
    """A volume's size and position in space. See `Volume`."""

    size: tuple[int, ...]
    affine: NumpyArray
    is_oriented: bool


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels with the axes as the file stores them.

    Attributes:
        voxels: (C, D1, D2, D3).
        affine: (4, 4), from voxel indices to world coordinates, if the file gives at least a spacing.
        is_oriented: The world coordinates are anatomical: right, anterior, superior.
        segments: A mask's names for its ids. Such a file may cover only a part of its scan.
        ignore: The id that a mask has where it is not labelled.
    """

    voxels: NumpyArray
    affine: NumpyArray | None = None
    is_oriented: bool = False
    alpha: bool = False
    lossy: bool = False
    segments: Mapping[int, str] = field(default_factory=dict)
    ignore: int | None = None
    notes: tuple[str, ...] = ()


def multipage_error(pages: int) -> InputError:
    return InputError(
        f"This TIFF is a stack of {pages} pages. Open it as a volume, or save one page. If the pages are "
        "bands of one picture, save them as channels."
    )


def to_contiguous(values: NumpyArray) -> NumpyArray:
    """Returns a C-contiguous array in native byte order, with booleans as uint8."""
    values = values.view(np.uint8) if values.dtype == bool else values
    dtype = values.dtype.newbyteorder("=")
    if values.ndim < 3 or values.flags.c_contiguous:
        return np.ascontiguousarray(values, dtype)
    # NIfTI is column-major. Transposing it in one go would miss the CPU cache at nearly every voxel.
    result = np.empty(values.shape, dtype)
    for row in range(values.shape[-2]):
        result[..., row, :] = values[..., row, :].copy(order="K")
    return result


def _copy_in_tiles(pixels: NumpyArray) -> NumpyArray:
    """Copies a turned view. NumPy's own copy loops over each pixel's few channels, and misses the cache."""
    result = np.empty(pixels.shape, pixels.dtype)
    for top, left in itertools.product(*(range(0, side, _TILE_SIDE) for side in pixels.shape[:2])):
        tile = np.s_[top : top + _TILE_SIDE, left : left + _TILE_SIDE]
        for channel in range(pixels.shape[2]):
            result[*tile, channel] = pixels[*tile, channel]
    return result


def ensure_channel_axis(pixels: NumpyArray) -> NumpyArray:
    """(H, W) or (H, W, C) as (H, W, C), with booleans as 0 and 1."""
    if pixels.dtype == bool:
        pixels = (pixels.view(np.uint8) != 0).view(np.uint8)  # Pillow stores True as 255
    return pixels[..., None] if pixels.ndim == 2 else pixels


def grey_ramp(bits: int) -> NumpyArray:
    """A palette that scales values of `bits` bits from black to white."""
    white = 255 if bits <= 8 else 2**bits - 1
    return np.linspace(0, white, 2**bits).round().astype(np.min_scalar_type(white))[:, None]


def parse_orientation(tag: object) -> int:
    """A missing or invalid tag counts as upright, as in image viewers."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1
