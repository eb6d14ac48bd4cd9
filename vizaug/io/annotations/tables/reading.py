"""Finds a table's column of images, and parses its rows as boxes, run lengths or labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.model import AnnotationFile
from vizaug.io.annotations.parsing import decode_text
from vizaug.io.annotations.tables.boxes import read_boxes
from vizaug.io.annotations.tables.cells import TextTable, split_csv
from vizaug.io.annotations.tables.json_lines import split_json_lines
from vizaug.io.annotations.tables.labels import read_image_labels
from vizaug.io.annotations.tables.runs import read_runs
from vizaug.io.annotations.tables.titles import IMAGE_TITLES, SPLIT_TITLES, is_image_name
from vizaug.io.pairing import IMAGE_EXTENSIONS, stem_of

_SNIFFED_ROWS = 100
_SPLITS = {
    "train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
# Some Kaggle tables join an image and a class in one cell, as in "a.jpg_3".
_IMAGE_AND_CLASS = re.compile(rf"(.+\.(?:{IMAGE_EXTENSIONS}))_([^./]+)", re.IGNORECASE)


def is_table_name(name: str) -> bool:
    """Whether a file is a table. Its content cannot tell, since any text is valid CSV."""
    return name.lower().endswith((".csv", ".tsv", ".jsonl", ".ndjson"))


def read_table(name: str, data: bytes) -> AnnotationFile:
    if "submission" in stem_of(name):
        raise InputError("It is named as a contest's predictions are. To use it as labels, rename it.")
    text = decode_text(data)
    split = split_json_lines if name.lower().endswith((".jsonl", ".ndjson")) else split_csv
    _find_image_column(split(text, _SNIFFED_ROWS))  # refuses a large table of something else quickly
    table = split(text)
    images = _take_images(table)
    splits = _take_splits(table, images)
    file = read_runs(name, table, images) or read_boxes(name, table, images)
    file = file or read_image_labels(name, table, images)
    if unused := [table.describe(column) for column in table.unused if table.titles[column] or column]:
        file = replace(file, notes=(*file.notes, f"These columns are not used: {format_list(unused)}."))
    if splits:
        file = replace(
            file, pictures=[replace(picture, split=splits[picture.name]) for picture in file.pictures]
        )
    return file


def _find_image_column(table: TextTable) -> int:
    """The column that has images' file names, else the one with a title such as `id`, else the first."""
    if not table.lines:
        raise InputError("It has no rows below a header, so it is not used.")
    titled = table.matching(IMAGE_TITLES)
    for column in (*titled, *range(len(table.columns))):
        if any(map(is_image_name, table.columns[column][:_SNIFFED_ROWS])):
            return column
    if titled:
        return titled[0]
    if not table.has_header and len(table.lines) > 1:
        return 0
    raise InputError("None of its columns names the pictures. If one does, title it `image`.")


def _take_images(table: TextTable) -> Sequence[str]:
    column = _find_image_column(table)
    images = table.take(column)
    if "" in images:
        line = table.lines[images.index("")]
        raise InputError(
            f"Line {line} names no picture in {table.describe(column)}. Fill it in, or delete the row."
        )
    if _IMAGE_AND_CLASS.fullmatch(images[0]) and all(joined := list(map(_IMAGE_AND_CLASS.fullmatch, images))):
        images, classes = ([match[group] for match in joined if match] for group in (1, 2))
        table.titles, table.columns = [*table.titles, "class"], [*table.columns, classes]
    return [image.replace("\\", "/") for image in images]


def _take_splits(table: TextTable, images: Sequence[str]) -> dict[str, str]:
    for column in table.matching(SPLIT_TITLES):
        splits = [_SPLITS.get(cell.casefold(), "") for cell in table.columns[column]]
        if any(splits):
            table.take(column)
            return dict(zip(images, splits, strict=True))
    return {}
