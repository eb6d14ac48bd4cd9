"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

# A leading apostrophe is escaped too, so that stripping one always restores the text.
_FORMULA_STARTS = tuple("=+-@\t\r'")


def encode_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # With "\r\n" as its terminator the writer quotes cells that hold either character.
    csv.writer(text).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def escape_formula(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.startswith(_FORMULA_STARTS, 1) else cell
