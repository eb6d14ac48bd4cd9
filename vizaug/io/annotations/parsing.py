"""Parses the text, JSON and single values of annotation files, raising InputError for bad ones."""

import json
import math
import re
import reprlib
from typing import Any
from unicodedata import normalize
from xml.etree.ElementTree import Element, ParseError

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.source import File, open_file
from vizaug.labels.rasterise import Size

Id = int | float | str
MAX_ID = 2**29  # so that ids fit in int32 after they are shifted

# A whole string, which is kept, or one of the constants that Python's json writes and JSON does not allow.
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')


def read_bytes(file: File) -> bytes:
    with open_file(file) as stream:
        check_allocation(stream.seek(0, 2), "The file")
        stream.seek(0)
        return stream.read()


def read_text(file: File) -> str:
    return decode_text(read_bytes(file))


def decode_text(data: bytes, errors: str = "strict") -> str:
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not UTF-8 text. Save the file as UTF-8.") from None


def to_utf8(data: bytes, errors: str = "strict") -> bytes:
    """Converts text to UTF-8 without a byte-order mark. Text that is so already is not copied."""
    return data if json.detect_encoding(data) == "utf-8" else decode_text(data, errors).encode()


def split_json_fields(data: bytes) -> dict[str, msgspec.Raw]:
    """Splits a JSON object into undecoded fields, to save memory."""
    return dict(parse_json(data, dict[str, msgspec.Raw]))


def parse_json(data: bytes, kind: Any) -> Any:
    """Parses a whole file as the type `kind`. NaN and Infinity become null."""
    strict = to_utf8(data)
    if b"NaN" in strict or b"Infinity" in strict:
        strict = _STRING_OR_NAN.sub(lambda match: match[1] or b"null", strict)
    try:
        return msgspec.json.decode(strict, type=kind)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        reason = _locate_syntax_error(decode_text(data)) or str(error)
        raise InputError(f"It is not valid JSON ({reason[:200]}). Mend it, or export it again.") from None


def _locate_syntax_error(text: str) -> str:
    """The standard library's message, which gives a line and column where msgspec gives a byte offset."""
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


def decode_json(raw: msgspec.Raw | None, what: str, kind: Any = Any) -> Any:
    """Decodes one field as the type `kind`. A missing field counts as null."""
    try:
        return msgspec.json.decode(raw or b"null", type=kind)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{what} is malformed ({error}). Mend it, or export the file again.") from None


def parse_xml(data: bytes) -> Element:
    """Returns the root, with all tags in lower case and without namespaces."""
    try:
        root: Element = ElementTree.fromstring(data.lstrip() if data.lstrip().startswith(b"<?") else data)
    except DefusedXmlException:
        raise InputError("It declares XML entities, which are never expanded. Write them out.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"It is not valid XML ({error}). Mend it, and save it as UTF-8.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def split_row(line: str) -> list[str]:
    """The values of a line of text, without its comment."""
    row = line.partition("#")[0].strip()
    # In a row with spaces or semicolons, a comma is a decimal comma. Otherwise it is the separator.
    return re.split(r",?[\s;]+" if re.search(r"[\s;]", row) else ",", row.rstrip(",;")) if row else []


def parse_id(value: Id | None) -> Id | None:
    """Normalises an id, since files mix 7, 7.0 and "7"."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 30 and str(int(value)) == value:
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def parse_float(value: object, what: str) -> float:
    """Accepts a number, or text with a decimal point or comma."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if isinstance(value, bool) or not abs(result) < 1e12:
        raise InputError(f"{what} must be a number, not {reprlib.repr(value)}.")
    return result


def parse_int(value: object, what: str, low: int, high: int = MAX_ID) -> int:
    result = value if type(value) is int else parse_float(value, what)
    if result % 1 or not low <= result <= high:
        raise InputError(f"{what} must be a whole number from {low} to {high:,}, not {reprlib.repr(value)}.")
    return int(result)


def parse_bool(value: object, what: str) -> bool:
    """Accepts a number, text or a boolean. A missing value is False."""
    text = str(value).strip().casefold()
    if text in ("true", "yes"):
        return True
    if text in ("false", "no", "", "none", "unspecified"):
        return False
    return parse_float(value, what) != 0


def parse_size(height: object, width: object) -> Size | None:
    """Returns None for a missing size, or for the 0 or -1 of tools that did not open the image."""
    if height in (None, "") or width in (None, ""):
        return None
    size = parse_int(height, "The picture's height", -1), parse_int(width, "The picture's width", -1)
    return size if min(size) > 0 else None


def parse_class_name(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise InputError(f"A class needs a name, not {reprlib.repr(value)}.")
    return normalize("NFC", str(value).strip())


def parse_image_name(value: object) -> str:
    return value.strip().replace("\\", "/") if isinstance(value, str) else ""
