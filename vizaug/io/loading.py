"""A picture or volume and its labels as one Sample."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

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
from vizaug.io.masks import LabelScheme, infer_scheme
from vizaug.io.notes import emit_warnings, filter_warnings
from vizaug.io.raw_samples import RawSample, read_raw_sample
from vizaug.io.source import File, LazyFile, MemoryFile, file_name, file_path


@dataclass(frozen=True)
class LoadResult:
    """A sample, and what the user should hear about how it was read.

    Attributes:
        scheme: How its mask file was read.
        notes: Choices made in reading. They include the warnings.
        warnings: Signs that the sample is wrong as it stands.
        mask_affine: The mask's own affine, only where it differs from `sample.affine`.
        is_oriented: `sample.affine` says where right, anterior and superior are, and not just the spacing.
        shrinking: Says so if the sample is smaller than its files.
    """

    sample: Sample
    scheme: LabelScheme | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    mask_affine: Tensor | None = None
    is_oriented: bool = False
    downscale_note: str = ""

    def with_notes(self, *notes: str) -> "LoadResult":
        """With further notes, of which the doubts are warnings too."""
        return replace(self, notes=(*self.notes, *notes), warnings=(*self.warnings, *filter_warnings(notes)))


def load(path: File, labels: File | None = None) -> Sample:
    """Reads a picture or a volume, with its mask or its COCO, YOLO, Pascal VOC or LabelMe file.

    Grey, palette and binary masks keep their ids, and colours are numbered. The sample's `classes`,
    `ignore` and `value_range` are worked out from these two files alone, and from a class list beside an
    annotation file; `open_dataset` settles them for many files. Whatever points at a misread gives a warning,
    such as a doubtful mask, an affine that differs from its volume's, or boxes far outside the picture.

    Raises:
        InputError: A file cannot be read, or the labels have another size than the picture.
    """
    loaded = load_with_notes(path, labels)
    doubts = list(loaded.warnings)
    if labels is not None and loaded.scheme is not None and loaded.scheme.doubt:
        doubts.append(f"{file_path(labels)}: {loaded.scheme.description}")
    emit_warnings(doubts)
    return loaded.sample


def load_with_notes(
    path: File,
    labels: File | None = None,
    *,
    scheme: LabelScheme | None = None,
    value_range: tuple[float, float] | None = None,
) -> LoadResult:
    """`load`, with its reasoning. `scheme` and `value_range` replace what it would work out."""
    if labels is not None and detect_annotation_format(labels):
        scene, file = read_raw_sample([path], expect_2d=True), read_annotations(labels)
        loaded = build_load_result(
            scene, file_name(path), None, None, value_range or scene.infer_value_range()
        )
        table = build_class_table([file], None if file.format == "coco" else _class_list_near(labels))
        sample, notes = apply_annotations(loaded.sample, file.find_image(file_path(path)), table)
        loaded = replace(loaded, sample=sample, notes=(table.description, *loaded.notes))
        return loaded.with_notes(*file.notes, *notes)
    scene = read_raw_sample([path], labels)
    if scene.mask is not None and scheme is None:
        scheme = infer_scheme([scene.mask])
    mask = scheme._apply(scene.mask) if scheme and scene.mask else None
    return build_load_result(scene, file_name(path), mask, scheme, value_range or scene.infer_value_range())


def build_load_result(
    scene: RawSample,
    name: str,
    mask: Tensor | None,
    scheme: LabelScheme | None,
    value_range: tuple[float, float],
    doubts: Sequence[str] = (),
) -> LoadResult:
    """The scene as a sample, with the ids that `scheme` gave its mask."""
    sample = Sample(
        scene.image,
        mask,
        classes=dict(scheme.classes) if scheme else {},
        ignore=scheme.ignore if scheme else None,
        name=name,
        value_range=value_range,
        alpha=scene.raster.alpha,
        affine=scene.affine,
    )
    notes, doubts = (*doubts, *scene.notes), (*scene.warnings, *doubts)
    scheme = scheme if scene.mask else None
    return LoadResult(sample, scheme, notes, doubts, scene.mask_affine, scene.is_oriented)


def _class_list_near(labels: File) -> ClassList | None:
    """Beside the file, or above it as far as labels/train/ is from its data set's folder."""
    if isinstance(labels, MemoryFile | LazyFile):
        return None
    folders = Path(labels).expanduser().absolute().parents[:3]
    roles = [at for at, folder in enumerate(folders[:2]) if folder.name.lower() in ("labels", "annotations")]
    for folder in folders[: 3 if roles else 1]:
        for name in CLASS_LIST_NAMES:
            with contextlib.suppress(OSError):
                if (folder / name).is_file() and not (folder / name).samefile(Path(labels).expanduser()):
                    return read_class_list(folder / name)
    return None
