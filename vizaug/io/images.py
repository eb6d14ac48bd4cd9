"""Reads images as tensors, and infers their value range."""

import numpy as np
import torch
from torch import Tensor

from vizaug.io.decoding import read_raster
from vizaug.io.notes import emit_warnings, filter_warnings, prefix_notes
from vizaug.io.raster import NumpyArray, Raster, multipage_error
from vizaug.io.source import File, file_path, prefix_errors

# Bit depths that cameras and scanners store in wider dtypes.
_SENSOR_BITS = (8, 12, 14, 16)


def read_image(path: File) -> Tensor:
    """Reads an image file as a tensor, in the file's dtype and with its EXIF orientation applied.

    All channels are kept, including alpha. Palettes and CMYK become RGB, and greys of under 8 bits are
    scaled to 0..255. The pages of Ultralytics' multispectral TIFF become channels. A file that decodes but
    shows signs of damage gives a warning. DICOM is rescaled as its header asks. A GeoTIFF that can mark
    missing data gives floats, with NaN there; `load` gives finite values and `Sample.nodata` instead.

    Args:
        path: A PNG, JPEG, WebP, BMP, GIF, TIFF, HEIC, DICOM or .npy file, or a 2D NRRD or MetaImage. The
            format is detected from its content.

    Returns:
        A (C, H, W) tensor.

    Raises:
        InputError: The file is missing, damaged, too large or not an image.

    Example:
        >>> image = va.read_image("sample_data/astronaut.png")
        >>> image.shape, image.dtype
        (torch.Size([3, 512, 512]), torch.uint8)
    """
    raster = read_raster(path)
    emit_warnings(prefix_notes(file_path(path), filter_warnings(raster.notes)))
    with prefix_errors(file_path(path)):
        if raster.is_stack and not raster.has_page_numbers:
            raise multipage_error(raster.pixels.shape[2])
        return raster_to_tensor(raster.with_nan())


def raster_to_tensor(raster: Raster) -> Tensor:
    """Returns (C, H, W) with channels-last strides, on which resampling is fastest."""
    pixels = raster.apply_palette()
    pixels = np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W", "A"])
    # An axis of length 1 may have any stride, even a negative one, until it is reshaped.
    return torch.from_numpy(pixels.reshape(-1).reshape(pixels.shape).transpose(2, 0, 1))


def infer_value_range(raster: Raster) -> tuple[float, float]:
    """Returns (black, white): the declared bit depth's range, else the smallest usual range that fits.

    12-bit data in uint16 gets 0..4095, so that brightness and noise act at the data's scale. Data that fits
    no usual range gets its minimum and maximum.
    """
    if raster.bits is not None:
        return 0.0, 2.0**raster.bits - 1
    values = raster.pixels if raster.palette is None else raster.palette
    if values.dtype == np.uint8:
        return 0.0, 255.0
    values = _drop_missing(values)
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    is_float = values.dtype.kind == "f"
    if is_float and low >= 0 and high <= 1:
        return 0.0, 1.0
    if low >= 0 and high < 2 ** _SENSOR_BITS[-1] and (not is_float or np.array_equal(values, values.round())):
        return 0.0, next(2.0**bits - 1 for bits in _SENSOR_BITS if high < 2**bits)
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0))


def finite_min_max(raster: Raster) -> tuple[float, float]:
    values = _drop_missing(raster.pixels if raster.palette is None else raster.palette)
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def _drop_missing(values: NumpyArray) -> NumpyArray:
    """Drops NaN and infinities."""
    if values.dtype.kind != "f":
        return values
    valid = np.isfinite(values)
    return values if valid.all() else values[valid]
