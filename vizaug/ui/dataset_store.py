"""The data that a visitor can open: their uploads, what the command line named, and the bundled samples."""

import bisect
import contextlib
import functools
import itertools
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
from vizaug.ui.data_source import DataSource, bundled_source, cli_source, first_readable, upload_source
from vizaug.ui.text import error_message, quote_backticks
from vizaug.ui.time_limits import decode_slot

STAND_IN_NOTE = "A stand-in made by colour clustering, not ground truth"
_GIVEN = "given"
_MOST_SKIPPED = 20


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
        problems: What went wrong in the last thing that the user did. Each names its file.
        notes: What it replaced or guessed.
        closed: The titles of the uploads that were closed to make room, until the user has seen them.
        waiting: Uploaded labels that have no picture yet, by title.
    """

    def __init__(self) -> None:
        self.stand_in = False
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.closed: list[str] = []
        self.waiting: dict[str, LabelFile] = {}
        self._bundled = bundled_samples()
        self._sources: dict[str, DataSource] = {}
        self._numbers = itertools.count(1)
        self._opens_on, self._volumes = next(iter(self._bundled)), False
        self._chosen: dict[bool, str] = {}  # for the pages of volumes, and for the others
        self._latest: str | None = None
        self._opened: _OpenSample | None = None
        if given := cli_source():
            self._sources[_GIVEN] = given
            self._chosen[given.is_volume] = self._latest = _GIVEN

    def set_page_default(self, default_sample: str, volumes: bool) -> None:
        """Follows the page: it shows its own bundled sample until the user chooses data of its kind."""
        self._opens_on, self._volumes = default_sample, volumes

    @property
    def open_id(self) -> str:
        return self._chosen.get(self._volumes, self._opens_on)

    @property
    def source(self) -> DataSource:
        return self._source(self.open_id)

    @property
    def data(self) -> Dataset:
        """The open data set, under the user's corrections."""
        return self.source.data

    def titles(self) -> dict[str, str]:
        """What this page can show, by id. The user's own data comes first, the newest on top."""
        own = {id_: source for id_, source in reversed(self._sources.items()) if source.bundled is None}
        return {
            id_: each.title for id_, each in (own | self._bundled).items() if each.is_volume == self._volumes
        }

    def other_kind_source(self) -> DataSource | None:
        """The user's newest data, if it is of the kind that this page does not show."""
        source = self._sources.get(self._latest or "")
        return source if source and source.bundled is None and source.is_volume != self._volumes else None

    def loaded(self) -> LoadResult:
        return self._current().loaded

    def sample(self) -> Sample:
        return self._current().with_stand_in if self.shows_stand_in() else self.loaded().sample

    def decoded(self) -> object:
        """Whatever is held decoded now. Nothing is read for it."""
        return self._opened

    def lacks_mask(self) -> bool:
        return self.loaded().sample.mask is None

    def shows_stand_in(self) -> bool:
        return self.stand_in and self.lacks_mask() and not self._volumes

    def next_samples(self, count: int) -> list[Sample]:
        """The next samples that can be read, wrapping round. After a bundled one come the other bundled."""
        source = self.source
        if source.bundled is not None:
            ids = [id_ for id_ in self.titles() if id_ in self._bundled]
            at = ids.index(self.open_id)
            return [self._source(id_).read(0).sample for id_ in (ids[at + 1 :] + ids[:at])[:count]]
        samples: list[Sample] = []
        for offset in range(1, min(len(source.data), 1 + count + _MOST_SKIPPED)):
            if len(samples) < count:
                with contextlib.suppress(InputError):
                    samples.append(source.read((source.index + offset) % len(source.data)).sample)
        return [
            cluster_mask(each) if self.shows_stand_in() and each.mask is None else each for each in samples
        ]

    def open(self, id_: str) -> None:
        with self._attempt():
            self._show(id_, self._source(id_))

    def go_to(self, index: int) -> None:
        with self._attempt(self.data.names[index]):
            self._show(self.open_id, self.source, [index])

    def step(self, by: int) -> None:
        """To the next (1) or previous (-1) match, wrapping round, and past those that cannot be read."""
        matches, index = self.source.matches(), self.source.index
        start = bisect.bisect_right(matches, index) if by > 0 else bisect.bisect_left(matches, index) - 1
        order = [matches[(start + by * n) % len(matches)] for n in range(min(len(matches), _MOST_SKIPPED))]
        if order:
            with self._attempt(self.data.names[order[0]]):
                self._show(self.open_id, self.source, order)

    def search(self, query: str) -> None:
        """Opens the first match, unless the open sample is one."""
        source = self.source
        source.query = query
        if (matches := source.matches()) and source.index not in matches:
            with self._attempt(self.data.names[matches[0]]):
                self._show(self.open_id, source, matches)

    def close(self) -> None:
        """Forgets the open upload."""
        if self.source.upload:
            self._forget(self.open_id)

    def set_labels(self, labels: Labels | File | None) -> None:
        """Reads the open data under other labels; with None, under those that it opened with.

        Raises:
            InputError: They do not fit the open sample. Nothing changes.
        """
        source = self.source
        corrected = None if labels is None else source.found.with_labels(labels)
        self._show(self.open_id, replace(source, corrected=corrected), [source.index])

    def scan_all(self, progress: ProgressCallback) -> None:
        """Reads every file of the open data, where opening it read a spread."""
        source, name = self.source, self.data.names[self.source.index]
        upload = source.upload and source.upload.surveyed(progress)
        found = upload.data if upload else source.found.surveyed(progress)
        if not len(found):
            raise InputError(f"No sample can be read under these labels. {format_list(found.problems, 1)}")
        corrected = source.corrected and found.with_labels(source.data.labels)
        surveyed = replace(source, found=found, corrected=corrected, upload=upload)
        self._show(self.open_id, surveyed.at(name))

    def add_pictures(self, files: Sequence[MemoryFile]) -> None:
        """Opens files or zips as a new data set. Labels that came earlier join it."""
        with self._changing_uploads(files) as store:
            store.add_files(self._admitted(files), f"upload {next(self._numbers)}")

    def add_labels(self, files: Sequence[MemoryFile]) -> None:
        """Label files go to their pictures, or wait for them."""
        is_for_open_data = self.open_id == _GIVEN or (self.source.bundled and self.source.corrected)
        if is_for_open_data and len(files) == 1 and is_labels_file(files[0]):
            with self._attempt(files[0].name):
                self.set_labels(files[0])
            return
        with self._changing_uploads(files) as store:
            store.add_labels(self._admitted(files, beside=store.open_id))

    def use_waiting(self, title: str) -> None:
        """Gives a waiting label file to the open picture."""
        with self._changing_uploads() as store:
            store.use_for_open_picture(title)

    @contextlib.contextmanager
    def _changing_uploads(self, files: Sequence[MemoryFile] = ()) -> Iterator[UploadStore]:
        """The block works on a copy, and older uploads make room afterwards, so a failure costs nothing."""
        with (
            self._attempt(format_list((file.name for file in files), 3)),
            decode_slot(),
            cache_decoded_files(),
        ):
            before = {
                id_: source.upload.with_corrections(source.data.labels if source.corrected else None)
                for id_, source in self._sources.items()
                if source.upload
            }
            store = UploadStore(dict(before), dict(self.waiting))
            if (id_ := self._id_for(files)) in before:
                source = self._sources[id_]
                store.open_id, store.open_picture = id_, source.found.names[source.index]
            yield store
            changed = {
                id_: upload_source(upload, self._sources.get(id_))
                for id_, upload in store.uploads.items()
                if upload is not before.get(id_)
            }
            if store.open_id in changed:
                self._show(store.open_id, changed.pop(store.open_id).at(store.open_picture))
            self._sources |= {id_: replace(source, prefetched={}) for id_, source in changed.items()}
            self.waiting, self.notes = store.waiting, store.notes
            self.problems += map(quote_backticks, store.problems)
            self._make_room()

    def _id_for(self, files: Sequence[MemoryFile]) -> str | None:
        """The data that labels are meant for. A volume's mask may be uploaded on a page of pictures."""
        is_volume = self._volumes or any(extension_of(file.name) == "nii" for file in files)
        return self._chosen.get(is_volume)

    def _admitted(self, files: Sequence[MemoryFile], beside: str | None = None) -> list[SpooledFile]:
        """Refuses what would not fit even beside only the uploads that must stay."""
        staying = [id_ for id_, each in self._sources.items() if each.corrected or id_ == beside]
        held, name = self._kept_bytes(staying), format_list((file.name for file in files), 3)
        what = "With the uploads that you have corrected or are labelling, it" if held else "The upload"
        KEPT_UPLOAD_BYTES.check(held + sum(len(file.data) for file in files), f"{name}: {what}")
        return spool_files(files)

    def _make_room(self) -> None:
        for id_, source in list(self._sources.items()):
            may_go = source.upload and source.corrected is None and id_ != self._latest
            if may_go and self._kept_bytes(self._sources) > KEPT_UPLOAD_BYTES.value:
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

    def _show(self, id_: str, source: DataSource, indices: Sequence[int] = ()) -> None:
        """Opens the first of `indices` that can be read. If none can, nothing changes."""
        self._opened = self._read(id_, source, indices)
        self._sources[id_] = source
        if self._chosen.get(not source.is_volume) == id_:  # labels showed that a TIFF's pages are bands
            del self._chosen[not source.is_volume]
        self._chosen[source.is_volume] = self._latest = id_

    def _read(self, id_: str, source: DataSource, indices: Sequence[int] = ()) -> _OpenSample:
        source.index, loaded = first_readable(source.read, indices or range(source.index, len(source.data)))
        return _OpenSample(id_, loaded)

    @contextlib.contextmanager
    def _attempt(self, name: str = "") -> Iterator[None]:
        self.problems, self.notes = [], []
        try:
            yield
        except Exception as error:
            self.problems.append(error_message(error, name))
