"""Reads the file in which a data set lists the names, ids or colours of its mask classes."""

import csv
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from vizaug.core.errors import InputError
from vizaug.io.annotations import CLASS_LIST_NAMES, read_class_list
from vizaug.io.annotations.parsing import parse_class_name, parse_int, read_text
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.labels_file import LABELS_FILE_NAME
from vizaug.io.datasets.path_hints import extension_of
from vizaug.io.masks.raw_mask import Colour
from vizaug.io.source import File, file_path, prefix_errors

_TABLE_NAMES = (
    "dataset.json", "id2label.json", "labelmap.txt", "label_colors.txt", "class_dict.csv",
    "label_class_dict.csv", "class_dict_seg.csv", "_classes.csv", "classes.csv",
)  # fmt: skip
CLASS_FILE_NAMES = {LABELS_FILE_NAME, *CLASS_LIST_NAMES, *_TABLE_NAMES}
_MAX_YAML_FILES = 20
_CVAT_ROW = re.compile(r"(?P<name>[^:]+):(?P<r>\d+),(?P<g>\d+),(?P<b>\d+):.*")
_CAMVID_ROW = re.compile(r"(?P<r>\d+)\s+(?P<g>\d+)\s+(?P<b>\d+)\s+(?P<name>.+)")
_COLUMNS = {
    "name": "name", "class": "name", "class_name": "name", "label": "name",
    "r": "r", "red": "r", "g": "g", "green": "g", "b": "b", "blue": "b",
    "id": "id", "pixel value": "id", "class_id": "id", "index": "id",
}  # fmt: skip


@dataclass(frozen=True)
class ClassMap:
    """Class names and colours. `is_numbered` means that the file states ids, and is not only a list."""

    source: str
    names: Mapping[int, str]
    colors: Mapping[Colour, int] = field(default_factory=dict)
    ignore: int | None = None
    is_numbered: bool = False


def find_class_files(tree: FileTree) -> dict[str, str]:
    """Finds the topmost file of each kind: "labels" (vizaug's labels file), "yaml", "list" and "table"."""
    order = {name: index for index, name in enumerate((*CLASS_LIST_NAMES, *_TABLE_NAMES, LABELS_FILE_NAME))}
    candidates = []
    for name in tree.files:
        base = name.rpartition("/")[2].lower()
        if base in order or base.endswith((".yaml", ".yml", ".names")):
            candidates.append((name.count("/"), order.get(base, len(order)), name, base))
    class_files: dict[str, str] = {}
    for index, (*_, name, base) in enumerate(sorted(candidates)):
        if extension_of(name) in ("yaml", "yml"):
            if base in order or (index < _MAX_YAML_FILES and _has_names_key(tree.file(name))):
                class_files.setdefault("yaml", name)
        else:
            kind = "labels" if base == LABELS_FILE_NAME else "table" if base in _TABLE_NAMES else "list"
            class_files.setdefault(kind, name)
    return class_files


def read_class_map(file: File, is_table: bool) -> ClassMap:
    source = file_path(file)
    if not is_table:
        names = list(read_class_list(file).names.items())
        if names[0][1] == "__ignore__":  # LabelMe counts from the next line
            return ClassMap(source, {number - 1: name for number, name in names[1:]}, is_numbered=True)
        return ClassMap(source, dict(names))
    with prefix_errors(source):
        text = read_text(file)
        class_map = _parse_json(source, text) if extension_of(source) == "json" else _parse_rows(source, text)
        if not class_map.names:
            raise InputError("It lists no classes, so it is not used.")
        return class_map


def _has_names_key(file: File) -> bool:
    try:
        return bool(re.search(r"^names\s*:", read_text(file), re.MULTILINE))
    except InputError:
        return False


def _parse_json(source: str, text: str) -> ClassMap:
    """Parses nnU-Net v2's table of names to ids, or the ids to names of nnU-Net v1 and id2label.json."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON ({error}). Mend it.") from None
    table = document.get("labels", document) if isinstance(document, dict) else None
    if not isinstance(table, dict):
        raise InputError("It has no table of `labels`, so it is not used.")
    if all(key.isdecimal() for key in table):
        names = {parse_int(key, "An id", 0): parse_class_name(name) for key, name in table.items()}
        return ClassMap(source, dict(sorted(names.items())), is_numbered=True)
    names, ignore = {}, None
    regions = {name: ids if isinstance(ids, list) else [ids] for name, ids in table.items()}
    # An id that several regions share takes the name of the smallest.
    for name, ids in sorted(regions.items(), key=lambda region: len(region[1])):
        for id_ in (parse_int(id_, f"The id of {name!r}", 0) for id_ in ids):
            if name == "ignore":
                ignore = id_
            else:
                names.setdefault(id_, parse_class_name(name))
    if ignore in names:
        raise InputError(f"The ignore id, {ignore}, is also a class. Give it its own id.")
    return ClassMap(source, dict(sorted(names.items())), ignore=ignore, is_numbered=True)


def _parse_rows(source: str, text: str) -> ClassMap:
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;") and not line.startswith("#")]
    rows = _parse_csv_rows(lines) if extension_of(source) == "csv" else list(map(_parse_text_row, lines))
    names: dict[int, str] = {}
    colours: dict[Colour, int] = {}
    for index, row in enumerate(rows):
        id_, name = parse_int(row.get("id", index), "An id", 0), parse_class_name(row.get("name"))
        bands = "rgb" if "r" in row else ""
        colour = tuple(parse_int(row.get(band), f"The colour of {name!r}", 0, 255) for band in bands)
        if id_ in names or colour in colours:
            raise InputError(f"{name!r} has the id or colour of an earlier class. Give it its own.")
        names[id_] = name
        colours |= {colour: id_} if colour else {}
    return ClassMap(source, names, colours, is_numbered=any("id" in row for row in rows))


def _parse_text_row(line: str) -> dict[str, str]:
    if match := _CVAT_ROW.fullmatch(line) or _CAMVID_ROW.fullmatch(line):
        return match.groupdict()
    return {"name": line}


def _parse_csv_rows(lines: list[str]) -> list[dict[str, str]]:
    try:
        header, *rows = csv.reader(lines or [""], delimiter=max(",;\t", key="".join(lines[:1]).count))
    except csv.Error as error:
        raise InputError(f"It is not valid CSV ({error}). Mend it.") from None
    columns = [_COLUMNS.get(title.strip().lower(), "") for title in header]
    if "name" not in columns:
        raise InputError("Its first row names no column `name`, so it is not used. Write `name,r,g,b`.")
    return [dict(zip(columns, [*row, *[""] * len(columns)], strict=False)) for row in rows]
