"""Reads the file in which a data set lists the names, ids or colours of its classes."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from vizaug.core.errors import InputError
from vizaug.io.annotations import ClassList, read_class_list
from vizaug.io.annotations.class_lists import find_listed_classes, number_lines
from vizaug.io.annotations.parsing import parse_class_name, parse_int, read_text
from vizaug.io.annotations.tables.cells import split_csv
from vizaug.io.annotations.tables.titles import plain_title
from vizaug.io.datasets.path_hints import extension_of
from vizaug.io.masks.raw_mask import Colour
from vizaug.io.source import File, file_path, prefix_errors

_CVAT_ROW = re.compile(r"(?P<name>[^:]+):(?P<r>\d+),(?P<g>\d+),(?P<b>\d+):.*")
_CAMVID_ROW = re.compile(r"(?P<r>\d+)\s+(?P<g>\d+)\s+(?P<b>\d+)\s+(?P<name>.+)")
# Such as Open Images' /m/01yrx and ImageNet's n01440764.
_CODE = re.compile(r"/\S+|[a-zA-Z]\S*\d\S*")
_PBTXT_ITEM = re.compile(r"item\s*\{([^{}]*)\}")
_PBTXT_FIELD = re.compile(r"""(\w+)\s*:\s*(?:"([^"]*)"|'([^']*)'|(\d+))""")
# A column's meaning to its titles, as `plain_title` gives them. The likeliest is first.
_COLUMNS = {
    "name": ("displayname", "name", "classname", "classnames", "labelname", "categoryname", "class", "label",
             "category"),
    "id": ("id", "pixelvalue", "classid", "labelid", "categoryid", "index", "idx", "value"),
    "r": ("r", "red"), "g": ("g", "green"), "b": ("b", "blue"),
}  # fmt: skip


@dataclass(frozen=True)
class ClassMap:
    """Class names and colours.

    Attributes:
        is_numbered: The file states ids, and is not only a list.
        codes: What annotations write in place of a name, such as Open Images' /m/01yrx, to the id.
    """

    source: str
    names: Mapping[int, str]
    colors: Mapping[Colour, int] = field(default_factory=dict)
    ignore: int | None = None
    is_numbered: bool = False
    codes: Mapping[str, int] = field(default_factory=dict)

    def to_list(self) -> ClassList:
        return ClassList(self.source, self.names, is_numbered=self.is_numbered, codes=self.codes)


def read_class_map(file: File, is_table: bool) -> ClassMap:
    source = file_path(file)
    if not is_table:
        listed = read_class_list(file)
        names = list(listed.names.items())
        if names[0][1] == "__ignore__":  # LabelMe counts from the next line
            return ClassMap(source, {number - 1: name for number, name in names[1:]}, is_numbered=True)
        if counted := number_lines(list(listed.names.values()), start=1):
            return ClassMap(source, counted, is_numbered=True)
        return ClassMap(source, listed.names, listed.colors, is_numbered=listed.is_numbered)
    with prefix_errors(source):
        text = read_text(file)
        class_map = _parse_json(source, text) if extension_of(source) == "json" else _parse_rows(source, text)
        if not class_map.names:
            raise InputError("It lists no classes, so it is not used.")
        return class_map


def _parse_json(source: str, text: str) -> ClassMap:
    """Parses nnU-Net v2's table of names to ids, or the ids to names of nnU-Net v1 and id2label.json."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON ({error}). Mend it.") from None
    table = document.get("labels", document) if isinstance(document, dict) else None
    if not isinstance(table, dict) or table is document:
        if listed := find_listed_classes(source, {"classes": document} if table is None else document):
            return ClassMap(source, listed.names, listed.colors, is_numbered=listed.is_numbered)
        # Settings such as {"epochs": 10} have the form of names and ids too.
        is_settings = not re.search("class|categor|label|dataset", source.rpartition("/")[2].lower())
        table = None if is_settings else table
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
    if items := _PBTXT_ITEM.findall(text):
        rows = list(map(_parse_pbtxt_item, items))
    elif extension_of(source) in ("csv", "tsv") or "name" in "".join(lines[:1]).lower().split("\t")[1:]:
        rows = _parse_csv_rows(text)
    elif counted := number_lines(lines, start=0) or number_lines(lines, start=1):
        return ClassMap(source, counted, is_numbered=True)
    else:
        rows = list(map(_parse_text_row, lines))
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
    codes = {row["code"]: id_ for row, id_ in zip(rows, names, strict=True) if "code" in row}
    return ClassMap(source, names, colours, is_numbered=any("id" in row for row in rows), codes=codes)


def _parse_pbtxt_item(text: str) -> dict[str, str]:
    """One class of a TensorFlow label map."""
    fields = {key: "".join(values) for key, *values in _PBTXT_FIELD.findall(text)}
    return fields | {"name": fields.get("display_name") or fields.get("name", "")}


def _parse_text_row(line: str) -> dict[str, str]:
    if match := _CVAT_ROW.fullmatch(line) or _CAMVID_ROW.fullmatch(line):
        return match.groupdict()
    return {"name": line}


def _parse_csv_rows(text: str) -> list[dict[str, str]]:
    table = split_csv(text)
    rows = list(zip(*(table.columns[column] for column in table.unused), strict=True))
    if not rows:
        return []
    header = tuple(table.titles[column] for column in table.unused) if table.has_header else rows.pop(0)
    titles = list(map(plain_title, header))
    found = {key: next(filter(titles.__contains__, known), None) for key, known in _COLUMNS.items()}
    columns = {key: titles.index(title) for key, title in found.items() if title}
    if "name" not in columns:
        if len(header) > 2:
            raise InputError("Its first row names no column `name`, so it is not used. Write `name,r,g,b`.")
        rows = [header, *rows]
        # Without a header: a name, then an id, as in keras-retinanet; or an id or a code, then a name.
        columns = {"name": 0} if len(header) == 1 else {"id": 0, "name": 1}
        columns = {"name": 0, "id": 1} if len(header) == 2 and titles[1].isdecimal() else columns
    elif found["name"] == "displayname" and "labelname" in titles:
        columns["id"] = titles.index("labelname")
    parsed = [{key: row[at] for key, at in columns.items()} for row in rows]
    if all(_CODE.fullmatch(row.get("id", "")) for row in parsed):
        return [{"code" if key == "id" else key: cell for key, cell in row.items()} for row in parsed]
    return parsed
