"""Splits a CSV or TSV file into columns of text, as spreadsheets and scripts save them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.annotations.tables.titles import is_image_name, is_known_title, plain_title
from vizaug.io.csv_export import unescape_formula

# How pandas, R and databases write an empty cell.
EMPTY_CELLS = frozenset({"", "nan", "NaN", "NA", "N/A", "null", "NULL"})

_SEPARATORS = "\t;,|"
_SNIFFED_ROWS = 50
BYTES_PER_CELL = 64  # a short str and the reference to it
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


def split_csv(text: str, max_rows: int | None = None) -> TextTable:
    """Finds the separator and the header, and skips empty rows and any title above the header."""
    separator = max(_SEPARATORS, key=lambda separator: _score_separator(text, separator))
    if max_rows is None:
        check_allocation((text.count(separator) + text.count("\n")) * BYTES_PER_CELL, "The table")
    numbered = list(itertools.islice(_read_rows(text, separator), max_rows))
    start, has_header = _find_start([row for _, row in numbered[:_SNIFFED_ROWS]])
    titles = [title.strip() for title in numbered[start][1]] if has_header else []
    lines = [line for line, _ in numbered[start + has_header :]]
    rows = [row for _, row in numbered[start + has_header :]]
    width = len(titles) or max(map(len, rows), default=0)
    for line, row in numbered[start:]:
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"Line {line} has {len(row)} cells, but the header has {width}. Put quotes around cells that "
                f"hold {separator!r}."
            )
    if max_rows is None:
        check_allocation(len(rows) * width * BYTES_PER_CELL, "The table")
    padded = (row[:width] if len(row) >= width else [*row, *[""] * (width - len(row))] for row in rows)
    columns = [list(map(str.strip, cells)) for cells in zip(*padded, strict=True)] or [[]] * width
    if "'" in text:
        titles, *columns = (list(map(unescape_formula, cells)) for cells in (titles, *columns))
    return TextTable(titles or [""] * width, columns, lines, has_header)


def _read_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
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
    # A class may be called "mask" or "tile" too, but then it recurs, or is the only such word below the top.
    counts = Counter(itertools.chain.from_iterable(filled))
    for index in wide:
        if sum(is_known_title(cell) and counts[cell] == 1 for cell in filled[index]) > (index > wide[0]):
            return index, True
    return wide[0] if wide and 2 * len(wide) > len(filled) - wide[0] else 0, False
