"""Finds a GeoTIFF's pixels without data, as GDAL marks them."""

import logging

import numpy as np
import tifffile

from vizaug.core.limits import check_allocation
from vizaug.io.raster import NumpyArray

# Programs round the lowest float32 differently when they write it into the tag, and some write no tag.
_HUGE = 3.4e38

# tifffile complains about the lowest float32 in that tag, at every read.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def read_nodata_value(page: tifffile.TiffPage) -> float | None:
    """The GDAL_NODATA tag. `page.nodata` would give 0 for a tag that does not fit the dtype."""
    try:
        return float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    except (ValueError, AttributeError):
        return None


def find_missing(
    pixels: NumpyArray, value: float | None, mask_band: tifffile.TiffPage | None
) -> NumpyArray | None:
    """Returns (H, W) bool for (H, W, C) pixels, or None if the file neither declares nor has missing data."""
    parts = []
    if pixels.dtype.kind == "f":
        is_number = np.abs(pixels) < min(_HUGE, float(np.finfo(pixels.dtype).max))
        parts += [] if is_number.all() else [~is_number.all(axis=2)]
    if value is not None:
        with np.errstate(over="ignore"):
            matches = pixels == value
        # Real colours have 0 or 255 in some bands, whereas a value such as -9999 is never a measurement.
        parts.append(matches.all(axis=2) if value == 0 or pixels.itemsize == 1 else matches.any(axis=2))
    if mask_band is not None:
        check_allocation(int(np.prod(mask_band.chunks, dtype=object)), "One tile of the mask band")
        parts.append(mask_band.asarray() == 0)
    return np.logical_or.reduce(parts) if parts else None


def find_mask_band(file: tifffile.TiffFile, size: tuple[int, ...]) -> tifffile.TiffPage | None:
    """The page that is 0 where the picture has no data. Each overview has a smaller one."""
    for series in file.series:
        page = series.keyframe
        if page.is_mask and page.shape == size:
            return page
    return None
