"""The progress files: for each source, what it was when it was read and what was written for it."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict, TypeVar

import msgspec

from vizaug.core.extra import ExtraKind
from vizaug.io.datasets.unfinished import STATE_FOLDER, VERSION_1_PROGRESS

_RECORDS_FOLDER = f"{STATE_FOLDER}/sources"

T = TypeVar("T")


class OutputEntry(TypedDict):
    """One written sample, as the manifest and the annotation files need it."""

    source: str
    split: str
    image: str
    ignore: int | None
    channels: NotRequired[int]
    rescaled: NotRequired[bool]  # set for floats: whether the recipe changed their value range
    task: NotRequired[str]  # as in a YOLO set's data.yaml
    extras: NotRequired[dict[str, ExtraKind]]  # by folder
    seed: NotRequired[int]
    partners: NotRequired[list[str]]
    label: NotRequired[int | list[float]]
    mask: NotRequired[str]
    unlisted: NotRequired[list[int]]
    size: NotRequired[list[int]]
    objects: NotRequired[list[dict[str, Any]]]


class ProgressRecord(msgspec.Struct):
    """What was read and written for one source. A skipped source has no outputs.

    Attributes:
        picture: The checksum of the source's picture.
        inputs: The checksum of everything that its outputs depend on.
        files: Each written file's path in the output folder, to its checksum.
    """

    source: str
    picture: str
    inputs: str
    files: dict[str, str]
    outputs: list[OutputEntry]

    def encode(self) -> bytes:
        return json.dumps(msgspec.structs.asdict(self)).encode()


def checksum(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def record_path(source: str) -> str:
    return f"{_RECORDS_FOLDER}/{checksum(source.encode(errors='backslashreplace'))[:32]}.json"


def read_records(root: Path) -> dict[str, ProgressRecord]:
    """By source. A damaged file is left out, so its source is done again."""
    records = (read_json(path, ProgressRecord) for path in sorted((root / _RECORDS_FOLDER).glob("*.json")))
    return {record.source: record for record in records if record is not None}


def read_v1_progress(root: Path, names: Sequence[str]) -> dict[str, list[OutputEntry]]:
    """Each source's outputs, from progress files of the first format, which has no checksums.

    A file is named by its source's index in `names`. If it is damaged, that source's list is empty.
    """
    outputs_by_source: dict[str, list[OutputEntry]] = {}
    for path in sorted((root / VERSION_1_PROGRESS).glob("*.json")):
        if outputs := read_json(path, list[OutputEntry]):
            outputs_by_source[outputs[0]["source"]] = outputs
        elif path.stem.isdecimal() and int(path.stem) < len(names):
            outputs_by_source.setdefault(names[int(path.stem)], [])
    return outputs_by_source


def read_json(path: Path, kind: type[T]) -> T | None:
    """None if the file is missing or damaged."""
    try:
        # msgspec's own parser refuses file names that are not Unicode.
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (FileNotFoundError, ValueError, RecursionError, msgspec.ValidationError):
        return None
