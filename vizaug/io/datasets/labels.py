"""`Labels`: a data set's classes and value ranges, and how they are corrected and saved."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.datasets.roles import ROLE_NAMES, Role
from vizaug.io.masks import LabelScheme
from vizaug.io.writing import write_atomically

FILE_FORMAT = "vizaug-labels"
FILE_VERSION = 2  # adds `roles`


@dataclass(frozen=True, kw_only=True)
class Labels(LabelScheme):
    """How a data set's stored labels map to class ids, and which pixel values are black and white.

    Get it from `Dataset.labels`, correct it with the methods below, which return copies, and pass it to
    `Dataset.with_labels` or `open_dataset`.

    Attributes:
        kind: How masks store classes: "ids", "binary", "palette", "color" or "hisdb". "none" without masks.
        classes: Id to name, without the ignore id, in the order of the one-hot channels.
        ignore: The id that belongs to no class, or None.
        colors: A mask colour, as (R, G, B) or premultiplied (R, G, B, A) in 0..255, to its id.
        remap: A number stored in a mask, or a YOLO class number, to its id.
        names: A class name used by annotation files, folders or Slicer's segments, to its id.
        value_ranges: A dtype's name to (black, white), as in `{"uint16": (0, 4095)}`.
        roles: A group of files, as in `Dataset.roles`, to the role that it has in place of the inferred one.
        damage: "smoothed" or "noisy" assigns other mask values to the nearest class. None refuses them.
        doubt: A warning if the inferred labels may be wrong. It is not saved.

    Example:
        >>> labels = va.Labels("ids", {0: "background", 1: "class 1", 2: "class 2"})
        >>> labels.renamed({1: "road"}).remapped({2: 1}).classes
        {0: 'background', 1: 'road'}
    """

    value_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)
    # The `roles` under which a Dataset gave these labels. Under others, the classes may be another mask's.
    _former_roles: Mapping[str, Role] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(type(id_) is int and abs(id_) < 2**63 for id_ in (*self._ids, *self.remap)):
            raise InputError("Class ids must be whole numbers that fit in int64.")
        if unlisted := set(self.names.values()) - set(self._ids):
            raise InputError(f"Names map to ids with no class: {format_list(sorted(unlisted))}. Name them.")
        for dtype, (black, white) in self.value_ranges.items():
            if not 0 < abs(white - black) < math.inf:
                raise InputError(f"The value range of {dtype} must be two different, finite numbers.")
        for group, role in self.roles.items():
            if not isinstance(role, str) or role not in ROLE_NAMES:
                choices = format_list(ROLE_NAMES, len(ROLE_NAMES))
                raise InputError(f"The role of {group} must be one of {choices}, not {role!r}.")

    def renamed(self, names: Mapping[int, str]) -> Self:
        """Renames classes. `names` maps ids to new names, and an id that is not yet a class becomes one."""
        added = [id_ for id_ in names if id_ not in self._ids]
        if self.kind != "none" and (remapped := [id_ for id_ in added if id_ in self.remap]):
            raise InputError(f"The stored value {remapped[0]} is already remapped. Choose another id.")
        return replace(self, classes={**self.classes, **names})

    def remapped(self, changes: Mapping[int, int]) -> Self:
        """Renumbers or merges classes. `changes` maps old ids to new ones, which may be the ignore id."""
        if unknown := set(changes) - set(self._ids):
            raise InputError(
                f"There is no class {format_list(sorted(unknown))}. Choose from {format_list(self._ids)}."
            )
        new = {id_: changes.get(id_, id_) for id_ in self._ids}
        # Of merged classes, the one that keeps its id keeps its name.
        names = {new[id_]: name for id_, name in reversed(list(self.classes.items()))}
        names |= {id_: name for id_, name in self.classes.items() if new[id_] == id_}
        ignore = None if self.ignore is None or new[self.ignore] in self.classes else new[self.ignore]
        if self.ignore is not None and ignore is None:
            names.setdefault(new[self.ignore], f"class {new[self.ignore]}")
        order = dict.fromkeys([*(new[id_] for id_ in self.classes), *names])
        if list(self.classes) == sorted(self.classes):
            order = dict.fromkeys(sorted(order))
        numbers = self.remap if self._is_colour_coded or self.kind == "none" else self._value_to_id()
        return replace(
            self,
            classes={id_: names[id_] for id_ in order if id_ != ignore},
            ignore=ignore,
            colors={colour: new[id_] for colour, id_ in self.colors.items()},
            remap={number: new[id_] for number, id_ in numbers.items()},
            names={name: new[id_] for name, id_ in self.names.items()},
        )

    def ignoring(self, id_: int | None, /) -> Self:
        """Makes `id_` the ignore id, or sets none for None. The former ignore id becomes a class."""
        classes = dict(self.classes)
        if self.ignore is not None:
            classes[self.ignore] = f"class {self.ignore}"
        return replace(self, classes={key: name for key, name in classes.items() if key != id_}, ignore=id_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a JSON labels file to `path`, atomically. `open_dataset(labels=)` and `--labels` read it."""
        write_atomically(path, encode_labels(self))


Labels.__init__.__annotations__.clear()  # help() would print them all on one very long line


def encode_labels(labels: Labels) -> bytes:
    """Encodes a labels file with one class, colour or remapping per line, for easy editing and diffing."""
    document = {
        "format": FILE_FORMAT,
        "version": FILE_VERSION if labels.roles else 1,  # so that older releases read what they can
        "kind": labels.kind,
        # A list, because tools that sort an object's keys would change the order of the planes.
        "classes": [{"id": id_, "name": name} for id_, name in labels.classes.items()],
        "ignore": labels.ignore,
        "colors": {f"#{bytes(colour).hex()}": id_ for colour, id_ in labels.colors.items()},
        "remap": {str(number): id_ for number, id_ in labels.remap.items()},
        "names": dict(labels.names),
        "damage": labels.damage,
        "value_ranges": dict(labels.value_ranges),
        **({"roles": dict(labels.roles)} if labels.roles else {}),
    }
    fields = ",\n".join(f'  "{key}": {_format_json(value)}' for key, value in document.items())
    return f"{{\n{fields}\n}}\n".encode(errors="backslashreplace")  # a folder's name may not be Unicode


def _format_json(value: object) -> str:
    """JSON with each item of a list or object on a separate line."""
    if not value or not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, list):
        rows = [json.dumps(row, ensure_ascii=False) for row in value]
    else:
        rows = [json.dumps({key: item}, ensure_ascii=False)[1:-1] for key, item in value.items()]
    start, end = ("[", "]") if isinstance(value, list) else ("{", "}")
    return f"{start}\n    " + ",\n    ".join(rows) + f"\n  {end}"
