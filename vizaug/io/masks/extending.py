"""Adds the classes of further masks to a scheme. No id that it has given changes."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Generic, TypeVar

from vizaug.core.errors import InputError
from vizaug.io.masks.analysis import PHOTO_WARNING, MaskAnalysis
from vizaug.io.masks.conventions import infer_colour_scheme, is_voc_palette
from vizaug.io.masks.inference import analyse_ids_and_colours, infer_ignore_id, merge_analyses
from vizaug.io.masks.raw_mask import PACKED_GREY, RawMask, colour_name, pack_colour, unpack_colour
from vizaug.io.masks.scheme import LabelScheme
from vizaug.io.source import prefix_errors

Scheme = TypeVar("Scheme", bound=LabelScheme)
_USUAL_IGNORE_IDS = (255, 65535)


def extend_scheme(scheme: Scheme, masks: Iterable[RawMask]) -> Scheme:
    """The same for any order of the masks. Those that are no masks at all are passed over."""
    extension = _SchemeExtender(scheme)
    for mask in masks:
        try:
            scheme._apply(mask)
        except InputError:
            with contextlib.suppress(InputError):
                extension.add(mask)
    return extension.result()


def try_extend_scheme(scheme: Scheme, mask: RawMask) -> Scheme | None:
    """With this mask's classes, or None if the ids that they get depend on the other masks.

    Raises:
        InputError: The file looks like a photograph.
    """
    extension = _SchemeExtender(scheme)
    with prefix_errors(mask.name):
        extension.add(mask)
    new = set(mask.distinct.tolist()) - scheme._value_to_id().keys()
    is_plain = (
        not (extension.colours or scheme.damage or any(found.damage for found in extension.numbers))
        and (mask.palette is None or is_voc_palette(mask.palette))
        and all(value >= 0 and value not in (*_USUAL_IGNORE_IDS, *scheme._ids) for value in new)
    )
    return extension.result() if is_plain else None


def next_free_id(taken: Iterable[int]) -> int:
    """The next after the highest, without counting or giving one of the usual ignore ids."""
    taken = set(taken)
    highest = max(taken - {*_USUAL_IGNORE_IDS} | {0})
    return next(id_ for id_ in itertools.count(highest + 1) if id_ not in _USUAL_IGNORE_IDS)


class _SchemeExtender(Generic[Scheme]):
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.numbers: set[MaskAnalysis] = set()
        self.colours: set[MaskAnalysis] = set()
        self.palette: set[tuple[int, int]] = set()  # index and colour

    def add(self, mask: RawMask) -> None:
        numbers, colours = analyse_ids_and_colours(mask)
        if PHOTO_WARNING not in self.scheme.doubt and any(
            one and one.doubt == PHOTO_WARNING for one in (numbers, colours)
        ):
            raise InputError(f"{PHOTO_WARNING} If it is a mask, list its classes.")
        if numbers is None or not self._holds_numbers(mask):
            self.colours |= {colours} if colours else set()
            return
        self.numbers.add(numbers)
        if mask.palette is not None:
            self.palette |= set(
                zip(mask.distinct.tolist(), mask.palette[mask.distinct].tolist(), strict=True)
            )

    def result(self) -> Scheme:
        scheme = self.scheme
        if self.numbers:
            scheme = self._with_numbers(scheme)
        # Where files give one index different colours, only the colours tell the classes apart.
        known = {int(pack_colour(colour)) for colour in scheme.colors}
        if clashing := frozenset(colour for _, colour in self.palette) - known:
            self.colours.add(MaskAnalysis(clashing, clashing))
        return self._with_colours(scheme) if self.colours else scheme

    def _holds_numbers(self, mask: RawMask) -> bool:
        """False also if its palette contradicts the scheme's."""
        try:
            return not self.scheme._convert_mask(mask).is_colour
        except InputError:
            return False

    def _merged(self, known: Iterable[int], surveys: set[MaskAnalysis], is_colour: bool) -> MaskAnalysis:
        """Noise around a known value is no new class. In undamaged masks, every value is a class."""
        values = frozenset(known)
        exact = [
            replace(one, solid=one.classes) if not (one.damage or self.scheme.damage) else one
            for one in surveys
        ]
        return merge_analyses(
            [MaskAnalysis(values, values, self.scheme.damage and "smoothed"), *exact], is_colour
        )

    def _with_numbers(self, scheme: Scheme) -> Scheme:
        table = scheme._value_to_id()
        found = self._merged(table, self.numbers, is_colour=False)
        new = sorted(found.classes - table.keys())
        ignore = scheme.ignore
        if (
            ignore is None
            and (usual := infer_ignore_id(sorted(found.classes), dict(sorted(self.palette)))) in new
        ):
            ignore = None if usual in scheme.classes else usual
        ids = {value: value for value in new if value not in scheme._ids}
        for value in sorted(set(new) - ids.keys()):  # a correction has given its number to another class
            ids[value] = next_free_id([*scheme._ids, *ids.values()])
        names = {
            id_: f"class {value}" if value else "background" for value, id_ in ids.items() if id_ != ignore
        }
        colours = dict(scheme.colors)
        for index, colour in dict(sorted(self.palette)).items():
            if (id_ := (table | ids).get(index)) is not None:
                colours.setdefault(unpack_colour(colour), id_)
        return replace(
            scheme,
            kind="ids" if scheme.kind == "binary" and new and len(found.classes) > 2 else scheme.kind,
            classes=_joined(scheme.classes, names),
            ignore=ignore,
            colors=colours,
            remap={**scheme.remap, **{value: id_ for value, id_ in ids.items() if value != id_}},
            damage=scheme.damage or found.damage,
        )

    def _with_colours(self, scheme: Scheme) -> Scheme:
        table = {int(pack_colour(colour)): id_ for colour, id_ in scheme.colors.items()}
        if not scheme._is_colour_coded:  # such as black and white masks, of which a few also hold red
            greys = {
                PACKED_GREY * value: id_ for value, id_ in scheme._value_to_id().items() if 0 <= value <= 255
            }
            table = {grey: id_ for grey, id_ in greys.items() if id_ not in table.values()} | table
        found = self._merged(table, self.colours, is_colour=True)
        damage, ignore, names = scheme.damage or found.damage, scheme.ignore, {}
        # If all the colours follow a convention, such as Pascal VOC's, the new ones get its ids.
        usual = infer_colour_scheme(found.classes, is_exact=damage != "noisy")
        usual_ids = usual._value_to_id()
        if all(usual_ids.get(colour) == id_ for colour, id_ in table.items()) and (
            ignore in (None, usual.ignore) and scheme.classes.keys() <= set(table.values())
        ):
            table, ignore, names = usual_ids, usual.ignore, dict(usual.classes)
        for colour in sorted(found.classes - table.keys()):
            table[colour] = next_free_id([*scheme._ids, *table.values()])
            names[table[colour]] = colour_name(colour)
        return replace(
            scheme,
            kind=scheme.kind if scheme._is_colour_coded else "color",
            classes=_joined(scheme.classes, names),
            ignore=ignore,
            colors={unpack_colour(colour): id_ for colour, id_ in table.items()},
            remap={},
            damage=damage,
        )


def _joined(classes: Mapping[int, str], new: Mapping[int, str]) -> dict[int, str]:
    """In the order of the ids, unless the classes had an order of their own."""
    joined = {**classes, **{id_: new[id_] for id_ in sorted(new) if id_ not in classes}}
    return dict(sorted(joined.items())) if list(classes) == sorted(classes) else joined
