"""Infers from file names which files are images, and where their labels are."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import replace

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.model import FORMAT_NAMES
from vizaug.io.datasets.annotation_pairing import pair_annotations
from vizaug.io.datasets.assembly import assemble_samples, correct_roles, merge_groups
from vizaug.io.datasets.entries import Layout, SampleFiles
from vizaug.io.datasets.file_kinds import is_apply_manifest, separate_images_and_texts
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.labels_file import read_labels
from vizaug.io.datasets.mask_pairing import find_unnamed_masks, pair_masks, separate_images_and_masks
from vizaug.io.datasets.mask_roles import check_for_lone_masks
from vizaug.io.datasets.path_hints import folder_of, is_image_folder, split_of
from vizaug.io.datasets.patterns import match_glob
from vizaug.io.datasets.picture_roles import (
    group_nnunet_channels,
    group_pictures,
    plain_pictures,
    suggest_pairs,
)
from vizaug.io.datasets.roles import Role
from vizaug.io.datasets.shared_files import read_shared_files
from vizaug.io.datasets.splits import add_splits
from vizaug.io.datasets.table_choice import choose_tables
from vizaug.io.datasets.unlabelled import find_unlabelled
from vizaug.io.datasets.unused_files import report_unused_files
from vizaug.io.pairing import common_prefix_length, stem_of

_NO_ANNOTATIONS = re.compile(r"readme|licen[cs]e|notes?|citation")
# Large downloads come in folders such as images_001 and HAM10000_images_part_1, which are no classes.
_DOWNLOAD_PART = re.compile(r"(.*[\W_])?(part|batch|shard|fold|images?)[\W_]?\d+", re.IGNORECASE)
_MAY_BE_CLASS = re.compile(r"photos?|pictures?|raw|frames", re.IGNORECASE)


def pair_files(
    tree: FileTree,
    class_files: Mapping[str, str],
    images: str | None = None,
    masks: str | None = None,
    roles: Mapping[str, Role] | None = None,
) -> Layout:
    """Pairs each image with its mask and annotation file. Call `complete_layout` on the result.

    `roles` are those of the user's labels. Here they only show which groups belong together.
    """
    layout = Layout([], problems=list(tree.problems), class_files=class_files)
    pictures, texts = separate_images_and_texts(tree, layout)
    label_matches = {} if masks is None else match_glob(masks, [*pictures, *texts], "masks")
    image_matches = {} if images is None else match_glob(images, pictures, "images")
    if label_matches:
        texts = [name for name in texts if name in label_matches]
    taken = read_shared_files(tree, layout, texts)
    pictures, texts = ([name for name in names if name not in taken] for names in (pictures, texts))
    pictures, mask_names = separate_images_and_masks(tree, pictures, image_matches, label_matches)

    roles = _read_stored_roles(tree, class_files) if roles is None else roles
    grouped = group_nnunet_channels(pictures, mask_names)
    if grouped is None and not image_matches:
        is_annotated = bool(layout.shared_files) or not all(_NO_ANNOTATIONS.match(stem_of(t)) for t in texts)
        grouped = group_pictures(tree, pictures, mask_names, roles, is_annotated)
        has_only_pictures = not mask_names and all(group.role == "image" for group in grouped[0])
        if has_only_pictures and (mask_names := find_unnamed_masks(tree, pictures)):
            pictures = sorted(set(pictures) - set(mask_names))
            grouped = group_pictures(tree, pictures, mask_names, roles, is_annotated)
    layout.groups, layout.cases = grouped or (plain_pictures(pictures), {})
    pair_masks(tree, layout, mask_names, image_matches, label_matches, roles)
    layout.groups = merge_groups(layout.groups)
    layout.entries, problems = assemble_samples(layout.groups, layout.cases)
    layout.problems += problems
    layout.shared_files = choose_tables(layout, not label_matches and _folders_outrank_tables(tree, layout))
    pair_annotations(tree, layout, texts)
    layout.first_mask = next(iter(mask_names), "")
    # Patterns leave the other files out on purpose.
    report_unused_files(tree, layout, label_matches if image_matches or label_matches else tree.files)
    return layout


def complete_layout(tree: FileTree, layout: Layout, only_listed: bool = False) -> None:
    """Adds the splits, the title, the folders' classes, and a problem for each image without labels.

    `only_listed` leaves out the images that no shared annotation file of the layout lists.
    """
    add_splits(tree, layout)
    _add_title(layout)
    if not layout.annotation_format and not any(entry.mask for entry in layout.entries):
        layout.groups = check_for_lone_masks(tree, layout.groups)
    if only_listed and layout.shared_files:  # the other images belong to files that were not chosen
        layout.entries = [entry for entry in layout.entries if entry.annotation]
    layout.problems += find_unlabelled(layout)


def with_roles(layout: Layout, roles: Mapping[str, Role]) -> Layout:
    """Returns a completed layout with the user's roles in place of the inferred ones."""
    if roles == layout.corrections:
        return layout
    inferred = layout.uncorrected or layout
    groups = correct_roles(inferred.groups, roles)
    notes = list(inferred.notes)
    if unknown := roles.keys() - {group.pattern for group in groups}:
        known = format_list(group.pattern for group in groups)
        notes.append(f"The labels give a role to {format_list(sorted(unknown))}, but the groups are {known}.")
    corrected = replace(inferred, groups=groups, notes=notes, corrections=dict(roles), uncorrected=inferred)
    if all(new.role == old.role for new, old in zip(groups, inferred.groups, strict=True)):
        return corrected
    entries, problems = assemble_samples(groups, inferred.cases)
    if not entries:
        raise InputError("With these roles no sample has a picture. Make one group the picture first.")
    sample_of = {file: sample for group in groups for file, sample in group.files.items()}
    before = {entry.name: entry for entry in inferred.entries}
    for entry in entries:
        old = before.get(entry.name) or before.get(sample_of[entry.name])
        entry.annotation = old.annotation if old else None
        entry.split = old.split if old else split_of(folder_of(entry.name))
    outdated = {*assemble_samples(inferred.groups, inferred.cases)[1], *find_unlabelled(inferred)}
    now_used = [next(iter(group.files)) for group in groups if group.role != "unused"]
    corrected.notes = [note for note in notes if not any(f"such as {name} " in note for name in now_used)]
    corrected.entries = entries
    _add_title(corrected)
    kept = [problem for problem in inferred.problems if problem not in outdated]
    corrected.problems = [*kept, *problems, *find_unlabelled(corrected)]
    return corrected


