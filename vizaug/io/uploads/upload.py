"""One upload's images, their label files, and the Dataset that they form."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from vizaug.core.errors import InputError
from vizaug.core.limits import DOWNSCALE_PIXELS
from vizaug.io.annotations import SHARED_FORMATS, ImageAnnotations
from vizaug.io.datasets import Dataset, Labels
from vizaug.io.datasets.assembly import merge_groups
from vizaug.io.datasets.entries import Layout, Part, Problem, SampleFiles
from vizaug.io.datasets.file_kinds import is_companion
from vizaug.io.datasets.file_tree import FileTree, tree_from_files
from vizaug.io.datasets.label_inference import SKIPPED_SUFFIX, ProgressCallback, infer_labels
from vizaug.io.datasets.labels_file import read_labels
from vizaug.io.datasets.layout import complete_layout, pair_files
from vizaug.io.datasets.opening import pause_gc
from vizaug.io.datasets.path_hints import mask_set_pattern
from vizaug.io.datasets.roles import MASK_ROLES, FileGroup
from vizaug.io.datasets.unfinished import UNFINISHED_PROBLEM, is_unfinished
from vizaug.io.loading import LoadResult
from vizaug.io.notes import ReadWarning
from vizaug.io.pairing import pair_names, stem_words
from vizaug.io.spool import SpooledFile
from vizaug.io.uploads.label_files import LabelFile, find_dataset_files, strip_copy_number

# A label file's role and its image. The image is "" for a file about the whole data set.
LabelKey = tuple[str, str]
_CLASS_FILE_KINDS = ("labels", "yaml", "list", "map")
_UNUSED = "It is not used: it is no picture, and gives none of them its labels."


@dataclass(frozen=True, eq=False)
class Upload:
    """Images with their label files. They are paired once, so a later file changes only its image.

    Attributes:
        files: The files and zips that the images came in.
        tree: Their contents, without the label files.
        pictures: The layout without labels.
        labels: Each image's label files, and those about the whole data set.
        corrections: The `Labels` as corrected by the user.
    """

    files: Sequence[SpooledFile]
    tree: FileTree
    pictures: Layout
    labels: Mapping[LabelKey, LabelFile]
    corrections: Labels | None = None

    @classmethod
    @pause_gc()
    def from_files(cls, files: Sequence[SpooledFile]) -> Self:
        """Pairs the files as `open_dataset` does, but accepts files with no image among them."""
        tree = tree_from_files(files)
        layout = pair_files(tree, find_dataset_files(tree))
        labels = _collect_labels(tree, layout)
        used = {label.name for label in labels.values()} | {file.name for file in layout.shared_files}
        # A README is passed over within a folder, but a file that was picked by hand was meant to be used.
        known = used | {problem.name for problem in layout.problems}
        known |= {name for entry in layout.entries for name in entry.pixel_files}
        picked = {file.name for file in files if "/" not in file.name} & tree.files.keys()
        unused = [Problem(name, _UNUSED) for name in picked - known if is_companion(name)]
        unused += [UNFINISHED_PROBLEM] if is_unfinished(tree) else []
        pictures = replace(
            layout,
            entries=[entry.without_labels() for entry in layout.entries],
            # A shared file with none of its images here still contributes its classes.
            shared_files=list(set(layout.shared_files) - {label.shared_file for label in labels.values()}),
            problems=[*layout.problems, *unused],
        )
        rest = FileTree(files={name: file for name, file in tree.files.items() if name not in used})
        return cls(files, rest, pictures, labels)

    @property
    def data(self) -> Dataset:
        """The images, each without any label file that is unreadable. Raises if no image is readable."""
        return self._opened[0]

    @property
    def broken(self) -> Mapping[LabelKey, Problem]:
        """The label files that opening could not use, with the reason."""
        return self._opened[1]

    @cached_property
    def usable_labels(self) -> Mapping[LabelKey, LabelFile]:
        return {key: label for key, label in self.labels.items() if key not in self.broken}

    @cached_property
    def corrected(self) -> Dataset | None:
        """`data` with the user's corrections, or None if there are none or they do not fit."""
        labels, data = self.corrections, self.data
        if labels is not None and (labels.roles or (labels.kind == "none") == (data.labels.kind == "none")):
            with contextlib.suppress(InputError):
                return data.with_labels(labels)
        return None

    def with_corrections(self, corrections: Labels | None) -> Self:
        other = replace(self, corrections=corrections)
        vars(other)["_opened"] = self._opened  # reuse the cached data, which does not depend on corrections
        return other

    def surveyed(self, progress: ProgressCallback) -> Self:
        """Returns a copy that has read every file. See `Dataset.surveyed`."""
        other = replace(self)
        vars(other)["_opened"] = self._open(dict(self.broken), progress)
        return other

    def load_error(self, picture: str) -> str:
        """Why an image cannot be read with its labels, or "" if it can."""
        if picture not in self._indices:
            return f"{picture} cannot be read."
        try:
            (self.corrected or self.data).explained(self._indices[picture])
        except InputError as error:
            return str(error)
        return ""

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.data.names)}

    @cached_property
    def _opened(self) -> tuple[Dataset, dict[LabelKey, Problem]]:
        try:
            return self._open({})
        except InputError as error:
            if (label := self.labels.get(("labels", ""))) is None:
                raise
            reason = str(error).removeprefix(f"{label.name}: ")
            return self._open({("labels", ""): Problem(label.name, reason)})

    def _open(
        self, broken: dict[LabelKey, Problem], progress: ProgressCallback | None = None
    ) -> tuple[Dataset, dict[LabelKey, Problem]]:
        """Opens the Dataset. That drops an image whose label file is bad, so retry without such files."""
        while True:
            with pause_gc():
                tree, layout, names = self._build_layout(broken)
            labels_name = layout.class_files.get("labels")
            labels = read_labels(tree.file(labels_name)) if labels_name else None
            result: Dataset | InputError
            try:
                result = Dataset(tree, layout, labels)._for_preview(DOWNSCALE_PIXELS.value)
                result = result.surveyed(progress) if progress else result
                kept, problems = set(result.names), result.problems
            except InputError as error:
                inferred = infer_labels(tree, layout, infer=labels is None)
                result, problems = error, inferred.problems
                kept = {entry.name for entry in layout.entries} - inferred.unreadable
            reasons = dict(problems)
            newly_broken = {
                (role, picture): Problem(name, reasons[name].removesuffix(SKIPPED_SUFFIX.format(picture)))
                for (role, picture), name in names.items()
                if picture and picture not in kept and name in reasons
            }
            if newly_broken:
                broken = broken | newly_broken
            elif isinstance(result, InputError):
                raise result
            else:
                return result, broken

    def _build_layout(
        self, broken: Mapping[LabelKey, Problem]
    ) -> tuple[FileTree, Layout, dict[LabelKey, str]]:
        """Returns the tree and layout without the `broken` files, and each label file's name in it."""
        tree = FileTree(files=dict(self.tree.files))
        entries = {entry.name: entry.without_labels() for entry in self.pictures.entries}
        layout = Layout(list(entries.values()), notes=list(self.pictures.notes))
        layout.first_mask, layout.cases = self.pictures.first_mask, self.pictures.cases
        layout.unread_labels = self.pictures.unread_labels
        names: dict[LabelKey, str] = {}
        labels = {key: label for key, label in self.labels.items() if key not in broken}
        for (role, picture), label in labels.items():
            name = strip_copy_number(label.name) if label.kind == "split" else label.name
            # a.png may be the mask of a.png.
            while name in tree.files and label.kind not in (
                *SHARED_FORMATS,
                "split",
            ):
                name = f"labels/{name}"
            tree.files[name], names[role, picture] = label.file, name
            if role == "mask":
                entries[picture].mask, entries[picture].mask_parts = name, label.parts
            elif role == "annotation":
                entries[picture].annotation = label.listing or name
                entries[picture].split = entries[picture].split or label.split
                layout.annotation_format = label.kind  # type: ignore[assignment]
        if layout.annotation_format in SHARED_FORMATS:
            files = {label.shared_file for label in labels.values() if label.shared_file} | set(
                self.pictures.shared_files
            )
            layout.shared_files = sorted(files, key=lambda file: file.name)
        layout.class_files = {kind: names[kind, ""] for kind in _CLASS_FILE_KINDS if (kind, "") in names}
        if labels_name := layout.class_files.get("labels"):
            layout.notes.append(f"The labels come from {labels_name}.")
        layout.groups = _update_mask_groups(self.pictures.groups, entries)
        complete_layout(tree, layout)
        explained = {picture for _, picture in broken}
        unlabelled = [problem for problem in layout.problems if problem.name not in explained]
        # Forget a file's problem once another file has been uploaded under its name.
        reuploaded = {label.name for label in labels.values() if label.origin}
        earlier = [old for old in self.pictures.problems if old.name not in reuploaded or old.name in entries]
        unreadable = [describe_broken_label(key, problem) for key, problem in broken.items()]
        layout.problems = [*earlier, *unlabelled, *unreadable]
        return tree, layout, names


