"""Infers from file names which files are images, and where their labels are."""

import re
from collections import defaultdict
from collections.abc import Mapping

from vizaug.io.annotations.model import FORMAT_NAMES, SHARED_FORMATS
from vizaug.io.datasets.annotation_pairing import pair_annotations
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_kinds import separate_images_and_texts
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.mask_pairing import pair_masks, separate_images_and_masks
from vizaug.io.datasets.path_hints import folder_of, is_image_folder, split_of
from vizaug.io.datasets.patterns import match_glob
from vizaug.io.datasets.shared_files import read_shared_files
from vizaug.io.datasets.splits import add_splits
from vizaug.io.pairing import common_prefix_length, stem_of

_CHANNEL = re.compile(r"(.*)_(\d{4})(\.[\w.]+)")


def pair_files(
    tree: FileTree, class_files: Mapping[str, str], images: str | None = None, masks: str | None = None
) -> Layout:
    """Pairs each image with its mask and annotation file. Call `complete_layout` on the result."""
    layout = Layout([], problems=list(tree.problems), class_files=class_files)
    pictures, texts = separate_images_and_texts(tree, layout)
    label_matches = {} if masks is None else match_glob(masks, [*pictures, *texts], "masks")
    image_matches = {} if images is None else match_glob(images, pictures, "images")
    if label_matches:
        texts = [name for name in texts if name in label_matches]
    taken = read_shared_files(tree, layout, texts)
    pictures, texts = ([name for name in names if name not in taken] for names in (pictures, texts))
    pictures, mask_names = separate_images_and_masks(tree, pictures, image_matches, label_matches)

    layout.entries = [SampleFiles((name,)) for name in pictures]
    # In the Medical Segmentation Decathlon, masks are named like their volumes, and _0001 is a case.
    if _is_nnunet(layout) and set(map(stem_of, pictures)).isdisjoint(map(stem_of, mask_names)):
        _stack_channels(layout)
    names = [entry.case or entry.name for entry in layout.entries]
    pair_masks(tree, layout, names, mask_names, image_matches, label_matches)
    pair_annotations(tree, layout, texts)
    layout.first_mask = next(iter(mask_names), "")
    return layout


def complete_layout(tree: FileTree, layout: Layout, only_listed: bool = False) -> None:
    """Adds the splits, the title, the folders' classes, and a problem for each image without labels.

    `only_listed` leaves out the images that no shared annotation file of the layout lists.
    """
    add_splits(tree, layout)
    has_masks = any(entry.mask for entry in layout.entries)
    if has_masks:
        layout.title = "nnU-Net" if _is_nnunet(layout) else _mask_title(layout)
    elif layout.annotation_format:
        layout.title = FORMAT_NAMES[layout.annotation_format]
    else:
        layout.title = "A folder a class" if _add_folder_classes(layout.entries) else "No labels"
        if any(entry.folder for entry in layout.entries) and layout.first_mask:
            layout.notes.append(
                f"The folders are taken for classes, as files such as {layout.first_mask} fit no one "
                "picture. If those are masks, give patterns for the images and the masks."
            )
    if only_listed and layout.shared_files:  # the other images belong to files that were not chosen
        layout.entries = [entry for entry in layout.entries if entry.annotation]
    _report_unlabelled(layout, has_masks)


def _is_nnunet(layout: Layout) -> bool:
    folders = {folder_of(entry.name) for entry in layout.entries}
    return any("imagesTr" in folder.split("/") for folder in folders)


def _stack_channels(layout: Layout) -> None:
    """Groups nnU-Net's channel files (case_0000, case_0001, ...) into one entry per case."""
    names = [entry.name for entry in layout.entries]
    cases: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if match := _CHANNEL.fullmatch(name):
            cases[match[1] + match[3]][int(match[2])] = name
    if not any(0 in channels for channels in cases.values()):
        return
    count = 1 + max(max(channels) for channels in cases.values())
    stacked = {name for channels in cases.values() for name in channels.values()}
    entries = {name: SampleFiles((name,)) for name in names if name not in stacked}
    for case, channels in cases.items():
        if missing := [f"{number:04}" for number in range(count) if number not in channels]:
            reason = f"Its case lacks the channel {missing[0]}, so it is left out. Add that file."
            layout.problems.append(Problem(channels[min(channels)], reason))
        else:
            entries[case] = SampleFiles(tuple(channels[number] for number in range(count)), case=case)
    layout.entries = list(entries.values())


def _mask_title(layout: Layout) -> str:
    entry = next(entry for entry in layout.entries if entry.mask)
    mask = entry.mask or ""
    if re.search(r"_gt(fine|coarse)_label(train)?ids$", stem_of(mask)):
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
    paths = {folder: _class_path(folder, has_splits) for folder in folders}
    depth = common_prefix_length([path for path in paths.values() if path])
    classes = {folder: path[depth] for folder, path in paths.items() if len(path) > depth}
    if len(set(classes.values())) < 2:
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


def _report_unlabelled(layout: Layout, has_masks: bool) -> None:
    """Adds a problem for each unlabelled image, except in a test split that has no labels at all."""
    if has_masks:
        reason = "It has no mask with a matching name."
    elif layout.annotation_format in SHARED_FORMATS:
        reason = f"No {FORMAT_NAMES[layout.annotation_format]} file lists it, so it has no labels."
    elif layout.annotation_format == "yolo":
        reason = "It has no label file, which YOLO takes to mean no objects."
    elif layout.annotation_format:
        reason = "It has no annotation file with a matching name."
    else:
        reason = "It lies in no class's folder."
    labelled = [bool(entry.mask) if has_masks else entry.is_labelled for entry in layout.entries]
    splits = {entry.split for entry, has_labels in zip(layout.entries, labelled, strict=True) if has_labels}
    for entry, has_labels in zip(layout.entries, labelled, strict=True):
        if splits and not has_labels and (entry.split != "test" or "test" in splits):
            layout.problems.append(Problem(entry.name, reason))
