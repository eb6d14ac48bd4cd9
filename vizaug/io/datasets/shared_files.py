"""Reads the annotation files that each describe many images, with the files that they refer to."""

import contextlib
import re
from collections import defaultdict

from vizaug.core.errors import InputError
from vizaug.io.annotations import SHARED_FORMATS, AnnotationFile, AnnotationFormat, read_annotations
from vizaug.io.annotations.coco_keypoints import adds_keypoints, join_keypoints
from vizaug.io.annotations.coco_panoptic import link_segment_files
from vizaug.io.annotations.reading import detect_annotation_format, is_empty_file
from vizaug.io.annotations.tables.reading import is_table_name
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import extension_of, folder_of, split_in_name
from vizaug.io.pairing import stem_of

MAX_SHARED_FILES = 200
_MAX_SNIFFED = 8
_NOT_LABELS = re.compile(r"(readme|licen[cs]e|notes?|requirements|citation)\b")
# The other files of COCO's own download, which list the same images as its instances files.
_COCO_EXTRAS = ("captions", "panoptic", "stuff", "image_info")


def read_shared_files(tree: FileTree, layout: Layout, texts: list[str]) -> set[str]:
    """Fills `layout.shared_files`. Returns the files that this accounts for, which can have no other role."""
    taken, files = set(), []
    for extension, names in group_by_extension(texts).items():
        is_few = len(names) <= MAX_SHARED_FILES
        if extension == "txt" or not (is_few or sniff_format(tree, names) in SHARED_FORMATS):
            continue
        taken |= _set_aside_coco_extras(tree, layout, names)
        for name in names:
            if name not in taken and sniff_format(tree, [name]) in SHARED_FORMATS:
                taken.add(name)
                try:
                    files.append(link_segment_files(read_annotations(tree.file(name)), tree.files, tree.file))
                except InputError as error:
                    layout.problems.append(tree.problem(name, error))
    layout.shared_files += _join_keypoint_files(files)
    return taken.union(*(file.companions for file in files))


def group_by_extension(texts: list[str]) -> dict[str, list[str]]:
    """Groups the files that may be annotations, which a README is not."""
    groups = defaultdict(list)
    for name in texts:
        if not _NOT_LABELS.match(stem_of(name)) or is_table_name(name):
            groups[extension_of(name)].append(name)
    return groups


def sniff_format(tree: FileTree, names: list[str]) -> AnnotationFormat | None:
    """The format of the first annotation file among a few of `names`. An empty file counts last."""
    fallback = None
    for name in names[:: len(names) // _MAX_SNIFFED + 1]:
        with contextlib.suppress(InputError):
            format_ = detect_annotation_format(tree.file(name))
            if format_ and (format_ not in ("yolo", "dota") or extension_of(name) == "txt"):
                if format_ != "yolo" or not is_empty_file(tree.file(name)):
                    return format_
                fallback = format_
    return fallback


def _set_aside_coco_extras(tree: FileTree, layout: Layout, names: list[str]) -> set[str]:
    """Beside instances files, reports COCO's other kinds and their folders of PNG files, and returns them."""
    instances = [name for name in names if stem_of(name).startswith("instances")]
    extras = {stem_of(name): name for name in names if instances and stem_of(name).startswith(_COCO_EXTRAS)}
    if not extras:
        return set()
    reason = "It is not used, as the instances file gives the labels."
    problems = []
    for name in names:
        if stem_of(name) in extras:
            has_labels = stem_of(name).startswith(("panoptic", "stuff"))
            problems.append(Problem(name, f"{reason} To use it, open it by name." if has_labels else reason))
    owners = {
        name: owner
        for name in tree.files
        if (owner := extras.get(folder_of(name).rpartition("/")[2].casefold().removesuffix("_pixelmaps")))
    }
    # Where the PNG files have no such folder, only the panoptic file itself tells them from masks.
    for owner in {name for stem, name in extras.items() if stem.startswith("panoptic")} - {*owners.values()}:
        with contextlib.suppress(InputError):
            file = link_segment_files(read_annotations(tree.file(owner)), tree.files, tree.file)
            owners |= dict.fromkeys(file.companions, owner)
    problems += [Problem(name, f"It belongs to {owner}, which is unused.") for name, owner in owners.items()]
    layout.problems += problems
    return {problem.name for problem in problems}


def _join_keypoint_files(files: list[AnnotationFile]) -> list[AnnotationFile]:
    """Merges each keypoints file into the one file of its folder and split that has the same images."""
    joined = {file.name: file for file in files}
    for poses in (file for file in files if file.keypoint_count):
        place = folder_of(poses.name), split_in_name(poses.name)
        beside = (
            file for file in joined.values() if (folder_of(file.name), split_in_name(file.name)) == place
        )
        if len(partners := [file for file in beside if adds_keypoints(poses, file)]) == 1:
            joined[partners[0].name] = join_keypoints(joined.pop(poses.name), partners[0])
    return list(joined.values())
