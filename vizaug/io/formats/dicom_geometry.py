"""Where DICOM slices lie, which of them form a series, and in what order."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pydicom

from vizaug.core.errors import InputError
from vizaug.io.formats.raw_voxels import build_affine
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import NumpyArray, VoxelGrid

_SAME_PLACE_MM = 0.001
_SPACING_TOLERANCE = 0.05  # of a step. Positions are often rounded to 0.01 mm or more


class SlicePlane(NamedTuple):
    """A slice's place, in DICOM's world: left, posterior, superior, in millimetres.

    Attributes:
        size: Columns and rows.
        position: The centre of the first pixel.
        steps: (3, 3): the step to the next column, to the next row, and through the slice's thickness.
        number: Orders the slices that share a position.
    """

    series: Hashable
    size: tuple[int, int]
    position: NumpyArray
    steps: NumpyArray
    number: float

    def is_parallel_to(self, other: "SlicePlane") -> bool:
        """Whether the two can be slices of one volume. A series often includes a localiser, which cannot."""
        is_alike = (self.series, self.size) == (other.series, other.size)
        return (
            is_alike and np.abs(self.steps[:2] - other.steps[:2]).max() < 0.002 * np.abs(self.steps[0]).max()
        )


class SliceOrder(NamedTuple):
    """`indices` is (channels, slices): several pictures at each position, such as echoes, are channels."""

    indices: NumpyArray
    grid: VoxelGrid
    notes: tuple[str, ...]


def frame_value(dataset: pydicom.Dataset, frame: int, group: str, keyword: str) -> Any:
    """An element of one frame. Enhanced DICOM keeps it in a functional group of that frame, or of all."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(group) and keyword in groups.get(group)[0]:
            return groups.get(group)[0].get(keyword)
    return dataset.get(keyword)


def count_frames(dataset: pydicom.Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def read_plane(dataset: pydicom.Dataset, frame: int = 0) -> SlicePlane | None:
    """None for a picture without a position, such as a radiograph."""
    position = frame_value(dataset, frame, "PlanePositionSequence", "ImagePositionPatient")
    orientation = frame_value(dataset, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    if not position or not orientation:
        return None
    along_row, along_column = np.array(list(orientation), float).reshape(2, 3)
    normal = along_row[[1, 2, 0]] * along_column[[2, 0, 1]] - along_row[[2, 0, 1]] * along_column[[1, 2, 0]]
    origin = np.array(list(position), float)
    if not (0.9 < normal @ normal < 1.1 and np.isfinite(origin).all()):
        return None
    if frame and (offsets := dataset.get("GridFrameOffsetVector")):  # dose grids
        origin += normal * (offsets[frame] - offsets[0])
    row_spacing, column_spacing = frame_value(dataset, frame, "PixelMeasuresSequence", "PixelSpacing") or (
        1,
        1,
    )
    thickness = frame_value(dataset, frame, "PixelMeasuresSequence", "SliceThickness") or 1
    lengths = np.array([column_spacing or 1, row_spacing or 1, thickness], float)
    steps = np.array([along_row, along_column, normal]) * lengths[:, None]
    number = float(dataset.get("InstanceNumber") or 0)
    # Left as bytes, since pydicom logs a UID that is not valid.
    series = getattr(dataset.get_item("SeriesInstanceUID"), "value", None)
    return SlicePlane(series, (dataset.Columns, dataset.Rows), origin, steps, number)


def split_into_series(planes: Sequence[SlicePlane | None]) -> list[list[int]]:
    """The indices of each set of parallel slices that lie at two positions or more."""
    by_series: dict[Hashable, list[tuple[SlicePlane, list[int]]]] = defaultdict(list)
    positions = {}
    for index, plane in enumerate(planes):
        if plane is not None:
            positions[index], known = plane.position, by_series[plane.series]
            if (
                members := next((group for first, group in known if first.is_parallel_to(plane)), None)
            ) is None:
                known.append((plane, members := []))
            members.append(index)
    return [
        members
        for known in by_series.values()
        for first, members in known
        if np.ptp([positions[index] @ _normal(first) for index in members]) > _SAME_PLACE_MM
    ]


def order_slices(planes: Sequence[SlicePlane]) -> SliceOrder:
    """Sorts parallel slices along their normal. File names and instance numbers often run otherwise."""
    first, positions = planes[0], np.array([plane.position for plane in planes])
    depths = positions @ _normal(first)
    order = np.argsort(depths, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE_MM) + 1)
    if len(counts := {len(place) for place in places}) > 1:
        raise InputError(
            f"Some positions in this series have {max(counts)} slices, and others {min(counts)}. Remove the "
            "copies, or put each acquisition into a folder of its own."
        )
    indices = np.array([sorted(place, key=lambda index: planes[index].number) for place in places]).T
    notes = _check_spacing(np.diff(depths[indices[0]]))
    if len(indices) > 1:
        notes += (f"It has {len(indices)} pictures at each position, which were read as channels.",)
    start, end = positions[indices[0, [0, -1]]]
    # From the positions and not the normal, since a tilted gantry shears the volume.
    step = (end - start) / (len(places) - 1) if places[1:] else first.steps[2]
    affine, is_oriented = build_affine(np.array([*first.steps[:2], step]), start, (-1, -1, 1))
    return SliceOrder(indices, VoxelGrid((*first.size, len(places)), affine, is_oriented), notes)


def _normal(plane: SlicePlane) -> NumpyArray:
    normal: NumpyArray = plane.steps[2] / np.linalg.norm(plane.steps[2])
    return normal


def _check_spacing(gaps: NumpyArray) -> tuple[str, ...]:
    if not gaps.size or np.ptp(gaps) <= _SPACING_TOLERANCE * gaps.min():
        return ()
    steps = gaps / gaps.min()
    cause = "Its slices are unevenly spaced"
    if np.abs(steps - steps.round()).max() <= _SPACING_TOLERANCE:
        missing = int((steps.round() - 1).sum())
        cause = "A slice seems to be missing" if missing == 1 else f"{missing:,} slices seem to be missing"
    warning = (
        f"{cause}: neighbours are {gaps.min():.3g} to {gaps.max():.3g} mm apart. They were stacked as they "
        f"are, with the mean spacing of {gaps.mean():.3g} mm, so lengths across slices are inexact."
    )
    return (ReadWarning(warning),)