def _update_mask_groups(groups: list[FileGroup], entries: Mapping[str, SampleFiles]) -> list[FileGroup]:
    """Drops the masks that were replaced. Those that came later join the others, and take their role."""
    used = {file for entry in entries.values() for file in entry.mask_files}
    known = {file for group in groups if group.role in MASK_ROLES for file in group.files}
    later = {entry.mask: name for name, entry in entries.items() if entry.mask and entry.mask not in known}
    updated = []
    for group in groups:
        files = group.files
        if group.role in MASK_ROLES:
            files = {file: sample for file, sample in files.items() if file in used}
        if group.role in ("mask", "instance_ids"):
            for file, name in later.items() if group.role == "instance_ids" else ():
                entries[name].mask_parts = (Part(file, group.role),)
            files, later = files | later, {}
        updated += [replace(group, files=files)] if files else []
    if later:
        pattern = mask_set_pattern(next(iter(later)))
        updated.append(FileGroup(pattern, "mask", "mask", "They were uploaded as labels.", True, later))
    return merge_groups(updated)


def describe_broken_label(key: LabelKey, problem: Problem) -> Problem:
    """Adds to a label file's problem that its image is kept."""
    return Problem(problem.name, f"{problem.reason} {key[1]} is kept without it.") if key[1] else problem


