"""NIfTI-1 and NIfTI-2, plain or gzipped, through nibabel."""

import gzip
import math
from typing import Any, BinaryIO, cast

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from numpy.lib.recfunctions import structured_to_unstructured

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.io.formats.npy import check_real_dtype
from vizaug.io.raster import NumpyArray, Volume, VoxelGrid

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # millimetres per unit, by the header's codes for metres and microns


def read_nifti_volume(stream: BinaryIO) -> Volume:
    stream = _decompress(stream)
    header = _read_header(stream)
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    if min(shape) < 1:
        raise InputError(f"Its shape is {format_size(shape)}, which is empty. Export it again.")
    if not dtype.names:
        check_real_dtype(dtype)
    is_scaled = not dtype.names and header.get_slope_inter() not in ((None, None), (1, 0))
    result_type = np.promote_types(dtype, np.float32) if is_scaled else dtype
    check_allocation(math.prod(shape) * result_type.itemsize, f"A volume of {format_size(shape)} voxels")
    check_allocation(header.get_data_offset(), "Its header")

    array = cast(Any, ArrayProxy)(stream, header, mmap=False).get_unscaled()
    stream.read(1 << 20)  # read to the end, where gzip verifies its checksum
    notes = []
    if is_scaled:
        slope, intercept = header.get_slope_inter()
        array = _scale(array, slope, intercept, result_type)
        notes.append(f"Its values were scaled as its header asks: × {slope:g} + {intercept:g}.")
    array = array.reshape((*shape, 1, 1)[: max(3, len(shape))])
    if dtype.names:  # RGB or RGBA
        array = structured_to_unstructured(array)
    array = np.moveaxis(array.reshape(*array.shape[:3], -1), -1, 0)

    affine, is_oriented = _read_affine(header)
    if not is_oriented:
        notes.append("Its header gives no orientation, so left and right are not known.")
    alpha = dtype.names == tuple("RGBA")
    return Volume(array, affine, is_oriented, alpha=alpha, notes=tuple(notes))


def read_nifti_grid(stream: BinaryIO) -> VoxelGrid:
    header = _read_header(_decompress(stream))
    return VoxelGrid((*header.get_data_shape(), 1, 1)[:3], *_read_affine(header))


def _decompress(stream: BinaryIO) -> BinaryIO:
    is_gzipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    return cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if is_gzipped else stream


def _read_header(stream: BinaryIO) -> Any:
    """Reads the header without its extensions, whose declared lengths nibabel would allocate unchecked."""
    block = stream.read(540)
    if block[344:348] == b"n+1\0":
        header = cast(Any, nibabel.Nifti1Header)(block[:348])
    elif block[4:8] == b"n+2\0":
        header = cast(Any, nibabel.Nifti2Header)(block)
    else:
        raise InputError("This gzip archive holds no NIfTI volume. Unpack it, or convert it to .nii.gz.")
    header.set_data_offset(header.get_data_offset() or header.single_vox_offset)
    return header


def _scale(array: NumpyArray, slope: float, intercept: float, dtype: np.dtype[Any]) -> NumpyArray:
    """Scales in float64, one slice at a time to avoid a float64 copy of the whole volume."""
    result = np.empty(array.shape, dtype, order="F")
    for index in range(array.shape[-1]):
        result[..., index] = array[..., index].astype(np.float64) * slope + intercept
    return result


def _read_affine(header: Any) -> tuple[NumpyArray, bool]:
    """Returns the affine in millimetres, and whether it gives the anatomical orientation."""
    affine = np.array(header.get_best_affine(), np.float64)
    is_usable = bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine) == 4)
    if not is_usable:
        steps = [step if 0 < step < math.inf else 1.0 for step in header["pixdim"][1:4].tolist()]
        affine = np.diag([*steps, 1.0])
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine, is_usable and bool(header["sform_code"] or header["qform_code"])
