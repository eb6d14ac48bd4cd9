"""Classifies uploaded files and zips as masks, annotation files, or files about a whole data set."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from vizaug.core.errors import InputError
from vizaug.io.annotations import (
    AnnotationFile,
    AnnotationFormat,
    ImageAnnotations,
    detect_annotation_format,
    read_annotations,
)
from vizaug.io.annotations.model import FORMAT_NAMES, SHARED_FORMATS
from vizaug.io.annotations.reading import is_empty_file
from vizaug.io.archives import is_zip
from vizaug.io.datasets.class_files import find_class_files
from vizaug.io.datasets.class_maps import read_class_map
from vizaug.io.datasets.entries import Layout, Part, Problem
from vizaug.io.datasets.file_kinds import separate_images_and_texts
from vizaug.io.datasets.file_tree import FileTree, tree_from_zip
from vizaug.io.datasets.labels_file import LABELS_FILE_NAME, read_labels
from vizaug.io.datasets.mask_pairing import look_like_masks
from vizaug.io.datasets.path_hints import (
    extension_of,
    folder_of,
    has_mask_name,
    is_image_folder,
    is_visualisation,
    mask_set_name,
    split_in_name,
    split_of,
    with_extension,
)
from vizaug.io.datasets.shared_files import read_shared_files, sniff_format
from vizaug.io.datasets.splits import is_split_list
from vizaug.io.source import File, open_file
from vizaug.io.spool import SpooledFile

# "labels" is vizaug's labels file. "yaml", "list" and "map" are class lists, as in `Layout.class_files`.
DatasetFileKind = Literal["labels", "yaml", "list", "map", "split"]
LabelFileKind = Literal["mask"] | AnnotationFormat | DatasetFileKind

NOT_LABELS = "It is no mask, annotation file or class list that vizaug reads, so it is not used."
_COPY_NUMBER = re.compile(r" ?\(\d{1,3}\)(?=(\.\w+)+$)")
_MAX_SNIFFED = 200
_SNIFFED_BYTES = 1024


@dataclass(frozen=True, eq=False)
class LabelFile:
    """A mask, an annotation file, one image's part of a shared one, or a file about a whole data set.

    Attributes:
        name: The file's name, or its path inside its zip.
        origin: The uploaded file or zip that holds it. None if it was uploaded with its images.
        listing: The image's entry in `shared_file`, an annotation file that describes many images.
        paired_by: How it was paired with its image: by name, by a guess, or by the user.
        parts: All files of a mask that has several, of which this is the first.
    """

    name: str
    file: File = field(repr=False)
    kind: LabelFileKind
    origin: SpooledFile | None = field(default=None, repr=False)
    shared_file: AnnotationFile | None = field(default=None, repr=False)
    listing: ImageAnnotations | None = field(default=None, repr=False)
    paired_by: Literal["name", "guess", "user"] = "name"
    parts: tuple[Part, ...] = field(default=(), repr=False)

    @property
    def role(self) -> str:
        """Its slot. An image has one "mask" and one "annotation"; a data set has one of each other role."""
        if self.kind in FORMAT_NAMES:
            return "annotation"
        return strip_copy_number(self.name).rpartition("/")[2] if self.kind == "split" else self.kind

    @property
    def is_per_image(self) -> bool:
        return self.role in ("mask", "annotation")

    @property
    def is_zipped(self) -> bool:
        return self.origin is not None and self.origin.name != self.name

    @property
    def title(self) -> str:
        """Its name in messages."""
        path = f"{self.origin.name}/{self.name}" if self.origin and self.is_zipped else self.name
        return f"{path} ({self.listing.name})" if self.listing else path

    @property
    def split(self) -> str:
        """Returns "train", "val" or "test" if its path names a split, else ""."""
        named = (self.listing.split or split_in_name(self.name)) if self.listing else ""
        zipped = self.origin.name.rpartition(".")[0] if self.origin and self.is_zipped else ""
        return named or split_of(folder_of(self.name)) or split_of(zipped)


def strip_copy_number(name: str) -> str:
    """Turns "a (1).png", as browsers name a second download, back into a.png."""
    return _COPY_NUMBER.sub("", name) if "(" in name else name


def is_labels_file(file: File) -> bool:
    """Whether the file starts like vizaug's labels file, whatever its name."""
    with contextlib.suppress(InputError), open_file(file) as stream:
        return bool(re.search(rb'"format"\s*:\s*"vizaug-labels"', stream.read(_SNIFFED_BYTES)))
    return False


