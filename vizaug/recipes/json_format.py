"""The recipe format: JSON that names registered steps and their arguments, and cannot run other code."""

import json
import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import vizaug.transforms  # noqa: F401  # registers the names that a recipe may use
from vizaug.core.errors import InputError
from vizaug.core.text import closest_match
from vizaug.io.source import File, file_path, open_file, prefix_errors
from vizaug.io.writing import write_atomically
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.nesting import children, remove_steps
from vizaug.pipeline.registry import registered_transforms
from vizaug.pipeline.transform import Transform

FORMAT = "vizaug recipe"
VERSION = 1
_MAX_BYTES = 2**20
_MAX_DEPTH = 16


class StoredRecipe(NamedTuple):
    """All of a recipe's steps, and the paths of those that are switched off."""

    pipeline: Compose
    off: frozenset[str] = frozenset()


def load_recipe(path: File) -> Compose:
    """Reads a recipe file that `Transform.save` or the app wrote.

    With the same seed and device it gives exactly the output of the saved pipeline. Loading imports no code,
    so import a plugin before loading a recipe that names its steps.

    Args:
        path: The JSON file, of at most 1 MB.

    Returns:
        The pipeline, without the steps that are switched off.

    Example:
        >>> va.Compose([va.Resize(32)]).save("recipe.json")
        >>> va.load_recipe("recipe.json")(torch.rand(3, 64, 64)).shape
        torch.Size([3, 32, 32])
    """
    return remove_steps(*read_recipe(path))


def save_recipe(step: Transform, path: str | os.PathLike[str]) -> None:
    """Writes a recipe file. If this fails, an existing file is left unchanged."""
    write_atomically(path, encode_recipe(step).encode())


def read_recipe(file: File) -> StoredRecipe:
    with prefix_errors(file_path(file)), open_file(file) as stream:
        return decode_recipe(stream.read(_MAX_BYTES + 1))


def encode_recipe(step: Transform, off: Collection[str] = ()) -> str:
    """JSON with one step on each line. Arguments at their defaults are left out."""
    pipeline = step if type(step) is Compose else Compose([step])
    return _format_json({"format": FORMAT, "version": VERSION} | _encode_step(pipeline, off, ""), "") + "\n"


