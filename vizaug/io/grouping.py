"""Finds the files that are read as one: DICOM series, their masks, and headers with data files."""

import contextlib
import functools
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vizaug.core.errors import InputError
from vizaug.io.decoding import detect_image_format, run_decoder
from vizaug.io.file_groups import (
    SERIES_SIGNATURE,
    SLICE_MASKS_SIGNATURE,
    group_files,
    group_header_with_data,
    relative_data_path,
)
from vizaug.io.masks.raw_mask import read_mask
from vizaug.io.pairing import MASK_WORDS, Words, folder_words, split_words, stem_words
from vizaug.io.source import File, LazyFile, absolute_path, file_path, open_file

# Scanners often name files by a number or a UID, without an extension.
_DICOM_NAME = re.compile(r"(?:\.(?:dcm|dicom|ima|\d+)|(?:^|/)[^./]+)$", re.IGNORECASE)
_MASK_EXTENSIONS = (".png", ".tif", ".tiff", ".bmp", ".gif", ".npy")
# Reading a header takes up to a millisecond. With more DICOM files, a folder is judged by a few of them.
_MAX_HEADERS = 2000
_MAX_IDS_IN_A_SLICE = 48


@dataclass
class Grouping:
    """The groups by name, the names of the files that they replace, and (name, reason) for each doubt."""

    groups: dict[str, LazyFile] = field(default_factory=dict)
    members: set[str] = field(default_factory=set)
    problems: list[tuple[str, str]] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.members.add(name)
        self.problems.append((name, reason))


def find_groups(names: Collection[str], get_file: Callable[[str], File]) -> Grouping:
    """`names` are relative paths, and `get_file` gives the file of one."""
    result, get_file = Grouping(), functools.cache(get_file)
    folders = defaultdict(list)
    for name in names:
        extension = name[name.rfind(".") + 1 :].lower()
        if extension in ("mhd", "nhdr"):
            _join_data_file(name, names, get_file, result)
        elif name.endswith("DICOMDIR"):
            result.leave_out(name, "It only lists the DICOM files, and is not needed.")
        elif extension not in ("jpg", "png", "txt") and _DICOM_NAME.search(name):  # the first test is faster
            folders[name.rpartition("/")[0]].append(name)
    series: dict[str, list[str]] = {}
    for folder, found in _find_series(folders, get_file, result):
        for number, slices in enumerate(found, 1):
            name = f"{folder or 'series'}.dcm"
            if found[1:] or name in names:
                name = posixpath.join(folder, f"series_{number}.dcm")
            while name in names:
                name = name.replace(".dcm", "_.dcm")
            series[name] = slices
            result.groups[name] = group_files(name, SERIES_SIGNATURE, [get_file(one) for one in slices])
            result.members.update(slices)
    if series:
        _join_slice_masks(series, names, get_file, result)
    return result


def resolve_series(path: File, labels: File | None = None) -> tuple[File, File | None]:
    """Turns a folder into its one DICOM series, and a folder of labels into its masks. Files stay."""
    if not _is_folder(path):
        return path, labels
    folder = absolute_path(file_path(path))
    files = _list_folder(folder, folder.name or "series")
    groups = find_groups(files, files.__getitem__).groups
    found = [name for name in groups if name.endswith(".dcm")]
    found = [name for name in found if not name.endswith("_mask.dcm")] or found
    if len(found) != 1:
        raise InputError(
            f"{path}: This is a folder with {len(found) or 'no'} DICOM series. Name a file or a folder with "
            "one series, or use `open_dataset`."
        )
    if labels is None or not _is_folder(labels):
        return groups[found[0]], labels
    files = {name: file for name, file in files.items() if not name.lower().endswith(_MASK_EXTENSIONS)}
    files |= _list_folder(absolute_path(file_path(labels)), f"{folder.name}_mask")
    groups = find_groups(files, files.__getitem__).groups
    if (mask := groups.get(found[0].removesuffix(".dcm") + "_mask.dcm")) is None:
        raise InputError(f"{labels}: This folder has no masks that are named like the slices in {path}.")
    return groups[found[0]], mask


def _is_folder(file: File) -> bool:
    is_path = isinstance(file, str | os.PathLike) and file != ""
    return is_path and os.path.isdir(absolute_path(file_path(file)))  # noqa: PTH112  # it never raises


def _list_folder(folder: Path, prefix: str) -> dict[str, Path]:
    with contextlib.suppress(OSError):
        paths = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name[0] != "."]
        return {f"{prefix}/{path.name}": path for path in paths}
    raise InputError(f"{folder}: The folder cannot be read. Check its permissions.")


def _join_data_file(
    name: str, names: Collection[str], get_file: Callable[[str], File], result: Grouping
) -> None:
    # A header that fails here is reported when it is read.
    with contextlib.suppress(InputError), open_file(get_file(name)) as stream:
        format_name = detect_image_format(stream)
        if format_name in ("NRRD", "MetaImage") and (
            written := run_decoder(format_name, "read_{}_data_name", stream)
        ):
            data = posixpath.join(posixpath.dirname(name), relative_data_path(written))
            if data in names and data != name:
                result.groups[name] = group_header_with_data(name, get_file(name), get_file(data))
                result.members.add(data)


