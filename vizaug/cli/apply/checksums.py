"""Checksums of a run's inputs. They depend on file contents only, so DATA may be moved or copied."""

import hashlib
import inspect
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from vizaug.cli.apply.progress import checksum
from vizaug.core.errors import InputError
from vizaug.io.annotations import ImageAnnotations
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.path_hints import extension_of
from vizaug.io.pairing import stem_of
from vizaug.io.source import File, open_file
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.nesting import walk


class InputChecksums:
    """Each file is read at most once."""

    def __init__(self, data: Dataset, pipe: Compose) -> None:
        self._data = data
        self._files: dict[str, str] = {}
        # The further files that a shared annotation file reads: for all its images, and by their stem.
        self._companions: dict[tuple[str, str], list[str]] = defaultdict(list)
        for file in data._reader.layout.shared_files:
            for name in file.companions:
                stem = stem_of(name) if extension_of(name) == "png" else ""
                self._companions[file.name, stem].append(name)
            # These were parsed on opening, so hash them now, before they can be edited.
            for name in (file.name, *self._companions[file.name, ""]):
                self._file_checksum(name)
        self._shared = checksum(ascii([data._annotation_table, _plugin_code(pipe)]).encode())

    def picture(self, index: int) -> str:
        return self._file_checksum(self._data.names[index])

    def samples(self, indices: Iterable[int], settings: object) -> str:
        """One checksum of the samples' files, of how they are read, and of the `repr` of `settings`."""
        parts = [self._shared, settings]
        for index in indices:
            entry = self._data._entries[index]
            names = (*entry.pixel_files, *self._annotation_files(entry.annotation))
            files = [(name, self._file_checksum(name)) for name in names]
            parts.append([files, entry.split, entry.folder, entry.extras, entry.mask_parts])
        return checksum(ascii(parts).encode())

    def _annotation_files(self, annotation: str | ImageAnnotations | None) -> list[str]:
        if not isinstance(annotation, ImageAnnotations):
            return [annotation] if annotation else []
        stems = dict.fromkeys(["", stem_of(annotation.segment_file)])
        companions = (name for stem in stems for name in self._companions.get((annotation.source, stem), ()))
        return [annotation.source, *companions]

    def _file_checksum(self, name: str) -> str:
        if name not in self._files:
            try:
                self._files[name] = " ".join(map(_digest, self._data._reader.tree.members(name)))
            except (InputError, OSError):  # reading the sample reports it
                self._files[name] = ""
        return self._files[name]


def _digest(file: File) -> str:
    with open_file(file) as stream:
        return str(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]


def _plugin_code(pipe: Compose) -> list[bytes]:
    """The source of the plugins in use, since editing a plugin does not change the recipe."""
    classes = {type(step) for _, step in walk(pipe) if not type(step).__module__.startswith("vizaug.")}
    return sorted(Path(inspect.getfile(cls)).read_bytes() for cls in classes)