def decode_recipe(data: bytes | str) -> StoredRecipe:
    if len(data) > _MAX_BYTES:
        raise InputError("It is over 1 MB, too large for a recipe. Check that it is the right file.")
    try:
        root = json.loads(data, object_pairs_hook=_dict_without_duplicates)
    except json.JSONDecodeError as error:
        raise InputError(
            f"It is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from None
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise InputError("It is not JSON text that can be read. Save it as UTF-8.") from None
    if not isinstance(root, dict) or root.pop("format", None) != FORMAT:
        raise InputError(f'It is not a recipe: those are JSON objects with "format": "{FORMAT}".')
    version = root.pop("version", None)
    if isinstance(version, float) and version.is_integer():  # JSON has one kind of number
        version = int(version)
    if type(version) is not int or version < 1:
        raise InputError(f'Its "version" must be a whole number such as {VERSION}, not {version!r}.')
    if version > VERSION:
        raise InputError(
            f"It is a version {version} recipe, but this vizaug reads only up to {VERSION}. Upgrade vizaug."
        )
    _check_fields(root, ("key", "arguments", "steps"), "the top level")
    pipeline, off = _decode_step(root | {"step": "Compose"}, "")
    assert isinstance(pipeline, Compose)
    return StoredRecipe(pipeline, frozenset(off))


def _encode_step(step: Transform, off: Collection[str], prefix: str) -> dict[str, Any]:
    spec = registered_transforms().get(type(step).__name__)
    if spec is None or spec.cls is not type(step) or step._has_side_effects:
        raise InputError(
            f"{prefix.rstrip('/')} cannot be in a recipe. Decorate a class of your own with "
            "`@vizaug.plugins.transform`; add functions and ToFile in code, after loading."
        )
    values = ((arg, getattr(step, arg.name)) for arg in spec.arguments if arg.name != "transforms")
    arguments = {arg.name: value for arg, value in values if value != arg.default}
    fields: dict[str, Any] = {
        name: value for name, value in (("key", step.key), ("arguments", arguments)) if value
    }
    if (inner := children(step)) is not None:
        fields["steps"] = [
            {"step": type(child).__name__}
            | ({"off": True} if f"{prefix}{child.key}" in off else {})
            | _encode_step(child, off, f"{prefix}{child.key}/")
            for child in inner
        ]
    return fields


def _format_json(fields: dict[str, Any], indent: str) -> str:
    try:
        head = json.dumps(
            {name: value for name, value in fields.items() if name != "steps"}, ensure_ascii=False
        )
    except TypeError as error:
        raise InputError(f"{fields.get('key')} has an argument that JSON cannot hold: {error}.") from None
    if "steps" not in fields:
        return indent + head
    steps = ",".join(f"\n{_format_json(child, indent + '  ')}" for child in fields["steps"])
    return f'{indent}{head[:-1]}, "steps": [{steps}\n{indent}]}}'


def _decode_step(fields: object, number: str) -> tuple[Transform, list[str]]:
    """A step, and the paths within it that are switched off. `number`, such as "2.1", is for messages."""
    place = f"step {number}" if number else "the top level"
    if not isinstance(fields, dict) or not isinstance(name := fields.get("step"), str):
        raise InputError(f'In {place}: a step is an object such as {{"step": "RandomFlip"}}.')
    _check_fields(fields, ("step", "key", "off", "arguments", "steps"), place)
    known = {
        name: spec.cls for name, spec in registered_transforms().items() if not spec.cls._has_side_effects
    }
    if name in registered_transforms() and name not in known:
        raise InputError(f"In {place}: {name} writes files, which a recipe may not do. Take it out.")
    if name not in known:
        hint = _suggestion(name, known) or "If it is a plugin's, load that plugin first."
        raise InputError(f"In {place}: there is no step {name!r}. {hint}")
    for field, kind, example in (("arguments", dict, "{}"), ("steps", list, "[]"), ("off", bool, "true")):
        if not isinstance(fields.get(field, kind()), kind):
            raise InputError(f'In {place}: "{field}" must look like {example}.')
    if number.count(".") >= _MAX_DEPTH:
        raise InputError(f"In {place}: steps are nested more than {_MAX_DEPTH} deep.")

    arguments = dict(fields.get("arguments", {}))
    if private := [argument for argument in arguments if argument.startswith("_")]:
        raise InputError(f"In {place}: {name} has no argument {private[0]!r}.")
    if "key" in fields:
        arguments["key"] = fields["key"]
    entries = fields.get("steps", ())
    inner = [
        _decode_step(entry, f"{number}.{count}".lstrip(".")) for count, entry in enumerate(entries, start=1)
    ]
    if "steps" in fields:
        arguments["transforms"] = [child for child, _ in inner]
    try:
        step = known[name](**arguments)
    except InputError as error:
        raise InputError(f"In {place}: {error}".replace("`transforms`", '"steps"')) from None
    off = []
    for entry, child, (_, within) in zip(entries, children(step) or (), inner, strict=True):
        off += [str(child.key)] * entry.get("off", False) + [f"{child.key}/{path}" for path in within]
    return step, off


def _check_fields(fields: dict[str, Any], allowed: tuple[str, ...], place: str) -> None:
    for field in fields:
        if field not in allowed:
            hint = _suggestion(field, allowed) or 'An argument goes inside "arguments".'
            raise InputError(f"In {place}: there is no field {field!r}. {hint}")


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = closest_match(name, known)
    return f"Did you mean {close!r}?" if close else ""


def _dict_without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"{name!r} stands twice in one object. Keep the one that you mean.")
        fields[name] = value
    return fields
