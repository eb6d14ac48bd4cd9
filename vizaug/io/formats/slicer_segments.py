"""Turns the segments of 3D Slicer's .seg.nrrd into one map of ids."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.formats.raw_voxels import parse_field
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import Volume


def merge_segments(volume: Volume, header: Mapping[str, Any]) -> Volume:
    """`volume` has a channel for each layer. Segments that overlap are stored in different layers."""
    if header.get("Segmentation_MasterRepresentation", "").startswith("Fractional"):
        raise InputError("It holds fractions of segments. In Slicer, save it as a binary labelmap.")
    numbers = sorted(int(match[1]) for key in header if (match := re.fullmatch(r"Segment(\d+)_ID", key)))
    # Before Slicer 4.11, each segment had a layer of its own, with the value 1.
    layers = [_integer(header, f"Segment{number}_Layer", index) for index, number in enumerate(numbers)]
    values = [_integer(header, f"Segment{number}_LabelValue", 1) for number in numbers]
    names = [header.get(f"Segment{number}_Name") or header[f"Segment{number}_ID"] for number in numbers]
    if len(volume.voxels) == 1 and not any(layers):
        return replace(volume, segments=dict(zip(values, names, strict=True)))

    ids = values if len(set(values)) == len(values) else list(range(1, len(values) + 1))
    dtype = np.dtype(np.uint8 if max(ids) < 256 else np.int32)
    check_allocation(volume.voxels[0].size * dtype.itemsize, "The mask")
    merged, overlap = np.zeros_like(volume.voxels[0], dtype), 0
    for layer, value, id_ in zip(layers, values, ids, strict=True):
        inside = volume.voxels[layer] == value
        overlap += int(np.count_nonzero(merged[inside]))
        merged[inside] = id_
    notes = volume.notes
    if overlap:
        warning = f"Its segments overlap in {overlap:,} voxels, which go to the segment that is listed later."
        notes += (ReadWarning(warning),)
    return replace(volume, voxels=merged[None], segments=dict(zip(ids, names, strict=True)), notes=notes)


def _integer(header: Mapping[str, Any], field: str, default: int) -> int:
    return parse_field(int, header[field], field) if field in header else default
