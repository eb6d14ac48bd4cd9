"""ITK's MetaImage: .mha, or .mhd with a data file. ITK itself reads only from paths, and takes 250 MB."""

from typing import BinaryIO

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.file_groups import open_data_file
from vizaug.io.formats.raw_voxels import (
    MAX_HEADER_BYTES,
    build_affine,
    check_is_picture,
    flat_volume_to_raster,
    parse_field,
    read_voxels,
)
from vizaug.io.raster import NumpyArray, Raster, Volume, VoxelGrid

_TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4",
    "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip


def read_metaimage(stream: BinaryIO) -> Raster:
    check_is_picture(_size(_read_header(stream)))
    return flat_volume_to_raster(read_metaimage_volume(stream))


def read_metaimage_volume(stream: BinaryIO) -> Volume:
    header = _read_header(stream)
    if (code := _TYPES.get(header["ElementType"].removeprefix("MET_").removesuffix("_ARRAY"))) is None:
        raise InputError("Its values are not numbers. Save real numbers of at most 64 bits.")
    is_text = "BinaryData" in header and not _is_true(header, "BinaryData")
    is_big_endian = _is_true(header, "BinaryDataByteOrderMSB") or _is_true(header, "ElementByteOrderMSB")
    dtype = np.dtype((">" if is_big_endian and not is_text else "<") + code)
    encoding = "text" if is_text else "zlib" if _is_true(header, "CompressedData") else "raw"
    channels = parse_field(int, header.get("ElementNumberOfChannels", "1"), "ElementNumberOfChannels")
    shape, skip = (channels, *_size(header)), parse_field(int, header.get("HeaderSize", "0"), "HeaderSize")
    with open_data_file(stream, _data_name(header)) as data:
        if skip > 0:
            data.seek(skip)
        array = read_voxels(data, shape, dtype, encoding, min(skip, 0))
    grid = _grid(header)
    voxels = np.moveaxis(array.reshape(len(array), *grid.size, -1), -1, 0).reshape(-1, *grid.size)
    return Volume(voxels, grid.affine, grid.is_oriented)


def read_metaimage_grid(stream: BinaryIO) -> VoxelGrid:
    return _grid(_read_header(stream))


def metaimage_holds_volume(stream: BinaryIO) -> bool:
    return len(_size(_read_header(stream))) > 2


def read_metaimage_data_name(stream: BinaryIO) -> str | None:
    return _data_name(_read_header(stream))


def _read_header(stream: BinaryIO) -> dict[str, str]:
    """Leaves the stream at the voxels, which follow the field ElementDataFile."""
    stream.seek(0)
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:
        line = stream.readline(MAX_HEADER_BYTES)
        if not line or stream.tell() > MAX_HEADER_BYTES:
            raise ValueError("its header does not end")
        key, _, value = line.decode(errors="replace").partition("=")
        header[key.strip()] = value.strip()
    return header


def _data_name(header: dict[str, str]) -> str | None:
    return None if header["ElementDataFile"].upper() == "LOCAL" else header["ElementDataFile"]


def _is_true(header: dict[str, str], key: str) -> bool:
    return header.get(key, "").lower().startswith(("t", "1"))


def _size(header: dict[str, str]) -> tuple[int, ...]:
    size = tuple(parse_field(int, word, "DimSize") for word in header["DimSize"].split())
    if len(size) < 2:
        raise InputError("It has fewer than two axes, so it is no picture or volume.")
    return size


def _grid(header: dict[str, str]) -> VoxelGrid:
    def numbers(default: NumpyArray, *synonyms: str) -> NumpyArray:
        if (key := next((key for key in synonyms if key in header), None)) is None:
            return default
        return parse_field(
            lambda text: np.array(text.split(), float).reshape(default.shape), header[key], key
        )

    size = _size(header)
    spacing = numbers(np.ones(len(size)), "ElementSpacing", "ElementSize")
    directions = numbers(np.eye(len(size)), "TransformMatrix", "Rotation", "Orientation")
    origin = numbers(np.zeros(len(size)), "Offset", "Position", "Origin")
    # ITK's world is left, posterior, superior. It does not use the field AnatomicalOrientation.
    steps = (spacing[:, None] * directions)[:3, :3]
    return VoxelGrid((*size, 1)[:3], *build_affine(steps, origin[:3], (-1, -1, 1)))
