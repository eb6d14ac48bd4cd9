"""Gives each keypoint its column, and finds which ones swap under a flip, by `flip_idx` or by name."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.parsing import parse_int
from vizaug.io.raster import NumpyArray

KeypointNames = tuple[str, ...]
_OTHER_SIDE = {"l": "r", "r": "l"}


def parse_flip_idx(value: object, count: int) -> tuple[int, ...]:
    """Validates the `flip_idx` of a data.yaml, for objects with `count` keypoints."""
    if not isinstance(value, list):
        raise InputError("`flip_idx` must be a list of keypoint numbers, as in [0, 2, 1].")
    if len(value) != count:
        raise InputError(
            f"`flip_idx` has {len(value)} entries, but an object has {count} keypoints. Give one for each."
        )
    order = tuple(parse_int(entry, "An entry of `flip_idx`", 0, count - 1) for entry in value)
    for index, partner in enumerate(order):
        if order[partner] != index:
            raise InputError(
                f"`flip_idx` pairs keypoint {index} with {partner}, but {partner} with {order[partner]}. "
                "Each keypoint must name itself, or a partner that names it back."
            )
    return order


def make_names_unique(names: Iterable[str], count: int = 0) -> KeypointNames:
    """Numbers repeated names, and adds default names up to `count`."""
    padded = list(names)
    padded += [f"point {number + 1}" for number in range(len(padded), count)]
    seen: Counter[str] = Counter()
    result = []
    for name in padded:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(result)


def flip_idx_from_names(names: Sequence[str]) -> tuple[int, ...]:
    """Pairs the names that differ only in their side, such as left_eye and right_eye, or LHip and RHip."""
    words = [_split_name(name) for name in names]
    positions = {"".join(name_words): index for index, name_words in enumerate(words)}
    partners = [
        next((positions[other] for other in _opposite_names(name_words) if other in positions), index)
        for index, name_words in enumerate(words)
    ]
    return tuple(partner if partners[partner] == index else index for index, partner in enumerate(partners))


def merge_keypoint_layouts(lists: Sequence[KeypointNames]) -> tuple[KeypointNames, tuple[int, ...]]:
    """Returns column names, or () if none are needed, and one `flip_idx` for several keypoint lists.

    Keypoints keep their positions if the lists agree on the left-right pairs. Otherwise no single `flip_idx`
    would fit, so each name gets a separate column.
    """
    orders = [flip_idx_from_names(names) for names in dict.fromkeys(lists)]
    longest = max(orders, key=len, default=())
    if all(order == longest[: len(order)] for order in orders):
        return (), longest
    columns = tuple(dict.fromkeys(name for names in lists for name in names))
    return columns, flip_idx_from_names(columns)


def place_keypoints(points: NumpyArray, names: KeypointNames, columns: Sequence[str]) -> NumpyArray:
    """Moves (K, 3) points to the columns of their `names`, if the data set places keypoints by name."""
    if not columns:
        return points
    placed = np.zeros((len(columns), 3))
    placed[[columns.index(name) for name in names[: len(points)]]] = points
    return placed


def order_keypoints(joints: Mapping[str, NumpyArray], names: Sequence[str]) -> NumpyArray:
    """(K, 3) from the x and y of those keypoints that an object has."""
    if unknown := joints.keys() - set(names):
        raise InputError(
            f"Its keypoints {format_list(sorted(unknown))} are not among the data set's "
            f"({format_list(names)}). Name them as in the other files."
        )
    return np.array([[*joints[name], 1] if name in joints else [0, 0, 0] for name in names], np.float64)


def _split_name(name: str) -> list[str]:
    """Splits a name into lower-case words, with "l" and "r" for left and right."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).casefold()
    spaced = re.sub("right|rgt|右", " r ", re.sub("left|lft|左", " l ", spaced))
    return re.findall(r"[^\W\d_]+|\d+", spaced)


def _opposite_names(words: list[str]) -> Iterable[str]:
    """Yields possible spellings of the opposite side's name, the likeliest first."""
    if _OTHER_SIDE.keys() & words:
        yield "".join(_OTHER_SIDE.get(word, word) for word in words)
        return
    # The side may be joined to a word, as in "lwrist" or "FL_paw".
    for index, word in enumerate(words):
        before, after = "".join(words[:index]), "".join(words[index + 1 :])
        if word[0] in _OTHER_SIDE:
            yield before + _OTHER_SIDE[word[0]] + word[1:] + after
        if word[-1] in _OTHER_SIDE:
            yield before + word[:-1] + _OTHER_SIDE[word[-1]] + after
