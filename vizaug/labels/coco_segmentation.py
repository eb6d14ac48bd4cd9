"""COCO's `segmentation` field: polygons, or run lengths as numbers or text."""

import operator
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_picture_size
from vizaug.core.signatures import plain_signature
from vizaug.labels.rasterise import CroppedMask, Polygon, Size, decode_rle, paint

_MAX_COORDINATE = 1e12


@plain_signature
def annotation_to_argmax(
    input_shape: Sequence[int],
    annotations: Iterable[Mapping[str, Any]],
    name_onehotindex: Mapping[str, int],
    category_id_name: Mapping[Any, str],
    *,
    device: torch.device | str | int | None = None,
) -> Tensor:
    """Paints COCO annotations, in order, on a mask of zeros.

    A polygon fills the pixels whose centres lie inside it. Run lengths are decoded, crowds included.

    Args:
        input_shape: (width, height) in pixels, as Pillow's `size`.
        annotations: Each has a `category_id` and a `segmentation`.
        name_onehotindex: Class name to the value that is painted.
        category_id_name: Category id to class name.
        device: Where the result goes. By default, the CPU.

    Returns:
        int64 (height, width).

    Raises:
        InputError: A category is unknown, a polygon is empty or of odd length, or run lengths do not fit.

    Example:
        >>> cat = {"category_id": 17, "segmentation": [[1, 0, 3, 0, 3, 1, 1, 1]]}
        >>> va.annotation_to_argmax((4, 2), [cat], {"cat": 1}, {17: "cat"}).tolist()
        [[0, 1, 1, 0], [0, 0, 0, 0]]
    """
    try:
        width, height = map(operator.index, input_shape)
    except (TypeError, ValueError):
        raise InputError(f"`input_shape` must be (width, height) in pixels, not {input_shape!r}.") from None
    check_picture_size(height, width, 8)
    canvas = np.zeros((height, width), np.int64)
    for position, annotation in enumerate(annotations):
        try:
            if not isinstance(annotation, Mapping) or not {"category_id", "segmentation"} <= set(annotation):
                raise InputError("It must be a dict with a `category_id` and a `segmentation`.")
            index = _class_index(annotation["category_id"], name_onehotindex, category_id_name)
            paint(canvas, read_segmentation(annotation["segmentation"], (height, width)), index)
        except InputError as error:
            raise InputError(f"annotations[{position}]: {error}") from None
    return torch.from_numpy(canvas).to(device)


def read_segmentation(segmentation: object, size: Size) -> list[Polygon] | CroppedMask:
    """The outline on a picture of `size`. Polygons of under three corners have no area, and are dropped."""
    if isinstance(segmentation, Mapping):
        return _read_rle(segmentation, size)
    parts = _as_list(segmentation)
    if parts is None:
        raise InputError(
            f"A segmentation is a list of polygons or run lengths, not {reprlib.repr(segmentation)}."
        )
    lists = [_as_list(part) for part in parts]
    # Some tools leave out the outer list, and write one polygon as x, y, x, y ... or as pairs.
    if parts and (all(part is None for part in lists) or all(len(part or ()) == 2 for part in lists)):
        parts = [parts]
    return [polygon for part in parts if len(polygon := read_points(part, "A polygon")) >= 3]


def read_points(value: object, what: str) -> Polygon:
    """(P, 2) from x, y, x, y ... or from pairs."""
    numbers = read_numbers(value, what)
    if not numbers.size:
        raise InputError(f"{what} is empty. Give it its points, or remove it.")
    if numbers.size % 2 or numbers.shape[1:] not in ((), (2,), (1, 2)):
        raise InputError(f"{what} needs an x and a y for each point, but has {numbers.size} numbers.")
    return numbers.reshape(-1, 2)


def read_numbers(value: object, what: str) -> NDArray[np.float64]:
    """`value` as an array with at least one axis. Raises for NaN, infinite or huge numbers."""
    try:
        numbers = np.asarray(_as_list(value), np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    if not (np.abs(numbers) < _MAX_COORDINATE).all():
        raise InputError(f"{what} must be a list of finite numbers, not {reprlib.repr(value)}.")
    return numbers


def _as_list(value: object) -> Sequence[Any] | None:
    value = value.tolist() if isinstance(value, np.ndarray | Tensor) else value
    return value if isinstance(value, list | tuple) else None


def _class_index(category: Any, indices: Mapping[str, int], names: Mapping[Any, str]) -> int:
    category = category.tolist() if isinstance(category, np.ndarray | Tensor) else category
    try:
        name = names[category]
    except (LookupError, TypeError):
        raise InputError(f"Its category {category!r} is not in `category_id_name`. Add it.") from None
    try:
        return int(np.int64(operator.index(indices[name])))
    except (LookupError, TypeError, OverflowError):
        raise InputError(f"Its class {name!r} has no integer in `name_onehotindex`. Add one.") from None


def _read_rle(runs: Mapping[str, Any], size: Size) -> CroppedMask:
    # Not pycocotools' decoder: where the runs fall short, it returns whatever was in memory.
    declared = tuple(read_numbers(runs.get("size"), "The run lengths' `size`").ravel().tolist())
    if declared != size:
        raise InputError(
            f"Its run lengths are for {' × '.join(f'{side:.10g}' for side in declared)} (height × width), "
            f"but the picture is {format_size(size)}. Export the labels again at the picture's size."
        )
    written = runs.get("counts")
    written = written.encode(errors="replace") if isinstance(written, str) else written
    counts = _decompress_counts(written) if isinstance(written, bytes) else read_numbers(written, "`counts`")
    area = size[0] * size[1]
    if counts.ndim != 1 or (counts < 0).any() or (counts % 1).any() or counts.sum(dtype=float) != area:
        raise InputError(
            f"Its run lengths must be whole, not negative, and add up to the picture's {area:,} pixels, but "
            f"add up to {counts.sum(dtype=float):,.0f}. They are damaged: export them again."
        )
    return decode_rle(counts.astype(np.int64), size[0])


def _decompress_counts(text: bytes) -> NDArray[np.int64]:
    """Five bits a character, lowest first. Bit 32 says that more follow, and the last's 16 is the sign."""
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    last = np.flatnonzero(codes & 32 == 0)
    lengths = np.diff(last, prepend=-1)
    if not len(last) or last[-1] != len(codes) - 1 or (codes >> 6).any() or lengths.max() > 9:
        raise InputError("Its run lengths are not in COCO's compressed form. Export them again.")
    first = last - lengths + 1
    counts = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(first, lengths)), first)
    counts -= (codes[last] >> 4) << 5 * lengths
    for start in (1, 2):  # from the fourth on, each is the difference from the one two places earlier
        counts[start::2] = np.cumsum(counts[start::2])
    return counts
