"""The files of a folder, a zip or an upload, by their relative paths.

Everything else in a data set is looked up among these names, so no path in a file leads anywhere else.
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
from vizaug.io.datasets.entries import Problem
from vizaug.io.datasets.path_hints import split_of
from vizaug.io.source import File, LazyFile, MemoryFile, absolute_path, file_name, file_path, open_file

_CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", "@eaDir"}
# Links may show one folder in several places, but links among links would multiply without end.
_MOST_VISITS = 8


@dataclass
class FileTree:
    """`files` holds None for a file that lies on disk under `root`."""

    root: str = ""
    files: dict[str, File | tuple[Archive, str] | None] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def file(self, name: str) -> File:
        """The file under its name in the data set, which is the one that messages should show."""
        found = self.files[name]
        if isinstance(found, tuple):
            return LazyFile(name, functools.partial(found[0].open, found[1]))
        if isinstance(found, LazyFile):
            return LazyFile(name, found.open)
        return LazyFile(name, functools.partial(open_file, found or Path(self.root, name)))

    def problem(self, name: str, error: InputError) -> Problem:
        """Blames the file that the message starts with, else `name`."""
        culprit, _, reason = str(error).partition(": ")
        if culprit in self.files:
            return Problem(culprit, reason)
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
    return tree


def tree_from_files(files: Sequence[File]) -> FileTree:
    """Zips are opened. Among other files, each gets a folder of its own name."""
    tree = FileTree()
    paths = [absolute_path(file) for file in files if isinstance(file, str | os.PathLike)]
    common = os.path.commonpath([path.parent for path in paths]) if paths else ""
    for file in files:
        if isinstance(file, MemoryFile):
            UPLOAD_BYTES.check(len(file.data), f"{file.name}: The upload")
        name = file_path(file).replace("\\", "/")
        try:
            is_archive = is_zip(file) and not name.lower().endswith((".npz", ".xlsx", ".docx", ".pt", ".pth"))
            if isinstance(file, str | os.PathLike):  # a worker may have another working folder
                file = absolute_path(file)
                name = file.relative_to(common).as_posix()
            if is_archive:
                _add_zip(tree, file, f"{_clean(name.rpartition('.')[0]) or 'zip'}/" if len(files) > 1 else "")
            elif _is_wanted(name := _clean(name)):
                tree.add(name, file)
        except InputError as error:
            if len(files) == 1:
                raise
            tree.problems.append(Problem(file_name(file), str(error).removeprefix(f"{file_path(file)}: ")))
    if len(files) > 1 and (wrapper := _wrapper(list(tree.files))):
        return replace(tree, files={name.removeprefix(wrapper): file for name, file in tree.files.items()})
    return tree


def tree_from_zip(file: File) -> FileTree:
    """A zip's files under their whole paths, even where one folder holds them all."""
    tree = FileTree()
    _add_zip(tree, file, "", unwrap=False)
    return tree


def _add_zip(tree: FileTree, file: File, folder: str, unwrap: bool = True) -> None:
    archive, found = Archive(file), []
    for entry in archive.entries():
        name = entry_name(entry)
        if ".." in name.split("/"):
            tree.problems.append(Problem(name, "Its path leads out of the zip, so it is left out."))
        elif stat.S_ISLNK(entry.external_attr >> 16):
            tree.problems.append(Problem(name, "It is a link, not a file. Zip the file that it points to."))
        elif not name.endswith("/") and _is_wanted(name := _clean(name)):
            found.append((name, entry.filename))
    wrapper = _wrapper([name for name, _ in found]) if unwrap else ""
    for name, stored_name in reversed(found):  # of two entries with one name, zipfile reads the later
        tree.add(folder + name.removeprefix(wrapper), (archive, stored_name))


def _wrapper(names: list[str]) -> str:
    """The one folder around everything, as zipping a folder leaves it."""
    top = names[0].partition("/")[0] if names else ""
    return f"{top}/" if not split_of(top) and all(name.startswith(f"{top}/") for name in names) else ""


def _clean(name: str) -> str:
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))


def _is_wanted(name: str) -> bool:
    return bool(name) and "/." not in f"/{name}" and _CLUTTER.isdisjoint(name.split("/"))


def _walk(tree: FileTree) -> Iterator[str]:
    visits: Counter[Path] = Counter()
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (Path(os.path.realpath(tree.root)),))]
    while pending:
        prefix, trail = pending.pop()
        try:
            with os.scandir(trail[-1]) as listing:
                items = sorted(listing, key=lambda item: item.name)
        except OSError as error:
            tree.problems.append(Problem(prefix or ".", f"The folder cannot be read ({error.strerror})."))
            continue
        for item in items:
            if item.name.startswith(".") or item.name in _CLUTTER:
                continue
            name, reason = prefix + item.name, ""
            try:
                if item.is_file():
                    yield name
                elif item.is_dir():
                    real = Path(os.path.realpath(item.path))
                    visits[real] += 1
                    if any(folder.is_relative_to(real) for folder in trail) or visits[real] > _MOST_VISITS:
                        reason = "This link leads back to a folder that is already read, and is not followed."
                    else:
                        pending.append((f"{name}/", (*trail, real)))
                elif item.is_symlink():
                    reason = "This link leads to no file. Mend or delete it."
            except OSError as error:
                reason = f"It cannot be read ({error.strerror}). Mend or delete it."
            if reason:
                tree.problems.append(Problem(name, reason))
