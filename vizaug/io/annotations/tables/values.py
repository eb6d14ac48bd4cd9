"""Parses a table's columns as numbers, classes and image names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.annotations.model import Category, ClassKey
from vizaug.io.annotations.parsing import parse_class_name, parse_float
from vizaug.io.annotations.tables.cells import EMPTY_CELLS, TextTable
from vizaug.io.annotations.tables.titles import CLASS_TITLES
from vizaug.io.raster import NumpyArray

# The class of objects in a table that has no column of classes.
DEFAULT_CLASS = "object"

# pandas writes 3.0 in a column that has empty cells.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,8})([.,]0+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def parse_numbers(cells: Sequence[str], lines: Sequence[int], what: str) -> NumpyArray:
    """Accepts a decimal point or comma. Empty cells become NaN."""
    try:
        values = np.array([cell or "nan" for cell in cells], np.float64)
        if not (np.abs(values) >= 1e12).any():
            return values
    except ValueError:
        pass
    rows = zip(cells, lines, strict=True)
    return np.array(
        [np.nan if cell in EMPTY_CELLS else parse_float(cell, f"Line {line}: {what}") for cell, line in rows]
    )


def check_commas(columns: Sequence[Sequence[str]], lines: Sequence[int]) -> None:
    """Refuses numbers such as 1,234, unless another shows that the comma is a decimal one."""
    found = [(cell, row) for cells in columns if "," in "".join(cells) for row, cell in enumerate(cells)]
    found = [(cell, row) for cell, row in found if "," in cell]
    if found and all(_THOUSANDS.fullmatch(cell) for cell, _ in found):
        cell, row = found[0]
        raise InputError(
            f"Line {lines[row]}: {cell} could be {cell.replace(',', '')} or {cell.replace(',', '.')}. Save "
            "the numbers without thousands separators, or with a decimal point."
        )


def is_whole_number(cell: str) -> bool:
    return bool(_WHOLE_NUMBER.fullmatch(cell))


def parse_classes(cells: Iterable[str]) -> dict[str, ClassKey]:
    """Maps each distinct cell to its class: a number if all are whole numbers, else a name."""
    distinct = set(cells) - EMPTY_CELLS
    if all(map(is_whole_number, distinct)):
        return {cell: int(re.split("[.,]", cell)[0]) for cell in distinct}
    return {cell: parse_class_name(cell) for cell in distinct}


def list_categories(keys: Iterable[ClassKey]) -> list[Category]:
    return [
        Category(key, f"class {key}", key) if isinstance(key, int) else Category(key, key)
        for key in sorted(set(keys))
    ]


def read_object_classes(table: TextTable, has_object: Sequence[bool]) -> list[ClassKey]:
    """Each row's class. Rows without an object get the default, whatever they say."""
    column = table.find(*CLASS_TITLES, "name|type|object(name|type|class)?")
    if column is None:
        return [DEFAULT_CLASS] * len(has_object)
    cells = table.take(column)
    keys = parse_classes(cell for cell, is_object in zip(cells, has_object, strict=True) if is_object)
    for cell, is_object, line in zip(cells, has_object, table.lines, strict=True):
        if is_object and cell not in keys:
            raise InputError(f"Line {line} has an object, but {table.describe(column)} is empty. Fill it in.")
    return [keys.get(cell, DEFAULT_CLASS) for cell in cells]


def group_rows(images: Sequence[str]) -> Mapping[str, list[int]]:
    rows = defaultdict(list)
    for row, image in enumerate(images):
        rows[image].append(row)
    return rows
