"""The data that a visitor can open: their uploads, what the command line named, and the bundled samples."""

import bisect
import contextlib
import copy
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from vizaug.core.errors import InputError
from vizaug.core.limits import KEPT_UPLOAD_BYTES
from vizaug.core.sample import Sample
from vizaug.core.text import format_list
from vizaug.io.bundled import bundled_samples
from vizaug.io.datasets import Dataset, Labels
from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.io.datasets.path_hints import extension_of
from vizaug.io.decode_cache import cache_decoded_files
from vizaug.io.loading import LoadResult
from vizaug.io.source import File, MemoryFile
from vizaug.io.spool import SpooledFile, spool_files
from vizaug.io.uploads import LabelFile, UploadStore, is_labels_file, stored_bytes
from vizaug.labels.clusters import cluster_mask
from vizaug.views.data_source import (
    DataSource,
    bundled_source,
    cli_source,
    dataset_source,
    first_readable,
    upload_source,
)
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.time_limits import decode_slot

STAND_IN_NOTE = "A stand-in made by colour clustering, not ground truth"
_CLI_ID, _TEMPORARY_ID = "given", "temporary"
_MAX_SKIPPED = 20


@dataclass
class _OpenSample:
    id: str
    loaded: LoadResult

    @functools.cached_property
    def with_stand_in(self) -> Sample:
        return cluster_mask(self.loaded.sample)


