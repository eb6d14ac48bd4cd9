"""TIFF, through tifffile: any bands, bit depth and compression."""

import math
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation, check_picture_size
from vizaug.io.formats.common import CMYK_NOTE, cmyk_to_rgb
from vizaug.io.formats.npy import MAX_UNNAMED_CHANNELS, check_real_dtype
from vizaug.io.formats.tiff_nodata import find_mask_band, find_missing, read_nodata_value
from vizaug.io.formats.tiff_spacing import voxel_spacing
from vizaug.io.raster import (
    NumpyArray,
    Raster,
    Volume,
    ensure_channel_axis,
    grey_ramp,
    multipage_error,
    parse_orientation,
)

_JPEG = {COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY}
_GREY = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE}
_SUPPORTED_COLOURS = {*_GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK}
_BAND_AXES = "SCE"  # tifffile's letters for samples, channels and wavelengths


def read_tiff(stream: BinaryIO) -> Raster:
    with tifffile.TiffFile(stream, _multifile=False) as file:  # OME metadata can name other files
        stack = _largest_series(file)
        series, pages = stack[0], _page_count(stack)
        if pages > 1 and not _pages_may_be_bands(series):
            raise multipage_error(pages)
        axes, shape = "I" + _picture_axes(series), (len(stack), *series.shape)
        height, width = (shape[axes.index(axis)] for axis in "YX")
        check_picture_size(height, width, math.prod(shape) // max(height * width, 1) * series.dtype.itemsize)
        array = _read_stack(stack, file.filehandle.size)
        array = np.moveaxis(array, (axes.index("Y"), axes.index("X")), (0, 1))
        raster = _to_raster(ensure_channel_axis(array.reshape(height, width, -1)), series.keyframe)
        notes = raster.notes
        if pages > 1:
            notes += (f"Its {pages} pages were read as the bands of one picture.",)
        if (count := len(_picture_series(file))) > len(stack):
            notes += (f"It holds {count} pictures: this is the largest.",)
        missing = find_missing(raster.pixels, raster.no_data, find_mask_band(file, (height, width)))
        raster = replace(raster, missing=missing)
        has_page_numbers = "PageNumber" in series.keyframe.tags
        return replace(raster, is_stack=pages > 1, has_page_numbers=has_page_numbers, notes=notes)


def read_tiff_volume(stream: BinaryIO) -> Volume:
    with tifffile.TiffFile(stream, _multifile=False) as file:
        stack = _largest_series(file)
        first = stack[0]
        axes, shape = "I" + first.axes, (len(stack), *first.shape)
        extra_axes = [index for index, axis in enumerate(axes) if axis not in "YX" and shape[index] > 1]
        # Without axis names, writers store three or four slices as one colour page.
        depths = [index for index in extra_axes if axes[index] not in _BAND_AXES] or extra_axes[:1]
        if not depths or (axes[depths[0]] == "S" and not file.is_shaped):
            raise InputError("This TIFF has one page. Open it as a picture.")
        check_allocation(math.prod(shape) * first.dtype.itemsize, f"A volume of {format_size(shape[1:])}")
        array = _read_stack(stack, file.filehandle.size)
        spatial = [axes.index("Z") if "Z" in axes else depths[-1], axes.index("Y"), axes.index("X")]
        if depths == [len(axes) - 1]:
            spatial.sort()
        array = np.moveaxis(array, spatial, (-3, -2, -1))
        notes: tuple[str, ...] = ()
        if len(depths) > 1:
            notes += ("Its further axes, such as time, were read as channels.",)
        if len(file.series) > len(stack):
            notes += ("It also holds pages of another size, which were left out.",)
        spacing = voxel_spacing(file, first.keyframe)
        affine = None if spacing is None else np.diag([*spacing, 1.0])
        lossy = first.keyframe.compression in _JPEG
        alpha = _has_alpha(first.keyframe) and all(axes[index] != "S" for index in spatial)
        return Volume(array.reshape(-1, *array.shape[-3:]), affine, alpha=alpha, lossy=lossy, notes=notes)


def tiff_holds_volume(stream: BinaryIO) -> bool:
    with tifffile.TiffFile(stream, _multifile=False) as file:
        return _page_count(_largest_series(file)) > 1


def _largest_series(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """Returns all series with the largest shape. That skips thumbnails, and joins pages appended singly."""
    if not file.series:
        raise ValueError("it holds no picture")
    largest = max(pictures := _picture_series(file), key=lambda candidate: candidate.size)
    return [series for series in pictures if series.shape == largest.shape]


def _picture_series(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """Leaves out GDAL's mask band."""
    return [series for series in file.series if not series.keyframe.is_mask] or list(file.series)


def _page_count(stack: list[tifffile.TiffPageSeries]) -> int:
    sides = zip(_picture_axes(stack[0]), stack[0].shape, strict=True)
    return len(stack) * math.prod(side for axis, side in sides if axis not in "YX" + _BAND_AXES)


def _picture_axes(series: tifffile.TiffPageSeries) -> str:
    # An (H, W, C) array saved without axis names is stored as H pages of W × C.
    shape = series.shape
    if series.axes == "QYX" and shape[2] <= MAX_UNNAMED_CHANNELS and shape[2] < min(shape[:2]):
        return "YXS"
    return series.axes


def _pages_may_be_bands(series: tifffile.TiffPageSeries) -> bool:
    """Whether the pages could be channels: they are grey, and not declared as depth or time.

    Ultralytics saves a multispectral image as one grey page per channel, which looks just like slices.
    """
    return series.axes in ("YX", "IYX", "QYX") and series.keyframe.photometric == PHOTOMETRIC.MINISBLACK


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return any(kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA) for kind in page.extrasamples[-1:])


def _read_stack(stack: list[tifffile.TiffPageSeries], file_size: int) -> NumpyArray:
    """Reads the series and stacks them along a new first axis."""
    if len({series.dtype for series in stack}) > 1:
        raise InputError("Its pages differ in type. Save them all with one bit depth.")
    check_real_dtype(stack[0].dtype)
    for series in stack:
        _check_complete(series, file_size)
    array = np.stack([series.asarray() for series in stack]) if stack[1:] else stack[0].asarray()[None]
    if array.shape[1:] != stack[0].shape or not array.size:
        raise EOFError("some of its pixels are missing")
    return array


def _check_complete(series: tifffile.TiffPageSeries, file_size: int) -> None:
    """Raises if pixels are missing, which tifffile would only log and fill with zeros."""
    keyframe = series.keyframe
    check_allocation(math.prod(keyframe.chunks) * series.dtype.itemsize, "One tile of the picture")
    for page in series.pages:
        if page is None or len(page.dataoffsets) < math.prod(keyframe.chunked):
            raise EOFError("some of its pixels are missing")
        segments = zip(page.dataoffsets, page.databytecounts, strict=True)
        if any(start + length > file_size for start, length in segments):
            raise EOFError("the end is missing")


def _to_raster(pixels: NumpyArray, page: tifffile.TiffPage) -> Raster:
    """Builds the Raster according to the page's tags: bit depth, colour model, alpha and orientation."""
    bits, colours = page.bitspersample, page.photometric
    is_unsigned = pixels.dtype.kind == "u"
    raster = Raster(
        pixels,
        lossy=page.compression in _JPEG,
        # RGB 565 has a depth for each band, and arrives stretched to 8 bits.
        bits=bits if is_unsigned and isinstance(bits, int) and bits < 8 * pixels.itemsize else None,
        no_data=read_nodata_value(page),
        alpha=_has_alpha(page),
        orientation=parse_orientation(page.tags.valueof("Orientation")),
    )
    if colours == PHOTOMETRIC.PALETTE:
        if page.colormap is None or page.colormap.shape[1] < 2**bits:
            raise ValueError("the palette is missing")
        table = page.colormap.T
        palette = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return replace(raster, palette=palette, bits=None)
    if colours == PHOTOMETRIC.SEPARATED and is_unsigned and pixels.shape[2] >= 4:
        rgb = cmyk_to_rgb(pixels[..., :4], page.iccprofile)
        notes = (CMYK_NOTE,)
        return replace(raster, pixels=np.dstack([rgb, pixels[..., 4:]]), notes=notes)
    # Microscopes and scripts often leave the tag out, which tifffile reports as white-is-zero.
    is_inverted = colours == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags
    is_grey = colours in _GREY and is_unsigned and pixels.shape[2] == 1
    if is_grey and (bits < 8 or (is_inverted and bits <= 16)):
        ramp = grey_ramp(bits)
        return replace(raster, palette=ramp[::-1] if is_inverted else ramp, bits=bits if bits > 8 else None)
    is_converted = colours == PHOTOMETRIC.YCBCR and raster.lossy and page.planarconfig == 1
    if colours not in _SUPPORTED_COLOURS and not is_converted:
        raise InputError(f"Its colours are stored as {getattr(colours, 'name', colours)}. Export it as RGB.")
    return raster
