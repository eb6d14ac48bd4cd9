"""Parses one DICOM file, through pydicom.

Only the elements listed here are kept, so no patient's details can reach a message or an output.
"""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import pydicom
from pydicom import uid
from pydicom.filebase import DicomIO
from pydicom.filereader import read_dataset, read_partial, read_preamble
from pydicom.tag import Tag

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation

_HEADER_KEYWORDS = (
    "SOPClassUID", "SeriesInstanceUID", "InstanceNumber", "ImagePositionPatient", "ImageOrientationPatient",
    "NumberOfFrames", "Rows", "Columns", "PixelSpacing", "SliceThickness", "SpacingBetweenSlices",
)  # fmt: skip
_PIXEL_KEYWORDS = (
    "SamplesPerPixel", "PhotometricInterpretation", "PlanarConfiguration", "BitsAllocated", "BitsStored",
    "PixelRepresentation", "RescaleSlope", "RescaleIntercept", "ModalityLUTSequence", "DoseGridScaling",
    "GridFrameOffsetVector", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence",
    "ExtendedOffsetTable", "ExtendedOffsetTableLengths", "PixelData", "FloatPixelData",
    "DoubleFloatPixelData",
    *(
        part.format(colour)
        for colour in ("Red", "Green", "Blue")
        for part in ("{}PaletteColorLookupTableDescriptor", "{}PaletteColorLookupTableData",
                     "Segmented{}PaletteColorLookupTableData")
    ),
)  # fmt: skip
_HEADER_TAGS = [Tag(keyword) for keyword in _HEADER_KEYWORDS]
_ALL_TAGS = [*_HEADER_TAGS, *map(Tag, _PIXEL_KEYWORDS)]
_LAST_HEADER_TAG = int(max(_HEADER_TAGS))
_NOT_PICTURES = {
    uid.SegmentationStorage: "a DICOM segmentation. Export it as NIfTI or NRRD, with 3D Slicer or dcmqi",
    uid.RTStructureSetStorage: "a DICOM structure set. Export its contours as a NIfTI or NRRD mask",
    uid.MediaStorageDirectoryStorage: "a DICOMDIR, which only lists other files. Open its folder",
}


def read_dicom_header(stream: BinaryIO) -> pydicom.Dataset:
    """Reads as far as the picture's size and position."""
    return _parse(stream, with_pixels=False)


def read_dicom_dataset(stream: BinaryIO) -> pydicom.Dataset:
    return _parse(stream, with_pixels=True)


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """Drops pydicom's warnings about flaws in the header, and its errors' text. Both quote values."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pydicom")
            yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception:
        raise InputError(
            "The DICOM file is damaged, incomplete or of an unsupported kind. Copy or export it again."
        ) from None


def _parse(stream: BinaryIO, with_pixels: bool) -> pydicom.Dataset:
    _check_deflated_size(stream)
    stream.seek(0)
    dataset = read_partial(
        stream if hasattr(stream, "name") else cast(BinaryIO, DicomIO(stream)),  # pydicom needs a name
        None if with_pixels else lambda tag, *_: int(tag) > _LAST_HEADER_TAG,
        force=True,  # old files have no preamble
        specific_tags=list(_ALL_TAGS if with_pixels else _HEADER_TAGS),
    )
    meta = dataset.file_meta
    if what := _NOT_PICTURES.get(meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")):
        raise InputError(f"This is {what}.")
    if "Rows" not in dataset:
        raise InputError("This DICOM file holds no picture: it is a report or a plan, or its end is missing.")
    if with_pixels and not meta.get("TransferSyntaxUID"):
        is_implicit, is_little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def _check_deflated_size(stream: BinaryIO) -> None:
    """pydicom unpacks a deflated file as a whole, without a limit."""
    stream.seek(0)
    if uid.DeflatedExplicitVRLittleEndian.encode() not in stream.read(2**14) and stream.tell() < 2**14:
        return
    stream.seek(0)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        unpacker, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not unpacker.eof and (block := stream.read(2**14)):
            size += len(unpacker.decompress(block))
            check_allocation(size, "Unpacked, the file")