def find_dataset_files(tree: FileTree) -> dict[str, str]:
    """Like `find_class_files`, but ignores copy numbers and finds a labels file under any name."""
    actual_names = {strip_copy_number(name): name for name in sorted(sorted(tree.files), key=len)}
    documents = with_extension(actual_names.values(), "json")
    for name in documents if len(documents) <= _MAX_SNIFFED else ():
        if is_labels_file(tree.file(name)):
            actual_names[f"{folder_of(name)}/{LABELS_FILE_NAME}".lstrip("/")] = name
    renamed = FileTree(files={standard: tree.files[name] for standard, name in actual_names.items()})
    return {kind: actual_names[standard] for kind, standard in find_class_files(renamed).items()}


def classify_files(files: Sequence[SpooledFile]) -> tuple[list[LabelFile], list[Problem]]:
    """Returns a label file or a problem for every file, including those in zips. Images are problems."""
    loose, trees, problems = FileTree(), [], []
    for file in files:
        try:
            if is_zip(file):
                trees.append((tree_from_zip(file), file))
            else:
                loose.add(file.name, file)
        except InputError as error:
            problems.append(loose.problem(file.name, error))
    by_name, labels = {file.name: file for file in reversed(files)}, []
    for tree, archive in [(loose, None), *trees]:
        for item in _classify_tree(tree):
            if isinstance(item, Problem):
                problems.append(Problem(f"{archive.name}/{item.name}", item.reason) if archive else item)
            else:
                labels.append(replace(item, origin=archive or by_name[item.name]))
        if archive and not tree.files:
            problems.append(Problem(archive.name, "The zip holds no files."))
    return labels, problems


def _classify_tree(tree: FileTree) -> Iterator[LabelFile | Problem]:
    layout = Layout([], class_files=find_dataset_files(tree), problems=list(tree.problems))
    images, texts = separate_images_and_texts(tree, layout)
    taken = read_shared_files(tree, layout, texts)
    yield from layout.problems
    for shared in layout.shared_files:
        yield from _split_shared_file(shared, tree.file(shared.name))
    images = [name for name in images if name not in taken]
    masks, others = _select_masks(tree, images, has_annotations=bool(texts)), set(images)
    is_dota = sniff_format(tree, with_extension(texts, "txt")) == "dota"
    dataset_files = {name: kind for kind, name in layout.class_files.items()}
    annotations, refused = set(texts), {problem.name for problem in layout.problems}
    for name in sorted(tree.files.keys() - taken):
        file = tree.file(name)
        try:
            if name in masks:
                yield LabelFile(name, file, "mask")
            elif name in others:
                yield Problem(name, "Not used: a picture is no label file.")
            elif kind := dataset_files.get(name):
                read_labels(file) if kind == "labels" else read_class_map(file, is_table=kind == "map")
                yield LabelFile(name, file, kind)  # type: ignore[arg-type]
            elif is_split_list(strip_copy_number(name)):
                yield LabelFile(name, file, "split")
            elif name in annotations:
                yield from _read_label_files(name, file, is_dota)
            elif name not in refused:
                yield Problem(name, NOT_LABELS)
        except InputError as error:
            yield tree.problem(name, error)


def _read_label_files(name: str, file: File, is_dota: bool) -> Sequence[LabelFile | Problem]:
    kind = detect_annotation_format(file)
    if kind is None:
        raise InputError(NOT_LABELS)
    if kind in SHARED_FORMATS:
        return _split_shared_file(read_annotations(file), file)
    return [LabelFile(name, file, "dota" if is_dota and kind == "yolo" and is_empty_file(file) else kind)]


def _split_shared_file(shared: AnnotationFile, file: File) -> Sequence[LabelFile | Problem]:
    parts = [
        LabelFile(shared.name, file, shared.format, None, shared, picture) for picture in shared.pictures
    ]
    return parts or [Problem(shared.name, "It lists no pictures, so it is not used.")]


def _select_masks(tree: FileTree, images: list[str], has_annotations: bool) -> set[str]:
    """Picks the masks. A labelling tool's export also holds the images, which must not count as masks."""
    groups = defaultdict(list)
    for name in images:
        if not is_visualisation(mask_set_name(name)):
            in_image_folder = any(map(is_image_folder, filter(None, folder_of(name).split("/"))))
            groups[has_mask_name(name), in_image_folder, extension_of(name)].append(name)
    is_alone = len(groups) == 1 and not has_annotations
    masks = set()
    for (is_named, in_image_folder, _), names in groups.items():
        if is_named or (not in_image_folder and (is_alone or look_like_masks(tree, names))):
            masks.update(names)
    return masks
