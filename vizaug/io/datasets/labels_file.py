"""The labels file. Every version that was ever written must keep opening with the same meaning."""

import json
import re
import reprlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from vizaug.core.errors import InputError
from vizaug.core.text import closest_match, format_list
from vizaug.io.annotations.parsing import read_text
from vizaug.io.datasets.labels import FILE_FORMAT, FILE_VERSION, Labels
from vizaug.io.masks.raw_mask import Colour
from vizaug.io.source import File, file_path, prefix_errors

# A file of this name inside a data set is used without being asked for.
LABELS_FILE_NAME = "vizaug-labels.json"
_KEYS = (
    "format", "version", "kind", "classes", "ignore", "colors", "remap", "names", "damage", "value_ranges",
)  # fmt: skip
_DTYPES = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
_DTYPES.remove("float8")

K = TypeVar("K")
V = TypeVar("V")


def read_labels(file: File) -> Labels:
    """Reads what `Labels.save` wrote.

    Raises:
        InputError: The file is damaged, contradicts itself, or comes from a newer vizaug.
    """
    with prefix_errors(file_path(file)):
        text = read_text(file)
        try:
            document = json.loads(text, object_pairs_hook=lambda pairs: _unique(pairs, "The key"))
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"A labels file is JSON, and this is not ({error}). Mend it.") from None
        if not isinstance(document, dict) or document.get("format") != FILE_FORMAT:
            raise InputError(
                f'This is not a labels file: it lacks "format": "{FILE_FORMAT}". Class lists and annotation '
                "files go inside the data set's folder."
            )
        version = _whole(document.get("version"), "`version`")
        if version > FILE_VERSION:
            raise InputError(
                f"This labels file is version {version}, from a newer vizaug; this one reads up to version "
                f"{FILE_VERSION}. Upgrade vizaug."
            )
        if version < 1:
            raise InputError(f"There is no version {version} of the labels file. Versions start at 1.")
        return _version_1(document)


def _version_1(document: dict[str, Any]) -> Labels:
    for key in document.keys() - set(_KEYS):
        close = closest_match(key, _KEYS)
        way_out = f"Did you mean `{close}`?" if close else f"The keys are {format_list(_KEYS, len(_KEYS))}."
        raise InputError(f"It has an unknown key, {reprlib.repr(key)}. {way_out}")
    if document.get("damage") not in (None, "smoothed", "noisy"):
        raise _wrong("`damage`", 'null, "smoothed" or "noisy"', document["damage"])
    if not isinstance(document.get("kind"), str):
        raise _wrong("`kind`", 'a name such as "ids" or "color"', document.get("kind"))
    if not isinstance(document.get("classes"), list):
        raise _wrong("`classes`", 'a list such as [{"id": 0, "name": "sky"}]', document.get("classes"))
    ignore = document.get("ignore")
    return Labels(
        document["kind"],
        _unique(map(_class, document["classes"]), "The class id"),
        ignore=None if ignore is None else _whole(ignore, "`ignore`"),
        colors=_table(document, "colors", _colour, _whole),
        remap=_table(document, "remap", _number, _whole),
        names=_table(document, "names", str, _whole),
        damage=document.get("damage"),
        value_ranges=_table(document, "value_ranges", _dtype, _range),
    )


def _table(
    document: dict[str, Any], name: str, key: Callable[[str], K], value: Callable[[Any, str], V]
) -> dict[K, V]:
    table = {} if document.get(name) is None else document[name]
    if not isinstance(table, dict):
        raise _wrong(f"`{name}`", "an object in braces", table)
    pairs = ((key(text), value(item, f"In `{name}`, {reprlib.repr(text)}")) for text, item in table.items())
    return _unique(pairs, f"In `{name}`, the key")


def _class(row: object) -> tuple[int, str]:
    if not isinstance(row, dict) or row.keys() != {"id", "name"} or not isinstance(row["name"], str):
        raise _wrong("A class", 'written as {"id": 0, "name": "sky"}', row)
    return _whole(row["id"], "A class's id"), row["name"]


def _colour(text: str) -> Colour:
    if not re.fullmatch(r"#([0-9a-fA-F]{2}){3,4}", text):
        raise _wrong("A key of `colors`", "#rrggbb or #rrggbbaa", text)
    colour = tuple(bytes.fromhex(text[1:]))
    return colour[:3] if colour[3:] == (255,) else colour


def _number(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise _wrong("A key of `remap`", "a whole number", text)
    return int(text)


def _dtype(text: str) -> str:
    if text not in _DTYPES:
        raise _wrong("A key of `value_ranges`", "a dtype such as uint16 or float32", text)
    return text


def _whole(value: Any, what: str) -> int:
    if type(value) is not int and not (type(value) is float and value.is_integer() and abs(value) < 2**53):
        raise _wrong(what, "a whole number", value)
    return int(value)


def _range(value: Any, what: str) -> tuple[float, float]:
    is_pair = isinstance(value, list) and len(value) == 2
    if not is_pair or not all(type(level) in (int, float) and abs(level) <= 1.79e308 for level in value):
        raise _wrong(what, "two numbers, [black, white]", value)
    return float(value[0]), float(value[1])


def _unique(pairs: Iterable[tuple[K, V]], what: str) -> dict[K, V]:
    table: dict[K, V] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"{what} {reprlib.repr(key)} occurs twice. Delete one.")
        table[key] = value
    return table


def _wrong(what: str, expected: str, value: object) -> InputError:
    found = "missing" if value is None else reprlib.repr(value)
    return InputError(f"{what} must be {expected}, but is {found}.")
