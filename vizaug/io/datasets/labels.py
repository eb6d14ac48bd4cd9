"""What a data set's labels and values mean, and the corrections that a user can make."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.masks import LabelScheme
from vizaug.io.writing import write_atomically

FILE_FORMAT = "vizaug-labels"
FILE_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Labels(LabelScheme):
    """Settled once for a data set. Correct it with the methods below, and pass it as `labels=`.

    Attributes:
        kind: How mask files store classes: "ids", "binary", "palette", "color" or "hisdb"; else "none".
        classes: Id to name, without the ignore id. Its order is that of the one-hot planes.
        ignore: The id that belongs to no class.
        colors: A mask's colour, as (R, G, B) or (R, G, B, A), to its id.
        remap: A mask's stored number, or YOLO's class number, to its id.
        names: What annotation files or folders call a class, to its id.
        value_ranges: A dtype's name to the values of black and white in pictures of that dtype.
        damage: "smoothed" or "noisy" lets values between the classes join the nearest.
        doubt: Why the user should check this reading. It is not saved.
    """

    names: Mapping[str, int] = field(default_factory=dict)
    value_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(type(id_) is int and abs(id_) < 2**63 for id_ in (*self._ids, *self.remap)):
            raise InputError("Class ids must be whole numbers that fit in int64.")
        if unlisted := set(self.names.values()) - set(self._ids):
            raise InputError(f"Names map to ids with no class: {format_list(sorted(unlisted))}. Name them.")
        for dtype, (black, white) in self.value_ranges.items():
            if not 0 < abs(white - black) < math.inf:
                raise InputError(f"The value range of {dtype} must be two different, finite numbers.")

    def renamed(self, names: Mapping[int, str]) -> Self:
        """With new names for some ids. An id that is not yet a class becomes one."""
        added = [id_ for id_ in names if id_ not in self._ids]
        if self.kind != "none" and (taken := [id_ for id_ in added if id_ in self.remap]):
            raise InputError(f"The stored value {taken[0]} is already remapped. Choose another id.")
        return replace(self, classes={**self.classes, **names})

    def remapped(self, changes: Mapping[int, int]) -> Self:
        """With some ids changed. Classes that come to share an id merge, and the ignore id takes any."""
        if unknown := set(changes) - set(self._ids):
            raise InputError(
                f"There is no class {format_list(sorted(unknown))}. Choose from {format_list(self._ids)}."
            )
        new = {id_: changes.get(id_, id_) for id_ in self._ids}
        # A class that stays where it is keeps its name.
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
        """With another ignore id, or none. The former one becomes a class."""
        classes = dict(self.classes)
        if self.ignore is not None:
            classes[self.ignore] = f"class {self.ignore}"
        return replace(self, classes={key: name for key, name in classes.items() if key != id_}, ignore=id_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `open_dataset(labels=)` and `--labels` take, whole or not at all."""
        write_atomically(path, encode_labels(self))


def encode_labels(labels: Labels) -> bytes:
    """One class, colour or remapping a line, so that it is easy to edit and to compare."""
    document = {
        "format": FILE_FORMAT,
        "version": FILE_VERSION,
        "kind": labels.kind,
        # A list, because tools that sort an object's keys would change the order of the planes.
        "classes": [{"id": id_, "name": name} for id_, name in labels.classes.items()],
        "ignore": labels.ignore,
        "colors": {f"#{bytes(colour).hex()}": id_ for colour, id_ in labels.colors.items()},
        "remap": {str(number): id_ for number, id_ in labels.remap.items()},
        "names": dict(labels.names),
        "damage": labels.damage,
        "value_ranges": dict(labels.value_ranges),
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
