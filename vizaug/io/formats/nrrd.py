"""NRRD, including 3D Slicer's segmentations.

pynrrd parses the header. It does not read the voxels, since it unpacks without limit and opens any path.
"""

import io
import re
from dataclasses import replace
from typing import Any, BinaryIO

import nrrd
import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.file_groups import open_data_file
from vizaug.io.formats.raw_voxels import (
    MAX_HEADER_BYTES,
    build_affine,
    check_is_picture,
    flat_volume_to_raster,
    read_voxels,
)
from vizaug.io.formats.slicer_segments import merge_segments
from vizaug.io.raster import Raster, Volume, VoxelGrid

Header = dict[str, Any]

_ENCODINGS = {
    "raw": "raw", "gzip": "zlib", "gz": "zlib", "bzip2": "bzip2", "bz2": "bzip2", "ascii": "text",
    "text": "text", "txt": "text",
}  # fmt: skip
# The format has many spellings of each type, such as "unsigned short int", "ushort" and "uint16_t".
_TYPE_WORDS = {"char": "i1", "short": "i2", "longlong": "i8", "float": "f4", "double": "f8", "int": "i4"}
_SYNONYMS = {"data file": "datafile", "line skip": "lineskip", "byte skip": "byteskip"}
_TO_RAS = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001, "nm": 1e-6}


def read_nrrd(stream: BinaryIO) -> Raster:
    check_is_picture(_spatial_size(_read_header(stream)))
    return flat_volume_to_raster(read_nrrd_volume(stream))


def read_nrrd_volume(stream: BinaryIO) -> Volume:
    header = _read_header(stream)
    if (encoding := _ENCODINGS.get(header["encoding"].lower())) is None:
        raise InputError("Its encoding is none of raw, gzip, bzip2 and text. Save it with one of them.")
    with open_data_file(stream, header.get("datafile")) as data:
        for _ in zip(range(header.get("lineskip", 0)), data, strict=False):
            pass
        skip = header.get("byteskip", 0)
        array = read_voxels(data, tuple(header["sizes"].tolist()), _dtype(header), encoding, skip)
    axes, grid = _spatial_axes(header), _grid(header)
    voxels = np.moveaxis(array, axes, range(-len(axes), 0)).reshape(-1, *grid.size)
    notes = () if grid.is_oriented else ("Its header gives no orientation, so left and right are not known.",)
    volume = Volume(voxels, grid.affine, grid.is_oriented, notes=notes)
    if any(re.fullmatch(r"Segment\d+_ID", key) for key in header):
        return merge_segments(volume, header)
    return replace(volume, alpha="RGBA-color" in header.get("kinds", ()))


def read_nrrd_grid(stream: BinaryIO) -> VoxelGrid:
    return _grid(_read_header(stream))


def nrrd_holds_volume(stream: BinaryIO) -> bool:
    return len(_spatial_size(_read_header(stream))) > 2


def read_nrrd_data_name(stream: BinaryIO) -> str | None:
    name: str | None = _read_header(stream).get("datafile")
    return name


def _read_header(stream: BinaryIO) -> Header:
    """Leaves the stream at the voxels."""
    stream.seek(0)
    lines = []
    while (line := stream.readline(MAX_HEADER_BYTES)).strip():
        if stream.tell() > MAX_HEADER_BYTES:
            raise ValueError("its header does not end")
        lines.append(line.decode(errors="replace"))  # given bytes, pynrrd drops the accents from names
        if re.match(r"data ?file: *LIST", lines[-1]):
            break
    try:
        header = nrrd.read_header(io.StringIO("".join(lines)))
    except Exception:  # its message would quote the header, which can hold a patient's details
        raise ValueError("its header is not valid") from None
    return {_SYNONYMS.get(key, key): value for key, value in header.items()}


def _dtype(header: Header) -> np.dtype[Any]:
    name = header["type"].lower().replace(" ", "")
    if bits := re.fullmatch(r"u?int(8|16|32|64)(_t)?", name):
        code = f"i{int(bits[1]) // 8}"
    elif not (code := next((code for word, code in _TYPE_WORDS.items() if word in name), "")):
        raise InputError("Its values are not numbers. Save real numbers of at most 64 bits.")
    order = ">" if header.get("endian") == "big" and _ENCODINGS[header["encoding"].lower()] != "text" else "<"
    return np.dtype(order + (code.replace("i", "u") if name.startswith("u") else code))


def _spatial_axes(header: Header) -> list[int]:
    """The other axes, such as colours, layers or time, become channels."""
    if "space directions" in header:
        is_spatial = [row is not None and not np.isnan(row).any() for row in header["space directions"]]
    else:
        kinds = header.get("kinds", ["domain"] * len(header["sizes"]))
        is_spatial = [kind.lower() in ("domain", "space", "none", "???") for kind in kinds]
    axes = np.flatnonzero(is_spatial).tolist()
    if len(axes) < 2:
        raise InputError("It has fewer than two axes in space, so it is no picture or volume.")
    return list(axes[:3])


def _spatial_size(header: Header) -> tuple[int, ...]:
    return tuple(header["sizes"][_spatial_axes(header)].tolist())


def _grid(header: Header) -> VoxelGrid:
    axes, size = _spatial_axes(header), (*_spatial_size(header), 1)[:3]
    if "space directions" not in header:
        spacing = np.nan_to_num(header.get("spacings", np.ones(len(header["sizes"])))[axes], nan=1.0)
        return VoxelGrid(size, *build_affine(np.diag(spacing), np.zeros(3), None))
    words = header.get("space", "").lower().removesuffix("-time").split("-")
    space = "".join(word[0] for word in words) if len(words) == 3 else words[0][:3]
    unit = _MILLIMETRES.get(header.get("space units", ["mm"])[0], 1.0)
    steps = np.array([header["space directions"][axis][:3] for axis in axes]) * unit
    origin = header.get("space origin", np.zeros(3))[:3] * unit
    return VoxelGrid(size, *build_affine(steps, origin, _TO_RAS.get(space)))
