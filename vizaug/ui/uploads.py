"""Uploaded files as a data set, and the labels that join it afterwards."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from vizaug.core.limits import UPLOAD_BYTES
from vizaug.io.datasets import open_dataset
from vizaug.io.datasets.roles import extension_of, is_named_as_mask
from vizaug.io.pairing import pair_names, stem_of
from vizaug.io.scenes import read_scene
from vizaug.io.source import file_path
from vizaug.io.spool import SpooledFile
from vizaug.ui.sources import Source, own_source

_TEXTS = {"json", "xml", "txt", "yaml", "yml", "names", "csv"}
_MASKS = "masks/"  # a browser sends no folders, and a mask often has its picture's name


def upload_limit_mib() -> int:
    """Streamlit counts in whole MiB. The readers then hold the limit to the byte."""
    return math.ceil(UPLOAD_BYTES.value / 2**20)


def size_of(files: Iterable[SpooledFile]) -> int:
    return sum(file.size for file in files)


def is_one_mask(file: SpooledFile) -> bool:
    """As opposed to a zip, an annotation file or a class list, which joins an upload as a whole."""
    return extension_of(file.name) not in (*_TEXTS, "zip")


def are_labels_for(files: Sequence[SpooledFile], sources: Iterable[Source]) -> bool:
    """Whether files that were dropped as pictures are only labels, for pictures that came or will come."""
    masks = [file for file in files if extension_of(file.name) not in _TEXTS]
    if not all(is_one_mask(mask) and is_named_as_mask(mask.name) for mask in masks):
        return False
    return not masks or any(partners(source, masks) for source in sources)


def open_upload(files: Sequence[SpooledFile]) -> Source:
    data = open_dataset(files)
    first = files[0].name if len(files) == 1 else data.names[0]
    title = f"{first} and {len(data) - 1:,} more" if files[1:] and len(data) > 1 else first
    return own_source(title, data, {file.name: file for file in files})


def partners(source: Source, masks: Sequence[SpooledFile]) -> dict[int, SpooledFile]:
    """The masks that fit a sample's name, by its index."""
    pairs = pair_names(source.found.names, [mask.name for mask in masks]) if masks else {}
    return {index: masks[mask] for index, mask in pairs.items()}


def check_mask(source: Source, index: int, mask: SpooledFile) -> None:
    """A data set would leave the picture out together with a bad mask. Here it should stay."""
    read_scene(source.found._files(index)["image"], mask)


def with_labels(source: Source, masks: Mapping[int, SpooledFile], others: Sequence[SpooledFile]) -> Source:
    """The upload opened again. Each mask takes the place of its sample's earlier one."""
    files = dict(source.files)
    for file in others:
        name = _MASKS + file.name if extension_of(file.name) == "zip" else file.name
        files[name] = replace(file, name=name)
    for index in masks:
        for old in source.found._files(index)["mask"]:
            files.pop(file_path(old), None)
    for index, mask in masks.items():
        picture = source.found.names[index]
        fits = pair_names([picture], [mask.name])
        name = _MASKS + (mask.name if fits else f"{stem_of(picture)}.{mask.name.rpartition('.')[2]}")
        files[name] = replace(mask, name=name)
    data = open_dataset(files.values())
    joined = own_source(source.title, data, files)
    # The user's corrections stay, unless they were made before there were mask files to describe.
    if source.corrected is not None and (source.data.labels.kind == "none") == (data.labels.kind == "none"):
        joined.corrected = joined.found.with_labels(source.data.labels)
    shown = source.index if source.index in masks or not masks else min(masks)
    if (name := source.found.names[shown]) in data.names:
        joined.index = data.names.index(name)
    return joined
