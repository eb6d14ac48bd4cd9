"""The files of a folder, a zip or an upload, by relative path.

Paths written inside files are only looked up among these names, so they cannot lead outside the data set.
"""

import functools
import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vizaug.core.errors import InputError
from vizaug.core.limits import UPLOAD_BYTES
from vizaug.io.archives import Archive, entry_name, is_zip
from vizaug.io.datasets.entries import Problem, SampleFiles
from vizaug.io.datasets.part_reading import add_mask_parts
from vizaug.io.datasets.path_hints import split_of
from vizaug.io.file_groups import real_files
from vizaug.io.grouping import find_groups
from vizaug.io.raw_samples import RawSample, read_raw_sample
from vizaug.io.source import File, LazyFile, MemoryFile, absolute_path, file_name, file_path, open_file

_IGNORED_NAMES = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", "@eaDir"}
# How often symbolic links may lead to one folder. Nested links would otherwise multiply it.
_MAX_VISITS = 8


@dataclass
class FileTree:
    """`files` maps each name to a file, to a zip and its entry, or to None if it is on disk under `root`."""

    root: str = ""
    files: dict[str, File | tuple[Archive, str] | None] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def file(self, name: str) -> File:
        """Returns the file, named by its path in the data set so that messages show that path."""
        source = self.files[name]
        if isinstance(source, tuple):
            return LazyFile(name, functools.partial(source[0].open, source[1]))
        if isinstance(source, LazyFile):
            return LazyFile(name, source.open)
        path = source or os.path.join(self.root, name)  # noqa: PTH118  # pathlib is slow for a call per sample
        return LazyFile(name, functools.partial(open_file, path))

    def members(self, name: str) -> list[File]:
        """The file, and for a group such as a DICOM series, also the files that it stands for."""
        return real_files(self.file(name)) if isinstance(self.files[name], LazyFile) else [self.file(name)]

    def read_sample(self, entry: SampleFiles, expect_2d: bool) -> RawSample:
        channels = [self.file(name) for name in entry.channels]
        if entry.mask_parts:
            raw = read_raw_sample(channels, expect_2d=expect_2d)
            return add_mask_parts(raw, channels[0], entry.mask_parts, self.file)
        return read_raw_sample(channels, self.file(entry.mask) if entry.mask else None, expect_2d=expect_2d)

    def problem(self, name: str, error: InputError) -> Problem:
        """Attributes the error to the file that its message starts with, else to `name`."""
        named_file, _, reason = str(error).partition(": ")
        if named_file in self.files:
            return Problem(named_file, reason)
        return Problem(name, str(error).removeprefix(f"{name}: "))

    def add(self, name: str, file: File | tuple[Archive, str]) -> None:
        if name in self.files:
            reason = "Two files have this name, and the first is used. Keep them in folders, or rename one."
            self.problems.append(Problem(name, reason))
        else:
            self.files[name] = file


def tree_from_folder(folder: Path) -> FileTree:
    tree = FileTree(str(folder.absolute()))
    tree.files = dict.fromkeys(_walk(tree))
    return _join_groups(tree)


def tree_from_files(files: Sequence[File]) -> FileTree:
    """Lists files and the contents of zips. Among several files, each zip becomes a folder."""
    tree = FileTree()
    paths = [absolute_path(file) for file in files if isinstance(file, str | os.PathLike)]
    common = os.path.commonpath([path.parent for path in paths]) if paths else ""
    for file in files:
        if isinstance(file, MemoryFile):
            UPLOAD_BYTES.check(len(file.data), f"{file.name}: The upload")
        name = file_path(file).replace("\\", "/")
        try:
            is_archive = is_zip(file)
            if isinstance(file, str | os.PathLike):  # a worker may have another working folder
                file = absolute_path(file)
                name = file.relative_to(common).as_posix()
            if is_archive:
                folder = _normalise_path(name.rpartition(".")[0]) or "zip"
                _add_zip(tree, file, f"{folder}/" if len(files) > 1 else "")
            elif _is_wanted(name := _normalise_path(name)):
                tree.add(name, file)
        except InputError as error:
            if len(files) == 1:
                raise
            tree.problems.append(Problem(file_name(file), str(error).removeprefix(f"{file_path(file)}: ")))
    if len(files) > 1 and (top_folder := _common_top_folder(list(tree.files))):
        tree = replace(tree, files={name.removeprefix(top_folder): file for name, file in tree.files.items()})
    return _join_groups(tree)


def tree_from_zip(file: File) -> FileTree:
    """Lists a zip's files by their full paths, keeping any common top folder."""
    tree = FileTree()
    _add_zip(tree, file, "", unwrap=False)
    return _join_groups(tree)


def _join_groups(tree: FileTree) -> FileTree:
    """Lists files that are read as one, such as the slices of a DICOM series, under one name."""
    grouping = find_groups(tree.files, tree.file)
    for name in grouping.members:
        del tree.files[name]
    tree.files.update(grouping.groups)
    tree.problems += [Problem(*problem) for problem in grouping.problems]
    return tree


def _add_zip(tree: FileTree, file: File, folder: str, unwrap: bool = True) -> None:
    archive, members = Archive(file), []
    for entry in archive.entries():
        name = entry_name(entry)
        if ".." in name.split("/"):
            tree.problems.append(Problem(name, "Its path leads out of the zip, so it is left out."))
        elif stat.S_ISLNK(entry.external_attr >> 16):
            tree.problems.append(Problem(name, "It is a link, not a file. Zip the file that it points to."))
        elif not name.endswith("/") and _is_wanted(name := _normalise_path(name)):
            members.append((name, entry.filename))
    top_folder = _common_top_folder([name for name, _ in members]) if unwrap else ""
    for name, stored_name in reversed(members):  # of two entries with one name, zipfile reads the later
        tree.add(folder + name.removeprefix(top_folder), (archive, stored_name))


def _common_top_folder(names: list[str]) -> str:
    """The top folder of all names, as left by zipping a folder, unless it names a split. Else ""."""
    top = names[0].partition("/")[0] if names else ""
    return f"{top}/" if not split_of(top) and all(name.startswith(f"{top}/") for name in names) else ""


def _normalise_path(name: str) -> str:
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))


def _is_wanted(name: str) -> bool:
    return bool(name) and "/." not in f"/{name}" and _IGNORED_NAMES.isdisjoint(name.split("/"))


def _walk(tree: FileTree) -> Iterator[str]:
    visits: Counter[Path] = Counter()
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (Path(os.path.realpath(tree.root)),))]
    while pending:
        prefix, ancestors = pending.pop()
        try:
            with os.scandir(ancestors[-1]) as listing:
                items = sorted(listing, key=lambda item: item.name)
        except OSError as error:
            tree.problems.append(Problem(prefix or ".", f"The folder cannot be read ({error.strerror})."))
            continue
        for item in items:
            if item.name.startswith(".") or item.name in _IGNORED_NAMES:
                continue
            name, reason = prefix + item.name, ""
            try:
                if item.is_file():
                    yield name
                elif item.is_dir():
                    real = Path(os.path.realpath(item.path))
                    visits[real] += 1
                    if any(folder.is_relative_to(real) for folder in ancestors) or visits[real] > _MAX_VISITS:
                        reason = "This link leads back to a folder that is already read, and is not followed."
                    else:
                        pending.append((f"{name}/", (*ancestors, real)))
                elif item.is_symlink():
                    reason = "This link leads to no file. Mend or delete it."
            except OSError as error:
                reason = f"It cannot be read ({error.strerror}). Mend or delete it."
            if reason:
                tree.problems.append(Problem(name, reason))
