"""Chooses the files that hold each field of an output sample, and refuses a sample with any other field."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal

import numpy as np
from torch import Tensor

from vizaug.cli.apply import encoding, object_encoding
from vizaug.cli.apply.progress import OutputEntry
from vizaug.core.errors import InputError
from vizaug.core.nodata import nodata_to_nan
from vizaug.core.sample import OBJECT_FIELDS, Sample
from vizaug.core.tensors import dtype_name
from vizaug.core.text import format_list
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.path_hints import split_of

ObjectFormat = Literal["yolo", "dota", "coco"]

# The manifest, the labels file or the annotation file's header holds these, for all samples at once.
_SHARED_FIELDS = {"name", "classes", "ignore", "value_range", "flip_idx", "skeleton"}
_PIXEL_FIELDS = {"image", "alpha", "nodata", "mask", "extras"}
_FORMAT_FIELDS: dict[ObjectFormat, set[str]] = {
    "yolo": {"boxes", "oriented_boxes", "box_labels", "keypoints", "instances"},
    "dota": {"boxes", "oriented_boxes", "box_labels", "instances", "difficult"},
    "coco": {"boxes", "oriented_boxes", "box_labels", "keypoints", "instances", "crowd", "difficult"},
}
_RESERVED_FOLDERS = ("images", "masks", "labels", "labeltxt")


class SampleWriter:
    """Encodes the samples of one data set.

    Attributes:
        object_format: YOLO and DOTA sets keep their format. All other objects become COCO.
        has_class_folders: Whether each picture goes into its class's folder, and not into labels.csv.
    """

    def __init__(self, data: Dataset, category_ids: dict[int, int]) -> None:
        self._data, self._category_ids = data, category_ids
        kept: dict[str | None, ObjectFormat] = {"yolo": "yolo", "dota": "dota"}
        self.object_format = kept.get(data.annotation_format, "coco")
        entries = data._entries
        self.has_class_folders = any(entry.folder for entry in entries) and not any(
            entry.mask or entry.annotation or entry.extras for entry in entries
        )

    def check(self, sample: Sample) -> None:
        """Raises unless every field that is set gets written. A field that Sample gains is refused too."""
        written = _SHARED_FIELDS | _PIXEL_FIELDS | {"label"}
        if len(sample.size) == 3:
            written |= {"affine"}
        elif sample.boxes is not None and sample.box_labels is not None:
            written |= _FORMAT_FIELDS[self.object_format]
        lost = [f"`{name}`" for name in _fields_in_use(sample) if name not in written]
        if lost:
            raise InputError(
                f"{sample.name}: `vizaug apply` cannot write its {format_list(lost)}, so the copy would be "
                "incomplete. Use the recipe in training instead, where a pipeline moves all of a sample."
            )

    def encode(
        self, sample: Sample, source: str, split: str, stem: str, original: tuple[str, bytes] | None = None
    ) -> tuple[OutputEntry, dict[str, bytes]]:
        """The sample's entry, and its files by path. `original` is the suffix and contents of its image."""
        self.check(sample)
        sample = nodata_to_nan(sample)
        output = OutputEntry(source=source, split=split, image="", ignore=sample.ignore)
        files: dict[str, bytes] = {}

        def add(folder: str, suffix: str, contents: bytes) -> str:
            files[path := str(PurePosixPath(split, folder, f"{stem}{suffix}"))] = contents
            return path

        if (label := sample.label) is not None:
            output["label"] = label.tolist() if isinstance(label, Tensor) and label.ndim else int(label)
        if sample.image.is_floating_point():
            known = self._data.labels.value_ranges.get(dtype_name(sample.image.dtype))
            is_per_channel = isinstance(sample.value_range[0], Tensor)
            output["rescaled"] = is_per_channel or tuple(sample.value_range) != known
        image = original or encoding.encode_image_file(sample, self.object_format == "yolo")
        output["image"] = add(self._image_folder(sample), *image)
        # The rows of a YOLO or DOTA set paint its mask again, unless that came from a file.
        if sample.mask is not None and (self.object_format == "coco" or self._data.labels.kind != "none"):
            output["mask"] = add("masks", *encoding.encode_mask_file(sample))
            ids = set(np.unique(sample.mask.numpy()).tolist())
            output["unlisted"] = sorted(ids - {*sample.classes, sample.ignore})
        for name, folder in _extra_folders(sample.extras).items():
            add(folder, *encoding.encode_extra_file(sample.extras[name], sample))
            output.setdefault("extras", {})[folder] = sample.extras[name].kind

        if self.object_format == "yolo":
            output["channels"] = len(sample.image) - sample.alpha
            if sample.oriented_boxes is not None or sample.instances is not None:
                output["task"] = "segment" if sample.oriented_boxes is None else "obb"
            table = self._data._annotation_table
            values = table.keypoint_shape[1] if table and table.keypoint_shape else 3
            add("labels", ".txt", object_encoding.encode_yolo_labels(sample, self._category_ids, values))
        elif sample.boxes is not None and self.object_format == "dota":
            add("labelTxt", ".txt", object_encoding.encode_dota_labels(sample))
        elif sample.boxes is not None:
            output["size"] = list(sample.size)
            output["objects"] = object_encoding.to_coco_annotations(sample, self._category_ids)
        return output, files

    def _image_folder(self, sample: Sample) -> str:
        if sample.label is None or not self.has_class_folders:
            return "images"
        class_id = int(sample.label.argmax()) if isinstance(sample.label, Tensor) else sample.label
        return next(name for name, id_ in self._data.labels.names.items() if id_ == class_id)


def _fields_in_use(sample: Sample) -> list[str]:
    """The fields that are set. Those of objects count only if there are objects."""
    values = {field.name: getattr(sample, field.name) for field in dataclasses.fields(sample)}
    return [
        name
        for name, value in values.items()
        if value is not None and (sample.object_count or name not in OBJECT_FIELDS)
    ]


def _extra_folders(extras: Mapping[str, object]) -> dict[str, str]:
    """A folder for each extra: its name, unless that is unsafe as a path, is taken, or names a split."""
    folders: dict[str, str] = {}
    taken = set(_RESERVED_FOLDERS)
    for name in extras:
        folder = re.sub(r"[^\w-]+", "_", name) or "extra"
        while folder.casefold() in taken or split_of(folder):
            folder = f"other_{folder}"
        taken.add(folder.casefold())
        folders[name] = folder
    return folders
