"""Tables of Kaggle's run lengths: pairs of a start, counted from 1, and a length."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vizaug.core.errors import InputError, format_size
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    ClassKey,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.tables.cells import EMPTY_CELLS, TextTable
from vizaug.io.annotations.tables.titles import RUN_TITLES
from vizaug.io.annotations.tables.values import group_rows, list_categories, read_object_classes
from vizaug.io.raster import NumpyArray
from vizaug.labels.rasterise import CroppedMask, Size, decode_rle

_NO_RUNS = EMPTY_CELLS | {"-1", "-", "[]"}
_RUNS = re.compile(r"\[?\d+([\s,]+\d+)++\]?")
_SNIFFED_CELLS = 20
_ORDER_NOTE = (
    "Its runs are read down the columns, unless their starts follow a picture's width, not its height."
)


class RunRow(NamedTuple):
    key: ClassKey
    text: str
    line: int


def read_runs(name: str, table: TextTable, images: Sequence[str]) -> AnnotationFile | None:
    """Returns None if the table has no column of run lengths. A row is an object, or all of one class."""
    if (column := _find_column(table)) is None:
        return None
    cells = table.take(column)
    if not table.has_header and len(table.unused) == 1:
        table.titles = ["class" if at in table.unused else "" for at in range(len(table.titles))]
    has_runs = [cell not in _NO_RUNS for cell in cells]
    keys = read_object_classes(table, has_runs)
    pictures = []
    for image, members in group_rows(images).items():
        rows = [RunRow(keys[row], cells[row], table.lines[row]) for row in members if has_runs[row]]
        pictures.append(ImageAnnotations(name, image, None, functools.partial(_decode_rows, rows)))
    categories = list_categories(key for key, is_used in zip(keys, has_runs, strict=True) if is_used)
    return AnnotationFile(name, "table", pictures, categories, has_outlines=True, notes=(_ORDER_NOTE,))


def _find_column(table: TextTable) -> int | None:
    if (column := table.find(RUN_TITLES[0])) is not None:
        return column
    for column in table.matching(RUN_TITLES[1:]) if table.has_header else table.unused:
        cells = [cell for cell in table.columns[column] if cell not in _NO_RUNS][:_SNIFFED_CELLS]
        counts = [len(cell.replace(",", " ").split()) for cell in cells]
        # Without a title, "3 7" is more likely two labels.
        is_long = table.has_header or max(counts, default=0) >= 6
        if cells and is_long and all(map(_RUNS.fullmatch, cells)) and not any(count % 2 for count in counts):
            return column
    return None


def _decode_rows(rows: Sequence[RunRow], context: DecodeContext) -> Iterator[AnnotationShape]:
    height, width = context.size
    all_runs = [_parse_runs(row, context.size) for row in rows]
    along_rows, down_columns = (
        sum(_count_neighbours(runs, side) for runs in all_runs) for side in (width, height)
    )
    if is_by_rows := along_rows > 2 * down_columns + 1:
        context.notes.append("The runs follow the picture's width, so they are read along the rows.")
    for row, runs in zip(rows, all_runs, strict=True):
        counts = np.diff(runs.ravel(), prepend=0)
        mask = decode_rle(counts, width if is_by_rows else height)
        outline = CroppedMask(mask.left, mask.top, mask.pixels.T) if is_by_rows else mask
        yield AnnotationShape(row.key, outline=outline)


def _parse_runs(row: RunRow, size: Size) -> NumpyArray:
    """Returns (N, 2): each run's first pixel and the one after its last, counted from 0."""
    numbers = row.text.strip("[]").replace(",", " ").split()
    if not _RUNS.fullmatch(row.text) or len(numbers) % 2 or max(map(len, numbers)) > 15:
        raise InputError(f"Line {row.line} must have pairs of whole numbers: a start and a length.")
    starts, lengths = np.array(numbers, np.int64).reshape(-1, 2).T
    runs = np.stack([starts - 1, starts - 1 + lengths], 1)[lengths > 0]
    runs = runs[runs[:, 0].argsort()]
    if (np.diff(runs.ravel(), prepend=0) < 0).any():
        raise InputError(
            f"The runs in line {row.line} overlap, or start at 0. Count each start from 1 at the picture's "
            "first pixel, and not from the run before it."
        )
    if runs.max(initial=0) > size[0] * size[1]:
        raise InputError(
            f"The runs in line {row.line} reach pixel {runs.max():,}, beyond a picture of "
            f"{format_size(size)}. If the picture was resized, use the original."
        )
    return runs


def _count_neighbours(runs: NumpyArray, side: int) -> int:
    """How many runs' middles have a pixel of the object `side` pixels later, as in the next column."""
    later = runs.sum(1) // 2 + side
    return int((np.searchsorted(runs.ravel(), later, "right") % 2).sum())
