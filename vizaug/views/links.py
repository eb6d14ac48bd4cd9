"""Encodes the app's state as a URL query: `?v=1&seed=26&sample=chart&recipe=eJy…`. Old links must open."""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from vizaug.core.errors import InputError
from vizaug.io.bundled import bundled_samples
from vizaug.recipes.json_format import StoredRecipe, decode_recipe, encode_recipe
from vizaug.views.controls.group import MAX_SEED

VERSION = 1
_MAX_QUERY_LENGTH = 7000  # proxies commonly refuse an address of over 8 kB
_MAX_RECIPE_BYTES = 2**16
_DAMAGED = "It is damaged or cut short. Copy it again."
_TOO_LARGE = "Its recipe is too large. Pass that on as a file."


class ShareLink(NamedTuple):
    """The state that a URL holds. A field that is None keeps the app's default."""

    seed: int | None = None
    sample: str | None = None
    recipe: StoredRecipe | None = None
    volume_seed: int | None = None
    volume_recipe: StoredRecipe | None = None
    lesson: str | None = None
    view: str | None = None  # "presenter" for a lesson on a projector
    guess: str | None = None  # "first" hides a lesson's results until a guess is made


def encode_link(link: ShareLink) -> str:
    """The URL's query, without its question mark."""
    parts = {name: part for name, part in link._asdict().items() if part is not None}
    recipes = {name: _pack_recipe(part) for name, part in parts.items() if name.endswith("recipe")}
    query = urlencode({"v": VERSION} | parts | recipes)
    if len(query) > _MAX_QUERY_LENGTH:
        raise InputError(_TOO_LARGE)
    return query


def decode_link(query: Mapping[str, str]) -> ShareLink:
    """Fields of other names are ignored: mail and chat programs add their own."""
    version, sample = query.get("v"), query.get("sample")
    if version is not None and _parse_int(version, "version", 1) > VERSION:
        raise InputError(
            f"It is a version {version} link, but this vizaug reads only up to {VERSION}. Upgrade vizaug."
        )
    if sample is not None and sample not in bundled_samples():
        raise InputError(
            f"There is no bundled sample {sample[:40]!r}. There are: {', '.join(bundled_samples())}."
        )
    seed, volume_seed = (
        _parse_int(query[name], name, 0) if name in query else None for name in ("seed", "volume_seed")
    )
    recipe, volume_recipe = (
        _unpack_recipe(query[name]) if name in query else None for name in ("recipe", "volume_recipe")
    )
    lesson_fields = map(query.get, ("lesson", "view", "guess"))
    return ShareLink(seed, sample, recipe, volume_seed, volume_recipe, *lesson_fields)


def _parse_int(text: str, name: str, minimum: int) -> int:
    if not re.fullmatch("[0-9]{1,16}", text) or not minimum <= int(text) <= MAX_SEED:
        raise InputError(f"Its {name} must be a whole number from {minimum} to {MAX_SEED}.")
    return int(text)


def _pack_recipe(recipe: StoredRecipe) -> str:
    """Compact JSON, compressed with zlib, whose checksum detects damage, in unpadded URL-safe base64."""
    text = json.dumps(json.loads(encode_recipe(*recipe)), separators=(",", ":")).encode()
    if len(text) > _MAX_RECIPE_BYTES:
        raise InputError(_TOO_LARGE)
    return base64.urlsafe_b64encode(zlib.compress(text, 9)).decode().rstrip("=")


def _unpack_recipe(packed: str) -> StoredRecipe:
    if len(packed) > _MAX_QUERY_LENGTH:
        raise InputError(_TOO_LARGE)
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(base64.urlsafe_b64decode(packed + "=="), _MAX_RECIPE_BYTES + 1)
    except (ValueError, zlib.error):
        raise InputError(_DAMAGED) from None
    if len(text) > _MAX_RECIPE_BYTES:
        raise InputError(_TOO_LARGE)
    if not inflater.eof:
        raise InputError(_DAMAGED)
    return decode_recipe(text)
