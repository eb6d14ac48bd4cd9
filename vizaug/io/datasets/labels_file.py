"""Reads the labels file. Files of every released version must keep opening with the same meaning."""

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

# A file of this name inside a data set is used automatically.
LABELS_FILE_NAME = "vizaug-labels.json"
_KEYS = (
    "format", "version", "kind", "classes", "ignore", "colors", "remap", "names", "damage", "value_ranges",
    "roles",
)  # fmt: skip
_DTYPES = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
_DTYPES.remove("float8")

K = TypeVar("K")
V = TypeVar("V")


def read_labels(file: File) -> Labels:
    """Reads what `Labels.save` wrote. A damaged, inconsistent or newer file raises InputError."""
    with prefix_errors(file_path(file)):
        text = read_text(file)
        try:
            document = json.loads(text, object_pairs_hook=lambda pairs: _unique_dict(pairs, "The key"))
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"A labels file is JSON, and this is not ({error}). Mend it.") from None
        if not isinstance(document, dict) or document.get("format") != FILE_FORMAT:
            raise InputError(
                f'This is not a labels file: it lacks "format": "{FILE_FORMAT}". Class lists and annotation '
                "files go inside the data set's folder."
            )
        version = _parse_int(document.get("version"), "`version`")
        if version > FILE_VERSION:
            raise InputError(
                f"This labels file is version {version}, from a newer vizaug; this one reads up to version "
                f"{FILE_VERSION}. Upgrade vizaug."
            )
        if version < 1:
            raise InputError(f"There is no version {version} of the labels file. Versions start at 1.")
        return _parse_document(document)


def _parse_document(document: dict[str, Any]) -> Labels:
    for key in document.keys() - set(_KEYS):
        match = closest_match(key, _KEYS)
        hint = f"Did you mean `{match}`?" if match else f"The keys are {format_list(_KEYS, len(_KEYS))}."
        raise InputError(f"It has an unknown key, {reprlib.repr(key)}. {hint}")
    if document.get("damage") not in (None, "smoothed", "noisy"):
        raise _value_error("`damage`", 'null, "smoothed" or "noisy"', document["damage"])
    if not isinstance(document.get("kind"), str):
        raise _value_error("`kind`", 'a name such as "ids" or "color"', document.get("kind"))
    if not isinstance(document.get("classes"), list):
        raise _value_error("`classes`", 'a list such as [{"id": 0, "name": "sky"}]', document.get("classes"))
    ignore = document.get("ignore")
    return Labels(
        document["kind"],
        _unique_dict(map(_parse_class, document["classes"]), "The class id"),
        ignore=None if ignore is None else _parse_int(ignore, "`ignore`"),
        colors=_parse_table(document, "colors", _parse_colour, _parse_int),
        remap=_parse_table(document, "remap", _parse_number, _parse_int),
        names=_parse_table(document, "names", str, _parse_int),
        damage=document.get("damage"),
        value_ranges=_parse_table(document, "value_ranges", _parse_dtype, _parse_range),
        roles=_parse_table(document, "roles", str, lambda role, _: role),
    )


def _parse_table(
    document: dict[str, Any], name: str, parse_key: Callable[[str], K], parse_value: Callable[[Any, str], V]
) -> dict[K, V]:
    table = {} if document.get(name) is None else document[name]
    if not isinstance(table, dict):
        raise _value_error(f"`{name}`", "an object in braces", table)
    pairs = ((parse_key(key), parse_value(table[key], f"In `{name}`, {reprlib.repr(key)}")) for key in table)
    return _unique_dict(pairs, f"In `{name}`, the key")


def _parse_class(row: object) -> tuple[int, str]:
    if not isinstance(row, dict) or row.keys() != {"id", "name"} or not isinstance(row["name"], str):
        raise _value_error("A class", 'written as {"id": 0, "name": "sky"}', row)
    return _parse_int(row["id"], "A class's id"), row["name"]


def _parse_colour(text: str) -> Colour:
    if not re.fullmatch(r"#([0-9a-fA-F]{2}){3,4}", text):
        raise _value_error("A key of `colors`", "#rrggbb or #rrggbbaa", text)
    colour = tuple(bytes.fromhex(text[1:]))
    return colour[:3] if colour[3:] == (255,) else colour


def _parse_number(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise _value_error("A key of `remap`", "a whole number", text)
    return int(text)


def _parse_dtype(text: str) -> str:
    if text not in _DTYPES:
        raise _value_error("A key of `value_ranges`", "a dtype such as uint16 or float32", text)
    return text


def _parse_int(value: Any, what: str) -> int:
    if type(value) is not int and not (type(value) is float and value.is_integer() and abs(value) < 2**53):
        raise _value_error(what, "a whole number", value)
    return int(value)


def _parse_range(value: Any, what: str) -> tuple[float, float]:
    is_pair = isinstance(value, list) and len(value) == 2
    if not is_pair or not all(type(level) in (int, float) and abs(level) <= 1.79e308 for level in value):
        raise _value_error(what, "two numbers, [black, white]", value)
    return float(value[0]), float(value[1])


def _unique_dict(pairs: Iterable[tuple[K, V]], what: str) -> dict[K, V]:
    table: dict[K, V] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"{what} {reprlib.repr(key)} occurs twice. Delete one.")
        table[key] = value
    return table


def _value_error(what: str, expected: str, value: object) -> InputError:
    actual = "missing" if value is None else reprlib.repr(value)
    return InputError(f"{what} must be {expected}, but is {actual}.")
