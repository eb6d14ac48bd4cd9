"""Thumbnails, for browsing a data set."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.limits import check_picture_size
from vizaug.core.sample import Sample
from vizaug.core.tensors import dtype_name
from vizaug.io.decoding import detect_image_format, read_raster
from vizaug.io.images import infer_value_range, raster_to_tensor
from vizaug.io.raster import ORIENTATION_TAG, Raster, ensure_channel_axis, parse_orientation
from vizaug.io.source import File, file_path, open_file
from vizaug.io.volumes import is_volume_file, read_raw_volume


def read_thumbnail(
    file: File, side: int, value_ranges: Mapping[str, tuple[float, float]], expect_2d: bool
) -> Sample:
    """Subsamples an image, or the middle slice along a volume's shortest axis. Keeps dtype and channels."""
    raster = None
    if not is_volume_file(file):
        raster = _read_reduced_jpeg(file, side) or read_raster(file)
    elif expect_2d:
        with contextlib.suppress(InputError):
            raster = read_raster(file)
    if raster is None:
        volume = read_raw_volume(file)
        voxels = volume.voxels
        axis = 1 + int(np.argmin(voxels.shape[1:]))
        middle = np.moveaxis(voxels.take(voxels.shape[axis] // 2, axis), 0, -1)
        raster = Raster(ensure_channel_axis(middle), alpha=volume.alpha)
    step = math.ceil(max(raster.pixels.shape[:2]) / side)
    missing = None if raster.missing is None else raster.missing[::step, ::step]
    raster = replace(raster, pixels=raster.pixels[::step, ::step].copy(), missing=missing).with_nan()
    image = raster_to_tensor(raster)
    value_range = value_ranges.get(dtype_name(image.dtype)) or infer_value_range(raster)
    return Sample(image, name=file_path(file), value_range=value_range, alpha=raster.alpha)


def _read_reduced_jpeg(file: File, side: int) -> Raster | None:
    """Decodes a JPEG at reduced size, which is fast. On failure returns None: the full reader says why."""
    from PIL import JpegImagePlugin

    with contextlib.suppress(Exception), open_file(file) as stream:
        if detect_image_format(stream) == "JPEG":
            image = JpegImagePlugin.JpegImageFile(stream)
            check_picture_size(image.height, image.width, 4)
            if image.mode != "CMYK":
                orientation = parse_orientation(image.getexif().get(ORIENTATION_TAG))
                image.thumbnail((side, side))
                image.load()
                return Raster(ensure_channel_axis(np.array(image)), orientation=orientation)
    return None