def load_with_fallback(data: Dataset, uncorrected: Dataset, index: int) -> LoadResult:
    """Reads a sample. If its label file is unreadable, returns the image alone with a warning.

    Raises InputError if the image is unreadable, or if the user's corrections are the cause.
    """
    try:
        return data.explained(index)
    except InputError as error:
        entry = data._entries[index]
        has_labels = entry.mask or entry.annotation
        if not has_labels or (data is not uncorrected and _is_readable(uncorrected, index)):
            raise
        unlabelled = data._with_entries([entry.without_labels()]).explained(0)
        return unlabelled.with_notes(ReadWarning(f"{error} {entry.name} is shown without labels."))


def _is_readable(data: Dataset, index: int) -> bool:
    with contextlib.suppress(InputError):
        data.explained(index)
        return True
    return False


def stored_bytes(uploads: Iterable[Upload], labels: Iterable[LabelFile]) -> int:
    """The total size of the uploaded files and zips that these still refer to."""
    uploads = list(uploads)
    files = [file for upload in uploads for file in upload.files]
    labels = [*labels, *(label for upload in uploads for label in upload.labels.values())]
    files += [label.origin for label in labels if label.origin]
    return sum({id(file): file.size for file in files}.values())


def _collect_labels(tree: FileTree, layout: Layout) -> dict[LabelKey, LabelFile]:
    labels = [
        ("", LabelFile(name, tree.file(name), kind))  # type: ignore[arg-type]
        for kind, name in layout.class_files.items()
    ]
    shared_files = {file.name: file for file in layout.shared_files}
    for entry in layout.entries:
        if isinstance(listing := entry.annotation, ImageAnnotations):
            name, shared = listing.source, shared_files[listing.source]
            label = LabelFile(name, tree.file(name), shared.format, shared_file=shared, listing=listing)
            labels.append((entry.name, label))
        for label_name, kind in ((entry.mask, "mask"), (entry.annotation, layout.annotation_format)):
            if isinstance(label_name, str) and kind:
                label = LabelFile(label_name, tree.file(label_name), kind)  # type: ignore[arg-type]
                label = (
                    replace(label, parts=entry.mask_parts) if kind == "mask" and entry.mask_parts else label
                )
                # One image and one label file pair whatever their names.
                if len(layout.entries) == 1 and not (
                    stem_words(label_name) and pair_names([entry.name], [label_name])
                ):
                    label = replace(label, paired_by="user")
                labels.append((entry.name, label))
    return {(label.role, picture): label for picture, label in labels}
