"""The table in which the user corrects a data set's `Labels`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.datasets import Labels
from vizaug.io.masks.raw_mask import colour_name, pack_colour
from vizaug.views.widgets import Table, TextInput, Toggle, Widget, Widgets

_MAX_ROWS = 100


@dataclass
class LabelRow:
    """A class as typed. `stored` is its value, colour or name in the files."""

    stored: str
    id: str
    name: str
    ignored: bool = False


class LabelTable:
    """`rows` has a row for each class and for the ignore id, by that id. `added` has the new classes."""

    def __init__(self, labels: Labels) -> None:
        stored: dict[int, list[object]] = defaultdict(list)
        for key, id_ in _stored_keys(labels).items():
            stored[id_].append(key)
        self.labels, self.query = labels, ""
        self.names = {id_: labels.classes.get(id_, "ignored") for id_ in labels._ids}
        self.rows = {
            id_: LabelRow(format_list(stored[id_], 4), str(id_), name, id_ == labels.ignore)
            for id_, name in self.names.items()
        }

    def add_row(self) -> None:
        id_ = next(id_ for id_ in itertools.count(max(self.labels.classes)) if id_ not in self.rows)
        self.rows[id_] = LabelRow("", str(id_), "")

    def edited(self) -> Labels:
        """Rows with the same id merge, as do all ignored rows. A new row that is left empty is dropped."""
        rows = {id_: row for id_, row in self.rows.items() if id_ in self.names or row.stored or row.name}
        labels, changes = self.labels, {id_: _parse_id(row.id) for id_, row in rows.items()}
        for id_ in sorted(rows.keys() - self.names):
            labels = _add_class(labels, id_, rows[id_])
        ignored = [id_ for id_, row in rows.items() if row.ignored]
        ignore = changes[labels.ignore if labels.ignore in ignored else ignored[-1]] if ignored else None
        changes |= {id_: ignore for id_ in ignored if ignore is not None}
        if any(old != new for old, new in changes.items()):
            labels = labels.ignoring(None).remapped(changes)
        if labels.ignore != ignore:
            labels = labels.ignoring(ignore)
        names = {changes[id_]: rows[id_].name for id_, old in self.names.items() if rows[id_].name != old}
        names = {id_: name.strip() or f"class {id_}" for id_, name in names.items() if id_ != ignore}
        return labels.renamed(names)

    def widgets(self) -> Widgets:
        query = self.query.strip().casefold()
        found = [id_ for id_, name in self.names.items() if query in f"{id_} {name}".casefold()][:_MAX_ROWS]
        if len(self.names) > _MAX_ROWS:
            label = f"Search by id or name: {len(found)} of {len(self.names):,} classes are listed"
            yield TextInput("labels-search", label, self.query, partial(setattr, self, "query"))
        added = sorted(self.rows.keys() - self.names, reverse=True)
        yield Table("Classes", ["In the files", "Id", "Name", "Ignored"], map(self._cells, added + found))

    def _cells(self, id_: int) -> list[str | Widget]:
        row = self.rows[id_]

        def cell(kind: Callable[..., Widget], column: str, title: str) -> Widget:
            key, label = f"label-{column}-{id_}", f"{title}: class {id_}"
            return kind(key, label, getattr(row, column), partial(setattr, row, column), hide_label=True)

        stored = row.stored if id_ in self.names else cell(TextInput, "stored", "Stored value")
        texts = cell(TextInput, "id", "Id"), cell(TextInput, "name", "Name")
        return [stored, *texts, cell(Toggle, "ignored", "Ignored")]


def _stored_keys(labels: Labels) -> dict[object, int]:
    """Each value, colour or name that the files may hold, to its id."""
    if labels._is_colour_coded:
        return {colour_name(int(pack_colour(colour))): id_ for colour, id_ in labels.colors.items()}
    if labels.kind == "none":
        return dict([*labels.remap.items(), *labels.names.items()])
    return dict(labels._value_to_id().items())


def _add_class(labels: Labels, id_: int, row: LabelRow) -> Labels:
    stored, name = row.stored.strip(), row.name.strip()
    extend = partial(replace, labels, classes={**labels.classes, id_: name or f"class {row.id}"})
    if labels._is_colour_coded:
        if not re.fullmatch(r"#([0-9a-f]{2}){3,4}", stored, re.IGNORECASE):
            raise InputError("Give the colour that the new class has in the files, as in #ff8000.")
        added = extend(colors={**labels.colors, tuple(bytes.fromhex(stored[1:])): id_})
    elif labels.kind == "none" and not (
        labels.remap and stored.isdecimal()
    ):  # only YOLO's files hold numbers
        added = extend(names={**labels.names, stored or name: id_})
    else:
        values = labels.remap if labels.kind == "none" else labels._value_to_id()
        added = extend(remap={**values, _parse_id(stored or row.id): id_})
    if len(_stored_keys(added)) == len(_stored_keys(labels)):
        raise InputError("Another class has the new class's value in the files. Edit that one instead.")
    return added


def _parse_id(text: str) -> int:
    if not re.fullmatch(r"\s*-?[0-9]{1,19}\s*", text):
        raise InputError(f"An id, or a value in the files, must be a whole number, not {text[:20]!r}.")
    return int(text)
