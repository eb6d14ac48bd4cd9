"""Checksums of a run's inputs. They depend on file contents only, so DATA may be moved or copied."""

import hashlib
import inspect
from collections.abc import Iterable
from pathlib import Path

from vizaug.cli.apply.progress import checksum
from vizaug.core.errors import InputError
from vizaug.io.annotations import ImageAnnotations
from vizaug.io.datasets import Dataset
from vizaug.io.source import open_file
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.nesting import walk


class InputChecksums:
    """Each file is read at most once."""

    def __init__(self, data: Dataset, pipe: Compose) -> None:
        self._data = data
        self._files: dict[str, str] = {}
        # These were parsed on opening, so hash them now, before they can be edited.
        for file in data._reader.layout.shared_files:
            self._file_checksum(file.name)
        self._shared = checksum(ascii([data._annotation_table, _plugin_code(pipe)]).encode())

    def picture(self, index: int) -> str:
        return self._file_checksum(self._data.names[index])

    def samples(self, indices: Iterable[int], settings: object) -> str:
        """One checksum of the samples' files, of how they are read, and of the `repr` of `settings`."""
        parts = [self._shared, settings]
        for index in indices:
            entry = self._data._entries[index]
            annotation = entry.annotation
            if isinstance(annotation, ImageAnnotations):
                annotation = annotation.source
            names = filter(None, (*entry.pixel_files, annotation))
            files = [(name, self._file_checksum(name)) for name in names]
            parts.append([files, entry.split, entry.folder, entry.extras, entry.mask_parts])
        return checksum(ascii(parts).encode())

    def _file_checksum(self, name: str) -> str:
        if name not in self._files:
            try:
                with open_file(self._data._reader.tree.file(name)) as stream:
                    self._files[name] = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
            except (InputError, OSError):  # reading the sample reports it
                self._files[name] = ""
        return self._files[name]


def _plugin_code(pipe: Compose) -> list[bytes]:
    """The source of the plugins in use, since editing a plugin does not change the recipe."""
    classes = {type(step) for _, step in walk(pipe) if not type(step).__module__.startswith("vizaug.")}
    return sorted(Path(inspect.getfile(cls)).read_bytes() for cls in classes)
