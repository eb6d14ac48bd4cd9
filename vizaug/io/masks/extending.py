"""Adds the classes of further masks to a scheme, without changing its existing ids."""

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
from vizaug.io.masks.scheme import LabelScheme, default_class_name
from vizaug.io.source import prefix_errors

Scheme = TypeVar("Scheme", bound=LabelScheme)
_USUAL_IGNORE_IDS = (255, 65535)


def extend_scheme(scheme: Scheme, masks: Iterable[RawMask]) -> Scheme:
    """The result does not depend on the order of the masks. Files that are not masks are skipped."""
    extender = _SchemeExtender(scheme)
    for mask in masks:
        try:
            scheme._apply(mask)
        except InputError:
            with contextlib.suppress(InputError):
                extender.add(mask)
    return extender.result()


def try_extend_scheme(scheme: Scheme, mask: RawMask) -> Scheme | None:
    """Adds one mask's classes, or returns None if their ids depend on other masks. Refuses photographs."""
    extender = _SchemeExtender(scheme)
    with prefix_errors(mask.name):
        extender.add(mask)
    new = set(mask.distinct.tolist()) - scheme._value_to_id().keys()
    is_plain = (
        not (
            extender.colours or extender.names or scheme.damage or any(ids.damage for ids in extender.numbers)
        )
        and (mask.palette is None or is_voc_palette(mask.palette))
        and all(value >= 0 and value not in (*_USUAL_IGNORE_IDS, *scheme._ids) for value in new)
    )
    return extender.result() if is_plain else None


def next_free_id(taken: Iterable[int]) -> int:
    """The id after the highest, skipping the usual ignore ids."""
    taken = set(taken)
    highest = max(taken - {*_USUAL_IGNORE_IDS} | {0})
    return next(id_ for id_ in itertools.count(highest + 1) if id_ not in _USUAL_IGNORE_IDS)


class _SchemeExtender(Generic[Scheme]):
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.numbers: set[MaskAnalysis] = set()
        self.colours: set[MaskAnalysis] = set()
        self.palette: set[tuple[int, int]] = set()  # index and colour
        self.names: set[str] = set()

    def add(self, mask: RawMask) -> None:
        if mask.names and self.scheme.names:
            self.names.update(mask.names.values())
            return
        numbers, colours = analyse_ids_and_colours(mask)
        is_photo = any(analysis and analysis.doubt == PHOTO_WARNING for analysis in (numbers, colours))
        if is_photo and PHOTO_WARNING not in self.scheme.doubt:
            raise InputError(f"{PHOTO_WARNING} If it is a mask, list its classes.")
        if numbers is None or not self._holds_numbers(mask):
            self.colours |= {colours} if colours else set()
            return
        self.numbers.add(numbers)
        self.palette |= mask.palette_entries

    def result(self) -> Scheme:
        scheme = self.scheme
        for name in sorted(self.names - scheme.names.keys()):
            id_ = next_free_id(scheme._ids)
            scheme = replace(scheme, classes={**scheme.classes, id_: name}, names={**scheme.names, name: id_})
        if self.numbers:
            scheme = self._add_numbers(scheme)
        # Where files give one index different colours, only the colours tell the classes apart.
        known = {int(pack_colour(colour)) for colour in scheme.colors}
        if clashing := frozenset(colour for _, colour in self.palette) - known:
            self.colours.add(MaskAnalysis(clashing, clashing))
        return self._add_colours(scheme) if self.colours else scheme

    def _holds_numbers(self, mask: RawMask) -> bool:
        """Whether the mask can be read by number: it has no colours, nor a palette unlike the scheme's."""
        try:
            return not self.scheme._convert_mask(mask).is_colour
        except InputError:
            return False

    def _merge(self, known: Iterable[int], analyses: Iterable[MaskAnalysis], is_colour: bool) -> MaskAnalysis:
        """Adds values to the known ones: all of a clean mask's, but not noise around a known value."""
        values = frozenset(known)
        if not self.scheme.damage:
            analyses = [item if item.damage else replace(item, solid=item.classes) for item in analyses]
        so_far = MaskAnalysis(values, values, self.scheme.damage and "smoothed")
        return merge_analyses([so_far, *analyses], is_colour)

    def _add_numbers(self, scheme: Scheme) -> Scheme:
        table = scheme._value_to_id()
        merged = self._merge(table, self.numbers, is_colour=False)
        new = sorted(merged.classes - table.keys())
        ignore = scheme.ignore
        palette = dict(sorted(self.palette))
        if ignore is None and (usual_ignore := infer_ignore_id(sorted(merged.classes), palette)) in new:
            ignore = None if usual_ignore in scheme.classes else usual_ignore
        ids = {value: value for value in new if value not in scheme._ids}
        for value in sorted(set(new) - ids.keys()):  # the user has given this number to another class
            ids[value] = next_free_id([*scheme._ids, *ids.values()])
        names = {id_: default_class_name(value) for value, id_ in ids.items() if id_ != ignore}
        colours = dict(scheme.colors)
        for index, colour in palette.items():
            if (id_ := (table | ids).get(index)) is not None:
                colours.setdefault(unpack_colour(colour), id_)
        return replace(
            scheme,
            kind="ids" if scheme.kind == "binary" and new and len(merged.classes) > 2 else scheme.kind,
            classes=_merge_classes(scheme.classes, names),
            ignore=ignore,
            colors=colours,
            remap={**scheme.remap, **{value: id_ for value, id_ in ids.items() if value != id_}},
            damage=scheme.damage or merged.damage,
        )

    def _add_colours(self, scheme: Scheme) -> Scheme:
        table = {int(pack_colour(colour)): id_ for colour, id_ in scheme.colors.items()}
        if not scheme._is_colour_coded:  # such as black and white masks, of which a few also hold red
            numbers = scheme._value_to_id()
            greys = {PACKED_GREY * value: id_ for value, id_ in numbers.items() if 0 <= value <= 255}
            table = {grey: id_ for grey, id_ in greys.items() if id_ not in table.values()} | table
        merged = self._merge(table, self.colours, is_colour=True)
        damage, ignore, names = scheme.damage or merged.damage, scheme.ignore, {}
        # If all the colours follow a convention, such as Pascal VOC's, the new ones get its ids.
        convention = infer_colour_scheme(merged.classes, is_exact=damage != "noisy")
        convention_ids = convention._value_to_id()
        if all(convention_ids.get(colour) == id_ for colour, id_ in table.items()) and (
            ignore in (None, convention.ignore) and scheme.classes.keys() <= set(table.values())
        ):
            table, ignore, names = convention_ids, convention.ignore, dict(convention.classes)
        for colour in sorted(merged.classes - table.keys()):
            table[colour] = next_free_id([*scheme._ids, *table.values()])
            names[table[colour]] = colour_name(colour)
        return replace(
            scheme,
            kind=scheme.kind if scheme._is_colour_coded else "color",
            classes=_merge_classes(scheme.classes, names),
            ignore=ignore,
            colors={unpack_colour(colour): id_ for colour, id_ in table.items()},
            remap={},
            damage=damage,
        )


def _merge_classes(classes: Mapping[int, str], new: Mapping[int, str]) -> dict[int, str]:
    """Sorts by id, unless `classes` had a custom order."""
    joined = {**classes, **{id_: new[id_] for id_ in sorted(new) if id_ not in classes}}
    return dict(sorted(joined.items())) if list(classes) == sorted(classes) else joined
