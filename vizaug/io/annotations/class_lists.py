"""Class names from a text file or from settings such as YOLO's data.yaml."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
_CLASS_KEYS = ("classes", "classnames", "id2label", "labelnames", "labelmap", "categories", "labels", "names")
_MAX_DEPTH = 3
_MAX_SECTIONS = 100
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
        is_numbered: The file states each number, so `names` need not start at 0.
        colors: A mask colour to its class's number.
        codes: What annotations write in place of a name, to the number.
    """

    source: str
    names: Mapping[int, str]
    keypoint_shape: tuple[int, int] | None = None
    splits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    flip_idx: object = None
    has_channels: bool = False
    task: str = ""
    is_numbered: bool = False
    colors: Mapping[tuple[int, ...], int] = field(default_factory=dict)
    codes: Mapping[str, int] = field(default_factory=dict)

    def counted_like(self, keys: Collection[int | str]) -> "ClassList":
        """Counts a list from 1 if its lines do, or if the numbers in `keys` lack 0 and reach its length."""
        if counted := number_lines(list(self.names.values()), start=1):
            return replace(self, names=counted, is_numbered=True)
        numbers = {key for key in keys if isinstance(key, int)}
        if self.is_numbered or 0 in numbers or len(self.names) not in numbers:
            return self
        return replace(self, names=dict(enumerate(self.names.values(), 1)), is_numbered=True)


def read_class_list(file: File) -> ClassList:
    """Reads one name per line, or YAML whose `names` or `classes` is a list or a map."""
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
    return number_lines(lines, start=0) or dict(enumerate(lines))


def number_lines(lines: Sequence[str], start: int) -> dict[int, str]:
    """Parses lines such as "1 road" if they count up from `start`, and returns {} if they do not."""
    numbered = [match for line in lines if (match := re.fullmatch(r"(\d{1,9})\s*[\s:,]\s*(\S.*)", line))]
    names = {int(match[1]): match[2] for match in numbered}
    is_counted = list(names) == list(range(start, start + len(lines)))
    # "1 euro" and "2 euro" are names.
    return names if is_counted and (not start or len(set(names.values())) == len(names) > 1) else {}


def find_listed_classes(source: str, settings: object) -> ClassList | None:
    """Looks for a key such as `classes` in parsed YAML or JSON, also within sections such as `data`."""
    sections: Sequence[object] = [settings]
    for _ in range(_MAX_DEPTH):
        items = [item for section in sections if isinstance(section, dict) for item in section.items()]
        for wanted in _CLASS_KEYS:
            for key, value in items:
                if re.sub("[ _-]", "", key.lower()) == wanted and value and isinstance(value, list | dict):
                    with contextlib.suppress(InputError):  # the key means something else here
                        return _parse_classes(source, value)
        sections = [value for _, value in items if isinstance(value, dict)][:_MAX_SECTIONS]
    return None


def _parse_classes(source: str, listed: list[Any] | dict[str, Any]) -> ClassList:
    """Parses a list of names or records, or a map from ids to names, or from names to ids or colours."""
    records = [
        _to_record(*item) for item in (listed.items() if isinstance(listed, dict) else enumerate(listed))
    ]
    names, colours = {}, {}
    for position, record in enumerate(records):
        number = parse_int(record.get("id", position), "An id", 0)
        names[number] = parse_class_name(record.get("name", record.get("title")))
        colour = record.get("color", record.get("colour"))
        if isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
            colour = list(bytes.fromhex(colour[1:]))
        if isinstance(colour, list) and len(colour) == 3:
            colours[tuple(parse_int(band, "A colour", 0, 255) for band in colour)] = number
    if len(names) < len(records) or all(map(str.isdecimal, names.values())):
        raise InputError("These are no class names.")
    is_numbered = any("id" in record for record in records)
    return ClassList(source, dict(sorted(names.items())), is_numbered=is_numbered, colors=colours)


def _to_record(key: int | str, value: object) -> dict[str, Any]:
    if isinstance(key, int):
        return value if isinstance(value, dict) else {"name": value}
    if key.isdecimal():
        return {"id": key} | (value if isinstance(value, dict) else {"name": value})
    if isinstance(value, dict):
        return {"name": key} | value
    is_colour = isinstance(value, list) or str(value).startswith("#")
    return {"name": key, "color" if is_colour else "id": value}


def _parse_yaml(source: str, text: str) -> ClassList:
    try:
        # Every value stays text, or the classes "no", "on" and "010" would become False, True and 8.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise InputError(f"It is not valid YAML ({' '.join(str(error).split())[:200]}). Mend it.") from None
    listed = (
        find_listed_classes(source, document)
        if isinstance(document, dict) and "names" not in document
        else None
    )
    if not isinstance(document, dict) or not (listed or document.keys() & {"names", "nc"}):
        raise InputError("It has no `names`. List the classes, as in `names: [cat, dog]`.")
    splits = {split: paths for split in _SPLITS if (paths := _parse_paths(document.get(split)))}
    flip_idx = None if document.get("flip_idx") in (None, [], *_NULLS) else document["flip_idx"]
    return replace(
        listed
        or ClassList(source, _parse_names(document), is_numbered=isinstance(document.get("names"), dict)),
        keypoint_shape=_parse_keypoint_shape(document.get("kpt_shape")),
        splits=splits,
        flip_idx=flip_idx,
        has_channels="channels" in document and "names" in document,
        task=str(document.get("task", "")).lower(),
    )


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
