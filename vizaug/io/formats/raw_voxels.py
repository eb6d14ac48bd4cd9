"""What NRRD and MetaImage share: a text header, then voxels that are plain or compressed."""

import bz2
import io
import math
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import numpy as np

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation, check_picture_size
from vizaug.io.raster import NumpyArray, Raster, Volume

T = TypeVar("T")

MAX_HEADER_BYTES = 4 * 2**20
_BLOCK_BYTES = 2**20


def parse_field(parse: Callable[[str], T], text: str, field: str) -> T:
    """Python's own error would quote the header's text, which can hold a patient's details."""
    try:
        return parse(text)
    except ValueError:
        raise ValueError(f"its field {field} is not valid") from None


def read_voxels(
    stream: BinaryIO, shape: tuple[int, ...], dtype: np.dtype[Any], encoding: str, skip: int = 0
) -> NumpyArray:
    """Reads an array whose first axis varies fastest. It never unpacks more than the array needs.

    `encoding` is "raw", "text", "zlib" (which includes gzip) or "bzip2". `skip` bytes come before the voxels,
    and -1 means that they are at the end.
    """
    if min(shape) < 1:
        raise InputError(f"Its shape is {format_size(shape)}, which is empty. Export it again.")
    count = math.prod(shape)
    length = count * dtype.itemsize
    check_allocation(length + max(skip, 0), f"A volume of {format_size(shape)} voxels")
    if encoding == "text":
        stream.seek(max(skip, 0), io.SEEK_CUR)
        values = np.fromstring(stream.read(32 * count + 1024).replace(b",", b" "), dtype, sep=" ")[:count]
    elif encoding == "raw":
        stream.seek(*((-length, io.SEEK_END) if skip < 0 else (skip, io.SEEK_CUR)))
        values = np.frombuffer(stream.read(length), dtype)
    else:
        values = np.frombuffer(_unpack(stream, encoding, max(skip, 0) + length), dtype, offset=max(skip, 0))
    if len(values) < count:
        raise EOFError("some of its voxels are missing")
    return values.reshape(shape, order="F")


def _unpack(stream: BinaryIO, encoding: str, length: int) -> bytearray:
    unpacker = bz2.BZ2Decompressor() if encoding == "bzip2" else zlib.decompressobj(zlib.MAX_WBITS | 32)
    data = bytearray()
    while not unpacker.eof:  # read to the end, where the checksum is verified
        if not (block := stream.read(_BLOCK_BYTES)):
            raise EOFError("the end is missing")
        data += unpacker.decompress(block, length + 1 - len(data))
        if len(data) > length:
            raise ValueError("it holds more voxels than its header says")
    return data


def build_affine(
    steps: NumpyArray, origin: NumpyArray, to_ras: tuple[int, ...] | None
) -> tuple[NumpyArray, bool]:
    """Returns the affine, and whether it is anatomical. `steps` has a row for each axis of the array.

    `to_ras` is the sign that turns each world axis to right, anterior and superior, if that is known.
    """
    affine = np.eye(4)
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin), 3] = origin
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        return np.eye(4), False
    return np.diag([*(to_ras or (1, 1, 1)), 1]) @ affine, to_ras is not None


def check_is_picture(size: tuple[int, ...]) -> None:
    if len(size) != 2:
        raise InputError(f"This is a volume of {format_size(size)} voxels. Open it as a volume.")
    check_picture_size(size[1], size[0], 1)


def flat_volume_to_raster(volume: Volume) -> Raster:
    """A 2D file, read as (C, columns, rows, 1), as a picture."""
    return Raster(volume.voxels[..., 0].transpose(2, 1, 0))