class DatasetStore:
    """Each upload is a data set, kept in a temporary file. Only the open sample is held decoded.

    Attributes:
        stand_in: Whether a picture without a mask gets one made by colour clustering.
        problems: The errors of the user's last action. Each names its file.
        notes: What that action replaced or guessed.
        closed: The titles of the uploads that were closed to make room, until the user has seen them.
        waiting: Uploaded label files that match no picture yet, by title.
    """

    def __init__(self) -> None:
        self.stand_in = False
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.closed: list[str] = []
        self.waiting: dict[str, LabelFile] = {}
        self._bundled = bundled_samples()
        self._sources: dict[str, DataSource] = {}
        self._upload_count = 0
        self._default_id, self._volumes = next(iter(self._bundled)), False
        self._chosen: dict[bool, str] = {}  # the chosen id, by whether the page shows volumes
        self._latest_id: str | None = None
        self._before_temporary: str | None = None
        self._opened: _OpenSample | None = None
        if source := cli_source():
            self._sources[_CLI_ID] = source
            self._chosen[source.is_volume] = self._latest_id = _CLI_ID

    def clone(self) -> "DatasetStore":
        """A store of the same data that changes independently. The files on disk are shared."""
        other = copy.copy(self)
        other.problems, other.notes, other.closed, other.waiting = [], [], [], dict(self.waiting)
        other._sources = {id_: replace(source, prefetched={}) for id_, source in self._sources.copy().items()}
        other._chosen = dict(self._chosen)
        return other

    def has_own_data(self) -> bool:
        """Whether it holds uploads or corrected labels, which no link can bring back."""
        sources = list(self._sources.values())  # the clean-up asks from another thread
        return bool(self.waiting) or any(each.upload or each.corrected for each in sources)

    def set_page_default(self, default_sample: str, volumes: bool) -> None:
        """Sets the page's kind of data, and the bundled sample to show until the user chooses other data."""
        self._default_id, self._volumes = default_sample, volumes

    @property
    def chosen_id(self) -> str | None:
        return self._chosen.get(self._volumes)

    @property
    def open_id(self) -> str:
        return self.chosen_id or self._default_id

    @property
    def source(self) -> DataSource:
        return self._source(self.open_id)

    @property
    def data(self) -> Dataset:
        """The open data set, under the user's corrections."""
        return self.source.data

    def titles(self) -> dict[str, str]:
        """What this page can show, by id. The user's own data comes first, the newest on top."""
        opened = {id_: source for id_, source in reversed(self._sources.items()) if source.bundled is None}
        listed = opened | self._bundled
        return {id_: entry.title for id_, entry in listed.items() if entry.is_volume == self._volumes}

    def other_kind_source(self) -> DataSource | None:
        """The user's newest data, if it is of the kind that this page does not show."""
        source = self._sources.get(self._latest_id or "")
        return source if source and source.bundled is None and source.is_volume != self._volumes else None

    def loaded(self) -> LoadResult:
        return self._current().loaded

    def sample(self) -> Sample:
        return self._current().with_stand_in if self.shows_stand_in() else self.loaded().sample

    def describe_labels(self) -> str:
        """One line on what kind of labels the open data has."""
        data, sample = self.data, self.loaded().sample
        if isinstance(label := sample.label, int) and data.annotation_format is None:
            return f"A folder a class. This one is {data.labels.classes.get(label, 'ignored')}."
        if data.labels.classes and data.notes:
            return quote_backticks(data.notes[0])
        if sample.extras:
            return f"No classes. Each picture comes with: {format_list(sample.extras, 4)}."
        if unread := data._reader.layout.unread_labels:
            return f"No labels were read. See the files left out, such as {quote_backticks(unread[0])}."
        return "No labels. Upload masks or annotation files."

    def decoded(self) -> object:
        """Whatever is decoded at present, for the cache to leave out of its budget. Reads no file."""
        return self._opened

    def drop_decoded(self) -> None:
        self._opened = None

    def lacks_mask(self) -> bool:
        return self.loaded().sample.mask is None

    def shows_stand_in(self) -> bool:
        return self.stand_in and self.lacks_mask() and not self._volumes

    def next_samples(self, count: int) -> list[Sample]:
        """The next readable samples, wrapping round. After a bundled sample come the other bundled ones."""
        source = self.source
        if source.bundled is not None:
            ids = [id_ for id_ in self.titles() if id_ in self._bundled]
            at = ids.index(self.open_id)
            return [self._source(id_).read(0).sample for id_ in (ids[at + 1 :] + ids[:at])[:count]]
        samples: list[Sample] = []
        for offset in range(1, min(len(source.data), 1 + count + _MAX_SKIPPED)):
            if len(samples) < count:
                with contextlib.suppress(InputError):
                    samples.append(source.read((source.index + offset) % len(source.data)).sample)
        if not self.shows_stand_in():
            return samples
        return [cluster_mask(sample) if sample.mask is None else sample for sample in samples]

    def open(self, id_: str) -> None:
        with self._recording_errors():
            self._select(id_, self._source(id_))

    def go_to(self, index: int) -> None:
        with self._recording_errors(self.data.names[index]):
            self._select(self.open_id, self.source, [index])

    def step(self, by: int) -> None:
        """Opens the next (1) or previous (-1) match, wrapping round, and skipping unreadable samples."""
        matches, index = self.source.matches(), self.source.index
        start = bisect.bisect_right(matches, index) if by > 0 else bisect.bisect_left(matches, index) - 1
        order = [matches[(start + by * n) % len(matches)] for n in range(min(len(matches), _MAX_SKIPPED))]
        if order:
            with self._recording_errors(self.data.names[order[0]]):
                self._select(self.open_id, self.source, order)

    def search(self, query: str) -> None:
        """Opens the first match, unless the open sample is one."""
        source = self.source
        source.query = query
        if (matches := source.matches()) and source.index not in matches:
            with self._recording_errors(self.data.names[matches[0]]):
                self._select(self.open_id, source, matches)

    def close(self) -> None:
        """Forgets the open upload."""
        if self.source.upload:
            self._forget(self.open_id)

    def open_temporary(self, title: str, data: Dataset) -> None:
        """Opens data that the app made. It is no upload, so it displaces none."""
        self.close_temporary()
        self._before_temporary = self.chosen_id
        self._select(_TEMPORARY_ID, dataset_source(title, data))

    def close_temporary(self) -> None:
        """Forgets it, and if it was open, goes back to the data that was open before."""
        if _TEMPORARY_ID in self._sources:
            was_open = self.open_id == _TEMPORARY_ID
            self._forget(_TEMPORARY_ID)
            if was_open and self._before_temporary in self._sources:
                self.open(self._before_temporary)

    def set_labels(self, labels: Labels | File | None) -> None:
        """Reads the open data under other labels; with None, under those that it opened with.

        Raises:
            InputError: They do not fit the open sample. Nothing changes.
        """
        source = self.source
        corrected = None if labels is None else source.data.with_labels(labels)
        source = replace(source, corrected=corrected).at(source.data.names[source.index])
        self._select(self.open_id, source, [source.index])

    def scan_all(self, progress: ProgressCallback) -> None:
        """Reads every file of the open data. Opening it read only a subset."""
        source, name = self.source, self.data.names[self.source.index]
        upload = source.upload and source.upload.surveyed(progress)
        scanned = upload.data if upload else source.original.surveyed(progress)
        if not len(scanned):
            raise InputError(f"No sample can be read under these labels. {format_list(scanned.problems, 1)}")
        corrected = source.corrected and scanned.with_labels(source.data.labels)
        source = replace(source, original=scanned, corrected=corrected, upload=upload)
        self._select(self.open_id, source.at(name))

    def add_pictures(self, files: Sequence[MemoryFile]) -> None:
        """Opens files or zips as a new data set. Labels that came earlier join it."""
        with self._changing_uploads(files) as uploads:
            self._upload_count += 1
            uploads.add_files(self._spool_checked(files), f"upload {self._upload_count}")

    def add_labels(self, files: Sequence[MemoryFile]) -> None:
        """Attaches label files to their pictures. Those that match none are kept in `waiting`."""
        is_for_open_data = self.open_id == _CLI_ID or (self.source.bundled and self.source.corrected)
        if is_for_open_data and len(files) == 1 and is_labels_file(files[0]):
            with self._recording_errors(files[0].name):
                self.set_labels(files[0])
            return
        with self._changing_uploads(files) as uploads:
            uploads.add_labels(self._spool_checked(files, keep_id=uploads.open_id))

    def use_waiting(self, title: str) -> None:
        """Gives a waiting label file to the open picture."""
        with self._changing_uploads() as uploads:
            uploads.use_for_open_picture(title)

    @contextlib.contextmanager
    def _changing_uploads(self, files: Sequence[MemoryFile] = ()) -> Iterator[UploadStore]:
        """Yields a copy of the uploads, and keeps it only if the block succeeds. Then closes old ones."""
        with (
            self._recording_errors(format_list((file.name for file in files), 3)),
            decode_slot(),
            cache_decoded_files(),
        ):
            before = {
                id_: source.upload.with_corrections(source.data.labels if source.corrected else None)
                for id_, source in self._sources.items()
                if source.upload
            }
            uploads = UploadStore(dict(before), dict(self.waiting))
            if (id_ := self._label_target_id(files)) in before:
                source = self._sources[id_]
                uploads.open_id, uploads.open_picture = id_, source.data.names[source.index]
            yield uploads
            changed = {
                id_: upload_source(upload, self._sources.get(id_))
                for id_, upload in uploads.uploads.items()
                if upload is not before.get(id_)
            }
            if uploads.open_id in changed:
                self._select(uploads.open_id, changed.pop(uploads.open_id).at(uploads.open_picture))
            self._sources |= {id_: replace(source, prefetched={}) for id_, source in changed.items()}
            self.waiting, self.notes = uploads.waiting, uploads.notes
            self.problems += map(quote_backticks, uploads.problems)
            self._close_old_uploads()

    def _label_target_id(self, files: Sequence[MemoryFile]) -> str | None:
        """The id of the data that label files are for. A volume's mask may be uploaded on any page."""
        is_volume = self._volumes or any(extension_of(file.name) == "nii" for file in files)
        return self._chosen.get(is_volume)

    def _spool_checked(self, files: Sequence[MemoryFile], keep_id: str | None = None) -> list[SpooledFile]:
        """Moves files to disk. Raises if they would not fit even after closing all closable uploads."""
        kept_ids = [id_ for id_, source in self._sources.items() if source.corrected or id_ == keep_id]
        held, name = self._kept_bytes(kept_ids), format_list((file.name for file in files), 3)
        what = "With the uploads that you have corrected or are labelling, it" if held else "The upload"
        KEPT_UPLOAD_BYTES.check(held + sum(len(file.data) for file in files), f"{name}: {what}")
        return spool_files(files)

    def _close_old_uploads(self) -> None:
        for id_, source in list(self._sources.items()):
            can_close = source.upload and source.corrected is None and id_ != self._latest_id
            if can_close and self._kept_bytes(self._sources) > KEPT_UPLOAD_BYTES.value:
                self.closed.append(source.title)
                self._forget(id_)

    def _kept_bytes(self, ids: Iterable[str]) -> int:
        return stored_bytes(filter(None, (self._sources[id_].upload for id_ in ids)), self.waiting.values())

    def _forget(self, id_: str) -> None:
        del self._sources[id_]
        self._chosen = {kind: chosen for kind, chosen in self._chosen.items() if chosen != id_}

    def _source(self, id_: str) -> DataSource:
        if id_ not in self._sources:
            self._sources[id_] = bundled_source(self._bundled[id_])
        return self._sources[id_]

    def _current(self) -> _OpenSample:
        if self._opened is None or self._opened.id != self.open_id:
            try:
                self._opened = self._read(self.open_id, self.source)
            except InputError as error:  # such as a folder that was moved while the app ran
                if self._chosen.pop(self._volumes, None) is None:
                    raise
                self.problems = [error_message(error)]
                return self._current()
        return self._opened

    def _select(self, id_: str, source: DataSource, indices: Sequence[int] = ()) -> None:
        """Opens the first of `indices` that can be read. If none can, nothing changes."""
        self._opened = self._read(id_, source, indices)
        self._sources[id_] = source
        if self._chosen.get(not source.is_volume) == id_:  # labels showed that a TIFF's pages are bands
            del self._chosen[not source.is_volume]
        self._chosen[source.is_volume] = self._latest_id = id_

    def _read(self, id_: str, source: DataSource, indices: Sequence[int] = ()) -> _OpenSample:
        source.index, loaded = first_readable(source.read, indices or range(source.index, len(source.data)))
        return _OpenSample(id_, loaded)

    @contextlib.contextmanager
    def _recording_errors(self, name: str = "") -> Iterator[None]:
        """Clears the last action's messages, and adds an exception of the block to `problems`."""
        self.problems, self.notes = [], []
        try:
            yield
        except Exception as error:
            self.problems.append(error_message(error, name))
