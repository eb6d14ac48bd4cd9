"""Finds each image's COCO, YOLO, Pascal VOC or LabelMe annotations."""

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

_MAX_SNIFFED = 8
_MAX_COCO_FILES = 200
_NOT_LABELS = re.compile(r"(readme|licen[cs]e|notes?|requirements|citation)\b")
_COCO_EXTRAS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


def pair_annotations(tree: FileTree, layout: Layout, texts: list[str]) -> None:
    """Pairs annotations of one format. Beside masks, only Pascal VOC, or COCO with a labels file, is used."""
    groups = defaultdict(list)
    for name in texts:
        if not _NOT_LABELS.match(stem_of(name)):
            groups[extension_of(name)].append(name)
    has_masks = any(entry.mask for entry in layout.entries)
    unused: list[str] = []
    for extension in ("json", "txt", "xml"):
        if not (names := groups[extension]):
            continue
        # Skip pairing by name if all files are COCO: with 100,000 images it takes seconds.
        is_few = extension == "json" and len(names) <= _MAX_COCO_FILES
        may_pair = not is_few or any(_sniff_format(tree, [name]) not in (None, "coco") for name in names)
        pairs = pair_names([entry.name for entry in layout.entries], names) if may_pair else {}
        if len(layout.entries) == len(names) == 1:
            pairs = {0: 0}
        paired = sorted(names[index] for index in pairs.values())
        format_ = _sniff_format(tree, paired)
        coco = []
        if extension == "json" and format_ in (None, "coco"):
            coco = _find_coco_files(tree, layout, names if is_few or format_ else [])
        is_linked = format_ == "voc" or (coco and "labels" in layout.class_files)
        if (format_ or coco) and (layout.annotation_format or (has_masks and not is_linked)):
            layout.notes.append(
                f"Annotations such as {(coco or paired)[0]} are not used. To use them, name them in the "
                "masks pattern."
            )
        elif coco:
            _add_coco(tree, layout, coco)
        elif format_:
            layout.annotation_format = format_
            for entry_index, index in pairs.items():
                layout.entries[entry_index].annotation = names[index]
            unpaired = sorted(set(names) - set(paired))
            folders = set(map(folder_of, paired))
            reason = "No picture has a matching name, or several files fit it. Add the picture, or rename it."
            layout.problems += [Problem(name, reason) for name in unpaired if folder_of(name) in folders]
        else:
            unused += paired if extension == "txt" else names
    if not has_masks and not layout.annotation_format:
        reason = "It is no COCO, YOLO, Pascal VOC or LabelMe file, so it is not used."
        layout.problems += [Problem(name, reason) for name in unused]


def _sniff_format(tree: FileTree, names: list[str]) -> AnnotationFormat | None:
    """The format of the first annotation file among a few of `names`."""
    for name in names[:: len(names) // _MAX_SNIFFED + 1]:
        with contextlib.suppress(InputError):
            format_ = detect_annotation_format(tree.file(name))
            # Any empty file passes for YOLO's.
            if format_ and (format_ != "yolo" or extension_of(name) == "txt"):
                return format_
    return None


def _find_coco_files(tree: FileTree, layout: Layout, names: list[str]) -> list[str]:
    """The COCO files among `names`. Of the official download's several kinds, only the instances count."""
    if any(stem_of(name).startswith("instances") for name in names):
        names = [name for name in names if not stem_of(name).startswith(_COCO_EXTRAS)]
    coco_names = []
    for name in names:
        try:
            if detect_annotation_format(tree.file(name)) == "coco":
                coco_names.append(name)
        except InputError as error:
            layout.problems.append(tree.problem(name, error))
    return coco_names


def _add_coco(tree: FileTree, layout: Layout, names: list[str]) -> None:
    by_stem = defaultdict(list)
    for entry in layout.entries:
        by_stem[stem_of(entry.name)].append(entry)
    # Stems repeat across folders (every video has a frame 0001), so index those by folder too.
    by_folder = defaultdict(list)
    for stem, entries in by_stem.items():
        for entry in entries if len(entries) > 1 else ():
            by_folder[_last_folder(entry.name), stem].append(entry)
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
            matches = by_stem.get(stem := stem_of(picture.name), [])
            if len(matches) > 1:
                if "/" in picture.name:
                    matches = by_folder.get((_last_folder(picture.name), stem), matches)
                scores = [_match_score(entry, picture, split) for entry in matches]
                best = max(scores)
                matches = [entry for entry, score in zip(matches, scores, strict=True) if score == best]
            if len(matches) != 1:
                candidates = " or ".join(entry.name for entry in matches[:2])
                where = f"could be {candidates}" if matches else "is not among the files"
                layout.problems.append(Problem(picture.name, f"{name} lists this picture, which {where}."))
                continue
            entry = matches[0]
            if isinstance(entry.annotation, ImageAnnotations):
                repeated += 1
                if _match_score(entry, picture, split) <= _match_score(entry, entry.annotation, entry.split):
                    continue
            entry.annotation, entry.split = picture, split
        if repeated:
            layout.notes.append(
                f"{name}: {repeated:,} of its pictures were listed before, and each takes its labels from "
                "one listing only. To choose a file, name it in the masks pattern."
            )


def _last_folder(path: str) -> str:
    return folder_of(path).rpartition("/")[2].casefold()


def _match_score(entry: SampleFiles, picture: ImageAnnotations, split: str) -> tuple[int, ...]:
    """Scores a match: by the folders that COCO names, then by split, location and exact file name."""
    path, listed_path = entry.name.split("/"), picture.name.split("/")
    return (
        common_prefix_length([path[-2::-1], listed_path[-2::-1]]),
        split_of(folder_of(entry.name)) == split,
        common_prefix_length([path[:-1], picture.source.split("/")[:-1]]),
        path[-1] == listed_path[-1],
    )
