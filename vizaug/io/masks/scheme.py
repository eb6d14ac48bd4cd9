"""The mapping from the values stored in masks to class ids."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.text import format_list, pluralise
from vizaug.io.masks.analysis import MaskArtefact, analyse_mask, are_separated
from vizaug.io.masks.colour_distance import NOISE_TOLERANCE, distance_to_blends, find_nearest, to_colour_space
from vizaug.io.masks.raw_mask import Colour, RawMask, colour_name, pack_colour
from vizaug.io.masks.repair import assign_nearest_class
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors

MaskKind = Literal["ids", "binary", "palette", "color", "hisdb", "none"]

_KIND_NAMES = {
    "ids": "Grey ids",
    "binary": "Binary mask",
    "palette": "Palette mask, whose indices are the ids",
    "color": "One colour a class",
    "hisdb": "DIVA-HisDB, with class flags in blue and boundaries in red",
    "none": "No mask files",
}
_DAMAGE_NAMES = {
    "smoothed": "Its edges are blended: each such pixel joins the class that covers most of it.",
    "noisy": "It is noisy, as after JPEG: each pixel joins the nearest class, so edges may be inexact.",
}


@dataclass(frozen=True)
class LabelScheme:
    """Maps stored mask values to class ids. See the subclass `Labels` for the attributes.

    The kinds "color" and "hisdb" are read by colour, and the others by number. For a palette mask, `colors`
    holds the colour that each index is expected to have.
    """

    kind: MaskKind
    classes: Mapping[int, str]
    _: KW_ONLY
    ignore: int | None = None
    colors: Mapping[Colour, int] = field(default_factory=dict)
    remap: Mapping[int, int] = field(default_factory=dict)
    names: Mapping[str, int] = field(default_factory=dict)
    damage: MaskArtefact | None = None
    doubt: str = ""

    def __post_init__(self) -> None:
        if self.kind not in _KIND_NAMES:
            raise InputError(f"A mask's kind is one of {format_list(_KIND_NAMES)}, not {self.kind!r}.")
        if (not self.classes and self.kind != "none") or self.ignore in self.classes:
            raise InputError("Labels need at least one class, and the ignore id cannot be one of them.")
        if self._is_colour_coded and not self.colors:
            raise InputError(f"Labels of kind {self.kind!r} need `colors`, a table from colour to id.")
        if unlisted := {*self.colors.values(), *self.remap.values()} - set(self._ids):
            raise InputError(f"Values map to ids with no class: {format_list(sorted(unlisted))}. Name them.")
        for colour in self.colors:
            if len(colour) not in (3, 4) or not all(0 <= band <= 255 for band in colour):
                raise InputError(f"A colour is three or four numbers from 0 to 255, not {colour}.")

    @property
    def description(self) -> str:
        """The kind, the classes and any `doubt`, in one line."""
        count = pluralise(len(self.classes), "class")
        ignored = "" if self.ignore is None else f"; {self.ignore} is ignored"
        summary = f"{_KIND_NAMES[self.kind]}: {count} ({format_list(self.classes)}){ignored}."
        return " ".join(filter(None, [summary, _DAMAGE_NAMES.get(self.damage or ""), self.doubt]))

    def _apply(self, mask: RawMask) -> Tensor:
        """Returns the mask as uint8 ids, or int32 or int64 if they need it. Raises for an unknown class."""
        with prefix_errors(mask.name):
            mask = self._convert_mask(mask)
            table = self._table_for(mask)
            unknown = [value for value in mask.distinct.tolist() if value not in table]
            if not unknown and not mask.lossy:
                ids = np.array([table[value] for value in mask.distinct.tolist()], self._dtype)
                return torch.from_numpy(mask.lookup(ids))
            if (self.damage is None and not mask.lossy) or mask.values.ndim > 2:
                raise _unknown_class_error(unknown, mask)
            classes = np.array(list(table))
            is_noisy = self._check_damaged(mask, classes)
            ids = np.array(list(table.values()), self._dtype)
            return torch.from_numpy(ids[assign_nearest_class(mask, classes, is_noisy)])

    @property
    def _is_colour_coded(self) -> bool:
        return self.kind in ("color", "hisdb")

    @property
    def _ids(self) -> list[int]:
        return [*self.classes, *([] if self.ignore is None else [self.ignore])]

    @property
    def _dtype(self) -> type[np.integer]:
        # Not uint16, for which torch lacks most operations.
        low, high = min(self._ids), max(self._ids)
        if low >= 0 and high <= 255:
            return np.uint8
        return np.int32 if low >= -(2**31) and high < 2**31 else np.int64

    def _name_to_id(self) -> dict[str, int]:
        """Of classes that share a name, the first is used."""
        return {name: id_ for id_, name in reversed(list(self.classes.items()))}

    def _value_to_id(self) -> dict[int, int]:
        if self._is_colour_coded:
            return {_pack(colour): id_ for colour, id_ in self.colors.items()}
        # An id that is the target of a remapping is not itself a stored value, unless `remap` lists it.
        targets = set(self.remap.values()) - {self.ignore}
        return {id_: id_ for id_ in self._ids if id_ not in targets} | dict(self.remap)

    def _table_for(self, mask: RawMask) -> dict[int, int]:
        """`_value_to_id`, after what the file itself says about its values."""
        table = self._value_to_id()
        if mask.ignore is not None and self.ignore is not None and not mask.is_colour:
            table.setdefault(mask.ignore, self.ignore)
        if mask.names and self.names:
            used = {value: mask.names[value] for value in mask.distinct.tolist() if value in mask.names}
            if unknown := sorted(set(used.values()) - self.names.keys()):
                raise InputError(
                    f"It has segments ({format_list(unknown)}) that are not among the classes. Add them to "
                    "`names` in the labels file, or rename them."
                )
            table |= {value: self.names[name] for value, name in used.items()}
        return table

    def _convert_mask(self, mask: RawMask) -> RawMask:
        """Converts the mask to what the scheme reads: colours or numbers."""
        if self._is_colour_coded:
            return mask.as_colours()
        if mask.is_colour:
            raise InputError("It holds colours, but the other masks hold ids. Save them all in one way.")
        if mask.palette is not None:
            expected = {(id_, _pack(colour)) for colour, id_ in self.colors.items()}
            coloured = set(self.colors.values())
            for index in mask.distinct.tolist():
                id_, colour = self.remap.get(index, index), int(mask.palette[index])
                if id_ in coloured and (id_, colour) not in expected:
                    raise InputError(
                        f"Its palette gives index {index} another colour ({colour_name(colour)}) than the "
                        "other masks do, so it may be another class. Read the masks by colour, or give "
                        "them one palette."
                    )
        return mask

    def _check_damaged(self, mask: RawMask, classes: NumpyArray) -> bool:
        """Raises if the mask has new classes, and not only blends or noise. Returns whether it is noisy."""
        analysis = analyse_mask(mask)
        is_noisy = analysis.damage == "noisy"
        values = np.array(sorted(analysis.classes))
        points, centres = to_colour_space(values, mask.is_colour), to_colour_space(classes, mask.is_colour)
        tolerance = NOISE_TOLERANCE if is_noisy else 4 if self.damage == "noisy" else 0
        is_new = np.where(
            np.isin(values, list(analysis.solid)),
            find_nearest(points, centres)[1] > tolerance,
            distance_to_blends(points, centres) > (2 * NOISE_TOLERANCE if is_noisy else NOISE_TOLERANCE / 2),
        )
        if is_new.any():
            raise _unknown_class_error(values[is_new].tolist(), mask)
        if is_noisy and not are_separated(centres, NOISE_TOLERANCE / 2):
            raise InputError(
                "It went through lossy compression, such as JPEG, and the classes' values are too close "
                "together to survive that. Export it again from the labelling tool as PNG."
            )
        return is_noisy


def default_class_name(id_: int) -> str:
    return f"class {id_}" if id_ else "background"


@lru_cache(maxsize=4096)  # every mask of a data set asks for the same colours
def _pack(colour: Colour) -> int:
    return int(pack_colour(colour))


def _unknown_class_error(values: list[int], mask: RawMask) -> InputError:
    kind = "colours" if mask.is_colour else "ids"
    listed = format_list(map(colour_name, values) if mask.is_colour else values)
    return InputError(
        f"It holds {kind} ({listed}) that are not among the classes. Add them, or correct the mask."
    )