def _folders_outrank_tables(tree: FileTree, layout: Layout) -> bool:
    """Beside class folders, a table of labels is more often about something else, such as licences."""
    if all(file.has_objects for file in layout.shared_files) or any(entry.mask for entry in layout.entries):
        return False
    if "manifest.csv" in tree.files and is_apply_manifest(tree, "manifest.csv"):
        return False
    entries = [entry.without_labels() for entry in layout.entries]
    return _add_folder_classes(entries) and not all(
        _DOWNLOAD_PART.fullmatch(folder) for folder in {entry.folder for entry in entries} if folder
    )


def _read_stored_roles(tree: FileTree, class_files: Mapping[str, str]) -> Mapping[str, Role]:
    if name := class_files.get("labels"):
        with contextlib.suppress(InputError):  # reported where the labels are read
            return read_labels(tree.file(name)).roles
    return {}


def _add_title(layout: Layout) -> None:
    """Also gives each entry its folder's class, if there are no other labels."""
    has_masks = any(entry.mask for entry in layout.entries)
    if has_masks:
        layout.title = "nnU-Net" if _is_nnunet(layout) else _mask_title(layout)
    elif layout.annotation_format:
        layout.title = FORMAT_NAMES[layout.annotation_format]
    else:
        unlabelled = "No labels read" if layout.unread_labels else "No labels"
        layout.title = "A folder a class" if _add_folder_classes(layout.entries) else unlabelled
        classes = sorted({entry.folder for entry in layout.entries if entry.folder})
        if len(layout.groups) == 1 and suggest_pairs(classes):
            layout.notes.append(
                f"The folders {format_list(classes)} are taken for classes. If they hold pairs, give the two "
                "files of each pair the same name and size."
            )
        if classes and layout.first_mask:
            layout.notes.append(
                f"The folders are taken for classes, as files such as {layout.first_mask} fit no one "
                "picture. If those are masks, give patterns for the images and the masks."
            )


def _is_nnunet(layout: Layout) -> bool:
    folders = {folder_of(entry.name) for entry in layout.entries}
    return any("imagesTr" in folder.split("/") for folder in folders)


def _mask_title(layout: Layout) -> str:
    entry = next(entry for entry in layout.entries if entry.mask)
    mask = entry.mask or ""
    if re.search(r"_gt(fine|coarse)_(label(train)?|instance)ids$", stem_of(mask)):
        return "Cityscapes"
    if layout.annotation_format == "voc" or "SegmentationClass" in mask:
        return "Pascal VOC"
    return f"Masks by name ({mask} for {entry.name})"


def _add_folder_classes(entries: list[SampleFiles]) -> bool:
    """Labels entries by the first folder in which paths differ, skipping splits and folders like "images"."""
    folders = {folder_of(entry.name) for entry in entries}
    # Beside bus/ and car/, train/ is a class.
    has_splits = all(map(split_of, folders)) or len({*map(split_of, folders)} - {""}) > 1
    has_splits = has_splits or any("/" in folder and split_of(folder.partition("/")[0]) for folder in folders)
    # Beside xray/, photo/ is a class, and not just where the pictures are.
    leaves = [folder.rpartition("/") for folder in folders]
    parents = {
        parent for parent, _, leaf in leaves if leaf and not is_image_folder(leaf) and not split_of(leaf)
    }
    paths = {folder: _class_path(folder, has_splits) for folder in folders}
    for parent, slash, leaf in leaves:
        if parent in parents and _MAY_BE_CLASS.fullmatch(leaf):
            paths[parent + slash + leaf].append(leaf)
    depth = common_prefix_length([path for path in paths.values() if path])
    classes = {folder: path[depth] for folder, path in paths.items() if len(path) > depth}
    count = len(set(classes.values()))
    # A folder that holds the files of one sample is no class.
    if count < 2 or (count == len(entries) and len(entries[0].pixel_files) > 1):
        return False
    for entry in entries:
        entry.folder = classes.get(folder_of(entry.name))
        if not has_splits and split_of(entry.folder or ""):
            entry.split = ""
    return True


def _class_path(folder: str, has_splits: bool) -> list[str]:
    parts = [part for part in folder.split("/") if part and not is_image_folder(part)]
    split = next((index for index, part in enumerate(parts) if has_splits and split_of(part)), None)
    return [part for index, part in enumerate(parts) if index != split]
