"""Splits a CSV, TSV or JSON Lines file into columns of text, as spreadsheets and scripts save them."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.annotations.tables.titles import is_image_name, is_known_title, plain_title
from vizaug.io.csv_export import unescape_formula

# How pandas, R and databases write an empty cell.
EMPTY_CELLS = frozenset({"", "nan", "NaN", "NA", "N/A", "null", "NULL"})

_SEPARATORS = "\t;,|"
_SNIFFED_ROWS = 50
_BYTES_PER_CELL = 64  # a short str and the reference to it
_MAX_CELL_LENGTH = 2**31 - 1


@dataclass
class TextTable:
    """A table's cells, without the spaces around them.

    Attributes:
        titles: Each column's title as written. Without a header it is "", until the column is recognised.
        lines: Each row's line in the file, for messages.
        used: The columns that `take` has handed out.
    """

    titles: Sequence[str]
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]
    has_header: bool = True
    used: set[int] = field(default_factory=set)

    @property
    def unused(self) -> list[int]:
        return [index for index, cells in enumerate(self.columns) if index not in self.used and any(cells)]

    def matching(self, patterns: Iterable[str]) -> list[int]:
        """The columns not yet taken whose titles match, in the order of the patterns."""
        titles = {at: plain_title(title) for at, title in enumerate(self.titles) if at not in self.used}
        return [at for pattern in patterns for at, title in titles.items() if re.fullmatch(pattern, title)]

    def find(self, *patterns: str) -> int | None:
        return next(iter(self.matching(patterns)), None)

    def take(self, column: int) -> Sequence[str]:
        self.used.add(column)
        return self.columns[column]

    def describe(self, column: int) -> str:
        return f"`{self.titles[column]}`" if self.titles[column] else f"column {column + 1}"


def split_table(text: str, max_rows: int | None = None) -> TextTable:
    """Finds the separator and the header, and skips empty rows and any title above the header."""
    if text.lstrip().startswith("{"):
        return _split_json_lines(text, max_rows)
    separator = max(_SEPARATORS, key=lambda separator: _score_separator(text, separator))
    if max_rows is None:
        check_allocation((text.count(separator) + text.count("\n")) * _BYTES_PER_CELL, "The table")
    numbered = list(itertools.islice(_read_rows(text, separator), max_rows))
    start, has_header = _find_start([row for _, row in numbered[:_SNIFFED_ROWS]])
    titles = [title.strip() for title in numbered[start][1]] if has_header else []
    lines, rows = ([pair[side] for pair in numbered[start + has_header :]] for side in (0, 1))
    width = len(titles) or max(map(len, rows), default=0)
    for line, row in numbered[start:]:
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"Line {line} has {len(row)} cells, but the header has {width}. Put quotes around cells that "
                f"hold {separator!r}."
            )
    if max_rows is None:
        check_allocation(len(rows) * width * _BYTES_PER_CELL, "The table")
    padded = (row[:width] if len(row) >= width else [*row, *[""] * (width - len(row))] for row in rows)
    columns = [list(map(str.strip, cells)) for cells in zip(*padded, strict=True)] or [[]] * width
    if "'" in text:
        titles, *columns = (list(map(unescape_formula, cells)) for cells in (titles, *columns))
    return TextTable(titles or [""] * width, columns, lines, has_header)


def _read_rows(text: str, separator: str) -> Iterator[tuple[int, Any]]:
    """Yields each row that is not empty, with its line number."""
    csv.field_size_limit(_MAX_CELL_LENGTH)  # one mask's run lengths can exceed the default
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip() and not (row[0].startswith("#") and not any(row[1:])):
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} is not valid CSV ({error}). Mend it.") from None


def _score_separator(text: str, separator: str) -> int:
    """How many of the first rows it splits into the same number of cells."""
    rows = itertools.islice(_read_rows(text[: 2**16], separator), _SNIFFED_ROWS)
    return max(Counter(len(row) for _, row in rows if len(row) > 1).values(), default=0)


def _find_start(rows: Sequence[Sequence[str]]) -> tuple[int, bool]:
    """Returns the table's first row, and whether it is a header."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    wide = [index for index, cells in enumerate(filled) if len(cells) > 1]
    first_image = next((index for index, cells in enumerate(filled) if any(map(is_image_name, cells))), None)
    if first_image is not None:
        above = [index for index in wide if index < first_image]
        return (
            (max(above, key=lambda index: (len(filled[index]), index)), True)
            if above
            else (first_image, False)
        )
    # Further down, a cell such as "picture" is more likely a class than a title.
    header = next((index for index in wide[:1] if any(map(is_known_title, filled[index]))), None)
    if header is None:
        header = next((index for index in wide if sum(map(is_known_title, filled[index])) > 1), None)
    return (wide[0] if wide else 0, False) if header is None else (header, True)


def _split_json_lines(text: str, max_rows: int | None) -> TextTable:
    rows, lines = [], []
    numbered = (
        (number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()
    )
    for number, line in itertools.islice(numbered, max_rows):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "it is nested too deeply")
            raise InputError(
                f"Line {number} is not valid JSON ({reason}). Write one object a line."
            ) from None
        if not isinstance(record, dict):
            raise InputError(f"Line {number} is no JSON object. Write one object a line.")
        for row in _split_objects(record, number):
            rows.append(row)
            lines.append(number)
    titles = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    check_allocation(len(rows) * len(titles) * _BYTES_PER_CELL, "The table")
    return TextTable(titles, [[_to_cell(row.get(title)) for row in rows] for title in titles], lines)


def _split_objects(record: dict[str, Any], line: int) -> list[dict[str, Any]]:
    """A row for each object of a record, which has them as a list of records or as parallel lists."""
    for key, value in record.items():
        if isinstance(value, dict) and value and all(isinstance(part, list) for part in value.values()):
            lists, rest = value, {other: record[other] for other in record if other != key}
        elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            rest = {other: record[other] for other in record if other != key}
            return [item | rest for item in value]
        elif isinstance(value, list) and value and all(isinstance(item, list) for item in value):
            lists = {other: items for other, items in record.items() if isinstance(items, list)}
            rest = {other: record[other] for other in record if other not in lists}
        else:
            continue
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(
                f"The lists of line {line} differ in length. Give each a value for every object."
            )
        objects = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
        return [item | rest for item in objects or [dict.fromkeys(lists)]]
    return [record]


def _to_cell(value: object) -> str:
    """A list becomes text as pandas writes it into a CSV file, so that both are parsed alike."""
    return "" if value is None else str(value).strip()
