"""Finds the files that list a data set's classes: by their usual names, else by their content."""

import contextlib
import re

from vizaug.core.errors import InputError
from vizaug.io.annotations import CLASS_LIST_NAMES, detect_annotation_format
from vizaug.io.annotations.parsing import decode_text
from vizaug.io.annotations.tables.titles import IMAGE_TITLES, is_image_name, plain_title
from vizaug.io.datasets.class_maps import read_class_map
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.labels_file import LABELS_FILE_NAME
from vizaug.io.datasets.path_hints import extension_of
from vizaug.io.source import open_file

_TABLE_NAMES = (
    "dataset.json", "id2label.json", "labelmap.txt", "label_colors.txt", "class_dict.csv",
    "label_class_dict.csv", "class_dict_seg.csv", "_classes.csv", "classes.csv",
)  # fmt: skip
_USUAL_NAMES = {name: rank for rank, name in enumerate((*CLASS_LIST_NAMES, *_TABLE_NAMES, LABELS_FILE_NAME))}
_ENDINGS = (".txt", ".csv", ".tsv", ".json", ".yaml", ".yml", ".names", ".labels", ".pbtxt")
_LIKELY_NAME = re.compile(r"class|categor|label|names|legend|object.?info|^(config|meta|metadata|info)\.json")
_LABELS_OF_IMAGES = re.compile(r"labels?\.|(?<![a-z])(images?|train|val|valid|test)(?![a-z])")
_MAX_TRIED = 20
_MAX_BYTES = 2**21
_SNIFFED_BYTES = 4096


def find_class_files(tree: FileTree) -> dict[str, str]:
    """Finds the topmost file of each kind: "labels" (vizaug's labels file), "yaml", "list" and "map"."""
    usual, others = [], []
    for name in tree.files:
        if (base := name.rpartition("/")[2].lower()).endswith(_ENDINGS):
            if base in _USUAL_NAMES or base.endswith(".names"):
                usual.append((name.count("/"), _USUAL_NAMES.get(base, len(_USUAL_NAMES)), name))
            elif base.endswith((".yaml", ".yml")) or _LIKELY_NAME.search(base):
                others.append((name.count("/"), len(_USUAL_NAMES), name))
    class_files: dict[str, str] = {}
    tried = sorted(others)[:_MAX_TRIED]
    # A file with another name counts only if there is none with a usual one. YAML files also give splits.
    yaml_files = [item for item in tried if _kind_of(item[2]) == "yaml" and _lists_classes(tree, item[2])]
    for *_, name in sorted([*usual, *yaml_files]):
        if _kind_of(name) not in class_files and not _labels_pictures(tree, name):
            class_files[_kind_of(name)] = name
    if class_files.keys() <= {"labels"}:
        found = next((name for *_, name in tried if _lists_classes(tree, name)), None)
        class_files |= {_kind_of(found): found} if found else {}
    return class_files


def is_class_file(tree: FileTree, name: str) -> bool:
    """Whether it is a class list with a usual name, such as labelling tools write into every folder."""
    return name.rpartition("/")[2].lower() in _USUAL_NAMES and not _labels_pictures(tree, name)


def _kind_of(name: str) -> str:
    base = name.rpartition("/")[2].lower()
    if base.endswith((".yaml", ".yml")):
        return "yaml"
    if base in CLASS_LIST_NAMES or base.endswith((".names", ".labels")):
        return "list"
    return "labels" if base == LABELS_FILE_NAME else "map"


def _lists_classes(tree: FileTree, name: str) -> bool:
    """Whether a file of an unusual name has distinct class names, and is not about single images."""
    with contextlib.suppress(InputError):
        with open_file(tree.file(name)) as stream:
            data = stream.read(_MAX_BYTES)
        if _kind_of(name) == "yaml" and re.search(r"^names\s*:", decode_text(data, "replace"), re.MULTILINE):
            return True  # even if it is damaged, so that the damage is reported
        if extension_of(name) == "json" and detect_annotation_format(tree.file(name)):
            return False  # COCO lists classes too, and is often called labels.json
        if len(data) < _MAX_BYTES:
            names = list(read_class_map(tree.file(name), _kind_of(name) == "map").names.values())
            is_table = extension_of(name) not in ("yaml", "yml", "json")
            return (
                len(names) > is_table
                and len(set(names)) >= 0.9 * len(names)
                and all(re.search(r"[^\W\d_]", text) and not is_image_name(text) for text in names)
                and not any(len(re.findall(r"(?<!\S)-?[\d.]+(?!\S)", text)) > 2 for text in names)
                and not _are_file_stems(tree, names)
                and not _labels_pictures(tree, name)
            )
    return False


def _labels_pictures(tree: FileTree, name: str) -> bool:
    """Whether a table's rows are images. Roboflow calls both that and its class list `_classes.csv`."""
    if extension_of(name) not in ("csv", "tsv"):
        return False
    with contextlib.suppress(InputError), open_file(tree.file(name)) as stream:
        lines = decode_text(stream.read(_SNIFFED_BYTES), "replace").splitlines()
        rows = [[cell.strip("\" '") for cell in re.split("[,;\t|]", line)] for line in lines if line.strip()]
        if any(is_image_name(cell) for row in rows for cell in row):
            return True
        titles = set(map(plain_title, rows[0] if rows else ()))
        if any(re.fullmatch(pattern, title) for pattern in IMAGE_TITLES[:3] for title in titles):
            return True
        # Classes are numbered 0, 1, 2, and so may the images be. Only the table's name can tell then.
        if _LABELS_OF_IMAGES.search(name.rpartition("/")[2].lower()) and titles.isdisjoint(
            ("name", "r", "red")
        ):
            return True
        keys = [row[0] for row in rows[1:]]
        return not all(map(str.isdecimal, keys)) and _are_file_stems(tree, keys)
    return False


def _are_file_stems(tree: FileTree, texts: list[str]) -> bool:
    stems = {name.rpartition("/")[2].rpartition(".")[0].removesuffix(".nii") for name in tree.files}
    return 2 * sum(text in stems for text in texts) > len(texts)
