"""COCO panoptic: a PNG for each image holds segment ids, and the JSON file gives each segment's class."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np

from vizaug.core.errors import InputError, format_size
from vizaug.core.text import format_list
from vizaug.io.annotations.model import IGNORE, AnnotationFile, AnnotationShape, ClassKey, DecodeContext
from vizaug.io.annotations.parsing import Id, decode_json, parse_bool, parse_id, parse_int
from vizaug.io.decoding import read_raster
from vizaug.io.pairing import MASK_WORDS, common_prefix_length, folder_words
from vizaug.io.raster import NumpyArray
from vizaug.io.source import File, LazyFile, MemoryFile, absolute_path, file_name
from vizaug.labels.rasterise import Size, crop_mask

_ADVICE = "Keep the PNG files in a folder named like this file, and open or upload them together with it."


class _PanopticSegment(msgspec.Struct, gc=False):
    id: Id
    category_id: Id
    iscrowd: Any = 0


def parse_segments(raw: msgspec.Raw) -> list[_PanopticSegment]:
    return list(decode_json(raw, "`segments_info`", list[_PanopticSegment]))


def decode_segments(
    raw: msgspec.Raw,
    png_name: str,
    keys: Mapping[Any, ClassKey],
    stuff: frozenset[Id | None],
    context: DecodeContext,
    png: File | None = None,
) -> Iterator[AnnotationShape]:
    """Yields each segment, and then the void. `link_segment_files` supplies `png`."""
    if png is None:
        raise InputError(f"Its panoptic segments are in {png_name}, which is missing. {_ADVICE}")
    ids, segments = _read_segment_ids(png, context.size), parse_segments(raw)
    void = np.ones(context.size, bool)
    missing = []
    for segment in segments:
        pixels = ids == parse_int(segment.id, "A segment's id", 0, 2**32)
        void &= ~pixels
        outline, category = crop_mask(pixels), parse_id(segment.category_id)
        if outline.pixels.size:
            is_crowd = parse_bool(segment.iscrowd, "`iscrowd`")
            yield AnnotationShape(
                keys[category], outline=outline, is_crowd=is_crowd, is_stuff=category in stuff
            )
        else:
            missing.append(segment.id)
    if missing and len(missing) == len(segments):
        raise InputError(
            f"{file_name(png)} has none of the segment ids listed for it. Check that it is theirs."
        )
    if missing:
        context.warn(f"{file_name(png)} lacks the segments {format_list(missing)}, so they are left out.")
    if unlisted := np.unique(ids[void & (ids != 0)]).tolist():
        context.warn(
            f"{file_name(png)} has the unlisted segments {format_list(unlisted)}, which are ignored."
        )
    yield AnnotationShape(IGNORE, outline=crop_mask(void), is_stuff=True)


def _read_segment_ids(png: File, size: Size) -> NumpyArray:
    pixels = read_raster(png).apply_palette().astype(np.int64)
    if pixels.shape[:2] != size:
        raise InputError(
            f"{file_name(png)} is {format_size(pixels.shape[:2])} (height × width), but its picture is "
            f"{format_size(size)}. Check that they belong together."
        )
    return (
        pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., 0] | pixels[..., 1] << 8 | pixels[..., 2] << 16
    )


def link_segment_files(
    file: AnnotationFile, names: Iterable[str], find: Callable[[str], File]
) -> AnnotationFile:
    """Gives a panoptic file's entries their PNG files, from among `names`. Raises if there is none."""
    if not file.is_panoptic:
        return file
    by_file_name = defaultdict(list)
    for name in names:
        by_file_name[name.rpartition("/")[2].casefold()].append(name)
    pictures, used = [], []
    for picture in file.pictures:
        wanted, own_name = (
            name.rpartition("/")[2].casefold() for name in (picture.segment_file, picture.name)
        )
        ranked = [
            (_rank(name, file.name, picture.segment_file), name) for name in by_file_name.get(wanted, ())
        ]
        # Without a hint in its path, a file of the picture's own name is the picture.
        ranked = [(rank, name) for rank, name in ranked if wanted != own_name or any(rank[:2])]
        if ranked:
            used.append(max(ranked)[1])
            picture = replace(picture, shapes=partial(picture.shapes, png=find(used[-1])))  # type: ignore[call-arg]
        pictures.append(picture)
    if not used:
        example = next((picture.segment_file for picture in pictures if picture.segment_file), "a PNG file")
        raise InputError(
            f"{file.name}: It is COCO panoptic, and the files with its segments, such as {example}, are "
            f"missing. {_ADVICE}"
        )
    return replace(file, pictures=pictures, companions=tuple(used))


def link_segment_folder(file: AnnotationFile, path: File) -> AnnotationFile:
    """As `link_segment_files`, with the folder that is named like the file, beside it or one level up."""
    found: dict[str, Path] = {}
    if file.is_panoptic and not isinstance(path, MemoryFile | LazyFile):
        own = absolute_path(path)
        for parent in reversed(own.parents[:2]):
            found |= {png.relative_to(parent).as_posix(): png for png in Path(parent, own.stem).rglob("*.*")}
    return link_segment_files(file, found, found.__getitem__)


def _rank(name: str, source: str, listed: str) -> tuple[int, ...]:
    folders, words = name.split("/")[:-1], folder_words(name.rpartition("/")[0])
    return (
        PurePosixPath(source).stem in folders,
        any(word == "panoptic" or MASK_WORDS.fullmatch(word) for word in words),
        common_prefix_length([folders[::-1], listed.split("/")[-2::-1]]),
        common_prefix_length([folders, source.split("/")[:-1]]),
        len(set(words) & set(folder_words(source))),
    )
