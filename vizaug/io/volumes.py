"""Reads volumes as tensors."""

from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.io.decode_cache import cached_reader
from vizaug.io.decoding import detect_image_format, match_signature, run_decoder
from vizaug.io.file_groups import SERIES_SIGNATURE, SLICE_MASKS_SIGNATURE
from vizaug.io.grouping import resolve_series
from vizaug.io.notes import emit_warnings, filter_warnings, prefix_notes
from vizaug.io.raster import Volume, VoxelGrid, to_contiguous
from vizaug.io.source import File, file_path, open_file, prefix_errors

_VOLUME_FORMATS = {
    "NIfTI": rb"\x1f\x8b|.{344}n\+1\0|.{4}n\+2\0",
    "DICOM series": SERIES_SIGNATURE,
    "slice masks": SLICE_MASKS_SIGNATURE,
}
_AMBIGUOUS_FORMATS = ("TIFF", "npy", "DICOM", "NRRD", "MetaImage")  # these hold images and volumes alike
_ORIENTED_FORMATS = ("NIfTI", "DICOM series", "DICOM", "NRRD", "MetaImage")
_UNSUPPORTED_FORMATS = {"the header of a two-file NIfTI or Analyze volume": rb"\x5c\x01\0\0|\0\0\x01\x5c"}


def read_volume(path: File) -> Tensor:
    """Reads a volume as a tensor, with the axes as stored and in the file's dtype.

    A NIfTI's fourth axis becomes the channels, and one whose header scales its values gives floats. A DICOM
    series has the axes column, row and slice, in order of position. To get the affine too, use `load`.

    Args:
        path: A NIfTI, NRRD, MetaImage, multi-frame DICOM, multi-page TIFF or .npy file, or a folder with one
            DICOM series. The format is detected from the content.

    Returns:
        A (C, D1, D2, D3) tensor.

    Raises:
        InputError: The file is missing, damaged, too large or not a volume.

    Example:
        >>> va.read_volume("sample_data/brain.nii.gz").shape
        torch.Size([1, 160, 192, 80])
    """
    volume = read_raw_volume(resolve_series(path)[0])
    emit_warnings(prefix_notes(file_path(path), filter_warnings(volume.notes)))
    return volume_to_tensor(volume)


@cached_reader
def read_raw_volume(file: File) -> Volume:
    with prefix_errors(file_path(file)), open_file(file) as stream:
        name = _detect_format(stream)
        if name not in (*_VOLUME_FORMATS, *_AMBIGUOUS_FORMATS):
            raise InputError(
                f"This is a {name} picture. A volume is NIfTI, DICOM, NRRD, MetaImage, multi-page TIFF "
                "or .npy."
            )
        volume: Volume = run_decoder(name, "read_{}_volume", stream)
        return volume


def read_voxel_grid(file: File) -> VoxelGrid | None:
    """Reads only the header. Returns None for formats that have no orientation."""
    with prefix_errors(file_path(file)), open_file(file) as stream:
        if (name := _detect_format(stream)) not in _ORIENTED_FORMATS:
            return None
        grid: VoxelGrid | None = run_decoder(name, "read_{}_grid", stream)
        return grid


def is_volume_file(file: File) -> bool:
    """Whether a file is a volume rather than an image, from its header."""
    with prefix_errors(file_path(file)), open_file(file) as stream:
        name = _detect_format(stream)
        if name not in _AMBIGUOUS_FORMATS:
            return name in _VOLUME_FORMATS
        return bool(run_decoder(name, "{}_holds_volume", stream))


def volume_to_tensor(volume: Volume) -> Tensor:
    voxels = np.require(to_contiguous(volume.voxels), requirements=["W", "A"])
    return torch.from_numpy(voxels.reshape(-1)).view(voxels.shape)


def _detect_format(stream: BinaryIO) -> str:
    start = stream.read(348)
    stream.seek(0)
    if name := match_signature(_VOLUME_FORMATS, start):
        return name
    try:
        return detect_image_format(stream)
    except InputError:
        if what := match_signature(_UNSUPPORTED_FORMATS, start):
            raise InputError(
                f"This is {what}, which vizaug does not read. Convert it to one NIfTI file."
            ) from None
        raise
