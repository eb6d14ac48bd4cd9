"""Tables that classify whole images: by one label, by several, or by a column of 0 and 1 for each class."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.text import format_list, pluralise
from vizaug.io.annotations.model import AnnotationFile, Category, ClassKey, ImageAnnotations
from vizaug.io.annotations.parsing import parse_class_name
from vizaug.io.annotations.tables.cells import EMPTY_CELLS, TextTable
from vizaug.io.annotations.tables.titles import BOOKKEEPING_TITLES, CLASS_TITLES, is_image_name, plain_title
from vizaug.io.annotations.tables.values import group_rows, is_whole_number, list_categories, parse_classes

_YES = {"1", "1.0", "1,0", "1.00", "1,00", "true", "yes"}
_NO = {"0", "0.0", "0,0", "0.00", "0,00", "false", "no"}
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_NOT_CLASS_TITLES = re.compile("text|prompt|(caption|description|comment|note|remark)s?|age|count|score|url")

# Each row's classes, or None if it has none; the classes; and notes.
RowLabels = tuple[Sequence[tuple[ClassKey, ...] | None], list[Category], list[str]]


def read_image_labels(name: str, table: TextTable, images: Sequence[str]) -> AnnotationFile:
    """Raises if no column holds classes."""
    bookkeeping = table.matching(BOOKKEEPING_TITLES) if table.has_header else []
    others = [column for column in table.unused if column not in bookkeeping]
    column = next((column for column in table.matching(CLASS_TITLES) if column in others), None)
    if column is None and len(others) == 1 and _may_be_classes(table, others[0]):
        column = others[0]
    if column is not None:
        rows, categories, notes = _read_column(table, column)
    else:
        titled = set(table.matching([".+"])) - set(table.matching([_NOT_CLASS_TITLES.pattern]))
        rows, categories, notes = _read_one_hot(table, [at for at in others if at in titled])
    labels: dict[str, tuple[ClassKey, ...] | None] = {}
    for image, members in group_rows(images).items():
        given = [keys for row in members if (keys := rows[row]) is not None]
        labels[image] = tuple(dict.fromkeys(key for keys in given for key in keys)) if given else None
    has_several = any(keys is not None and len(keys) != 1 for keys in (*rows, *labels.values()))
    if has_several and all(keys is None or len(keys) == 1 for keys in rows):
        example = next(image for image, keys in labels.items() if keys and len(keys) > 1)
        notes.append(f"Pictures such as {example} have rows with different labels, and get all of them.")
    if not has_several and (unlabelled := [image for image, keys in labels.items() if keys is None]):
        notes.append(
            f"The label is empty for {pluralise(len(unlabelled), 'picture')}: {format_list(unlabelled, 3)}."
        )
    pictures = [
        ImageAnnotations(name, image, None, labels=keys or ())
        for image, keys in labels.items()
        if keys or has_several
    ]
    return AnnotationFile(
        name,
        "table",
        pictures,
        categories,
        has_objects=False,
        has_several_labels=has_several,
        notes=tuple(notes),
    )


def _may_be_classes(table: TextTable, column: int) -> bool:
    """Whether a column with an unknown title has short values that repeat, unlike captions or measures."""
    cells = table.columns[column]
    distinct = set(cells) - EMPTY_CELLS
    if _NOT_CLASS_TITLES.fullmatch(plain_title(table.titles[column])) or len(distinct) > max(
        len(cells) / 2, 10
    ):
        return False
    return 2 * sum(len(cell.split()) > 4 for cell in distinct) < len(distinct)


def _read_column(table: TextTable, column: int) -> RowLabels:
    cells, title = table.take(column), table.describe(column)
    distinct = set(cells) - EMPTY_CELLS
    for cell in sorted(distinct):
        if is_image_name(cell):
            raise InputError(
                f"It lists files such as {cell}, and no classes. Files are paired by their names."
            )
        if _FRACTION.fullmatch(cell) and not is_whole_number(cell):
            line = table.lines[cells.index(cell)]
            raise InputError(f"Line {line} has {cell!r} in {title}, which is no class name or whole number.")
    is_plural = bool(re.search("(?<!s|i)s$", plain_title(table.titles[column]).replace("species", "")))
    separator = _find_separator(distinct, is_plural)
    parts = {cell: _split_labels(cell, separator) for cell in distinct}
    keys = parse_classes(part for cell_parts in parts.values() for part in cell_parts)
    labels = {cell: tuple(keys[part] for part in parts[cell] if part in keys) for cell in distinct}
    rows = [labels.get(cell) for cell in cells]
    # Open Images also lists the classes that a picture was checked not to have.
    if (confidence := table.find("confidence")) is not None:
        rows = [() if cell in _NO else row for row, cell in zip(rows, table.take(confidence), strict=True)]
    notes = [f"The labels are those in {title}" + (f", split at {separator!r}." if separator else ".")]
    if is_plural and not separator and any(" " in cell and cell[0] != "[" for cell in distinct):
        notes.append("Words with a space between them are one label. Put | between several labels.")
    return rows, list_categories(keys.values()), notes


def _find_separator(cells: Collection[str], is_plural: bool) -> str:
    """What stands between several labels in a cell, or "". Commas and spaces also occur within names."""
    cells = [cell for cell in cells if not cell.startswith("[")]
    for separator in "|;, ":
        if not any(separator in cell for cell in cells):
            continue
        counts = Counter(part for cell in cells for part in set(_split_labels(cell, separator)))
        # Labels recur in other combinations or alone, while most words of names occur in one name only.
        alone = set(cells)
        recur = 2 * sum(count > 1 or part in alone for part, count in counts.items()) >= len(counts)
        is_likely = (is_plural and recur) if separator == " " else (is_plural or recur)
        if separator in "|;" or is_likely or all(map(is_whole_number, counts)):
            return separator
    return ""


def _split_labels(cell: str, separator: str) -> list[str]:
    if cell.startswith("[") and cell.endswith("]"):
        items = re.findall(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""", cell[1:-1])
        parts = ["".join(item) for item in items]
    else:
        parts = cell.split(separator) if separator else [cell]
    return [part.strip() for part in parts if part.strip()]


def _read_one_hot(table: TextTable, columns: Sequence[int]) -> RowLabels:
    values = {cell for column in columns for cell in set(table.columns[column])}
    spellings = {cell.casefold() for cell in values} - _YES
    # CelebA writes -1 for no. Beside 0, as in CheXpert, it means uncertain.
    if len(columns) < 2 or not (spellings <= _NO or spellings in ({"-1"}, {""})):
        titles = format_list(map(table.describe, table.unused))
        if len(table.columns) == 1:
            raise InputError("It has only one column, so it gives no labels.")
        if not table.has_header:
            raise InputError("It has no header to say what its columns hold. Add one, such as `image,label`.")
        raise InputError(
            f"It has no column of labels, boxes or run lengths{f' among {titles}' if titles else ''}. If one "
            "holds the classes, title it `label`; or give each class a column of only 0 and 1."
        )
    yes = {cell for cell in values if cell.casefold() in _YES}
    names = [parse_class_name(table.titles[column]) for column in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two columns have the title `{repeated[0]}`. Rename one.")
    flags = np.array([[cell in yes for cell in table.take(column)] for column in columns])
    rows: list[list[ClassKey]] = [[] for _ in table.lines]
    for index, row in np.argwhere(flags).tolist():
        rows[row].append(names[index])
    return list(map(tuple, rows)), [Category(name, name, number) for number, name in enumerate(names)], []
