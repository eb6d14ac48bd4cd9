"""Opening data reads its first files several times: to check them, to settle their labels, to show them."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from vizaug.io.raster import Raster, Volume
from vizaug.io.source import File, LazyFile

Decoded = TypeVar("Decoded", Raster, Volume)

_ALWAYS_KEPT = 2  # a picture and its mask, whatever their size
_MOST_BYTES = 256 * 2**20
_MOST_FILES = 8

_kept: ContextVar[dict[Hashable, Raster | Volume] | None] = ContextVar("decoded", default=None)


@contextlib.contextmanager
def cache_decoded_files() -> Iterator[None]:
    """Within the block, this thread keeps the first files that it decodes."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def cached_reader(read: Callable[[File], Decoded]) -> Callable[[File], Decoded]:
    """Makes a reader take part in `cache_decoded_files`."""

    @functools.wraps(read)
    def reader(file: File) -> Decoded:
        kept: dict[Hashable, Raster | Volume] | None = _kept.get()
        if kept is None or not isinstance(file, LazyFile):
            return read(file)
        key = (read, _origin(file.open))
        if key in kept:
            return kept[key]  # type: ignore[return-value]  # the key holds the reader
        decoded = read(file)
        held = _size(decoded) + sum(_size(each) for each in kept.values())
        if len(kept) < _ALWAYS_KEPT or (len(kept) < _MOST_FILES and held <= _MOST_BYTES):
            kept[key] = decoded
        return decoded

    return reader


def _origin(opener: Callable[..., object]) -> Hashable:
    """The same for a file under any name."""
    return (opener.func, opener.args) if isinstance(opener, functools.partial) else opener


def _size(decoded: Raster | Volume) -> int:
    return (decoded.pixels if isinstance(decoded, Raster) else decoded.voxels).nbytes
