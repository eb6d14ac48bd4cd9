"""A data set as one visitor has it open: their position, search and label corrections."""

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

_MAX_TRIES = 20

_cli_source: "DataSource | None" = None


@dataclass(eq=False)
class DataSource:
    """An upload, a bundled sample or the command line's data.

    Attributes:
        original: The data set with the labels that were inferred when it was opened.
        upload: The uploaded files, which label files can join later. None for other data.
        index: The index of the open sample.
        query: Browsing is limited to the names that contain all of its words.
        corrected: The data set with the user's corrections to its labels, if any.
        prefetched: Samples that opening has decoded already, by index. The next `read` clears it.
    """

    title: str
    original: Dataset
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
        return self.original if self.corrected is None else self.corrected

    def read(self, index: int) -> LoadResult:
        if self.bundled is None:
            prefetched = self.prefetched.get(index) if self.corrected is None else None
            self.prefetched.clear()
            # Other roles make other samples, so the original's index would not be this one's.
            original = self.original if self.data.labels.roles == self.original.labels.roles else self.data
            loaded = load_with_fallback(self.data, original, index) if prefetched is None else prefetched
            if (len(loaded.sample.size) == 3) != self.is_volume:
                mismatch = "a picture among volumes" if self.is_volume else "a volume among pictures"
                raise InputError(f"{loaded.sample.name}: It is {mismatch}. Open it on its own.")
            return loaded
        if self.corrected is None:
            return _read_bundled(self.bundled)
        return _with_objects(self.corrected, _read_bundled(self.bundled).sample)

    def at(self, name: str) -> "DataSource":
        """A copy that is opened on the sample of that name, if there is one."""
        names = self.data.names
        return replace(self, index=names.index(name) if name in names else min(self.index, len(names) - 1))

    def matches(self) -> Sequence[int]:
        """The indices that match `query`, in ascending order."""
        words = tuple(self.query.casefold().split())
        if not words:
            return range(len(self.data))
        if self._search[:2] != (self.data, words):
            self._search = (self.data, words, _matching_indices(self.data.names, words))
        return self._search[2]


def set_cli_dataset(title: str, data: Dataset) -> None:
    """Makes `data` what every visitor starts on. It is the only data on disk that they can read."""
    global _cli_source
    _cli_source = replace(dataset_source(title, data), prefetched={})


def cli_source() -> DataSource | None:
    return _cli_source and replace(_cli_source)


def upload_source(upload: Upload, earlier: DataSource | None) -> DataSource:
    """`earlier` is the same upload before its labels changed."""
    files, names = upload.files, upload.data.names
    first = files[0].name if len(files) == 1 else names[0]
    title = f"{first} and {len(names) - 1:,} more" if files[1:] and names[1:] else first
    source = replace(dataset_source(title, upload.data), upload=upload, corrected=upload.corrected)
    if earlier is None:
        return source
    return replace(source, title=earlier.title, query=earlier.query).at(earlier.data.names[earlier.index])


def dataset_source(title: str, data: Dataset) -> DataSource:
    """Starts on the first sample that can be read, which also tells pictures from volumes."""
    data = data._for_preview(DOWNSCALE_PIXELS.value)
    index, loaded = first_readable(functools.partial(load_with_fallback, data, data), range(len(data)))
    is_volume = len(loaded.sample.size) == 3
    return DataSource(title, data, is_volume, index=index, prefetched={index: loaded})


def first_readable(read: Callable[[int], LoadResult], indices: Sequence[int]) -> tuple[int, LoadResult]:
    """The first index that can be read, and its sample. If the first few all fail, raises the first error."""
    errors = []
    for index in indices[:_MAX_TRIES]:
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
    """Shared by all visitors, which is safe since samples are never changed in place."""
    return replace(entry.load_with_notes(), scheme=_open_bundled(entry).labels)


def _with_objects(data: Dataset, original: Sample) -> LoadResult:
    """Adds a bundled sample's objects and extras, which `data` lacks. Labels are remapped like its mask."""
    loaded, labels = data.explained(0), original.box_labels
    if labels is not None:
        labels = torch.tensor([data.labels.remap.get(old, old) for old in labels.tolist()])
    names = ("boxes", "oriented_boxes", "keypoints", "flip_idx", "skeleton", "instances", "extras")
    objects = {name: getattr(original, name) for name in names}
    return replace(loaded, sample=loaded.sample.replace(box_labels=labels, **objects))


def _matching_indices(names: Sequence[str], words: tuple[str, ...]) -> list[int]:
    remaining = list(enumerate(map(str.casefold, names)))
    for word in words:
        remaining = [pair for pair in remaining if word in pair[1]]
    return [index for index, _ in remaining]
