"""A DICOM series, a file for each slice, as one volume. And its masks, a picture for each slice."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.text import pluralise
from vizaug.io.file_groups import members_of
from vizaug.io.formats.dicom import DicomFrames, decode_frames, stack_frames
from vizaug.io.formats.dicom_files import quiet_pydicom, read_dicom_dataset, read_dicom_header
from vizaug.io.formats.dicom_geometry import (
    SliceOrder,
    SlicePlane,
    count_frames,
    order_slices,
    read_plane,
    split_into_series,
)
from vizaug.io.masks.raw_mask import read_mask
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import Volume, VoxelGrid
from vizaug.io.source import File, file_name, file_path, open_file, prefix_errors


def read_dicom_series_volume(stream: BinaryIO) -> Volume:
    files = members_of(stream)
    order = _order_files(files)
    what = f"A volume of {format_size(order.grid.size)} voxels"
    slices: list[DicomFrames] = []
    for index in order.indices.ravel():
        with prefix_errors(file_name(files[index])), open_file(files[index]) as member, quiet_pydicom():
            slices.append(decode_frames(read_dicom_dataset(member)))
        check_allocation(slices[-1].pixels.nbytes * order.indices.size, what)
    notes = tuple(dict.fromkeys(note for frames in slices for note in frames.notes))
    pixels = np.concatenate([frames.pixels for frames in slices])
    return stack_frames(DicomFrames(pixels, None, any(frames.lossy for frames in slices), notes), order)


def read_dicom_series_grid(stream: BinaryIO) -> VoxelGrid:
    return _order_files(members_of(stream)).grid


def read_slice_masks_volume(stream: BinaryIO) -> Volume:
    """The members are pairs in a row: a slice, then its mask, or the slice again if it has none."""
    files, masks = members_of(stream)[::2], members_of(stream)[1::2]
    order = _order_files(files)
    size = order.grid.size
    check_allocation(4 * size[0] * size[1] * size[2], f"A mask of {format_size(size)} voxels")
    ids, is_labelled = np.zeros(size[::-1], np.int32), np.zeros(size[2], bool)
    for depth, indices in enumerate(order.indices.T):
        for file in [masks[index] for index in indices if masks[index] != files[index]][:1]:
            mask = read_mask(file)
            if mask.is_colour or mask.lossy:
                raise InputError(f"{file_path(file)}: Save a slice's mask as grey or palette ids, in PNG.")
            if mask.values.shape != size[1::-1]:
                raise InputError(
                    f"{file_path(file)}: The mask is {format_size(mask.values.shape)} (height × width), but "
                    f"its slice is {format_size(size[1::-1])}. Check that they belong together."
                )
            ids[depth], is_labelled[depth] = mask.values, True
    voxels = ids.transpose()[None]
    if is_labelled.all():
        return Volume(voxels, order.grid.affine, order.grid.is_oriented)
    ids[~is_labelled] = -1
    warning = ReadWarning(
        f"There is no mask for {(~is_labelled).sum()} of {size[2]} slices, which get the ignore id. If they "
        "show only background, merge that id with it."
    )
    return Volume(voxels, order.grid.affine, order.grid.is_oriented, ignore=-1, notes=(warning,))


def read_planes(files: Sequence[File]) -> tuple[list[SlicePlane | None], dict[int, str]]:
    """Reads the headers. Returns None for each file that is no single slice, and the errors by index."""
    planes: list[SlicePlane | None] = [None] * len(files)
    errors = {}
    for index, file in enumerate(files):
        try:
            with open_file(file) as stream, quiet_pydicom():
                header = read_dicom_header(stream)
                planes[index] = read_plane(header) if count_frames(header) == 1 else None
        except InputError as error:
            errors[index] = str(error)
    return planes, errors


def _order_files(files: Sequence[File]) -> SliceOrder:
    """A large data set's folders are grouped by a few of their files, so others may turn out not to fit."""
    planes, _ = read_planes(files)
    members = max(split_into_series(planes), key=len, default=[])
    if not members:
        raise InputError("Its files are no longer a DICOM series. Open the data again.")
    order = order_slices([plane for index in members if (plane := planes[index])])
    notes = order.notes
    if others := sorted(set(range(len(files))) - set(members)):
        warning = (
            f"It leaves out {pluralise(len(others), 'file')}, such as {file_name(files[others[0]])}, as "
            "damaged or of another series. Put each series into a folder of its own."
        )
        notes += (ReadWarning(warning),)
    return SliceOrder(np.array(members)[order.indices], order.grid, notes)
