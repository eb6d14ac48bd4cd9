"""Splits a JSON Lines file into the same columns of text as a CSV file, with a row for each object."""

import io
import itertools
import json
from typing import Any

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.annotations.tables.cells import BYTES_PER_CELL, TextTable


def split_json_lines(text: str, max_rows: int | None = None) -> TextTable:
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
    check_allocation(len(rows) * len(titles) * BYTES_PER_CELL, "The table")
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
