"""Finds a data set's skeleton: the pairs of keypoints that pictures join with a line."""

from collections.abc import Sequence

from vizaug.io.annotations.keypoints import KeypointNames, make_names_unique
from vizaug.io.annotations.model import Category

Skeleton = tuple[tuple[int, int], ...]

# COCO's 17 points of a person: the nose, and then the left and right eye, ear, shoulder, elbow, wrist, hip,
# knee and ankle.
_PERSON_FLIP_IDX = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)
_PERSON_SKELETON = (
    (0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 6), (5, 7), (6, 8), (7, 9), (8, 10),
    (5, 11), (6, 12), (11, 12), (11, 13), (12, 14), (13, 15), (14, 16),
)  # fmt: skip


def listed_skeleton(categories: Sequence[Category], columns: KeypointNames, count: int) -> Skeleton:
    """The categories' own, counted from 0. () if they join the same `count` columns in different ways."""
    skeletons = {frozenset(limbs): limbs for each in categories if (limbs := _limbs(each, columns, count))}
    if len(skeletons) > 1 and not columns:
        return ()
    return tuple(dict.fromkeys(limb for limbs in skeletons.values() for limb in limbs))


def person_skeleton(count: int, flip_idx: tuple[int, ...]) -> Skeleton:
    """COCO's skeleton, for 17 unnamed keypoints whose `flip_idx` does not rule it out."""
    return _PERSON_SKELETON if count == 17 and flip_idx in ((), _PERSON_FLIP_IDX) else ()


def _limbs(category: Category, columns: KeypointNames, count: int) -> Skeleton:
    listed, names = category.details.get("skeleton"), category.details.get("keypoints")
    if not isinstance(listed, list) or not all(_is_pair(limb) for limb in listed):
        return ()
    # COCO counts from 1, but some tools count from 0.
    first = 0 if any(0 in limb for limb in listed) else 1
    own = make_names_unique(map(str, names) if isinstance(names, list) else ())
    places = {at: columns.index(name) for at, name in enumerate(own, first) if name in columns}
    if not columns:
        places = {column + first: column for column in range(count)}
    return tuple((places[start], places[end]) for start, end in listed if start in places and end in places)


def _is_pair(limb: object) -> bool:
    return isinstance(limb, list) and len(limb) == 2 and all(type(end) is int for end in limb)
