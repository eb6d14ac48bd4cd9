"""Finds each picture's COCO, YOLO, Pascal VOC or LabelMe annotations."""

import contextlib
import re
from collections import defaultdict

from vizaug.core.errors import InputError
from vizaug.io.annotations import (
    AnnotationFormat,
    ImageAnnotations,
    detect_annotation_format,
    read_annotations,
)
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import extension_of, folder_of, split_in_name, split_of
from vizaug.io.pairing import common_prefix_length, pair_names, stem_of

_MOST_SNIFFED = 8
_MOST_COCO_FILES = 200
_NOT_LABELS = re.compile(r"(readme|licen[cs]e|notes?|requirements|citation)\b")
_COCO_EXTRAS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


def pair_annotations(tree: FileTree, layout: Layout, texts: list[str]) -> None:
    """Uses one format. Beside masks, objects need VOC's class list or a labels file to link them."""
    groups = defaultdict(list)
    for name in texts:
        if not _NOT_LABELS.match(stem_of(name)):
            groups[extension_of(name)].append(name)
    has_masks = any(entry.mask for entry in layout.entries)
    unused: list[str] = []
    for extension in ("json", "txt", "xml"):
        if not (names := groups[extension]):
            continue
        # Trying every way to pair a COCO file with one of 100,000 pictures takes seconds.
        is_few = extension == "json" and len(names) <= _MOST_COCO_FILES
        may_pair = not is_few or any(_format_of(tree, [name]) not in (None, "coco") for name in names)
        partners = pair_names([entry.name for entry in layout.entries], names) if may_pair else {}
        if len(layout.entries) == len(names) == 1:
            partners = {0: 0}
        paired = sorted(names[at] for at in partners.values())
        found = _format_of(tree, paired)
        coco = []
        if extension == "json" and found in (None, "coco"):
            coco = _coco_names(tree, layout, names if is_few or found else [])
        is_linked = found == "voc" or (coco and "labels" in layout.class_files)
        if (found or coco) and (layout.annotation_format or (has_masks and not is_linked)):
            layout.notes.append(
                f"Annotations such as {(coco or paired)[0]} are not used. To use them, name them in the "
                "masks pattern."
            )
        elif coco:
            _add_coco(tree, layout, coco)
        elif found:
            layout.annotation_format = found
            for entry_at, at in partners.items():
                layout.entries[entry_at].annotation = names[at]
            unpaired = sorted(set(names) - set(paired))
            folders = set(map(folder_of, paired))
            reason = "No picture has a matching name, or several files fit it. Add the picture, or rename it."
            layout.problems += [Problem(name, reason) for name in unpaired if folder_of(name) in folders]
        else:
            unused += paired if extension == "txt" else names
    if not has_masks and not layout.annotation_format:
        reason = "It is no COCO, YOLO, Pascal VOC or LabelMe file, so it is not used."
        layout.problems += [Problem(name, reason) for name in unused]


def _format_of(tree: FileTree, names: list[str]) -> AnnotationFormat | None:
    for name in names[:: len(names) // _MOST_SNIFFED + 1]:
        with contextlib.suppress(InputError):
            found = detect_annotation_format(tree.file(name))
            if found and (found != "yolo" or extension_of(name) == "txt"):  # any empty file passes for YOLO's
                return found
    return None


def _coco_names(tree: FileTree, layout: Layout, names: list[str]) -> list[str]:
    """COCO's own download has five files for each picture, of which the instances are wanted."""
    if any(stem_of(name).startswith("instances") for name in names):
        names = [name for name in names if not stem_of(name).startswith(_COCO_EXTRAS)]
    found = []
    for name in names:
        try:
            if detect_annotation_format(tree.file(name)) == "coco":
                found.append(name)
        except InputError as error:
            layout.problems.append(tree.problem(name, error))
    return found


def _add_coco(tree: FileTree, layout: Layout, names: list[str]) -> None:
    index = defaultdict(list)
    for entry in layout.entries:
        index[stem_of(entry.name)].append(entry)
    # Every video has a frame 0001, so namesakes are looked up by their last folder first.
    namesakes = defaultdict(list)
    for stem, entries in index.items():
        for entry in entries if len(entries) > 1 else ():
            namesakes[_last_folder(entry.name), stem].append(entry)
    for name in names:
        try:
            file = read_annotations(tree.file(name))
        except InputError as error:
            layout.problems.append(tree.problem(name, error))
            continue
        layout.annotation_format = "coco"
        layout.coco_files.append(file)
        layout.notes += [f"{name}: {note.removeprefix(f'{name}: ')}" for note in file.notes]
        split, repeated = split_in_name(name) or split_of(folder_of(name)), 0
        for picture in file.pictures:
            found = index.get(stem := stem_of(picture.name), [])
            if len(found) > 1:
                found = ("/" in picture.name and namesakes.get((_last_folder(picture.name), stem))) or found
                scores = [_fit(entry, picture, split) for entry in found]
                best = max(scores)
                found = [entry for entry, score in zip(found, scores, strict=True) if score == best]
            if len(found) != 1:
                where = f"could be {found[0].name} or {found[1].name}" if found else "is not among the files"
                layout.problems.append(Problem(picture.name, f"{name} lists this picture, which {where}."))
                continue
            entry = found[0]
            if isinstance(entry.annotation, ImageAnnotations):
                repeated += 1
                if _fit(entry, picture, split) <= _fit(entry, entry.annotation, entry.split):
                    continue
            entry.annotation, entry.split = picture, split
        if repeated:
            layout.notes.append(
                f"{name}: {repeated:,} of its pictures were listed before, and each takes its labels from "
                "one listing only. To choose a file, name it in the masks pattern."
            )


def _last_folder(path: str) -> str:
    return folder_of(path).rpartition("/")[2].casefold()


def _fit(entry: SampleFiles, picture: ImageAnnotations, split: str) -> tuple[int, ...]:
    """How much of the written path agrees, then whether split, folder and extension do."""
    path, written = entry.name.split("/"), picture.name.split("/")
    return (
        common_prefix_length([path[-2::-1], written[-2::-1]]),
        split_of(folder_of(entry.name)) == split,
        common_prefix_length([path[:-1], picture.source.split("/")[:-1]]),
        path[-1] == written[-1],
    )
