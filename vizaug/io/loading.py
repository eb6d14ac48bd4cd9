"""Loads an image or volume and its labels as one Sample."""

from __future__ import annotations  # keeps the signatures in help() short

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from vizaug.core.nodata import nan_to_nodata
from vizaug.core.sample import Sample
from vizaug.io.annotations import (
    CLASS_LIST_NAMES,
    ClassList,
    apply_annotations,
    build_class_table,
    detect_annotation_format,
    read_annotations,
    read_class_list,
)
from vizaug.io.annotations.coco_panoptic import link_segment_folder
from vizaug.io.annotations.model import SELF_DESCRIBING_FORMATS
from vizaug.io.annotations.reading import is_text_file
from vizaug.io.grouping import resolve_series
from vizaug.io.masks import LabelScheme, infer_scheme
from vizaug.io.notes import emit_warnings, filter_warnings
from vizaug.io.raw_samples import RawSample, read_raw_sample
from vizaug.io.source import File, LazyFile, MemoryFile, file_name, file_path


@dataclass(frozen=True)
class LoadResult:
    """A sample, with notes on how it was read.

    Attributes:
        scheme: How the mask file's values were mapped to class ids.
        notes: Choices made in reading, including the warnings.
        warnings: Signs that the sample was misread.
        is_oriented: `sample.affine` gives the anatomical (RAS) directions, and not only the spacing.
        downscale_note: Set if the sample was shrunk after reading.
    """

    sample: Sample
    scheme: LabelScheme | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    is_oriented: bool = False
    downscale_note: str = ""

    def with_nodata_ignored(self) -> LoadResult:
        """Extends `Sample.nodata` to the mask and the further images that were added after the image."""
        images = (extra.data for extra in self.sample.extras.values() if extra.kind == "image")
        if self.sample.nodata is None and not any(image.isnan().any() for image in images):
            return self
        return replace(self, sample=nan_to_nodata(self.sample))

    def with_notes(self, *notes: str) -> LoadResult:
        """Returns a copy with more notes. Any `ReadWarning` is also added to `warnings`."""
        return replace(self, notes=(*self.notes, *notes), warnings=(*self.warnings, *filter_warnings(notes)))


def load(path: File, labels: File | None = None) -> Sample:
    """Reads an image or a volume, and optionally its labels, as a `Sample`.

    Grey, palette and binary masks keep their ids, and colours are numbered. `classes`, `ignore` and
    `value_range` are inferred from these two files, and from a class list beside an annotation file. To get
    the same ids across many files, use `open_dataset`. Signs of a misread give a warning, such as a doubtful
    mask, a mask whose affine differs from its volume's, or boxes far outside the image.

    Args:
        path: Any file that `read_image` or `read_volume` reads.
        labels: A mask of the same size, a CSV table, or an annotation file such as COCO's, YOLO's or CVAT's.
            For a DICOM series, also a folder with a mask for each slice.

    Returns:
        A `Sample` with a (C, H, W) image and (H, W) mask, or a (C, D1, D2, D3) volume and (D1, D2, D3) mask.

    Raises:
        InputError: A file cannot be read, or the labels are for an image of another size.

    Example:
        >>> sample = va.load("sample_data/astronaut.png", labels="sample_data/astronaut_mask.png")
        >>> sample.image.shape, sample.mask.shape
        (torch.Size([3, 512, 512]), torch.Size([512, 512]))
    """
    loaded = load_with_notes(path, labels)
    warnings = list(loaded.warnings)
    if labels is not None and loaded.scheme is not None and loaded.scheme.doubt:
        warnings.append(f"{file_path(labels)}: {loaded.scheme.description}")
    emit_warnings(warnings)
    return loaded.sample


def load_with_notes(path: File, labels: File | None = None) -> LoadResult:
    """Like `load`, but returns the notes and warnings with the sample."""
    path, labels = resolve_series(path, labels)
    if labels is not None and (detect_annotation_format(labels) or is_text_file(labels)):
        raw, file = read_raw_sample([path], expect_2d=True), read_annotations(labels)
        file = link_segment_folder(file, labels)
        loaded = build_load_result(raw, file_name(path), None, None, raw.infer_value_range())
        class_list = None if file.format in SELF_DESCRIBING_FORMATS else _find_class_list(labels)
        table = build_class_table([file], class_list)
        sample, notes = apply_annotations(loaded.sample, file.find_image(file_path(path)), table)
        loaded = replace(loaded, sample=sample, notes=(table.description, *loaded.notes))
        return loaded.with_notes(*file.notes, *notes).with_nodata_ignored()
    raw = read_raw_sample([path], labels)
    scheme = infer_scheme([raw.mask]) if raw.mask else None
    mask = scheme._apply(raw.mask) if scheme and raw.mask else None
    return build_load_result(raw, file_name(path), mask, scheme, raw.infer_value_range())


def build_load_result(
    raw: RawSample,
    name: str,
    mask: Tensor | None,
    scheme: LabelScheme | None,
    value_range: tuple[float, float],
    warnings: Sequence[str] = (),
) -> LoadResult:
    """Builds the Sample. `mask` holds the class ids that `scheme` gave the raw mask."""
    sample = Sample(
        raw.image,
        mask,
        classes=dict(scheme.classes) if scheme else {},
        ignore=scheme.ignore if scheme else None,
        name=name,
        value_range=value_range,
        alpha=raw.raster.alpha,
        affine=None if raw.affine is None else torch.from_numpy(raw.affine),
    )
    if raw.raster.missing is not None:
        sample = nan_to_nodata(sample)
    notes, warnings = (*warnings, *raw.notes), (*filter_warnings(raw.notes), *warnings)
    scheme = scheme if raw.mask else None
    return LoadResult(sample, scheme, notes, warnings, raw.is_oriented)


def _find_class_list(labels: File) -> ClassList | None:
    """Looks beside the file, and up to two folders above it in a layout such as labels/train/."""
    if isinstance(labels, MemoryFile | LazyFile):
        return None
    folders = Path(labels).expanduser().absolute().parents[:3]
    is_nested = any(folder.name.lower() in ("labels", "annotations") for folder in folders[:2])
    for folder in folders[: 3 if is_nested else 1]:
        for name in CLASS_LIST_NAMES:
            with contextlib.suppress(OSError):
                if (folder / name).is_file() and not (folder / name).samefile(Path(labels).expanduser()):
                    return read_class_list(folder / name)
    return None
