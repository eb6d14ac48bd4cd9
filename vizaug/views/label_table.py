"""Converts between `Labels` and the table in which the user corrects them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.datasets import Labels
from vizaug.io.masks.raw_mask import colour_name, pack_colour

Row = Mapping[str, Any]


def label_rows(labels: Labels) -> list[Row]:
    """A row for each class, then one for the ignore id. "stored" is the value or colour in the files."""
    stored: dict[int, list[object]] = defaultdict(list)
    if labels.kind in ("color", "hisdb"):
        for colour, id_ in labels.colors.items():
            stored[id_].append(colour_name(int(pack_colour(colour))))
    else:
        named = labels.names if labels.kind == "none" else {}
        for value, id_ in [*labels.remap.items(), *named.items()]:
            stored[id_].append(value)
    names = {**labels.classes, **({} if labels.ignore is None else {labels.ignore: "ignored"})}
    return [
        {
            "stored": format_list(stored[id_], 4) or ("" if labels.kind == "none" else str(id_)),
            "id": id_,
            "name": name,
            "ignored": id_ == labels.ignore,
        }
        for id_, name in names.items()
    ]


def apply_label_edits(labels: Labels, rows: Sequence[Row]) -> Labels:
    """`rows` are the edited `label_rows`. Rows with the same id merge, as do all ignored rows."""
    before = label_rows(labels)
    for old, new in zip(before, rows, strict=True):
        if new["id"] is None or new["id"] != new["id"]:  # an emptied cell may come as NaN
            raise InputError(f"The class {old['name']!r} has no id. Give it a whole number.")
    pairs = [(old, {**new, "id": int(new["id"])}) for old, new in zip(before, rows, strict=True)]
    ignored = [new["id"] for _, new in pairs if new["ignored"]]
    # The row of the ignore id comes last, so it keeps that role when classes are merged into it.
    ignore = ignored[-1] if ignored else None
    changes = {old["id"]: ignored[-1] if new["ignored"] else new["id"] for old, new in pairs}
    if any(old != new for old, new in changes.items()):
        labels = labels.ignoring(None).remapped(changes)
    if labels.ignore != ignore:
        labels = labels.ignoring(ignore)
    renamed = {
        changes[old["id"]]: (new["name"] or "").strip() or f"class {new['id']}"
        for old, new in pairs
        if new["name"] != old["name"] and changes[old["id"]] != ignore
    }
    return labels.renamed(renamed)
