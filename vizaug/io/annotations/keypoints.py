"""Which keypoints trade places in a mirror image: from YOLO's `flip_idx`, or from the keypoints' names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from vizaug.core.errors import InputError
from vizaug.io.annotations.parsing import parse_int

KeypointNames = tuple[str, ...]
_OTHER_SIDE = {"l": "r", "r": "l"}


def parse_flip_idx(written: object, count: int) -> tuple[int, ...]:
    """The `flip_idx` of a data.yaml, for objects of `count` keypoints."""
    if not isinstance(written, list):
        raise InputError("`flip_idx` must be a list of keypoint numbers, as in [0, 2, 1].")
    if len(written) != count:
        raise InputError(
            f"`flip_idx` has {len(written)} entries, but an object has {count} keypoints. Give one for each."
        )
    order = tuple(parse_int(entry, "An entry of `flip_idx`", 0, count - 1) for entry in written)
    for index, partner in enumerate(order):
        if order[partner] != index:
            raise InputError(
                f"`flip_idx` pairs keypoint {index} with {partner}, but {partner} with {order[partner]}. "
                "Each keypoint must name itself, or a partner that names it back."
            )
    return order


def make_names_unique(names: Iterable[str], count: int = 0) -> KeypointNames:
    """At least `count` names. Repeated ones are numbered, and missing ones made up."""
    listed = list(names)
    listed += [f"point {number + 1}" for number in range(len(listed), count)]
    seen: Counter[str] = Counter()
    result = []
    for name in listed:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(result)


def flip_idx_from_names(names: Sequence[str]) -> tuple[int, ...]:
    """Pairs the names that differ only in their side, such as left_eye and right_eye, or LHip and RHip."""
    words = [_words(name) for name in names]
    positions = {"".join(own): index for index, own in enumerate(words)}
    partners = [
        next((positions[other] for other in _opposites(own) if other in positions), index)
        for index, own in enumerate(words)
    ]
    return tuple(partner if partners[partner] == index else index for index, partner in enumerate(partners))


def merge_keypoint_layouts(lists: Sequence[KeypointNames]) -> tuple[KeypointNames, tuple[int, ...]]:
    """One `flip_idx` for objects with different lists of keypoints, and the columns' names if it needs them.

    Keypoints keep their positions where the lists agree on the pairs. Otherwise no single `flip_idx` would
    be right, so each name gets a column of its own.
    """
    orders = [flip_idx_from_names(names) for names in dict.fromkeys(lists)]
    longest = max(orders, key=len, default=())
    if all(order == longest[: len(order)] for order in orders):
        return (), longest
    columns = tuple(dict.fromkeys(name for names in lists for name in names))
    return columns, flip_idx_from_names(columns)


def _words(name: str) -> list[str]:
    """In lower case, with "l" and "r" for the sides."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).casefold()
    spaced = re.sub("right|rgt|右", " r ", re.sub("left|lft|左", " l ", spaced))
    return re.findall(r"[^\W\d_]+|\d+", spaced)


def _opposites(words: list[str]) -> Iterable[str]:
    """How the other side's name may be spelled, the likeliest first."""
    if _OTHER_SIDE.keys() & words:
        yield "".join(_OTHER_SIDE.get(word, word) for word in words)
        return
    # The side may be joined to a word, as in "lwrist" or "FL_paw".
    for at, word in enumerate(words):
        before, after = "".join(words[:at]), "".join(words[at + 1 :])
        if word[0] in _OTHER_SIDE:
            yield before + _OTHER_SIDE[word[0]] + word[1:] + after
        if word[-1] in _OTHER_SIDE:
            yield before + word[:-1] + _OTHER_SIDE[word[-1]] + after
