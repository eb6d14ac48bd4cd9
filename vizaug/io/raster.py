"""A decoded file, before it is read as a picture or as a mask."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation

NumpyArray = NDArray[Any]
ORIENTATION_TAG = 0x0112  # in EXIF


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels as the file stores them.

    Attributes:
        pixels: (H, W, C).
        palette: How stored values look, one row each: colours, or one column of greys for files that
            have under 8 bits or store white as 0. A picture shows these, and a mask keeps the values.
        lossy: The compression changes values.
        bits: The bits in use, where the file declares fewer than the dtype has.
        no_data: The value that the file declares to mean "nothing was measured".
        alpha: The file calls the last band of the picture, as it is shown, alpha.
        is_stack: The bands are a TIFF's pages.
        has_page_numbers: They are numbered, as OpenCV does it, through which Ultralytics saves bands.
        orientation: The EXIF orientation, 1 to 8, which `pixels` do not yet have.
        notes: Choices made in reading that the user should hear of.
    """

    pixels: NumpyArray
    palette: NumpyArray | None = None
    lossy: bool = False
    bits: int | None = None
    no_data: float | None = None
    alpha: bool = False
    is_stack: bool = False
    has_page_numbers: bool = False
    orientation: int = 1
    notes: tuple[str, ...] = ()

    def apply_orientation(self) -> NumpyArray:
        """A view of the stored values, turned the way that a viewer shows them."""
        pixels = self.pixels.swapaxes(0, 1) if self.orientation >= 5 else self.pixels
        rows = -1 if self.orientation in (3, 4, 7, 8) else 1
        columns = -1 if self.orientation in (2, 3, 6, 7) else 1
        return pixels[::rows, ::columns]

    def apply_palette(self) -> NumpyArray:
        """The upright picture, with its palette looked up."""
        pixels = self.apply_orientation()
        if self.palette is None:
            return pixels
        check_allocation(pixels.size * self.palette[0].nbytes, "The picture")
        looked_up: NumpyArray = self.palette[pixels[..., 0]]
        return np.dstack([looked_up, pixels[..., 1:]]) if pixels.shape[2] > 1 else looked_up


class VoxelGrid(NamedTuple):
    """Where a volume's voxels lie. See `Volume`."""

    size: tuple[int, ...]
    affine: NumpyArray | None = None
    is_oriented: bool = False


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels with the axes as the file stores them.

    Attributes:
        voxels: (C, D1, D2, D3).
        affine: (4, 4), from voxel indices to world coordinates, if the file gives at least a spacing.
        is_oriented: The affine's world is the patient's: right, anterior, superior.
        alpha: The file calls the last channel alpha.
        lossy: The compression changes values.
        notes: Choices made in reading that the user should hear of.
    """

    voxels: NumpyArray
    affine: NumpyArray | None = None
    is_oriented: bool = False
    alpha: bool = False
    lossy: bool = False
    notes: tuple[str, ...] = ()


def multipage_error(pages: int) -> InputError:
    return InputError(
        f"This TIFF is a stack of {pages} pages. Open it as a volume, or save one page. If the pages are "
        "bands of one picture, save them as channels."
    )


def to_contiguous(values: NumpyArray) -> NumpyArray:
    """Contiguous, in native byte order."""
    dtype = values.dtype.newbyteorder("=")
    if values.ndim < 3 or values.flags.c_contiguous:
        return np.ascontiguousarray(values, dtype)
    # NIfTI is column-major. Turned in one go, nearly every voxel would miss the cache.
    result = np.empty(values.shape, dtype)
    for row in range(values.shape[-2]):
        result[..., row, :] = values[..., row, :].copy(order="K")
    return result


def ensure_channel_axis(pixels: NumpyArray) -> NumpyArray:
    """(H, W) or (H, W, C) as (H, W, C), with booleans as 0 and 1."""
    if pixels.dtype == bool:
        pixels = (pixels.view(np.uint8) != 0).view(np.uint8)  # Pillow stores True as 255
    return pixels[..., None] if pixels.ndim == 2 else pixels


def grey_ramp(bits: int) -> NumpyArray:
    """The palette that spreads `bits` bits from black to white."""
    white = 255 if bits <= 8 else 2**bits - 1
    return np.linspace(0, white, 2**bits).round().astype(np.min_scalar_type(white))[:, None]


def parse_orientation(tag: object) -> int:
    """Viewers show a picture as stored if its tag is missing or makes no sense."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1
