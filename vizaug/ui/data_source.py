"""A data set as one visitor has it open: where they are in it, and how they corrected its labels."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch

from vizaug.core.errors import InputError
from vizaug.core.limits import DOWNSCALE_PIXELS
from vizaug.core.sample import Sample
from vizaug.io.bundled import BundledSample
from vizaug.io.datasets import Dataset, open_dataset
from vizaug.io.loading import LoadResult
from vizaug.io.uploads import Upload, load_with_fallback

_MOST_TRIES = 20

_given: "DataSource | None" = None


@dataclass(eq=False)
class DataSource:
    """
    Attributes:
        found: The data set under the labels that it opened with.
        upload: What the user uploaded, which labels can join later. None for other data.
        index: The open sample.
        query: Previous, next and the thumbnails keep to the names that hold all its words.
        read_ahead: What opening has decoded already, by index, until the next `read`.
    """

    title: str
    found: Dataset
    is_volume: bool
    bundled: BundledSample | None = None
    upload: Upload | None = None
    index: int = 0
    query: str = ""
    corrected: Dataset | None = None
    prefetched: dict[int, LoadResult] = field(default_factory=dict)
    _search: tuple[Dataset | None, tuple[str, ...], Sequence[int]] = (None, (), ())

    @property
    def data(self) -> Dataset:
        return self.found if self.corrected is None else self.corrected

    def read(self, index: int) -> LoadResult:
        if self.bundled is None:
            ready = self.prefetched.get(index) if self.corrected is None else None
            self.prefetched.clear()
            loaded = load_with_fallback(self.data, self.found, index) if ready is None else ready
            if (len(loaded.sample.size) == 3) != self.is_volume:
                odd = "a picture among volumes" if self.is_volume else "a volume among pictures"
                raise InputError(f"{loaded.sample.name}: It is {odd}. Open it on its own.")
            return loaded
        if self.corrected is None:
            return _read_bundled(self.bundled)
        return _with_objects(self.corrected, _read_bundled(self.bundled).sample)

    def at(self, name: str) -> "DataSource":
        """Opened on the sample of that name, if there is one."""
        names = self.found.names
        return replace(self, index=names.index(name) if name in names else min(self.index, len(names) - 1))

    def matches(self) -> Sequence[int]:
        """The indices that fit `query`, rising."""
        words = tuple(self.query.casefold().split())
        if not words:
            return range(len(self.found))
        if self._search[:2] != (self.found, words):
            self._search = (self.found, words, _matching(self.found.names, words))
        return self._search[2]


def set_cli_dataset(title: str, data: Dataset) -> None:
    """Makes `data` what every visitor starts on. It is the only data on disk that they can read."""
    global _given
    _given = replace(dataset_source(title, data), prefetched={})


def cli_source() -> DataSource | None:
    return _given and replace(_given)


def upload_source(upload: Upload, earlier: DataSource | None) -> DataSource:
    """`earlier` is the same upload before its labels changed."""
    files, names = upload.files, upload.data.names
    first = files[0].name if len(files) == 1 else names[0]
    title = f"{first} and {len(names) - 1:,} more" if files[1:] and names[1:] else first
    source = replace(dataset_source(title, upload.data), upload=upload, corrected=upload.corrected)
    if earlier is None:
        return source
    return replace(source, title=earlier.title, query=earlier.query).at(earlier.found.names[earlier.index])


def dataset_source(title: str, data: Dataset) -> DataSource:
    """Starts on the first sample that can be read, which also tells pictures from volumes."""
    data = data._for_preview(DOWNSCALE_PIXELS.value)
    index, loaded = first_readable(functools.partial(load_with_fallback, data, data), range(len(data)))
    is_volume = len(loaded.sample.size) == 3
    return DataSource(title, data, is_volume, index=index, prefetched={index: loaded})


def first_readable(read: Callable[[int], LoadResult], indices: Sequence[int]) -> tuple[int, LoadResult]:
    """Raises the first one's error if none of the first few can be read."""
    errors = []
    for index in indices[:_MOST_TRIES]:
        try:
            return index, read(index)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def bundled_source(entry: BundledSample) -> DataSource:
    return DataSource(entry.title, _open_bundled(entry), entry.is_volume, entry)


@functools.cache
def _open_bundled(entry: BundledSample) -> Dataset:
    data = open_dataset(filter(None, [entry.image_path, entry.mask_path]))
    return data.with_labels(data.labels.renamed(dict(enumerate(entry.classes))))


@functools.cache
def _read_bundled(entry: BundledSample) -> LoadResult:
    """All visitors share it: nothing changes a sample in place."""
    return replace(entry.load_with_notes(), scheme=_open_bundled(entry).labels)


def _with_objects(data: Dataset, original: Sample) -> LoadResult:
    """A bundled sample's objects come from the index, so their labels follow a correction here."""
    loaded, labels = data.explained(0), original.box_labels
    if labels is not None:
        labels = torch.tensor([data.labels.remap.get(old, old) for old in labels.tolist()])
    objects = {name: getattr(original, name) for name in ("boxes", "keypoints", "instances")}
    return replace(loaded, sample=loaded.sample.replace(box_labels=labels, **objects))


def _matching(names: Sequence[str], words: tuple[str, ...]) -> list[int]:
    found = list(enumerate(map(str.casefold, names)))
    for word in words:
        found = [pair for pair in found if word in pair[1]]
    return [index for index, _ in found]