def _find_series(
    folders: dict[str, list[str]], get_file: Callable[[str], File], result: Grouping
) -> Iterator[tuple[str, list[list[str]]]]:
    """Yields each folder with the names of its series' slices."""
    folders = {folder: sorted(names) for folder, names in sorted(folders.items()) if names[1:]}
    is_small = sum(map(len, folders.values())) <= _MAX_HEADERS
    budget, misses = _MAX_HEADERS, 0
    for folder, names in folders.items():
        # Radiographs come in thousands of small folders, which need not all be tried.
        if misses > 100 and len(names) < 10 and not is_small:
            continue
        probes = list(dict.fromkeys([names[0], names[len(names) // 2], names[-1]]))
        misses += 1
        if not any(_is_dicom(get_file(name)) for name in probes):
            continue
        from vizaug.io.formats.dicom_geometry import split_into_series  # these import pydicom
        from vizaug.io.formats.dicom_series import read_planes

        if not is_small:
            planes, _ = read_planes([get_file(name) for name in probes])
            if not any(planes):
                continue
            misses = 0
            if split_into_series(planes) == [list(range(len(probes)))]:
                yield folder, [names]
                continue
            if len(names) > budget:
                reason = (
                    "Its DICOM files are of several series, and too many to sort, so each is read as one "
                    "picture. To read volumes, put each series into a folder of its own."
                )
                result.problems.append((folder or ".", reason))
                continue
            budget -= len(names)
        planes, errors = read_planes([get_file(name) for name in names])
        for index, reason in errors.items():
            if _is_dicom(get_file(names[index])):
                result.leave_out(names[index], reason)
        yield folder, [[names[index] for index in members] for members in split_into_series(planes)]


def _is_dicom(file: File) -> bool:
    with contextlib.suppress(InputError), open_file(file) as stream:
        return detect_image_format(stream) == "DICOM"
    return False


def _join_slice_masks(
    series: dict[str, list[str]], names: Collection[str], get_file: Callable[[str], File], result: Grouping
) -> None:
    """Stacks the pictures in each folder that are named like the slices of one series."""
    folders = defaultdict(list)
    for name in names:
        if name.lower().endswith(_MASK_EXTENSIONS):
            folders[name.rpartition("/")[0]].append(name)
    if not folders:
        return
    slices: dict[Words, dict[str, str]] = defaultdict(dict)  # a slice's name, to its series, to its path
    words_of = functools.cache(stem_words)  # names repeat from case to case
    for owner, members in series.items():
        for name in members:
            slices[words_of(name.rpartition("/")[2])][owner] = name
    index = _SeriesByFolderName(series)

    @functools.cache
    def owners_of(parts: frozenset[str], words: Words) -> list[str]:
        # Slices have the same names in every case, so the series must also share the most folder names.
        return list(slices[words].keys() & index.nearest(parts))

    stacks: dict[str, dict[tuple[str, Words], dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for folder, pictures in sorted(folders.items()):
        parts = index.known_parts(folder)
        for name in pictures:
            base = name.rpartition("/")[2]
            candidates = slices.get(words_of(base))
            if candidates and len(owners := owners_of(parts, words_of(base))) == 1:
                words = tuple(filter(MASK_WORDS.fullmatch, split_words(base)))
                stacks[owners[0]][folder, words][candidates[owners[0]]] = name
    are_masks: dict[str, bool] = {}
    for owner, sets in stacks.items():
        for (folder, words), masks in sets.items():
            kind = "_".join((*folder_words(posixpath.basename(folder)), *words))
            shape = re.sub(r"\d+", "", kind)
            if shape not in are_masks:
                are_masks[shape] = _holds_ids([get_file(name) for name in sorted(masks.values())])
            name = owner.removesuffix(".dcm") + (f"_{kind}_mask.dcm" if len(sets) > 1 else "_mask.dcm")
            if are_masks[shape] and name not in names and name not in result.groups:
                pairs = [get_file(part) for one in series[owner] for part in (one, masks.get(one, one))]
                result.groups[name] = group_files(name, SLICE_MASKS_SIGNATURE, pairs)
                result.members.update(masks.values())


class _SeriesByFolderName:
    """Finds the series whose paths share the most folder names with a path, without comparing all of them."""

    def __init__(self, series: dict[str, list[str]]) -> None:
        self._parts = {name: set(posixpath.dirname(files[0]).split("/")) for name, files in series.items()}
        self._by_part: dict[str, list[str]] = defaultdict(list)
        for name, parts in self._parts.items():
            for part in parts:
                self._by_part[part].append(name)
        self._nearest: dict[frozenset[str], set[str]] = {frozenset(): set(series)}

    def known_parts(self, folder: str) -> frozenset[str]:
        return frozenset(part for part in folder.split("/") if part in self._by_part)

    def nearest(self, parts: frozenset[str]) -> set[str]:
        if parts not in self._nearest:
            shared: dict[str, int] = {}
            most = 0
            for done, part in enumerate(sorted(parts, key=lambda part: len(self._by_part[part])), 1):
                shared |= {name: len(parts & self._parts[name]) for name in self._by_part[part]}
                most = max(shared.values())
                if most > len(parts) - done:
                    break  # the other series lack the rarest names, so they share fewer
            self._nearest[parts] = {name for name, count in shared.items() if count == most}
        return self._nearest[parts]


def _holds_ids(files: Sequence[File]) -> bool:
    """Whether they are masks, and not the slices themselves converted to PNG."""
    with contextlib.suppress(InputError):
        return len(read_mask(files[len(files) // 2]).distinct) <= _MAX_IDS_IN_A_SLICE
    return False
