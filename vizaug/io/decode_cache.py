"""A short-lived cache, since opening data reads its first files to check them, infer labels and show them."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from vizaug.io.raster import Raster, Volume
from vizaug.io.source import File, LazyFile

Decoded = TypeVar("Decoded", Raster, Volume)

_MIN_FILES = 2  # an image and its mask, whatever their size
_MAX_BYTES = 256 * 2**20
_MAX_FILES = 8

_cache: ContextVar[dict[Hashable, Raster | Volume] | None] = ContextVar("decoded", default=None)


@contextlib.contextmanager
def cache_decoded_files() -> Iterator[None]:
    """Within the block, the current thread caches the first files that it decodes."""
    token = _cache.set({})
    try:
        yield
    finally:
        _cache.reset(token)


def cached_reader(read: Callable[[File], Decoded]) -> Callable[[File], Decoded]:
    """Decorates a reader so that it uses the cache of `cache_decoded_files`."""

    @functools.wraps(read)
    def reader(file: File) -> Decoded:
        cache: dict[Hashable, Raster | Volume] | None = _cache.get()
        if cache is None or not isinstance(file, LazyFile):
            return read(file)
        opener = file.open  # the same for a file under any name
        key = (read, (opener.func, opener.args) if isinstance(opener, functools.partial) else opener)
        if key in cache:
            return cache[key]  # type: ignore[return-value]  # the key holds the reader
        decoded = read(file)
        total_bytes = _count_bytes(decoded) + sum(_count_bytes(cached) for cached in cache.values())
        if len(cache) < _MIN_FILES or (len(cache) < _MAX_FILES and total_bytes <= _MAX_BYTES):
            cache[key] = decoded
        return decoded

    return reader


def _count_bytes(decoded: Raster | Volume) -> int:
    return (decoded.pixels if isinstance(decoded, Raster) else decoded.voxels).nbytes
