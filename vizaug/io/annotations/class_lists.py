"""Class names from a text file or from YOLO's data.yaml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from vizaug.core.errors import InputError
from vizaug.io.annotations.parsing import parse_class_name, parse_int, read_text
from vizaug.io.source import File, file_path, prefix_errors

# In lower case, the likeliest first.
CLASS_LIST_NAMES = (
    "data.yaml", "data.yml", "dataset.yaml", "dataset.yml", "classes.txt", "class_names.txt", "labels.txt",
    "obj.names", "classes.names", "predefined_classes.txt",
)  # fmt: skip
_MAX_KEYPOINTS = 10_000
_SPLITS = ("train", "val", "valid", "test")
_NULLS = ("", "~", "null", "None")


@dataclass(frozen=True)
class ClassList:
    """A class list that comes with a data set.

    Attributes:
        names: Position in the list, from 0, to name.
        keypoint_shape: YOLO's `kpt_shape`: keypoints per object, and numbers per keypoint.
        splits: "train", "val", "valid" or "test" to its paths, as written.
        flip_idx: As written, or None. It is checked once the number of keypoints is known.
        has_channels: The YAML file has `channels`, which marks Ultralytics' multispectral images.
        task: The YAML file's `task`, such as "obb" or "segment", or "".
    """

    source: str
    names: Mapping[int, str]
    keypoint_shape: tuple[int, int] | None = None
    splits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    flip_idx: object = None
    has_channels: bool = False
    task: str = ""


def read_class_list(file: File) -> ClassList:
    """Reads one name per line, or YAML whose `names` is a list or a map."""
    source = file_path(file)
    with prefix_errors(source):
        text = read_text(file)
        is_yaml = source.lower().endswith((".yaml", ".yml")) or re.search(r"(^|[\r\n])names\s*:", text)
        class_list = _parse_yaml(source, text) if is_yaml else ClassList(source, _parse_lines(text))
        if not class_list.names:
            raise InputError("It lists no classes. Write one name a line.")
        return class_list


def _parse_lines(text: str) -> dict[int, str]:
    lines = [line.strip() for line in text.rstrip().splitlines()]
    if "" in lines:
        raise InputError(
            f"Line {lines.index('') + 1} is empty, and tools differ on whether that counts as a class. "
            "Delete the line, or give it a name."
        )
    numbered = [match for line in lines if (match := re.fullmatch(r"(\d{1,9})\s*[\s:,]\s*(\S.*)", line))]
    if [int(match[1]) for match in numbered] == list(range(len(lines))):
        return {int(match[1]): match[2] for match in numbered}
    return dict(enumerate(lines))


def _parse_yaml(source: str, text: str) -> ClassList:
    try:
        # Every value stays text, or the classes "no", "on" and "010" would become False, True and 8.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise InputError(f"It is not valid YAML ({' '.join(str(error).split())[:200]}). Mend it.") from None
    if not isinstance(document, dict) or not document.keys() & {"names", "nc"}:
        raise InputError("It has no `names`. List the classes, as in `names: [cat, dog]`.")
    splits = {split: paths for split in _SPLITS if (paths := _parse_paths(document.get(split)))}
    flip_idx = None if document.get("flip_idx") in (None, [], *_NULLS) else document["flip_idx"]
    names, keypoint_shape = _parse_names(document), _parse_keypoint_shape(document.get("kpt_shape"))
    task = str(document.get("task", "")).lower()
    return ClassList(source, names, keypoint_shape, splits, flip_idx, "channels" in document, task)


def _parse_names(document: dict[str, Any]) -> dict[int, str]:
    count = parse_int(document["nc"], "`nc`", 0, 10**6) if document.get("nc") else None
    listed = document.get("names", [f"class {number}" for number in range(count or 0)])
    if not isinstance(listed, list | dict):
        raise InputError("`names` must be a list, or a map from numbers to names, as in `names: [cat, dog]`.")
    names = {
        parse_int(number, "A key of `names`", 0): parse_class_name(name)
        for number, name in (listed.items() if isinstance(listed, dict) else enumerate(listed))
    }
    if count not in (None, len(names)):
        raise InputError(f"`nc` is {count}, but `names` lists {len(names)} classes. Make them agree.")
    return dict(sorted(names.items()))


def _parse_keypoint_shape(value: object) -> tuple[int, int] | None:
    if not value:
        return None
    if not isinstance(value, list) or len(value) != 2 or value[1] not in ("2", "3"):
        raise InputError("`kpt_shape` must be the number of keypoints and then 2 or 3, as in [17, 3].")
    return parse_int(value[0], "The number of keypoints in `kpt_shape`", 1, _MAX_KEYPOINTS), int(value[1])


def _parse_paths(value: object) -> tuple[str, ...]:
    paths = value if isinstance(value, list) else [value]
    return tuple(path for path in paths if isinstance(path, str) and path not in _NULLS)
