"""Accounts for the files that are part of no sample, so that none is passed over without a word."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations import detect_annotation_format
from vizaug.io.annotations.model import FORMAT_NAMES
from vizaug.io.annotations.other_formats import describe_other_format
from vizaug.io.annotations.parsing import decode_text
from vizaug.io.annotations.reading import NOT_ANNOTATIONS
from vizaug.io.annotations.tables.reading import is_table_name
from vizaug.io.datasets.class_files import is_class_file
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.file_kinds import TEXT_EXTENSIONS, describe_extension, is_apply_manifest, is_companion
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import extension_of, folder_of, has_mask_name, lie_in_class_folders
from vizaug.io.datasets.splits import is_split_list
from vizaug.io.source import open_file

# Beyond so many, files of one extension are explained by the first of their folder, and then of them all.
_MAX_SNIFFED = 200
_SNIFFED_BYTES = 4096
_LABEL_EXTENSIONS = re.compile(r"txt|json|xml|[ct]sv|jsonl|ndjson|xls[xm]?|ods|parquet|geojson|shp|mat")
_NAME_AND_NUMBER = re.compile(r"\s*\S+\.\w{3,4}([ \t,]+-?\d+)+[ \t]*\r?\n")


def report_unused_files(tree: FileTree, layout: Layout, names: Iterable[str]) -> None:
    """Adds a problem for each of `names` that is neither used nor explained, and one note for READMEs."""
    used = {*layout.class_files.values(), *(file.name for file in layout.shared_files)}
    used.update(name for file in layout.shared_files for name in file.companions)
    for entry in layout.entries:
        used.update(entry.pixel_files)
        if isinstance(entry.annotation, str):
            used.add(entry.annotation)
    explained = {problem.name for problem in layout.problems}
    has_labels = bool(layout.annotation_format) or any(entry.mask for entry in layout.entries)
    companions, by_extension = [], defaultdict(list)
    # A file that only looked like a class list may be the labels themselves.
    if not has_labels and (guess := layout.class_files.get("map")) and not is_class_file(tree, guess):
        layout.notes.append(f"{guess} is taken for a list of classes, but no masks or annotations use them.")
    for name in names:
        if name in used or name in explained or is_class_file(tree, name):
            continue
        if is_split_list(name):
            layout.problems += [] if has_labels else _check_split_list(tree, layout, name)
        elif is_companion(name):
            companions.append(name)
        elif not is_apply_manifest(tree, name):
            by_extension[extension_of(name)].append(name)
    for group in by_extension.values():
        layout.problems += _explain_group(tree, layout, sorted(group))
    if companions:
        layout.notes.append(
            f"Documents, code and settings are not read: {format_list(sorted(companions), 5)}."
        )
    unread = {problem.name for problem in layout.problems} & tree.files.keys() - used
    layout.unread_labels = sorted(name for name in unread if _may_hold_labels(name))


def _may_hold_labels(name: str) -> bool:
    return bool(_LABEL_EXTENSIONS.fullmatch(extension_of(name))) or has_mask_name(name)


def _explain_group(tree: FileTree, layout: Layout, names: Collection[str]) -> list[Problem]:
    key = next(
        (key for key in (str, folder_of) if len(set(map(key, names))) <= _MAX_SNIFFED), lambda name: ""
    )
    reasons: dict[str, str] = {}
    for name in names:
        if key(name) not in reasons:
            try:
                reasons[key(name)] = _explain(tree, layout, name)
            except InputError as error:
                reasons[key(name)] = tree.problem(name, error).reason
    return [Problem(name, reasons[key(name)]) for name in names]


def _explain(tree: FileTree, layout: Layout, name: str) -> str:
    if is_table_name(name) and (other := _describe_labels(layout)):
        return f"The labels come from {other}. To use this table, name it in the masks pattern."
    if extension_of(name) not in TEXT_EXTENSIONS or name.lower().endswith(".gz"):
        return describe_extension(name)
    if reason := describe_other_format(start := _read_start(tree, name)):
        return reason
    if not start.strip():
        return "It is empty, and is not used."
    if (format_ := detect_annotation_format(tree.file(name))) is None:
        return NOT_ANNOTATIONS
    if format_ != layout.annotation_format and (other := _describe_labels(layout)):
        return (
            f"It has {FORMAT_NAMES[format_]} annotations, but the labels come from {other}. To use it, name "
            "it in the masks pattern."
        )
    return "No picture has a matching name, or another file fits it too. Add the picture, or rename it."


def _describe_labels(layout: Layout) -> str:
    if any(entry.mask for entry in layout.entries):
        return "the masks"
    return f"the {FORMAT_NAMES[layout.annotation_format]} files" if layout.annotation_format else ""


def _check_split_list(tree: FileTree, layout: Layout, name: str) -> list[Problem]:
    """Caffe's train.txt has a class after each name, which is lost unless the folders repeat it."""
    with contextlib.suppress(InputError):  # reported where the splits are read
        has_classes = _NAME_AND_NUMBER.match(_read_start(tree, name) + "\n")
        if has_classes and not lie_in_class_folders(entry.name for entry in layout.entries):
            reason = "It gives only the split. To use its numbers as labels, save it as CSV: `image,label`."
            return [Problem(name, reason)]
    return []


def _read_start(tree: FileTree, name: str) -> str:
    with open_file(tree.file(name)) as stream:
        return decode_text(stream.read(_SNIFFED_BYTES), "replace")
