"""One DICOM file: a picture, or a volume if it has several frames."""

from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation, check_picture_size
from vizaug.io.formats.dicom_codecs import LOSSY_SYNTAXES, find_decoder
from vizaug.io.formats.dicom_files import quiet_pydicom, read_dicom_dataset, read_dicom_header
from vizaug.io.formats.dicom_geometry import (
    SliceOrder,
    count_frames,
    frame_value,
    order_slices,
    read_plane,
    split_into_series,
)
from vizaug.io.raster import NumpyArray, Raster, Volume, VoxelGrid


class DicomFrames(NamedTuple):
    """`pixels` is (frames, rows, columns, channels). See `Raster` for the rest."""

    pixels: NumpyArray
    bits: int | None
    lossy: bool
    notes: tuple[str, ...]


@quiet_pydicom()
def read_dicom(stream: BinaryIO) -> Raster:
    dataset = read_dicom_dataset(stream)
    if (count := count_frames(dataset)) > 1:
        raise InputError(f"This DICOM file has {count} frames. Open it as a volume.")
    frames = decode_frames(dataset)
    return Raster(frames.pixels[0], bits=frames.bits, lossy=frames.lossy, notes=frames.notes)


@quiet_pydicom()
def read_dicom_volume(stream: BinaryIO) -> Volume:
    dataset = read_dicom_dataset(stream)
    frames, order = decode_frames(dataset), _order_frames(dataset)
    if order is None:
        note = (
            "Its frames are no parallel slices with positions. They are the last axis, in the file's order."
        )
        return Volume(frames.pixels.transpose(), lossy=frames.lossy, notes=(*frames.notes, note))
    return stack_frames(frames._replace(pixels=frames.pixels[order.indices.ravel()]), order)


@quiet_pydicom()
def read_dicom_grid(stream: BinaryIO) -> VoxelGrid | None:
    order = _order_frames(read_dicom_dataset(stream))
    return order and order.grid


@quiet_pydicom()
def dicom_holds_volume(stream: BinaryIO) -> bool:
    return count_frames(read_dicom_header(stream)) > 1


def stack_frames(frames: DicomFrames, order: SliceOrder) -> Volume:
    """Frames that are in `order`, as a volume whose axes are column, row and slice."""
    pixels = frames.pixels.reshape(*order.indices.shape, *frames.pixels.shape[1:])
    voxels = pixels.transpose(0, 4, 3, 2, 1).reshape(-1, *order.grid.size)
    notes = (*order.notes, *frames.notes)
    return Volume(voxels, order.grid.affine, order.grid.is_oriented, lossy=frames.lossy, notes=notes)


def decode_frames(dataset: pydicom.Dataset) -> DicomFrames:
    """Gives RGB, or greys in the modality's units, such as Hounsfield's, in which higher is brighter."""
    shape = (count_frames(dataset), dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    pixel_bytes = shape[3] * -(-dataset.BitsAllocated // 8)
    check_picture_size(*shape[1:3], pixel_bytes)
    what = f"A volume of {format_size(shape[:3])} voxels"
    check_allocation(shape[0] * shape[1] * shape[2] * pixel_bytes, what)
    syntax = dataset.file_meta.TransferSyntaxUID
    options: dict[str, Any] = {"as_rgb": True, "allow_excess_frames": False}
    pixels, _ = find_decoder(syntax).as_array(dataset, **options)
    pixels, lossy = pixels.reshape(shape), syntax in LOSSY_SYNTAXES
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        check_allocation(pixels.size * 6, what)
        return DicomFrames(apply_color_lut(pixels[..., 0], dataset), None, lossy, ())
    stored_bits = dataset.get("BitsStored") or dataset.BitsAllocated
    bits = stored_bits if pixels.dtype.kind == "u" and 1 < stored_bits < 8 * pixels.itemsize else None
    if shape[3] > 1:
        return DicomFrames(pixels, bits, lossy, ())
    values, notes = _rescale(pixels, dataset)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        values = _invert(values, dataset, stored_bits)
        notes += ("It is MONOCHROME1, and was inverted so that higher values are brighter.",)
    return DicomFrames(values, bits if values.dtype == pixels.dtype else None, lossy, notes)


def _order_frames(dataset: pydicom.Dataset) -> SliceOrder | None:
    count = count_frames(dataset)
    check_allocation(count * dataset.Rows * dataset.Columns, f"A volume of {count:,} frames")
    if count > 1 and not (
        "PerFrameFunctionalGroupsSequence" in dataset or "GridFrameOffsetVector" in dataset
    ):
        return None
    planes = [plane for frame in range(count) if (plane := read_plane(dataset, frame))]
    if len(planes) < count or (count > 1 and split_into_series(planes) != [list(range(count))]):
        return None
    return order_slices(planes)


def _scaling(dataset: pydicom.Dataset, frame: int) -> tuple[float, float]:
    slope, intercept = (
        frame_value(dataset, frame, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    return float(slope or dataset.get("DoseGridScaling") or 1), float(intercept or 0)


def _rescale(pixels: NumpyArray, dataset: pydicom.Dataset) -> tuple[NumpyArray, tuple[str, ...]]:
    """Signed values with a slope of 1 become floats too, so that CT scans of all makers have one dtype."""
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(pixels, dataset), ("Its values were looked up in its modality table.",)
    slope = frame_value(dataset, 0, "PixelValueTransformationSequence", "RescaleSlope")
    scalings = [_scaling(dataset, frame) for frame in range(len(pixels))]
    is_identity = set(scalings) == {(1, 0)}
    if is_identity and (slope is None or pixels.dtype.kind != "i"):
        return pixels, ()
    dtype: np.dtype[Any] = np.promote_types(pixels.dtype, np.float32)
    check_allocation(pixels.size * dtype.itemsize, "Rescaled, the picture")
    values = pixels.astype(dtype)
    for frame, (slope, intercept) in zip(values, scalings, strict=True):
        frame *= slope
        frame += intercept
    return values, () if is_identity else ("Its values were rescaled as its header asks.",)


def _invert(values: NumpyArray, dataset: pydicom.Dataset, stored_bits: int) -> NumpyArray:
    """Mirrors within the range that the file can hold, so that the result does not depend on the content."""
    if table := dataset.get("ModalityLUTSequence"):
        return np.subtract(2 ** table[0].LUTDescriptor[2] - 1, values, dtype=values.dtype)  # type: ignore[no-any-return]
    if "PixelData" not in dataset:  # floats have no such range
        return -values
    slope, intercept = _scaling(dataset, 0)
    lowest_plus_highest = -1 if dataset.PixelRepresentation else 2**stored_bits - 1
    return values.dtype.type(lowest_plus_highest * slope + 2 * intercept) - values  # type: ignore[no-any-return]
